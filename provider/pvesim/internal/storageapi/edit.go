package storageapi

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

const newCapacity = 16 << 40

var directoryPath = params.Anchored(`/[-/a-zA-Z0-9_.@]+`)

// Add defines a storage, and returns the answer to POST /storage. It consumes the values, which are those of that request.
func Add(c *core.Cluster, node string, values params.Values) (any, error) {
	id, typeName := values.Take("storage"), values.Take("type")
	k, simulated := kinds[typeName]
	if !simulated {
		return nil, core.Errorf("storage type '%s' is not simulated", typeName)
	}
	if k.shared && slices.Contains(k.required, "path") {
		values["path"] = values.Or("path", "/mnt/pve/"+id)
	}
	if err := k.check(c.Version, values, true); err != nil {
		return nil, err
	}
	if typeName == core.Dir {
		if !directoryPath.MatchString(values["path"]) {
			return nil, core.Errorf("illegal path for directory storage: %s", values["path"])
		}
		values["path"] = path.Clean(values["path"])
	}
	if typeName == core.ZFS {
		values["mountpoint"] = values.Or("mountpoint", "/"+values["pool"])
	}
	s := &core.Storage{ID: id, Type: typeName, Content: k.defaultContent, Shared: k.shared, Capacity: newCapacity}
	answer, err := k.apply(s, values, nil)
	if err == nil {
		err = checkNew(c, node, s)
	}
	if err != nil {
		return nil, core.Errorf("create storage failed: %v", err)
	}
	c.DefineStorage(s, node)
	if s.Type == core.ISCSI && len(s.Volumes(node)) == 0 {
		s.Put(node, &core.Volume{Name: core.LUN, Content: "images", Format: "raw", Size: 1 << 40})
	}
	written(c, node)
	return answer, nil
}

// checkNew activates a new storage on the node that answers, and on no other.
func checkNew(c *core.Cluster, node string, s *core.Storage) error {
	if _, err := c.Storage(s.ID); err == nil {
		return core.Errorf("storage ID '%s' already defined", s.ID)
	}
	if s.Secrets.Has("master-pubkey") && !s.Secrets.Has("encryption-key") {
		return core.Errorf("'master-pubkey' can only be used together with 'encryption-key'")
	}
	if id := baseOf(s); id != "" {
		base, err := c.Storage(id)
		if err != nil {
			return core.Errorf("base storage ID '%s' does not exist", id)
		}
		if base.Type != core.ISCSI {
			return core.Errorf("unsupported base type '%s'", base.Type)
		}
		if _, err := c.StorageOn(node, id); err != nil {
			return err
		}
	}
	// Activating plain LVM only scans for volume groups. A missing one shows in the status alone.
	if !isEnabled(s, node) || s.Type == core.LVM {
		return nil
	}
	return c.Activate(s, node)
}

// baseOf names the iSCSI storage that holds an LVM storage's volume group.
func baseOf(s *core.Storage) string {
	id, _, _ := strings.Cut(s.Options["base"], ":")
	return id
}

func updateStorage(r *api.Request) (any, error) {
	c, node := r.Cluster, r.Node.Name
	if sent := r.Params.Take("digest"); sent != "" && sent != digest(c) {
		return nil, core.Errorf("detected modified configuration - file changed by other user? Try again.")
	}
	s, err := c.Storage(r.Params.Take("storage"))
	if err != nil {
		return nil, err
	}
	k, deleted := kinds[s.Type], params.SplitList(r.Params.Take("delete"))
	if err := k.check(c.Version, r.Params, false); err != nil {
		return nil, err
	}
	for _, key := range deleted {
		switch {
		case !k.knows(c.Version, key):
			return nil, core.Errorf("no such option '%s'", key)
		case slices.Contains(k.required, key):
			return nil, core.Errorf("unable to delete required option '%s'", key)
		case k.isFixed(key):
			return nil, core.Errorf("unable to delete fixed option '%s'", key)
		case r.Params.Has(key) && !slices.Contains(k.secrets, key):
			return nil, core.Errorf("cannot set and delete property '%s' at the same time!", key)
		}
	}
	changed := *s
	answer, err := k.apply(&changed, r.Params, deleted)
	if err != nil {
		return nil, err
	}
	isQcow2 := func(v *core.Volume) bool { return v.Format == "qcow2" }
	if s.Options[volumeChain] == "1" && changed.Options[volumeChain] != "1" && slices.ContainsFunc(s.Volumes(node), isQcow2) {
		return nil, core.Errorf("%s - cannot disable '%s' while a qcow2 image exists", s.ID, volumeChain)
	}
	c.RedefineStorage(s, changed, node)
	written(c, node)
	return answer, nil
}

// apply makes checked changes to a storage, in copies of its maps, and returns the answer to the request.
func (k kind) apply(s *core.Storage, values params.Values, deleted []string) (map[string]any, error) {
	s.Options, s.Secrets = copyOf(s.Options), copyOf(s.Secrets)
	changes := params.Values{}
	for _, key := range deleted {
		changes[key] = ""
	}
	if changes.Has("content") {
		changes["content"] = strings.Join(k.defaultContent, ",")
	}
	maps.Copy(changes, values)
	for key, value := range changes {
		var err error
		switch {
		case slices.Contains(k.secrets, key):
			err = setSecret(s, key, value)
		case strings.Contains(value, "\n"):
			err = core.Errorf("property contains a line feed")
		default:
			setOption(s, key, changes)
		}
		if err != nil {
			return nil, err
		}
	}
	answer := map[string]any{"storage": s.ID, "type": s.Type}
	if s.Type == core.PBS {
		generated := params.Values{}
		if values["encryption-key"] != "" {
			generated["encryption-key"] = s.Secrets["encryption-key"]
		}
		answer["config"] = generated
	}
	return answer, nil
}

func copyOf(values map[string]string) params.Values {
	result := params.Values{}
	maps.Copy(result, values)
	return result
}

// setOption removes a key whose value is empty.
func setOption(s *core.Storage, key string, values params.Values) {
	switch key {
	case "path":
		s.Path = values[key]
	case "content":
		s.Content = values.List(key)
	case "nodes":
		s.Nodes = slices.Compact(slices.Sorted(slices.Values(values.List(key))))
	case "disable":
		s.Disabled = values.Bool(key)
	case "content-dirs":
		s.ContentDirs = map[string]string{}
		for _, pair := range values.List(key) {
			content, dir, _ := strings.Cut(pair, "=")
			s.ContentDirs[content] = dir
		}
	case "shared":
		s.Shared = values.Bool(key)
		fallthrough
	default:
		s.Options[key] = values[key]
		if values[key] == "" {
			delete(s.Options, key)
		}
	}
}

// deleteStorage keeps the volumes, and does not look for guests that use them.
func deleteStorage(r *api.Request) (any, error) {
	c := r.Cluster
	s, err := c.Storage(r.Params["storage"])
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(c.Storages, func(other *core.Storage) bool { return baseOf(other) == s.ID }) {
		return nil, core.Errorf("can't remove storage - storage is used as base of another storage")
	}
	c.UndefineStorage(s, r.Node.Name)
	c.Access.ForgetStorage(s.ID)
	written(c, r.Node.Name)
	return nil, nil
}

// written does what the next reading of the file does: local always exists, as a directory of every node.
func written(c *core.Cluster, node string) {
	const localPath = "/var/lib/vz"
	local, err := c.Storage("local")
	if err == nil {
		local.Nodes, local.Implied = nil, false
		return
	}
	c.DefineStorage(&core.Storage{
		ID: "local", Type: core.Dir, Path: localPath, Content: words("images rootdir vztmpl iso backup snippets"),
		Options: map[string]string{"prune-backups": "keep-all=1"}, Capacity: newCapacity, Implied: true,
	}, node)
}
