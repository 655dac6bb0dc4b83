package sdn

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// pendingApply is left by a run whose change is committed, and was not seen to be live on the nodes.
const pendingApply = "apply"

// store is the section.Store of staged objects. It reads what is applied, and a write returns once it is live.
type store struct {
	// fixed says which type of object the resource manages.
	fixed settings.Config
	// repeat is a key that goes into every update.
	repeat        string
	deleteIsArray bool
	// prepare refuses a change that must not be made, and says where on the cluster it has to work.
	prepare func(context.Context, *change) error
}

// Read implements section.Store. What it returns has no digest, which the transaction reads for itself.
func (s store) Read(ctx context.Context, o *section.Object) (settings.Config, error) {
	live, err := find(ctx, o, pve.Params{"running": true})
	if err != nil {
		return nil, err
	}
	if live == nil {
		// A list leaves out what the login may not see, and only the object's own path says so.
		staged, err := readStaged(ctx, o)
		if staged != nil && lifecycle.Current(ctx).Importing {
			err = fmt.Errorf("%s is staged, but was never applied; apply it under Datacenter > SDN, and then import it", o)
		}
		return nil, err
	}
	delete(live, "digest")
	return live, s.checkType(o, live)
}

func (s store) checkType(o *section.Object, live settings.Config) error {
	for key, value := range s.fixed {
		if live[key] != value {
			return fmt.Errorf("%s exists, and %w %s, not %s; use the resource for that, or another name", o, section.ErrOtherType, live[key], value)
		}
	}
	return nil
}

// find looks an object up in its collection, and returns nil if it is not listed.
func find(ctx context.Context, o *section.Object, params pve.Params) (settings.Config, error) {
	rows, err := o.Listing(ctx, path.Dir(o.Path()), params)
	if o.IsMissing(err) {
		return nil, nil
	}
	for _, row := range rows {
		if idOf(o.Noun, row) == o.ID() {
			return maps.Clone(row), nil
		}
	}
	return nil, err
}

// idOf gives the resource id of a row in a listing.
func idOf(noun string, row pve.Values) string {
	switch noun {
	case "subnet":
		return row["vnet"] + "/" + canonicalCIDR(row["cidr"])
	case "fabric":
		return row["id"]
	case "fabric node":
		return row["fabric_id"] + "/" + row["node_id"]
	}
	return row[noun]
}

// readStaged returns an object as the next apply would make it, or nil.
func readStaged(ctx context.Context, o *section.Object) (settings.Config, error) {
	if o.Noun == "subnet" {
		return find(ctx, o, nil)
	}
	return section.Named{}.Read(ctx, o)
}

// pathOf gives the API path of a staged object. A subnet's has a name that Proxmox made up.
func pathOf(o *section.Object, staged settings.Config) string {
	if o.Noun == "subnet" {
		return path.Dir(o.Path()) + pve.Path(staged["id"])
	}
	return o.Path()
}

// Create implements section.Store.
func (s store) Create(ctx context.Context, o *section.Object, values settings.Config) error {
	return s.submit(ctx, o, nil, values)
}

// Update implements section.Store.
func (s store) Update(ctx context.Context, o *section.Object, live, writes settings.Config) error {
	return s.submit(ctx, o, live, (&settings.Plan{Writes: writes}).Result(live))
}

// Delete implements section.Store.
func (s store) Delete(ctx context.Context, o *section.Object) error {
	live, err := o.Read(ctx)
	if live == nil || err != nil {
		return err
	}
	return s.submit(ctx, o, live, nil)
}

// Finish implements section.Finisher. It applies again what an earlier run could not confirm.
func (Staging) Finish(ctx context.Context, o *section.Object) error {
	if !lifecycle.Current(ctx).IsPending(pendingApply) {
		return nil
	}
	live, err := o.Read(ctx)
	if live == nil || err != nil {
		return err
	}
	return o.Store.Update(ctx, o, live, nil)
}

func (s store) submit(ctx context.Context, o *section.Object, before, after settings.Config) error {
	r := lifecycle.Current(ctx)
	c := &change{
		Object: o, store: s, ctx: ctx, before: before, after: after,
		applyStaged: r.Inputs.Get("applyStagedChanges") == true, breakLock: r.Inputs.Get("breakLock") == true,
	}
	if err := check(ctx, c); err != nil {
		return err
	}
	err := enqueue(ctx, c)
	switch {
	case err == nil:
		r.ClearPending(pendingApply)
	case c.committed && after == nil:
		// It is gone from the configuration, which ends the resource whatever is returned here. So no later run applies again.
		c.before, c.committed, c.err = nil, false, nil
		if err = enqueue(ctx, c); err != nil {
			pve.Report(ctx).Warn(fmt.Sprintf("%s is deleted, but may stay on the nodes until the SDN is next applied: %v", o, err))
		}
	case c.committed:
		r.AddPending(pendingApply)
		return lifecycle.Partial(err)
	}
	return err
}

func column(rows []pve.Values, key string) []string {
	values := make([]string, len(rows))
	for i, row := range rows {
		values[i] = row[key]
	}
	slices.Sort(values)
	return values
}
