package storageapi

import (
	"crypto/sha1"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

const (
	newCapacity = 16 << 40
	volumeChain = "snapshot-as-volume-chain"
)

// kind is what a type of storage needs and can do.
type kind struct {
	fixed, optional         []string
	content, defaultContent []string
	shared                  bool
}

var (
	diskContent = []string{"images", "rootdir"}
	fileContent = []string{"vztmpl", "iso", "backup", "snippets", "import"}
	anyContent  = slices.Concat(diskContent, fileContent)
	commonKeys  = []string{"content", "nodes", "disable", "bwlimit"}
	fileKeys    = []string{"content-dirs", "create-base-path", "create-subdirs", "mkdir", "prune-backups", "max-protected-backups"}
	imageKeys   = []string{"format", "preallocation"}

	kinds = map[string]kind{
		core.Dir: {
			fixed: []string{"path"}, optional: slices.Concat(fileKeys, imageKeys, []string{"shared", "is_mountpoint"}),
			content: append([]string{"none"}, anyContent...), defaultContent: diskContent,
		},
		core.NFS: {
			fixed: []string{"path", "server", "export"}, optional: slices.Concat(fileKeys, imageKeys, []string{"options"}),
			content: anyContent, defaultContent: []string{"images"}, shared: true,
		},
		core.CIFS: {
			fixed:    []string{"path", "server", "share"},
			optional: slices.Concat(fileKeys, imageKeys, []string{"options", "username", "password", "domain", "smbversion", "subdir"}),
			content:  anyContent, defaultContent: []string{"images"}, shared: true,
		},
		"cephfs": {
			fixed: []string{"path"}, optional: slices.Concat(fileKeys, []string{"monhost", "username", "keyring", "subdir", "fuse", "fs-name"}),
			content: fileContent, defaultContent: []string{"backup"}, shared: true,
		},
		core.LVM: {
			fixed: []string{"vgname"}, optional: []string{"shared", volumeChain}, content: diskContent, defaultContent: []string{"images"},
		},
		core.LINSTOR: {optional: []string{"resourcegroup"}, content: diskContent, defaultContent: diskContent, shared: true},
		core.LVMThin: {fixed: []string{"vgname", "thinpool"}, content: diskContent, defaultContent: diskContent},
		core.ZFS: {
			fixed: []string{"pool"}, optional: []string{"blocksize", "sparse", "mountpoint"},
			content: diskContent, defaultContent: diskContent,
		},
		core.RBD: {
			optional: []string{"pool", "data-pool", "namespace", "monhost", "username", "keyring", "krbd"},
			content:  diskContent, defaultContent: []string{"images"}, shared: true,
		},
	}
	storageTypes = params.Enum(
		"btrfs", "cephfs", "cifs", "dir", "esxi", "iscsi", "iscsidirect", "lvm", "lvmthin", "nfs", "pbs", "rbd", "zfs", "zfspool")

	changeableKeys = texts(
		"blocksize", "bwlimit", "content-dirs", "data-pool", "domain", "format", "fs-name", "is_mountpoint", "keyring", "monhost", "mountpoint",
		"namespace", "options", "password", "pool", "preallocation", "prune-backups", "server", "smbversion", "subdir", "username",
	).With(params.Schema{
		"content": params.ListOf(contentType), "nodes": params.ListOf(params.NodeName), "max-protected-backups": params.Int().Min(-1),
		"create-base-path": params.Bool(), "create-subdirs": params.Bool(), "disable": params.Bool(), "fuse": params.Bool(),
		"krbd": params.Bool(), "mkdir": params.Bool(), "shared": params.Bool(), "sparse": params.Bool(), volumeChain: params.Bool(),
	})
)

func texts(keys ...string) params.Schema {
	schema := params.Schema{}
	for _, key := range keys {
		schema[key] = params.String()
	}
	return schema
}

func configRoutes(r *api.Router) {
	changeable := changeableKeys.With()
	if !r.Version.AtLeast(9, 0) {
		delete(changeable, volumeChain)
	}
	canChange := api.Needs("/storage", "Datastore.Allocate")
	r.Add("GET /storage", api.Route{Params: params.Schema{"type": storageTypes}, Handle: listConfigs})
	r.Add("POST /storage", api.Route{
		Params: changeable.With(texts("path", "export", "share", "vgname", "thinpool"), params.Schema{
			"storage": params.Format(params.StorageID).Required(), "type": storageTypes.Required(),
		}),
		Allow: canChange, Handle: failingAs("create", createStorage),
	})
	r.Add("GET "+storagePath, api.Route{Allow: api.Needs(storagePath, "Datastore.Allocate"), Handle: readConfig})
	r.Add("PUT "+storagePath, api.Route{
		Params: changeable.With(params.Schema{"digest": params.Digest, "delete": params.ListOf(params.ConfigID)}),
		Allow:  canChange, Handle: failingAs("update", updateStorage),
	})
	r.Add("DELETE "+storagePath, api.Route{Allow: canChange, Handle: failingAs("delete", deleteStorage)})
}

func failingAs(verb string, handle api.Handler) api.Handler {
	return func(r *api.Request) (any, error) {
		data, err := handle(r)
		if err != nil {
			return nil, core.Errorf("%s storage failed: %v", verb, err)
		}
		return data, nil
	}
}

// entry is the storage's section of storage.cfg.
func entry(s *core.Storage) map[string]any {
	section := map[string]any{"storage": s.ID, "type": s.Type, "content": strings.Join(s.Content, ",")}
	for key, value := range s.Options {
		section[key] = changeableKeys[key].Typed(value)
	}
	// Proxmox turns content and nodes back into text, but not this.
	if len(s.ContentDirs) > 0 {
		section["content-dirs"] = maps.Clone(s.ContentDirs)
	}
	for key, value := range map[string]string{"path": s.Path, "nodes": strings.Join(s.Nodes, ",")} {
		if value != "" {
			section[key] = value
		}
	}
	for key, on := range map[string]bool{"shared": s.Shared, "disable": s.Disabled} {
		if on {
			section[key] = 1
		}
	}
	return section
}

// digest covers the whole file, so a change to any storage changes it for all.
func digest(c *core.Cluster) string {
	sum := sha1.New()
	for _, s := range c.Storages {
		_, _ = fmt.Fprintln(sum, entry(s))
	}
	return hex.EncodeToString(sum.Sum(nil))
}

func config(c *core.Cluster, s *core.Storage) map[string]any {
	section := entry(s)
	section["digest"] = digest(c)
	return section
}

func sortedStorages(c *core.Cluster) []*core.Storage {
	return slices.SortedFunc(slices.Values(c.Storages), func(a, b *core.Storage) int { return strings.Compare(a.ID, b.ID) })
}

func listConfigs(r *api.Request) (any, error) {
	list := []map[string]any{}
	for _, s := range sortedStorages(r.Cluster) {
		if isVisible(r, s.ID) && r.Params.Or("type", s.Type) == s.Type {
			list = append(list, config(r.Cluster, s))
		}
	}
	return list, nil
}

func readConfig(r *api.Request) (any, error) {
	s, err := r.Cluster.Storage(r.Params["storage"])
	if err != nil {
		return nil, err
	}
	return config(r.Cluster, s), nil
}

func createStorage(r *api.Request) (any, error) {
	answer := map[string]any{"storage": r.Params["storage"], "type": r.Params["type"]}
	return answer, Add(r.Cluster, r.Node.Name, r.Params)
}

// Add defines a storage. It consumes the values, which are those of POST /storage.
func Add(c *core.Cluster, node string, values params.Values) error {
	s := &core.Storage{ID: values.Take("storage"), Type: values.Take("type"), Options: map[string]string{}, Capacity: newCapacity}
	k, simulated := kinds[s.Type]
	if !simulated {
		return core.Errorf("storage type '%s' is not simulated", s.Type)
	}
	if _, err := c.Storage(s.ID); err == nil {
		return core.Errorf("storage ID '%s' already defined", s.ID)
	}
	if values.Has(volumeChain) && !c.Version.AtLeast(9, 0) {
		return core.Errorf("unexpected property '%s'", volumeChain)
	}
	if k.shared && slices.Contains(k.fixed, "path") {
		values["path"] = values.Or("path", "/mnt/pve/"+s.ID)
	}
	for _, key := range k.fixed {
		if values[key] == "" {
			return core.Errorf("missing value for required option '%s'", key)
		}
		s.Options[key] = values.Take(key)
	}
	s.Path, s.Content, s.Shared = params.Values(s.Options).Take("path"), k.defaultContent, k.shared
	if err := k.apply(s, node, values); err != nil {
		return err
	}
	c.Storages = append(c.Storages, s)
	return nil
}

func updateStorage(r *api.Request) (any, error) {
	if sent := r.Params.Take("digest"); sent != "" && sent != digest(r.Cluster) {
		return nil, core.Errorf("detected modified configuration - file changed by other user? Try again.")
	}
	s, err := r.Cluster.Storage(r.Params.Take("storage"))
	if err != nil {
		return nil, err
	}
	k := kinds[s.Type]
	for _, key := range params.SplitList(r.Params.Take("delete")) {
		switch {
		case slices.Contains(k.fixed, key):
			return nil, core.Errorf("unable to delete required option '%s'", key)
		case !k.accepts(key):
			return nil, core.Errorf("no such option '%s'", key)
		case r.Params.Has(key):
			return nil, core.Errorf("cannot set and delete property '%s' at the same time!", key)
		case key == "content":
			r.Params[key] = strings.Join(k.defaultContent, ",")
		default:
			r.Params[key] = ""
		}
	}
	if err := k.apply(s, r.Node.Name, r.Params); err != nil {
		return nil, err
	}
	return map[string]any{"storage": s.ID, "type": s.Type}, nil
}

func (k kind) accepts(key string) bool {
	return slices.Contains(commonKeys, key) || slices.Contains(k.optional, key)
}

// apply changes nothing unless all values are acceptable. An empty value removes its key.
func (k kind) apply(s *core.Storage, node string, values params.Values) error {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if slices.Contains(k.fixed, key) {
			return core.Errorf("can't change value of fixed parameter '%s'", key)
		} else if !k.accepts(key) {
			return core.Errorf("unexpected property '%s'", key)
		}
	}
	if values.Has("content") {
		content, err := k.supported(values.List("content"))
		if err != nil {
			return err
		}
		s.Content = content
	}
	for key := range values {
		setOption(s, node, key, values)
	}
	return nil
}

// supported drops, as the server does without telling the client, the content types that the storage cannot hold.
func (k kind) supported(wanted []string) ([]string, error) {
	content := slices.DeleteFunc(slices.Clone(k.content), func(name string) bool { return !slices.Contains(wanted, name) })
	switch {
	case len(content) > 1 && slices.Contains(content, "none"):
		return nil, core.Errorf("unable to combine 'none' with other content types")
	case len(content) > 0:
		return content, nil
	case !slices.Contains(k.content, "none"):
		return nil, core.Errorf("storage does not support content type 'none'")
	}
	return []string{"none"}, nil
}

func setOption(s *core.Storage, node, key string, values params.Values) {
	switch key {
	case "content", "password", "keyring":
	case "nodes":
		s.Nodes = values.List(key)
	case "disable":
		s.Disabled = values.Bool(key)
	case "shared":
		s.SetShared(values.Bool(key), node)
	case "content-dirs":
		s.ContentDirs = map[string]string{}
		for _, pair := range values.List(key) {
			content, dir, _ := strings.Cut(pair, "=")
			s.ContentDirs[content] = dir
		}
	default:
		if s.Options == nil {
			s.Options = map[string]string{}
		}
		s.Options[key] = values[key]
		if values[key] == "" {
			delete(s.Options, key)
		}
	}
}

func deleteStorage(r *api.Request) (any, error) {
	s, err := r.Cluster.Storage(r.Params["storage"])
	if err != nil {
		return nil, err
	}
	r.Cluster.Storages = slices.DeleteFunc(r.Cluster.Storages, func(other *core.Storage) bool { return other == s })
	return nil, nil
}
