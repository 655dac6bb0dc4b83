package hostapi

import (
	"maps"
	"slices"
	"strconv"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/sections"
)

var cephOptions = params.Schema{
	"application": params.Enum("rbd", "cephfs", "rgw"), "crush_rule": text, "pg_autoscale_mode": params.Enum("on", "off", "warn"),
	"size": params.Int().Range(1, 7), "min_size": params.Int().Range(1, 7), "pg_num": params.Int().Range(1, 32768),
	"pg_num_min": params.Int().Max(32768), "target_size": text.Pattern(`(\d+(\.\d+)?)([KMGT])?`), "target_size_ratio": params.Number(),
}

func cephRoutes(r *api.Router) {
	const route = "/nodes/{node}/ceph/pool"
	name := params.Schema{"name": text.Pattern(`[^:/\s]+`).Required()}
	mayRead := api.NeedsAny("/", "Sys.Audit", "Datastore.Audit")
	add := func(pattern string, specs params.Schema, allow api.Permission, handle func(*api.Request, sections.File) (any, error)) {
		r.Add(pattern, api.Route{Params: specs, Allow: allow, Handle: func(r *api.Request) (any, error) {
			// Only the preset of three nodes has Ceph.
			if r.Cluster.Preset != core.PresetDefault {
				return nil, core.Errorf("binary not installed: /usr/bin/ceph-mon")
			}
			return handle(r, StateOf(r.Cluster).CephPools)
		}})
	}
	add("GET "+route, nil, mayRead, listCephPools)
	add("GET "+route+"/{name}/status", name.With(params.Schema{"verbose": params.Bool()}), mayRead, readCephPool)
	add("POST "+route, name.With(cephOptions), modifyAll, cephTask("cephcreatepool", createCephPool))
	add("PUT "+route+"/{name}", name.With(cephOptions), modifyAll, cephTask("cephsetpool", setCephPool))
	add("DELETE "+route+"/{name}", name, modifyAll, cephTask("cephdestroypool", func(pools sections.File, request params.Values) error {
		delete(pools, request["name"])
		return nil
	}))
}

func cephTask(taskType string, change func(sections.File, params.Values) error) func(*api.Request, sections.File) (any, error) {
	return func(r *api.Request, pools sections.File) (any, error) {
		return r.Fork(taskType, r.Params["name"], func(t *core.Task) error {
			if err := t.Work(); err != nil {
				return err
			}
			return change(pools, r.Params)
		}), nil
	}
}

func storedIn(r *api.Request, name string, pool params.Values) int64 {
	return int64(pool.Int("stored")) + r.Cluster.BytesInPool(core.RBD, name, r.Node.Name)
}

func listCephPools(r *api.Request, pools sections.File) (any, error) {
	list := []object{}
	for _, name := range slices.Sorted(maps.Keys(pools)) {
		pool := pools[name]
		entry := sections.Describe(pool, cephOptions, object{"pool_name": name, "type": "replicated", "crush_rule_name": pool["crush_rule"]})
		entry["crush_rule"], entry["application_metadata"] = 0, object{pool["application"]: object{}}
		entry["bytes_used"] = storedIn(r, name, pool) * int64(pool.Int("size"))
		delete(entry, "application")
		delete(entry, "stored")
		list = append(list, entry)
	}
	return list, nil
}

func readCephPool(r *api.Request, pools sections.File) (any, error) {
	pool := pools[r.Params["name"]]
	if pool == nil {
		return nil, core.Errorf("unrecognized pool '%s'", r.Params["name"])
	}
	entry := sections.Describe(pool, cephOptions, object{"name": r.Params["name"]})
	delete(entry, "application")
	delete(entry, "stored")
	if r.Params.Bool("verbose") {
		stored := storedIn(r, r.Params["name"], pool)
		entry["statistics"] = object{"stored": stored, "objects": (stored + 4<<20 - 1) / (4 << 20)}
		entry["application_list"] = []string{pool["application"]}
	}
	return entry, nil
}

// createCephPool succeeds for a pool that exists, as Ceph's own command does.
func createCephPool(pools sections.File, request params.Values) error {
	defaults := params.Values{"size": "3", "min_size": "2", "pg_num": "128", "pg_autoscale_mode": "warn", "application": "rbd"}
	if pools[request["name"]] == nil {
		pools[request["name"]] = params.Values{"crush_rule": "replicated_rule"}
	}
	maps.Copy(defaults, request)
	return setCephPool(pools, defaults)
}

func setCephPool(pools sections.File, request params.Values) error {
	pool := pools[request["name"]]
	if pool == nil {
		return core.Errorf("unrecognized pool '%s'", request["name"])
	}
	if size := request.Int("size"); size > 0 {
		pool["min_size"] = strconv.Itoa(size - size/2)
	}
	for key := range cephOptions {
		if request.Has(key) {
			pool[key] = request[key]
		}
	}
	if bytes, valid := params.ParseSize(request["target_size"]); valid {
		pool["target_size"] = strconv.FormatInt(bytes, 10)
	}
	// Zero unsets these.
	for _, key := range []string{"pg_num_min", "target_size", "target_size_ratio"} {
		if pool[key] == "0" {
			delete(pool, key)
		}
	}
	if pool.Int("min_size") > pool.Int("size") {
		pool["min_size"] = pool["size"]
		return core.Errorf("Could not set: min_size")
	}
	return nil
}
