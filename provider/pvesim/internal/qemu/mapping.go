package qemu

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/qemuconf"
)

var mappingLabels = map[string]string{"pci": "PCI device", "usb": "USB device", "dir": "directory"}

// mappings holds the cluster's resource mappings by kind and id, as in pci/gpu.
type mappings struct{ entries map[string]params.Values }

func mappingsOf(c *core.Cluster) *mappings {
	m := core.Extension[mappings](c)
	if m.entries == nil {
		m.entries = map[string]params.Values{}
	}
	return m
}

func (m *mappings) covers(kind, id, node string) bool {
	return slices.ContainsFunc(m.entries[kind+"/"+id].Array("map"), func(entry string) bool {
		return params.Split(entry, "")["node"] == node
	})
}

// mappingOf returns the mapping that a key of a VM uses. The id is empty if there is none.
func mappingOf(key, value string) (kind, id string) {
	switch qemuconf.Family(key) {
	case "hostpci":
		return "pci", params.Split(value, "host")["mapping"]
	case "usb":
		return "usb", params.Split(value, "host")["mapping"]
	case "virtiofs":
		return "dir", params.Split(value, "dirid")["dirid"]
	}
	return "", ""
}

var mappingReaders = []string{"Mapping.Use", "Mapping.Modify", "Mapping.Audit"}

func mappingRoutes(r *api.Router) {
	const pciPath = `[a-f0-9]{4,}:[a-f0-9]{2}:[a-f0-9]{2}(\.[a-f0-9])?`
	description, deviceID := text.MaxLen(4096), text.Pattern(`[0-9A-Fa-f]{4}:[0-9A-Fa-f]{4}`)
	device := params.Schema{"node": nodeName.Required(), "id": deviceID.Required(), "description": description}
	for kind, entry := range map[string]params.Schema{
		"pci": device.With(params.Schema{
			"path": text.Pattern(pciPath + `(;` + pciPath + `)*`).Required(), "iommugroup": integer, "subsystem-id": deviceID,
		}),
		"usb": device.With(params.Schema{"path": text.Pattern(`\d+-\d+(\.\d+)*`)}),
		"dir": {"node": nodeName.Required(), "path": text.Pattern(`/[^;,=()]+`).Required()},
	} {
		specs := params.Schema{"id": configID.Required(), "description": description, "map": params.Array().Required()}
		if kind == "pci" {
			specs = specs.With(each("live-migration-capable mdev", flag))
		}
		k, base := mappingKind{kind, specs, entry}, "/cluster/mapping/"+kind
		modify := api.Needs("/mapping/"+kind, "Mapping.Modify")
		r.Add("GET "+base, api.Route{Params: params.Schema{"check-node": nodeName}, Handle: k.list})
		r.Add("POST "+base, api.Route{Params: specs, Allow: modify, Handle: k.create})
		r.Add("GET "+base+"/{id}", api.Route{Allow: api.Either(api.NeedsAny("/mapping/"+kind+"/{id}", mappingReaders...)), Handle: k.read})
		r.Add("DELETE "+base+"/{id}", api.Route{Allow: modify, Handle: k.remove})
	}
}

type mappingKind struct {
	name         string
	specs, entry params.Schema
}

func (k mappingKind) describe(mapping params.Values) object {
	answer := object{"type": k.name, "digest": core.Digest(mapping)}
	for key, value := range mapping {
		answer[key] = k.specs[key].Typed(value)
	}
	answer["map"] = mapping.Array("map")
	return answer
}

func (k mappingKind) list(r *api.Request) (any, error) {
	all, entries := mappingsOf(r.Cluster), []object{}
	for _, key := range slices.Sorted(maps.Keys(all.entries)) {
		id, ofKind := strings.CutPrefix(key, k.name+"/")
		if !ofKind || !r.Can("/mapping/"+key, mappingReaders...) {
			continue
		}
		entry := k.describe(all.entries[key])
		if node := r.Params["check-node"]; node != "" && all.covers(k.name, id, node) {
			entry["checks"] = []object{}
		} else if node != "" {
			entry["checks"] = []object{{"severity": "warning", "message": "No mapping for node " + node + "."}}
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func (k mappingKind) read(r *api.Request) (any, error) {
	mapping := mappingsOf(r.Cluster).entries[k.name+"/"+r.Params["id"]]
	if mapping == nil {
		return nil, core.Errorf("mapping '%s' not found", r.Params["id"])
	}
	answer := k.describe(mapping)
	delete(answer, "id")
	return answer, nil
}

func (k mappingKind) create(r *api.Request) (any, error) {
	for i, entry := range r.Params.Array("map") {
		name := fmt.Sprintf("map[%d]", i)
		if problem := params.Props(k.entry).Problem(name, entry); problem != "" {
			return nil, core.BadParam(name, "%s", problem)
		}
	}
	all, key := mappingsOf(r.Cluster), k.name+"/"+r.Params["id"]
	if all.entries[key] != nil {
		return nil, core.Errorf("create hardware mapping failed: %s ID '%s' already defined", k.name, r.Params["id"])
	}
	all.entries[key] = r.Params
	return nil, nil
}

func (k mappingKind) remove(r *api.Request) (any, error) {
	delete(mappingsOf(r.Cluster).entries, k.name+"/"+r.Params["id"])
	return nil, nil
}
