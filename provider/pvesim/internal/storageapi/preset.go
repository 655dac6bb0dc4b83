package storageapi

import (
	"path"
	"slices"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/payload"
)

// presetServer is where the recorded preset pretends to serve presetFiles. Nothing connects to it.
const presetServer = "http://127.0.0.1:8080/"

var (
	blankImage = placeholderFile("blank.qcow2", "qcow2", 196616, 64<<20, "sha256",
		"1b7af784841125887e688254229e282829e17245d0e47fe7280da9b68a30d9e1")

	presetFiles = map[string]*payload.File{
		"blank.qcow2": blankImage,
		"blank.img":   blankImage,
		"guest.qcow2": placeholderFile("guest.qcow2", "qcow2", 16<<20, 32<<20, "sha256",
			"2436f03678134915af81c8d55a7f34bb25ec14aa7cc8e8f2540faea6a2f4c25e"),
		"tiny.iso": placeholderFile("tiny.iso", "raw", 358400, 0, "sha256",
			"c6211724f5d9fa3d1f89c117ba7c714d301cc219f1888932fba4b391f822b852"),
		"tiny.tar.gz": placeholderFile("tiny.tar.gz", "raw", 1067729, 0, "sha512",
			"3f82d05fccf7eebde90652139ab0d55345d2938fdb5566bfbfbf4391d7aed7d3c5e0e8ded91989e345ba643fb2a8e87aaaec8b4188ea8a4a379cd773bf89a933"),
		"blank.qcow2.gz": {Size: 512, Format: "raw", Simulated: true},
		"blank.raw":      payload.Of(make([]byte, 1<<20)),
		"garbage.txt":    payload.Of([]byte("this is not a disk image\n")),
		"user.yaml":      payload.Of([]byte("#cloud-config\nhostname: from-snippet\n")),
		"hook.sh":        payload.Of([]byte("#!/bin/sh\nexit 0\n")),
	}
)

// placeholderFile has the measurements of a real file without its bytes.
func placeholderFile(image, format string, size, virtualSize int64, algorithm, sum string) *payload.File {
	return &payload.File{
		Image: image, Format: format, Size: size, VirtualSize: virtualSize, Simulated: true, Sums: map[string]string{algorithm: sum},
	}
}

func seedFiles(c *core.Cluster) error {
	if c.Preset != core.PresetRecorded {
		return nil
	}
	c.FindBacking = findOnRecordedHost
	local, err := c.Storage("local")
	if err != nil {
		return err
	}
	for _, name := range []string{
		"import/blank.qcow2", "import/guest.qcow2", "iso/tiny.iso", "iso/blank.img", "vztmpl/tiny.tar.gz",
		"snippets/user.yaml", "snippets/hook.sh",
	} {
		v, err := presetFiles[path.Base(name)].Store(local, c.Nodes[0].Name, name)
		if err != nil {
			return err
		}
		if path.Ext(name) == ".sh" {
			v.Meta["mode"] = "0755"
		}
	}
	return nil
}

// findOnRecordedHost knows the thin pool pve/data, the ZFS pool rpool and the directories of the preset. It reaches no server.
func findOnRecordedHost(s *core.Storage) error {
	options := params.Values(s.Options)
	switch s.Type {
	case core.Dir:
		if options.BoolOr("is_mountpoint", options.Has("is_mountpoint")) {
			return core.Errorf("unable to activate storage '%s' - directory is expected to be a mount point but is not mounted: '%s'", s.ID, s.Path)
		}
		creates := options.BoolOr("create-base-path", options.BoolOr("mkdir", true))
		if !creates && !slices.Contains([]string{"/var/lib/vz", "/srv/data", "/srv/data2"}, s.Path) {
			return core.Errorf("unable to activate storage '%s' - directory '%s' does not exist or is unreachable", s.ID, s.Path)
		}
	case core.LVM, core.LVMThin:
		if options["vgname"] != "pve" || options.Or("thinpool", "data") != "data" {
			return core.Errorf("no such logical volume %s/%s", options["vgname"], options["thinpool"])
		}
	case core.ZFS:
		if pool := options["pool"]; pool != "rpool" && pool != "rpool/data" {
			return core.Errorf("could not activate storage '%s', zfs error: cannot import '%s': no such pool available\n", s.ID, pool)
		}
	default:
		return core.Errorf("storage '%s' is not online", s.ID)
	}
	return nil
}
