package lifecycle

import (
	"errors"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi-go-provider/infer"
)

// Hidden properties. The engine stores keys that start with two underscores but does not show them.
const (
	autoNameKey   = "__autoName"
	clusterKey    = "__cluster"
	declaredKey   = "__declared"
	importedAsKey = "__importedAs"
	memoryKey     = "__memory"
	unfinishedKey = "__unfinished"
)

// Partial marks an error of Create or Update as coming after something was made or changed.
// Return it with the id and state, and the resource is tracked. Partial(nil) is nil.
func Partial(err error) error {
	if err == nil {
		return nil
	}
	return partialError{err}
}

type partialError struct{ error }

func (e partialError) Unwrap() []error {
	return []error{e.error, infer.ResourceInitFailedError{Reasons: []string{e.Error()}}}
}

// partialState is nil unless err is a [Partial] one.
func partialState(err error) *p.InitializationFailed {
	if failed, is := errors.AsType[infer.ResourceInitFailedError](err); is {
		return &p.InitializationFailed{Reasons: failed.Reasons}
	}
	return nil
}

// unfinished records a partial failure in the outputs, where it outlives a refresh. The engine
// has by then stored the new inputs, so it also names the properties that may not match them.
type unfinished struct {
	creating bool
	paths    []Path
	pending  []string
}

func unfinishedIn(outputs Tree) *unfinished {
	record := outputs.Sub(unfinishedKey)
	if record == nil {
		return nil
	}
	work := &unfinished{creating: record["creating"] == true, pending: texts(record["owed"])}
	paths, _ := record["paths"].([]any)
	for _, stored := range paths {
		if path := texts(stored); len(path) > 0 {
			work.paths = append(work.paths, path)
		}
	}
	return work
}

func unfinishedAfter(r *Request, inputs *shape) *unfinished {
	work := &unfinished{creating: r.Creating, pending: r.pending}
	for _, c := range changes(nil, inputs, r.Before, r.Inputs) {
		if r.Changed(c.Path...) {
			work.paths = append(work.paths, c.Path)
		}
	}
	return work
}

func (u *unfinished) tree() Tree {
	paths := make([]any, len(u.paths))
	for i, path := range u.paths {
		paths[i] = List(path)
	}
	return Tree{"creating": u.creating, "paths": paths, "owed": List(u.pending)}
}

// markUncertain makes unknown the properties that a failed run may or may not have written.
// An object is added empty instead, so that its fields can still be looked up.
func (u *unfinished) markUncertain(before Tree, inputs *shape) {
	for _, path := range u.paths {
		s := inputs
		for _, key := range path {
			s = s.child(key)
		}
		switch {
		case s == nil || s.fields == nil:
			before.Set(path, Unknown{})
		case !before.Has(path...):
			before.Set(path, Tree{})
		}
	}
}
