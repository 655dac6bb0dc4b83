package sdn

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

const (
	// A guest gets three minutes to shut down before it is deleted.
	releaseTimeout = 5 * time.Minute
	maxDHCPRanges  = 256
)

// Subnet is the SdnSubnet resource.
type Subnet struct {
	section.Resource[SubnetArgs, SubnetArgs]
}

// SubnetArgs are the inputs of an SdnSubnet.
type SubnetArgs struct {
	Vnet          string      `pulumi:"vnet" pve:"vnet" as:"sdnName"`
	CIDR          string      `pulumi:"cidr" pve:"subnet" as:"network" is:"unique"`
	Gateway       *string     `pulumi:"gateway,optional" pve:"gateway" as:"address"`
	SNAT          *bool       `pulumi:"snat,optional" pve:"snat" as:"flag"`
	DHCPRanges    []DHCPRange `pulumi:"dhcpRanges,optional" pve:"dhcp-range"`
	DHCPDNSServer *string     `pulumi:"dhcpDnsServer,optional" pve:"dhcp-dns-server" as:"address"`
	DNSZonePrefix *string     `pulumi:"dnsZonePrefix,optional" pve:"dnszoneprefix" as:"name"`
	Staging
}

// DHCPRange is a range of addresses to hand out.
type DHCPRange struct {
	Start string `pulumi:"start" pve:"/start-address" as:"address"`
	End   string `pulumi:"end" pve:"/end-address" as:"address"`
}

// Spec implements section.Args.
func (SubnetArgs) Spec() section.Spec {
	return complete(section.Spec{
		Noun: "subnet", Path: root + "/vnets/{vnet}/subnets/{subnet}", Missing: []string{"sdn vnet '{vnet}' does not exist"},
		ID: "{vnet}/{subnet}", ExampleID: "labnet/198.51.100.0/24",
		ParseID: func(id string) settings.Config {
			vnet, cidr, _ := strings.Cut(id, "/")
			return settings.Config{"vnet": vnet, "subnet": cidr}
		},
		List: listSubnets,
		Advice: map[string]string{
			"already defined": "Another vnet of the zone has this subnet.",
			"not empty":       "Release its addresses under Datacenter > SDN > IPAM.",
		},
	}, store{fixed: settings.Config{"type": "subnet"}, prepare: prepareSubnet})
}

// Annotate describes the resource.
func (s *Subnet) Annotate(a infer.Annotator) {
	a.SetToken("index", "SdnSubnet")
	a.Describe(s, "An IP network on a vnet. Import it as `vnet/cidr`.")
}

// Annotate describes the inputs.
func (s *SubnetArgs) Annotate(a infer.Annotator) {
	a.Describe(&s.Vnet, "The vnet's name. Changing it replaces the subnet.")
	a.Describe(&s.CIDR, "The IPv4 or IPv6 network, such as `198.51.100.0/24`. Changing it replaces the subnet.")
	a.Describe(&s.Gateway, "The guests' gateway. In a simple or EVPN zone the nodes take this address. Default: none.")
	a.Describe(&s.SNAT, "In a simple or EVPN zone, send outgoing traffic from the node's own address. Default: false.")
	a.Describe(&s.DHCPRanges, "The addresses that a zone with `dhcp` hands out, in at most 256 ranges. Default: none.")
	a.Describe(&s.DHCPDNSServer, "The DNS server that DHCP tells guests of. Default: none.")
	a.Describe(&s.DNSZonePrefix, "What goes between a guest's name and the zone's `dnsZone`. Default: nothing.")
}

// Annotate describes the type.
func (r *DHCPRange) Annotate(a infer.Annotator) {
	a.SetToken("index", "SdnDhcpRange")
	a.Describe(r, "A range of a subnet's addresses that DHCP hands out.")
	a.Describe(&r.Start, "The first address.")
	a.Describe(&r.End, "The last address.")
}

// Validate implements section.Validator. What is unknown or malformed does not parse, and is passed over.
func (s SubnetArgs) Validate(v *lifecycle.Validation) {
	prefix, _ := netip.ParsePrefix(s.CIDR)
	inside := func(input, text string) netip.Addr {
		parsed, err := netip.ParseAddr(text)
		if err == nil && prefix.IsValid() && !prefix.Contains(parsed) {
			v.Fail(input, "%s is not in %s", text, prefix)
		}
		return parsed
	}
	// A single IPv4 address has its gateway outside.
	if !prefix.IsSingleIP() || prefix.Addr().Is6() {
		inside("gateway", v.Inputs.Text("gateway"))
	}
	if len(s.DHCPRanges) > maxDHCPRanges {
		v.Fail("dhcpRanges", "%d ranges are too many; the most is %d", len(s.DHCPRanges), maxDHCPRanges)
		return
	}
	var earlier [][2]netip.Addr
	for _, r := range s.DHCPRanges {
		start, end := inside("dhcpRanges", r.Start), inside("dhcpRanges", r.End)
		if !start.IsValid() || !end.IsValid() {
			continue
		}
		if end.Less(start) {
			v.Fail("dhcpRanges", "the range from %s ends before it starts, at %s", start, end)
		}
		for _, other := range earlier {
			if !end.Less(other[0]) && !other[1].Less(start) {
				v.Fail("dhcpRanges", "the ranges from %s and from %s overlap", other[0], start)
				break
			}
		}
		earlier = append(earlier, [2]netip.Addr{start, end})
	}
}

func prepareSubnet(ctx context.Context, c *change) error {
	c.vnet = c.Names["vnet"]
	var vnet pve.Values
	if err := c.API.Get(ctx, root+pve.Path("vnets", c.vnet), nil, &vnet); err != nil {
		if c.IsMissing(err) {
			return errNotMade("vnet", c.vnet)
		}
		return err
	}
	if err := c.readZone(ctx, vnet["zone"]); err != nil || c.after != nil || c.zone["ipam"] != "pve" {
		return err
	}
	return awaitRelease(ctx, c)
}

// awaitRelease waits for the guests that have an address in a subnet. They refer to its vnet, so a destroy deletes them beside it.
func awaitRelease(ctx context.Context, c *change) error {
	addresses := c.API.RowsQuery(root+"/ipams/pve/status", nil, 0)
	return pve.Await(ctx, pve.Wait{
		What: "the guests to give up their addresses in " + c.String(), Timeout: releaseTimeout,
		Advice: "Proxmox keeps a subnet while guests have addresses in it. Delete them, or move their NICs to another bridge. " +
			"If this run deletes them, give their NICs the subnet's vnet output as their bridge, so that they go first.",
		Poll: func(ctx context.Context) (bool, string, error) {
			rows, err := addresses.Fresh(ctx, c.API)
			var holders []string
			for _, row := range rows {
				if row["vmid"] != "" && row["vnet"] == c.vnet && canonicalCIDR(row["subnet"]) == c.Names["subnet"] {
					holders = append(holders, fmt.Sprintf("guest %s has %s", row["vmid"], row["ip"]))
				}
			}
			return len(holders) == 0, strings.Join(holders, ", "), err
		},
	})
}

// canonicalCIDR respells a network, which Proxmox keeps as it was typed.
func canonicalCIDR(text string) string {
	if prefix, err := netip.ParsePrefix(text); err == nil {
		return prefix.String()
	}
	return text
}

func listSubnets(ctx context.Context, api *pve.Client) (ids []string, err error) {
	vnets, err := section.Rows(ctx, api, root+"/vnets")
	for _, vnet := range vnets {
		list := section.FromRows(root+pve.Path("vnets", vnet["vnet"], "subnets"), func(row pve.Values) string { return idOf("subnet", row) })
		found, listErr := list(ctx, api)
		ids, err = append(ids, found...), cmp.Or(err, listErr)
	}
	return ids, err
}
