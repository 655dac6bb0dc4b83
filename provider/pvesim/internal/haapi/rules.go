package haapi

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

const (
	nodeAffinity     = "node-affinity"
	resourceAffinity = "resource-affinity"
)

var (
	resourceListSpec = params.ListOf(params.Matching(`[a-z]+:\S+`, "value does not look like a valid ha resource id"))
	affinitySpec     = params.Enum("positive", "negative")
	commonOptions    = params.Schema{"resources": resourceListSpec, "disable": params.Bool(), "comment": commentSpec}
	ruleOptions      = map[string]params.Schema{
		nodeAffinity:     commonOptions.With(params.Schema{"nodes": nodeListSpec, "strict": params.Bool()}),
		resourceAffinity: commonOptions.With(params.Schema{"affinity": affinitySpec}),
	}
)

func ruleRoutes(r *api.Router) {
	const path = "/cluster/ha/rules"
	kind := params.Enum(nodeAffinity, resourceAffinity)
	id := params.Schema{"rule": params.Format(params.ConfigID).Required()}
	typed := id.With(params.Schema{"type": kind.Required()})
	resources := resourceListSpec.Required()
	r.Add("GET "+path, api.Route{Params: params.Schema{"type": kind, "resource": params.String()}, Allow: mayRead, Handle: listRules})
	r.Add("POST "+path, api.Route{Params: typed, Allow: mayWrite, Handle: writing(createRule), Variants: map[string]params.Schema{
		nodeAffinity:     ruleOptions[nodeAffinity].With(params.Schema{"resources": resources, "nodes": nodeListSpec.Required()}),
		resourceAffinity: ruleOptions[resourceAffinity].With(params.Schema{"resources": resources, "affinity": affinitySpec.Required()}),
	}})
	r.Add("GET "+path+"/{rule}", api.Route{Params: id, Allow: mayRead, Handle: readRule})
	r.Add("PUT "+path+"/{rule}", api.Route{Params: typed.With(editParams), Variants: ruleOptions, Allow: mayWrite, Handle: writing(updateRule)})
	r.Add("DELETE "+path+"/{rule}", api.Route{Params: id, Allow: mayWrite, Handle: writing(func(r *api.Request) error {
		delete(r.Cluster.HA.Rules, r.Params["rule"])
		return nil
	})})
}

func addRule(c *core.Cluster, id string, rule params.Values) {
	last := 0
	for _, other := range c.HA.Rules {
		last = max(last, other.Int("order"))
	}
	rule["order"] = strconv.Itoa(last + 1)
	c.HA.Rules[id] = rule
}

// describeRules numbers the rules by their place in the file.
func describeRules(c *core.Cluster, wanted func(id string, rule params.Values) bool) []object {
	rules, list := c.HA.Rules, []object{}
	digest := core.Digest(rules)
	inFileOrder := slices.SortedFunc(maps.Keys(rules), func(a, b string) int { return rules[a].Int("order") - rules[b].Int("order") })
	for i, id := range inFileOrder {
		if rule := rules[id]; wanted(id, rule) {
			entry := describe(rule, ruleOptions[rule["type"]], object{"rule": id, "digest": digest})
			if entry["order"] = i + 1; rule["type"] == nodeAffinity {
				entry["strict"] = rule.Int("strict")
			}
			list = append(list, entry)
		}
	}
	return list
}

func listRules(r *api.Request) (any, error) {
	return describeRules(r.Cluster, func(_ string, rule params.Values) bool {
		return r.Params.Or("type", rule["type"]) == rule["type"] &&
			(!r.Params.Has("resource") || slices.Contains(rule.List("resources"), r.Params["resource"]))
	}), nil
}

func readRule(r *api.Request) (any, error) {
	found := describeRules(r.Cluster, func(id string, _ params.Values) bool { return id == r.Params["rule"] })
	if len(found) == 0 {
		return nil, core.Errorf("no such ha rule '%s'", r.Params["rule"])
	}
	return found[0], nil
}

func createRule(r *api.Request) error {
	id := r.Params["rule"]
	if r.Cluster.HA.Rules[id] != nil {
		return core.Errorf("create ha rule failed: HA rule '%s' already defined", id)
	}
	rule, err := editedRule(r, params.Values{"type": r.Params["type"]})
	if err != nil {
		return core.Errorf("create ha rule failed: %v", err)
	}
	addRule(r.Cluster, id, rule)
	return nil
}

func updateRule(r *api.Request) error {
	rules, id := r.Cluster.HA.Rules, r.Params["rule"]
	if rules[id] == nil {
		return core.Errorf("update HA rules failed: HA rule '%s' does not exist", id)
	}
	rule, err := editedRule(r, rules[id])
	if err != nil {
		return core.Errorf("update HA rules failed: %v", err)
	}
	rules[id] = rule
	return nil
}

func editedRule(r *api.Request, old params.Values) (params.Values, error) {
	c := r.Cluster
	if !r.Params.Bool("disable") {
		delete(r.Params, "disable")
	}
	rule, err := edited(r, old, ruleOptions[old["type"]], func() string { return core.Digest(c.HA.Rules) })
	if err != nil {
		return nil, err
	}
	if err := checkReferences(r); err != nil {
		return nil, err
	}
	if problem := infeasibility(c, r.Params["rule"], rule); problem != "" {
		return nil, core.Errorf("400 Rule '%s' is invalid.\nresources: %s", r.Params["rule"], problem)
	}
	return rule, nil
}

func checkReferences(r *api.Request) error {
	c := r.Cluster
	for _, key := range []string{"resources", "nodes"} {
		if r.Params.Has(key) && len(r.Params.List(key)) == 0 {
			return core.Errorf("no %s were specified", key)
		}
	}
	unmanaged := slices.DeleteFunc(r.Params.List("resources"), func(sid string) bool { return c.HA.Resources[sid] != nil })
	if slices.Sort(unmanaged); len(unmanaged) > 0 {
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
	case rule["affinity"] == "negative" && len(members) > len(c.Nodes):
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
