package guest

import (
	"context"
	"fmt"
	"strings"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
)

// Query is the arguments of the functions that list guests.
type Query struct {
	Tags     []string `pulumi:"tags,optional"`
	Name     *string  `pulumi:"name,optional"`
	Node     *string  `pulumi:"node,optional"`
	Pool     *string  `pulumi:"pool,optional"`
	Template *bool    `pulumi:"template,optional"`
}

// Annotate describes the fields.
func (q *Query) Annotate(a infer.Annotator) {
	a.Describe(&q.Tags, "Only guests that have all of these tags. Default: any.")
	a.Describe(&q.Name, "Only guests of exactly this name. Default: any.")
	a.Describe(&q.Node, "Only guests on this node. Default: any.")
	a.Describe(&q.Pool, "Only guests in this pool. Default: any.")
	a.Describe(&q.Template, "Only templates if true, and none if false. Default: both.")
}

// Listed is a Summary as a type of its own in the SDKs.
type Listed struct{ Summary }

// Annotate names the type.
func (l *Listed) Annotate(a infer.Annotator) {
	a.SetToken("index", "GuestSummary")
	a.Describe(l, "A VM or container in a listing.")
}

// List returns the guests that match, by ascending VMID. It does not wait for a node that is down.
func (k *Kind) List(ctx context.Context, q Query) ([]Listed, error) {
	connected, err := cluster.From(ctx)
	if err != nil {
		return nil, err
	}
	guests, err := k.list(ctx, connected.API)
	matches := []Listed{}
	filter := Filter{Name: valueOf(q.Name), Node: valueOf(q.Node), Pool: valueOf(q.Pool), Tags: q.Tags, Template: q.Template}
	for _, g := range filter.apply(guests) {
		g.Tags = append([]string{}, g.Tags...)
		matches = append(matches, Listed{g})
	}
	return matches, err
}

func valueOf[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

// Selector is the arguments of the functions that describe one guest.
type Selector struct {
	VMID *int    `pulumi:"vmId,optional"`
	Name *string `pulumi:"name,optional"`
	Node *string `pulumi:"node,optional"`
}

// Annotate describes the fields.
func (s *Selector) Annotate(a infer.Annotator) {
	a.Describe(&s.VMID, "The guest's id. Give this or name.")
	a.Describe(&s.Name, "The guest's name, which must be unique. Give this or vmId.")
	a.Describe(&s.Node, "Look only on this node. Default: on all.")
}

// Details describes one guest.
type Details struct {
	Summary
	Description   string            `pulumi:"description"`
	IPv4Address   string            `pulumi:"ipv4Address"`
	IPv6Address   string            `pulumi:"ipv6Address"`
	IPv4Addresses map[string]string `pulumi:"ipv4Addresses"`
	IPv6Addresses map[string]string `pulumi:"ipv6Addresses"`
	MACAddresses  map[string]string `pulumi:"macAddresses"`
	VolumeIDs     map[string]string `pulumi:"volumeIds"`
	Config        map[string]string `pulumi:"config"`
}

// Annotate describes the fields.
func (d *Details) Annotate(a infer.Annotator) {
	a.Describe(&d.Description, "The guest's notes.")
	a.Describe(&d.IPv4Address, "The IPv4 address of the first NIC that has one, static or as the running guest reports it. "+
		"Empty if none is known.")
	a.Describe(&d.IPv6Address, "The IPv6 address of the first NIC that has one. Empty if none is known.")
	a.Describe(&d.IPv4Addresses, "The IPv4 address of each NIC that has one, by slot.")
	a.Describe(&d.IPv6Addresses, "The IPv6 address, other than link-local, of each NIC that has one, by slot.")
	a.Describe(&d.MACAddresses, "The MAC address of each NIC in upper case, by slot.")
	a.Describe(&d.VolumeIDs, "The volume id, or path on the node, behind each disk or mount, by slot.")
	a.Describe(&d.Config, "The guest's config in Proxmox's own keys and syntax, without its password and environment.")
}

// Lookup describes the one guest that the selector names.
func (k *Kind) Lookup(ctx context.Context, driver Driver, s Selector) (Details, error) {
	wanted := Filter{VMID: valueOf(s.VMID), Name: valueOf(s.Name), Node: valueOf(s.Node)}
	if wanted.VMID == 0 && wanted.Name == "" {
		return Details{}, fmt.Errorf("give vmId or name, to say which %s is meant", k.Noun)
	}
	connected, err := cluster.From(ctx)
	if err != nil {
		return Details{}, err
	}
	guests, err := k.list(ctx, connected.API)
	if err != nil {
		return Details{}, err
	}
	matches := wanted.apply(guests)
	switch len(matches) {
	case 1:
		return k.Describe(ctx, driver, matches[0])
	case 0:
		return Details{}, fmt.Errorf("%s can see no %s %s; it sees: %s", connected.API.Identity(), k.Noun, wanted, describeAll(guests))
	default:
		return Details{}, fmt.Errorf("several guests are %s: %s; give vmId or node", wanted, describeAll(matches))
	}
}

// Describe reads a listed guest's config and addresses. It never waits.
func (k *Kind) Describe(ctx context.Context, driver Driver, listed Summary) (Details, error) {
	connected, err := cluster.From(ctx)
	if err != nil {
		return Details{}, err
	}
	j := &Job{
		Guest:   &Guest{Kind: k, API: connected.API, VMID: listed.VMID, Node: listed.Node, Running: listed.Status == "running"},
		Request: &lifecycle.Request{}, driver: driver,
	}
	if err := j.locate(ctx, j.ReadConfig); err != nil {
		return Details{}, fmt.Errorf("%s: %w", j, err)
	}
	j.readAddresses(ctx)
	o := j.result()
	delete(j.Live, "cipassword")
	delete(j.Live, "env")
	listed.Tags = append([]string{}, listed.Tags...)
	return Details{
		Summary: listed, Description: strings.TrimSpace(j.Live["description"]), IPv4Address: o.IPv4Address, IPv6Address: o.IPv6Address,
		IPv4Addresses: o.IPv4Addresses, IPv6Addresses: o.IPv6Addresses, MACAddresses: o.MACAddresses, VolumeIDs: o.VolumeIDs, Config: j.Live,
	}, nil
}

// Finder lists and describes guests of one kind, for functions.
type Finder struct {
	*Kind
	Driver Driver
}
