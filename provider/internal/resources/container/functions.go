package container

import (
	"context"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest"
)

// GetContainers is the function that lists containers.
type GetContainers struct{}

// GetContainer is the function that describes one container.
type GetContainer struct{}

// Functions returns the functions for one provider.
func Functions() []infer.InferredFunction {
	return []infer.InferredFunction{infer.Function(&GetContainers{}), infer.Function(&GetContainer{})}
}

// Finder returns what looks at containers that no resource manages.
func Finder() guest.Finder { return guest.Finder{Kind: kind, Driver: driver{}} }

// Found is the result of getContainers.
type Found struct {
	Containers []guest.Listed `pulumi:"containers"`
}

// Annotate describes the result.
func (f *Found) Annotate(a infer.Annotator) {
	a.Describe(&f.Containers, "The containers that match, by ascending id.")
}

// Annotate describes the function.
func (f *GetContainers) Annotate(a infer.Annotator) {
	a.Describe(f, "Lists the containers, templates among them, that match all the given filters and that the login has VM.Audit on.")
}

// Invoke lists the containers.
func (f *GetContainers) Invoke(ctx context.Context, req infer.FunctionRequest[guest.Query]) (infer.FunctionResponse[Found], error) {
	found, err := kind.List(ctx, req.Input)
	return infer.FunctionResponse[Found]{Output: Found{found}}, err
}

// Annotate describes the function.
func (f *GetContainer) Annotate(a infer.Annotator) {
	a.Describe(f, "Describes one container, found by id or hostname. It never waits.")
}

// Invoke describes the container.
func (f *GetContainer) Invoke(
	ctx context.Context, req infer.FunctionRequest[guest.Selector],
) (infer.FunctionResponse[guest.Details], error) {
	details, err := kind.Lookup(ctx, driver{}, req.Input)
	return infer.FunctionResponse[guest.Details]{Output: details}, err
}
