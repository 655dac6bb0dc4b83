package hostapi

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

// ZFSPool is a pool on a node's disks.
type ZFSPool struct {
	Layout string
	Disks  []string
	// Written is how much has been put on it, beyond its own records.
	Written int64
}

const (
	diskSize     = 1 << 40
	emptyPool    = 600 << 10
	stablePrefix = "/dev/disk/by-id/ata-DISK_"
)

func usualDisks() map[string]string {
	return map[string]string{"sda": "LVM", "sdb": "", "sdc": "", "sdd": "", "sde": "", "sdf": "ext4"}
}

var leastDisks = map[string]int{
	"single": 1, "mirror": 2, "raid10": 4, "raidz": 3, "raidz2": 4, "raidz3": 5, "draid": 3, "draid2": 4, "draid3": 5,
}

func zfsRoutes(r *api.Router) {
	const route = "/nodes/{node}/disks/zfs"
	name := params.Schema{"name": params.Format(params.StorageID).Required()}
	r.Add("GET /nodes/{node}/disks/list", api.Route{
		Params: params.Each("include-partitions skipsmart", params.Bool()), Allow: api.Either(auditAll, auditNode), Handle: listDisks,
	})
	r.Add("GET /nodes/{node}/scan/zfs", api.Route{Allow: api.Needs("/storage", "Datastore.Allocate"), Handle: listPools("pool")})
	r.Add("GET "+route, api.Route{Allow: auditAll, Handle: listPools("name")})
	r.Add("GET "+route+"/{name}", api.Route{Params: name, Allow: auditAll, Handle: readPool})
	r.Add("POST "+route, api.Route{
		Params: name.With(params.Schema{
			"devices": params.ListOf(nil).Required(), "raidlevel": params.Enum(slices.Collect(maps.Keys(leastDisks))...).Required(),
			"ashift": params.Int().Range(9, 16), "compression": params.Enum("on", "off", "gzip", "lz4", "lzjb", "zle", "zstd"),
			"draid-config": params.Props(params.Each("data spares", params.Int().Required())),
		}),
		Allow: modifyAll, Handle: createPool,
	})
	r.Add("DELETE "+route+"/{name}", api.Route{
		Params: name.With(params.Schema{"cleanup-disks": params.Bool()}), Allow: modifyAll, Handle: destroyPool,
	})
}

func listDisks(r *api.Request) (any, error) {
	disks, list := hostOf(r).Disks, []object{}
	for _, name := range slices.Sorted(maps.Keys(disks)) {
		entry := object{"devpath": "/dev/" + name, "by_id_link": stablePrefix + name, "size": diskSize}
		if disks[name] != "" {
			entry["used"] = disks[name]
		}
		list = append(list, entry)
	}
	return list, nil
}

func listPools(nameKey string) api.Handler {
	return func(r *api.Request) (any, error) {
		pools, list := hostOf(r).Pools, []object{}
		for _, name := range slices.Sorted(maps.Keys(pools)) {
			used := emptyPool + pools[name].Written + r.Cluster.BytesInPool(core.ZFS, name, r.Node.Name)
			list = append(list, object{nameKey: name, "alloc": used, "size": diskSize, "health": "ONLINE"})
		}
		return list, nil
	}
}

// readPool gives the tree of `zpool status`, in which a whole disk shows as its first partition.
func readPool(r *api.Request) (any, error) {
	name := r.Params["name"]
	pool := hostOf(r).Pools[name]
	if pool == nil {
		return nil, core.Errorf("command '/sbin/zpool status -P %s' failed: exit code 1", name)
	}
	var members []object
	for _, disk := range pool.Disks {
		members = append(members, object{"name": stablePrefix + disk + "-part1", "leaf": 1, "state": "ONLINE"})
	}
	groups := members
	if pool.Layout != "single" {
		kind, size := map[string]string{"raid10": "mirror", "raidz": "raidz1", "draid": "draid1"}[pool.Layout], len(members)
		if pool.Layout == "raid10" {
			size = 2
		}
		groups = nil
		for group := range slices.Chunk(members, size) {
			groups = append(groups, object{"name": fmt.Sprintf("%s-%d", cmp.Or(kind, pool.Layout), len(groups)), "leaf": 0, "children": group})
		}
	}
	return object{"name": name, "state": "ONLINE", "children": []object{{"name": name, "leaf": 0, "children": groups}}}, nil
}

func createPool(r *api.Request) (any, error) {
	host, name, pool := hostOf(r), r.Params["name"], &ZFSPool{Layout: r.Params["raidlevel"]}
	for _, device := range r.Params.List("devices") {
		pool.Disks = append(pool.Disks, strings.TrimPrefix(strings.TrimPrefix(device, stablePrefix), "/dev/"))
	}
	switch err, count := host.checkUnused(pool.Disks), len(pool.Disks); {
	case err != nil:
		return nil, err
	case host.Pools[name] != nil:
		return nil, core.Errorf("pool '%s' already exists on node '%s'", name, r.Node.Name)
	case pool.Layout == "raid10" && count%2 != 0:
		return nil, core.Errorf("raid10 needs an even number of disks")
	case pool.Layout == "single" && count > 1:
		return nil, core.Errorf("please give only one disk for single disk mode")
	case count < leastDisks[pool.Layout]:
		return nil, core.Errorf("%s needs at least %d disks", pool.Layout, leastDisks[pool.Layout])
	}
	return r.Fork("zfscreate", name, func(t *core.Task) error {
		if err := cmp.Or(t.Work(), host.checkUnused(pool.Disks)); err != nil {
			return err
		}
		host.Pools[name] = pool
		for _, disk := range pool.Disks {
			host.Disks[disk] = "ZFS"
		}
		return nil
	}), nil
}

func (h *Host) checkUnused(disks []string) error {
	for _, disk := range disks {
		if used, exists := h.Disks[disk]; !exists {
			return core.Errorf("not a valid block device: /dev/%s", disk)
		} else if used != "" {
			return core.Errorf("device '/dev/%s' is already in use", disk)
		}
	}
	return nil
}

// destroyPool does not look at what the pool holds.
func destroyPool(r *api.Request) (any, error) {
	host, name := hostOf(r), r.Params["name"]
	return r.Fork("zfsremove", name, func(t *core.Task) error {
		if err := t.Work(); err != nil {
			return err
		}
		pool := host.Pools[name]
		if pool == nil {
			return core.Errorf("command 'zpool destroy %s' failed: exit code 1", name)
		}
		delete(host.Pools, name)
		for _, disk := range pool.Disks {
			if r.Params.Bool("cleanup-disks") {
				host.Disks[disk] = ""
			}
		}
		return nil
	}), nil
}
