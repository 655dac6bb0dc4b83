package lifecycle

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi-go-provider/infer"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// Managed is what a resource implements. Requiring every method here means that one with a wrong
// signature fails to compile, where infer would silently skip it.
type Managed[I, O any] interface {
	infer.CustomResource[I, O]
	infer.CustomRead[I, O]
	infer.CustomUpdate[I, O]
	infer.CustomDelete[O]
	infer.Annotated
	// Validate checks inputs that already have the right names and types.
	Validate(v *Validation, args I)
	// Compare says which changes replace the resource and which mean nothing.
	Compare(d *Diff, state O, args I)
}

// Resource makes an infer resource of r, wrapped as the package describes.
func Resource[R Managed[I, O], I, O any](r R) infer.InferredResource {
	w := &wrapped[I, O]{
		InferredResource: infer.Resource(r), hooks: r, inputs: shapeFor[I](), outputs: shapeFor[O](), successors: newSuccessors(),
		access: writing,
	}
	if _, is := any(r).(ReadsFirst); is {
		w.access = readingThenWriting
	}
	return w
}

type wrapped[I, O any] struct {
	infer.InferredResource
	hooks           Managed[I, O]
	inputs, outputs *shape
	successors      *successors
	// access is that of Create and Delete.
	access access
}

func (w *wrapped[I, O]) begin(ctx context.Context, urn resource.URN, inputs property.Map) (context.Context, *Request) {
	r := &Request{URN: urn, Inputs: visible(inputs), AutoName: autoNameIn(inputs), Before: Tree{}, Memory: Tree{}}
	r.secrets = secretsIn(w.inputs, inputs)
	ctx, r.flush = withReporter(ctx, r.secrets)
	r.reportError = pve.Report(ctx).(reporter).Error
	return context.WithValue(ctx, requestKey{}, r), r
}

func (w *wrapped[I, O]) Check(ctx context.Context, req p.CheckRequest) (_ p.CheckResponse, err error) {
	ctx, r := w.begin(ctx, req.Urn, req.Inputs)
	defer finish(r.secrets, &err)
	defer r.flush()
	w.successors.noteCheck(req.Urn)
	v := &Validation{Context: ctx, Inputs: r.Inputs, recorded: visible(req.State), autoName: autoNameIn(req.State)}
	v.conformTree(nil, w.inputs, r.Inputs)
	if len(v.unquoted) > 0 {
		pve.Report(ctx).Warn(strings.Join(v.unquoted, ", ") + ": a number was given for text, and may not have arrived as it was written " +
			"(022 becomes 18 or 22, and 16.10 becomes 16.1); put it in quotes")
	}
	scrub := r.secrets.Scrub
	if len(v.failures) == 0 {
		args, err := Decode[I](r.Inputs)
		if err != nil {
			return p.CheckResponse{}, err
		}
		w.hooks.Validate(v, args)
		v.refuseNULs(nil, v.Inputs)
		scrub = r.secrets.scrubQuotes
	}
	for i := range v.failures {
		v.failures[i].Reason = scrub(v.failures[i].Reason)
	}
	r.secrets.paths = append(r.secrets.paths, v.secret...)
	checked := r.secrets.mark(w.inputs, r.Inputs).Set(declaredKey, property.New(true))
	return p.CheckResponse{Inputs: withAutoName(checked, v.autoName), Failures: v.report()}, nil
}

func (w *wrapped[I, O]) Diff(ctx context.Context, req p.DiffRequest) (_ p.DiffResponse, err error) {
	_, r := w.begin(ctx, req.Urn, req.Inputs)
	defer finish(r.secrets, &err)
	defer r.flush()
	if err := noteCluster(ctx, req.Urn, req.State); err != nil {
		return p.DiffResponse{}, err
	}
	outputs := treeOf(req.State)
	w.successors.noteDiff(req.Urn, req.ID, outputs)
	d := &Diff{Context: ctx, URN: req.Urn, Old: visible(req.OldInputs), New: r.Inputs, Imported: !isDeclared(req.OldInputs)}
	d.Changes, d.Memory = changes(nil, w.inputs, d.Old, d.New), outputs.Sub(memoryKey)
	if work := unfinishedIn(outputs); work != nil {
		d.Uncertain = work.paths
	}
	// A refresh compares two readings of an imported resource, and then a removal is drift.
	if d.Imported && isDeclared(req.Inputs) {
		d.Drop(func(c Change) bool { return c.New == nil })
	}
	args, argsErr := Decode[I](d.New)
	state, stateErr := Decode[O](outputs)
	// An error here would fail a refresh; Check and Update report what does not decode.
	if argsErr == nil && stateErr == nil {
		w.hooks.Compare(d, state, args)
	}
	// This follows Compare, which could drop it as a respelling or make it replace the resource.
	for _, path := range w.secrecyChanges(r, req.OldInputs, req.State) {
		d.Force(path...)
	}
	response := d.response()
	response.HasChanges = response.HasChanges || unfinishedIn(outputs) != nil
	return response, nil
}

func (w *wrapped[I, O]) Create(ctx context.Context, req p.CreateRequest) (_ p.CreateResponse, err error) {
	ctx, r := w.begin(ctx, req.Urn, req.Properties)
	defer finish(r.secrets, &err)
	defer r.flush()
	r.Creating = true
	args, err := Decode[I](r.Inputs)
	if err != nil {
		return p.CreateResponse{}, fmt.Errorf("invalid inputs: %w", err)
	}
	var made infer.CreateResponse[O]
	cluster, err := onCluster(ctx, property.Map{}, accessOf(req.DryRun, w.access), func(ctx context.Context) (err error) {
		made, err = w.hooks.Create(ctx, infer.CreateRequest[I]{Name: req.Urn.Name(), Inputs: args, DryRun: req.DryRun})
		return err
	})
	response := p.CreateResponse{ID: made.ID, PartialState: partialState(err)}
	if err != nil && (req.DryRun || response.PartialState == nil) {
		w.successors.noteCreate(r, "")
		return p.CreateResponse{}, err
	}
	r.warnOfSecretID(ctx, response.ID)
	if !req.DryRun {
		w.successors.noteCreate(r, response.ID)
	}
	outputs := encodeLike(made.Output, r.Inputs)
	if req.DryRun {
		for key, field := range w.outputs.fields {
			computed := w.inputs.child(key) == nil || !field.optional && !r.Inputs.Has(key)
			if computed && (outputs[key] == nil || Equal(outputs[key], field.zero())) {
				outputs[key] = Unknown{}
			}
		}
	}
	response.Properties = cluster.record(w.restoreMarks(r, outputs, req.DryRun, response.PartialState), !req.DryRun)
	return response, err
}

func (w *wrapped[I, O]) Update(ctx context.Context, req p.UpdateRequest) (_ p.UpdateResponse, err error) {
	ctx, r := w.begin(ctx, req.Urn, req.Inputs)
	defer finish(r.secrets, &err)
	defer r.flush()
	r.secrecyChanged = w.secrecyChanges(r, req.OldInputs, req.State)
	if slices.ContainsFunc(r.secrecyChanged, r.secrets.covers) {
		r.warnOfSecretID(ctx, req.ID)
	}
	w.collectState(r, req.State)
	state := treeOf(req.State)
	r.Recorded, r.ignored = visible(req.OldInputs), parseIgnored(req.IgnoreChanges)
	r.Imported = !isDeclared(req.OldInputs)
	if !r.Imported {
		r.Before = r.Recorded.Clone()
	}
	if work := unfinishedIn(state); work != nil {
		r.Resuming, r.Creating, r.pending = true, work.creating, work.pending
		work.markUncertain(r.Before, w.inputs)
	}
	args, old, err := decodeBoth[I, O](r.Inputs, state)
	if err != nil {
		return p.UpdateResponse{}, err
	}
	var updated infer.UpdateResponse[O]
	cluster, err := onCluster(ctx, req.State, accessOf(req.DryRun, writing), func(ctx context.Context) (err error) {
		updated, err = w.hooks.Update(ctx, infer.UpdateRequest[I, O]{ID: req.ID, State: old, Inputs: args, DryRun: req.DryRun})
		return err
	})
	response := p.UpdateResponse{PartialState: partialState(err)}
	if err != nil && (req.DryRun || response.PartialState == nil) {
		return p.UpdateResponse{}, err
	}
	outputs := w.restoreMarks(r, encodeLike(updated.Output, r.Inputs), req.DryRun, response.PartialState)
	response.Properties = cluster.record(importedAsIn(state).record(outputs), err == nil && cluster.written)
	return response, err
}

func (w *wrapped[I, O]) Read(ctx context.Context, req p.ReadRequest) (_ p.ReadResponse, err error) {
	ctx, r := w.begin(ctx, req.Urn, req.Inputs)
	defer finish(r.secrets, &err)
	defer r.flush()
	w.collectState(r, req.Properties)
	state := treeOf(req.Properties)
	r.Importing, r.Imported = len(state) == 0, !isDeclared(req.Inputs)
	work := unfinishedIn(state)
	r.Creating = work != nil && work.creating
	args, old, err := decodeBoth[I, O](r.Inputs, state)
	if err != nil {
		return p.ReadResponse{}, err
	}
	var read infer.ReadResponse[I, O]
	cluster, err := onCluster(ctx, req.Properties, reading, func(ctx context.Context) (err error) {
		read, err = w.hooks.Read(ctx, infer.ReadRequest[I, O]{ID: req.ID, Inputs: args, State: old})
		return err
	})
	if err != nil || read.ID == "" {
		return p.ReadResponse{}, err
	}
	response := p.ReadResponse{ID: read.ID}
	inputs, outputs := encodeLike(read.Inputs, r.Inputs), w.outputs.decodableTree(encodeLike(read.State, state))
	if !r.Imported {
		inputs[declaredKey] = true
	}
	if work == nil && r.unfinished {
		work = &unfinished{}
	}
	if work != nil {
		outputs[unfinishedKey] = work.tree()
		pve.Report(ctx).Warn("an earlier run failed before it finished this resource; `pulumi up` finishes it")
	}
	response.Inputs = withAutoName(r.secrets.mark(w.inputs, inputs), r.AutoName)
	r.secrets.markDerived(r.Inputs, outputs)
	imported := importedAsIn(state)
	if r.Importing {
		imported = importedAs(req.Urn)
	}
	response.Properties = cluster.record(imported.record(r.withMemory(r.secrets.mark(w.outputs, outputs))), !r.unconfirmed)
	return response, nil
}

func (w *wrapped[I, O]) Delete(ctx context.Context, req p.DeleteRequest) (err error) {
	ctx, r := w.begin(ctx, req.Urn, req.OldInputs)
	defer finish(r.secrets, &err)
	defer r.flush()
	w.collectState(r, req.Properties)
	state := treeOf(req.Properties)
	work := unfinishedIn(state)
	r.Imported, r.Creating = !isDeclared(req.OldInputs), work != nil && work.creating
	if err := w.successors.beforeDelete(r, req.ID, state); err != nil {
		return err
	}
	old, err := Decode[O](state)
	if err != nil {
		return fmt.Errorf("invalid state: %w", err)
	}
	_, err = onCluster(ctx, req.Properties, w.access, func(ctx context.Context) error {
		_, err := w.hooks.Delete(ctx, infer.DeleteRequest[O]{ID: req.ID, State: old})
		return err
	})
	return err
}

func decodeBoth[I, O any](inputs, state Tree) (args I, old O, err error) {
	if args, err = Decode[I](inputs); err != nil {
		return args, old, fmt.Errorf("invalid inputs: %w", err)
	}
	if old, err = Decode[O](state); err != nil {
		err = fmt.Errorf("invalid state: %w", err)
	}
	return args, old, err
}

// collectState takes the memory and the secrets of the old outputs. Those that echo inputs take their marks from
// the inputs, so that a value which stops being secret loses its mark.
func (w *wrapped[I, O]) collectState(r *Request, state property.Map) {
	known := len(r.secrets.paths)
	maps.Copy(r.Memory, treeOf(state).Sub(memoryKey))
	r.secrets.collect(nil, w.outputs, property.New(state.Delete(memoryKey)), false)
	kept := r.secrets.paths[:known]
	for _, path := range r.secrets.paths[known:] {
		if !r.Inputs.reaches(path) {
			kept = append(kept, path)
		}
	}
	r.secrets.paths = kept
}

// restoreMarks puts the unknown and secret marks on the outputs of Create or Update.
func (w *wrapped[I, O]) restoreMarks(r *Request, outputs Tree, preview bool, failure *p.InitializationFailed) property.Map {
	if preview {
		for key, value := range r.Inputs {
			if w.outputs.child(key) != nil && !IsKnown(value) {
				outputs[key] = value
			}
		}
		for _, path := range r.unknown {
			outputs.Set(path, Unknown{})
		}
	} else {
		outputs = w.outputs.decodableTree(outputs)
	}
	if failure != nil || r.unfinished {
		outputs[unfinishedKey] = unfinishedAfter(r, w.inputs).tree()
	}
	if failure != nil {
		// The engine would wrap reasons in "1 error occurred". Diff brings the resource up again without them.
		for _, reason := range failure.Reasons {
			r.reportError(reason)
		}
		failure.Reasons = nil
	}
	r.secrets.markDerived(r.Inputs, outputs)
	return r.withMemory(r.secrets.mark(w.outputs, outputs))
}

func (r *Request) withMemory(outputs property.Map) property.Map {
	if len(r.Memory) == 0 {
		return outputs
	}
	return outputs.Set(memoryKey, propertyOf(r.Memory).WithSecret(true))
}

func isDeclared(inputs property.Map) bool { return !inputs.Get(declaredKey).IsNull() }

func visible(properties property.Map) Tree {
	tree := treeOf(properties)
	for key := range tree {
		if strings.HasPrefix(key, "__") {
			delete(tree, key)
		}
	}
	return tree
}
