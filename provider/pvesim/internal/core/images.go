package core

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// AllocationStep is the name under which Timing.Tasks sets how long the storage lock is held for each volume.
const AllocationStep = "allocate"

// Image describes a disk to allocate.
type Image struct {
	VMID int
	// Format is the storage's default if empty. A container's volume on ZFS is a subvol.
	Format string
	Size   int64
	// Name, such as vm-100-cloudinit, is without folder or extension. Empty picks the next free disk number.
	Name string
	// Content is images if empty, or rootdir.
	Content string
}

// Allocate makes a disk under the storage's lock, on the process's node.
func (p *Proc) Allocate(s *Storage, image Image) (volume *Volume, err error) {
	err = p.withStorageLock(s, func() error {
		volume, err = s.AddImage(p.Node.Name, image)
		return err
	})
	return volume, err
}

// AddImage makes a disk without taking the lock.
func (s *Storage) AddImage(node string, image Image) (*Volume, error) {
	if s.Type == ISCSI || s.Type == PBS {
		return nil, Errorf("can't allocate space in %s storage", s.Type)
	}
	image.Format = cmp.Or(image.Format, s.DefaultFormat())
	if !slices.Contains(s.Formats(), image.Format) {
		return nil, Errorf("unsupported format '%s'", image.Format)
	}
	if image.Name == "" {
		image.Name = s.freeDiskName(node, image)
	}
	name := s.imageName(image.VMID, image.Name, image.Format)
	if s.Volume(node, name) != nil {
		return nil, Errorf("disk image '%s' already exists", s.PathOf(name))
	}
	return s.Put(node, &Volume{
		Name: name, Content: cmp.Or(image.Content, "images"), Format: image.Format,
		Size: s.RoundUp(image.Size), VMID: image.VMID, DataID: rand.Text(),
	}), nil
}

func (s *Storage) imageName(vmid int, stem, format string) string {
	if s.IsFileBased() {
		return fmt.Sprintf("%d/%s.%s", vmid, stem, format)
	}
	if format == "qcow2" {
		return stem + ".qcow2"
	}
	return stem
}

func (s *Storage) freeDiskName(node string, image Image) string {
	if s.Type == LINSTOR {
		return fmt.Sprintf("pm-%s_%d", Digest(rand.Text())[:8], image.VMID)
	}
	taken := func(number int) bool {
		for _, prefix := range []string{"vm", "base", "subvol", "basevol"} {
			stem := fmt.Sprintf("%s-%d-disk-%d", prefix, image.VMID, number)
			for _, format := range s.Formats() {
				if s.Volume(node, s.imageName(image.VMID, stem, format)) != nil {
					return true
				}
			}
		}
		return false
	}
	number := 0
	for taken(number) {
		number++
	}
	if image.Format == "subvol" {
		return fmt.Sprintf("subvol-%d-disk-%d", image.VMID, number)
	}
	return fmt.Sprintf("vm-%d-disk-%d", image.VMID, number)
}

// CopyFrom gives the volume the content of another.
func (v *Volume) CopyFrom(source *Volume) { v.Data, v.Meta = source.Data, maps.Clone(source.Meta) }

// MoveFrom makes the volume the new home of the data of another.
func (v *Volume) MoveFrom(source *Volume) {
	v.CopyFrom(source)
	v.DataID = source.DataID
}

// LinkedClone makes a disk for vmid that is backed by a template's volume, or by what Volume.At returns for a snapshot.
func (p *Proc) LinkedClone(base *Volume, vmid int) (clone *Volume, err error) {
	s, image := base.Storage, Image{VMID: vmid, Format: base.Format, Size: base.Size, Content: base.Content}
	if s.IsFileBased() {
		image.Format = "qcow2"
	}
	if clone, err = p.Allocate(s, image); err != nil {
		return nil, err
	}
	clone.CopyFrom(base)
	// A thin snapshot does not depend on its origin, so its name does not mention it.
	if s.Type != LVMThin && base.IsBase() {
		clone.Name, clone.Base = base.Name+"/"+clone.Name, base
	}
	return clone, nil
}

// MakeBase renames a disk as that of a template, if its storage has such a thing.
func (v *Volume) MakeBase() {
	if v.IsBase() || !v.Storage.HasTemplates() {
		return
	}
	v.Remove()
	folder, file := path.Split(v.Storage.ownName(v.Name))
	prefix, rest, _ := strings.Cut(file, "-")
	if prefix == "subvol" {
		v.Name = folder + "basevol-" + rest
	} else {
		v.Name = folder + "base-" + rest
	}
	v.Storage.Put(v.Node, v)
}

// Free destroys a volume under the storage's lock.
func (p *Proc) Free(v *Volume) error {
	return p.withStorageLock(v.Storage, func() error {
		if v.HasClones() {
			return Errorf("base volume '%s' is still in use by linked clones", v.Name)
		}
		v.Remove()
		return nil
	})
}

func (p *Proc) withStorageLock(s *Storage, fn func() error) error {
	// A stopped task must still be able to clean up after itself.
	uninterrupted := p.Cluster.NewProc(p.Node, p.User)
	unlock, err := uninterrupted.LockStorage(s)
	if err != nil {
		return err
	}
	defer unlock()
	if err := uninterrupted.Sleep(p.Cluster.Timing.Tasks[AllocationStep]); err != nil {
		return err
	}
	return fn()
}
