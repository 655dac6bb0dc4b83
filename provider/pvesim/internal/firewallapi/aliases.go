package firewallapi

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

func (s scope) addAliases() {
	name := params.Schema{"name": nameSpec.Required()}
	fields := name.With(params.Schema{"cidr": params.Format(checkNetwork).Required(), "comment": params.String()})
	s.add("GET /aliases", nil, func(_ *api.Request, f *file) (any, error) { return describeAll(f.sortedAliases()), nil })
	s.add("POST /aliases", fields, createAlias)
	s.add("GET /aliases/{name}", name, readAlias)
	s.add("PUT /aliases/{name}", fields.With(params.Schema{"rename": nameSpec, "digest": params.Digest}), updateAlias)
	s.add("DELETE /aliases/{name}", name.With(params.Schema{"digest": params.Digest}), deleteAlias)
	s.add("GET /refs", params.Schema{"type": params.Enum("alias", "ipset")}, listReferences)
}

func (f *file) sortedAliases() (aliases []params.Values) {
	for _, key := range slices.Sorted(maps.Keys(f.Aliases)) {
		aliases = append(aliases, f.Aliases[key])
	}
	return aliases
}

// putAlias keeps the spelling of the name and of the address, host bits included.
func putAlias(r *api.Request, f *file, name string) error {
	key := strings.ToLower(name)
	if f.Aliases[key] != nil {
		return core.BadParam("name", "alias '%s' already exists", name)
	}
	network, err := parseNetwork(r.Params["cidr"])
	alias := params.Values{"name": name, "cidr": withoutFullLength(r.Params["cidr"]), "ipversion": strconv.Itoa(ipVersionOf(network.Addr()))}
	f.Aliases[key] = withComment(alias, r.Params["comment"])
	return err
}

func createAlias(r *api.Request, f *file) (any, error) { return nil, putAlias(r, f, r.Params["name"]) }

func readAlias(r *api.Request, f *file) (any, error) {
	alias := f.Aliases[strings.ToLower(r.Params["name"])]
	if alias == nil {
		return nil, core.BadParam("name", "no such alias")
	}
	return describe(alias), nil
}

// updateAlias replaces the whole alias, even the case of its name. A rename leaves the rules that name it broken.
func updateAlias(r *api.Request, f *file) (any, error) {
	if err := checkDigest(r, f.sortedAliases()); err != nil {
		return nil, err
	}
	if _, err := readAlias(r, f); err != nil {
		return nil, err
	}
	name := r.Params["name"]
	delete(f.Aliases, strings.ToLower(name))
	if r.Params.Has("rename") && !strings.EqualFold(name, r.Params["rename"]) {
		name = r.Params["rename"]
	}
	return nil, putAlias(r, f, name)
}

// deleteAlias succeeds whether the alias is missing or in use.
func deleteAlias(r *api.Request, f *file) (any, error) {
	if err := checkDigest(r, f.sortedAliases()); err != nil {
		return nil, err
	}
	delete(f.Aliases, strings.ToLower(r.Params["name"]))
	return nil, nil
}
