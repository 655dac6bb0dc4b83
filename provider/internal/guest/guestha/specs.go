package guestha

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// The types of rule, and the start of the name that the upgrade gives to a group's rule.
const (
	NodeAffinity     = "node-affinity"
	ResourceAffinity = "resource-affinity"
	ConvertedPrefix  = "ha-group-"
)

const (
	resourcesPath = "/cluster/ha/resources"
	groupsPath    = "/cluster/ha/groups"
	rulesPath     = "/cluster/ha/rules"

	// Proxmox has one lock for all of HA's files.
	file        = "the HA configuration"
	maxPriority = 1000
)

var needs = []section.Need{{Privilege: "Sys.Audit", On: "/"}, {Privilege: "Sys.Console", On: "/"}}

var resourceSpec = section.Spec{
	Noun: "HA resource", Path: resourcesPath + "/{sid}", File: file,
	Missing: []string{"no such resource '{sid}'", "'{sid}', not HA managed"},
	Advice: map[string]string{
		"in error state": `HA gave up on the guest. Apply ha.state "disabled", fix the cause shown in the guest's task log, ` +
			`then apply "started" again`,
	},
}

// GroupSpec says where HA groups are kept.
func GroupSpec() section.Spec {
	return section.Spec{
		Noun: "HA group", Path: groupsPath + "/{group}", File: file, Dialect: dialect, Needs: needs,
		Missing: []string{"no such ha group '{group}'"},
		Advice:  map[string]string{"is used by service": "Take that guest out of the group first"},
	}
}

// RuleSpec says where HA rules are kept.
func RuleSpec() section.Spec {
	return section.Spec{
		Noun: "HA rule", Path: rulesPath + "/{rule}", File: file, Dialect: dialect, Needs: needs,
		Store:   section.Named{Listed: true, Repeat: []string{"type"}},
		Missing: []string{"no such ha rule '{rule}'"},
		Advice: map[string]string{
			"have not been migrated yet": "Proxmox turns HA groups into rules once every node runs version 9; finish the upgrade first",
		},
	}
}

// UsesRules reports whether a version has rules in place of groups.
func UsesRules(version pve.Version) bool { return version.AtLeast(9, 0) }

func usesRules(ctx context.Context, api *pve.Client) (bool, error) {
	version, err := api.Version(ctx)
	return UsesRules(version), err
}

func resourceAt(api *pve.Client, sid string) *section.Object {
	return &section.Object{Spec: resourceSpec, API: api, Table: table, Names: settings.Config{"sid": sid}}
}

func groupAt(api *pve.Client, name string) *section.Object {
	return &section.Object{Spec: GroupSpec(), API: api, Table: groupTable, Names: settings.Config{"group": name}}
}

func ruleAt(api *pve.Client, name string) *section.Object {
	return &section.Object{Spec: RuleSpec(), API: api, Table: table, Names: settings.Config{"rule": name}}
}

var dialect = settings.Dialect{Codecs: map[string]settings.Codec{
	"haNodes": {Encode: encodeNodes, Decode: decodeNodes},
	"haState": {Encode: settings.Verbatim.Encode, Decode: func(stored string) any {
		return strings.Replace(stored, "enabled", string(Started), 1)
	}},
	"haAffinity": settings.Aliases(map[string]string{"together": "positive", "apart": "negative"}),
}}

func encodeNodes(value any) (string, error) {
	nodes, _ := value.(lifecycle.Tree)
	if len(nodes) == 0 {
		return "", errors.New("name at least one node, as in {pve1: 2, pve2: 1}")
	}
	var items []string
	for _, name := range nodes.Keys() {
		if err := settings.NodeName.Check(name); err != nil {
			return "", err
		}
		priority, _ := nodes[name].(float64)
		if priority < 0 || priority > maxPriority {
			return "", fmt.Errorf("the priority of %s must be from 0 to %d", name, maxPriority)
		}
		items = append(items, fmt.Sprintf("%s:%.0f", name, priority))
	}
	return strings.Join(items, ","), nil
}

func decodeNodes(stored string) any {
	nodes := lifecycle.Tree{}
	for _, item := range pve.SplitList(stored) {
		name, priority, _ := strings.Cut(item, ":")
		nodes[name], _ = strconv.ParseFloat(priority, 64)
	}
	return nodes
}
