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

func configRoutes(r *api.Router) {
	changeable := changeableKeys.With()
	for _, key := range keysMissingIn(r.Version) {
		delete(changeable, key)
	}
	canChange := api.Needs("/storage", "Datastore.Allocate")
	r.Add("GET /storage", api.Route{Params: params.Schema{"type": storageTypes}, Handle: listConfigs})
	r.Add("POST /storage", api.Route{
		Params: changeable.With(createKeys, params.Schema{
			"storage": params.Format(params.StorageID).Required(), "type": storageTypes.Required(),
		}),
		Allow: canChange, Handle: func(r *api.Request) (any, error) { return Add(r.Cluster, r.Node.Name, r.Params) },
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
	if s.Implied {
		section["priority"] = 0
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
