package firewallapi

import (
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

var sets = listKind{key: "name", noun: "IPSet", name: nameSpec}

func (s scope) addSets() {
	s.add("GET /ipset", nil, func(_ *api.Request, f *file) (any, error) { return describeAll(sets.index(f.Sets)), nil })
	s.add("POST /ipset", sets.postParams(), func(r *api.Request, f *file) (any, error) { return nil, sets.post(r, f.Sets) })

	s.path, s.inPath = s.path+"/ipset/{name}", params.Schema{"name": nameSpec}
	address := params.Schema{"cidr": params.Format(checkEntry).Required()}
	fields := address.With(params.Schema{"nomatch": params.Bool(), "comment": params.String()})
	digest := params.Schema{"digest": params.Digest}
	s.add("GET", nil, inSet(func(_ *api.Request, set *ipSet) (any, error) { return set.describe(), nil }))
	s.add("DELETE", params.Schema{"force": params.Bool()}, inSet(deleteSet))
	s.add("POST", fields, inSet(createEntry))
	s.add("GET /{cidr...}", address, inSet(readEntry))
	s.add("PUT /{cidr...}", fields.With(digest), inSet(updateEntry))
	s.add("DELETE /{cidr...}", address.With(digest), inSet(deleteEntry))
}

func checkEntry(text string) error {
	if isAlias(text) {
		return nil
	}
	return checkNetwork(text)
}

// ipSet is the set that a request is about.
type ipSet struct {
	file    *file
	name    string
	entries []params.Values
}

func inSet(handle func(*api.Request, *ipSet) (any, error)) handler {
	return func(r *api.Request, f *file) (any, error) {
		name := r.Params["name"]
		set, exists := f.Sets[name]
		if !exists {
			return nil, core.Errorf("no such IPSet '%s'", name)
		}
		if err := checkDigest(r, set.Items); err != nil {
			return nil, err
		}
		return handle(r, &ipSet{file: f, name: name, entries: set.Items})
	}
}

// find compares text, so 10.0.0.1/32 is not the entry 10.0.0.1.
func (s *ipSet) find(cidr string) (position int, found bool) {
	return slices.BinarySearchFunc(s.entries, cidr, func(entry params.Values, cidr string) int { return strings.Compare(entry["cidr"], cidr) })
}

// replace puts other entries in the place of entries[from:to].
func (s *ipSet) replace(from, to int, entries ...params.Values) {
	set := s.file.Sets[s.name]
	set.Items = slices.Concat(s.entries[:from], entries, s.entries[to:])
	s.file.Sets[s.name] = set
}

// missingAlias returns the complaint about an entry that names no alias, or "". The cluster's sets cannot name a guest's.
func (s *ipSet) missingAlias(cidr string) string {
	scope, name := splitReference(cidr, "guest", "dc")
	if isAlias(cidr) && (s.file.names(s.file.kind).alias(cidr) == nil || (scope == "guest" && s.file.kind == inCluster)) {
		return "no such alias '" + name + "'"
	}
	return ""
}

func (s *ipSet) describe() []object {
	list := describeAll(s.entries)
	for i, entry := range s.entries {
		if problem := s.missingAlias(entry["cidr"]); problem != "" {
			list[i]["errors"] = object{"cidr": problem}
		}
	}
	return list
}

// deleteSet does not ask whether rules still name the set.
func deleteSet(r *api.Request, set *ipSet) (any, error) {
	if len(set.entries) > 0 && !r.Params.Bool("force") {
		return nil, core.Errorf("IPSet '%s' is not empty", set.name)
	}
	delete(set.file.Sets, set.name)
	return nil, nil
}

func newEntry(r *api.Request, cidr string) params.Values {
	entry := params.Values{"cidr": cidr}
	if r.Params.Bool("nomatch") {
		entry["nomatch"] = "1"
	}
	return withComment(entry, r.Params["comment"])
}

// createEntry normalises an address only if it has a prefix length. Without one, IPv6 keeps its spelling.
func createEntry(r *api.Request, set *ipSet) (any, error) {
	cidr := r.Params["cidr"]
	if problem := set.missingAlias(cidr); problem != "" {
		return nil, core.Errorf("%s", problem)
	}
	if network, err := parseNetwork(cidr); err == nil && strings.Contains(cidr, "/") {
		if network.Bits() == 0 {
			return nil, core.BadParam("cidr", "a zero prefix is not allowed in ipset entries")
		}
		cidr = withoutFullLength(network.Masked().String())
	}
	position, found := set.find(cidr)
	if found {
		return nil, core.BadParam("cidr", "address '%s' already exists", cidr)
	}
	set.replace(position, position, newEntry(r, cidr))
	return nil, nil
}

func readEntry(r *api.Request, set *ipSet) (any, error) {
	position, found := set.find(r.Params["cidr"])
	if !found {
		return nil, core.BadParam("cidr", "no such IP/Network")
	}
	return set.describe()[position], nil
}

// updateEntry drops the comment or nomatch that it is not sent.
func updateEntry(r *api.Request, set *ipSet) (any, error) {
	position, found := set.find(r.Params["cidr"])
	if !found {
		return nil, core.BadParam("cidr", "no such IP/Network")
	}
	set.replace(position, position+1, newEntry(r, r.Params["cidr"]))
	return nil, nil
}

// deleteEntry succeeds even if there is no such entry.
func deleteEntry(r *api.Request, set *ipSet) (any, error) {
	if position, found := set.find(r.Params["cidr"]); found {
		set.replace(position, position+1)
	}
	return nil, nil
}
