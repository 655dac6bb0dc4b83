package lxcapi

import (
	"cmp"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

func migrateRoutes(r *api.Router) {
	r.Add("POST "+guestPath+"/migrate", api.Route{
		Params: params.Schema{
			"target": params.Format(params.NodeName).Required(), "target-storage": params.ListOf(nil),
			"online": params.Bool(), "restart": params.Bool(), "timeout": params.Int(), "bwlimit": bandwidth,
		},
		Allow: api.Needs(guestACL, "VM.Migrate"), Handle: migrate,
	})
	if r.Version.AtLeast(9, 0) {
		r.Add("GET "+guestPath+"/migrate", api.Route{
			Params: params.Schema{"target": params.Format(params.NodeName)},
			Allow:  api.Needs(guestACL, "VM.Migrate"), Handle: migrationPreconditions,
		})
	}
}

// migrationPreconditions looks only at HA rules. Unlike a VM's, it says nothing of storages.
func migrationPreconditions(r *api.Request) (any, error) {
	g, err := r.Guest(core.LXC, r.VMID())
	if err != nil {
		return nil, err
	}
	if err := g.CheckLock(); err != nil {
		return nil, err
	}
	allowed, refused := []string{}, map[string]any{}
	for _, node := range r.Cluster.Nodes {
		switch blocking := r.Cluster.BlockingHAResources(g, node.Name); {
		case node == r.Node:
		case len(blocking) > 0:
			refused[node.Name] = map[string]any{"blocking-ha-resources": blocking}
		default:
			allowed = append(allowed, node.Name)
		}
	}
	answer := map[string]any{"running": params.Flag(g.Running), "allowed-nodes": allowed, "not-allowed-nodes": refused}
	if r.Cluster.HAManaged(g) {
		answer["dependent-ha-resources"] = r.Cluster.DependentHAResources(g)
	}
	return answer, nil
}

// migration is a migrate request.
type migration struct {
	*api.Request
	target string
	// storages maps a source storage to its target; the key "" is the default.
	storages params.Values
}

func migrate(r *api.Request) (any, error) {
	m := migration{Request: r, target: r.Params["target"], storages: params.Values{}}
	if m.target == r.Node.Name {
		return nil, core.BadParam("target", "target is local node.")
	}
	g, err := r.Guest(core.LXC, r.VMID())
	if err = firstOf(checkNodeExists(r.Cluster, m.target), err); err != nil {
		return nil, err
	}
	if g.Running && !r.Params.Bool("online") && !r.Params.Bool("restart") {
		return nil, core.Errorf("can't migrate running container without --online or --restart")
	}
	if err := m.readStorageMap(); err != nil {
		return nil, err
	}
	if r.Cluster.HAManaged(g) {
		return r.RequestHAMigration(g, m.target), nil
	}
	return forkLocked(r, "vzmigrate", m.run), nil
}

func (m migration) readStorageMap() error {
	for _, entry := range m.Params.List("target-storage") {
		if entry == "1" {
			continue
		}
		from, to, isPair := strings.Cut(entry, ":")
		if !isPair {
			from, to = "", entry
		}
		storage, err := m.Cluster.StorageOn(m.target, to)
		err = firstOf(m.Require(acl.GuestPath(m.VMID()), "VM.Config.Disk"), err, m.Require("/storage/"+to, "Datastore.AllocateSpace"))
		if err != nil {
			return err
		}
		if !storage.Holds("rootdir") {
			return core.Errorf("storage '%s' does not support CT rootdirs", to)
		}
		m.storages[from] = to
	}
	return nil
}

func logStep(t *core.Task, format string, args ...any) {
	t.Logf(time.Now().Format(time.DateTime)+" "+format, args...)
}

// relocation is a local volume and the storage that it goes to.
type relocation struct {
	key    string
	volume *core.Volume
	to     *core.Storage
}

func (m migration) run(t *core.Task, g *core.Guest) error {
	moves, err := m.prepare(g)
	if err != nil {
		return err
	}
	wasRunning := g.Running
	if wasRunning {
		const defaultSeconds = 180
		logStep(t, "shutdown CT %d", g.VMID)
		if err := shutDown(t, g, m.Params.IntOr("timeout", defaultSeconds), false); err != nil {
			return err
		}
	}
	logStep(t, "starting migration of CT %d to node '%s' (%s)", g.VMID, m.target, t.Cluster.Node(m.target).Address)
	g.Config["lock"] = "migrate"
	err = m.transfer(t, g, moves)
	delete(g.Config, "lock")
	if err == nil {
		t.Cluster.MoveGuest(g, m.target)
	} else {
		logStep(t, "ERROR: %v", err)
		err = core.Errorf("migration aborted")
	}
	if wasRunning {
		err = firstOf(err, restartAfterMigration(t, g))
	}
	if err == nil {
		logStep(t, "migration finished successfully")
	}
	return err
}

// restartAfterMigration starts the container wherever it ended up.
func restartAfterMigration(t *core.Task, g *core.Guest) error {
	started := t.Cluster.NewProc(t.Cluster.Node(g.Node), acl.Root).Fork("vzstart", g.ID(), func(starter *core.Task) error {
		return start(starter, g, false)
	})
	starter := t.Cluster.Task(string(started))
	if _, err := t.WaitFor(starter.Done(), time.Hour); err != nil {
		return err
	}
	if !starter.Succeeded() {
		logStep(t, "ERROR: %s", starter.ExitStatus)
		return core.Errorf("migration problems")
	}
	return nil
}

func (m migration) prepare(g *core.Guest) (moves []relocation, err error) {
	switch err := g.CheckLock(); {
	case err != nil:
		return nil, err
	case g.Running && m.Params.Bool("online"):
		return nil, core.Errorf("lxc live migration is currently not implemented")
	case m.Cluster.Node(m.target).Down:
		return nil, core.Errorf("Can't connect to destination address using public key")
	}
	for _, key := range slots(g.Config, "rootfs", "mp", "unused") {
		mount := options(key, g.Config[key])
		if kind := mountType(mount["volume"]); kind != volumeMount {
			if !mount.Bool("shared") {
				return nil, core.Errorf("cannot migrate local %s mount point '%s'", kind, key)
			}
			continue
		}
		volume, err := volumeAt(m.Cluster, g, key)
		if err != nil {
			return nil, err
		}
		id := volume.Storage.ID
		if !volume.Storage.Shared {
			id = cmp.Or(m.storages[id], m.storages[""], id)
		}
		to, err := m.Cluster.StorageOn(m.target, id)
		if err != nil {
			return nil, err
		}
		if !to.Holds("rootdir") {
			return nil, core.Errorf("%s: content type 'rootdir' is not available on storage '%s'", volume.ID(), id)
		}
		if !volume.Storage.Shared {
			moves = append(moves, relocation{key, volume, to})
		}
	}
	return moves, nil
}

func (m migration) transfer(t *core.Task, g *core.Guest, moves []relocation) error {
	for _, move := range moves {
		logStep(t, "found local volume '%s' (in current VM config)", move.volume.ID())
		if err := move.check(g); err != nil {
			logStep(t, "can't migrate local volume '%s': %v", move.volume.ID(), err)
			return core.Errorf("can't migrate CT - check log")
		}
	}
	if err := t.Work(); err != nil {
		return err
	}
	t.Cluster.RemoveReplicas(g, m.target)
	for _, move := range moves {
		// A volume keeps its name where the target storage can have it.
		arrived := *move.volume
		if move.to.Type != move.volume.Storage.Type || move.to.Volume(m.target, arrived.Name) != nil {
			fresh, err := move.to.AddImage(m.target, imageFor(move.to, g.VMID, arrived.Size))
			if err != nil {
				return err
			}
			arrived.Name = fresh.Name
		}
		move.volume.Remove()
		move.to.Put(m.target, &arrived)
		for _, snapshot := range g.Snapshots {
			for _, key := range mounts(snapshot.Config) {
				if sourceOf(snapshot.Config, key) == move.volume.ID() {
					repoint(snapshot.Config, key, &arrived)
				}
			}
		}
		repoint(g.Config, move.key, &arrived)
	}
	return nil
}

func (r relocation) check(g *core.Guest) error {
	switch {
	case r.volume.VMID != g.VMID:
		return core.Errorf("owned by other guest (owner = %d)", r.volume.VMID)
	case r.volume.Base != nil:
		return core.Errorf("clone of '%s'", r.volume.Base.Name)
	case usedBySnapshot(g, r.volume.ID()) && r.volume.Storage.Type != core.ZFS:
		return core.Errorf("non-migratable snapshot exists")
	}
	return r.volume.CheckTransfer(r.to)
}
