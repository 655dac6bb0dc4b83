package firewallapi

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

// listKind is what security groups and IP sets have in common: an index, and one call that creates, renames and comments.
type listKind struct {
	// key is the parameter that holds the name, and noun is what messages call one.
	key, noun string
	name      params.Spec
}

func (k listKind) postParams() params.Schema {
	return params.Schema{k.key: k.name.Required(), "rename": k.name, "comment": params.String(), "digest": params.Digest}
}

func (k listKind) index(lists map[string]core.FirewallList) (index []params.Values) {
	for _, name := range slices.Sorted(maps.Keys(lists)) {
		index = append(index, withComment(params.Values{k.key: name}, lists[name].Comment))
	}
	return index
}

// post looks names up as they are sent, but saves them in lower case.
func (k listKind) post(r *api.Request, lists map[string]core.FirewallList) error {
	name, oldName := r.Params[k.key], r.Params["rename"]
	list, found := lists[oldName]
	_, taken := lists[name]
	if oldName == "" && taken {
		return core.BadParam(k.key, "%s '%s' already exists", k.noun, name)
	}
	if oldName != "" {
		if err := checkDigest(r, k.index(lists)); err != nil {
			return err
		}
		if !found {
			return core.BadParam(k.key, "%s '%s' does not exist", k.noun, oldName)
		}
		if taken && name != oldName {
			return core.BadParam(k.key, "%s '%s' does already exist", k.noun, name)
		}
		delete(lists, oldName)
	}
	list.Comment = savedComment(r.Params.Or("comment", list.Comment))
	// Of two names that differ in case alone, the one in lower case is read last and wins.
	name = strings.ToLower(name)
	if other, collides := lists[name]; collides {
		list = core.FirewallList{Comment: cmp.Or(other.Comment, list.Comment), Items: other.Items}
	}
	lists[name] = list
	return nil
}
