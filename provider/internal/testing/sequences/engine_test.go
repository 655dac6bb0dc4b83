package sequences_test

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

// entry is a resource in the state.
type entry struct {
	providertest.Resource
	of   *declaration
	name string
	// replaced entries wait for their deletion, which may be left to a later run.
	replaced bool
	// data is on the entry's disks, and must be kept until the engine or a person deletes the entry.
	data []pvesim.DataID
}

// engine takes a stack's steps in Pulumi's order, one at a time: creates and updates as declared, then deletes in reverse.
type engine struct {
	lab     *providertest.Lab
	program []*declaration
	state   []*entry
	// pendingCreates names the resources whose last create was killed. Pulumi warns of each in every run.
	pendingCreates map[string]bool
	// stale is true if the state may have what is deleted, which only a refresh can find out.
	stale bool
	// messages has all that the provider has said.
	messages string
}

// command is one call of the CLI.
type command struct {
	refresh, up, destroy bool
	preview              bool
	replace              *declaration
	deleteFirst          bool
	accident             *accident
	// cluster is the one that the provider is pointed at.
	cluster *providertest.Lab
}

// stepError is the failure of one resource.
type stepError struct {
	entry *entry
	error
}

var errInterrupted = errors.New("the run was interrupted")

// run is the preview of a command, or the command itself. Each has a provider process of its own.
type run struct {
	*engine
	command
	process *process
	dry     bool
}

func (e *engine) execute(c command) error {
	if c.preview {
		scratch := engine{lab: e.lab, program: e.program}
		for _, recorded := range e.state {
			scratch.state = append(scratch.state, new(*recorded))
		}
		preview := c
		preview.accident = nil
		if err := (&run{engine: &scratch, command: preview, dry: true}).start(); err != nil {
			return err
		}
	}
	return (&run{engine: e, command: c}).start()
}

func (r *run) start() (err error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	cluster, stack := r.lab, r.lab.Stack
	if r.cluster != nil {
		cluster = r.cluster
	}
	r.process = &process{next: cluster.Transport(), accident: r.accident, cancel: cancel}
	stack.Config["endpoint"], stack.Config["apiToken"] = cluster.Endpoint(), providertest.Secret(cluster.APIToken())
	stack.Context, stack.Transport = ctx, r.process
	stack.Run(func() {
		err = r.steps()
		if r.process.isStruck() && !r.process.isDead() {
			// After Ctrl-C the engine still shuts the provider down.
			stack.Context = context.Background()
		}
	})
	stack.Context, stack.Transport = context.Background(), r.lab.Transport()
	return err
}

func (r *run) steps() error {
	if r.refresh {
		if err := r.refreshAll(); err != nil {
			return err
		}
	}
	if !r.up && !r.destroy {
		return nil
	}
	var declared []*entry
	if r.up {
		var volumeID any
		for _, d := range r.program {
			deployed, err := r.deploy(d, d.inputs(volumeID))
			if err != nil {
				return err
			}
			declared = append(declared, deployed)
			if d.typeName == volumeType {
				volumeID = deployed.Outputs.Get("volumeId")
			}
		}
	}
	// The guests go before the volumes that they depend on.
	for _, volumes := range []bool{false, true} {
		for _, old := range slices.Backward(slices.Clone(r.state)) {
			if slices.Contains(declared, old) || (old.of.typeName == volumeType) != volumes {
				continue
			}
			if err := r.remove(old); err != nil {
				return err
			}
		}
	}
	return nil
}

// step makes the calls of one step, and records their result unless the run is killed first.
func (r *run) step(target *entry, calls func(*providertest.Resource) (*providertest.Result, error)) (*providertest.Result, error) {
	if r.process.isStruck() {
		return nil, errInterrupted
	}
	resource := target.Resource
	result, err := calls(&resource)
	r.process.endStep()
	if result.Action != providertest.Same && !r.dry || err != nil {
		r.lab.T.Logf("    %s %s %s: %v %s", result.Action, target.name, resource.ID, err, result.Warnings)
	}
	if r.process.isDead() {
		return nil, errKilled
	}
	r.messages += result.Messages
	target.Resource = resource
	if resource.ID == "" && !r.dry {
		r.forget(target)
	}
	if err != nil {
		return result, stepError{target, err}
	}
	return result, nil
}

func (e *engine) forget(gone *entry) {
	e.state = slices.DeleteFunc(e.state, func(recorded *entry) bool { return recorded == gone })
}

func (r *run) refreshAll() error {
	for _, recorded := range slices.Clone(r.state) {
		data := recorded.data
		if _, err := r.step(recorded, (*providertest.Resource).TryRefresh); err != nil {
			return err
		}
		if recorded.ID == "" {
			r.forget(recorded)
			if len(data) > 0 {
				r.lab.T.Fatalf("the refresh has forgotten %s, which nobody deleted", recorded.name)
			}
		}
	}
	r.stale = false
	return nil
}

// current returns the entry that a declaration stands for, or nil.
func (e *engine) current(d *declaration) *entry {
	for _, name := range append([]string{d.name}, d.aliases...) {
		for _, recorded := range e.state {
			if recorded.name == name && !recorded.replaced {
				return recorded
			}
		}
	}
	return nil
}

func (e *engine) newEntry(d *declaration) *entry {
	return &entry{Resource: *e.lab.Resource(d.typeName, d.name), of: d, name: d.name}
}

func (r *run) deploy(d *declaration, inputs props) (*entry, error) {
	old := r.current(d)
	switch {
	case old == nil:
		return r.create(d, inputs, nil)
	case r.replace != d:
		renamed := r.newEntry(d)
		renamed.ID, renamed.Inputs, renamed.Outputs, renamed.Failed = old.ID, old.Inputs, old.Outputs, old.Failed
		old.Resource, old.name = renamed.Resource, d.name
		return old, r.apply(old, inputs)
	case !r.deleteFirst:
		return r.create(d, inputs, old)
	}
	if err := r.remove(old); err != nil {
		return nil, err
	}
	return r.create(d, inputs, nil)
}

func (r *run) create(d *declaration, inputs props, replaces *entry) (*entry, error) {
	if r.process.isStruck() {
		return nil, errInterrupted
	}
	made := r.newEntry(d)
	err := r.apply(made, inputs)
	if errors.Is(err, errKilled) {
		r.pendingCreates[d.name] = true
	}
	// A create that fails halfway is recorded too.
	if made.ID != "" {
		delete(r.pendingCreates, d.name)
		r.state = append(r.state, made)
		if replaces != nil {
			replaces.replaced = true
		}
	}
	return made, err
}

func (r *run) apply(target *entry, inputs props) error {
	result, err := r.step(target, func(resource *providertest.Resource) (*providertest.Result, error) {
		if !r.dry {
			return resource.TryApply(inputs)
		}
		result, err := resource.TryPreview(inputs)
		resource.Outputs = result.Outputs
		return result, err
	})
	switch {
	case err != nil:
		return err
	case result.Action == providertest.Replace:
		return fmt.Errorf("an edit replaces %s: %v", target.name, result.Changes)
	case result.Action != providertest.Same && !r.dry && target.data == nil:
		target.data = dataOf(r.lab, target)
	}
	return nil
}

func (r *run) remove(old *entry) error {
	if r.dry {
		r.forget(old)
		return nil
	}
	if r.process.isStruck() {
		return errInterrupted
	}
	if r.cluster == nil {
		old.data = nil
	}
	_, err := r.step(old, (*providertest.Resource).TryDestroy)
	r.stale = r.stale || err != nil && r.process.isStruck()
	return err
}

// dataOf identifies what is on the disks that a resource owns.
func dataOf(lab *providertest.Lab, e *entry) []pvesim.DataID {
	guest := providertest.Guest{Resource: &e.Resource, Lab: lab}
	switch e.of.typeName {
	case vmType:
		return []pvesim.DataID{guest.Data("scsi0")}
	case containerType:
		return []pvesim.DataID{guest.Data("rootfs")}
	case volumeType:
		return []pvesim.DataID{lab.VolumeData(lab.T, "pve1", e.Outputs.Text("volumeId"))}
	}
	return nil
}
