package storage

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi-go-provider/infer"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// FileType is a content type whose volumes are plain files.
type FileType string

// The types of file.
const (
	ISO      FileType = "iso"
	Template FileType = "vztmpl"
	Import   FileType = "import"
	Snippets FileType = "snippets"
)

// Values lists the enum's members.
func (FileType) Values() []infer.EnumValue[FileType] {
	return lifecycle.Enum(ISO, Template, Import, Snippets)
}

const (
	// Proxmox adds a suffix to a name while it downloads, and the whole must fit in 255 bytes.
	maxFileNameLength = 230
	maxSlugLength     = 40
)

var (
	unsafeCharacters = regexp.MustCompile(`[^a-zA-Z0-9_.-]`)
	notInSlug        = regexp.MustCompile(`[^a-z0-9]+`)

	extensions = map[FileType][]string{
		ISO:      {".iso", ".img"},
		Template: {".tar.gz", ".tar.xz", ".tar.zst", ".tar.bz2", ".tar"},
		Import:   {".qcow2", ".raw", ".vmdk", ".ova"},
	}
	shortExtensions = map[string]string{".tgz": ".tar.gz", ".txz": ".tar.xz", ".tzst": ".tar.zst", ".tbz2": ".tar.bz2"}
)

// safeFileName changes a name as Proxmox would, and so that the file is neither hidden nor taken for an option.
func safeFileName(name string) string {
	return strings.TrimLeft(unsafeCharacters.ReplaceAllString(name, "_"), ".-")
}

func hasExtension(name string, contentType FileType) bool {
	if contentType == ISO {
		name = strings.ToLower(name)
	}
	return slices.ContainsFunc(extensions[contentType], func(e string) bool { return len(name) > len(e) && strings.HasSuffix(name, e) })
}

// typeOf guesses the content type from a file's name. Cloud images are published as .img, so that is a disk image.
func typeOf(name string) FileType {
	for _, contentType := range []FileType{Import, Template, ISO} {
		if hasExtension(storedName(name, contentType, ".qcow2"), contentType) {
			return contentType
		}
	}
	return ""
}

// storedName gives a published file the extension that Proxmox wants. imgMeans is what .img stands for in a disk image.
func storedName(name string, contentType FileType, imgMeans string) string {
	name = safeFileName(name)
	dot := strings.LastIndex(name, ".")
	if dot < 0 {
		return name
	}
	stem, extension := name[:dot], strings.ToLower(name[dot:])
	switch {
	case contentType == Import && extension == ".img":
		return stem + imgMeans
	case contentType == Import:
		return stem + extension
	case contentType == Template && shortExtensions[extension] != "":
		return stem + shortExtensions[extension]
	}
	return name
}

func checkFileName(name string, contentType FileType) error {
	safe := safeFileName(name)
	switch {
	case name == "" || len(name) > maxFileNameLength:
		return fmt.Errorf("a file name has 1 to %d characters", maxFileNameLength)
	case name != safe:
		return fmt.Errorf("%q is not accepted: use letters, digits, _, . and -, start with none of the last two, and give no directory; "+
			"for example %q", name, safe)
	case contentType != Snippets && contentType != "" && !hasExtension(name, contentType):
		return fmt.Errorf("%q is not accepted: the name of %s content ends in %s", name, contentType, strings.Join(extensions[contentType], ", "))
	}
	return nil
}

// uniqueName is the same in every run, and differs between resources, stacks and projects.
func uniqueName(urn resource.URN) string {
	slug := notInSlug.ReplaceAllString(strings.ToLower(urn.Name()), "-")
	sum := sha256.Sum256([]byte(urn))
	return strings.Trim(slug[:min(len(slug), maxSlugLength)]+"-"+hex.EncodeToString(sum[:4]), "-")
}

func validatePlace(v *lifecycle.Validation, node, storage string) {
	if v.Inputs.Has("node") && v.Inputs.Known("node") && !settings.NodeName.Match(node) {
		v.Fail("node", "%q is not a node name; give its short host name, such as \"pve1\"", node)
	}
	if v.Inputs.Known("storage") && !settings.StorageID.Match(storage) {
		v.Fail("storage", "%q is not a storage id; give a name such as \"local\"", storage)
	}
}

func allKnown(inputs lifecycle.Tree, keys ...string) bool {
	return !slices.ContainsFunc(keys, func(key string) bool { return !inputs.Known(key) })
}

func valueOf[T any](optional *T) (value T) {
	if optional != nil {
		value = *optional
	}
	return value
}
