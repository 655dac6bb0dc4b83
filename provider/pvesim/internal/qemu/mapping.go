package qemu

import (
	"fmt"
	"slices"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/hostapi"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/qemuconf"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/sections"
)

var mappingLabels = map[string]string{"pci": "PCI device", "usb": "USB device", "dir": "directory"}

// mappings holds the cluster's resource mappings by kind, such as pci.
type mappings map[string]sections.File

func mappingsOf(c *core.Cluster) mappings {
	m := core.Extension[mappings](c)
	if *m == nil {
		*m = mappings{"pci": {}, "usb": {}, "dir": {}}
	}
	return *m
}

func (m mappings) covers(kind, id, node string) bool {
	return slices.ContainsFunc(m[kind][id].Array("map"), func(entry string) bool { return params.Split(entry, "")["node"] == node })
}

// checkOn compares a mapping's entries for a node with that node's hardware.
func (m mappings) checkOn(c *core.Cluster, kind, id, node string) error {
	for _, text := range m[kind][id].Array("map") {
		if entry := params.Split(text, ""); entry["node"] == node && kind != "dir" {
			if err := hostapi.CheckDevice(c, kind, id, entry, m[kind][id].Bool("mdev")); err != nil {
				return err
			}
		}
	}
	return nil
}

var directoryPath = params.Matching(`/[^;,=()]+`,
	"Value does not look like a valid absolute path. These symbols are currently not allowed in path: ;,=()")

func checkDirectories(r *api.Request) error {
	count := map[string]int{}
	for _, text := range r.Params.Array("map") {
		entry := params.Split(text, "")
		count[entry["node"]]++
		if entry["node"] == r.Node.Name && !hostapi.HasPath(r.Cluster, entry["path"]) {
			return core.Errorf("Path %s does not exist", entry["path"])
		}
	}
	for node, times := range count {
		if times > 1 {
			return core.Errorf("Node '%s' is specified %d times.", node, times)
		}
	}
	return nil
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
		"dir": {"node": nodeName.Required(), "path": params.Format(directoryPath).Required()},
	} {
		options := params.Schema{"description": description, "map": params.Array().Required()}
		if kind == "pci" {
			options = options.With(params.Each("live-migration-capable mdev", flag))
		}
		mappingEndpoint(kind, options, params.Props(entry)).AddTo(r)
	}
}

func mappingEndpoint(kind string, options params.Schema, device params.Spec) sections.Endpoint {
	all := "/mapping/" + kind
	describe := func(r *api.Request, id string, entry object) {
		entry["type"], entry["map"] = kind, mappingsOf(r.Cluster)[kind][id].Array("map")
	}
	return sections.Endpoint{
		Path: "/cluster" + all, ID: "id", IDSpec: configID, Options: options, Filters: params.Schema{"check-node": nodeName},
		File:      func(c *core.Cluster) sections.File { return mappingsOf(c)[kind] },
		HasDigest: true, HasDelete: true, MayRead: api.Either(api.NeedsAny(all+"/{id}", mappingReaders...)),
		MayWrite: api.Needs(all, "Mapping.Modify"), MayUpdate: api.Needs(all+"/{id}", "Mapping.Modify"),
		Messages: sections.Messages{
			Exists: kind + " ID '%s' already defined", Missing: "mapping '%s' not found", MissingOnUpdate: kind + " ID '%s' does not exist",
			CreateFailed: "create hardware mapping failed: ", UpdateFailed: "update hardware mapping failed: ",
		},
		Check: func(r *api.Request, action string) error {
			if action == "update" && kind == "usb" && !r.Params.Has("map") {
				return core.BadParam("map", "property is missing and it is not optional")
			}
			for i, value := range r.Params.Array("map") {
				name := fmt.Sprintf("map[%d]", i)
				if problem := device.Problem(name, value); problem != "" {
					return core.BadParam(name, "%s", problem)
				}
			}
			if kind == "dir" {
				return checkDirectories(r)
			}
			return nil
		},
		Item: func(r *api.Request, id string, entry object) {
			describe(r, id, entry)
			delete(entry, "id")
		},
		Listed: func(r *api.Request, id string, entry object) bool {
			describe(r, id, entry)
			if node := r.Params["check-node"]; node != "" && mappingsOf(r.Cluster).covers(kind, id, node) {
				entry["checks"] = []object{}
				if err := mappingsOf(r.Cluster).checkOn(r.Cluster, kind, id, node); err != nil {
					entry["checks"] = []object{{"severity": "error", "message": "Invalid configuration: " + err.Error() + "\n"}}
				}
			} else if node != "" {
				entry["checks"] = []object{{"severity": "warning", "message": "No mapping for node " + node + "."}}
			}
			return r.Can(all+"/"+id, mappingReaders...)
		},
	}
}
