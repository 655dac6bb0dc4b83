package hostapi

import (
	"maps"
	"strings"
	"time"
	_ "time/tzdata" // The zones must not depend on the machine.

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

const acmeDomainSlots = 6

var nodeOptions = params.Schema{
	"description": text, "startall-onboot-delay": params.Int().Range(0, 300), "ballooning-target": params.Int().Range(0, 100),
	"wakeonlan": params.Props(params.Schema{
		"mac": params.Format(params.MAC).DefaultKey().Required(), "bind-interface": text, "broadcast-address": params.Format(params.IPv4),
	}),
	"acme": params.Props(params.Schema{"account": params.Format(params.ConfigID), "domains": text}),
}.With(params.Slots("acmedomain", acmeDomainSlots, params.Props(params.Schema{
	"domain": params.Format(params.DNSName).DefaultKey().Required(), "plugin": params.Format(params.ConfigID), "alias": text,
})))

func settingsRoutes(r *api.Router) {
	const node = "/nodes/{node}"
	r.Add("GET "+node+"/config", api.Route{Params: params.Schema{"property": text}, Allow: auditAll, Handle: readConfig})
	r.Add("PUT "+node+"/config", api.Route{
		Params: nodeOptions.With(params.Schema{"digest": params.Digest, "delete": params.ListOf(params.ConfigID)}),
		Allow:  modifyAll, Handle: updateConfig,
	})
	r.Add("GET "+node+"/hosts", api.Route{Allow: auditAll, Handle: func(r *api.Request) (any, error) {
		return object{"data": hostOf(r).HostsFile, "digest": core.Digest(hostOf(r).HostsFile)}, nil
	}})
	r.Add("POST "+node+"/hosts", api.Route{
		Params: params.Schema{"data": text.Required(), "digest": params.Digest}, Allow: modifyNode, Handle: writeHosts,
	})
	r.Add("GET "+node+"/time", api.Route{Allow: auditNode, Handle: readTime})
	r.Add("PUT "+node+"/time", api.Route{Params: params.Schema{"timezone": text.Required()}, Allow: modifyNode, Handle: setTimeZone})
}

func readConfig(r *api.Request) (any, error) {
	config, answer := hostOf(r).Config, object{}
	if len(config) == 0 {
		return answer, nil
	}
	answer["digest"], answer["description"] = core.Digest(config), ""
	for key, value := range config {
		answer[key] = value
		if key == "description" {
			answer[key] = strings.TrimRight(value, "\n") + "\n"
		}
	}
	maps.DeleteFunc(answer, func(key string, _ any) bool { return r.Params.Or("property", key) != key })
	return answer, nil
}

func updateConfig(r *api.Request) (any, error) {
	config := maps.Clone(hostOf(r).Config)
	if err := checkDigest(r, config); err != nil {
		return nil, err
	}
	for key := range nodeOptions {
		if r.Params.Has(key) {
			config[key] = r.Params[key]
		}
	}
	for _, key := range r.Params.List("delete") {
		delete(config, key)
	}
	if _, err := acmeDomains(r.Cluster, config); err != nil {
		return nil, err
	}
	hostOf(r).Config = config
	return nil, nil
}

func writeHosts(r *api.Request) (any, error) {
	if err := checkDigest(r, hostOf(r).HostsFile); err != nil {
		return nil, err
	}
	for line := range strings.Lines(r.Params["data"]) {
		entry, _, _ := strings.Cut(line, "#")
		for i, field := range strings.Fields(entry) {
			if i == 0 && params.IP(field) != nil {
				return nil, core.BadParam("data", "Invalid IP '%s'", field)
			}
			if i > 0 && params.DNSName(field) != nil {
				return nil, core.BadParam("data", "Invalid Hostname '%s'", field)
			}
		}
	}
	hostOf(r).HostsFile = r.Params["data"]
	return nil, nil
}

func readTime(r *api.Request) (any, error) {
	zone, err := time.LoadLocation(hostOf(r).TimeZone)
	if err != nil {
		return nil, err
	}
	now := time.Now().In(zone)
	_, offset := now.Zone()
	return object{"timezone": hostOf(r).TimeZone, "time": now.Unix(), "localtime": now.Unix() + int64(offset)}, nil
}

func setTimeZone(r *api.Request) (any, error) {
	if _, err := time.LoadLocation(r.Params["timezone"]); err != nil {
		return nil, core.BadParam("timezone", "No such timezone")
	}
	hostOf(r).TimeZone = r.Params["timezone"]
	return nil, nil
}
