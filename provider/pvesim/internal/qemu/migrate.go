package qemu

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/qemuconf"
)

func migrateRoutes(r *api.Router) {
	specs := params.Each("force online with-local-disks", flag).With(params.Schema{
		"target": nodeName.Required(), "bwlimit": natural, "migration_network": text, "migration_type": enum("secure insecure"),
		"targetstorage": params.ListOf(params.Matching(`1|(?i)[a-z][a-z0-9\-_.]*[a-z0-9](:[a-z][a-z0-9\-_.]*[a-z0-9])?`,
			"entry '%s' contains invalid ID")),
	})
	if r.Version.AtLeast(9, 0) {
		specs["with-conntrack-state"] = flag
	}
	r.Add("POST "+vmPath+"/migrate", api.Route{Params: specs, Allow: onVM("VM.Migrate"), Handle: migrate})
	r.Add("GET "+vmPath+"/migrate", api.Route{
		Params: params.Schema{"target": nodeName}, Allow: onVM("VM.Migrate"), Handle: withVM(migrationPreconditions),
	})
}

// migration is a request to move a VM to another node.
type migration struct {
	actor
	vmid    int
	target  *core.Node
	request params.Values
	// storages maps each source storage to its target; the empty key stands for all others.
	storages map[string]string
}

func migrate(r *api.Request) (any, error) {
	m := &migration{actor: inRequest(r), vmid: r.VMID(), target: r.Cluster.Node(r.Params["target"]), request: r.Params}
	switch m.target {
	case r.Node:
		return nil, core.BadParam("target", "target is local node.")
	case nil:
		return nil, core.Errorf("no such cluster node '%s'", r.Params["target"])
	}
	if err := rootOnly(r, "force", "migration_type", "migration_network"); err != nil {
		return nil, err
	}
	v, err := m.load()
	if err != nil {
		return nil, err
	}
	replicated := len(r.Cluster.ReplicationOf(m.vmid)) > 0
	if v.Running && replicated && !r.Cluster.ReplicatesTo(m.vmid, m.target.Name) && !r.Params.Bool("force") {
		return nil, core.Errorf("Cannot live-migrate replicated VM to node '%s' - not a replication target. Use 'force' to override.",
			m.target.Name)
	}
	if err := m.mapStorages(v); err != nil {
		return nil, err
	}
	if g, managed := m.managed(m.vmid); managed {
		return m.RequestHAMigration(g, m.target.Name), nil
	}
	return m.fork("qmigrate", m.vmid, m.run), nil
}

func (m *migration) load() (vm, error) {
	v, err := m.unlocked(m.vmid)
	if err == nil && v.Running && !m.request.Bool("online") {
		err = core.Errorf("can't migrate running VM without --online")
	}
	return v, err
}

func (m *migration) mapStorages(v vm) error {
	m.storages = map[string]string{}
	for _, entry := range m.request.List("targetstorage") {
		if entry == "1" {
			continue
		}
		from, to, paired := strings.Cut(entry, ":")
		if !paired {
			from, to = "", from
		}
		storage, err := m.Cluster.StorageOn(m.target.Name, to)
		if err := cmp.Or(m.Require(acl.GuestPath(m.vmid), "VM.Config.Disk"), err, m.needSpace(to)); err != nil {
			return err
		}
		if !storage.Holds("images") {
			return core.Errorf("storage '%s' does not support vm images", to)
		}
		m.storages[from] = to
	}
	for _, drive := range v.current().Drives() {
		if len(m.storages) == 0 && drive.Storage() != "" {
			if _, err := m.Cluster.StorageOn(m.target.Name, drive.Storage()); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *migration) note(format string, args ...any) {
	m.logf("%s %s", time.Now().Format(time.DateTime), fmt.Sprintf(format, args...))
}

// run leaves the cause of a failure to the log, even a lock that it could not get.
func (m *migration) run(a actor) error {
	m.actor = a
	err := m.exclusively(m.vmid, func() error {
		v, err := m.load()
		if err != nil {
			return err
		}
		if err := m.checkDevices(v); err != nil {
			return err
		}
		if m.target.Down {
			return core.Errorf("Can't connect to destination address using public key")
		}
		m.note("starting migration of VM %d to node '%s' (%s)", m.vmid, m.target.Name, m.target.Address)
		v.Config["lock"] = "migrate"
		defer delete(v.Config, "lock")
		if err := m.relocate(v); err != nil {
			m.note("ERROR: %v", err)
			return err
		}
		m.note("migration finished successfully (duration 00:00:00)")
		return nil
	})
	if err != nil {
		m.note("ERROR: migration aborted (duration 00:00:00): %v", err)
		return core.Errorf("migration aborted")
	}
	return nil
}

func (m *migration) checkDevices(v vm) error {
	uses := m.resourcesOf(v)
	if slices.Contains(uses.local, vncClipboard) {
		return core.Errorf("VMs with 'clipboard' set to 'vnc' are not live migratable")
	}
	unmapped := slices.DeleteFunc(uses.local, func(key string) bool { return uses.mapped[key] != nil })
	if len(unmapped) > 0 && (v.Running || !m.request.Bool("force")) {
		return core.Errorf("can't migrate VM which uses local devices: %s", strings.Join(unmapped, ", "))
	}
	if missing := m.missingMappings(v, m.target.Name); len(missing) > 0 {
		return core.Errorf("can't migrate to '%s': missing mapped devices %s", m.target.Name, strings.Join(missing, ", "))
	}
	for _, key := range slices.Sorted(maps.Keys(uses.mapped)) {
		if device := uses.mapped[key]; v.Running && device["live-migration"] == nil {
			return core.Errorf("can't live migrate running VM which uses following mapped devices: %s:%s", key, device["name"])
		}
	}
	return nil
}

// relocate copies the local volumes, and only once nothing can fail any more switches over and frees the originals.
func (m *migration) relocate(v vm) error {
	jobs, err := m.scanVolumes(v)
	if err != nil {
		return err
	}
	m.Cluster.RemoveReplicas(v.Guest, m.target.Name)
	there := &diskMaker{actor: actor{Proc: m.Cluster.NewProc(m.target, acl.Root)}, vmid: v.VMID}
	if err := m.copyVolumes(v, jobs, there); err != nil {
		there.rollBack()
		return err
	}
	sections := []qemuconf.Config{v.current(), v.pending()}
	for _, taken := range v.Snapshots {
		sections = append(sections, qemuconf.Config(taken.Config))
	}
	for _, section := range sections {
		for _, drive := range section.Volumes() {
			if i := slices.IndexFunc(jobs, func(job copyJob) bool { return job.drive.File == drive.File }); i >= 0 {
				section[drive.Slot] = drive.WithVolume(there.made[i].ID(), "").String()
			}
		}
	}
	for _, job := range jobs {
		job.source.Remove()
	}
	m.Cluster.MoveGuest(v.Guest, m.target.Name)
	return nil
}

func (m *migration) copyVolumes(v vm, jobs []copyJob, there *diskMaker) error {
	for _, job := range jobs {
		image, err := m.imageOnTarget(v, job)
		if err != nil {
			return err
		}
		volume, err := there.allocate(job.storage, image)
		if err != nil {
			return core.Errorf("storage migration for '%s' to storage '%s' failed - %v", job.drive.File, job.storage, err)
		}
		volume.MoveFrom(job.source)
		volume.Snapshots = job.source.Snapshots
		if job.source.IsBase() {
			volume.MakeBase()
		}
		if err := m.transfer(job); err != nil {
			return err
		}
		m.note("volume '%s' is '%s' on the target", job.drive.File, volume.ID())
	}
	if v.Running {
		m.note("starting VM %d on remote node '%s'", v.VMID, m.target.Name)
		withoutDisks := maps.Clone(v.current())
		maps.DeleteFunc(withoutDisks, func(key, _ string) bool { return qemuconf.IsDrive(key) })
		if err := there.checkRunnable(withoutDisks); err != nil {
			return core.Errorf("online migrate failure - [%s] %v", m.target.Name, err)
		}
		memory := int64(v.current().MemoryMiB()) << 20
		m.note("migration active, transferred %s of %s VM-state", params.HumanSize(memory/2), params.HumanSize(memory))
	}
	return m.work(1)
}

// imageOnTarget names a volume's copy. A disk in use is mirrored into a new one, unless replicated.
// Any other keeps its name if it can.
func (m *migration) imageOnTarget(v vm, job copyJob) (core.Image, error) {
	source := job.source
	storage, err := m.Cluster.StorageOn(m.target.Name, job.storage)
	if err != nil {
		return core.Image{}, err
	}
	image := core.Image{VMID: v.VMID, Format: formatOn(storage, source.Format), Size: source.Size}
	replicated := source.Storage == storage && storage.Type == core.ZFS && m.Cluster.ReplicatesTo(v.VMID, m.target.Name)
	if v.Running && isMirrored(v, job.drive) && !replicated {
		return image, nil
	}
	if err := source.CheckTransfer(storage); err != nil {
		return image, core.Errorf("storage migration for '%s' to storage '%s' failed - %v", source.ID(), storage.ID, err)
	}
	stem := strings.TrimSuffix(path.Base(source.Name), "."+source.Format)
	taken := slices.ContainsFunc(storage.Volumes(m.target.Name), func(other *core.Volume) bool {
		return strings.TrimSuffix(path.Base(other.Name), "."+other.Format) == stem
	})
	if !taken && source.Storage.Type != core.LINSTOR {
		image.Name = stem
	}
	return image, nil
}

func isMirrored(v vm, drive qemuconf.Drive) bool {
	return qemuconf.IsDrive(drive.Slot) && drive.Slot != "tpmstate0" && !drive.IsCDROM() && v.current().Drive(drive.Slot).File == drive.File
}
