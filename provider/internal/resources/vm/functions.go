package vm

import (
	"context"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest"
)

// GetVirtualMachines is the function that lists VMs.
type GetVirtualMachines struct{}

// GetVirtualMachine is the function that describes one VM.
type GetVirtualMachine struct{}

// Functions returns the functions for one provider.
func Functions() []infer.InferredFunction {
	return []infer.InferredFunction{infer.Function(&GetVirtualMachines{}), infer.Function(&GetVirtualMachine{})}
}

// Finder returns what looks at VMs that no resource manages.
func Finder() guest.Finder { return guest.Finder{Kind: kind, Driver: &driver{}} }

// Found is the result of getVirtualMachines.
type Found struct {
	VirtualMachines []guest.Listed `pulumi:"virtualMachines"`
}

// Annotate describes the result.
func (f *Found) Annotate(a infer.Annotator) {
	a.Describe(&f.VirtualMachines, "The VMs that match, by ascending id.")
}

// Annotate describes the function.
func (f *GetVirtualMachines) Annotate(a infer.Annotator) {
	a.Describe(f, "Lists the VMs and VM templates that match all the given filters, among those that the login has VM.Audit on.")
}

// Invoke lists the VMs.
func (f *GetVirtualMachines) Invoke(ctx context.Context, req infer.FunctionRequest[guest.Query]) (infer.FunctionResponse[Found], error) {
	found, err := kind.List(ctx, req.Input)
	return infer.FunctionResponse[Found]{Output: Found{found}}, err
}

// Annotate describes the function.
func (f *GetVirtualMachine) Annotate(a infer.Annotator) {
	a.Describe(f, "Describes one VM or VM template, found by id or name. It asks the guest agent once and never waits.")
}

// Invoke describes the VM.
func (f *GetVirtualMachine) Invoke(
	ctx context.Context, req infer.FunctionRequest[guest.Selector],
) (infer.FunctionResponse[guest.Details], error) {
	details, err := kind.Lookup(ctx, &driver{}, req.Input)
	return infer.FunctionResponse[guest.Details]{Output: details}, err
}
