package core

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

// Backup is the content of a guest's archive.
type Backup struct {
	Kind     string
	VMID     int
	Config   params.Values
	RawLines [][2]string
	Firewall *Firewall
	// ConfigFile is the configuration as text.
	ConfigFile string
	// KeyFingerprint names the key that the backup is encrypted with, if any.
	KeyFingerprint string
	// Disks holds, by slot, a copy of each volume that the backup includes.
	Disks     map[string]*Volume
	Notes     string
	Protected bool
}

// DiskBytes is the size of all disks in the backup.
func (b *Backup) DiskBytes() (total int64) {
	for _, disk := range b.Disks {
		total += disk.Size
	}
	return total
}

var archiveName = regexp.MustCompile(`^backup/(?:vzdump-qemu-|vzdump-lxc-|vm/|ct/)(\d+)[-/]`)

// BackupOwner returns the VMID in the name of a backup, or 0.
func BackupOwner(name string) (vmid int) {
	if match := archiveName.FindStringSubmatch(name); match != nil {
		vmid, _ = strconv.Atoi(match[1])
	}
	return vmid
}

// RequireBackup fails unless the caller may read a backup, which takes a privilege on the guest that it was made of.
func (p *Proc) RequireBackup(storage, name string) error {
	return cmp.Or(p.Require("/storage/"+storage, "Datastore.AllocateSpace"), p.Require(acl.GuestPath(BackupOwner(name)), "VM.Backup"))
}

// CheckOverwritable fails unless a restore may use the VMID: it is free, or with force, a stopped guest of this kind and node has it.
func (p *Proc) CheckOverwritable(kind string, vmid int, force bool) error {
	g, err := p.Guest(kind, vmid)
	switch {
	case err != nil || !force:
		return p.Cluster.CheckUnused(vmid)
	case g.Config.Bool("protection"):
		return Errorf("can't overwrite %s %d - protection mode enabled", g.Label(), vmid)
	case g.Running:
		return Errorf("%s %d is running", g.Label(), vmid)
	}
	return g.CheckLock()
}

// MayOverwrite reports whether VM.Backup, in place of VM.Allocate, lets the caller restore over an existing guest.
func (p *Proc) MayOverwrite(kind string, vmid int, force bool) bool {
	_, missing := p.Guest(kind, vmid)
	return force && missing == nil && p.Can(acl.GuestPath(vmid), "VM.Backup")
}

// Backups lists a storage's backups, newest first. An empty kind or a VMID of 0 stands for any.
func (s *Storage) Backups(node, kind string, vmid int) []*Volume {
	backups := slices.DeleteFunc(s.Volumes(node), func(v *Volume) bool {
		return v.Backup == nil || cmp.Or(kind, v.Backup.Kind) != v.Backup.Kind || cmp.Or(vmid, v.Backup.VMID) != v.Backup.VMID
	})
	slices.SortStableFunc(backups, func(a, b *Volume) int { return b.Created.Compare(a.Created) })
	return backups
}

// CheckProtectable fails if a guest has as many protected backups on the storage as the caller may have.
func (p *Proc) CheckProtectable(s *Storage, kind string, vmid int) error {
	limit := 5
	if p.Can("/storage/"+s.ID, "Datastore.Allocate") {
		limit = -1
	}
	limit = params.Values(s.Options).IntOr("max-protected-backups", limit)
	protected := slices.DeleteFunc(s.Backups(p.Node.Name, kind, vmid), func(v *Volume) bool { return !v.Backup.Protected })
	if limit >= 0 && len(protected) >= limit {
		return Errorf("The number of protected backups per guest is limited to %d on storage '%s'", limit, s.ID)
	}
	return nil
}

// CheckKey fails if the backup is encrypted, and its storage no longer has that key.
func (v *Volume) CheckKey() error {
	switch needed, present := v.Backup.KeyFingerprint, v.Storage.Options["encryption-key"]; {
	case needed == "" || needed == present:
		return nil
	case present == "":
		return Errorf("proxmox-backup-client failed: Error: missing key - manifest was created with key %s", needed)
	default:
		return Errorf("proxmox-backup-client failed: Error: wrong key - manifest's key %s does not match provided key %s", needed, present)
	}
}
