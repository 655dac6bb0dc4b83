package sdn

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/network"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
)

// stagedEdits names all that an apply would make live: objects of the SDN, as section.Object prints them, and nodes' interfaces.
// With skipSections it looks only at what the lock's own check leaves out.
func stagedEdits(ctx context.Context, api *pve.Client, nodes []string, skipSections bool) ([]string, error) {
	var objects, interfaces []string
	err := pve.Parallel(
		func() (err error) { objects, err = stagedObjects(ctx, api, skipSections); return err },
		func() (err error) { interfaces, err = stagedInterfaces(ctx, api, nodes); return err },
	)
	return append(objects, interfaces...), err
}

func stagedObjects(ctx context.Context, api *pve.Client, skipSections bool) ([]string, error) {
	version, err := api.Version(ctx)
	if err != nil {
		return nil, err
	}
	var lists []list
	if version.AtLeast(9, 0) {
		lists = []list{{"fabric", "/fabrics/fabric"}, {"fabric node", "/fabrics/node"}}
	}
	if !skipSections {
		var vnets []pve.Values
		if err := api.Get(ctx, root+"/vnets", nil, &vnets); err != nil {
			return nil, err
		}
		lists = append(lists, list{"controller", "/controllers"}, list{"zone", "/zones"}, list{"vnet", "/vnets"})
		for _, vnet := range column(vnets, "vnet") {
			lists = append(lists, list{"subnet", pve.Path("vnets", vnet, "subnets")})
		}
	}
	return pve.Collect(lists, func(l list) ([]string, error) { return l.staged(ctx, api) })
}

func stagedInterfaces(ctx context.Context, api *pve.Client, nodes []string) ([]string, error) {
	return pve.Collect(nodes, func(node string) (names []string, err error) {
		_, staged, err := network.Interfaces(ctx, api, node)
		for _, name := range staged {
			names = append(names, name+" on node "+node)
		}
		return names, err
	})
}

// list is a collection of staged objects.
type list struct{ noun, path string }

func (l list) staged(ctx context.Context, api *pve.Client) (names []string, err error) {
	var rows []json.RawMessage
	err = api.Get(ctx, root+l.path, pve.Params{"pending": true}, &rows)
	if l.noun == "subnet" && pve.Mentions(err, "does not exist") {
		// Its vnet was deleted just now.
		return nil, nil
	}
	for _, raw := range rows {
		var row pve.Values
		var nested struct{ Pending pve.Values }
		if err := json.Unmarshal(raw, &row); err != nil {
			return nil, err
		}
		if row["state"] == "" {
			continue
		}
		// A new fabric has even its name among the pending values.
		if row["state"] == "new" && json.Unmarshal(raw, &nested) == nil {
			maps.Copy(row, nested.Pending)
		}
		names = append(names, fmt.Sprintf("%s %q", l.noun, idOf(l.noun, row)))
	}
	slices.Sort(names)
	return names, err
}

func foreignEditsError(names []string) error {
	return fmt.Errorf("someone has staged changes and not applied them (%s), and Proxmox can only apply all or none. "+
		"Apply or revert them under Datacenter > SDN, or for an interface under the node's System > Network; "+
		"or set applyStagedChanges to apply them along with this resource", strings.Join(names, ", "))
}

// Preview implements section.Previewer. Staged edits are only a warning, as other resources of the program may account for them.
func (s Staging) Preview(ctx context.Context, o *section.Object, check *preflight.Checker) error {
	if _, reachable := check.Version(); !reachable {
		return nil
	}
	staged, err := pve.Query[[]string]{Key: "preview of the staged SDN", MaxAge: time.Hour, Read: func(ctx context.Context) ([]string, error) {
		nodes, err := o.API.Nodes(ctx)
		if err != nil {
			return nil, err
		}
		var online []string
		for _, node := range nodes {
			if node.Online {
				online = append(online, node.Name)
			}
		}
		return stagedEdits(ctx, o.API, online, false)
	}}.Get(ctx, o.API)
	switch {
	case err != nil && !pve.IsForbidden(err):
		check.Warn("could not look for staged changes: %v", err)
	case len(staged) == 0:
	case s.ApplyStagedChanges != nil && *s.ApplyStagedChanges:
		check.Warn("the changes that someone has staged will go live too: %s", strings.Join(staged, ", "))
	default:
		check.Warn("unless an interrupted run of this program left them, the update fails: %v", foreignEditsError(staged))
	}
	return nil
}
