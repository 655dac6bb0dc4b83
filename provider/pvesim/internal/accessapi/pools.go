package accessapi

import (
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/clusterapi"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

func poolRoutes(r *api.Router) {
	allocate := api.Needs("/pool/{poolid}", "Pool.Allocate")
	id := params.Schema{"poolid": params.Format(params.PoolID).Required()}
	filter := params.Schema{"poolid": params.Format(params.PoolID), "type": params.Enum("qemu", "lxc", "storage").Requires("poolid")}
	update := id.With(params.Schema{
		"comment": params.String(), "vms": params.ListOf(params.VMID), "storage": params.ListOf(params.StorageID),
		"delete": params.Bool(), "allow-move": params.Bool(),
	})
	r.Add("GET /pools", api.Route{Params: filter, Handle: listPools})
	r.Add("GET /pools/{poolid}", api.Route{Params: filter, Handle: readPool})
	r.Add("POST /pools", api.Route{Params: id.With(params.Schema{"comment": params.String()}), Allow: allocate, Handle: createPool})
	for _, route := range []string{"/pools", "/pools/{poolid}"} {
		r.Add("PUT "+route, api.Route{Params: update, Allow: allocate, Handle: updatePool})
		r.Add("DELETE "+route, api.Route{Params: id, Allow: allocate, Handle: deletePool})
	}
}

func findPool(r *api.Request, prefix string) (id string, pool *acl.Pool, err error) {
	id = r.Params["poolid"]
	pool = r.Cluster.Access.Pools[id]
	if pool == nil {
		return id, nil, core.Errorf("%spool '%s' does not exist", prefix, id)
	}
	return id, pool, nil
}

func listPools(r *api.Request) (any, error) {
	if r.Params.Has("poolid") {
		pool, err := readPool(r)
		return []any{pool}, err
	}
	pools, list := r.Cluster.Access.Pools, []object{}
	for _, id := range slices.Sorted(maps.Keys(pools)) {
		if r.Can("/pool/"+id, "Pool.Audit") {
			list = append(list, withComment(object{"poolid": id}, pools[id].Comment))
		}
	}
	return list, nil
}

func readPool(r *api.Request) (any, error) {
	if err := r.Require("/pool/"+r.Params["poolid"], "Pool.Audit"); err != nil {
		return nil, err
	}
	id, pool, err := findPool(r, "")
	if err != nil {
		return nil, err
	}
	c, members := r.Cluster, []any{}
	for _, g := range guestsIn(c, id) {
		if r.Params.Or("type", g.Kind) == g.Kind {
			members = append(members, clusterapi.DescribeGuest(c, g))
		}
	}
	for _, storage := range c.Storages {
		for _, node := range c.Nodes {
			if pool.Storages[storage.ID] && storage.On(node.Name) && r.Params.Or("type", "storage") == "storage" {
				members = append(members, clusterapi.StorageEntry(c, storage, node))
			}
		}
	}
	return withComment(object{"poolid": id, "members": members}, pool.Comment), nil
}

func guestsIn(c *core.Cluster, pool string) []*core.Guest {
	return slices.DeleteFunc(c.SortedGuests(), func(g *core.Guest) bool { return c.Access.GuestPool[g.VMID] != pool })
}

func createPool(r *api.Request) (any, error) {
	pools, id := r.Cluster.Access.Pools, r.Params["poolid"]
	if r.Cluster.Version.AtLeast(9, 0) && !unicode.IsLetter(rune(id[0])) {
		return nil, core.BadParam("poolid", "pool name must start with a letter")
	}
	if pools[id] != nil {
		return nil, core.Errorf("create pool failed: pool '%s' already exists", id)
	}
	if parent := path.Dir(id); strings.Contains(id, "/") && pools[parent] == nil {
		return nil, core.Errorf("create pool failed: parent '%s' of pool '%s' does not exist", parent, id)
	}
	pools[id] = &acl.Pool{Comment: r.Params["comment"], Storages: acl.Set{}}
	return nil, nil
}

func updatePool(r *api.Request) (any, error) {
	const failed = "update pools failed: "
	id, pool, err := findPool(r, failed)
	if err != nil {
		return nil, err
	}
	var vmids []int
	for _, text := range r.Params.List("vms") {
		vmid, _ := strconv.Atoi(text)
		vmids = append(vmids, vmid)
		if err := checkGuestMove(r, id, vmid); err != nil {
			return nil, core.Errorf(failed+"%v", err)
		}
	}
	for _, storage := range r.Params.List("storage") {
		if err := checkMembership(r, "/storage/"+storage, "storage '"+storage+"'", pool.Storages[storage]); err != nil {
			return nil, core.Errorf(failed+"%v", err)
		}
	}
	pool.Comment = r.Params.Or("comment", pool.Comment)
	for _, vmid := range vmids {
		r.Cluster.Access.GuestPool[vmid] = id
		if r.Params.Bool("delete") {
			delete(r.Cluster.Access.GuestPool, vmid)
		}
	}
	for _, storage := range r.Params.List("storage") {
		pool.Storages[storage] = true
		if r.Params.Bool("delete") {
			delete(pool.Storages, storage)
		}
	}
	return nil, nil
}

func checkMembership(r *api.Request, aclPath, label string, isMember bool) error {
	if err := mayModifyACL(r, aclPath); err != nil {
		return core.Errorf("403 %v", err)
	}
	switch remove := r.Params.Bool("delete"); {
	case remove && !isMember:
		return core.Errorf("%s is not a pool member", label)
	case !remove && isMember:
		return core.Errorf("%s is already a pool member", label)
	}
	return nil
}

func checkGuestMove(r *api.Request, pool string, vmid int) error {
	current := r.Cluster.Access.GuestPool[vmid]
	err := checkMembership(r, acl.GuestPath(vmid), "VM "+strconv.Itoa(vmid), current == pool)
	if err != nil || current == "" || r.Params.Bool("delete") {
		return err
	}
	if !r.Params.Bool("allow-move") {
		return core.Errorf("VM %d belongs already to pool '%s' and 'allow-move' is not set", vmid, current)
	}
	return r.Require("/pool/"+current, "Pool.Allocate")
}

func deletePool(r *api.Request) (any, error) {
	const failed = "delete pool failed: "
	id, pool, err := findPool(r, failed)
	if err != nil {
		return nil, err
	}
	db := r.Cluster.Access
	for other := range db.Pools {
		if strings.HasPrefix(other, id+"/") {
			return nil, core.Errorf(failed+"pool '%s' is not empty (contains pool '%s')", id, other)
		}
	}
	if guests := guestsIn(r.Cluster, id); len(guests) > 0 {
		return nil, core.Errorf(failed+"pool '%s' is not empty (contains VM %d)", id, guests[0].VMID)
	}
	for _, storage := range r.Cluster.Storages {
		if pool.Storages[storage.ID] {
			return nil, core.Errorf(failed+"pool '%s' is not empty (contains storage '%s')", id, storage.ID)
		}
	}
	delete(db.Pools, id)
	delete(db.ACL, "/pool/"+id)
	maps.DeleteFunc(db.GuestPool, func(_ int, pool string) bool { return pool == id })
	return nil, nil
}
