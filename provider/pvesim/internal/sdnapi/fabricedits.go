package sdnapi

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/sections"
)

var errProtocolMismatch = errors.New("node has a different protocol than the referenced fabric")

// editFabrics makes an edit on a copy, and keeps it only if all fabrics together are still valid.
func editFabrics(failed string, checkParams func(params.Values) error, edit func(*api.Request, core.SDNConfig) error) api.Handler {
	write := locked(failed, func(r *api.Request) error {
		if sent := r.Params.Take("digest"); sent != "" && sent != fabricsDigest(r.Cluster.SDN.Staged) {
			return core.Errorf("detected modified configuration - file changed by other user? Try again.")
		}
		draft := copyOf(r.Cluster.SDN.Staged)
		if err := edit(r, draft); err != nil {
			return err
		}
		if err := checkFabrics(draft); err != nil {
			return err
		}
		r.Cluster.SDN.Staged = draft
		return nil
	})
	return func(r *api.Request) (any, error) {
		if checkParams != nil {
			if err := checkParams(r.Params); err != nil {
				return nil, err
			}
		}
		return write(r)
	}
}

func checkDeletions(request params.Values, deletable ...string) error {
	for i, key := range request.Array("delete") {
		if problem := params.Enum(deletable...).Problem("delete", key); problem != "" {
			return core.BadParam(fmt.Sprintf("delete[%d]", i), "%s", problem)
		}
	}
	return nil
}

func checkFabricParams(request params.Values) error {
	for other, options := range protocolOptions {
		for key := range options {
			if other != request["protocol"] && request.Has(key) {
				return core.BadParam(key, "property is not defined in schema and the schema does not allow additional properties")
			}
		}
	}
	return checkDeletions(request, slices.Sorted(maps.Keys(protocolOptions[request["protocol"]]))...)
}

func checkNodeParams(request params.Values) error {
	if err := checkItems(request, "interfaces", interfaceKeys[request["protocol"]]); err != nil {
		return err
	}
	return checkDeletions(request, "interfaces", "ip", "ip6")
}

// editSection refuses a change of protocol.
func editSection(request, old params.Values, options params.Schema) (params.Values, error) {
	if old["protocol"] != request["protocol"] {
		return nil, errProtocolMismatch
	}
	return sections.Edit(request, nil, old, options)
}

func addFabric(r *api.Request, config core.SDNConfig) error {
	id := r.Params["id"]
	if config.Fabrics[id] != nil {
		return fmt.Errorf("fabric '%s' already exists in config", id)
	}
	// Only a create clears the host bits.
	for key := range prefixes {
		if prefix, err := netip.ParsePrefix(r.Params[key]); err == nil {
			r.Params[key] = prefix.Masked().String()
		}
	}
	config.Fabrics[id] = params.Values{"protocol": r.Params["protocol"]}
	return updateFabric(r, config)
}

func updateFabric(r *api.Request, config core.SDNConfig) error {
	old, err := findFabric(config, r.Params["id"])
	if err == nil {
		config.Fabrics[r.Params["id"]], err = editSection(r.Params, old, fabricOptions)
	}
	return err
}

// deleteFabric takes the fabric's nodes with it.
func deleteFabric(r *api.Request, config core.SDNConfig) error {
	const source = "API2/Network/SDN/Fabrics/Fabric"
	id := r.Params["id"]
	if _, err := findFabric(config, id); err != nil {
		return err
	}
	for _, member := range idsWith(config.FabricNodes, "fabric_id", id) {
		if node := config.FabricNodes[member]["node_id"]; !r.Can("/nodes/"+node, "Sys.Modify") {
			return diedAt(source, 231, "permission check failed: missing 'Sys.Modify' on node %s", node)
		}
		delete(config.FabricNodes, member)
	}
	if users := idsWith(config.Controllers, "fabric", id); len(users) > 0 {
		return diedAt(source, 243, "this fabric is still used in the EVPN controller %q", users[0])
	}
	if users := idsWith(config.Zones, "fabric", id); len(users) > 0 {
		return diedAt(source, 252, "this fabric is still used in the VXLAN zone %q", users[0])
	}
	delete(config.Fabrics, id)
	return nil
}

func addFabricNode(r *api.Request, config core.SDNConfig) error {
	fabric, err := findFabric(config, r.Params["fabric_id"])
	if err != nil {
		return err
	}
	id := fabricNodeID(fabric["id"], r.Params["node_id"])
	if config.FabricNodes[id] != nil {
		return fmt.Errorf("node '%s' already exists in config for fabric %s", r.Params["node_id"], fabric["id"])
	}
	config.FabricNodes[id] = params.Values{"protocol": fabric["protocol"]}
	return updateFabricNode(r, config)
}

func updateFabricNode(r *api.Request, config core.SDNConfig) error {
	old, err := findFabricNode(config, r.Params)
	if err != nil {
		return err
	}
	node, err := editSection(r.Params, old, nodeOptions)
	if err != nil {
		return err
	}
	// A node without interfaces has an empty list.
	node["interfaces"] = node.Or("interfaces", "")
	config.FabricNodes[fabricNodeID(node["fabric_id"], node["node_id"])] = node
	return nil
}

func deleteFabricNode(r *api.Request, config core.SDNConfig) error {
	_, err := findFabricNode(config, r.Params)
	delete(config.FabricNodes, fabricNodeID(r.Params["fabric_id"], r.Params["node_id"]))
	return err
}
