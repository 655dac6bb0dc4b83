package storageapi

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/payload"
)

const blockSize = 4096

func contentRoutes(r *api.Router) {
	owner := params.Int().Check(params.VMID)
	r.Add("GET "+onNode+"/content", api.Route{
		Params: params.Schema{"content": params.Format(contentType), "vmid": owner}, Allow: canSee, Handle: listContent,
	})
	r.Add("POST "+onNode+"/content", api.Route{
		Params: params.Schema{
			"filename": params.String().Required(), "vmid": owner.Required(), "size": params.String().Pattern(`\d+[MG]?`).Required(),
			"format": params.Enum("raw", "qcow2", "subvol", "vmdk").Requires("size"),
		},
		Allow: api.Needs(storagePath, "Datastore.AllocateSpace"), Handle: allocate,
	})
	r.Add("GET "+onNode+"/content/{volume...}", api.Route{Handle: readVolume})
	r.Add("PUT "+onNode+"/content/{volume...}", api.Route{
		Params: params.Schema{"notes": params.String(), "protected": params.Bool()}, Handle: updateBackup,
	})
	r.Add("DELETE "+onNode+"/content/{volume...}", api.Route{Params: params.Schema{"delay": params.Int().Range(1, 30)}, Handle: deleteVolume})
}

// checkAccess is the server's rule for who may see a volume.
func checkAccess(r *api.Request, s *core.Storage, name string, parsed core.VolumeName) error {
	onStorage := "/storage/" + s.ID
	switch {
	case r.Can(onStorage, "Datastore.Allocate"):
		return nil
	case parsed.Content == "backup" && core.BackupOwner(name) != 0:
		return r.RequireBackup(s.ID, name)
	case slices.Contains(uploadable, parsed.Content):
		return r.RequireAny(onStorage, "Datastore.AllocateSpace", "Datastore.Audit")
	case parsed.VMID != 0:
		return cmp.Or(r.Require(onStorage, "Datastore.Audit"), r.Require(acl.GuestPath(parsed.VMID), "VM.Config.Disk"))
	}
	return core.Errorf("missing privileges to access %s:%s", s.ID, name)
}

// contentOf goes by a disk's owner: it is rootdir only while a container has that VMID.
func contentOf(c *core.Cluster, v *core.Volume) string {
	if v.VMID == 0 {
		return v.Content
	}
	if owner := c.Guests[v.VMID]; owner != nil && owner.Kind == core.LXC {
		return "rootdir"
	}
	return "images"
}

func listContent(r *api.Request) (any, error) {
	s, err := r.Cluster.StorageOn(r.Node.Name, r.Params["storage"])
	if err != nil {
		return nil, err
	}
	volumes := s.Volumes(r.Node.Name)
	slices.SortStableFunc(volumes, func(a, b *core.Volume) int { return strings.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name)) })
	list := []map[string]any{}
	for _, v := range volumes {
		// The server lists a directory with a glob. That passes over hidden files, which can still be named.
		if strings.HasPrefix(path.Base(v.Name), ".") {
			continue
		}
		content := contentOf(r.Cluster, v)
		// The filter by owner does not apply to snippets and import files.
		ofOther := r.Params.Has("vmid") && r.VMID() != cmp.Or(v.VMID, core.BackupOwner(v.Name)) &&
			content != "snippets" && content != "import"
		if s.Holds(content) && r.Params.Or("content", content) == content && !ofOther &&
			checkAccess(r, s, v.Name, core.VolumeName{Content: content, VMID: v.VMID}) == nil {
			list = append(list, listed(v, content))
		}
	}
	return list, nil
}

func listed(v *core.Volume, content string) map[string]any {
	row := map[string]any{"volid": v.ID(), "content": content, "format": v.Format, "size": v.Size, "ctime": v.Created.Unix()}
	if backup := v.Backup; backup != nil {
		row["vmid"], row["subtype"] = backup.VMID, backup.Kind
		if backup.Notes != "" {
			row["notes"] = backup.Notes
		}
		if backup.Protected {
			row["protected"] = 1
		}
		if backup.KeyFingerprint != "" {
			row["encrypted"] = backup.KeyFingerprint
		}
	}
	if v.VMID == 0 {
		return row
	}
	row["vmid"] = v.VMID
	switch v.Storage.Type {
	case core.LVM, core.LVMThin:
		row["ctime"] = strconv.FormatInt(v.Created.Unix(), 10)
	case core.ZFS, core.RBD, core.LINSTOR:
		delete(row, "ctime")
		row["parent"] = nil
		if v.Base != nil {
			row["parent"] = v.Base.Name + "@__base__"
		}
	default:
		row["used"], row["parent"] = used(v), nil
		if v.Base != nil {
			row["parent"] = "../" + v.Base.Name
		}
	}
	return row
}

// used takes disks to be empty and sparse.
func used(v *core.Volume) int64 {
	if v.VMID != 0 {
		return blockSize
	}
	return (v.Size + blockSize - 1) / blockSize * blockSize
}

// named resolves the volume in the path, which may be written with or without its storage.
func named(r *api.Request) (s *core.Storage, name string, parsed core.VolumeName, err error) {
	name = r.Params["volume"]
	if id, rest, qualified := strings.Cut(name, ":"); qualified {
		if params.StorageID(id) != nil || rest == "" {
			return nil, "", parsed, core.BadParam("volume", "unable to parse volume ID '%s'\n", name)
		}
		if id != r.Params["storage"] {
			return nil, "", parsed, core.BadParam("volume", "storage ID mismatch (%s != %s)\n", id, r.Params["storage"])
		}
		name = rest
	}
	if s, err = r.Cluster.Storage(r.Params["storage"]); err == nil {
		parsed, err = s.ParseName(name)
	}
	return s, name, parsed, err
}

func readVolume(r *api.Request) (any, error) {
	s, name, parsed, err := named(r)
	if err == nil {
		err = checkAccess(r, s, name, parsed)
	}
	if err != nil {
		return nil, err
	}
	v := s.Volume(r.Node.Name, name)
	if v == nil {
		return nil, core.Errorf("volume_size_info on '%s:%s' failed - no format", s.ID, name)
	}
	size, format := v.Size, v.Format
	if v.VMID == 0 {
		if v.Content != "import" && s.Type != core.PBS {
			format = "raw"
		}
		size = payload.OfVolume(v).SizeAs(format)
	}
	if size == 0 && format != "subvol" {
		return nil, core.Errorf("volume '%s' has size zero", v.ID())
	}
	answer := map[string]any{"path": v.Path(), "size": size, "used": used(v), "format": format}
	if v.Backup != nil {
		answer["protected"] = params.Flag(v.Backup.Protected)
		if v.Backup.Notes != "" {
			answer["notes"] = v.Backup.Notes
		}
	}
	return answer, nil
}

func updateBackup(r *api.Request) (any, error) {
	s, name, parsed, err := named(r)
	if err == nil {
		err = checkAccess(r, s, name, parsed)
	}
	if err != nil {
		return nil, err
	}
	v := s.Volume(r.Node.Name, name)
	if v == nil || v.Backup == nil {
		return nil, core.Errorf("only backups can have notes")
	}
	if r.Params.Bool("protected") && !v.Backup.Protected {
		if err := r.CheckProtectable(s, v.Backup.Kind, v.Backup.VMID); err != nil {
			return nil, err
		}
	}
	v.Backup.Notes, v.Backup.Protected = r.Params.Or("notes", v.Backup.Notes), r.Params.BoolOr("protected", v.Backup.Protected)
	return nil, nil
}

func deleteVolume(r *api.Request) (any, error) {
	s, name, parsed, err := named(r)
	if err == nil && core.BackupOwner(name) != 0 {
		err = r.RequireBackup(s.ID, name)
	} else if err == nil {
		err = r.Require("/storage/"+s.ID, "Datastore.Allocate")
	}
	if err != nil {
		return nil, err
	}
	id := s.ID
	if owner := cmp.Or(parsed.VMID, core.BackupOwner(name)); owner != 0 {
		id = fmt.Sprintf("%d@%s", owner, s.ID)
	}
	upid := r.Fork("imgdel", id, func(t *core.Task) error { return free(t, s, name) })
	if !r.Params.Has("delay") {
		return upid, nil
	}
	task := r.Cluster.Task(string(upid))
	if ended, err := r.WaitFor(task.Done(), time.Duration(r.Params.Int("delay"))*time.Second); err != nil || !ended {
		return upid, err
	}
	if !task.Succeeded() {
		return nil, core.Errorf("%s", task.ExitStatus)
	}
	return nil, nil
}

// free does not ask whether a guest uses the volume.
func free(t *core.Task, s *core.Storage, name string) error {
	if _, err := t.Cluster.StorageOn(t.Node.Name, s.ID); err != nil {
		return err
	}
	if err := t.Work(); err != nil {
		return err
	}
	switch v := s.Volume(t.Node.Name, name); {
	case v != nil && v.Backup != nil && v.Backup.Protected:
		return core.Errorf("cannot remove protected volume '%s' on '%s'", name, s.ID)
	case v != nil:
		if err := t.Free(v); err != nil {
			return err
		}
	case s.IsFileBased():
		t.Logf("disk image '%s' does not exist", s.PathOf(name))
	case s.Type == core.RBD:
		return core.Errorf("rbd error: rbd: error opening image %s: (2) No such file or directory", name)
	}
	t.Logf("Removed volume '%s:%s'", s.ID, name)
	return nil
}

func allocate(r *api.Request) (any, error) {
	name, format := r.Params["filename"], r.Params["format"]
	if extension := strings.TrimPrefix(path.Ext(name), "."); slices.Contains([]string{"raw", "qcow2", "vmdk"}, extension) {
		if format != "" && format != extension {
			return nil, core.BadParam("format", "different storage formats (%s != %s)", format, extension)
		}
		format = extension
	}
	s, err := r.Cluster.StorageOn(r.Node.Name, r.Params["storage"])
	if err != nil {
		return nil, err
	}
	image := core.Image{VMID: r.VMID(), Format: cmp.Or(format, s.DefaultFormat()), Size: bytesOf(r.Params["size"])}
	if image.Name, err = stemOf(s, name, image); err != nil {
		return nil, err
	}
	v, err := r.Allocate(s, image)
	if err != nil {
		return nil, rewordNameClash(s, name, err)
	}
	return v.ID(), nil
}

// bytesOf reads a size whose unit is KiB unless it ends in M or G.
func bytesOf(size string) int64 {
	n, _ := strconv.ParseInt(strings.TrimRight(size, "MG"), 10, 64)
	return n << (20 + 10*strings.IndexByte("MG", size[len(size)-1]))
}

// stemOf checks the name asked for, and returns it without an extension.
func stemOf(s *core.Storage, name string, image core.Image) (string, error) {
	if name == "" || !slices.Contains(s.Formats(), image.Format) {
		return "", nil
	}
	if !s.IsFileBased() {
		prefix := fmt.Sprintf("vm-%d-", image.VMID)
		if image.Format == "subvol" {
			prefix = fmt.Sprintf("subvol-%d-", image.VMID)
		}
		if !strings.HasPrefix(name, prefix) {
			return "", core.Errorf("illegal name '%s' - should be '%s*'", name, prefix)
		}
		return strings.TrimSuffix(name, ".qcow2"), nil
	}
	parsed, err := s.ParseName(fmt.Sprintf("%d/%s", image.VMID, name))
	switch {
	case err != nil:
		return "", err
	case parsed.Format != image.Format:
		return "", core.Errorf("illegal name '%s' - wrong extension for format ('%s != '%s')", name, parsed.Format, image.Format)
	case image.Format == "subvol" && image.Size != 0:
		return "", core.Errorf("storage does not support subvol quotas")
	}
	return strings.TrimSuffix(name, "."+image.Format), nil
}

// rewordNameClash rewords a name clash, which on block storage is reported by the storage's own tool.
func rewordNameClash(s *core.Storage, name string, err error) error {
	if !strings.HasSuffix(err.Error(), "already exists") {
		return err
	}
	switch s.Type {
	case core.LVM, core.LVMThin:
		return core.Errorf(`lvcreate '%[1]s/%[2]s' error:   Logical Volume "%[2]s" already exists in volume group "%[1]s"`,
			s.Options["vgname"], name)
	case core.ZFS:
		return core.Errorf("zfs error: cannot create '%s/%s': dataset already exists", s.Options["pool"], name)
	case core.RBD:
		return core.Errorf("rbd create '%s' error: rbd: create error: (17) File exists", name)
	}
	return err
}
