package ha

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"golang.org/x/sync/semaphore"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/entry"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

const (
	resourcesPath = "/cluster/ha/resources"
	groupsPath    = "/cluster/ha/groups"
	rulesPath     = "/cluster/ha/rules"

	nodeAffinity     = "node-affinity"
	resourceAffinity = "resource-affinity"
	convertedPrefix  = "ha-group-"

	sharedReadAge = time.Minute
)

// section is an HA resource, group or rule as the API lists it.
type section pve.Values

func (s *section) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, (*pve.Values)(s)) }

func (s section) flag(key string, fallback bool) bool {
	if value, set := s[key]; set {
		return value == "1"
	}
	return fallback
}

func (s section) number(key string, fallback int) int {
	if n, err := strconv.Atoi(s[key]); err == nil {
		return n
	}
	return fallback
}

func (s section) members() []string { return pve.SplitList(s["resources"]) }

func (s section) nodes() map[string]int {
	var nodes map[string]int
	for _, item := range pve.SplitList(s["nodes"]) {
		if nodes == nil {
			nodes = map[string]int{}
		}
		name, priority, _ := strings.Cut(item, ":")
		nodes[name], _ = strconv.Atoi(priority)
	}
	return nodes
}

func formatNodes(nodes map[string]int) string {
	var items []string
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		items = append(items, fmt.Sprintf("%s:%d", name, nodes[name]))
	}
	return strings.Join(items, ",")
}

func usesRules(ctx context.Context, api *pve.Client) (bool, error) {
	version, err := api.Version(ctx)
	return version.AtLeast(9, 0), err
}

func sectionPath(list, id string) string { return list + pve.Path(id) }

// find returns nil if there is no such section.
func find(ctx context.Context, api *pve.Client, list, id string) (section, error) {
	var found section
	if err := api.Get(ctx, sectionPath(list, id), nil, &found); err != nil && !pve.IsNotFound(err) {
		return nil, err
	}
	return found, nil
}

// write sends a change that is harmless to repeat. Proxmox has one lock for all of HA, so writes queue here.
func write(ctx context.Context, api *pve.Client, call pve.Call) error {
	call.Repeatable, call.Limits = true, []pve.Limit{pve.Exclusive(entry.HAConfig)}
	err := api.Run(ctx, call)
	if pve.Mentions(err, "have not been migrated yet") {
		return fmt.Errorf("%w\nProxmox turns HA groups into rules once every node runs version 9; finish the upgrade first", err)
	}
	return err
}

func remove(ctx context.Context, api *pve.Client, list, id, what string) error {
	err := write(ctx, api, pve.Call{Method: "DELETE", Path: sectionPath(list, id), What: what})
	if pve.IsNotFound(err) {
		return nil
	}
	return err
}

// snapshot is the whole HA configuration, read once for all guests.
type snapshot struct {
	resources map[string]section
	// placements holds, by resource, the group or node affinity rule that it is in.
	placements map[string]section
}

// shared is what the guests of one provider share.
type shared struct {
	snapshot pve.Memo[*snapshot]
	writes   atomic.Uint64
	// editingRules keeps our own edits from outdating each other's digest.
	editingRules *semaphore.Weighted
}

var sharedByClient sync.Map

func sharedOf(api *pve.Client) *shared {
	key := weak.Make(api)
	value, existed := sharedByClient.LoadOrStore(key, &shared{editingRules: semaphore.NewWeighted(1)})
	if !existed {
		runtime.AddCleanup(api, func(key weak.Pointer[pve.Client]) { sharedByClient.Delete(key) }, key)
	}
	state, _ := value.(*shared)
	return state
}

func readSnapshot(ctx context.Context, api *pve.Client) (*snapshot, error) {
	state := sharedOf(api)
	if writes := api.Writes(); state.writes.Swap(writes) != writes {
		state.snapshot.Forget()
	}
	return state.snapshot.Get(ctx, sharedReadAge, func(ctx context.Context) (*snapshot, error) {
		var resources []section
		if err := api.Get(ctx, resourcesPath, nil, &resources); err != nil {
			return nil, err
		}
		s := &snapshot{resources: map[string]section{}, placements: map[string]section{}}
		for _, resource := range resources {
			s.resources[resource["sid"]] = resource
		}
		if len(resources) == 0 {
			return s, nil
		}
		return s, s.readPlacements(ctx, api)
	})
}

func (s *snapshot) readPlacements(ctx context.Context, api *pve.Client) error {
	rules, err := usesRules(ctx, api)
	if err != nil {
		return err
	}
	// A cluster that is part of the way through its upgrade still has groups.
	grouped := slices.ContainsFunc(slices.Collect(maps.Values(s.resources)), func(r section) bool { return r["group"] != "" })
	if grouped {
		if err := s.readGroups(ctx, api); err != nil {
			return err
		}
	}
	if !rules {
		return nil
	}
	var list []section
	if err := api.Get(ctx, rulesPath, pve.Params{"type": nodeAffinity}, &list); err != nil {
		return err
	}
	for _, rule := range list {
		for _, sid := range rule.members() {
			if s.placements[sid] == nil || !rule.flag("disable", false) {
				s.placements[sid] = rule
			}
		}
	}
	return nil
}

func (s *snapshot) readGroups(ctx context.Context, api *pve.Client) error {
	var list []section
	if err := api.Get(ctx, groupsPath, nil, &list); err != nil && !pve.Mentions(err, "migrated to rules") {
		return err
	}
	groups := map[string]section{}
	for _, group := range list {
		groups[group["group"]] = group
	}
	for sid, resource := range s.resources {
		if group := groups[resource["group"]]; group != nil {
			s.placements[sid] = group
		}
	}
	return nil
}
