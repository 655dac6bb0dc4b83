package hardware

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// PciMapping is the resource of that name.
type PciMapping struct {
	section.Resource[PciMappingArgs, PciMappingArgs]
}

// PciMappingArgs are the inputs of a PciMapping.
type PciMappingArgs struct {
	Mapping
	Devices       []PciMappingDevice `pulumi:"devices" pve:"map" is:"unordered"`
	Mediated      *bool              `pulumi:"mediated,optional" pve:"mdev" default:"0" is:"sticky"`
	LiveMigration *bool              `pulumi:"liveMigration,optional" pve:"live-migration-capable" default:"0"`
}

// PciMappingDevice is a device of a PciMapping.
type PciMappingDevice struct {
	Node        string  `pulumi:"node" pve:"/node" as:"node"`
	Path        string  `pulumi:"path" pve:"/path" as:"pciPath"`
	DeviceID    *string `pulumi:"deviceId,optional" pve:"/id" as:"deviceID"`
	SubsystemID *string `pulumi:"subsystemId,optional" pve:"/subsystem-id" as:"deviceID"`
	IOMMUGroup  *int    `pulumi:"iommuGroup,optional" pve:"/iommugroup"`
	Comment     *string `pulumi:"comment,optional" pve:"/description" as:"line"`
}

// Spec implements section.Args.
func (PciMappingArgs) Spec() section.Spec {
	return spec("pci", "PCI mapping", "gpu", completePCI, section.Need{Privilege: "Sys.Audit", On: "/", When: "to fill in ids"})
}

// Annotate describes the resource.
func (m *PciMapping) Annotate(a infer.Annotator) {
	a.Describe(m, "A name for a PCI device on each node, with which a VM can use it without root's password.")
}

// Annotate describes the inputs.
func (m *PciMappingArgs) Annotate(a infer.Annotator) {
	a.Describe(&m.Devices, "The devices, in any order. A VM gets the first free one of its node.")
	a.Describe(&m.Mediated, "Whether the device offers mediated devices. A VM starts only if this is true of the hardware. "+
		"Default: what the nodes report.")
	a.Describe(&m.LiveMigration, "Whether the device and its driver can be migrated while the VM runs. Default: false.")
}

// Annotate describes the fields.
func (d *PciMappingDevice) Annotate(a infer.Annotator) {
	a.Describe(d, "A PCI device on one node. Without `deviceId`, the ids and the group are read from the node whenever `devices` is written.")
	a.Describe(&d.Node, "The node that has it.")
	a.Describe(&d.Path, "Its address: `0000:03:00` for a whole card, `0000:03:00.0` for one function, or several joined by `;`.")
	a.Describe(&d.DeviceID, "Its vendor and device, such as `10de:2204`. With this, the node is not asked, so declare the other two as well.")
	a.Describe(&d.SubsystemID, "Its subsystem's vendor and device.")
	a.Describe(&d.IOMMUGroup, "Its IOMMU group.")
	a.Describe(&d.Comment, "A note, without commas. Default: none.")
}

// Validate implements section.Validator.
func (PciMappingArgs) Validate(v *lifecycle.Validation) { validateEntries(v, "devices", false) }

// Preview implements section.Previewer.
func (PciMappingArgs) Preview(ctx context.Context, o *section.Object, check *preflight.Checker) error {
	return previewEntries(ctx, o, check)
}

func completePCI(ctx context.Context, api *pve.Client, entry propstr.Options, writes settings.Config) error {
	if entry["id"] != "" {
		return nil
	}
	devices, err := pciDevices(ctx, api, entry["node"])
	if err != nil {
		return fmt.Errorf("reading the ids of %s from node %s, which declaring deviceId avoids: %w", entry["path"], entry["node"], err)
	}
	// Proxmox goes by the first function.
	address, _, _ := strings.Cut(entry["path"], ";")
	at := slices.IndexFunc(devices, func(d PciDeviceInfo) bool { return d.Path == address || d.Path == address+".0" })
	if at < 0 {
		return fmt.Errorf("node %s %w as %s; getPciDevices lists those that it has", entry["node"], errNoDevice, address)
	}
	device := devices[at]
	entry["id"] = device.DeviceID
	if device.SubsystemID != "" {
		entry["subsystem-id"] = cmp.Or(entry["subsystem-id"], device.SubsystemID)
	}
	if device.IOMMUGroup >= 0 {
		entry["iommugroup"] = cmp.Or(entry["iommugroup"], strconv.Itoa(device.IOMMUGroup))
	}
	if !lifecycle.Current(ctx).Inputs.Has("mediated") {
		writes["mdev"] = map[bool]string{true: "1", false: "0"}[device.Mediated]
	}
	return nil
}

// PciDeviceInfo is a device in the result of getPciDevices.
type PciDeviceInfo struct {
	Path        string `pulumi:"path"`
	DeviceID    string `pulumi:"deviceId"`
	SubsystemID string `pulumi:"subsystemId"`
	IOMMUGroup  int    `pulumi:"iommuGroup"`
	Class       string `pulumi:"classCode"`
	Name        string `pulumi:"name"`
	Mediated    bool   `pulumi:"mediated"`
}

// Annotate describes the fields.
func (d *PciDeviceInfo) Annotate(a infer.Annotator) {
	a.Describe(d, "One function of a PCI device.")
	a.Describe(&d.Path, "Its address, such as `0000:03:00.0`.")
	a.Describe(&d.DeviceID, "Its vendor and device, such as `10de:2204`.")
	a.Describe(&d.SubsystemID, "Its subsystem's vendor and device. Empty if it has none.")
	a.Describe(&d.IOMMUGroup, "Its IOMMU group, or -1 if the node's IOMMU is off.")
	a.Describe(&d.Class, "Its class, such as `0x030000` for graphics.")
	a.Describe(&d.Name, "The names of its vendor and model.")
	a.Describe(&d.Mediated, "Whether it offers mediated devices.")
}

func pciDevices(ctx context.Context, api *pve.Client, node string) ([]PciDeviceInfo, error) {
	// By default Proxmox hides memory controllers, bridges and processors.
	rows, err := listDevices(ctx, api, node, "pci", pve.Params{"pci-class-blacklist": ""})
	devices := []PciDeviceInfo{}
	for _, row := range rows {
		group, _ := strconv.Atoi(cmp.Or(row["iommugroup"], "-1"))
		devices = append(devices, PciDeviceInfo{
			Path: row["id"], DeviceID: idOf(row["vendor"], row["device"]), SubsystemID: idOf(row["subsystem_vendor"], row["subsystem_device"]),
			IOMMUGroup: group, Class: row["class"], Name: strings.TrimSpace(row["vendor_name"] + " " + row["device_name"]),
			Mediated: propstr.Bool(row["mdev"]),
		})
	}
	return devices, err
}

// GetPciDevices is the function getPciDevices.
type GetPciDevices struct{}

// GetPciDevicesResult is its result.
type GetPciDevicesResult struct {
	Devices []PciDeviceInfo `pulumi:"devices"`
}

// Annotate describes the function.
func (f *GetPciDevices) Annotate(a infer.Annotator) {
	a.Describe(f, "Lists a node's PCI devices. Needs `Sys.Audit` on `/`.")
}

// Annotate describes the result.
func (r *GetPciDevicesResult) Annotate(a infer.Annotator) {
	a.Describe(&r.Devices, "The devices, by address.")
}

// Invoke lists the devices.
func (*GetPciDevices) Invoke(
	ctx context.Context, req infer.FunctionRequest[NodeArgs],
) (response infer.FunctionResponse[GetPciDevicesResult], err error) {
	c, err := cluster.From(ctx)
	if err == nil {
		response.Output.Devices, err = pciDevices(ctx, c.API, req.Input.Node)
	}
	return response, err
}
