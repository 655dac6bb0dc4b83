package hostapi

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

// PCIDevice is one function of a card. Its ids are written vendor:device.
type PCIDevice struct {
	Path, ID, SubsystemID, Class, Name string
	IOMMUGroup                         int
	Mediated                           bool
}

// usualPCI gives each node the same cards, in IOMMU groups that differ between nodes.
func usualPCI(node int) []PCIDevice {
	return []PCIDevice{
		{"0000:00:02.0", "8086:3e92", "1028:085a", "0x030000", "Integrated graphics", 1, true},
		{"0000:03:00.0", "10de:2204", "1458:403b", "0x030000", "Graphics card", 14 + node, false},
		{"0000:03:00.1", "10de:1aef", "1458:403b", "0x040300", "Audio controller", 14 + node, false},
		{"0000:41:00.0", "8086:1572", "", "0x020000", "Ethernet controller", 30 + node, false},
	}
}

func usualUSB() []params.Values {
	return []params.Values{
		{"busnum": "1", "usbpath": "2", "vendid": "1050", "prodid": "0407", "manufacturer": "Example", "product": "Security key"},
		{"busnum": "2", "usbpath": "1.4.3", "vendid": "10c4", "prodid": "ea60", "manufacturer": "Example", "product": "Serial adapter"},
	}
}

func hardwareRoutes(r *api.Router) {
	r.Add("GET /nodes/{node}/hardware/pci", api.Route{
		Params: params.Schema{"pci-class-blacklist": text, "verbose": params.Bool()},
		Allow:  api.NeedsAny("/", "Sys.Audit", "Sys.Modify"), Handle: listPCI,
	})
	r.Add("GET /nodes/{node}/hardware/usb", api.Route{Allow: modifyAll, Handle: func(r *api.Request) (any, error) {
		return append([]params.Values{}, hostOf(r).USB...), nil
	}})
}

func listPCI(r *api.Request) (any, error) {
	list := []object{}
	for _, device := range hostOf(r).PCI {
		entry := object{"id": device.Path, "class": device.Class, "device_name": device.Name, "iommugroup": device.IOMMUGroup}
		for prefix, id := range map[string]string{"": device.ID, "subsystem_": device.SubsystemID} {
			if vendor, model, has := strings.Cut(id, ":"); has {
				entry[prefix+"vendor"], entry[prefix+"device"] = "0x"+vendor, "0x"+model
			}
		}
		if device.Mediated {
			entry["mdev"] = 1
		}
		list = append(list, entry)
	}
	return list, nil
}

// CheckDevice compares an entry of a PCI or USB mapping with its node's hardware, as the start of a VM does.
// Except on the recorded preset, a device that the node does not list is taken to be there, so that any mapping can be tried.
func CheckDevice(c *core.Cluster, kind, mapping string, entry params.Values, mediated bool) error {
	host := StateOf(c).Hosts[entry["node"]]
	var err error
	if kind == "usb" {
		err = host.checkUSB(mapping, entry)
	} else {
		err = host.checkPCI(mapping, entry, mediated)
	}
	if errors.Is(err, errNotFound) && c.Preset != core.PresetRecorded {
		return nil
	}
	return err
}

var errNotFound = errors.New("not found")

func (h *Host) checkPCI(mapping string, entry params.Values, mediated bool) error {
	address, _, _ := strings.Cut(entry["path"], ";")
	if !strings.Contains(address, ".") {
		address += ".0"
	}
	at := slices.IndexFunc(h.PCI, func(device PCIDevice) bool { return device.Path == address })
	if at < 0 {
		return fmt.Errorf("pci device '%s' %w", address, errNotFound)
	}
	device := h.PCI[at]
	entry["mdev"] = strconv.Itoa(params.Flag(mediated))
	expected := params.Values{
		"id": device.ID, "iommugroup": strconv.Itoa(device.IOMMUGroup), "subsystem-id": device.SubsystemID,
		"mdev": strconv.Itoa(params.Flag(device.Mediated)),
	}
	for _, key := range slices.Sorted(maps.Keys(expected)) {
		switch entry[key] {
		case expected[key]:
		case "":
			return fmt.Errorf("missing expected property '%s' for device '%s'", key, address)
		default:
			return fmt.Errorf("'%s' does not match for '%s' (%s != %s)", key, mapping, expected[key], entry[key])
		}
	}
	return nil
}

func (h *Host) checkUSB(mapping string, entry params.Values) error {
	for _, device := range h.USB {
		switch id := device["vendid"] + ":" + device["prodid"]; {
		case entry.Has("path") && entry["path"] != device["busnum"]+"-"+device["usbpath"]:
		case id == entry["id"]:
			return nil
		case entry.Has("path"):
			return fmt.Errorf("'id' does not match for '%s' (%s != %s)", mapping, id, entry["id"])
		}
	}
	return fmt.Errorf("usb device '%s' %w", entry.Or("path", entry["id"]), errNotFound)
}
