package hardware

import (
	"context"
	"fmt"
	"slices"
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

// UsbMapping is the resource of that name.
type UsbMapping struct {
	section.Resource[UsbMappingArgs, UsbMappingArgs]
}

// UsbMappingArgs are the inputs of a UsbMapping.
type UsbMappingArgs struct {
	Mapping
	Devices []UsbMappingDevice `pulumi:"devices" pve:"map" is:"unordered"`
}

// UsbMappingDevice is a device of a UsbMapping.
type UsbMappingDevice struct {
	Node     string  `pulumi:"node" pve:"/node" as:"node"`
	Path     *string `pulumi:"path,optional" pve:"/path" as:"usbPort"`
	DeviceID *string `pulumi:"deviceId,optional" pve:"/id" as:"deviceID"`
	Comment  *string `pulumi:"comment,optional" pve:"/description" as:"line"`
}

// Spec implements section.Args.
func (UsbMappingArgs) Spec() section.Spec {
	return spec("usb", "USB mapping", "zigbee", completeUSB, section.Need{Privilege: "Sys.Modify", On: "/", When: "to fill in ids"})
}

// Annotate describes the resource.
func (m *UsbMapping) Annotate(a infer.Annotator) {
	a.Describe(m, "A name for a USB device or port on each node, with which a VM can use it without root's password.")
}

// Annotate describes the inputs.
func (m *UsbMappingArgs) Annotate(a infer.Annotator) {
	a.Describe(&m.Devices, "One device for each node, in any order.")
}

// Annotate describes the fields.
func (d *UsbMappingDevice) Annotate(a infer.Annotator) {
	a.Describe(d, "A USB device on one node. It needs `path`, `deviceId` or both.")
	a.Describe(&d.Node, "The node that has it.")
	a.Describe(&d.Path, "The port that it is plugged into, such as `2-1.4.3`. Default: any.")
	a.Describe(&d.DeviceID, "Its vendor and product, such as `1050:0407`. Default: those of the device in that port.")
	a.Describe(&d.Comment, "A note, without commas. Default: none.")
}

// Validate implements section.Validator.
func (UsbMappingArgs) Validate(v *lifecycle.Validation) {
	validateEntries(v, "devices", true)
	devices, _ := v.Inputs.Get("devices").([]any)
	for _, item := range devices {
		if device, isKnown := item.(lifecycle.Tree); isKnown && device["path"] == nil && device["deviceId"] == nil {
			v.Fail("devices", "each device needs path or deviceId")
		}
	}
}

// Preview implements section.Previewer.
func (UsbMappingArgs) Preview(ctx context.Context, o *section.Object, check *preflight.Checker) error {
	return previewEntries(ctx, o, check)
}

func completeUSB(ctx context.Context, api *pve.Client, entry propstr.Options, _ settings.Config) error {
	if entry["id"] != "" {
		return nil
	}
	devices, err := usbDevices(ctx, api, entry["node"])
	if err != nil {
		return fmt.Errorf("reading the id in port %s from node %s, which declaring deviceId avoids: %w", entry["path"], entry["node"], err)
	}
	at := slices.IndexFunc(devices, func(d UsbDeviceInfo) bool { return d.Path == entry["path"] })
	if at < 0 {
		return fmt.Errorf("node %s %w in port %s; plug it in, or declare its deviceId", entry["node"], errNoDevice, entry["path"])
	}
	entry["id"] = devices[at].DeviceID
	return nil
}

// UsbDeviceInfo is a device in the result of getUsbDevices.
type UsbDeviceInfo struct {
	Path     string `pulumi:"path"`
	DeviceID string `pulumi:"deviceId"`
	Name     string `pulumi:"name"`
	Serial   string `pulumi:"serial"`
}

// Annotate describes the fields.
func (d *UsbDeviceInfo) Annotate(a infer.Annotator) {
	a.Describe(d, "A USB device that is plugged in.")
	a.Describe(&d.Path, "Its port, such as `2-1.4.3`.")
	a.Describe(&d.DeviceID, "Its vendor and product, such as `1050:0407`.")
	a.Describe(&d.Name, "The names of its maker and product.")
	a.Describe(&d.Serial, "Its serial number. Empty if it has none.")
}

func usbDevices(ctx context.Context, api *pve.Client, node string) ([]UsbDeviceInfo, error) {
	rows, err := listDevices(ctx, api, node, "usb", nil)
	devices := []UsbDeviceInfo{}
	for _, row := range rows {
		// A root hub has no port.
		if row["usbpath"] != "" {
			devices = append(devices, UsbDeviceInfo{
				Path: row["busnum"] + "-" + row["usbpath"], DeviceID: idOf(row["vendid"], row["prodid"]),
				Name: strings.TrimSpace(row["manufacturer"] + " " + row["product"]), Serial: row["serial"],
			})
		}
	}
	return devices, err
}

// GetUsbDevices is the function getUsbDevices.
type GetUsbDevices struct{}

// GetUsbDevicesResult is its result.
type GetUsbDevicesResult struct {
	Devices []UsbDeviceInfo `pulumi:"devices"`
}

// Annotate describes the function.
func (f *GetUsbDevices) Annotate(a infer.Annotator) {
	a.Describe(f, "Lists a node's USB devices. Needs `Sys.Modify` on `/`.")
}

// Annotate describes the result.
func (r *GetUsbDevicesResult) Annotate(a infer.Annotator) { a.Describe(&r.Devices, "The devices.") }

// Invoke lists the devices.
func (*GetUsbDevices) Invoke(
	ctx context.Context, req infer.FunctionRequest[NodeArgs],
) (response infer.FunctionResponse[GetUsbDevicesResult], err error) {
	c, err := cluster.From(ctx)
	if err == nil {
		response.Output.Devices, err = usbDevices(ctx, c.API, req.Input.Node)
	}
	return response, err
}
