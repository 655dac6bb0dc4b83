package snapshots

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

type operation func(t *core.Task, g *core.Guest, request params.Values) error

// inTask runs an operation on a guest that has no lock. The flock is held only to look; the operation sets a lock key.
func (k Kind) inTask(taskType string, run operation) api.Handler {
	return func(r *api.Request) (any, error) {
		return r.Fork(k.TaskPrefix+taskType, r.Params["vmid"], func(t *core.Task) error {
			unlock, err := t.LockGuest(k.Guest, r.VMID(), core.Exclusive, core.StandardLockWait)
			if err != nil {
				return err
			}
			unlock()
			g, err := t.Guest(k.Guest, r.VMID())
			if err != nil {
				return err
			}
			if err := g.CheckLock(); err != nil {
				return err
			}
			return run(t, g, r.Params)
		}), nil
	}
}

func workLocked(t *core.Task, g *core.Guest, lock string) error {
	g.Config["lock"] = lock
	defer func() { delete(g.Config, "lock") }()
	return t.Work()
}

func isUnused(key, _ string) bool { return strings.HasPrefix(key, "unused") }

func (k Kind) create(r *api.Request) (any, error) {
	if name := strings.ToLower(r.Params["snapname"]); slices.Contains(k.Reserved, name) {
		return nil, core.Errorf("unable to use snapshot name '%s' (reserved name)", name)
	}
	return k.inTask("snapshot", k.take)(r)
}

func (k Kind) take(t *core.Task, g *core.Guest, request params.Values) error {
	name := request["snapname"]
	if g.IsTemplate() {
		return core.Errorf("you can't take a snapshot if it's a template")
	}
	if _, err := g.Snapshot(name); err == nil {
		return core.Errorf("snapshot name '%s' already used", name)
	}
	volumes, err := volumesOf(t.Proc, g, g.Config)
	if err != nil || slices.ContainsFunc(volumes, func(v *core.Volume) bool { return !v.CanSnapshot() }) {
		return core.Errorf("snapshot feature is not available")
	}
	if err := workLocked(t, g, "snapshot"); err != nil {
		return err
	}
	config := maps.Clone(g.Config)
	maps.DeleteFunc(config, isUnused)
	config["snaptime"] = strconv.FormatInt(time.Now().Unix(), 10)
	setOrDelete(config, "description", k.Description(t.Cluster, request["description"]))
	for i, volume := range volumes {
		t.Logf("snapshotting '%s'", volume.ID())
		if err := volume.TakeSnapshot(name); err != nil {
			deleteFrom(volumes[:i], name)
			return err
		}
	}
	if request.Bool("vmstate") && g.Running {
		memory, err := k.SaveMemory(t, g, name)
		if err != nil {
			deleteFrom(volumes, name)
			return err
		}
		config["vmstate"] = memory.ID()
	}
	g.Snapshots = append(g.Snapshots, core.Snapshot{Name: name, Config: config, RawLines: slices.Clone(g.RawLines)})
	g.Config["parent"] = name
	return nil
}

func deleteFrom(volumes []*core.Volume, name string) {
	for _, volume := range volumes {
		volume.DeleteSnapshot(name)
	}
}

func (k Kind) remove(t *core.Task, g *core.Guest, request params.Values) error {
	snapshot, err := g.Snapshot(request["snapname"])
	if err != nil {
		return err
	}
	if err := workLocked(t, g, "snapshot-delete"); err != nil {
		return err
	}
	volumes, err := volumesOf(t.Proc, g, snapshot.Config)
	if err != nil && !request.Bool("force") {
		g.Config["lock"] = "snapshot-delete"
		return err
	}
	deleteFrom(volumes, snapshot.Name)
	for _, volume := range volumes {
		t.Cluster.Drivers[g.Kind].KeepUnused(g, volume.ID())
	}
	g.Snapshots = slices.DeleteFunc(g.Snapshots, func(other core.Snapshot) bool { return other.Name == snapshot.Name })
	for _, child := range slices.Concat(g.Snapshots, []core.Snapshot{{Config: g.Config}}) {
		if child.Config["parent"] == snapshot.Name {
			setOrDelete(child.Config, "parent", snapshot.Config["parent"])
		}
	}
	if memory, _ := t.Cluster.Volume(g.Node, snapshot.Config["vmstate"]); memory != nil {
		return t.Free(memory)
	}
	return nil
}

// rollBack stops the guest hard. Its description and unused volumes stay, and pending changes are lost.
func (k Kind) rollBack(t *core.Task, g *core.Guest, request params.Values) error {
	snapshot, err := g.Snapshot(request["snapname"])
	if err != nil {
		return err
	}
	volumes, err := volumesOf(t.Proc, g, snapshot.Config)
	for _, volume := range volumes {
		err = cmp.Or(err, volume.CheckRollback(snapshot.Name))
	}
	if err != nil {
		return err
	}
	t.Cluster.SetRunning(g, false)
	if err := workLocked(t, g, "rollback"); err != nil {
		return err
	}
	for _, volume := range volumes {
		*volume = *volume.At(snapshot.Name)
	}
	restoreConfig(t.Cluster.Drivers[g.Kind], g, snapshot)
	switch {
	case snapshot.Config.Has("vmstate"), request.Bool("start") && !t.Cluster.HAManaged(g):
		return t.Cluster.Drivers[g.Kind].Start(t, g)
	case request.Bool("start"):
		t.RequestHAState(g, "started")
	}
	t.Cluster.HA.Wake()
	return nil
}

func restoreConfig(driver core.Driver, g *core.Guest, snapshot core.Snapshot) {
	config, restored := maps.Clone(snapshot.Config), driver.Volumes(snapshot.Config)
	isRestored := func(source string) bool {
		return slices.ContainsFunc(restored, func(a core.Attachment) bool { return a.Source == source })
	}
	replaced := maps.Clone(g.Config)
	maps.DeleteFunc(g.Config, func(key, value string) bool { return !isUnused(key, value) })
	for _, attached := range driver.Volumes(replaced) {
		if !isRestored(attached.Source) && !strings.HasPrefix(attached.Source, "/") {
			driver.KeepUnused(g, attached.Source)
		}
	}
	for key, source := range g.Config {
		if !isRestored(source) {
			config[key] = source
		}
	}
	delete(config, "snaptime")
	delete(config, "vmstate")
	config["parent"] = snapshot.Name
	setOrDelete(config, "description", replaced["description"])
	if config.Or("vmgenid", "0") != "0" {
		config["vmgenid"] = uuid.NewString()
	}
	g.Config, g.RawLines = config, slices.Clone(snapshot.RawLines)
	g.Pending, g.PendingDelete = params.Values{}, map[string]bool{}
}
