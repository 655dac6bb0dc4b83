package lifecycle

import (
	"context"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

// Request is what the engine sent that infer does not pass on.
type Request struct {
	URN resource.URN
	// Inputs is what the program declares; in Read and Delete, the inputs last recorded.
	Inputs Tree
	// Before is what the program declared earlier: empty in Create and after an import. A
	// property that a failed run may or may not have written is Unknown.
	Before Tree
	// Recorded is the old inputs in Update, whether they were declared or imported.
	Recorded Tree
	// AutoName is the name that pulumi:autonaming proposed for the new resource, if Validate accepted it.
	AutoName string
	// Importing is true in a Read that has only an id.
	Importing bool
	// Imported is true from an import until a program has declared the resource.
	Imported bool
	// Creating is true in Create, and in an Update that finishes a failed Create.
	Creating bool
	// Resuming is true in an Update that follows a partial failure.
	Resuming bool
	// Superseded is true in a Delete of an id that has a Successor, or that this process has created for another state entry, as when
	// an object that was removed by hand is replaced. It is for objects that cannot carry a mark, and misses what another process serves.
	Superseded bool
	// Successor is, in Delete, another resource of the program whose state has the same id, as after an import under a new name.
	Successor resource.URN
	// Memory is for what only the provider needs to know later. It is stored with the outputs, hidden and encrypted.
	Memory Tree

	ignored        []Path
	secrecyChanged []Path
	secrets        *secrets
	flush          func()
	reportError    func(message string)
	unknown        []Path
	pending        []string
	unconfirmed    bool
	unfinished     bool
	taken          string
}

type requestKey struct{}

// Current returns the request being served by Create, Read, Update or Delete.
func Current(ctx context.Context) *Request { return ctx.Value(requestKey{}).(*Request) }

// IsNew reports whether the request is a Create, and not an Update that finishes one.
func (r *Request) IsNew() bool { return r.Creating && !r.Resuming }

// Manages reports whether the program declares the property and does not ignore its changes.
func (r *Request) Manages(path ...string) bool { return r.Inputs.Has(path...) && !r.Ignores(path...) }

// Dropped reports whether the program declared the property before and no longer does.
func (r *Request) Dropped(path ...string) bool {
	return r.Before.Has(path...) && !r.Inputs.Has(path...) && !r.Ignores(path...)
}

// Changed reports whether the property may differ from what was last applied or imported.
func (r *Request) Changed(path ...string) bool {
	if r.Imported && !r.Inputs.Has(path...) {
		return false
	}
	return !r.Before.Known(path...) || !Equal(r.Recorded.Get(path...), r.Inputs.Get(path...))
}

// Ignores reports whether the ignoreChanges option covers the property.
func (r *Request) Ignores(path ...string) bool {
	return !r.Creating && slices.ContainsFunc(r.ignored, Path(path).below)
}

// MarkUnknown makes outputs, given as dotted paths, unknown in a preview.
func (r *Request) MarkUnknown(outputs ...string) {
	for _, output := range outputs {
		r.unknown = append(r.unknown, strings.Split(output, "."))
	}
}

// MarkUnconfirmed says that a Read returns the state it was given without having seen the object.
// Such a Read is no evidence of which cluster the object is on.
func (r *Request) MarkUnconfirmed() { r.unconfirmed = true }

// MarkUnfinished makes the resource differ until an Update succeeds, although this Read or Update does not fail.
func (r *Request) MarkUnfinished() { r.unfinished = true }

// MarkTaken says that a Create fails because an object has its id. This run then does not delete that object either.
func (r *Request) MarkTaken(id string) { r.taken = id }

// IsSecret reports whether the input at path is or holds a secret.
func (r *Request) IsSecret(path ...string) bool {
	return slices.ContainsFunc(r.secrets.paths, func(secret Path) bool {
		return Path(path).below(secret) || secret.below(path)
	})
}

// SecrecyChanged reports, in Update, whether an input at or below path has become secret or stopped
// being so. That alone does not count as Changed.
func (r *Request) SecrecyChanged(path ...string) bool {
	return slices.ContainsFunc(r.secrecyChanged, func(changed Path) bool { return changed.below(path) })
}

// Hide treats texts that were derived from a secret as secrets, in messages and in outputs.
func (r *Request) Hide(texts ...string) { r.secrets.Add(texts...) }

// MarkSecret makes an output secret, for one that is derived from a secret input.
func (r *Request) MarkSecret(path ...string) { r.secrets.paths = append(r.secrets.paths, path) }

// AddPending records a step that must still happen, such as starting a guest that was stopped for a
// restart. If the call fails with [Partial], the next Update finds it with IsPending.
func (r *Request) AddPending(step string) {
	if !r.IsPending(step) {
		r.pending = append(r.pending, step)
	}
}

// IsPending reports whether this call or a failed one before it recorded the step.
func (r *Request) IsPending(step string) bool { return slices.Contains(r.pending, step) }

// PendingWithPrefix returns what follows the prefix in each pending step that has it.
func (r *Request) PendingWithPrefix(prefix string) (rests []string) {
	for _, step := range r.pending {
		if rest, found := strings.CutPrefix(step, prefix); found {
			rests = append(rests, rest)
		}
	}
	return rests
}

// ClearPending forgets the pending steps that have the prefix.
func (r *Request) ClearPending(prefix string) {
	r.pending = slices.DeleteFunc(r.pending, func(step string) bool { return strings.HasPrefix(step, prefix) })
}

// parseIgnored reads ignoreChanges paths. A list is one leaf here, so an index ignores all of it.
func parseIgnored(texts []string) []Path {
	var paths []Path
	for _, text := range texts {
		segments, err := resource.ParsePropertyPath(text)
		if err != nil {
			continue
		}
		var path Path
		for _, segment := range segments {
			key, ok := segment.(string)
			if !ok {
				break
			}
			path = append(path, key)
		}
		paths = append(paths, path)
	}
	return paths
}
