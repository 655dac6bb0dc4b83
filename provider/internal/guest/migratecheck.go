package guest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// migration judges a guest's way to another node, before anything is stopped or copied. Faults go into the plan.
type migration struct {
	*Job
	// from is the guest, or with isClone what it will be once it is cloned.
	from    *Guest
	isClone bool
	target  string
	plan    *planner.Plan

	snapshots []snapshot
	// offline says why the guest cannot migrate while it runs, or is "".
	offline string
}

func (j *Job) checkMigration(ctx context.Context, plan *planner.Plan) {
	if !j.migrates() || j.Live == nil {
		return
	}
	m := &migration{Job: j, from: j.Guest, target: j.Destination(), plan: plan, snapshots: j.ownSnapshots(ctx)}
	m.check(ctx)
	j.offlineMigration = m.offline
}

func (m *migration) check(ctx context.Context) {
	m.offline = m.driver.CheckMigration(ctx, m.Job, m.from, m.target, m.plan)
	volumes := m.remainingVolumes(ctx)
	if m.staysRunning() && m.offline == "" {
		m.offline = cmp.Or(m.checkNICs(ctx), m.offlineForVolumes(ctx, volumes))
	}
	mapping := m.storageMapping(ctx, m.from.Live, m.target)
	for _, volume := range volumes {
		from := m.Storage(ctx, volume.Storage())
		to := from
		if !from.On(m.target) {
			to = m.destinationOf(ctx, volume, mapping)
		}
		if from.ID != "" && !from.Shared && to.ID != "" {
			m.checkCopy(volume, from, to)
		}
	}
	if !m.isClone && slices.ContainsFunc(volumes, func(v planner.Volume) bool { return !m.Storage(ctx, v.Storage()).Shared }) {
		if clones := m.from.linkedClones(ctx); len(clones) > 0 {
			m.plan.Fail("node", "%s cannot leave node %s, where its linked clones (%s) share its local volumes",
				m.from, m.from.Node, strings.Join(clones, ", "))
		}
	}
}

func (m *migration) staysRunning() bool { return m.from.Running && m.wantedPower() != stopped }

// remainingVolumes lists the volumes that the migration finds, each where it is by then.
// The driver judges the present config's ISOs and other VMIDs' volumes on local storage.
func (m *migration) remainingVolumes(ctx context.Context) (volumes []planner.Volume) {
	var seen []string
	for _, volume := range slices.Concat(m.storedVolumes(m.from.Live), m.storedVolumes(m.from.Current)) {
		own := m.Owner(m.from).Owns(volume) || settings.Family(volume.Key) == "unused"
		if slices.Contains(seen, volume.ID) || !own && !m.Storage(ctx, volume.Storage()).Shared {
			continue
		}
		seen = append(seen, volume.ID)
		for _, move := range m.plan.Moves {
			if move.Key == volume.Key && m.movesFirst(ctx, m.from, move, m.target) {
				format := cmp.Or(move.Format, m.Storage(ctx, move.To).FormatOfCopy(volume.Format()))
				volume.ID = m.from.copyOf(volume, move.To, format)
			}
		}
		if !m.isCloudInitDrive(volume) || !m.CloudInitMovesFirst(ctx, m.from.Node) {
			volumes = append(volumes, volume)
		}
	}
	for _, taken := range m.snapshots {
		for _, volume := range m.storedVolumes(taken.config) {
			if !slices.Contains(seen, volume.ID) {
				seen = append(seen, volume.ID)
				volumes = append(volumes, volume)
			}
		}
	}
	return volumes
}

// CloudInitMovesFirst reports whether the program has the cloud-init drive on a shared storage, where it goes before a migration.
func (j *Job) CloudInitMovesFirst(ctx context.Context, node string) bool {
	storage := j.Storage(ctx, j.Request.Inputs.Text("cloudInit", "storage"))
	return storage.Shared && storage.On(node) && j.Request.Manages("cloudInit", "storage")
}

// copyOf makes up an id for a copy that does not exist yet.
func (g *Guest) copyOf(volume planner.Volume, storage, format string) string {
	if g.Container {
		format = "raw"
	}
	return fmt.Sprintf("%s:vm-%d-%s.%s", storage, g.VMID, volume.Key, format)
}

// holders lists the snapshots that keep a volume's earlier state. Saved memory and the cloud-init drive have none.
func (m *migration) holders(volume planner.Volume) []snapshot {
	if volume.Key == "vmstate" || m.isCloudInitDrive(volume) {
		return nil
	}
	return m.snapshotsWith(m.snapshots, volume.ID)
}

// offlineForVolumes says why the volumes keep a VM from migrating live, or is "".
func (m *migration) offlineForVolumes(ctx context.Context, volumes []planner.Volume) string {
	for _, move := range m.plan.Moves {
		if m.movesFirst(ctx, m.from, move, m.target) && m.movesOffline(ctx, move) {
			return "moving " + move.Key
		}
	}
	targets := m.replicationTargets(ctx)
	if len(targets) > 0 && !slices.Contains(targets, m.target) {
		return "migration to a node that it is not replicated to"
	}
	for _, volume := range volumes {
		storage := m.Storage(ctx, volume.Storage())
		replicated := len(targets) > 0 && storage.CanReplicate() && m.Table.Parse(volume.Key, m.from.Current[volume.Key])["replicate"] != "0"
		if storage.ID != "" && !storage.Shared && !replicated && len(m.holders(volume)) > 0 {
			return "migration with snapshots on local storage"
		}
	}
	return ""
}

// checkNICs finds the NICs that the update takes off a bridge which the target lacks. One that can change on this node
// does so first; for any other the VM must stop.
func (m *migration) checkNICs(ctx context.Context) (offline string) {
	m.earlyNICs = nil
	for _, slot := range Slots(m.from.Current, "net") {
		value, written := m.plan.Writes[slot]
		old, now := m.Table.Parse(slot, m.from.Current[slot])["bridge"], m.Table.Parse(slot, value)["bridge"]
		if !written || old == now || m.hasBridge(ctx, m.target, old) || !m.hasBridge(ctx, m.from.Node, old) {
			continue
		}
		cold := m.driver.NeedsRestart(Write{Key: slot, Old: m.from.Current[slot], New: value}, m.from.Current)
		if cold || value == "" || !m.hasBridge(ctx, m.from.Node, now) {
			return "migration away from bridge " + old
		}
		m.earlyNICs = append(m.earlyNICs, slot)
	}
	return ""
}

// hasBridge is also true if the node cannot be asked.
func (m *migration) hasBridge(ctx context.Context, node, name string) bool {
	var rows []pve.Values
	err := m.API.Get(ctx, pve.Path("nodes", node, "network"), pve.Params{"type": "any_bridge"}, &rows)
	return err != nil || slices.ContainsFunc(rows, func(row pve.Values) bool { return row["iface"] == name })
}

// destinationOf returns the storage for a volume whose own the target lacks. It is zero if there is none, or it is not known.
func (m *migration) destinationOf(ctx context.Context, volume planner.Volume, mapping map[string]string) pve.Storage {
	r, from := m.Request, volume.Storage()
	lacks := fmt.Sprintf("storage %q is not available on node %s", from, m.target)
	attached := slices.ContainsFunc(m.Table.Volumes(m.from.Live), func(v planner.Volume) bool { return v.Key == volume.Key })
	// A storage stays in the mapping only while a disk is left on it.
	mapped := mapping[from] != "" && slices.ContainsFunc(m.Table.Volumes(m.from.Live), func(other planner.Volume) bool {
		return other.Storage() == from && !slices.ContainsFunc(m.plan.Moves, func(move planner.Move) bool {
			return move.Key == other.Key && m.movesFirst(ctx, m.from, move, m.target)
		})
	})
	switch {
	case !r.Inputs.Known(m.pick("disks", "mounts")) || !r.Inputs.Known("rootfs"):
	case m.from.HAManaged && !r.Dropped("ha") && r.Inputs.Text("ha", "state") != "ignored":
		m.plan.Fail("node", "%s, and HA cannot change a storage on the way; declare a shared storage for %s", lacks, volume.Key)
	case attached && m.Storage(ctx, from).Shared:
		m.plan.Fail("node", "%s, and a migration cannot change a shared storage; declare one that both nodes have for %s", lacks, volume.Key)
	case mapped && mapping[from] != from && !m.Storage(ctx, from).Shared:
		return m.Storage(ctx, mapping[from])
	case m.isCloudInitDrive(volume):
		m.plan.Fail("node", "%s, and holds the cloud-init drive; declare a shared storage in cloudInit.storage", lacks)
	case m.isCDDrive(volume.Key, m.from.Live):
		m.plan.Fail("node", "%s, and holds %s; eject it in an earlier update", lacks, volume.ID)
	case attached:
		m.plan.Fail("node", "%s; declare one that is for %s", lacks, volume.Key)
	default:
		m.plan.Fail("node", "%s, and holds the detached volume %s (%s); remove or move that in Proxmox first", lacks, volume.ID, volume.Key)
	}
	return pve.Storage{}
}

// checkCopy judges a local volume, which the migration has to copy.
func (m *migration) checkCopy(volume planner.Volume, from, to pve.Storage) {
	holders := m.holders(volume)
	inUse := m.Table.Volume(volume.Key, m.from.Current[volume.Key]).ID == volume.ID || len(holders) == 0 && m.from.Current[volume.Key] != ""
	// QEMU itself copies the disks of a running VM, to any type of storage.
	mirrored := m.staysRunning() && m.offline == "" && inUse && settings.Family(volume.Key) != "unused" &&
		volume.Key != "tpmstate0" && !m.isCloudInitDrive(volume)
	switch {
	case len(holders) > 0 && !m.Owner(m.from).Owns(volume) && from.IsBuiltIn():
		m.plan.Fail("node", "%s is not on shared storage, and Proxmox does not migrate it with %s; delete %s first",
			volume.ID, m.from, namesOf(holders))
	case len(holders) > 0 && !from.CanMigrateSnapshots(volume.Format()):
		m.plan.Fail("node", "storage %q (%s) cannot send the snapshots of %s to another node; delete %s first",
			from.ID, from.Type, volume.Key, namesOf(holders))
	case volume.IsLinkedClone():
		m.plan.Fail("node", "%s is a linked clone on the local storage %q, which cannot leave node %s; "+
			"declare another storage for it, which makes it a full copy", volume.Key, from.ID, m.from.Node)
	case !mirrored && !from.CanSend(to, volume.Format()):
		m.plan.Fail("node", "Proxmox cannot send %s (%s) from storage %q (%s) to %q (%s) on node %s; "+
			"declare a storage that both nodes have, or one of the same type", volume.Key, volume.Format(), from.ID, from.Type,
			to.ID, to.Type, m.target)
	}
}
