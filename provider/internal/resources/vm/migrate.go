package vm

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// boundToNode lists the keys that Proxmox will not migrate: a device of the node, and a drive with an ISO,
// another VMID's volume or a path that only this node can read. The seed is not among them.
func boundToNode(ctx context.Context, j *guest.Job, from *guest.Guest) (keys []string) {
	for _, key := range slices.SortedFunc(maps.Keys(from.Live), settings.CompareSlots) {
		if isHostDevice(key, from.Live[key]) || isLocalDrive(ctx, j, from, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

func isLocalDrive(ctx context.Context, j *guest.Job, from *guest.Guest, slot string) bool {
	input, _ := holder(slot, from.Live[slot])
	volume := table.Volume(slot, from.Live[slot])
	if input != "cdroms" && input != "disks" || volume.ID == "none" || j.Owner(from).Owns(volume) {
		return false
	}
	return !propstr.Bool(table.Parse(slot, from.Live[slot])["shared"]) && !j.Storage(ctx, volume.Storage()).Shared
}

func isHostDevice(key, value string) bool {
	options := table.Parse(key, value)
	switch settings.Family(key) {
	case "hostpci", "usb":
		return options["host"] != "" && !strings.EqualFold(options["host"], "spice")
	case "serial":
		return value != "" && options["device"] != "socket"
	case "parallel", "ivshmem":
		return value != ""
	}
	return false
}

// releases reports whether a plan removes a device, or puts another in its place.
func releases(plan *planner.Plan, live guest.Config, key string) bool {
	value, written := plan.Writes[key]
	if !written || value == "" {
		return written || slices.Contains(plan.Undecided, key)
	}
	old, now := table.Parse(key, live[key]), table.Parse(key, value)
	return slices.ContainsFunc([]string{"file", "host", "mapping", "dirid", "device"}, func(option string) bool {
		return old[option] != now[option]
	})
}

// CheckMigration looks at the drives and devices that tie a VM to its node.
func (d *driver) CheckMigration(ctx context.Context, j *guest.Job, from *guest.Guest, target string, plan *planner.Plan) (offline string) {
	bound := boundToNode(ctx, j, from)
	for _, key := range bound {
		switch {
		case releases(plan, from.Live, key):
		case isDrive(key):
			plan.Fail("node", "%s cannot leave node %s while %s holds %s, which is not on shared storage; "+
				"eject or detach it, in this update if you like", from, from.Node, key, fileOf(from.Live[key]))
		default:
			plan.Fail("node", "%s cannot leave node %s while it has that node's device in %s; "+
				"remove it or use a resource mapping, in this update if you like", from, from.Node, key)
		}
	}
	if from != j.Guest {
		return ""
	}
	answer := askMigration(ctx, j, target)
	for _, key := range answer.Refused[target].Mappings {
		if _, id := kind.MappingOf(key, from.Live[key]); id != "" && !releases(plan, from.Live, key) {
			plan.Fail("node", "the mapping %q in %s has no entry for node %s; add one in Proxmox, or remove the device", id, key, target)
		}
	}
	for _, blocking := range answer.Refused[target].HAResources {
		if !j.Request.Changed("ha") {
			plan.Note("an HA rule about %s keeps %s off node %s, so the migration fails unless that rule changes first", blocking.SID, j, target)
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(from.Current), settings.CompareSlots) {
		_, mapping := kind.MappingOf(key, from.Current[key])
		notLive := slices.Contains(answer.LocalResources, key) || isHostDevice(key, from.Current[key]) ||
			mapping != "" && (settings.Family(key) != "hostpci" || !migratesLive(ctx, j, mapping))
		released := releases(plan, from.Live, key)
		coldRemoval := d.NeedsRestart(guest.Write{Key: key, Old: from.Current[key]}, from.Current)
		isDisk := slices.Contains(bound, key) && isDrive(key) && table.Parse(key, from.Live[key])["media"] != "cdrom"
		if notLive && (!released || coldRemoval) || isDisk && coldRemoval {
			return "migration with " + key
		}
	}
	if slices.Contains(answer.LocalResources, "clipboard=vnc") {
		return "migration with a VNC clipboard"
	}
	return ""
}

// migratesLive asks the mapping itself, because Proxmox's check has no answer while a backup locks the VM.
// It is also true if the mapping cannot be read.
func migratesLive(ctx context.Context, j *guest.Job, pciMapping string) bool {
	var mapping pve.Values
	err := j.API.Get(ctx, pve.Path("cluster", "mapping", "pci", pciMapping), nil, &mapping)
	return err != nil || propstr.Bool(mapping["live-migration-capable"])
}

// migrationAnswer is Proxmox's own check of a migration.
type migrationAnswer struct {
	LocalResources []string `json:"local_resources"`
	Refused        map[string]struct {
		Mappings    []string               `json:"unavailable-resources"`
		HAResources []struct{ SID string } `json:"blocking-ha-resources"`
	} `json:"not_allowed_nodes"`
}

// askMigration is empty where Proxmox does not answer, as for a locked VM. The migration itself then decides.
func askMigration(ctx context.Context, j *guest.Job, target string) (answer migrationAnswer) {
	if j.Live["lock"] != "" {
		return answer
	}
	if err := j.API.Get(ctx, j.Path("migrate"), pve.Params{"target": target}, &answer); err != nil {
		pve.Report(ctx).Debug(err.Error())
	}
	return answer
}

// PrepareMigration detaches what would block the migration: the seed, which Finish puts back, and the drives and devices
// that the program removes anyway.
func (d *driver) PrepareMigration(ctx context.Context, j *guest.Job) error {
	if slot, _ := findDrive(j.Live); slot != "" && j.CloudInitMovesFirst(ctx, j.Node) {
		if err := j.ApplyPlan(ctx, d.planDriveAlone); err != nil {
			return err
		}
	}
	writes, declared := guest.Config{}, j.Plan()
	bound := boundToNode(ctx, j, j.Guest)
	for slot, value := range j.Live {
		if _, mapping := kind.MappingOf(slot, value); mapping == "" && !slices.Contains(bound, slot) || !releases(declared, j.Live, slot) {
			continue
		}
		writes[slot] = ""
		if input, _ := holder(slot, j.Live[slot]); input == "cdroms" {
			writes[slot] = emptyDrive
		}
	}
	if slot, volumeID := findSeed(j.Live); slot != "" && !j.Storage(ctx, planner.Volume{ID: volumeID}.Storage()).Shared {
		d.ejected, writes[slot] = slot, emptyDrive
	}
	if len(writes) == 0 {
		return nil
	}
	return detachDrives(ctx, j, writes)
}

func (d *driver) planDriveAlone(in planner.Input) *planner.Plan {
	plan := planner.NewPlan()
	d.planCloudInit(in, plan)
	keepBoot(in.Live, plan)
	return plan
}

// detachDrives empties or removes drives, and leaves the boot order as it is.
func detachDrives(ctx context.Context, j *guest.Job, writes guest.Config) error {
	return j.ApplyPlan(ctx, func(in planner.Input) *planner.Plan {
		plan := planner.NewPlan()
		for slot, value := range writes {
			if fileOf(in.Live[slot]) != fileOf(value) || value == "" && in.Live[slot] != "" {
				plan.Writes[slot] = value
			}
		}
		keepBoot(in.Live, plan)
		return plan
	})
}
