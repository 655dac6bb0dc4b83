package firewallapi

import (
	"maps"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

// namePattern is that of groups, sets and aliases.
const namePattern = `[A-Za-z][A-Za-z0-9\-_]+`

var (
	validName = params.Anchored(namePattern)
	nameSpec  = params.String().Pattern(namePattern).MaxLen(longestName)
)

// splitReference takes one of the scopes off a reference such as dc/office.
func splitReference(text string, scopes ...string) (scope, name string) {
	if scope, name, _ = strings.Cut(text, "/"); slices.Contains(scopes, scope) && name != "" {
		return scope, name
	}
	return "", text
}

func isAlias(text string) bool {
	_, name := splitReference(text, "guest", "dc")
	return validName.MatchString(name)
}

// names is what the rules and entries of one list can refer to.
type names struct {
	kind            string
	own, datacenter *core.Firewall
	sdn             sdnSets
}

// names is for reading a list of that kind in the file.
func (f *file) names(kind string) names {
	n := names{kind: kind, own: &f.Firewall, datacenter: f.datacenter, sdn: sdnSets{config: f.cluster.SDN.Running}}
	if kind == inGroup {
		n.own = &core.Firewall{}
	}
	return n
}

// namesForWriting has only the SDN sets that the caller may see. In the cluster's file, Proxmox also misses the IP version
// of an alias that is named with dc/, and so accepts a rule that it then cannot read.
func (f *file) namesForWriting(r *api.Request) names {
	_, kind := f.rules()
	n := f.names(kind)
	n.sdn.caller = r.Proc
	if f.kind == inCluster {
		n.own, n.datacenter = &f.Firewall, &core.Firewall{}
	}
	return n
}

// alias returns the alias that a reference means, or nil. Without a scope, the file's own comes first.
func (n names) alias(reference string) params.Values {
	scope, name := splitReference(reference, "guest", "dc")
	name = strings.ToLower(name)
	if own := n.own.Aliases[name]; scope == "guest" || (scope == "" && own != nil) {
		return own
	}
	return n.datacenter.Aliases[name]
}

// set returns the entries of the set that a reference, without its +, means. Unlike with an alias, case matters.
func (n names) set(reference string) (entries []params.Values, exists bool) {
	scope, name := splitReference(reference, "guest", "dc", "sdn")
	if set, found := n.own.Sets[name]; found && (scope == "" || scope == "guest") {
		return set.Items, true
	}
	if set, found := n.datacenter.Sets[name]; found && (scope == "" || scope == "dc") {
		return set.Items, true
	}
	if scope == "" || scope == "sdn" {
		return n.sdn.entries(name)
	}
	return nil, false
}

func listReferences(r *api.Request, f *file) (any, error) {
	list := []object{}
	add := func(scope, kind, prefix, name, comment string) {
		if r.Params.Or("type", kind) == kind {
			list = append(list, describe(withComment(params.Values{"scope": scope, "type": kind, "name": name, "ref": prefix + name}, comment)))
		}
	}
	addFile := func(scope string, firewall *core.Firewall) {
		for _, name := range slices.Sorted(maps.Keys(firewall.Sets)) {
			add(scope, "ipset", "+", name, firewall.Sets[name].Comment)
		}
		for _, name := range slices.Sorted(maps.Keys(firewall.Aliases)) {
			add(scope, "alias", "", name, firewall.Aliases[name]["comment"])
		}
	}
	addFile("dc", f.datacenter)
	for _, name := range f.namesForWriting(r).sdn.list() {
		add("sdn", "ipset", "+", name, "")
	}
	if f.kind != inCluster {
		addFile("guest", &f.Firewall)
	}
	return list, nil
}
