// Package firewallapi keeps the firewall rules of guests. It filters nothing, and does not check addresses, ports or macros.
package firewallapi

import (
	"slices"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/sections"
)

// Module is this area of the API. Like Proxmox, it does not ask whether the guest exists.
var Module = api.Module{Routes: func(r *api.Router) {
	audit, change := api.Needs("/vms/{vmid}", "VM.Audit"), api.Needs("/vms/{vmid}", "VM.Config.Network")
	position := params.Schema{"pos": params.Int().Min(0), "digest": params.Digest}
	for _, kind := range []string{core.QEMU, core.LXC} {
		path := "/nodes/{node}/" + kind + "/{vmid}/firewall/rules"
		r.Add("GET "+path, api.Route{Allow: audit, Handle: listRules, Local: true})
		r.Add("POST "+path, api.Route{Params: ruleOptions.With(position), Allow: change, Handle: addRule, Local: true})
	}
}}

var ruleOptions = params.Schema{
	"type":   params.Enum("in", "out", "forward", "group").Required(),
	"action": params.String().Pattern(`[A-Za-z][A-Za-z0-9\-_]+`).MaxLen(20).Required(),
	"enable": params.Int().Min(0), "comment": params.String(), "macro": params.String().MaxLen(128), "iface": params.Format(params.Iface),
	"source": params.String().MaxLen(512), "dest": params.String().MaxLen(512),
	"proto": params.String(), "sport": params.String(), "dport": params.String(), "icmp-type": params.String(),
	"log": params.Enum("emerg", "alert", "crit", "err", "warning", "notice", "info", "debug", "nolog"),
}

func listRules(r *api.Request) (any, error) {
	rules, list := r.Cluster.FirewallRules[r.VMID()], []sections.Entry{}
	digest := core.Digest(rules)
	for position, rule := range rules {
		list = append(list, sections.Describe(rule, ruleOptions, sections.Entry{"pos": position, "digest": digest}))
	}
	return list, nil
}

// addRule puts the rule first, whatever pos and digest say. It is disabled unless the request enables it.
func addRule(r *api.Request) (any, error) {
	rule := params.Values{"enable": "0"}
	for key := range ruleOptions {
		if r.Params[key] != "" {
			rule[key] = r.Params[key]
		}
	}
	r.Cluster.FirewallRules[r.VMID()] = slices.Insert(r.Cluster.FirewallRules[r.VMID()], 0, rule)
	return nil, nil
}
