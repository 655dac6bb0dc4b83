package section

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// Converge takes the object to what the request declares. With mustBeNew, it refuses one that exists.
func (o *Object) Converge(ctx context.Context, mustBeNew bool) error {
	r := lifecycle.Current(ctx)
	if o.Unsupported != nil {
		version, err := o.API.Version(ctx)
		if err != nil {
			return err
		}
		if err := o.Unsupported(version, o.ID(), mustBeNew); err != nil {
			return err
		}
	}
	err := o.Edit(ctx, func(live settings.Config) (settings.Config, error) {
		in := settings.InputOf(r)
		in.Live = live
		switch {
		case mustBeNew && o.isTaken(r, live):
			r.MarkTaken(o.ID())
			return nil, o.errExists(r)
		case live == nil && !r.Creating && !o.Recreate:
			return nil, fmt.Errorf("%s no longer exists. It was removed outside Pulumi: `pulumi up --refresh` makes it again", o)
		case live == nil:
			in = settings.Input{Now: r.Inputs, Creating: true}
		}
		plan := o.plan(r, in)
		return plan.Writes, plan.Err()
	})
	if err == nil {
		o.forgetDropped(r)
	}
	return err
}

func (o *Object) errExists(r *lifecycle.Request) error {
	state := "already exists"
	if o.isSingleton() {
		state = "already has settings that this resource would overwrite"
	}
	return fmt.Errorf("%s %s. To manage it, run `pulumi import %s <name> '%s'`; "+
		"if this resource was renamed, give it the aliases option; if it is being replaced, set its deleteBeforeReplace option%s",
		o, state, r.URN.Type(), o.ID(), strings.TrimSuffix(". "+o.IfTaken, ". "))
}

// preview reports what would stop the request, and announces the object to the previews of what may use it.
func (o *Object) preview(ctx context.Context, args Args) error {
	c, err := cluster.From(ctx)
	if err != nil {
		return err
	}
	r, check := lifecycle.Current(ctx), preflight.New(ctx, c)
	named := !slices.ContainsFunc(o.Table.Plan(settings.Input{Now: r.Inputs}).Undecided, func(key string) bool {
		return slices.Contains(o.idKeys(), key)
	})
	// Announced last, so that an ACL cannot excuse the privileges that it needs itself.
	defer preflight.Expect(c, preflight.Kind(o.collection()), o.ID())
	if o.Unsupported != nil {
		if version, known := check.Version(); known {
			if err := o.Unsupported(version, o.ID(), r.IsNew()); err != nil {
				return err
			}
		}
	}
	for _, needed := range o.Table.Requirements(r.Inputs) {
		check.Feature(needed.Input, needed.Major, needed.Minor)
	}
	for _, need := range o.Needs {
		if need.When == "" {
			check.Privilege(fill(need.On, o.Names, verbatim), need.Privilege, "manage the "+o.Noun)
		}
	}
	check.Node(o.Names["node"])
	if r.IsNew() {
		o.Replaced = comparedInputs(c, r.URN)
	}
	if previewer, ok := args.(Previewer); ok {
		if err := previewer.Preview(ctx, o, check); err != nil {
			return err
		}
	}
	freesName := o.Replaced != nil && maps.Equal(o.namesIn(o.Table, o.Replaced), o.Names)
	if check.Enabled() && named && r.IsNew() && !freesName && !o.isPermanent() && !o.restores() {
		if live, _ := o.Read(ctx); o.isTaken(r, live) {
			check.Warn("%v", o.errExists(r))
		}
	}
	return check.Err()
}
