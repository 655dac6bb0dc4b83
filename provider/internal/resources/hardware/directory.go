package hardware

import (
	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
)

// DirectoryMapping is the resource of that name.
type DirectoryMapping struct {
	section.Resource[DirectoryMappingArgs, DirectoryMappingArgs]
}

// DirectoryMappingArgs are the inputs of a DirectoryMapping.
type DirectoryMappingArgs struct {
	Mapping
	Directories []DirectoryMappingEntry `pulumi:"directories" pve:"map" is:"unordered"`
}

// DirectoryMappingEntry is a directory of a DirectoryMapping.
type DirectoryMappingEntry struct {
	Node string `pulumi:"node" pve:"/node" as:"node"`
	Path string `pulumi:"path" pve:"/path" as:"path"`
}

// Spec implements section.Args.
func (DirectoryMappingArgs) Spec() section.Spec {
	return spec("dir", "directory mapping", "media", nil)
}

// Annotate describes the resource.
func (m *DirectoryMapping) Annotate(a infer.Annotator) {
	a.Describe(m, "A name for a directory on each node, which a VM can mount through virtiofs.")
}

// Annotate describes the inputs.
func (m *DirectoryMappingArgs) Annotate(a infer.Annotator) {
	a.Describe(&m.Directories, "One directory for each node, in any order.")
}

// Annotate describes the fields.
func (d *DirectoryMappingEntry) Annotate(a infer.Annotator) {
	a.Describe(d, "A directory on one node.")
	a.Describe(&d.Node, "The node that has it.")
	a.Describe(&d.Path, "Its absolute path. It must exist.")
}

// Validate implements section.Validator.
func (DirectoryMappingArgs) Validate(v *lifecycle.Validation) {
	validateEntries(v, "directories", true)
}
