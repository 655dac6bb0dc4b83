package sdn

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/network"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// Vnet is the SdnVnet resource.
type Vnet struct {
	section.Resource[VnetArgs, VnetArgs]
}

// VnetArgs are the inputs of an SdnVnet.
type VnetArgs struct {
	Name         string  `pulumi:"name" pve:"vnet" as:"sdnName"`
	Zone         string  `pulumi:"zone" pve:"zone" as:"sdnName"`
	Tag          *int    `pulumi:"tag,optional" pve:"tag" range:"1..16777215" is:"unique"`
	Alias        *string `pulumi:"alias,optional" pve:"alias" as:"line" match:"[(-_a-z ]{0,256}"`
	VlanAware    *bool   `pulumi:"vlanAware,optional" pve:"vlanaware" as:"flag"`
	IsolatePorts *bool   `pulumi:"isolatePorts,optional" pve:"isolate-ports" as:"flag"`
	Staging
}

// Spec implements section.Args.
func (VnetArgs) Spec() section.Spec {
	return complete(section.Spec{
		Noun: "vnet", Path: root + "/vnets/{vnet}", Missing: []string{"sdn vnet '{vnet}' does not exist"},
		Needs:     []section.Need{{Privilege: "VM.Audit", On: "/vms", When: "to find the guests on a vnet before it is deleted"}},
		ExampleID: "labnet", Terraform: "sdn_vnet",
		Advice: map[string]string{
			"if subnets exist":            "Remove the vnet's subnets in one run, and make this change in the next.",
			"not compatible with subnets": "Remove the vnet's subnets first.",
		},
	}, store{prepare: prepareVnet})
}

// Annotate describes the resource.
func (v *Vnet) Annotate(a infer.Annotator) {
	a.SetToken("index", "SdnVnet")
	a.Describe(v, "A network in an SDN zone. Once it is made it is live on the zone's nodes, and its `name` is a `bridge` for guests. "+
		"It is not deleted while a guest uses it. Import it by name.")
}

// Annotate describes the inputs.
func (v *VnetArgs) Annotate(a infer.Annotator) {
	a.Describe(&v.Name, "The vnet's name: 2 to 8 letters and digits. Changing it replaces the vnet.")
	a.Describe(&v.Zone, "The zone's name. It cannot change while the vnet has subnets.")
	a.Describe(&v.Tag, "The VLAN id in a VLAN or QinQ zone, and the VXLAN id in a VXLAN or EVPN zone. A simple zone takes none.")
	a.Describe(&v.Alias, "A longer name to show, in ASCII letters, digits, spaces and most punctuation. Default: none.")
	a.Describe(&v.VlanAware, "Let guests use VLANs inside the vnet. It can then have no subnets. Default: false.")
	a.Describe(&v.IsolatePorts, "Keep the guests on one node from reaching each other over the vnet. Default: false.")
}

// Preview implements section.Previewer.
func (v VnetArgs) Preview(ctx context.Context, o *section.Object, check *preflight.Checker) error {
	cl, err := cluster.From(ctx)
	if err != nil {
		return err
	}
	preflight.Expect(cl, preflight.Bridge, "/"+v.Name)
	if check.Enabled() && v.Zone != "" {
		v.previewInZone(ctx, cl, check)
		v.previewSubnets(ctx, o, check)
	}
	return v.Staging.Preview(ctx, o, check)
}

func prepareVnet(ctx context.Context, c *change) error {
	c.vnet = c.ID()
	if err := c.readZone(ctx, c.settings()["zone"]); err != nil {
		return err
	}
	switch {
	case c.after == nil:
		return requireUnused(ctx, c)
	case c.before == nil:
		return requireFreeName(ctx, c)
	}
	return nil
}

// requireFreeName refuses the name of a node's own interface, which Proxmox would merge with the vnet.
func requireFreeName(ctx context.Context, c *change) error {
	nodes, err := c.API.Nodes(ctx)
	if err != nil {
		return err
	}
	nodes = slices.DeleteFunc(nodes, func(node pve.Node) bool { return !node.Online || !c.concerns(node.Name) })
	taken, err := pve.Collect(nodes, func(node pve.Node) ([]string, error) {
		names, err := pve.Query[[]string]{Key: "interfaces of " + node.Name, Read: func(ctx context.Context) ([]string, error) {
			all, _, err := network.Interfaces(ctx, c.API, node.Name)
			return all, err
		}}.Fresh(ctx, c.API)
		if slices.Contains(names, c.vnet) {
			return []string{node.Name}, err
		}
		return nil, err
	})
	if len(taken) > 0 {
		return fmt.Errorf("node %s has an interface of its own called %s; give the vnet another name", taken[0], c.vnet)
	}
	return err
}

// requireUnused refuses to cut guests off, which Proxmox does without a word.
func requireUnused(ctx context.Context, c *change) error {
	guests, err := pve.Query[[]pluggedGuest]{Key: "bridges of all guests", Read: func(ctx context.Context) ([]pluggedGuest, error) {
		return readPluggedGuests(ctx, c.API)
	}}.Fresh(ctx, c.API)
	if err != nil {
		return err
	}
	var users []string
	for _, guest := range guests {
		if guest.err != nil && c.concerns(guest.Node) {
			return fmt.Errorf("%s is kept, as guest %d on %s may use it and cannot be read: %w", c, guest.VMID, guest.Node, guest.err)
		}
		if slices.Contains(guest.bridges, c.vnet) {
			users = append(users, strings.TrimSuffix(fmt.Sprintf("%d (%s)", guest.VMID, guest.Name), " ()"))
		}
	}
	if len(users) > 0 {
		return fmt.Errorf("%s is used by the guests %s, which would lose their network and no longer start. "+
			"Move their NICs to another bridge first", c, strings.Join(users, ", "))
	}
	held, err := c.API.Privileges(ctx, "/vms")
	if _, seesAll := held["VM.Audit"]; err == nil && !seesAll {
		pve.Report(ctx).Warn(fmt.Sprintf("%s lacks VM.Audit on /vms, so guests that it cannot see may still use %s", c.API.Identity(), c))
	}
	return err
}

// pluggedGuest is a guest with the bridges that it uses now or will after a restart.
type pluggedGuest struct {
	pve.Guest
	bridges []string
	err     error
}

func readPluggedGuests(ctx context.Context, api *pve.Client) ([]pluggedGuest, error) {
	guests, err := api.FreshGuests(ctx)
	if err != nil {
		return nil, err
	}
	return pve.Collect(guests, func(guest pve.Guest) ([]pluggedGuest, error) {
		var rows []struct{ Key, Value, Pending pve.String }
		plugged := pluggedGuest{Guest: guest}
		plugged.err = api.Get(ctx, pve.Path("nodes", guest.Node, guest.Type, guest.VMID, "pending"), nil, &rows)
		if pve.IsNotFound(plugged.err) {
			// It was deleted since the list was read, unless it has just moved.
			now, err := api.FreshGuests(ctx)
			if !slices.ContainsFunc(now, func(other pve.Guest) bool { return other.VMID == guest.VMID }) {
				return nil, err
			}
		}
		for _, row := range rows {
			if settings.Family(string(row.Key)) == "net" {
				for _, nic := range []pve.String{row.Value, row.Pending} {
					plugged.bridges = append(plugged.bridges, propstr.Parse(string(nic), "")["bridge"])
				}
			}
		}
		return []pluggedGuest{plugged}, nil
	})
}

// previewedZones has the type of each zone that a preview has seen, by name.
type previewedZones struct{ sync.Map }

func announceZone(ctx context.Context, name, zoneType string) {
	if cl, err := cluster.From(ctx); err == nil {
		cluster.Local[previewedZones](cl).Store(name, zoneType)
	}
}

// previewSubnets stops a change that the vnet's subnets rule out, before a new zone is made for it. Subnets that
// the same run deletes count too, as deletions come last.
func (v VnetArgs) previewSubnets(ctx context.Context, o *section.Object, check *preflight.Checker) {
	r := lifecycle.Current(ctx)
	var input string
	switch {
	case r.Creating:
		return
	case r.Changed("zone"):
		input = "zone"
	case r.Changed("vlanAware") && v.VlanAware != nil && *v.VlanAware:
		input = "vlanAware"
	default:
		return
	}
	live, _ := o.Read(ctx)
	if live == nil || input == "zone" && live["zone"] == v.Zone {
		return
	}
	if subnets, _ := section.Rows(ctx, o.API, o.Path()+"/subnets"); len(subnets) > 0 {
		check.Fail("%s: Proxmox does not change it while %s has subnets. Remove them in one run, and make this change in the next", input, o)
	}
}

func (v VnetArgs) previewInZone(ctx context.Context, cl *cluster.Cluster, check *preflight.Checker) {
	zoneType, announced := cluster.Local[previewedZones](cl).Load(v.Zone)
	if !announced {
		zone, err := readZone(ctx, cl.API, v.Zone)
		if err != nil && !pve.IsForbidden(err) {
			check.Warn("%v", err)
		}
		zoneType = zone["type"]
	}
	const highestVlan = 4094
	r := lifecycle.Current(ctx)
	// A tag that an import found stays although the program does not declare it.
	lacksTag := !r.Inputs.Has("tag") && (r.Creating || r.Dropped("tag"))
	switch {
	case zoneType == "simple" && v.Tag != nil:
		check.Fail("tag: zone %s is a simple zone, whose vnets have no tag", v.Zone)
	case lacksTag && (zoneType == "vlan" || zoneType == "vxlan" || zoneType == "evpn"):
		check.Fail("tag: a vnet in the %s zone %s needs one", zoneType, v.Zone)
	case v.Tag != nil && *v.Tag > highestVlan && (zoneType == "vlan" || zoneType == "qinq"):
		check.Fail("tag: %d is no VLAN id; the highest is %d", *v.Tag, highestVlan)
	case zoneType == "evpn" && v.VlanAware != nil && *v.VlanAware:
		check.Fail("vlanAware: a vnet in an EVPN zone cannot carry VLANs")
	}
}
