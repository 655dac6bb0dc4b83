package lxcapi

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/hostapi"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

const volumeMount = "volume"

func isMount(key string) bool { return key == "rootfs" || family(key) == "mp" }

// slots lists the keys of the given families that a configuration has, family by family and by number.
func slots(config params.Values, families ...string) []string {
	keys := slices.DeleteFunc(sortedKeys(config), func(key string) bool { return !slices.Contains(families, family(key)) })
	slices.SortStableFunc(keys, func(a, b string) int {
		return slices.Compare([]int{slices.Index(families, family(a)), len(a)}, []int{slices.Index(families, family(b)), len(b)})
	})
	return keys
}

func mounts(config params.Values) []string { return slots(config, "rootfs", "mp") }

func sourceOf(config params.Values, key string) string { return options(key, config[key])["volume"] }

func mountType(source string) string {
	switch {
	case strings.HasPrefix(source, "/dev/"):
		return "device"
	case strings.HasPrefix(source, "/"):
		return "bind"
	}
	return volumeMount
}

var newDiskText = regexp.MustCompile(`^([^:\s]+):(\d+(?:\.\d+)?)$`)

// newDisk reads storage:GiB.
func newDisk(source string) (storage string, bytes int64, ok bool) {
	parts := newDiskText.FindStringSubmatch(source)
	if parts == nil {
		return "", 0, false
	}
	gibibytes, _ := strconv.ParseFloat(parts[2], 64)
	return parts[1], int64(gibibytes*1024) << 20, true
}

func storageOf(c *core.Cluster, node, volumeID string) (*core.Storage, error) {
	if err := checkVolumeID(volumeID); err != nil {
		return nil, err
	}
	id, _, _ := strings.Cut(volumeID, ":")
	return c.StorageOn(node, id)
}

// imageFor describes a container's volume: a subvolume on ZFS and for size 0 in a directory, else a raw image.
func imageFor(storage *core.Storage, vmid int, bytes int64) core.Image {
	image := core.Image{VMID: vmid, Size: bytes, Content: "rootdir", Format: "raw"}
	if storage.Type == core.ZFS || storage.IsFileBased() && bytes == 0 {
		image.Format = "subvol"
	}
	return image
}

func allocate(p *core.Proc, storageID string, vmid int, bytes int64) (*core.Volume, error) {
	storage, err := p.Cluster.StorageOn(p.Node.Name, storageID)
	if err != nil {
		return nil, err
	}
	if !storage.Holds("rootdir") {
		return nil, core.Errorf("content type 'rootdir' is not available or configured on storage '%s'", storageID)
	}
	if bytes == 0 && imageFor(storage, vmid, bytes).Format != "subvol" {
		return nil, core.Errorf("unable to create a volume of size zero on storage '%s'", storageID)
	}
	return p.Allocate(storage, imageFor(storage, vmid, bytes))
}

// allocateMount allocates the volume of a mount that asks for a new one. It returns that volume, if any, and the mount as stored.
func allocateMount(p *core.Proc, vmid int, key, value string) (*core.Volume, string, error) {
	mount := options(key, value)
	storage, bytes, isNew := newDisk(mount["volume"])
	if !isNew {
		return nil, printOptions(key, mount), nil
	}
	volume, err := allocate(p, storage, vmid, bytes)
	if err != nil {
		return nil, "", err
	}
	mount["volume"], mount["size"] = volume.ID(), params.FormatSize(bytes)
	return volume, printOptions(key, mount), nil
}

func repoint(config params.Values, key string, volume *core.Volume) {
	mount := options(key, config[key])
	mount["volume"] = volume.ID()
	config[key] = printOptions(key, mount)
}

func logFormatting(t *core.Task, volume *core.Volume) {
	if volume.Storage.IsFileBased() && volume.Format == "raw" {
		t.Logf("Formatting '%s', fmt=raw size=%d preallocation=off", volume.Path(), volume.Size)
	}
	if volume.Format == "raw" {
		t.Logf("Creating filesystem with %d 4k blocks and %d inodes", volume.Size>>12, volume.Size>>14)
	}
}

// freeAll cleans up after a failure, where a second error could only be logged.
func freeAll(t *core.Task, volumes []*core.Volume) {
	for _, volume := range volumes {
		if err := t.Free(volume); err != nil {
			t.Logf("%v", err)
		}
	}
}

// freeOwn destroys a volume if it exists and belongs to the container.
func freeOwn(p *core.Proc, vmid int, source string) error {
	if mountType(source) != volumeMount {
		return nil
	}
	if _, err := storageOf(p.Cluster, p.Node.Name, source); err != nil {
		return err
	}
	if volume, _ := p.Cluster.Volume(p.Node.Name, source); volume != nil && volume.VMID == vmid {
		return p.Free(volume)
	}
	return nil
}

func uses(config params.Values, volumeID string) bool {
	return slices.ContainsFunc(mounts(config), func(key string) bool { return sourceOf(config, key) == volumeID })
}

// keepUnused records a detached volume in the first free unused slot.
func keepUnused(config params.Values, source string) {
	known := slices.ContainsFunc(slots(config, "unused"), func(key string) bool { return config[key] == source })
	for i := 0; source != "" && mountType(source) == volumeMount && !known; i++ {
		if key := fmt.Sprintf("unused%d", i); !config.Has(key) {
			config[key], known = source, true
		}
	}
}

// checkMountable fails if the source of a mount is not there.
func checkMountable(c *core.Cluster, node, source string) error {
	if mountType(source) == volumeMount {
		_, err := c.Volume(node, source)
		return err
	}
	if !hostapi.HasPath(c, source) {
		return core.Errorf("directory '%s' does not exist", source)
	}
	return nil
}
