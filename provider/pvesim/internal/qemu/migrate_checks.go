package qemu

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/qemuconf"
)

// vncClipboard counts as a local device of a running VM before machine version 10.1.
const vncClipboard = "clipboard=vnc"

// resources are the devices that tie a VM to a node.
type resources struct {
	local  []string
	mapped map[string]object
}

func (a actor) resourcesOf(v vm) resources {
	uses := resources{local: []string{}, mapped: map[string]object{}}
	for _, key := range v.current().Keys() {
		value := v.Config[key]
		if kind, id := mappingOf(key, value); id != "" {
			uses.mapped[key] = object{"name": id}
			if mappingsOf(a.Cluster)[kind][id].Bool("live-migration-capable") {
				uses.mapped[key]["live-migration"] = 1
				continue
			}
			if kind == "pci" && !v.Running {
				continue
			}
		}
		virtual := value == "socket" || strings.EqualFold(params.Split(value, "host")["host"], "spice")
		device := slices.Contains([]string{"hostpci", "parallel", "serial", "usb", "virtiofs"}, qemuconf.Family(key))
		if device && !virtual || key == "ivshmem" || v.Running && (key == "amd-sev" || key == "intel-tdx") {
			uses.local = append(uses.local, key)
		}
	}
	if v.Running && params.Split(v.Config["vga"], "type")["clipboard"] == "vnc" {
		uses.local = append(uses.local, vncClipboard)
	}
	return uses
}

func (a actor) missingMappings(v vm, node string) (keys []string) {
	for _, key := range v.current().Keys() {
		if kind, id := mappingOf(key, v.Config[key]); id != "" && !mappingsOf(a.Cluster).covers(kind, id, node) {
			keys = append(keys, key)
		}
	}
	return keys
}

// localDrives returns one drive for each volume or device that other nodes cannot see.
func (a actor) localDrives(v vm) (drives []qemuconf.Drive) {
	seen := map[string]bool{}
	for _, drive := range slices.Concat(v.allVolumes(), v.snapshotDrives()) {
		storage, _ := a.Cluster.Storage(drive.Storage())
		shared := storage != nil && storage.Shared || drive.Options["shared"] == "1"
		if !shared && !seen[drive.File] {
			drives = append(drives, drive)
		}
		seen[drive.File] = true
	}
	return drives
}

// scanVolumes returns the copies that the migration must make, having logged each volume that prevents it.
func (m *migration) scanVolumes(v vm) (jobs []copyJob, err error) {
	for _, drive := range m.localDrives(v) {
		source, problem := m.movableVolume(v, drive)
		if problem != nil {
			m.note("can't migrate local disk '%s': %v", drive.File, problem)
			err = core.Errorf("Problem found while scanning volumes - can't migrate VM - check log")
			continue
		}
		m.note("found local disk '%s'", drive.File)
		jobs = append(jobs, copyJob{
			drive: drive, source: source, storage: cmp.Or(m.storages[drive.Storage()], m.storages[""], drive.Storage()),
			operation: "migration", bwlimit: m.request.Int("bwlimit"),
		})
	}
	for _, job := range jobs {
		if base := job.source.Base; base != nil && err == nil {
			err = core.Errorf("Problem found while scanning volumes - can't migrate '%s' as it's a clone of '%s'", job.drive.File, base.Name)
		}
	}
	return jobs, err
}

func (m *migration) movableVolume(v vm, drive qemuconf.Drive) (*core.Volume, error) {
	switch {
	case drive.IsPath():
		return nil, core.Errorf("local file/device")
	case drive.IsRemovable():
		return nil, core.Errorf("local cdrom image")
	}
	volume, err := m.volume(drive.File)
	if err != nil {
		return nil, err
	}
	snapshotted := slices.ContainsFunc(v.snapshotDrives(), func(saved qemuconf.Drive) bool { return saved.File == drive.File }) &&
		!drive.IsCloudInit()
	replicated := volume.Storage.Type == core.ZFS && drive.Options["replicate"] != "0" && m.Cluster.ReplicatesTo(v.VMID, m.target.Name)
	switch {
	case volume.VMID != v.VMID:
		return nil, core.Errorf("owned by other VM (owner = VM %d)", volume.VMID)
	case snapshotted && v.Running && !replicated:
		return nil, core.Errorf("online storage migration not possible if non-replicated snapshot exists")
	case snapshotted && !volume.MigratesWithSnapshots():
		return nil, core.Errorf("non-migratable snapshot exists")
	case volume.HasClones():
		return nil, core.Errorf("referenced by linked clone(s)")
	case v.Running && isMirrored(v, drive) && !m.request.Bool("with-local-disks"):
		return nil, core.Errorf("can't live migrate attached local disks without with-local-disks option")
	}
	return volume, nil
}

func migrationPreconditions(r *api.Request, v vm) (any, error) {
	if err := v.CheckLock(); err != nil {
		return nil, err
	}
	a, allowed, refused := inRequest(r), []string{}, object{}
	for _, node := range r.Cluster.Nodes {
		if node == r.Node {
			continue
		}
		obstacles := a.obstaclesOn(v, node.Name)
		if blocking := r.Cluster.BlockingHAResources(v.Guest, node.Name); len(blocking) > 0 {
			obstacles["blocking-ha-resources"] = blocking
		}
		refused[node.Name] = obstacles
		if len(obstacles) == 0 {
			allowed = append(allowed, node.Name)
		}
	}
	disks := []object{}
	for _, drive := range a.localDrives(v) {
		size, _ := params.ParseSize(drive.Options["size"])
		attached := qemuconf.IsDrive(drive.Slot) && v.current().Drive(drive.Slot).File == drive.File
		disks = append(disks, object{
			"volid": drive.File, "drivename": drive.Slot, "size": size, "cdrom": params.Flag(drive.IsCDROM()), "shared": 0,
			"is_unused":   params.Flag(qemuconf.IsUnused(drive.Slot)),
			"is_tpmstate": params.Flag(drive.Slot == "tpmstate0"), "is_vmstate": 0,
			"is_attached": params.Flag(attached), "replicate": params.Flag(drive.Options["replicate"] != "0"),
		})
	}
	uses := a.resourcesOf(v)
	answer := object{
		"running": params.Flag(v.Running), "allowed_nodes": allowed, "not_allowed_nodes": refused,
		"local_disks": disks, "local_resources": uses.local,
		"mapped-resources": append([]string{}, slices.Sorted(maps.Keys(uses.mapped))...), "mapped-resource-info": uses.mapped,
	}
	if r.Cluster.Version.AtLeast(9, 0) {
		answer["has-dbus-vmstate"] = 1
		if r.Cluster.HAManaged(v.Guest) {
			answer["dependent-ha-resources"] = r.Cluster.DependentHAResources(v.Guest)
		}
	}
	return answer, nil
}

func (a actor) obstaclesOn(v vm, node string) object {
	obstacles := object{}
	var unavailable []string
	for _, drive := range v.current().Drives() {
		if _, err := a.Cluster.StorageOn(node, drive.Storage()); err != nil && drive.Storage() != "" {
			unavailable = append(unavailable, drive.Storage())
		}
	}
	if len(unavailable) > 0 {
		slices.Sort(unavailable)
		obstacles["unavailable_storages"] = slices.Compact(unavailable)
	}
	if missing := a.missingMappings(v, node); len(missing) > 0 {
		obstacles["unavailable-resources"] = missing
	}
	return obstacles
}
