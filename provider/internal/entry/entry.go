// Package entry holds what the resources that are one named entry in a cluster configuration file have in common.
package entry

import (
	"context"
	"errors"
	"fmt"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// Entry is a pool, user, rule or the like.
type Entry struct {
	// Kind is how messages name it, Type its resource type, and ID its import id.
	Kind, Type, ID string
	// File is one of the constants below.
	File string
	// Find returns nil if the entry exists, and an error that satisfies [IsMissing] if it does not.
	Find func(context.Context) error
}

// The configuration files, as keys for [pve.Exclusive].
const (
	UserConfig = "user.cfg"
	HAConfig   = "ha"
)

// ErrMissing is what Find returns when a listing lacks the entry.
var ErrMissing = errors.New("it does not exist")

// ErrHidden is what Find returns when a listing would not show the entry to this login.
var ErrHidden = errors.New("the login may not see it")

// IsMissing reports that an entry does not exist.
func IsMissing(err error) bool { return errors.Is(err, ErrMissing) || pve.IsNotFound(err) }

func (e Entry) String() string { return fmt.Sprintf("%s %q", e.Kind, e.ID) }

// limits queues our writes to a file here, because Proxmox polls for its cluster-wide lock only once a second.
func (e Entry) limits() []pve.Limit { return []pve.Limit{pve.Exclusive(e.File)} }

// Exists looks for the entry.
func (e Entry) Exists(ctx context.Context) (bool, error) {
	err := e.Find(ctx)
	if IsMissing(err) {
		return false, nil
	}
	return err == nil, err
}

func (e Entry) taken() string {
	return fmt.Sprintf("%s already exists. To manage it, run `pulumi import proxmox:index:%s <name> '%s'`; "+
		"if this resource is being replaced, set its deleteBeforeReplace option", e, e.Type, e.ID)
}

// Create makes the entry and refuses to adopt one that is already there. Since it looks first, an entry found
// after a lost reply is ours; if even looking fails then, the error is partial, and [Entry.Finish] completes the job.
func (e Entry) Create(ctx context.Context, api *pve.Client, call pve.Call) error {
	exists, err := e.Exists(ctx)
	switch {
	case err != nil:
		return fmt.Errorf("looking for %s: %w", e, err)
	case exists:
		return errors.New(e.taken())
	}
	inDoubt, err := e.send(ctx, api, call)
	if inDoubt {
		return lifecycle.Partial(err)
	}
	return err
}

// Finish makes the entry if the Update completes a Create that did not get that far.
func (e Entry) Finish(ctx context.Context, api *pve.Client, call pve.Call) error {
	if !lifecycle.Current(ctx).Creating {
		return nil
	}
	exists, err := e.Exists(ctx)
	if err == nil && !exists {
		_, err = e.send(ctx, api, call)
	}
	return err
}

func (e Entry) send(ctx context.Context, api *pve.Client, call pve.Call) (inDoubt bool, err error) {
	call.What, call.Limits = "create "+e.String(), e.limits()
	call.Done = func(ctx context.Context) (bool, error) {
		inDoubt = true
		return e.Exists(ctx)
	}
	err = api.Run(ctx, call)
	// The first request arrived after all, between the look and the repeat.
	if inDoubt && pve.Mentions(err, "already exists", "already defined") {
		return false, nil
	}
	return inDoubt || pve.IsOutcomeUnknown(err), err
}

// IsNew reports whether the request being served is a Create, or its preview.
func IsNew(ctx context.Context) bool {
	r := lifecycle.Current(ctx)
	return r.Creating && !r.Resuming
}

// Apply serves a Create by sending create, and an Update by sending changes to path.
func (e Entry) Apply(ctx context.Context, api *pve.Client, create pve.Call, path string, changes pve.Params) error {
	if IsNew(ctx) {
		return e.Create(ctx, api, create)
	}
	if err := e.Finish(ctx, api, create); err != nil {
		return err
	}
	return e.update(ctx, api, path, changes)
}

// update sends a change that is harmless to repeat.
func (e Entry) update(ctx context.Context, api *pve.Client, path string, params pve.Params) error {
	if len(params) == 0 {
		return nil
	}
	err := api.Run(ctx, pve.Call{Method: "PUT", Path: path, Params: params, What: "update " + e.String(), Repeatable: true, Limits: e.limits()})
	if err == nil {
		return nil
	}
	if exists, lookErr := e.Exists(ctx); lookErr == nil && !exists {
		return fmt.Errorf("%w\nIt was removed outside Pulumi: `pulumi up --refresh` makes it again", err)
	}
	return err
}

// Delete sends a removal. An entry that is already gone counts as removed.
func (e Entry) Delete(ctx context.Context, api *pve.Client, call pve.Call) error {
	call.What, call.Repeatable, call.Limits = "delete "+e.String(), true, e.limits()
	err := api.Run(ctx, call)
	if err == nil || pve.IsNotFound(err) {
		return nil
	}
	// Proxmox refuses some calls about a missing entry as forbidden.
	if pve.IsForbidden(err) && IsMissing(e.Find(ctx)) {
		return nil
	}
	return err
}

// Preview runs a resource's checks, and warns if the entry that it is about to create exists.
func (e Entry) Preview(ctx context.Context, c *cluster.Cluster, check func(*preflight.Checker)) error {
	checker := preflight.New(ctx, c)
	check(checker)
	if checker.Enabled() && e.ID != "" && IsNew(ctx) && e.Find(ctx) == nil {
		checker.Warn("%s", e.taken())
	}
	return checker.Err()
}
