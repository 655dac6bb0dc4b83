package adopt

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

func (p process) fromCluster(ctx context.Context, o options) (findings, error) {
	var found findings
	config, err := cluster.StackConfig(ctx, o.stack)
	if err != nil {
		return found, err
	}
	c, err := cluster.Open(config, p.getenv)
	if err != nil {
		return found, err
	}
	defer c.Close()
	nodes, err := c.API.Nodes(ctx)
	if err != nil {
		return found, err
	}
	guests, err := c.API.Guests(ctx)
	if err != nil {
		return found, err
	}
	if len(guests) == 0 && !o.all {
		return found, fmt.Errorf("the cluster has no guest that %s may see; listing guests needs VM.Audit", c.API.Identity())
	}
	if err := o.checkFilters(nodes, guests); err != nil {
		return found, err
	}
	if o.all {
		return wholeCluster(cluster.With(ctx, c), c.API, o, nodes, guests)
	}
	found.addGuests(ctx, c.API, o, nodes, guests)
	return found, ctx.Err()
}

func (f *findings) addGuests(ctx context.Context, api *pve.Client, o options, nodes []pve.Node, guests []pve.Guest) {
	for _, guest := range guests {
		if o.selects(guest) {
			online := slices.ContainsFunc(nodes, func(n pve.Node) bool { return n.Name == guest.Node && n.Online })
			f.addGuest(ctx, api, guest, online)
		}
	}
}

func (o options) selects(guest pve.Guest) bool {
	return (len(o.nodes) == 0 || slices.Contains(o.nodes, guest.Node)) &&
		(len(o.pools) == 0 || slices.Contains(o.pools, guest.Pool)) &&
		!slices.ContainsFunc(o.tags, func(tag string) bool { return !containsFold(guest.Tags, tag) })
}

func containsFold(list []string, text string) bool {
	return slices.ContainsFunc(list, func(item string) bool { return strings.EqualFold(item, text) })
}

// checkFilters catches a misspelt value, which would otherwise leave guests out without a word.
func (o options) checkFilters(nodes []pve.Node, guests []pve.Guest) error {
	var nodeNames, pools, tags []string
	for _, node := range nodes {
		nodeNames = append(nodeNames, node.Name)
	}
	for _, guest := range guests {
		tags = append(tags, pve.SplitList(strings.ToLower(strings.Join(guest.Tags, ";")))...)
		if guest.Pool != "" {
			pools = append(pools, guest.Pool)
		}
	}
	for _, filter := range []struct {
		wanted, known []string
		complaint     string
	}{
		{o.nodes, nodeNames, "node %q does not exist; the cluster has: %s"},
		{o.pools, pools, "no guest is in pool %q, or Pool.Audit is missing; pools with guests: %s"},
		{pve.SplitList(strings.ToLower(strings.Join(o.tags, ";"))), tags, "no guest has the tag %q; tags in use: %s"},
	} {
		for _, value := range filter.wanted {
			if !slices.Contains(filter.known, value) {
				known := slices.Compact(slices.Sorted(slices.Values(filter.known)))
				return fmt.Errorf(filter.complaint, value, cmp.Or(strings.Join(known, ", "), "none"))
			}
		}
	}
	return nil
}

func (f *findings) addGuest(ctx context.Context, api *pve.Client, guest pve.Guest, online bool) {
	kind, noun, nameKey := virtualMachine, "vm", "name"
	if guest.Type == "lxc" {
		kind, noun, nameKey = container, "ct", "hostname"
	}
	id := strconv.Itoa(guest.VMID)
	what := strings.TrimSpace(strings.ToUpper(noun) + " " + id + " " + guest.Name)
	switch {
	case !online:
		f.skip(what, "its node "+guest.Node+" is offline")
		return
	case slices.Contains([]string{"create", "clone", "destroyed"}, guest.Lock):
		f.skip(what, "it is still being made or removed (lock: "+guest.Lock+")")
		return
	}
	// The list gets a new guest's name only after ten seconds, and calls one without a name "VM 100".
	name := guest.Name
	if name == "" || name == "VM "+id {
		var config pve.Values
		if err := api.Get(ctx, pve.Path("nodes", guest.Node, guest.Type, guest.VMID, "config"), nil, &config); err != nil {
			f.skip(what, err.Error())
			return
		}
		name = cmp.Or(config[nameKey], noun+"-"+id)
	}
	f.resources = append(f.resources, resource{kind: kind, id: id, name: name, qualifier: id})
}
