package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// undoTimeout is how far the undoing may run past the update's own time limit.
const undoTimeout = time.Minute

// progress is what a job has decided and done so far.
type progress struct {
	// offlineMigration says why the guest must stop to migrate, and earlyNICs must change before it can do so live.
	offlineMigration string
	earlyNICs        []string

	// mustStop says that a change cannot be left pending.
	mustStop bool

	moved   []string
	resized []planner.Resize
	// allocated lists the slots that got a new volume, and unplugged the NICs that a refused change took off their bridge.
	allocated, unplugged []string
	undoSteps            []func(context.Context) error
	// applied is set once the guest has its new config and power state, and has passed its waits.
	applied bool
}

// OnUndo records how to take back a change that is no config key, should the guest not start with it.
func (j *Job) OnUndo(step func(context.Context) error) { j.undoSteps = append(j.undoSteps, step) }

// undo follows a failed update of a running guest. The guest runs again, on its old network and with its own disks,
// and nothing that the update wrote stays pending. Other changes that took effect stay, unless it does not start with them.
func (j *Job) undo(ctx context.Context, before *Guest) error {
	// After a cancellation the engine may be dead. The next run finishes the job.
	wasRunning := before.Running || j.Request.IsPending(pendingStart)
	if !wasRunning || errors.Is(ctx.Err(), context.Canceled) {
		return nil
	}
	if ctx.Err() != nil {
		var cancel func()
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
		defer cancel()
	}
	if len(j.Written) == 0 && j.Running && !j.Request.IsPending(pendingStart) || !j.isWithinReach(ctx) {
		return nil
	}
	var err error
	if j.Running {
		err = j.revertPending(ctx, before)
	}
	err = errors.Join(err, j.restoreNetworkAndDisks(ctx, before))
	// A guest that was to become a template was never meant to be down as an ordinary one.
	staysDown := j.wantedPower() == stopped && (j.Request.Inputs.Get("template") != true || j.isTemplate())
	if !j.Running && !staysDown {
		err = errors.Join(err, j.startAgain(ctx, before))
	}
	if j.Running && j.booted {
		j.Request.ClearPending(pendingStart)
	}
	if err != nil {
		return fmt.Errorf("%s could not be put back as it was: %w", j, err)
	}
	return nil
}

// restoreNetworkAndDisks stops a guest that this job has restarted, if it takes them back only by another start.
func (j *Job) restoreNetworkAndDisks(ctx context.Context, before *Guest) error {
	written := slices.Sorted(maps.Keys(j.Written))
	network := slices.DeleteFunc(slices.Clone(written), func(key string) bool {
		return !touchesNetwork(key) || before.Current[key] == j.Current[key] || before.Current[nicOf(key)] == ""
	})
	keys := slices.DeleteFunc(written, func(key string) bool {
		// The cloud-init ISO has the addresses too.
		isSeed := len(network) > 0 && j.isSeed(j.Table.Volume(key, before.Current[key]))
		return !slices.Contains(network, key) && !isSeed && !j.isDisplaced(key, before)
	})
	if err := j.restore(ctx, before, keys); err != nil || !j.Running {
		return err
	}
	readdressed := slices.ContainsFunc(network, func(key string) bool { return settings.Family(key) == "ipconfig" })
	pending := slices.ContainsFunc(keys, func(key string) bool { return slices.Contains(j.Pending, key) })
	switch {
	case j.booted && (readdressed || pending):
		return j.pause(ctx)
	case readdressed && slices.ContainsFunc(j.storedVolumes(j.Current), j.isCloudInitDrive):
		return j.RegenerateCloudInit(ctx)
	}
	return nil
}

// RegenerateCloudInit rebuilds a running VM's cloud-init drive, so that a reboot from inside sees the config's data too.
func (j *Job) RegenerateCloudInit(ctx context.Context) error {
	err := j.API.Run(ctx, pve.Call{
		Method: http.MethodPut, Path: j.Path("cloudinit"), What: "regenerate the cloud-init drive of " + j.String(), Repeatable: true,
	})
	if pve.IsForbidden(err) {
		pve.Report(ctx).Warn(fmt.Sprintf("the cloud-init drive is rebuilt only when Proxmox next starts the VM: %v", err))
		return nil
	}
	return err
}

// isDisplaced reports whether this job took one of the guest's own disks out of a slot, or put one there from another.
// A move or a migration can give a disk's name to another, so after those that cannot be told.
func (j *Job) isDisplaced(key string, before *Guest) bool {
	old, now := j.Table.Volume(key, before.Current[key]), j.Table.Volume(key, j.Live[key])
	isIn := func(volumes []planner.Volume, id string) bool {
		return slices.ContainsFunc(volumes, func(v planner.Volume) bool { return v.ID == id })
	}
	if old.ID == now.ID || j.Node != before.Node || len(j.moved) > 0 {
		return false
	}
	owner, disks := j.Owner(j.Guest), j.Table.Volumes(before.Current)
	if old.ID == "" {
		return owner.Owns(now) && isIn(disks, now.ID)
	}
	// A disk of the guest's own that is new in the slot is a copy, and the old one is out of date.
	isCopy := owner.Owns(now) && !isIn(j.storedVolumes(before.Current), now.ID)
	return owner.Owns(old) && isIn(disks, old.ID) && isIn(j.storedVolumes(j.Live), old.ID) && !isCopy
}

// isWithinReach reads the guest again, and reports whether it answers and no task is still at work on it.
func (j *Job) isWithinReach(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, undoTimeout/4)
	defer cancel()
	probe := *j.Guest
	if probe.locate(ctx, probe.readAll) != nil || probe.Live["lock"] != "" {
		return false
	}
	*j.Guest = probe
	return true
}

// revertPending cancels the pending changes that this job made.
func (j *Job) revertPending(ctx context.Context, before *Guest) error {
	refused := j.Live
	reverts := planner.NewPlan()
	for _, key := range j.Pending {
		// Proxmox changes the boot order along with the devices in it.
		if (j.Written[key] || key == "boot") && j.Live[key] != before.Live[key] {
			reverts.Writes[key] = j.Current[key]
		}
	}
	if !j.hasBootDevices(j.Current["boot"], j.Current) {
		delete(reverts.Writes, "boot")
	}
	if len(reverts.Writes) == 0 {
		return nil
	}
	asRoot := !j.API.IsRoot() && len(j.rootKeys(reverts, j.Live)) > 0
	if err := j.send(ctx, pve.Params{"revert": strings.Join(reverts.Keys(), ",")}, nil, asRoot); err != nil {
		return err
	}
	if err := j.ReadConfig(ctx); err != nil {
		return err
	}
	for _, slot := range slices.Compact(slices.Sorted(slices.Values(j.unplugged))) {
		if err := j.reconnect(ctx, slot, refused[slot]); err != nil {
			return err
		}
	}
	// What was pending earlier is again. A volume that was made for a pending slot has never been used, and goes.
	writes := Config{}
	for _, key := range reverts.Keys() {
		if slices.Contains(before.Pending, key) && !j.holdsVolume(key, before.Live) {
			writes[key] = before.Live[key]
		}
		for _, unused := range Slots(j.Live, "unused") {
			if id := j.Table.Volume(key, refused[key]).ID; j.Live[unused] == id && j.isNewVolume(key, id, before) {
				writes[unused] = ""
			}
		}
	}
	return j.writeBack(ctx, writes)
}

// hasBootDevices reports whether Proxmox would take a boot order. It refuses one with a device that is gone.
func (j *Job) hasBootDevices(boot string, config Config) bool {
	return !slices.ContainsFunc(propstr.List(j.Table.Parse("boot", boot)["order"]), func(slot string) bool { return config[slot] == "" })
}

func (j *Job) isNewVolume(key, id string, before *Guest) bool {
	old := slices.Concat(j.storedVolumes(before.Live), j.storedVolumes(before.Current))
	return slices.Contains(j.allocated, key) && !slices.ContainsFunc(old, func(v planner.Volume) bool { return v.ID == id }) &&
		!slices.ContainsFunc(j.moved, func(step string) bool { return strings.Contains(step, " "+key+" ") })
}

func (j *Job) holdsVolume(key string, config Config) bool {
	return slices.ContainsFunc(j.storedVolumes(config), func(v planner.Volume) bool { return v.Key == key })
}

// reconnect puts a VM's NIC back on its bridge. Proxmox takes it off before it refuses a change, and acts only on
// a value that differs from the config, so the NIC goes by way of one that passes no traffic.
func (j *Job) reconnect(ctx context.Context, slot, refused string) error {
	current, boot := j.Current[slot], j.Live["boot"]
	if current == "" {
		return nil
	}
	nic, other := j.Table.Parse(slot, current), j.Table.Parse(slot, refused)
	interim := ""
	// With another model, address, queue count or MTU, the whole device has gone, and must be added anew.
	if !slices.ContainsFunc([]string{"model", "macaddr", "queues", "mtu"}, func(option string) bool { return nic[option] != other[option] }) {
		nic["link_down"] = "1"
		if propstr.Bool(nic["firewall"]) {
			nic["firewall"] = "0"
		} else {
			nic["firewall"] = "1"
		}
		interim = j.Table.Print(slot, nic)
	}
	for _, value := range []string{interim, current} {
		if err := j.writeBack(ctx, Config{slot: value}); err != nil {
			return err
		}
	}
	if j.Live["boot"] != boot {
		return j.writeBack(ctx, Config{"boot": boot})
	}
	return nil
}

// restore gives keys their earlier values.
func (j *Job) restore(ctx context.Context, before *Guest, keys []string) error {
	writes := Config{}
	for _, key := range keys {
		if value, possible := j.earlierValue(ctx, key, before); possible && value != j.Current[key] {
			writes[key] = value
		}
	}
	boot, after := before.Current["boot"], (&settings.Plan{Writes: writes}).Result(j.Live)
	if len(writes) == 0 || boot == "" || !j.hasBootDevices(boot, after) {
		return j.writeBack(ctx, writes)
	}
	writes["boot"] = boot
	if err := j.writeBack(ctx, writes); err != nil {
		return err
	}
	// Proxmox appends a CD drive that is written to the boot order.
	return j.writeBack(ctx, Config{"boot": boot})
}

// earlierValue gives a volume only its options back, as it may have moved, or another guest may have it by now.
func (j *Job) earlierValue(ctx context.Context, key string, before *Guest) (value string, possible bool) {
	value = before.Current[key]
	old, now := j.Table.Volume(key, value), j.Table.Volume(key, j.Live[key])
	hadVolume, hasVolume := j.holdsVolume(key, before.Current), j.holdsVolume(key, j.Live)
	switch {
	case key == "boot", key == "cipassword", settings.Family(key) == "unused", j.isCloudInitDrive(old), j.isCloudInitDrive(now):
		// The boot order follows the devices, and Proxmox shows no password.
		return "", false
	case j.isDisplaced(key, before):
		return value, true
	case j.isCDDrive(key, before.Current) && hadVolume && j.Node != before.Node && !j.Storage(ctx, old.Storage()).Shared:
		// The ISO has stayed on the earlier node.
		return "", false
	case j.isCDDrive(key, before.Current):
		return value, !hasVolume || j.isCDDrive(key, j.Live)
	case hadVolume && hasVolume:
		return j.Table.WithVolume(key, value, now), true
	}
	return value, !hadVolume && (!hasVolume || !j.Owner(j.Guest).Owns(now))
}

func (j *Job) writeBack(ctx context.Context, writes Config) error {
	plan := planner.NewPlan()
	plan.Writes = maps.Clone(writes)
	maps.DeleteFunc(plan.Writes, func(key, value string) bool { return j.Live[key] == value })
	if len(plan.Writes) == 0 {
		return nil
	}
	asRoot := !j.API.IsRoot() && len(j.rootKeys(plan, j.Live)) > 0
	return j.API.Edit(ctx, j.configLockKey(), func() error {
		err := j.write(ctx, plan.Writes, asRoot)
		return cmp.Or(err, j.ReadConfig(ctx))
	})
}

// startAgain starts the guest: as it is, else with its earlier config, else on its earlier node.
func (j *Job) startAgain(ctx context.Context, before *Guest) error {
	start := func() error {
		if j.haInError() {
			if err := j.resetHA(ctx); err != nil {
				return err
			}
		}
		j.startedByUndo = true
		return j.start(ctx)
	}
	if start() == nil {
		return nil
	}
	// The stop has also applied what others had left pending.
	foreign := slices.DeleteFunc(slices.Clone(before.Pending), func(key string) bool { return j.Written[key] })
	err := j.restore(ctx, before, slices.AppendSeq(slices.Clone(foreign), maps.Keys(j.Written)))
	for _, key := range foreign {
		if j.Live[key] != before.Live[key] {
			pve.Report(ctx).Warn(fmt.Sprintf("the change of %s to %q, which was pending before this update, is cancelled", key, before.Live[key]))
		}
	}
	for _, step := range j.undoSteps {
		err = errors.Join(err, step(ctx))
	}
	if err != nil {
		return err
	}
	if err = start(); err != nil && j.Node != before.Node && j.requestMigration(ctx, before.Node) == nil {
		j.Request.ClearPending(placedOn(j.Request.Inputs.Text("node")))
		err = start()
	}
	if err == nil {
		pve.Report(ctx).Warn(fmt.Sprintf("%s did not start with the changes, so it runs with its earlier settings", j))
	}
	return err
}
