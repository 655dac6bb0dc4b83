package vm

import (
	"cmp"
	"context"
	"errors"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// driver is the VM's side of one call.
type driver struct {
	// isos lists the seed ISOs that may exist, as node/volume id.
	isos           []string
	ownNetworkData bool
	// ejected is the slot that was emptied for the seed to go into.
	ejected string
	// running is set for a real update of a running VM, and moving is the slot that its cloud-init
	// drive has left on the way to another storage.
	running bool
	moving  string
}

func newDriver(ctx context.Context, isos []string) *driver {
	return &driver{isos: isos, ownNetworkData: lifecycle.Current(ctx).Inputs.Has("cloudInit", "networkData")}
}

// CreateParams gives a new VM the hardware that cloud images expect.
func (*driver) CreateParams(j *guest.Job, plan *planner.Plan, params pve.Params) error {
	// Proxmox pins the machine version of Windows only if it learns both at creation.
	for _, key := range []string{"ostype", "machine"} {
		if value := plan.Writes[key]; value != "" {
			params[key] = value
		}
	}
	params["scsihw"] = cmp.Or(j.Request.Inputs.Text("scsiController"), "virtio-scsi-single")
	if !j.Request.Inputs.Has("serialPorts") {
		params["serial0"] = "socket"
	}
	return nil
}

// Refine adds the cloud-init drive and the boot order.
func (d *driver) Refine(in planner.Input, plan *planner.Plan) {
	planEmptyDrives(in, plan)
	d.planCloudInit(in, plan)
	planBoot(in, plan)
	for _, key := range plan.Keys() {
		family, options := settings.Family(key), table.Parse(key, plan.Writes[key])
		input := map[string]string{"hostpci": "pciDevices", "usb": "usbDevices"}[family]
		if input != "" && in.Now.Has(input, key) && in.Now.Known(input, key) && options["host"]+options["mapping"] == "" {
			plan.Fail(input+"."+key, "give mapping or host, to say which device is meant")
		}
	}
}

// planEmptyDrives ejects what a CD drive holds when it comes to be declared with no medium.
func planEmptyDrives(in planner.Input, plan *planner.Plan) {
	for _, slot := range in.Now.Sub("cdroms").Keys() {
		value := plan.Result(in.Live)[slot]
		isNew := in.Creating || !in.Imported && in.Changed("cdroms", slot)
		input, _ := holder(slot, value)
		if isNew && input == "cdroms" && fileOf(value) != "none" && !in.Now.Has("cdroms", slot, "volumeId") && !in.Ignored("cdroms", slot) {
			options := table.Parse(slot, value)
			delete(options, "file")
			plan.Writes[slot] = table.Print(slot, options)
		}
	}
}

// Check looks for what would stop the seed ISO.
func (d *driver) Check(ctx context.Context, j *guest.Job, live guest.Config) error {
	d.running = j.Running && !j.Previewing
	return errors.Join(checkSeedText(ctx, j, live), checkSeed(ctx, j, live))
}

// checkSeed finds a place for the seed ISO.
func checkSeed(ctx context.Context, j *guest.Job, live guest.Config) error {
	r := j.Request
	if !usesSeed(r.Inputs) || j.Previewing && !j.Cluster.PreviewChecks || !r.Inputs.Known("cloudInit", "isoStorage") {
		return nil
	}
	_, err := isoStorage(ctx, j, cmp.Or(r.Inputs.Text("node"), j.Node), live)
	if j.Previewing && errors.Is(err, errNoISOContent) {
		pve.Report(ctx).Warn(err.Error())
		return nil
	}
	return err
}

// Preview checks what the seed ISO and the waits need.
func (d *driver) Preview(ctx context.Context, j *guest.Job, checks *preflight.Checker, node string, after guest.Config) {
	r := j.Request
	if !checks.Enabled() {
		return
	}
	if usesSeed(r.Inputs) && (r.Changed("cloudInit") || r.Changed("networks") || r.Changed("name") || r.Changed("node")) {
		if id, err := isoStorage(ctx, j, node, after); err == nil && r.Inputs.Known("cloudInit", "isoStorage") {
			checks.Storage(node, id, "iso")
			checks.Privilege("/storage/"+id, "Datastore.AllocateTemplate", "upload the cloud-init ISO")
			j.Needs(checks, "attach the cloud-init ISO", "VM.Config.CDROM")
		}
	}
	previewAgent(j, checks, d.NICs(after))
	previewHardware(j, checks, node, after)
}

// Finish gives the guest its cloud-init data.
func (d *driver) Finish(ctx context.Context, j *guest.Job) error {
	if usesSeed(j.Request.Inputs) {
		return d.attachSeed(ctx, j)
	}
	return regenerate(ctx, j)
}

// Observe covers the cloud-init drive.
func (d *driver) Observe(ctx context.Context, j *guest.Job, seen lifecycle.Tree) error {
	slot, _ := findDrive(j.Live)
	if slot != "" && (j.Request.Imported || seen.Has("cloudInit", "storage")) {
		seen.Set(lifecycle.Path{"cloudInit", "storage"}, table.Volume(slot, j.Live[slot]).Storage())
	}
	j.WarnOfUnreplicatedVolumes(ctx)
	hasSeed := usesSeed(seen)
	d.observeSeed(ctx, j, seen)
	if !j.Request.Imported && !hasSeed && slot == "" {
		seen.Set(lifecycle.Path{"cloudInit", "storage"}, nil)
	}
	return nil
}
