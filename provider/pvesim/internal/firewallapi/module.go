// Package firewallapi is the firewall of the cluster, its nodes, guests and vnets. Only new connections to a node are filtered.
package firewallapi

import (
	"net/http"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

// Kinds of scope, as Proxmox's messages name them.
const (
	inCluster   = "cluster"
	inGroup     = "group"
	inNode      = "host"
	inVM        = "vm"
	inContainer = "ct"
	inVnet      = "vnet"
)

// Module is this area of the API. Like Proxmox, it does not ask whether a guest exists, or is of the kind in the path.
var Module = api.Module{Routes: func(r *api.Router) {
	cluster := scope{
		router: r, kind: inCluster, path: "/cluster/firewall",
		audit: api.Needs("/", "Sys.Audit"), modify: api.Needs("/", "Sys.Modify"),
	}
	cluster.addIndex("aliases", "rules", "options", "groups", "ipset", "macros", "refs")
	cluster.addOptions(clusterOptions)
	cluster.addRules("/rules")
	cluster.addAliases()
	cluster.addSets()
	cluster.addGroups()
	r.Add("GET /cluster/firewall/macros", api.Route{Handle: listMacros})

	node := scope{
		router: r, kind: inNode, path: "/nodes/{node}/firewall",
		audit: api.Needs("/nodes/{node}", "Sys.Audit"), modify: api.Needs("/nodes/{node}", "Sys.Modify"),
	}
	node.addIndex("rules", "options", "log")
	node.addOptions(nodeOptions)
	node.addRules("/rules")

	for segment, kind := range map[string]string{core.QEMU: inVM, core.LXC: inContainer} {
		guest := scope{
			router: r, kind: kind, path: "/nodes/{node}/" + segment + "/{vmid}/firewall",
			audit: api.Needs("/vms/{vmid}", "VM.Audit"), modify: api.Needs("/vms/{vmid}", "VM.Config.Network"),
		}
		guest.addIndex("rules", "aliases", "ipset", "refs", "options")
		guest.addOptions(guestOptions)
		// Only the options are relayed to the guest's node.
		guest.local = true
		guest.addRules("/rules")
		guest.addAliases()
		guest.addSets()
	}

	vnet := scope{router: r, kind: inVnet, path: "/cluster/sdn/vnets/{vnet}/firewall"}
	vnet.addOptions(vnetOptions)
	vnet.addRules("/rules")
}}

// scope adds the routes of one kind of firewall.
type scope struct {
	router     *api.Router
	kind, path string
	// inPath has the specs of parameters in path that have no usual format.
	inPath        params.Schema
	audit, modify api.Permission
	local         bool
}

// handler works on a copy of the scope's file.
type handler func(r *api.Request, f *file) (any, error)

// add registers a route such as "GET /rules". Any method but GET saves the file if the handler succeeds.
func (s scope) add(pattern string, schema params.Schema, handle handler) {
	method, path, _ := strings.Cut(pattern+" ", " ")
	writes, allow := method != http.MethodGet, s.audit
	if writes {
		allow = s.modify
	}
	run := func(r *api.Request) (any, error) {
		f, err := s.open(r, writes)
		if err != nil {
			return nil, err
		}
		data, err := handle(r, f)
		if err == nil && writes {
			f.save()
		}
		return data, err
	}
	route := api.Route{Params: schema.With(s.inPath), Allow: allow, Local: s.local, Handle: run}
	s.router.Add(method+" "+s.path+strings.TrimSpace(path), route)
}

func (s scope) open(r *api.Request, writes bool) (*file, error) {
	switch s.kind {
	case inNode:
		return load(r.Cluster, inNode, r.Node.Name), nil
	case inVM, inContainer:
		return load(r.Cluster, s.kind, r.Params["vmid"]), nil
	case inVnet:
		return load(r.Cluster, inVnet, r.Params["vnet"]), requireVnet(r, writes)
	case inGroup:
		return loadGroup(r.Cluster, r.Params["group"])
	}
	return load(r.Cluster, inCluster, ""), nil
}

func (s scope) addIndex(names ...string) {
	index := []object{}
	for _, name := range names {
		index = append(index, object{"name": name})
	}
	s.router.Add("GET "+s.path, api.Route{Local: true, Handle: func(*api.Request) (any, error) { return index, nil }})
}
