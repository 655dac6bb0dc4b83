// Package inventory describes the cluster's guests to Ansible.
package inventory

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi-go-provider/infer"
	"golang.org/x/sync/errgroup"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/container"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/vm"
)

// A silent guest agent holds one of its node's three API workers for seconds, so few are asked at once.
const concurrentReads = 6

// GetAnsibleInventory is the function that builds the inventory.
type GetAnsibleInventory struct{ finders map[string]guest.Finder }

// Functions returns the functions for one provider.
func Functions() []infer.InferredFunction {
	finders := map[string]guest.Finder{"vm": vm.Finder(), "container": container.Finder()}
	return []infer.InferredFunction{infer.Function(&GetAnsibleInventory{finders})}
}

// Annotate describes the function.
func (f *GetAnsibleInventory) Annotate(a infer.Annotator) {
	a.Describe(f, "Builds an Ansible inventory of the VMs and containers that match all the given filters, without templates. "+
		"It needs VM.Audit on the guests, Pool.Audit on their pools, and for a VM's DHCP address VM.GuestAgent.Audit "+
		"(VM.Monitor on Proxmox VE 8). It never waits: a guest whose node is down is listed without an address.\n\n"+
		"A host has its guest's name. If that is missing, shared with another host, or one that Ansible reserves, the id is "+
		"added, as in `web_101`. Its variables are `ansible_host` (where an address is known, IPv4 first), `proxmox_vmid`, "+
		"`proxmox_type` (`vm` or `container`), `proxmox_node`, `proxmox_status`, `proxmox_pool` and `proxmox_tags`.\n\n"+
		"The groups are `tag_<tag>` and `pool_<pool>`, with `_` for each character that Ansible forbids in a group's name.")
}

// Args selects the guests.
type Args struct {
	Tags    []string `pulumi:"tags,optional"`
	Name    *string  `pulumi:"name,optional"`
	Node    *string  `pulumi:"node,optional"`
	Pool    *string  `pulumi:"pool,optional"`
	Running *bool    `pulumi:"running,optional"`
}

// Annotate describes the arguments.
func (args *Args) Annotate(a infer.Annotator) {
	a.Describe(&args.Tags, "Only guests that have all of these tags. Default: any.")
	a.Describe(&args.Name, "Only guests of exactly this name. Default: any.")
	a.Describe(&args.Node, "Only guests on this node. Default: any.")
	a.Describe(&args.Pool, "Only guests in this pool. Default: any.")
	a.Describe(&args.Running, "Only running guests if true, and only the others if false. Default: both.")
}

// Result is the inventory.
type Result struct {
	Inventory string              `pulumi:"inventory"`
	Addresses map[string]string   `pulumi:"addresses"`
	Groups    map[string][]string `pulumi:"groups"`
}

// Annotate describes the result.
func (r *Result) Annotate(a infer.Annotator) {
	a.Describe(&r.Inventory, "The inventory as JSON. Ansible reads it from a file whose name ends in `.json`, `.yaml` or `.yml`.")
	a.Describe(&r.Addresses, "The address of each host that has a known one, by the host's name.")
	a.Describe(&r.Groups, "The hosts of each group, `all` among them, by ascending id.")
}

// Invoke builds the inventory.
func (f *GetAnsibleInventory) Invoke(ctx context.Context, req infer.FunctionRequest[Args]) (infer.FunctionResponse[Result], error) {
	hosts, err := f.list(ctx, req.Input)
	if err == nil {
		hosts, err = f.addAddresses(ctx, hosts)
	}
	if err != nil {
		return infer.FunctionResponse[Result]{}, err
	}
	result, err := render(hosts, pve.Report(ctx).Warn)
	return infer.FunctionResponse[Result]{Output: result}, err
}

func (f *GetAnsibleInventory) list(ctx context.Context, args Args) ([]host, error) {
	query := guest.Query{Tags: args.Tags, Name: args.Name, Node: args.Node, Pool: args.Pool, Template: new(false)}
	var hosts []host
	for kind, finder := range f.finders {
		guests, err := finder.List(ctx, query)
		if err != nil {
			return nil, err
		}
		for _, g := range guests {
			if args.Running == nil || *args.Running == (g.Status == "running") {
				hosts = append(hosts, host{Summary: g.Summary, kind: kind})
			}
		}
	}
	slices.SortFunc(hosts, func(a, b host) int { return a.VMID - b.VMID })
	return hosts, nil
}

// addAddresses also drops the guests that were destroyed since the listing.
func (f *GetAnsibleInventory) addAddresses(ctx context.Context, hosts []host) ([]host, error) {
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(concurrentReads)
	for i := range hosts {
		reads.Go(func() (err error) {
			defer pve.Recover(&err)
			return f.addAddress(ctx, &hosts[i])
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(hosts, func(h host) bool { return h.gone }), nil
}

func (f *GetAnsibleInventory) addAddress(ctx context.Context, h *host) error {
	finder := f.finders[h.kind]
	warn := func() {
		pve.Report(ctx).Warn(fmt.Sprintf("%s %d is listed without an address, as its node %s does not answer", finder.Noun, h.VMID, h.Node))
	}
	if h.Status == "unknown" {
		warn()
		return nil
	}
	details, err := finder.Describe(ctx, finder.Driver, h.Summary)
	switch {
	case pve.IsUnreachable(err):
		warn()
	case guest.IsGone(err):
		h.gone = true
	case err != nil:
		return err
	}
	h.address = cmp.Or(details.IPv4Address, details.IPv6Address)
	return nil
}
