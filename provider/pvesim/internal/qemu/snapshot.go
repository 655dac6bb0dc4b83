package qemu

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/qemuconf"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/snapshots"
)

var snapshotName = snapshots.Name

func snapshotRoutes(r *api.Router, config params.Schema) {
	snapshots.Kind{
		Guest: core.QEMU, TaskPrefix: "qm", Reserved: []string{"current", "pending"},
		Description: func(_ *core.Cluster, text string) string { return strings.TrimRight(text, " \t\r\n") },
		Show:        func(_ *api.Request, values params.Values) object { return reader{config}.values(values) },
		SaveMemory: func(t *core.Task, g *core.Guest, name string) (*core.Volume, error) {
			return inTask(t).saveMemory(asVM(g), name, "")
		},
	}.AddTo(r)
}

func attachments(config params.Values) (attached []core.Attachment) {
	for _, drive := range slices.DeleteFunc(qemuconf.Config(config).Drives(), qemuconf.Drive.IsCDROM) {
		disk := core.Attachment{Slot: drive.Slot, Source: drive.File, Replicate: drive.Options["replicate"] != "0"}
		switch {
		case drive.Slot == "efidisk0" && config["bios"] != "ovmf":
			disk.BackupReason = "efidisk but no OVMF BIOS"
		case drive.Options["backup"] == "0":
			disk.BackupReason = "backup=no"
		default:
			disk.Backup, disk.BackupReason = true, "backup=yes"
		}
		attached = append(attached, disk)
	}
	return attached
}

// snapshotDrives returns every drive of a snapshot that names something.
func (v vm) snapshotDrives() (drives []qemuconf.Drive) {
	for _, snapshot := range v.Snapshots {
		drives = append(drives, qemuconf.Config(snapshot.Config).Drives()...)
	}
	return slices.DeleteFunc(drives, qemuconf.Drive.IsEmpty)
}

// memoryVolumes lists the volumes that hold the memory of a hibernation or a snapshot.
func (v vm) memoryVolumes() (ids []string) {
	for _, snapshot := range slices.Concat(v.Snapshots, []core.Snapshot{{Config: v.Config}}) {
		if id := snapshot.Config["vmstate"]; id != "" {
			ids = append(ids, id)
		}
	}
	return ids
}

// saveMemory makes a volume for the VM's memory. By default it goes beside the disks, and to a shared storage if one is.
func (a actor) saveMemory(v vm, name, storageName string) (*core.Volume, error) {
	const deviceStateMiB = 500
	var shared, local string
	for _, attached := range attachments(v.Config) {
		if volume, _ := a.volume(attached.Source); volume != nil && volume.Storage.Shared {
			shared = cmp.Or(shared, volume.Storage.ID)
		} else if volume != nil {
			local = cmp.Or(local, volume.Storage.ID)
		}
	}
	storage, err := a.Cluster.StorageOn(a.Node.Name, cmp.Or(storageName, v.Config["vmstatestorage"], shared, local, "local"))
	if err != nil {
		return nil, err
	}
	return a.Allocate(storage, core.Image{
		VMID: v.VMID, Format: "raw", Name: fmt.Sprintf("vm-%d-state-%s", v.VMID, name),
		Size: int64(2*v.current().MemoryMiB()+deviceStateMiB) << 20,
	})
}

func suspend(r *api.Request) (any, error) {
	if !r.Params.Bool("todisk") {
		return whileRunning("qmpause", func(_ actor, v vm) { v.paused = true })(r)
	}
	check := func(a actor) (vm, error) {
		v, err := a.running(r.VMID())
		switch {
		case err != nil:
			return v, err
		case a.Cluster.HAManaged(v.Guest):
			return v, core.Errorf("Cannot suspend HA managed VM to disk")
		}
		return v, v.CheckLock()
	}
	return inRequest(r).checked("qmsuspend", r.VMID(), check, func(a actor, v vm) error {
		memory, err := a.saveMemory(v, "suspend-"+time.Now().Format(time.DateOnly), r.Params["statestorage"])
		if err != nil {
			return err
		}
		v.Config["lock"], v.Config["vmstate"] = "suspended", memory.ID()
		a.Cluster.SetRunning(v.Guest, false)
		v.paused = false
		return nil
	})
}

// endHibernation frees the saved memory of a VM that has resumed.
func (a actor) endHibernation(v vm) error {
	delete(v.Config, "lock")
	if id := v.Config.Take("vmstate"); id != "" {
		return a.free(id)
	}
	return nil
}
