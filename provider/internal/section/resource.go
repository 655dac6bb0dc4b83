package section

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// Args are the inputs of a resource.
type Args interface{ Spec() Spec }

// Validator is implemented by inputs that have rules beyond their tags.
type Validator interface{ Validate(v *lifecycle.Validation) }

// Previewer is implemented by inputs that have more to check in a preview. An unknown input is zero there.
type Previewer interface {
	Preview(ctx context.Context, o *Object, check *preflight.Checker) error
}

// Finisher is implemented by inputs that have work to do after the object is written.
type Finisher interface {
	Finish(ctx context.Context, o *Object) error
}

// Completer is implemented by a pointer to a state that has outputs derived from the rest.
type Completer interface{ Complete() }

// Resource gives the resource that embeds it a whole lifecycle. A is its inputs, and S its state,
// which is A itself unless there are more outputs.
type Resource[A Args, S any] struct{}

// Spec returns the spec of the inputs.
func (Resource[A, S]) Spec() Spec {
	var args A
	return args.Spec()
}

// tables holds a mapping for each type of inputs, as every call needs one several times.
var tables sync.Map

// Table returns the mapping of the inputs.
func (r Resource[A, S]) Table() *settings.Table {
	table, known := tables.Load(reflect.TypeFor[A]())
	if !known {
		table, _ = tables.LoadOrStore(reflect.TypeFor[A](), settings.NewTable[A](r.Spec().Dialect))
	}
	return table.(*settings.Table)
}

// Validate implements lifecycle.Managed.
func (r Resource[A, S]) Validate(v *lifecycle.Validation, args A) {
	r.Table().Validate(v)
	if validator, ok := any(args).(Validator); ok {
		validator.Validate(v)
	}
}

// Compare implements lifecycle.Managed. A replacement that keeps the name has to free it first,
// and so has one that keeps an input with the flag "unique", whose value no two objects may share.
func (r Resource[A, S]) Compare(d *lifecycle.Diff, _ S, _ A) {
	table, idKeys := r.Table(), r.Spec().idKeys()
	table.Compare(d)
	d.DeleteFirst = true
	for _, at := range table.Settings() {
		input, isName := at.Path.String(), slices.Contains(idKeys, at.Key)
		if !isName && !at.Is("fixed") || !d.Changed(input) {
			continue
		}
		// Declaring or dropping a setting at its default changes only who owns it.
		if d.New.Known(at.Path...) && at.Same(table.Stored(table.Encode(d.Old), at), table.Stored(table.Encode(d.New), at)) {
			continue
		}
		d.Replace(input)
		d.DeleteFirst = d.DeleteFirst && !isName
	}
	d.DeleteFirst = d.DeleteFirst || slices.ContainsFunc(table.Settings(), func(at settings.Place) bool {
		return at.Is("unique") && d.New.Has(at.Path...) && !d.Changed(at.Path.String())
	})
	noteCompared(d)
}

// object returns the object that the request is about. Without an id, the inputs name it as far as they are known.
func (r Resource[A, S]) object(ctx context.Context, id string, state S) (*Object, error) {
	c, err := cluster.From(ctx)
	if err != nil {
		return nil, err
	}
	o := &Object{Spec: r.Spec(), API: c.API, Table: r.Table(), Outputs: lifecycle.Encode(state)}
	for _, at := range o.Table.Settings() {
		delete(o.Outputs, at.Path[0])
	}
	if id == "" {
		o.Names = o.namesIn(o.Table, lifecycle.Current(ctx).Inputs)
		return o, nil
	}
	// Going through the inputs checks each part of the id, and gives it its canonical form.
	parts := o.parseID(id)
	o.Names = o.Table.Encode(o.Table.Import(parts))
	if len(parts) == 0 && id != o.idTemplate() || len(o.Names) != len(parts) {
		// The id is not quoted, as it may have been pasted with a secret.
		return nil, fmt.Errorf("that is not the id of any %s; write one such as %s", o.Noun, o.ExampleID)
	}
	return o, nil
}

func stateOf[S any](o *Object, inputs lifecycle.Tree) (S, error) {
	tree := inputs.Clone()
	maps.Copy(tree, o.Outputs)
	state, err := lifecycle.Decode[S](tree)
	if completer, ok := any(&state).(Completer); ok {
		completer.Complete()
	}
	return state, err
}

// Create implements infer.CustomResource.
func (r Resource[A, S]) Create(ctx context.Context, req infer.CreateRequest[A]) (response infer.CreateResponse[S], err error) {
	o, err := r.object(ctx, "", response.Output)
	if err != nil {
		return response, err
	}
	response.ID = o.ID()
	response.Output, err = r.apply(ctx, o, req.Inputs, req.DryRun)
	return response, err
}

// Update implements infer.CustomUpdate.
func (r Resource[A, S]) Update(ctx context.Context, req infer.UpdateRequest[A, S]) (response infer.UpdateResponse[S], err error) {
	o, err := r.object(ctx, "", req.State)
	if err != nil {
		return response, err
	}
	response.Output, err = r.apply(ctx, o, req.Inputs, req.DryRun)
	return response, err
}

// apply serves Create and Update. An error is partial once a new object may exist.
func (Resource[A, S]) apply(ctx context.Context, o *Object, args A, preview bool) (S, error) {
	r := lifecycle.Current(ctx)
	var err error
	if preview {
		err = o.preview(ctx, args)
	} else {
		err = o.Converge(ctx, r.IsNew())
		if finisher, ok := any(args).(Finisher); ok && err == nil {
			err = finisher.Finish(ctx, o)
		}
	}
	if o.made && r.Creating || o.changed {
		err = lifecycle.Partial(err)
	}
	state, stateErr := stateOf[S](o, r.Inputs)
	return state, errors.Join(err, stateErr)
}

// Read implements infer.CustomRead. What the login may not see keeps its state.
func (r Resource[A, S]) Read(ctx context.Context, req infer.ReadRequest[A, S]) (response infer.ReadResponse[A, S], err error) {
	request := lifecycle.Current(ctx)
	o, err := r.object(ctx, req.ID, req.State)
	if err != nil {
		return response, err
	}
	o.Refreshing = !request.Importing
	live, err := o.Read(ctx)
	if (pve.IsForbidden(err) || errors.Is(err, ErrHidden)) && !request.Importing {
		pve.Report(ctx).Warn("not refreshed: " + err.Error())
		request.MarkUnconfirmed()
		return infer.ReadResponse[A, S](req), nil
	}
	if err != nil || live == nil || request.Importing && o.isBlank(live) {
		return response, err
	}
	seen := o.Table.Read(request.Inputs, live, request.Imported)
	response.ID = o.ID()
	if response.Inputs, err = lifecycle.Decode[A](seen); err != nil {
		return response, err
	}
	response.State, err = stateOf[S](o, seen)
	return response, err
}

// Delete implements infer.CustomDelete.
func (r Resource[A, S]) Delete(ctx context.Context, req infer.DeleteRequest[S]) (infer.DeleteResponse, error) {
	o, err := r.object(ctx, req.ID, req.State)
	switch request := lifecycle.Current(ctx); {
	case err != nil:
	case !request.Superseded:
		err = o.Delete(ctx)
	case len(request.Memory) > 0 && o.restores():
		pve.Report(ctx).Warn(fmt.Sprintf("%s now belongs to another resource, which cannot put back the earlier values of %s; "+
			"the aliases option keeps them through a renaming", o, strings.Join(request.Memory.Keys(), ", ")))
	}
	return infer.DeleteResponse{}, err
}
