// Package container is the Container resource and its functions.
package container

import (
	"context"
	"slices"
	"strings"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cloudinit"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
)

var kind = &guest.Kind{Noun: "container",
	Container: true, Table: table, CreationOnly: []string{"clone", "restore", "osTemplate", "password", "sshKeys"}}

const minPasswordLength = 5

// Container is the resource.
type Container struct{}

// ReadsFirst implements lifecycle.ReadsFirst.
func (*Container) ReadsFirst() {}

// State is a container's inputs and outputs.
type State struct {
	Args
	guest.Outputs
	Hostname     string `pulumi:"hostname"`
	Unprivileged bool   `pulumi:"unprivileged"`
}

// Annotate describes the outputs.
func (s *State) Annotate(a infer.Annotator) {
	a.Describe(&s.Hostname, "The container's hostname.")
	a.Describe(&s.Unprivileged, "Whether root in the container is an ordinary user on the node.")
}

// Resources returns the resource for one provider.
func Resources() []infer.InferredResource {
	return []infer.InferredResource{lifecycle.Resource(&Container{})}
}

// Annotate describes the resource.
func (r *Container) Annotate(a infer.Annotator) {
	a.Describe(r, "An LXC container: from an OS template, from an OCI image, cloned, or restored from a backup.\n\n"+
		"Only what the program declares is managed; everything else stays as it was inherited or set by hand. Changes are made in place. "+
		"The container is replaced only for another vmId, a change of unprivileged, or to turn a template back into a container.\n\n"+
		"Import it by its VMID, as `100` or `pve1/100`.")
}

// Validate checks the inputs. What only a new container needs is checked when one is made, so
// that an imported one can do without.
func (*Container) Validate(v *lifecycle.Validation, args Args) {
	kind.Validate(v)
	in := v.Inputs
	for _, input := range []string{"osTemplate", "password", "sshKeys"} {
		if in.Has("clone") && in.Has(input) {
			v.Fail(input, "cannot be combined with clone: a clone keeps its source's system, password and keys")
		}
		if in.Has("restore") && in.Has(input) {
			v.Fail(input, "cannot be combined with restore: the backup has the system, password and keys")
		}
	}
	if id, known := in.Get("osTemplate").(string); known && (!strings.Contains(id, ":vztmpl/") || !propstr.IsValue(id)) {
		const example = "local:vztmpl/debian-13-standard_13.1-2_amd64.tar.zst"
		v.Fail("osTemplate", "%q is not the volume id of a container template, such as %q", id, example)
	}
	if password, known := in.Get("password").(string); known && len(password) < minPasswordLength {
		v.Fail("password", "must have at least %d characters", minPasswordLength)
	}
	if _, err := cloudinit.NormalizeSSHKeys(args.SSHKeys); err != nil {
		v.Fail("sshKeys", "%v", err)
	}
	for key, input := range creationParameters {
		if in.Has("extraConfig", key) {
			v.Fail("extraConfig."+key, "is not a setting that extraConfig can hold; see %s", input)
		}
	}
	validateNICNames(v)
	validateBindMounts(v)
	validateEnvironment(v)
	validateRawLines(v)
}

// creationParameters are what the call that makes a container would take from extraConfig, and the input for each.
var creationParameters = map[string]string{
	"env": "environment", "unprivileged": "unprivileged", "ostemplate": "osTemplate", "restore": "restore", "password": "password",
	"ssh-public-keys": "sshKeys", "pool": "pool", "storage": "rootfs.storage", "start": "started", "ha-managed": "ha", "lxc": "lxcConfig",
}

// validateNICNames refuses what Proxmox accepts but cannot start.
func validateNICNames(v *lifecycle.Validation) {
	networks, slots := v.Inputs.Sub("networks"), map[string]string{}
	for _, slot := range networks.Keys() {
		name := networks.Text(slot, "name")
		if other, taken := slots[name]; taken && name != "" {
			v.Fail("networks."+slot+".name", "%s is called %s too; each NIC needs a name of its own", other, name)
		}
		slots[name] = slot
	}
}

// Compare refines the diff.
func (*Container) Compare(d *lifecycle.Diff, state State, _ Args) {
	kind.Compare(d, state.Outputs)
	d.Same("unprivileged", func(_, now any) bool { return now == nil || now == state.Unprivileged })
	d.Replace("unprivileged")
	d.Same("sshKeys", func(any, any) bool {
		old, _ := cloudinit.NormalizeSSHKeys(d.Old.Texts("sshKeys"))
		now, _ := cloudinit.NormalizeSSHKeys(d.New.Texts("sshKeys"))
		return lifecycle.SameSet(lifecycle.List(old), lifecycle.List(now))
	})
	d.Same("lxcConfig", func(any, any) bool { return slices.Equal(rawLines(d.Old), rawLines(d.New)) })
}

// Create makes the container.
func (r *Container) Create(ctx context.Context, req infer.CreateRequest[Args]) (infer.CreateResponse[State], error) {
	result, err := kind.Create(ctx, driver{}, req.DryRun)
	if req.DryRun && req.Inputs.Unprivileged == nil {
		lifecycle.Current(ctx).MarkUnknown("unprivileged")
	}
	unprivileged := req.Inputs.Unprivileged == nil || *req.Inputs.Unprivileged
	return infer.CreateResponse[State]{ID: result.ID, Output: stateOf(req.Inputs, result, unprivileged)}, err
}

// Update converges the container.
func (r *Container) Update(ctx context.Context, req infer.UpdateRequest[Args, State]) (infer.UpdateResponse[State], error) {
	result, err := kind.Update(ctx, driver{}, req.State.Outputs, req.State.Hostname, req.DryRun)
	return infer.UpdateResponse[State]{Output: stateOf(req.Inputs, result, req.State.Unprivileged)}, err
}

// Read refreshes or imports the container.
func (r *Container) Read(ctx context.Context, req infer.ReadRequest[Args, State]) (infer.ReadResponse[Args, State], error) {
	result, err := kind.Read(ctx, driver{}, req.ID, req.State.Outputs, req.State.Hostname)
	if err != nil || result.ID == "" {
		return infer.ReadResponse[Args, State]{}, err
	}
	if lifecycle.Current(ctx).Imported {
		lifecycle.Prune(result.Inputs, func(v *lifecycle.Validation) { r.Validate(v, Args{}) })
	}
	args, err := lifecycle.Decode[Args](result.Inputs)
	return infer.ReadResponse[Args, State]{ID: result.ID, Inputs: args, State: stateOf(args, result, req.State.Unprivileged)}, err
}

// Delete destroys the container.
func (r *Container) Delete(ctx context.Context, req infer.DeleteRequest[State]) (infer.DeleteResponse, error) {
	return infer.DeleteResponse{}, kind.Delete(ctx, driver{}, req.State.Outputs)
}

// stateOf takes unprivileged from the config, if that was read.
func stateOf(args Args, result guest.Result, unprivileged bool) State {
	if result.Config != nil {
		unprivileged = isUnprivileged(result.Config)
	}
	return State{Args: args, Outputs: result.Outputs, Hostname: result.Name, Unprivileged: unprivileged}
}
