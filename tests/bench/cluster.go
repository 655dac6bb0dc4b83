package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
)

// The whole cluster has this many guests and rules in each, and this many of each kind of config object.
const (
	clusterGuests = 20
	rulesPerGuest = 10
	objectsOfKind = 5
	setEntries    = 10
)

// clusterResources declares for Pulumi what clusterHCL declares for OpenTofu.
func clusterResources() map[string]any {
	type object = map[string]any
	resources := object{}
	add := func(kind, name string, properties object) {
		resources[name] = object{"type": "proxmox:" + kind, "properties": properties}
	}
	var rules, entries []any
	for i := range rulesPerGuest {
		rules = append(rules, object{"direction": "in", "action": "ACCEPT", "protocol": "tcp", "destinationPort": fmt.Sprint(8000 + i)})
	}
	for i := range setEntries {
		entries = append(entries, object{"cidr": fmt.Sprint("192.0.2.", 1+i)})
	}
	for i := range clusterGuests {
		inputs := maps.Clone(vmInputs)
		inputs["firewall"] = object{"rules": rules}
		add("VirtualMachine", vmName(i), inputs)
	}
	add("SdnSimpleZone", "zone", object{"name": "bench"})
	for i := range objectsOfKind {
		name := func(kind string) string { return fmt.Sprint(kind, i) }
		add("FirewallIpSet", name("set"), object{"name": name("set"), "entries": entries})
		add("SdnVnet", name("vnet"), object{"name": name("vnet"), "zone": "${zone.name}"})
		add("User", name("user"), object{"name": name("user") + "@pve", "comment": "bench"})
		add("DirectoryStorage", name("dir"), object{"name": name("dir"), "path": "/srv/" + name("dir"), "contentTypes": []any{"backup"}})
		add("BackupJob", name("job"), object{"name": name("job"), "schedule": "02:00", "storage": "${" + name("dir") + ".name}", "all": true})
	}
	return resources
}

// clusterHCL follows tofuProgram. It takes the numbers of rules, objects and entries.
const clusterHCL = `
resource "proxmox_virtual_environment_firewall_rules" "rules" {
  count     = length(proxmox_virtual_environment_vm.vm)
  node_name = proxmox_virtual_environment_vm.vm[count.index].node_name
  vm_id     = proxmox_virtual_environment_vm.vm[count.index].vm_id
  dynamic "rule" {
    for_each = range(%[1]d)
    content {
      type   = "in"
      action = "ACCEPT"
      proto  = "tcp"
      dport  = 8000 + rule.value
    }
  }
}

resource "proxmox_virtual_environment_firewall_ipset" "set" {
  count = %[2]d
  name  = "set${count.index}"
  dynamic "cidr" {
    for_each = range(%[3]d)
    content { name = "192.0.2.${1 + cidr.value}" }
  }
}

resource "proxmox_sdn_applier" "last" {}

resource "proxmox_sdn_zone_simple" "zone" {
  id         = "bench"
  depends_on = [proxmox_sdn_applier.last]
}

resource "proxmox_sdn_vnet" "vnet" {
  count = %[2]d
  id    = "vnet${count.index}"
  zone  = proxmox_sdn_zone_simple.zone.id
}

resource "proxmox_sdn_applier" "first" {
  depends_on = [proxmox_sdn_vnet.vnet]
}

resource "proxmox_virtual_environment_user" "user" {
  count   = %[2]d
  user_id = "user${count.index}@pve"
  comment = "bench"
}

resource "proxmox_storage_directory" "dir" {
  count   = %[2]d
  id      = "dir${count.index}"
  path    = "/srv/dir${count.index}"
  content = ["backup"]
}

resource "proxmox_backup_job" "job" {
  count    = %[2]d
  id       = "job${count.index}"
  schedule = "02:00"
  storage  = proxmox_storage_directory.dir[count.index].id
  all      = true
}
`

// A refresher is a client that can also read what it has made.
type refresher interface {
	client
	refresh(context.Context) error
}

func compareWholeCluster(ctx context.Context, o options) error {
	o.wholeCluster = true
	clients, columns := []starter{startStack()}, []any{"Tasks", "Command", "Pulumi"}
	if o.tofu != "" {
		clients, columns = append(clients, startTofu), append(columns, "OpenTofu", "ratio")
	}
	printHeading(fmt.Sprintf("A whole cluster, %d at once: time (requests)", o.parallel), columns...)
	for _, p := range o.paces {
		results, err := o.race(ctx, p, clusterGuests, clients...)
		if err != nil {
			return err
		}
		for i, command := range []string{"up", "refresh", "destroy"} {
			costOf := func(result outcome) cost { return []cost{result.create, result.refresh, result.destroy}[i] }
			row := []any{p.name, command, costOf(results[0])}
			if o.tofu != "" {
				row = append(row, costOf(results[1]), ratio(costOf(results[0]).took, costOf(results[1]).took))
			}
			printRow(row...)
		}
	}
	return nil
}

// verifyCluster checks that all the config objects exist, or none.
func (t trial) verifyCluster(exists bool) error {
	// The simulator starts with the first number of each.
	for path, counts := range map[string][2]int{
		"/cluster/firewall/ipset": {0, objectsOfKind}, "/cluster/backup": {0, objectsOfKind}, "/access/users": {2, 2 + objectsOfKind},
		"/storage": {3, 3 + objectsOfKind}, "/cluster/firewall/ipset/set0": {0, setEntries},
	} {
		var rows []any
		wanted := map[bool]int{false: counts[0], true: counts[1]}[exists]
		if err := t.sim.Call(http.MethodGet, path, nil, &rows); len(rows) != wanted {
			return errors.Join(err, fmt.Errorf("%s has %d entries, not %d", path, len(rows), wanted))
		}
	}
	if live := t.sim.LiveVnets(node); exists && len(live) != objectsOfKind || !exists && len(live) > 0 {
		return fmt.Errorf("the live vnets are %v", live)
	}
	return nil
}
