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

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// sourceAge is how long the clones of a fleet share one reading of their template.
const sourceAge = 5 * time.Second

var (
	errNoSource   = errors.New("nothing to clone")
	errNoTemplate = errors.New("a linked clone needs a template")
)

func (j *Job) isFullClone() bool { return j.Request.Inputs.Get("clone", "full") != false }

func (j *Job) planClone(ctx context.Context, c *creation) error {
	source, err := j.findSource(ctx, c.home)
	if err != nil {
		return err
	}
	if name := j.Request.Inputs.Text("clone", "snapshot"); name != "" {
		if source, err = j.sourceAt(ctx, source, name); err != nil {
			return err
		}
	}
	c.source, c.home = source, cmp.Or(c.home, source.Node)
	if err := j.checkSource(ctx, source); err != nil {
		return err
	}
	c.node = c.home
	if c.home == source.Node {
		return nil
	}
	local := j.localVolume(ctx, source)
	if local != "" && !j.isFullClone() {
		return fmt.Errorf("clone.full: a linked clone cannot leave node %s, because the template's %s is not on shared storage; "+
			"make a full clone, or move the template to shared storage", source.Node, local)
	}
	if target := j.cloneStorage(source); local != "" || target != "" && !j.Storage(ctx, target).Shared {
		c.node = source.Node
		return j.checkCloneMigration(ctx, c)
	}
	return nil
}

// sourceAt returns the source as a snapshot has it.
func (j *Job) sourceAt(ctx context.Context, source *Guest, name string) (*Guest, error) {
	snapshots, err := source.snapshots(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading the snapshots of %s, to clone it: %w", source, err)
	}
	var names []string
	for _, taken := range snapshots {
		if taken.name == name {
			earlier := *source
			earlier.Live, earlier.Current = maps.Clone(taken.config), taken.config
			// In a snapshot, the description is the snapshot's own.
			earlier.Live["description"] = source.Live["description"]
			return &earlier, earlier.readOwnership(ctx)
		}
		names = append(names, taken.name)
	}
	return nil, fmt.Errorf("clone.snapshot: %s has no snapshot %q; it has: %s", source, name, cmp.Or(strings.Join(names, ", "), "none"))
}

// checkSource finds what Proxmox refuses to clone in the way that is asked for.
func (j *Job) checkSource(ctx context.Context, source *Guest) error {
	fromSnapshot, linked := j.Request.Inputs.Has("clone", "snapshot"), !j.isFullClone()
	if linked && !fromSnapshot && !source.isTemplate() {
		return fmt.Errorf("clone.full: %w, and %s is none; convert it or make a full clone", errNoTemplate, source)
	}
	for _, volume := range j.Table.Volumes(source.Live) {
		storage := j.Storage(ctx, volume.Storage())
		where := fmt.Sprintf("%s of %s is on storage %q (%s)", volume.Key, source, storage.ID, storage.Type)
		// A TPM's state is copied even for a linked clone.
		links := linked && volume.Key != "tpmstate0"
		switch {
		case links && fromSnapshot && !storage.CanLinkSnapshots():
			return fmt.Errorf("clone.full: %s, which cannot link a clone to a snapshot; clone a template instead", where)
		case links && !storage.CanHoldTemplates():
			return fmt.Errorf("clone.full: %s, which has no linked clones; make a full clone", where)
		case !links && fromSnapshot && !j.Container && !storage.CanCopySnapshots():
			return fmt.Errorf("clone.snapshot: %s, which cannot copy a snapshot; leave snapshot out to clone the current state", where)
		}
	}
	for _, key := range slices.Concat(Slots(source.Live, "hostpci"), Slots(source.Live, "usb")) {
		if host := j.Table.Parse(key, source.Live[key])["host"]; host != "" && !strings.EqualFold(host, "spice") && !j.API.IsRoot() {
			return fmt.Errorf("clone: %s of %s is a device of the node, so only root@pam's password login may clone it, and ssh does not help; "+
				"use a resource mapping in the source, or declare the device on its clones", key, source)
		}
	}
	return nil
}

// checkCloneMigration judges the migration of a clone that is made beside its source.
func (j *Job) checkCloneMigration(ctx context.Context, c *creation) error {
	clone := *c.source
	clone.Running, clone.HAManaged, clone.Pending = false, false, nil
	clone.Live = maps.Clone(c.source.Live)
	maps.DeleteFunc(clone.Live, func(key, _ string) bool { return settings.Family(key) == "unused" })
	target := j.cloneStorage(c.source)
	for _, volume := range j.storedVolumes(clone.Live) {
		storage := j.Storage(ctx, volume.Storage())
		if target != "" && j.Storage(ctx, target).On(c.node) {
			storage = j.Storage(ctx, target)
		}
		switch {
		case j.isCloudInitDrive(volume):
			clone.Live[volume.Key] = fmt.Sprintf("%s:vm-%d-cloudinit.%s,media=cdrom",
				cmp.Or(storage.ID, volume.Storage()), clone.VMID, storage.FormatOfCopy(volume.Format()))
		case !j.isCDDrive(volume.Key, clone.Live):
			volume.ID = clone.copyOf(volume, cmp.Or(storage.ID, volume.Storage()), storage.FormatOfCopy(volume.Format()))
			clone.Live[volume.Key] = j.Table.WithVolume(volume.Key, clone.Live[volume.Key], volume)
		}
	}
	clone.Current = clone.Live
	m := &migration{Job: j, from: &clone, target: c.home, plan: j.plan(j.planInput(&clone)), isClone: true}
	// The plan's own faults are reported with the rest of the declaration.
	m.plan.Plan = settings.Plan{Writes: m.plan.Writes, Undecided: m.plan.Undecided}
	m.check(ctx)
	if err := m.plan.Err(); err != nil {
		return fmt.Errorf("%w\nThe clone is made beside %s on node %s and then migrated; with its source on shared storage it need not be",
			err, c.source, c.node)
	}
	return nil
}

// localVolume returns a volume or ISO that only the source's own node can read, or "".
func (j *Job) localVolume(ctx context.Context, source *Guest) string {
	volumes := j.Table.Volumes(source.Live)
	for key, value := range source.Live {
		if medium := j.Table.Volume(key, value); j.Table.Parse(key, value)["media"] == "cdrom" && medium.Storage() != "" {
			volumes = append(volumes, medium)
		}
	}
	for _, volume := range volumes {
		if !j.Storage(ctx, volume.Storage()).Shared {
			return volume.ID
		}
	}
	return ""
}

// cloneStorage is the storage to clone to, or "". If the program puts all disks on one storage, cloning there saves a move.
func (j *Job) cloneStorage(source *Guest) string {
	if asked := j.Request.Inputs.Text("clone", "storage"); asked != "" || !j.isFullClone() {
		return asked
	}
	declared, target := j.Table.DeclaredStorages(j.Request.Inputs), ""
	for _, volume := range j.Table.Volumes(source.Live) {
		if declared[volume.Key] == "" || target != "" && declared[volume.Key] != target {
			return ""
		}
		target = declared[volume.Key]
	}
	return target
}

func (j *Job) cloneCall(ctx context.Context, c *creation, params pve.Params) pve.Call {
	source := c.source
	params["newid"], params["full"] = j.VMID, j.isFullClone()
	if snapshot := j.Request.Inputs.Text("clone", "snapshot"); snapshot != "" {
		params["snapname"] = snapshot
	}
	if c.node != source.Node {
		params["target"] = c.node
	}
	targets := storagesOf(j.Table.Volumes(source.Live))
	if target := j.cloneStorage(source); target != "" && (c.node == c.home || j.Storage(ctx, target).On(c.node)) {
		params["storage"], targets = target, []string{target}
	}
	limits := append(j.storageLimits(ctx, targets...), pve.NodeLimit(source.Node))
	if j.Container {
		// Cloning a container locks its source, even a template.
		limits = append(limits, pve.Exclusive("clone "+source.String()))
	}
	return pve.Call{
		Method: http.MethodPost, Path: source.Path("clone"), Params: params, Limits: limits,
		What: fmt.Sprintf("clone %s to %d", source, j.VMID),
	}
}

// sourceQuery is what a clone's source is chosen by.
type sourceQuery struct {
	kind       *Kind
	vmid       int
	name, home string
}

type foundSource struct {
	guest  *Guest
	writes uint64 // the client's count when the search began
}

func (j *Job) findSource(ctx context.Context, home string) (*Guest, error) {
	query := sourceQuery{j.Kind, j.number("clone", "vmId"), j.Request.Inputs.Text("clone", "name"), home}
	// The search is shared, and may outlive this job.
	searcher := &Job{Guest: &Guest{Kind: j.Kind, API: j.API}}
	search := func(ctx context.Context) (found foundSource, err error) {
		found.writes = searcher.API.Writes()
		found.guest, err = searcher.searchSource(ctx, query)
		return found, err
	}
	memo := j.shared().sources.at(query)
	found, err := memo.Get(ctx, sourceAge, search)
	if ctx.Err() == nil && j.API.SourceChanged(cmp.Or(found.guest, &Guest{VMID: query.vmid}).VMID, found.writes) {
		found, err = memo.Fresh(ctx, search)
	}
	return found.guest, err
}

// searchSource looks in the cheapest places first: the clone's own node, the cluster's listing, whose
// names lag, and the nodes' listings.
func (j *Job) searchSource(ctx context.Context, query sourceQuery) (*Guest, error) {
	if query.vmid != 0 && query.home != "" {
		if source, err := j.readSource(ctx, Summary{VMID: query.vmid, Node: query.home}); err == nil {
			return source, nil
		}
	}
	wanted := Filter{VMID: query.vmid, Name: query.name}
	lagging, err := j.listCluster(ctx, j.API)
	if err != nil {
		return nil, err
	}
	if listed, err := j.chooseSource(lagging, wanted, query.home); err == nil {
		source, err := j.readSource(ctx, listed)
		if err == nil && (wanted.Name == "" || source.Name() == wanted.Name && source.isTemplate()) {
			return source, nil
		}
	}
	current, err := j.list(ctx, j.API)
	if err != nil {
		return nil, err
	}
	listed, err := j.chooseSource(current, wanted, query.home)
	if err != nil {
		return nil, err
	}
	return j.readSource(ctx, listed)
}

func (j *Job) readSource(ctx context.Context, listed Summary) (*Guest, error) {
	source := &Guest{Kind: j.Kind, API: j.API, VMID: listed.VMID, Node: listed.Node}
	if err := source.ReadConfig(ctx); err != nil {
		return nil, fmt.Errorf("reading %s on node %s, to clone it: %w", source, source.Node, err)
	}
	return source, nil
}

func (j *Job) chooseSource(guests []Summary, wanted Filter, home string) (Summary, error) {
	matches := wanted.apply(guests)
	for _, preference := range []Filter{{Template: new(true)}, {Node: home}} {
		if preferred := preference.apply(matches); len(preferred) > 0 {
			matches = preferred
		}
	}
	switch len(matches) {
	case 1:
		return matches[0], nil
	case 0:
		return Summary{}, fmt.Errorf("clone: %w: %s can see no %s %s. Templates: %s",
			errNoSource, j.API.Identity(), j.Noun, wanted, describeAll(Filter{Template: new(true)}.apply(guests)))
	}
	return Summary{}, fmt.Errorf("clone.name: several guests have that name: %s; choose one with clone.vmId", describeAll(matches))
}
