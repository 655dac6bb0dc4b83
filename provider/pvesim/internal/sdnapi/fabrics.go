package sdnapi

import (
	"maps"
	"slices"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/sections"
)

var (
	fabricID = text.Pattern(`[a-zA-Z0-9][a-zA-Z0-9-]{0,6}[a-zA-Z0-9]`)
	protocol = params.Enum("openfabric", "ospf").Required()
	interval = params.Number().Range(1, 600)
	prefixes = params.Schema{"ip_prefix": params.Format(checkCIDR), "ip6_prefix": params.Format(checkCIDR)}

	// protocolOptions are the options of a fabric that only one protocol has. An update can delete no others.
	protocolOptions = map[string]params.Schema{
		"openfabric": {"hello_interval": interval, "csnp_interval": interval},
		"ospf":       {"area": text},
	}
	fabricOptions = prefixes.With(protocolOptions["openfabric"], protocolOptions["ospf"], params.Schema{"id": fabricID.Required()})
	nodeOptions   = params.Schema{
		"fabric_id": fabricID.Required(), "node_id": nodeName.Required(),
		"ip": params.Format(params.IPv4), "ip6": params.Format(params.IPv6), "interfaces": params.Array(),
	}

	ospfInterface = params.Schema{"name": params.Format(params.Iface).Required(), "ip": params.Format(params.CIDRv4)}
	interfaceKeys = map[string]params.Schema{
		"ospf":       ospfInterface,
		"openfabric": ospfInterface.With(params.Schema{"ip6": params.Format(params.CIDRv6), "hello_multiplier": params.Int().Range(2, 100)}),
	}
)

func fabricNodeID(fabric, node string) string { return fabric + "_" + node }

func fabricRoutes(r *api.Router) {
	const all, fabric, node = root + "/fabrics", root + "/fabrics/fabric", root + "/fabrics/node/{fabric_id}"
	guards := params.Schema{"digest": params.Digest, "lock-token": text}
	adding := guards.With(params.Schema{"protocol": protocol})
	updating := adding.With(params.Schema{"delete": params.Array()})
	id, ids := params.Schema{"id": fabricID}, params.Schema{"fabric_id": fabricID, "node_id": nodeName}
	ownFabric := api.Needs("/sdn/fabrics/{id}", "SDN.Allocate")
	ownNode := api.All(api.Needs("/sdn/fabrics/{fabric_id}", "SDN.Allocate"), api.Needs("/nodes/{node_id}", "Sys.Modify"))

	r.Add("GET "+all, api.Route{Allow: api.Needs("/sdn/fabrics", "SDN.Audit"), Handle: index("subdir", "fabric", "node", "all")})
	r.Add("GET "+all+"/all", api.Route{Params: viewParams, Handle: func(r *api.Request) (any, error) {
		return sections.Entry{"fabrics": listFabrics(r), "nodes": listFabricNodes(r)}, nil
	}})
	r.Add("GET "+fabric, api.Route{Params: viewParams, Handle: func(r *api.Request) (any, error) { return listFabrics(r), nil }})
	r.Add("GET "+fabric+"/{id}", api.Route{
		Params: id, Allow: api.NeedsAny("/sdn/fabrics/{id}", "SDN.Audit", "SDN.Allocate"), Handle: readFabric,
	})
	r.Add("POST "+fabric, api.Route{
		Params: fabricOptions.With(adding), Allow: api.Needs("/sdn/fabrics", "SDN.Allocate"),
		Handle: editFabrics("adding fabric failed", checkFabricParams, addFabric),
	})
	r.Add("PUT "+fabric+"/{id}", api.Route{
		Params: fabricOptions.With(updating), Allow: ownFabric, Handle: editFabrics("updating fabric failed", checkFabricParams, updateFabric),
	})
	r.Add("DELETE "+fabric+"/{id}", api.Route{
		Params: id.With(guards), Allow: ownFabric, Handle: editFabrics("deleting fabric failed", nil, deleteFabric),
	})

	r.Add("GET "+all+"/node", api.Route{Params: viewParams, Handle: func(r *api.Request) (any, error) { return listFabricNodes(r), nil }})
	r.Add("GET "+node, api.Route{
		Params: viewParams.With(params.Schema{"fabric_id": fabricID}), Allow: api.Needs("/sdn/fabrics/{fabric_id}", "SDN.Audit"),
		Handle: listNodesOfFabric,
	})
	r.Add("GET "+node+"/{node_id}", api.Route{Params: ids, Handle: readFabricNode, Allow: api.All(
		api.NeedsAny("/sdn/fabrics/{fabric_id}", "SDN.Audit", "SDN.Allocate"), api.NeedsAny("/nodes/{node_id}", "Sys.Audit", "Sys.Modify"),
	)})
	r.Add("POST "+node, api.Route{
		Params: nodeOptions.With(adding), Allow: ownNode, Handle: editFabrics("adding node failed", checkNodeParams, addFabricNode),
	})
	r.Add("PUT "+node+"/{node_id}", api.Route{
		Params: nodeOptions.With(updating), Allow: ownNode, Handle: editFabrics("updating node failed", checkNodeParams, updateFabricNode),
	})
	r.Add("DELETE "+node+"/{node_id}", api.Route{
		Params: ids.With(guards), Allow: ownNode, Handle: editFabrics("deleting node failed", nil, deleteFabricNode),
	})
}

// fabricsDigest covers fabrics and their nodes, which share a file.
func fabricsDigest(config core.SDNConfig) string {
	return core.Digest(config.Fabrics, config.FabricNodes)
}

// listEntries has even the ids of a new section under pending.
func listEntries(r *api.Request, shown view, options params.Schema, listed func(params.Values) bool) []sections.Entry {
	list, digest := []sections.Entry{}, fabricsDigest(r.Cluster.SDN.Staged)
	for _, id := range slices.Sorted(maps.Keys(shown)) {
		if !listed(shown[id].either()) {
			continue
		}
		entry := shown[id].describe(options)
		if r.Params.Bool("pending") || !r.Params.Bool("running") {
			entry["digest"] = digest
		}
		list = append(list, entry)
	}
	return list
}

func listFabrics(r *api.Request) []sections.Entry {
	shown := viewOf(r, r.Cluster.SDN.Staged.Fabrics, r.Cluster.SDN.Running.Fabrics)
	return listEntries(r, shown, fabricOptions, func(fabric params.Values) bool { return canSee(r, "/sdn/fabrics/"+fabric["id"]) })
}

func listFabricNodes(r *api.Request) []sections.Entry {
	shown := viewOf(r, r.Cluster.SDN.Staged.FabricNodes, r.Cluster.SDN.Running.FabricNodes)
	return listEntries(r, shown, nodeOptions, func(node params.Values) bool {
		fabric := node["fabric_id"]
		return r.Params.Or("fabric_id", fabric) == fabric && canSee(r, "/sdn/fabrics/"+fabric) &&
			r.Can("/nodes/"+node["node_id"], "Sys.Audit", "Sys.Modify")
	})
}

// listNodesOfFabric needs the fabric in each configuration that the view reads.
func listNodesOfFabric(r *api.Request) (any, error) {
	configs := []core.SDNConfig{r.Cluster.SDN.Staged}
	if r.Params.Bool("pending") {
		configs = append(configs, r.Cluster.SDN.Running)
	} else if r.Params.Bool("running") {
		configs[0] = r.Cluster.SDN.Running
	}
	for _, config := range configs {
		if _, err := findFabric(config, r.Params["fabric_id"]); err != nil {
			return nil, err
		}
	}
	return listFabricNodes(r), nil
}

func findFabric(config core.SDNConfig, id string) (params.Values, error) {
	if config.Fabrics[id] == nil {
		return nil, core.Errorf("fabric '%s' does not exist in configuration", id)
	}
	return config.Fabrics[id], nil
}

func findFabricNode(config core.SDNConfig, request params.Values) (params.Values, error) {
	fabric, node := request["fabric_id"], request["node_id"]
	if _, err := findFabric(config, fabric); err != nil {
		return nil, err
	}
	if section := config.FabricNodes[fabricNodeID(fabric, node)]; section != nil {
		return section, nil
	}
	return nil, core.Errorf("node '%s' does not exist in fabric '%s'", node, fabric)
}

func readFabric(r *api.Request) (any, error) {
	fabric, err := findFabric(r.Cluster.SDN.Staged, r.Params["id"])
	entry := typed(fabric, fabricOptions)
	entry["digest"] = fabricsDigest(r.Cluster.SDN.Staged)
	return entry, err
}

func readFabricNode(r *api.Request) (any, error) {
	node, err := findFabricNode(r.Cluster.SDN.Staged, r.Params)
	entry := typed(node, nodeOptions)
	entry["digest"] = fabricsDigest(r.Cluster.SDN.Staged)
	return entry, err
}
