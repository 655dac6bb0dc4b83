package lxcapi

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/hostapi"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/networkapi"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

func update(r *api.Request) (any, error) {
	set := maps.Clone(r.Params)
	set.Take("node")
	set.Take("vmid")
	digest := set.Take("digest")
	if len(set) == 0 {
		return nil, core.Errorf("no options specified")
	}
	deleted, reverted := params.SplitList(set.Take("delete")), params.SplitList(set.Take("revert"))
	return nil, locked(r.Proc, r.VMID(), func(g *core.Guest) error {
		allowed := access{Proc: r.Proc, vmid: g.VMID, current: g.Config, unprivileged: g.Config.Bool("unprivileged")}
		err := firstOf(g.CheckLock(), checkDigest(g, digest), allowed.require(nil, slices.Concat(deleted, reverted)...),
			checkKeyLists(keysOf(r.Cluster.Version), set, deleted, reverted), allowed.require(set))
		if err != nil {
			return err
		}
		// Nothing is saved unless every key applies.
		draft := *g
		draft.Config, draft.Pending, draft.PendingDelete = maps.Clone(g.Config), maps.Clone(g.Pending), maps.Clone(g.PendingDelete)
		if err := queue(r.Proc, &draft, set, deleted, reverted); err != nil {
			return err
		}
		if problems := applyPending(r.Proc, &draft, append(sortedKeys(set), deleted...)); len(problems) > 0 {
			return core.BadParams(problems)
		}
		g.Config, g.Pending, g.PendingDelete = draft.Config, draft.Pending, draft.PendingDelete
		return nil
	})
}

func firstOf(errs ...error) error {
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

func checkKeyLists(known params.Schema, set params.Values, deleted, reverted []string) error {
	for _, key := range reverted {
		if _, exists := known[key]; !exists {
			return core.BadParam("revert", "unknown option '%s'", key)
		}
		if set.Has(key) {
			return core.BadParam("revert", "you can't use '-%s' and '-revert %s' at the same time", key, key)
		}
	}
	for _, key := range deleted {
		switch _, exists := known[key]; {
		case !exists:
			return core.BadParam("delete", "unknown option '%s'", key)
		case set.Has(key):
			return core.BadParam("delete", "you can't use '-%s' and -delete %s' at the same time", key, key)
		case slices.Contains(reverted, key):
			return core.BadParam("delete", "you can't use '-delete %s' and '-revert %s' at the same time", key, key)
		}
	}
	return nil
}

// queue checks a request's changes and records them as pending.
func queue(p *core.Proc, g *core.Guest, set params.Values, deleted, reverted []string) error {
	for _, key := range reverted {
		delete(g.Pending, key)
		delete(g.PendingDelete, key)
	}
	for _, key := range deleted {
		if !g.Config.Has(key) && !g.Pending.Has(key) {
			continue
		}
		if err := checkDeletable(g, key); err != nil {
			return err
		}
		delete(g.Pending, key)
		if g.Config.Has(key) {
			g.PendingDelete[key] = false
		}
	}
	for _, key := range sortedKeys(set) {
		if err := checkSettable(p, g, key, set[key]); err != nil {
			return err
		}
		delete(g.PendingDelete, key)
		g.Pending[key] = stored(p.Cluster, key, set[key])
		if g.Config.Has(key) && g.Config[key] == g.Pending[key] {
			delete(g.Pending, key)
		}
	}
	return nil
}

func checkDeletable(g *core.Guest, key string) error {
	switch family(key) {
	case "memory", "rootfs", "ostype":
		return core.Errorf("unable to delete required option '%s'", key)
	case "unprivileged":
		return core.Errorf("unable to delete read-only option: '%s'", key)
	case "mp", "unused":
		return checkProtection(g, "can't remove CT "+g.ID()+" drive '"+key+"'")
	}
	return nil
}

func checkSettable(p *core.Proc, g *core.Guest, key, value string) error {
	if key != "description" && strings.Contains(value, "\n") && !slices.Contains(listKeys, key) {
		return core.Errorf("detected invalid newline inside property '%s'", key)
	}
	switch family(key) {
	case "unprivileged":
		return core.Errorf("unable to modify read-only option: '%s'", key)
	case "rootfs", "mp":
		mount := options(key, value)
		err := firstOf(checkProtection(g, "can't update CT "+g.ID()+" drive '"+key+"'"), checkMountStorage(p, mount["volume"]))
		if err != nil || mountType(mount["volume"]) != volumeMount || !mount.BoolOr("replicate", true) {
			return err
		}
		storage, _, _ := strings.Cut(mount["volume"], ":")
		return p.Cluster.CheckReplicable(g.VMID, storage)
	case "hookscript":
		return p.CheckHookScript(value)
	case "net":
		return checkNIC(p, key, options(key, value))
	case "dev":
		switch path := options(key, value)["path"]; {
		case path == "":
			return core.Errorf("Path has to be defined")
		case !hostapi.HasPath(p.Cluster, path):
			return core.Errorf("Device %s does not exist", path)
		}
	}
	return nil
}

func checkMountStorage(p *core.Proc, source string) error {
	if mountType(source) != volumeMount {
		return nil
	}
	storage, err := storageOf(p.Cluster, p.Node.Name, source)
	if err == nil && !storage.Holds("rootdir") {
		return core.Errorf("storage '%s' does not allow content type 'rootdir' (Container)", storage.ID)
	}
	return err
}

func checkNIC(p *core.Proc, key string, nic params.Values) error {
	if nic.Has("mtu") {
		limit, up := networkapi.HostOf(p.Cluster, p.Node.Name).MTU(nic["bridge"])
		if !up {
			return core.Errorf("bridge '%s' does not exist", nic["bridge"])
		}
		if nic.Int("mtu") > limit {
			return core.Errorf("%s: MTU size '%s' is bigger than bridge MTU '%d'", key, nic["mtu"], limit)
		}
	}
	if nic.Bool("host-managed") && nic["ip6"] == "auto" && !nic.Bool("link_down") {
		return core.Errorf("%s: SLAAC is not supported for host-managed network configuration.", key)
	}
	return nil
}

var listKeys = []string{"nameserver", "searchdomain", "tags"}

// stored gives a value as it reads back from the configuration file.
func stored(c *core.Cluster, key, value string) string {
	switch key {
	case "description":
		value = strings.TrimRight(value, "\n")
		if value != "" {
			value += "\n"
		}
		return value
	case "nameserver", "searchdomain":
		value = strings.Join(params.SplitList(value), " ")
	case "tags":
		value = c.NormalizeTags(value)
	case "cpuunits":
		units, _ := strconv.Atoi(value)
		value = strconv.Itoa(min(max(units, 1), 10000))
	}
	value = strings.TrimSpace(value)
	if value == "" {
		// The file has "key: ", and its parser insists on one character.
		return " "
	}
	return value
}
