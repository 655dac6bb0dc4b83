package qemu

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/qemuconf"
)

func moveDisk(r *api.Request) (any, error) {
	both := func(problem string) error {
		return core.BadParams(map[string]string{"storage": problem, "target-vmid": problem})
	}
	m := move{request: r.Params, vmid: r.VMID(), slot: r.Params["disk"]}
	switch toStorage, toVM := r.Params.Has("storage"), r.Params.Has("target-vmid"); {
	case toStorage && toVM:
		return nil, both("either set 'storage' or 'target-vmid', but not both")
	case toStorage:
		return m.toStorage(inRequest(r))
	case toVM:
		return m.toVM(inRequest(r))
	}
	return nil, both("both 'storage' and 'target-vmid' missing, either needs to be set")
}

// move is a request to move a disk to another storage or VM.
type move struct {
	request params.Values
	vmid    int
	slot    string
}

func (a actor) loadWithDigest(vmid int, wanted string) (vm, error) {
	v, err := a.unlocked(vmid)
	if err == nil && wanted != "" && wanted != v.Digest() {
		err = core.Errorf("detected modified configuration - file changed by other user? Try again.")
	}
	return v, err
}

func (m move) toStorage(a actor) (any, error) {
	if err := a.needSpace(m.request["storage"]); err != nil {
		return nil, err
	}
	if _, _, err := m.plan(a); err != nil {
		return nil, err
	}
	return a.fork("qmmove", m.vmid, func(a actor) error {
		return a.exclusively(m.vmid, func() error { return m.copy(a) })
	}), nil
}

func (m move) plan(a actor) (v vm, job copyJob, err error) {
	if v, err = a.loadWithDigest(m.vmid, m.request["digest"]); err != nil {
		return v, job, err
	}
	job = copyJob{
		storage: m.request["storage"], format: m.request["format"], operation: "move", bwlimit: m.request.Int("bwlimit"), share: 1,
	}
	if job.drive, job.source, err = a.disk(v, m.slot, "move"); err != nil {
		return v, job, err
	}
	// Release 8 reads the format from the name's extension, and takes a name without one to have any format.
	formatUnknown := !a.Cluster.Version.AtLeast(9, 0) && !job.source.Storage.IsFileBased()
	if job.storage == job.drive.Storage() && (formatUnknown || cmp.Or(job.format, job.source.Format) == job.source.Format) {
		return v, job, core.Errorf("you can't move to the same storage with same format")
	}
	if _, err = a.usableImageStorage(a.Node.Name, job.storage); err == nil && m.request.Bool("delete") && v.inUse(job.drive) {
		err = core.Errorf("you can't move a disk with snapshots and delete the source")
	}
	return v, job, err
}

func (m move) copy(a actor) error {
	v, job, err := m.plan(a)
	if err != nil {
		return err
	}
	old := job.drive.File
	a.logf("copying volume '%s' from current storage '%s' to target storage '%s'", old, job.drive.Storage(), job.storage)
	if v.Running && m.slot == "tpmstate0" {
		return core.Errorf("storage migration failed: cannot move TPM state while VM is running")
	}
	if err := a.checkMirror(v, job); err != nil {
		return core.Errorf("storage migration failed: %v", err)
	}
	maker := &diskMaker{actor: a, vmid: v.VMID}
	moved, err := maker.copyDisk(job)
	if err = cmp.Or(err, a.work(0)); err != nil {
		maker.rollBack()
		return core.Errorf("storage migration failed: %v", err)
	}
	v.Config[m.slot] = moved.String()
	if m.request.Bool("delete") {
		a.logf("removing source volume '%s' after successful copy", old)
		if err := a.Free(job.source); err != nil {
			a.logf("%v", err)
		}
	} else {
		// What stays behind is from now on a stale copy, no longer the data itself.
		job.source.DataID = rand.Text()
		a.logf("adding source volume '%s' as '%s' to config", old, v.keepUnused(old))
	}
	if v.IsTemplate() {
		return a.makeBaseVolumes(v, m.slot)
	}
	return nil
}

// reassignment is a disk about to change its owner.
type reassignment struct {
	from, to vm
	drive    qemuconf.Drive
	volume   *core.Volume
	slot     string
}

func (m move) toVM(a actor) (any, error) {
	target := m.request.Int("target-vmid")
	if err := a.Require(acl.GuestPath(target), "VM.Config.Disk"); err != nil {
		return nil, err
	}
	if target == m.vmid {
		return nil, core.BadParam("target-vmid", "must be different than source VMID to reassign disk")
	}
	h, err := m.planReassignment(a)
	if err := cmp.Or(err, a.needSpace(h.drive.Storage())); err != nil {
		return nil, err
	}
	return a.Fork("qmmove", fmt.Sprintf("%d-%s>%d-%s", m.vmid, m.slot, target, h.slot), func(t *core.Task) error {
		a := inTask(t)
		return a.exclusively(m.vmid, func() error {
			return a.exclusively(target, func() error { return m.reassign(a) })
		})
	}), nil
}

func (m move) planReassignment(a actor) (h reassignment, err error) {
	target := m.request.Int("target-vmid")
	if other := a.Cluster.Guests[target]; other == nil {
		return h, core.Errorf("could not find target VM %d", target)
	} else if other.Node != a.Node.Name {
		return h, core.Errorf("Both VMs need to be on the same node (%s != %s)", a.Node.Name, other.Node)
	}
	if h.from, err = a.loadWithDigest(m.vmid, m.request["digest"]); err != nil {
		return h, err
	}
	if h.to, err = a.loadWithDigest(target, m.request["target-digest"]); err != nil {
		return h, err
	}
	h.drive, h.slot = h.from.current().Drive(m.slot), m.request.Or("target-disk", m.slot)
	switch {
	case h.from.IsTemplate() || h.to.IsTemplate():
		return h, core.Errorf("Can't move disks from or to template VMs")
	case !h.from.Config.Has(m.slot):
		return h, core.Errorf("Disk '%s' for VM '%d' does not exist", m.slot, m.vmid)
	case h.to.Config.Has(h.slot):
		return h, core.Errorf("Target disk key '%s' is already in use for VM '%d'", h.slot, target)
	case h.drive.IsRemovable():
		return h, core.Errorf("CD drive contents can't be moved to another VM")
	case h.drive.IsPath():
		return h, core.Errorf("Volume '%s' not managed by PVE", h.drive.File)
	case h.from.inUse(h.drive):
		return h, core.Errorf("Can't move disk used by a snapshot to another VM")
	case h.from.Running && !qemuconf.IsUnused(m.slot):
		return h, core.Errorf("Cannot move disk to another VM while the source VM is running - detach first")
	}
	h.volume, err = a.volume(h.drive.File)
	return h, err
}

func (m move) reassign(a actor) error {
	h, err := m.planReassignment(a)
	if err := cmp.Or(err, a.work(1)); err != nil {
		return err
	}
	a.logf("reassign disk '%s' from VM '%d' as '%s' to VM '%d'", m.slot, m.vmid, h.slot, h.to.VMID)
	renamed, err := a.Allocate(h.volume.Storage, core.Image{VMID: h.to.VMID, Format: h.volume.Format, Size: h.volume.Size})
	if err != nil {
		return err
	}
	renamed.MoveFrom(h.volume)
	if base := h.volume.Base; base != nil {
		renamed.Name, renamed.Base = base.Name+"/"+renamed.Name, base
	}
	h.volume.Remove()
	if order := h.from.current().BootOrder(); slices.Contains(order, m.slot) {
		h.from.Config["boot"] = qemuconf.FormatBootOrder(slices.DeleteFunc(order, func(slot string) bool { return slot == m.slot }))
	}
	a.logf("removing disk '%s' from VM '%d' config", m.slot, m.vmid)
	delete(h.from.Config, m.slot)
	h.from.save()
	if qemuconf.IsUnused(h.slot) {
		h.to.Config[h.slot] = renamed.ID()
		return nil
	}
	attach := &update{
		authorizer: authorizer{vmid: h.to.VMID}, set: qemuconf.Config{h.slot: h.drive.WithVolume(renamed.ID(), "").String()},
		touched: map[string]bool{},
	}
	return attach.run(a, h.to)
}
