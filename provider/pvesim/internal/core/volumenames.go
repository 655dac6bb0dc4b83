package core

import (
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

// VolumeName is what a volume's name says about it.
type VolumeName struct {
	Content, Format string
	VMID            int
}

var (
	fileImage    = params.Anchored(`(?:\d+/base-\S+/)?(\d+)/[^/\s]+\.(raw|qcow2|vmdk|subvol)`)
	linstorImage = params.Anchored(`pm-[0-9a-f]{8}_(\d+)`)
	lunName      = params.Anchored(`\d+\.\d+\.\d+\.\S+`)
	pbsSnapshot  = params.Anchored(`backup/(vm|ct)/\d+/\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ`)
	ovaMember    = params.Anchored(`import/[^/]+\.ova/[^/]+\.(raw|qcow2|vmdk)`)
	blockImage   = params.Anchored(`(?:base(?:vol)?-\d+-[^/\s]+/)?(vm|base|subvol|basevol)-(\d+)-[^/\s]+`)

	contentNames = map[string]*regexp.Regexp{
		"iso":      params.Anchored(`iso/[^/]+\.(?i:iso|img)`),
		"vztmpl":   params.Anchored(`vztmpl/[^/]+\.tar(?:\.(?:gz|xz|zst|bz2))?`),
		"import":   params.Anchored(`import/[^/]+\.(?:ova|ovf|qcow2|raw|vmdk)`),
		"snippets": params.Anchored(`snippets/[^/]+`),
		"backup":   params.Anchored(`backup/[^/]+\.(?:tgz|(?:tar|vma)(?:\.(?:gz|lzo|zst|bz2))?)`),
	}
	contentDirs = map[string]string{
		"images": "images", "iso": "template/iso", "vztmpl": "template/cache",
		"import": "import", "snippets": "snippets", "backup": "dump",
	}
	archiveFormats = map[string]string{"gz": "tgz", "xz": "txz", "zst": "tzst", "bz2": "tbz2", "tar": "tar"}
	nameKinds      = map[string]string{LVM: "lvm", LINSTOR: "PVE", LVMThin: "lvm", ZFS: "zfs", RBD: "rbd", ISCSI: "iscsi", PBS: "PBS"}
)

// ParseName checks a volume's name against the storage's naming rules.
func (s *Storage) ParseName(name string) (VolumeName, error) {
	if match := linstorImage.FindStringSubmatch(name); match != nil && s.Type == LINSTOR {
		vmid, _ := strconv.Atoi(match[1])
		return VolumeName{Content: "images", Format: "raw", VMID: vmid}, nil
	}
	if match := pbsSnapshot.FindStringSubmatch(name); match != nil && s.Type == PBS {
		return VolumeName{Content: "backup", Format: "pbs-" + match[1]}, nil
	}
	if s.Type == ISCSI && lunName.MatchString(name) {
		return VolumeName{Content: "images", Format: "raw"}, nil
	}
	if !s.IsFileBased() {
		match := blockImage.FindStringSubmatch(name)
		if match == nil || s.Type == PBS || s.Type == ISCSI {
			return VolumeName{}, Errorf("unable to parse %s volume name '%s'", nameKinds[s.Type], name)
		}
		vmid, _ := strconv.Atoi(match[2])
		if strings.HasSuffix(match[1], "vol") {
			return VolumeName{Content: "rootdir", Format: "subvol", VMID: vmid}, nil
		}
		if s.Type == LVM && strings.HasSuffix(name, ".qcow2") {
			return VolumeName{Content: "images", Format: "qcow2", VMID: vmid}, nil
		}
		return VolumeName{Content: "images", Format: "raw", VMID: vmid}, nil
	}
	if match := ovaMember.FindStringSubmatch(name); match != nil {
		return VolumeName{Content: "import", Format: "ova+" + match[1]}, nil
	}
	if match := fileImage.FindStringSubmatch(name); match != nil {
		vmid, _ := strconv.Atoi(match[1])
		return VolumeName{Content: "images", Format: match[2], VMID: vmid}, nil
	}
	content, file, _ := strings.Cut(name, "/")
	if pattern := contentNames[content]; pattern != nil && pattern.MatchString(name) {
		return VolumeName{Content: content, Format: fileFormat(content, file)}, nil
	}
	if _, err := strconv.Atoi(content); err == nil && file != "" {
		return VolumeName{}, Errorf("unable to parse volume filename '%s'", file)
	}
	return VolumeName{}, Errorf("unable to parse directory volume name '%s'", name)
}

func fileFormat(content, file string) string {
	extension := strings.TrimPrefix(path.Ext(file), ".")
	switch content {
	case "iso":
		return "iso"
	case "snippets":
		return "snippet"
	case "vztmpl":
		return archiveFormats[extension]
	}
	return extension
}

// ownName drops the base's name from that of a linked clone.
func (s *Storage) ownName(name string) string {
	if s.Type == PBS {
		return name
	}
	if !s.IsFileBased() {
		return path.Base(name)
	}
	if parts := strings.Split(name, "/"); len(parts) == 4 {
		return parts[2] + "/" + parts[3]
	}
	return name
}

// ContentDir is the directory of a file storage that holds a content type.
func (s *Storage) ContentDir(content string) string {
	if dir, ok := s.ContentDirs[content]; ok {
		return path.Join(s.Path, dir)
	}
	return path.Join(s.Path, contentDirs[content])
}

// PathOf is where a volume of that name is, or would be.
func (s *Storage) PathOf(name string) string {
	name = s.ownName(name)
	switch {
	case s.Type == PBS:
		return "pbs://" + s.Options["username"] + "@" + s.Options["server"] + ":" + s.Options["datastore"] + strings.TrimPrefix(name, "backup")
	case s.Type == ISCSI:
		return "/dev/disk/by-id/" + strings.TrimLeft(name, "0123456789.")
	case s.Type == LINSTOR:
		return "/dev/drbd/by-res/" + name + "/0"
	case s.Type == LVMThin, s.Type == LVM:
		return "/dev/" + s.Options["vgname"] + "/" + name
	case s.Type == RBD:
		return "rbd:" + s.Options["pool"] + "/" + name
	case s.Type == ZFS && strings.Contains(name, "vol-"):
		return "/" + s.Options["pool"] + "/" + name
	case s.Type == ZFS:
		return "/dev/zvol/" + s.Options["pool"] + "/" + name
	}
	if content, file, _ := strings.Cut(name, "/"); contentNames[content] != nil {
		return path.Join(s.ContentDir(content), file)
	}
	return path.Join(s.ContentDir("images"), name)
}

// NameAt finds the storage and volume name that a file at this path on the node has, or would have.
// It covers the content types that are plain files, not disk images.
func (c *Cluster) NameAt(node, file string) (storage *Storage, name string, ok bool) {
	for _, s := range c.Storages {
		if !s.IsFileBased() || !s.On(node) {
			continue
		}
		for content, pattern := range contentNames {
			name := content + "/" + path.Base(file)
			if s.ContentDir(content) == path.Dir(file) && pattern.MatchString(name) {
				return s, name, true
			}
		}
	}
	return nil, "", false
}
