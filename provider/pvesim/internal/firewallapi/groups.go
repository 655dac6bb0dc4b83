package firewallapi

import (
	"maps"
	"strconv"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

var groups = listKind{key: "group", noun: "Security group", name: nameSpec.MaxLen(18)}

func (s scope) addGroups() {
	s.add("POST /groups", groups.postParams(), postGroup)

	group := s
	group.kind, group.path, group.inPath = inGroup, s.path+"/groups/{group}", params.Schema{"group": groups.name}
	group.addRules("")
	group.add("DELETE", nil, deleteGroup)

	// Any caller may list the groups, though not their rules.
	s.audit = nil
	s.add("GET /groups", nil, func(_ *api.Request, f *file) (any, error) { return describeAll(groups.index(f.Groups)), nil })
}

func loadGroup(c *core.Cluster, name string) (*file, error) {
	f := load(c, inCluster, "")
	if _, exists := f.Groups[name]; !exists {
		return nil, core.Errorf("no such security group '%s'", name)
	}
	f.group = name
	return f, nil
}

// postGroup follows a rename in the rules of the cluster, its nodes and its guests, but not in those of vnets.
func postGroup(r *api.Request, f *file) (any, error) {
	name, oldName := r.Params["group"], r.Params["rename"]
	if err := groups.post(r, f.Groups); err != nil || oldName == "" || oldName == name {
		return nil, err
	}
	f.renameGroup(oldName, name)
	var others []*file
	for _, node := range r.Cluster.Nodes {
		others = append(others, load(r.Cluster, inNode, node.Name))
	}
	for vmid := range r.Cluster.Guests {
		others = append(others, load(r.Cluster, inVM, strconv.Itoa(vmid)))
	}
	for _, other := range others {
		other.renameGroup(oldName, name)
		other.save()
	}
	return nil, nil
}

func (f *file) renameGroup(oldName, name string) {
	for i, rule := range f.Rules {
		if rule["type"] == "group" && rule["action"] == oldName {
			f.Rules[i] = maps.Clone(rule)
			f.Rules[i]["action"] = name
		}
	}
}

// deleteGroup does not ask whether rules still name the group.
func deleteGroup(_ *api.Request, f *file) (any, error) {
	if len(f.Groups[f.group].Items) > 0 {
		return nil, core.Errorf("Security group '%s' is not empty", f.group)
	}
	delete(f.Groups, f.group)
	return nil, nil
}
