package storageapi

import (
	"path"
	"regexp"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/payload"
)

var (
	uploadable = []string{"iso", "vztmpl", "import"}

	fileParams = params.Schema{
		"content":            params.Enum(uploadable...).Required(),
		"filename":           params.String().MaxLen(255).Required(),
		"checksum":           params.String().Requires("checksum-algorithm"),
		"checksum-algorithm": params.Enum("md5", "sha1", "sha224", "sha256", "sha384", "sha512").Requires("checksum"),
	}

	directoryPart   = regexp.MustCompile(`^.*[/\\]`)
	unsafeCharacter = regexp.MustCompile(`[^a-zA-Z0-9_.-]`)
	isoName         = params.Anchored(`.+\.(?i:iso|img)`)
	templateName    = params.Anchored(`.+\.tar\.(?:gz|xz|zst|bz2)`)
	importName      = params.Anchored(`.+\.(?:ova|qcow2|raw|vmdk)`)
)

func normalize(fileName string) string {
	return unsafeCharacter.ReplaceAllString(directoryPart.ReplaceAllString(strings.TrimSuffix(fileName, "\n"), ""), "_")
}

// volumeName turns the name that a client gave into one such as iso/x.iso.
func volumeName(version core.Version, content, fileName string) (string, error) {
	fileName = normalize(fileName)
	plainTar := version.AtLeast(9, 1) && len(fileName) > len(".tar") && strings.HasSuffix(fileName, ".tar")
	switch {
	case content == "import" && !importName.MatchString(fileName):
		return "", core.BadParam("filename", "invalid filename or wrong extension")
	case content == "iso" && !isoName.MatchString(fileName), content == "vztmpl" && !templateName.MatchString(fileName) && !plainTar:
		return "", core.BadParam("filename", "wrong file extension")
	}
	return content + "/" + fileName, nil
}

// verifyChecksum does nothing if the request has no checksum.
func verifyChecksum(t *core.Task, file *payload.File, request params.Values) error {
	if !request.Has("checksum") {
		return nil
	}
	if err := compareChecksum(file, request); err != nil {
		t.Logf("calculating checksum...")
		return err
	}
	t.Logf("calculating checksum...OK, checksum verified")
	return nil
}

func compareChecksum(file *payload.File, request params.Values) error {
	if got := file.Sum(request["checksum-algorithm"]); !strings.EqualFold(got, request["checksum"]) {
		return core.Errorf("checksum mismatch: got '%s' != expect '%s'", got, request["checksum"])
	}
	return nil
}

// verifyImage opens a file, lying at the temporary path, as what its volume name declares it to be.
func verifyImage(t *core.Task, file *payload.File, name, temporary string) error {
	content, format := path.Dir(name), strings.TrimPrefix(path.Ext(name), ".")
	switch {
	case content == "vztmpl", content == "import" && format == "raw":
		return nil
	case content == "import" && format == "ova":
		if file.Format != format {
			return core.Errorf("ova archive has no .ovf file inside")
		}
	case content == "import" && file.Format != format:
		t.Logf("command '/usr/bin/qemu-img info '--output=json' %s -f %s' failed: exit code 1", temporary, format)
		if format == "vmdk" {
			return core.Errorf("qemu-img: Could not open '%s': invalid VMDK image descriptor", temporary)
		}
		return core.Errorf("qemu-img: Could not open '%s': Image is not in %s format", temporary, format)
	case file.HasBacking:
		return core.Errorf("backing file not allowed for untrusted image '%s'!", temporary)
	}
	return nil
}
