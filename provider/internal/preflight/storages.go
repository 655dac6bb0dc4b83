package preflight

import (
	"cmp"
	"maps"
	"slices"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// ExpectStorage announces a storage as the run will leave it.
func ExpectStorage(c *cluster.Cluster, s pve.Storage) {
	r := cluster.Local[run](c)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.storages == nil {
		r.storages = map[string]pve.Storage{}
	}
	r.storages[s.ID] = s
}

// WithExpectedStorages lays the announced storages over the live ones.
func WithExpectedStorages(c *cluster.Cluster, live []pve.Storage) []pve.Storage {
	r := cluster.Local[run](c)
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.storages) == 0 {
		return live
	}
	byID := map[string]pve.Storage{}
	for _, s := range live {
		byID[s.ID] = s
	}
	maps.Copy(byID, r.storages)
	return slices.SortedFunc(maps.Values(byID), func(a, b pve.Storage) int { return cmp.Compare(a.ID, b.ID) })
}

func (c *Checker) storages() ([]pve.Storage, bool) {
	live, ok := look(c, "storages", c.cluster.API.Storages)
	return WithExpectedStorages(c.cluster, live), ok
}

// Storage checks that a storage exists, serves the node, and holds a content type.
func (c *Checker) Storage(node, id, contentType string) {
	isIt := func(s pve.Storage) bool { return s.ID == id }
	// Of a storage that is announced without its definition, nothing can be said.
	if id == "" || c.run.expects(Storage, id) && !slices.ContainsFunc(WithExpectedStorages(c.cluster, nil), isIt) {
		return
	}
	storages, ok := c.storages()
	if !ok {
		return
	}
	var usable, suitable []string
	for _, s := range storages {
		if !s.Disabled && (node == "" || s.On(node)) {
			usable = append(usable, s.ID)
			if s.Holds(contentType) {
				suitable = append(suitable, s.ID)
			}
		}
	}
	i := slices.IndexFunc(storages, isIt)
	switch {
	case i < 0 && c.sees("/storage/"+id, "Datastore.Audit", "Datastore.AllocateSpace"):
		c.Fail("storage %q does not exist; there are: %s. If this program creates it, pass that resource's name output.", id, listing(usable))
	case i < 0:
		c.Warn("storage %q does not exist, or %s may not see it; it sees: %s", id, c.cluster.API.Identity(), listing(usable))
	case storages[i].Disabled:
		c.Fail("storage %q is disabled; enabled are: %s", id, listing(usable))
	case !slices.Contains(usable, id):
		c.Fail("storage %q is not available on node %s, only on %s; %s has: %s", id, node, listing(storages[i].Nodes), node, listing(usable))
	case contentType != "" && !storages[i].Holds(contentType) && !c.run.expects(Content, id+"/"+contentType):
		c.Warn("storage %q does not hold %s content; these do: %s. The update fails unless a StorageContent resource enables it first.",
			id, contentType, listing(suitable))
	}
}
