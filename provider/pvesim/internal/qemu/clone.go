package qemu

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/qemuconf"
)

func cloneRoutes(r *api.Router) {
	intoPool := func(r *api.Request) error {
		if !r.Params.Has("pool") {
			return core.Forbidden("")
		}
		return r.Require("/pool/"+r.Params["pool"], "VM.Allocate")
	}
	r.Add("POST "+vmPath+"/clone", api.Route{
		Params: params.Schema{
			"newid": otherVMID.Required(), "name": params.Format(params.DNSName), "description": text, "pool": poolID,
			"full": flag, "storage": storageID, "format": imageFormat, "target": nodeName, "snapname": snapshotName,
			"bwlimit": natural,
		},
		Allow:  api.All(onVM("VM.Clone"), api.Either(api.Needs("/vms/{newid}", "VM.Allocate"), intoPool)),
		Handle: clone,
	})
}

// cloning is a request to clone a VM.
type cloning struct {
	request     params.Values
	vmid, newID int
	// target is empty for a clone that stays on the source's node.
	target  string
	running bool

	full   bool
	source qemuconf.Config
	disks  []copyJob
}

func clone(r *api.Request) (any, error) {
	a := inRequest(r)
	source, err := a.probe(r.VMID())
	if err != nil {
		return nil, err
	}
	c := &cloning{request: r.Params, vmid: source.VMID, newID: r.Params.Int("newid"), running: source.Running}
	if target := r.Params["target"]; target != r.Node.Name && target != "localhost" {
		c.target = target
	}
	if err := c.plan(a); err != nil {
		return nil, err
	}
	return a.fork("qmclone", c.vmid, func(a actor) error {
		return a.holding(c.vmid, core.LockMode(!c.running), briefWait, func() error {
			return a.holding(c.newID, core.Exclusive, briefWait, func() error { return c.run(a) })
		})
	}), nil
}

func (c *cloning) plan(a actor) error {
	return first(
		func() error { return a.RequirePool(c.request["pool"]) },
		func() error { return c.checkDestination(a) },
		func() error { return c.loadSource(a) },
		func() error { return c.checkStorages(a) },
		func() error { return eachKey(c.source, a.hostAccess) },
		func() error { return eachKey(c.source, a.bridgeAccess) },
		func() error {
			if _, err := a.vm(c.newID); err == nil {
				return core.Errorf("unable to create VM %d: config file already exists", c.newID)
			}
			return c.planDisks(a)
		})
}

func (c *cloning) checkDestination(a actor) error {
	if c.target != "" && a.Cluster.Node(c.target) == nil {
		return core.Errorf("no such cluster node '%s'", c.target)
	}
	if !c.request.Has("storage") {
		return nil
	}
	storage, err := a.usableImageStorage(a.Node.Name, c.request["storage"])
	if err != nil || c.target == "" {
		return err
	}
	if _, err := a.Cluster.StorageOn(c.target, storage.ID); err != nil || storage.Shared {
		return err
	}
	return core.Errorf("can't clone to non-shared storage '%s'", storage.ID)
}

func (c *cloning) loadSource(a actor) error {
	v, err := a.unlocked(c.vmid)
	if err != nil {
		return err
	}
	if v.Running != c.running {
		return core.Errorf("unexpected state change")
	}
	c.source, c.full = v.current(), c.request.BoolOr("full", !v.IsTemplate())
	if name := c.request["snapname"]; name != "" {
		taken, err := v.Snapshot(name)
		if err != nil {
			return err
		}
		c.source = qemuconf.Config(taken.Config)
	}
	for _, option := range []string{"storage", "format"} {
		if c.request.Has(option) && !c.full {
			return core.Errorf("parameter '%s' not allowed for linked clones", option)
		}
	}
	return nil
}

func (c *cloning) checkStorages(a actor) error {
	local := false
	for _, drive := range slices.DeleteFunc(c.source.Drives(), qemuconf.Drive.IsEmpty) {
		if drive.IsPath() {
			return core.Errorf("unable to parse volume ID '%s'", drive.File)
		}
		storage, err := a.Cluster.Storage(drive.Storage())
		if err == nil && !drive.IsCDROM() {
			err = a.needSpace(c.request.Or("storage", storage.ID))
		}
		if err != nil {
			return err
		}
		local = local || !storage.Shared
	}
	if local && c.target != "" {
		return core.Errorf("can't clone VM to node '%s' (VM uses local storage)", c.target)
	}
	return nil
}

func (c *cloning) copies(drive qemuconf.Drive) bool {
	return c.full || drive.IsCloudInit() || drive.Slot == "tpmstate0"
}

func (c *cloning) planDisks(a actor) error {
	c.disks = nil
	snapshot, what := c.request["snapname"], ""
	if snapshot != "" {
		what = "a snapshot of "
	}
	for _, drive := range slices.DeleteFunc(c.source.Drives(), qemuconf.Drive.IsRemovable) {
		volume, err := a.volume(drive.File)
		switch {
		case err != nil:
			return err
		case c.full && c.running && drive.Slot == "tpmstate0" && !c.request.Has("snapname"):
			return core.Errorf("cannot clone TPM state while VM is running")
		case !c.copies(drive) && !volume.CanLink(snapshot):
			return core.Errorf("Linked clone feature is not supported for %s'%s' (%s)", what, drive.File, drive.Slot)
		case c.copies(drive) && !drive.IsCloudInit() && !volume.CanCopy(snapshot):
			return core.Errorf("Full clone feature is not supported for %s'%s' (%s)", what, drive.File, drive.Slot)
		}
		c.disks = append(c.disks, copyJob{
			drive: drive, source: volume.At(snapshot), storage: c.request["storage"], format: c.request["format"],
			operation: "clone", bwlimit: c.request.Int("bwlimit"),
		})
	}
	return nil
}

// inherited returns the clone's configuration without its disks.
func (c *cloning) inherited(cluster *core.Cluster) params.Values {
	config := params.Values{}
	for key, value := range c.source {
		switch {
		case qemuconf.IsDrive(key) && !c.source.Drive(key).IsRemovable(), qemuconf.IsUnused(key):
		case key != "template" && key != "parent" && key != "snaptime" && key != "vmstate":
			config[key] = value
		}
	}
	renewIdentifiers(cluster, qemuconf.Config(config), true)
	config["name"] = cmp.Or(c.request["name"], "Copy-of-VM-"+cmp.Or(c.source["name"], strconv.Itoa(c.vmid)))
	config["description"] = cmp.Or(c.request["description"], config["description"])
	config["lock"] = "clone"
	return config
}

func (c *cloning) run(a actor) error {
	if err := c.plan(a); err != nil {
		return err
	}
	a.logf("creating a clone of VM %d with ID %d", c.vmid, c.newID)
	g, err := a.Cluster.AddGuest(core.QEMU, c.newID, a.Node.Name)
	if err != nil {
		return core.Errorf("close (rename) atomic file '/etc/pve/nodes/%s/qemu-server/%d.conf' failed: File exists",
			a.Node.Name, c.newID)
	}
	g.Config = params.Values{"lock": "clone", "description": " qmclone temporary file"}
	maker := &diskMaker{actor: a, vmid: c.newID}
	if err := c.fill(maker, asVM(g)); err != nil {
		maker.rollBack()
		delete(a.Cluster.Guests, c.newID)
		return core.Errorf("clone failed: %v", err)
	}
	delete(g.Config, "lock")
	g.Node = cmp.Or(c.target, g.Node)
	a.Cluster.SetGuestFirewall(c.newID, a.Cluster.GuestFirewall(c.vmid))
	a.Cluster.JoinPool(c.newID, c.request["pool"])
	return nil
}

// fill gives the clone its disks. Its configuration shows, still locked, from the first disk on.
func (c *cloning) fill(maker *diskMaker, v vm) error {
	config, remaining := c.inherited(maker.Cluster), 1.0
	for _, job := range c.disks {
		build := maker.linkDisk
		if c.copies(job.drive) {
			build = maker.copyDisk
		}
		if c.full && !job.drive.IsCloudInit() {
			job.share = 1 / float64(len(c.disks))
			remaining -= job.share
		}
		drive, err := build(job)
		if err != nil {
			return err
		}
		config[drive.Slot] = drive.String()
		v.Config = config
		v.save()
	}
	if err := maker.work(remaining); err != nil {
		return err
	}
	v.Config = config
	v.save()
	return nil
}

func (m *diskMaker) linkDisk(job copyJob) (qemuconf.Drive, error) {
	m.logf("create linked clone of drive %s (%s)", job.drive.Slot, job.drive.File)
	volume, err := m.LinkedClone(job.source, m.vmid)
	if err != nil {
		return job.drive, err
	}
	m.made = append(m.made, volume)
	return job.drive.WithVolume(volume.ID(), params.FormatSize(volume.Size)), nil
}
