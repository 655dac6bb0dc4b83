// Package sdnapi serves the software-defined network: its staged configuration, the apply, and what is live on each node.
package sdnapi

import (
	"maps"
	"slices"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/networkapi"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/sections"
)

// Module is the SDN API.
var Module = api.Module{Routes: routes, Setup: setup}

const root = "/cluster/sdn"

var (
	flag, text = params.Bool(), params.String()
	name       = text.Pattern(`[a-zA-Z][a-zA-Z0-9]*[a-zA-Z0-9]`).MinLen(2)
	shortName  = name.MaxLen(8)
	ipAddress  = params.Format(params.IP)
	nodeName   = params.Format(params.NodeName)
	viewParams = params.Schema{"pending": flag, "running": flag}
)

// state is what only this package needs; the sections that are staged are in core.SDN.
type state struct {
	// version counts the applies.
	version    int
	lockToken  string
	ipams, dns sections.File
	addresses  addressBook
	nodes      map[string]*Node
}

func stateOf(c *core.Cluster) *state { return core.Extension[state](c) }

func setup(c *core.Cluster) error {
	s := stateOf(c)
	*s = state{ipams: sections.File{}, dns: sections.File{}, addresses: addressBook{}, nodes: map[string]*Node{}}
	c.SDN.Staged = copyOf(core.SDNConfig{})
	c.SDN.UpdateAddresses = func(g *core.Guest) error { return updateAddresses(c, g) }
	c.SDN.ZoneStatus = func(node *core.Node) map[string]string { return zoneStatus(c, node) }
	for _, node := range c.Nodes {
		s.nodes[node.Name] = &Node{Behavior: Behavior{NoDnsmasq: c.Preset == core.PresetRecorded}}
		networkapi.HostOf(c, node.Name).GenerateVnets = s.nodes[node.Name].generate
	}
	return nil
}

func routes(r *api.Router) {
	folders := []string{"vnets", "zones", "controllers", "ipams", "dns"}
	if hasLock(r.Version) {
		folders = append(folders, "fabrics")
		lockRoutes(r)
		fabricRoutes(r)
	}
	r.Add("GET "+root, api.Route{Allow: api.Needs("/sdn", "SDN.Audit"), Handle: index("id", folders...)})
	for _, c := range []collection{zones(r.Version), vnets(r.Version), subnets(), controllers(r.Version), ipams(), dnsServers()} {
		c.addTo(r)
	}
	applyRoute(r)
	addressRoutes(r)
	statusRoutes(r)
}

func index(key string, names ...string) api.Handler {
	var list []sections.Entry
	for _, name := range names {
		list = append(list, sections.Entry{key: name})
	}
	return func(*api.Request) (any, error) { return list, nil }
}

// copyOf returns a configuration that can be edited on its own.
func copyOf(config core.SDNConfig) core.SDNConfig {
	for _, file := range []*sections.File{
		&config.Zones, &config.Vnets, &config.Subnets, &config.Controllers, &config.Fabrics, &config.FabricNodes,
	} {
		fresh := sections.File{}
		maps.Copy(fresh, *file)
		*file = fresh
	}
	return config
}

// idsWith lists, in order, the sections in which a key has this value.
func idsWith(file sections.File, key, value string) (ids []string) {
	for id, section := range file {
		if section[key] == value {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

// idsOf lists a file's ids in order.
func idsOf(file sections.File) []string { return slices.Sorted(maps.Keys(file)) }

func canSee(r *api.Request, path string) bool { return r.Can(path, "SDN.Audit", "SDN.Allocate") }

// diedAt is an error to which Perl has added its place in the source.
func diedAt(module string, line int, format string, args ...any) error {
	return core.Errorf(format+" at /usr/share/perl5/PVE/%s.pm line %d.", append(args, module, line)...)
}
