// Package vm is the VirtualMachine resource and its functions.
package vm

import (
	"context"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cloudinit"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
)

var kind = &guest.Kind{Noun: "VM", Table: table, CreationOnly: []string{"clone", "restore", "disks.*.importFrom", "cloudInit.slot"}}

// VirtualMachine is the resource.
type VirtualMachine struct{}

// ReadsFirst implements lifecycle.ReadsFirst.
func (*VirtualMachine) ReadsFirst() {}

// State is a VM's inputs and outputs.
type State struct {
	Args
	guest.Outputs
	Name          string   `pulumi:"name"`
	CloudInitISOs []string `pulumi:"cloudInitIsos,optional"`
}

// Annotate describes the outputs.
func (s *State) Annotate(a infer.Annotator) {
	a.Describe(&s.Name, "The VM's name.")
	a.Describe(&s.CloudInitISOs, "The cloud-init ISOs that the provider has uploaded for this VM and will remove, as node/volume id.")
}

// Resources returns the resource for one provider.
func Resources() []infer.InferredResource {
	return []infer.InferredResource{lifecycle.Resource(&VirtualMachine{})}
}

// Annotate describes the resource.
func (r *VirtualMachine) Annotate(a infer.Annotator) {
	a.Describe(r, "A QEMU virtual machine: empty, from a disk image, cloned, or restored from a backup.\n\n"+
		"Only what the program declares is managed; everything else stays as it was inherited or set by hand. Changes are made in place. "+
		"The VM is replaced only for another vmId, or to turn a template back into a VM.\n\n"+
		"Import it by its VMID, as `100` or `pve1/100`.")
}

// Validate checks the inputs.
func (*VirtualMachine) Validate(v *lifecycle.Validation, args Args) {
	kind.Validate(v)
	validateCloudInit(v)
	for _, pattern := range []string{"pciDevices.*", "usbDevices.*"} {
		for _, path := range v.Inputs.Expand(pattern) {
			if device := v.Inputs.Sub(path...); device.Has("host") && device.Has("mapping") {
				v.Fail(path.String(), "give either mapping or host, not both")
			}
		}
	}
	if v.Inputs.Has("efiDisk") && v.Inputs.Text("amdSev", "type") == "snp" {
		v.Fail("efiDisk", "SEV-SNP has read-only firmware, so Proxmox refuses an EFI disk; remove efiDisk")
	}
	memory, hasMemory := v.Inputs.Get("memory").(float64)
	if balloon, known := v.Inputs.Get("balloon").(float64); known && hasMemory && balloon > memory {
		v.Fail("balloon", "is the least memory, so it cannot exceed memory (%.0f MiB)", memory)
	}
}

// Compare refines the diff.
func (*VirtualMachine) Compare(d *lifecycle.Diff, state State, _ Args) {
	kind.Compare(d, state.Outputs)
	for _, input := range inlineInputs {
		d.Same("cloudInit."+input, func(old, now any) bool {
			a, _ := old.(string)
			b, _ := now.(string)
			return cloudinit.Normalize(a) == cloudinit.Normalize(b)
		})
	}
}

// Create makes the VM.
func (r *VirtualMachine) Create(ctx context.Context, req infer.CreateRequest[Args]) (infer.CreateResponse[State], error) {
	d := newDriver(ctx, nil)
	result, err := kind.Create(ctx, d, req.DryRun)
	return infer.CreateResponse[State]{ID: result.ID, Output: d.state(req.Inputs, result)}, err
}

// Update converges the VM.
func (r *VirtualMachine) Update(ctx context.Context, req infer.UpdateRequest[Args, State]) (infer.UpdateResponse[State], error) {
	d := newDriver(ctx, req.State.CloudInitISOs)
	if request := lifecycle.Current(ctx); len(d.isos) > 0 || usesSeed(request.Inputs) {
		request.MarkUnknown("cloudInitIsos")
	}
	result, err := kind.Update(ctx, d, req.State.Outputs, req.State.Name, req.DryRun)
	return infer.UpdateResponse[State]{Output: d.state(req.Inputs, result)}, err
}

// Read refreshes or imports the VM.
func (r *VirtualMachine) Read(ctx context.Context, req infer.ReadRequest[Args, State]) (infer.ReadResponse[Args, State], error) {
	d := newDriver(ctx, req.State.CloudInitISOs)
	result, err := kind.Read(ctx, d, req.ID, req.State.Outputs, req.State.Name)
	if err != nil || result.ID == "" {
		return infer.ReadResponse[Args, State]{}, err
	}
	if lifecycle.Current(ctx).Imported {
		lifecycle.Prune(result.Inputs, func(v *lifecycle.Validation) { r.Validate(v, Args{}) })
	}
	args, err := lifecycle.Decode[Args](result.Inputs)
	return infer.ReadResponse[Args, State]{ID: result.ID, Inputs: args, State: d.state(args, result)}, err
}

// Delete destroys the VM.
func (r *VirtualMachine) Delete(ctx context.Context, req infer.DeleteRequest[State]) (infer.DeleteResponse, error) {
	return infer.DeleteResponse{}, kind.Delete(ctx, newDriver(ctx, req.State.CloudInitISOs), req.State.Outputs)
}

func (d *driver) state(args Args, result guest.Result) State {
	return State{Args: args, Outputs: result.Outputs, Name: result.Name, CloudInitISOs: d.isos}
}
