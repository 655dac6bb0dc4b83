package qemu

import (
	"cmp"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/qemuconf"
)

var (
	driveSlot  = params.Enum(qemuconf.DriveSlots...)
	volumeSlot = params.Enum(slices.Concat(qemuconf.DriveSlots, qemuconf.UnusedSlots)...)
)

func diskRoutes(r *api.Router) {
	r.Add("PUT "+vmPath+"/resize", api.Route{
		Params: params.Schema{
			"disk": driveSlot.Required(), "size": text.Pattern(`\+?\d+(\.\d+)?[KMGT]?`).Required(),
			"digest": digest, "skiplock": flag,
		},
		Allow: onVM("VM.Config.Disk"), Handle: resize,
	})
	r.Add("POST "+vmPath+"/move_disk", api.Route{
		Params: params.Schema{
			"disk": volumeSlot.Required(), "storage": storageID, "format": imageFormat, "delete": flag, "bwlimit": natural,
			"digest": digest, "target-vmid": otherVMID, "target-disk": volumeSlot, "target-digest": digest,
		},
		Allow: onVM("VM.Config.Disk"), Handle: moveDisk,
	})
	r.Add("POST "+vmPath+"/template", api.Route{
		Params: params.Schema{"disk": driveSlot}, Allow: onVM("VM.Allocate"), Handle: makeTemplate,
	})
}

// disk returns the drive in a slot with its volume. The verb says what cannot be done to a CD drive.
func (a actor) disk(v vm, slot, verb string) (qemuconf.Drive, *core.Volume, error) {
	drive := v.current().Drive(slot)
	switch {
	case !v.Config.Has(slot):
		return drive, nil, core.Errorf("disk '%s' does not exist", slot)
	case drive.IsRemovable(), drive.IsCDROM() && verb == "resize":
		return drive, nil, core.Errorf("you can't %s a cdrom", verb)
	case drive.Storage() == "":
		return drive, nil, core.Errorf("unable to parse volume ID '%s'", drive.File)
	}
	volume, err := a.volume(drive.File)
	return drive, volume, err
}

func resize(r *api.Request) (any, error) {
	if err := rootOnly(r, "skiplock"); err != nil {
		return nil, err
	}
	load := func(a actor) (vm, error) { return a.loadUnchanged(r.VMID(), r.Params) }
	return inRequest(r).locking("resize", r.VMID(), load, func(a actor, v vm) error {
		return a.grow(v, r.Params["disk"], r.Params["size"])
	}), nil
}

func (a actor) grow(v vm, slot, wanted string) error {
	drive, volume, err := a.disk(v, slot, "resize")
	if err := cmp.Or(err, a.needSpace(drive.Storage())); err != nil {
		return err
	}
	amount, relative := strings.CutPrefix(wanted, "+")
	size, _ := params.ParseSize(amount)
	if relative {
		size += volume.Size
	}
	switch file := volume.Storage.IsFileBased(); {
	case size < volume.Size:
		return core.Errorf("shrinking disks is not supported")
	case size == volume.Size:
		return nil
	case volume.Format == "vmdk":
		return core.Errorf("can't resize this image format")
	case file && volume.IsBase():
		a.logf("qemu-img: Could not open '%[1]s': Could not open '%[1]s': Operation not permitted", volume.Path())
		preallocation := map[string]string{"qcow2": "metadata"}[volume.Format]
		return core.Errorf("command '/usr/bin/qemu-img resize '--preallocation=%s' -f %s %s %d' failed: exit code 1",
			cmp.Or(preallocation, "off"), volume.Format, volume.Path(), size)
	case file && !v.Running:
		a.logf("Image resized.")
	}
	volume.Size = volume.Storage.RoundUp((size + 1023) &^ 1023)
	drive.Options["size"] = params.FormatSize(size)
	v.Config[slot] = drive.String()
	return nil
}

func makeTemplate(r *api.Request) (any, error) {
	check := func(a actor) (vm, error) {
		v, err := a.unlocked(r.VMID())
		switch {
		case err != nil:
		case len(v.Snapshots) > 0:
			err = core.Errorf("unable to create template, because VM contains snapshots")
		case v.IsTemplate() && !r.Params.Has("disk"):
			err = core.Errorf("you can't convert a template to a template")
		case v.Running:
			err = core.Errorf("you can't convert a VM to template if VM is running")
		}
		return v, err
	}
	return inRequest(r).checked("qmtemplate", r.VMID(), check, func(a actor, v vm) error {
		v.Config["template"] = "1"
		return a.makeBaseVolumes(v, r.Params["disk"])
	})
}

// makeBaseVolumes renames the disk in one slot, or with an empty slot all disks, as those of a template.
func (a actor) makeBaseVolumes(v vm, slot string) error {
	for _, drive := range v.current().Drives() {
		if drive.IsCDROM() || drive.Storage() == "" || slot != "" && slot != drive.Slot {
			continue
		}
		volume, err := a.volume(drive.File)
		if err != nil {
			return err
		}
		volume.MakeBase()
		drive.File = volume.ID()
		v.Config[drive.Slot] = drive.String()
	}
	return nil
}
