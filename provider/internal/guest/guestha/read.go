package guestha

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// Read returns a guest's ha input as the cluster has it: the declared settings, or all if declared is nil. It returns
// nil if the guest is not under HA, and declared if the login may not look. All guests share the same few requests.
func Read(ctx context.Context, api *pve.Client, sid string, declared lifecycle.Tree) (lifecycle.Tree, error) {
	all, err := readConfig(ctx, api)
	switch {
	case pve.IsForbidden(err):
		return declared, nil
	case err != nil || all.resources[sid] == nil:
		return nil, err
	}
	importing, placement := declared == nil, all.placements[sid]
	live := maps.Clone(all.resources[sid])
	delete(live, "group")
	own := isCalled(placement, ownName(sid))
	// A shared group's failback is not the guest's to import.
	if placement["group"] != "" && (own || !importing) {
		maps.Copy(live, table.Encode(groupTable.Import(settings.Config{"nofailback": placement["nofailback"]})))
	}
	switch {
	case placement == nil:
	case declared.Has("nodes") || importing && own:
		if !isDisabled(placement) {
			live["nodes"], live["strict"] = placement["nodes"], cmp.Or(placement["strict"], placement["restricted"])
		}
	case isCalled(placement, declared.Text("group")):
		live["group"] = declared.Text("group")
	default:
		live["group"] = cmp.Or(placement["rule"], placement["group"])
	}
	if importing {
		// An imported input always has a state, so that it is never empty.
		declared = lifecycle.Tree{"state": string(Started)}
	}
	return table.Read(declared, live, importing), nil
}

// ResourceIDs returns the ids that HA has for its guests, such as vm:100, by VMID.
func ResourceIDs(ctx context.Context, api *pve.Client) (map[string]string, error) {
	var resources []pve.Values
	err := api.Get(ctx, resourcesPath, nil, &resources)
	ids := map[string]string{}
	for _, resource := range resources {
		_, vmid, _ := strings.Cut(resource["sid"], ":")
		ids[vmid] = resource["sid"]
	}
	return ids, err
}

// config is the whole HA configuration, by resource.
type config struct {
	resources map[string]settings.Config
	// placements holds the group or node affinity rule that each resource is in.
	placements map[string]settings.Config
}

func readConfig(ctx context.Context, api *pve.Client) (config, error) {
	return pve.Query[config]{Key: file, MaxAge: time.Minute, Read: func(ctx context.Context) (config, error) {
		c := config{resources: map[string]settings.Config{}, placements: map[string]settings.Config{}}
		var resources []pve.Values
		if err := api.Get(ctx, resourcesPath, nil, &resources); err != nil || len(resources) == 0 {
			return c, err
		}
		for _, resource := range resources {
			c.resources[resource["sid"]] = resource
		}
		// A cluster that is part of the way through its upgrade still has groups.
		if slices.ContainsFunc(resources, func(resource pve.Values) bool { return resource["group"] != "" }) {
			if err := c.readGroups(ctx, api); err != nil {
				return c, err
			}
		}
		return c, c.readRules(ctx, api)
	}}.Get(ctx, api)
}

func (c config) readGroups(ctx context.Context, api *pve.Client) error {
	var list []pve.Values
	if err := api.Get(ctx, groupsPath, nil, &list); err != nil && !pve.Mentions(err, "migrated to rules") {
		return err
	}
	groups := map[string]settings.Config{}
	for _, group := range list {
		groups[group["group"]] = group
	}
	for sid, resource := range c.resources {
		c.placements[sid] = groups[resource["group"]]
	}
	return nil
}

func (c config) readRules(ctx context.Context, api *pve.Client) error {
	if rules, err := usesRules(ctx, api); !rules {
		return err
	}
	var list []pve.Values
	if err := api.Get(ctx, rulesPath, pve.Params{"type": NodeAffinity}, &list); err != nil {
		return err
	}
	for _, rule := range list {
		for _, sid := range membersOf(rule) {
			if c.placements[sid] == nil || !isDisabled(rule) {
				c.placements[sid] = rule
			}
		}
	}
	return nil
}
