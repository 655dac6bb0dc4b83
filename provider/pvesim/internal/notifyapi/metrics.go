// Package notifyapi serves what the cluster reports to: notification targets, their matchers, and metric servers.
package notifyapi

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/sections"
)

// Module is this area of the API.
var Module = api.Module{
	Routes: func(r *api.Router) {
		metricServers(r.Version).AddTo(r)
		notificationRoutes(r)
	},
	Setup: func(c *core.Cluster) error {
		*core.Extension[files](c) = files{metrics: sections.File{}, notifications: sections.File{}}
		return nil
	},
}

type files struct{ metrics, notifications sections.File }

var text = params.String()

func metricServers(version core.Version) sections.Endpoint {
	transport := params.Schema{"mtu": params.Int().Range(512, 65536), "timeout": params.Int().Min(0)}
	types := map[string]params.Schema{
		"graphite": transport.With(params.Schema{"path": text, "proto": params.Enum("udp", "tcp")}),
		"influxdb": transport.With(params.Each("api-path-prefix bucket organization token", text), params.Schema{
			"influxdbproto": params.Enum("udp", "http", "https"), "max-body-size": params.Int().Min(1), "verify-certificate": params.Bool(),
		}),
	}
	if version.AtLeast(9, 0) {
		types["opentelemetry"] = params.Each("otel-headers otel-path otel-resource-attributes", text).With(params.Schema{
			"otel-compression": params.Enum("none", "gzip"), "otel-protocol": params.Enum("http", "https"), "otel-verify-ssl": params.Bool(),
			"otel-max-body-size": params.Int().Min(1024), "otel-timeout": params.Int().Range(1, 10),
		})
	}
	audit := api.Needs("/", "Sys.Audit")
	return sections.Endpoint{
		Path: "/cluster/metrics/server", ID: "id", IDSpec: params.Format(params.ConfigID), PostToItem: true,
		File: func(c *core.Cluster) sections.File { return core.Extension[files](c).metrics },
		Options: params.Schema{
			"server": params.Format(params.Address).Required(), "port": params.Int().Range(1, 65536).Required(), "disable": params.Bool(),
		},
		Fixed: params.Schema{"type": params.Enum(slices.Sorted(maps.Keys(types))...).Required()}, Union: types,
		Hidden: []string{"token", "digest", "id"}, Repeated: []string{"server", "port"}, HasDigest: true, HasDelete: true,
		MayList: audit, MayRead: audit, MayWrite: api.Needs("/", "Sys.Modify"),
		Messages: sections.Messages{
			Exists: "Metric server '%s' already exists", Missing: "status server entry '%s' does not exist",
			MissingOnUpdate: "no such server '%s'", MissingOnDelete: "cannot lookup undefined type!",
		},
		Prepare: func(_ *api.Request, _ string, server params.Values) error { return contact(server) },
		Listed: func(_ *api.Request, id string, entry sections.Entry) bool {
			maps.DeleteFunc(entry, func(key string, _ any) bool {
				return !slices.Contains([]string{"type", "server", "port", "disable"}, key)
			})
			entry["id"], entry["disable"] = id, cmp.Or[any](entry["disable"], 0)
			return true
		},
	}
}

// contact fails as the test of the connection does. Nothing answers a datagram, so that always passes.
func contact(server params.Values) error {
	switch {
	case server["port"] != core.ClosedPort || server.Bool("disable") && server["type"] != "opentelemetry":
	case server["proto"] == "tcp":
		return core.Errorf("couldn't create carbon socket [%s]:%s - Connection refused", server["server"], server["port"])
	case server["type"] == "opentelemetry" || strings.HasPrefix(server["influxdbproto"], "http"):
		return core.Errorf("500 Can't connect to %s:%s (Connection refused)", server["server"], server["port"])
	}
	return nil
}
