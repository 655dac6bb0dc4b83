package section

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// ErrHidden is wrapped by a store that cannot tell whether an object exists. A refresh then keeps the state.
var ErrHidden = errors.New("it cannot be read")

// ErrOtherType completes a sentence about an object that another resource type stands for.
var ErrOtherType = errors.New("has the type")

// Object is one object on a cluster, for the length of one call.
type Object struct {
	Spec
	API   *pve.Client
	Table *settings.Table
	// Names has the values of the keys that identify the object.
	Names settings.Config
	// Outputs has the state's outputs that are no inputs. A store may add to it.
	Outputs lifecycle.Tree
	// Writing is true once the call may change the cluster.
	Writing bool
	// Refreshing is true in a refresh, which can do with a listing that is a few seconds old.
	Refreshing bool
	// Replaced has, in the preview of a replacement, the inputs of the object that goes. A forced replacement leaves it nil.
	Replaced lifecycle.Tree

	// made is true once this call has created the object, or may have.
	made bool
	// changed is true once a write that went through [Object.Step] has taken effect, or may have.
	changed bool
}

// ID is the resource's id.
func (o *Object) ID() string { return fill(o.idTemplate(), o.Names, verbatim) }

// Path is the object's API path.
func (o *Object) Path() string { return fill(o.Spec.Path, o.Names, escape) }

func (o *Object) String() string {
	if len(o.idKeys()) == 0 {
		return "the " + o.Noun
	}
	return fmt.Sprintf("%s %q", o.Noun, o.ID())
}

func (o *Object) isPermanent() bool { return slices.Contains(o.Permanent, o.ID()) }

// IsMissing reports whether an error is Proxmox saying that this very object does not exist.
func (o *Object) IsMissing(err error) bool {
	for _, template := range o.Missing {
		if pve.IsMissing(err, fill(template, o.Names, verbatim)) {
			return true
		}
	}
	return false
}

// Read returns the object's config, or nil if it does not exist.
func (o *Object) Read(ctx context.Context) (settings.Config, error) {
	live, err := o.store().Read(ctx, o)
	if live != nil {
		maps.Copy(live, o.Names)
	}
	return live, err
}

// Edit reads the object, which is nil if it is missing, and then creates or updates it with the writes that
// plan returns. If Proxmox gives a digest, the update fails on anyone else's change and the edit starts over.
func (o *Object) Edit(ctx context.Context, plan func(live settings.Config) (writes settings.Config, err error)) error {
	o.Writing = true
	var live, writes settings.Config
	prepare := func() (err error) {
		if live, err = o.Read(ctx); err == nil {
			writes, err = plan(live)
		}
		return err
	}
	if err := prepare(); err != nil {
		return err
	}
	if len(writes) == 0 || live["digest"] == "" {
		return o.write(ctx, live, writes)
	}
	// A digest covers the whole file, so it is read again once our other edits of that file are out of the way.
	return o.API.Edit(ctx, o.File, func() error {
		if err := prepare(); err != nil {
			return err
		}
		return o.write(ctx, live, writes)
	})
}

// encodedValue finds the base64 at the end of each line, in a setting with the flag "encoded".
var encodedValue = regexp.MustCompile(`(?m)[A-Za-z0-9+/]+=*$`)

func (o *Object) write(ctx context.Context, live, writes settings.Config) error {
	// Proxmox may repeat a secret in the form in which it was sent.
	for _, at := range o.Table.Settings() {
		if at.Is("encoded") {
			o.API.Redact(encodedValue.FindAllString(writes[at.Key], -1)...)
		}
	}
	switch {
	case len(writes) == 0:
		return nil
	case live != nil && o.restores():
		return o.advise(o.Step(o.store().Update(ctx, o, live, writes)))
	case live != nil:
		return o.advise(o.store().Update(ctx, o, live, writes))
	}
	maps.Copy(writes, o.Names)
	maps.DeleteFunc(writes, func(_, value string) bool { return value == "" })
	return o.advise(o.store().Create(ctx, o, writes))
}

// Delete removes the object. One that is already gone counts as removed.
func (o *Object) Delete(ctx context.Context) error {
	if o.isPermanent() && o.restores() {
		return Singleton{}.Delete(ctx, o)
	}
	if o.isPermanent() {
		pve.Report(ctx).Warn(fmt.Sprintf("%s comes with Proxmox, and stays as it is", o))
		return nil
	}
	o.Writing = true
	err := o.store().Delete(ctx, o)
	if err == nil || o.IsMissing(err) {
		return nil
	}
	// Proxmox has other words for some missing objects, such as a refusal.
	if live, readErr := o.Read(ctx); live == nil && readErr == nil {
		return nil
	}
	return o.advise(err)
}

func (o *Object) advise(err error) error {
	for text, advice := range o.Advice {
		if pve.Mentions(err, text) {
			return fmt.Errorf("%w\n%s", err, advice)
		}
	}
	return err
}

// Send sends a write that is harmless to repeat. verb says what it does to the object.
func (o *Object) Send(ctx context.Context, verb string, call pve.Call) error {
	call.What, call.Repeatable, call.Limits = verb+" "+o.String(), true, o.limits()
	return o.API.Run(ctx, call)
}

// Step takes the outcome of one write of several, and returns it. A failure after such a write leaves the resource unfinished.
func (o *Object) Step(err error) error {
	// A repeat after a lost reply meets its own change.
	o.changed = o.changed || err == nil || pve.IsOutcomeUnknown(err) || pve.IsDigestMismatch(err)
	return err
}

// SendCreate sends the write that makes the object. Since the object was missing just before,
// one that is found after a lost reply is ours.
func (o *Object) SendCreate(ctx context.Context, call pve.Call) error {
	lost := false
	call.What, call.Limits = "create "+o.String(), o.limits()
	call.Done = func(ctx context.Context) (bool, error) {
		lost = true
		live, err := o.Read(ctx)
		return live != nil, err
	}
	err := o.API.Run(ctx, call)
	// The first request arrived after all, between the look and the repeat.
	if lost && pve.Mentions(err, "already exists", "already defined") {
		err = nil
	}
	o.made = o.made || err == nil || lost || pve.IsOutcomeUnknown(err)
	return err
}

// limits queues our writes to a file here, because Proxmox polls for its cluster-wide lock only once a second.
func (o *Object) limits() []pve.Limit { return []pve.Limit{pve.Exclusive(o.File)} }
