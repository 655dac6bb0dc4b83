package haapi

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/sections"
)

const (
	nodeAffinity     = "node-affinity"
	resourceAffinity = "resource-affinity"
)

var (
	ruleType      = params.Enum(nodeAffinity, resourceAffinity)
	commonOptions = params.Schema{
		"resources": params.ListOf(params.Matching(`[a-z]+:\S+`, "value does not look like a valid ha resource id")).Required(),
		"disable":   params.Bool(), "comment": commentSpec,
	}
)

var rules = sections.Endpoint{
	Path: "/cluster/ha/rules", ID: "rule", IDSpec: params.Format(params.ConfigID),
	File:  func(c *core.Cluster) sections.File { return c.HA.Rules },
	Fixed: params.Schema{"type": ruleType.Required()},
	Types: map[string]params.Schema{
		nodeAffinity:     commonOptions.With(params.Schema{"nodes": nodeListSpec.Required(), "strict": params.Bool()}),
		resourceAffinity: commonOptions.With(params.Schema{"affinity": params.Enum("positive", "negative").Required()}),
	},
	Filters:   params.Schema{"type": ruleType, "resource": params.String()},
	HasDigest: true, HasDelete: true, MayList: mayRead, MayRead: mayRead, MayWrite: mayWrite,
	Messages: sections.Messages{
		Exists: "HA rule '%s' already defined", Missing: "no such ha rule '%s'", MissingOnUpdate: "HA rule '%s' does not exist",
		CreateFailed: "create ha rule failed: ", UpdateFailed: "update HA rules failed: ",
	},
	// Proxmox drops disable=0, so only delete=disable enables a rule again.
	Check: func(r *api.Request, _ string) error {
		if !r.Params.Bool("disable") {
			delete(r.Params, "disable")
		}
		return nil
	},
	Prepare: prepareRule, Changed: configChanged, Item: describeRule,
	Listed: func(r *api.Request, id string, entry object) bool {
		describeRule(r, id, entry)
		rule := r.Cluster.HA.Rules[id]
		return r.Params.Or("type", rule["type"]) == rule["type"] &&
			(!r.Params.Has("resource") || slices.Contains(rule.List("resources"), r.Params["resource"]))
	},
	Order: func(a, b params.Values) int { return a.Int("order") - b.Int("order") },
}

func nextOrder(c *core.Cluster) string {
	last := 0
	for _, rule := range c.HA.Rules {
		last = max(last, rule.Int("order"))
	}
	return strconv.Itoa(last + 1)
}

// describeRule numbers a rule by its place in the file.
func describeRule(r *api.Request, id string, entry object) {
	rule, place := r.Cluster.HA.Rules[id], 0
	for _, other := range r.Cluster.HA.Rules {
		place += params.Flag(other.Int("order") <= rule.Int("order"))
	}
	entry["order"] = place
	if rule["type"] == nodeAffinity {
		entry["strict"] = rule.Int("strict")
	}
}

func prepareRule(r *api.Request, id string, rule params.Values) error {
	normalize(rule)
	rule["order"] = rule.Or("order", nextOrder(r.Cluster))
	if err := checkReferences(r); err != nil {
		return err
	}
	if problem := infeasibility(r.Cluster, id, rule); problem != "" {
		return core.Errorf("400 Rule '%s' is invalid.\nresources: %s", id, problem)
	}
	return nil
}

func checkReferences(r *api.Request) error {
	c := r.Cluster
	for _, key := range []string{"resources", "nodes"} {
		if r.Params.Has(key) && len(r.Params.List(key)) == 0 {
			return core.Errorf("no %s were specified", key)
		}
	}
	unmanaged := slices.DeleteFunc(r.Params.List("resources"), func(sid string) bool { return c.HA.Resources[sid] != nil })
	slices.Sort(unmanaged)
	if len(unmanaged) > 0 {
		return core.Errorf("cannot use unmanaged resource(s) %s.", strings.Join(unmanaged, ", "))
	}
	unknown := slices.DeleteFunc(sortedKeys(priorities(r.Params)), func(node string) bool { return c.Node(node) != nil })
	if len(unknown) > 0 {
		return core.Errorf("cannot use non-existent node(s) %s.", strings.Join(unknown, ", "))
	}
	return nil
}

// infeasibility says why a rule cannot hold, alone or next to the others, or returns "".
func infeasibility(c *core.Cluster, id string, rule params.Values) string {
	members := rule.List("resources")
	switch {
	case rule.Bool("disable"):
		return ""
	case rule["type"] == resourceAffinity && len(members) < 2:
		return "rule is ineffective as there are less than two resources"
	case rule["affinity"] == "negative" && len(members) > knownNodes(c):
		return "rule defines more resources than available nodes"
	}
	nodeRules := 0
	for otherID, other := range c.HA.Rules {
		if otherID == id || other.Bool("disable") {
			continue
		}
		shared := slices.DeleteFunc(other.List("resources"), func(sid string) bool { return !slices.Contains(members, sid) })
		if len(shared) == 0 {
			continue
		}
		if problem := conflict(rule, other, shared); problem != "" {
			return problem
		}
		nodeRules += params.Flag(other["type"] == nodeAffinity)
	}
	if rule["affinity"] == "positive" && nodeRules > 1 {
		return "resources are in multiple node affinity rules"
	}
	return ""
}

func conflict(rule, other params.Values, shared []string) string {
	switch {
	case rule["type"] == nodeAffinity && other["type"] == nodeAffinity:
		return "resource '" + shared[0] + "' is already used in another node affinity rule"
	case hasSeveralPriorities(rule):
		return "resources are in a resource affinity rule and cannot be in a node affinity rule with multiple priorities"
	case hasSeveralPriorities(other):
		return "resources are in node affinity rules with multiple priorities"
	case rule["type"] == other["type"] && rule["affinity"] != other["affinity"] && len(shared) > 1:
		return "rule shares two or more resources with a " + other["affinity"] + " resource affinity rule"
	}
	return ""
}

func hasSeveralPriorities(rule params.Values) bool {
	return len(slices.Compact(slices.Sorted(maps.Values(priorities(rule))))) > 1
}
