package guest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

const (
	lookupAge  = 5 * time.Second
	refreshAge = time.Minute
)

// Summary is a guest in a listing.
type Summary struct {
	VMID     int      `pulumi:"vmId"`
	Name     string   `pulumi:"name"`
	Node     string   `pulumi:"node"`
	Status   string   `pulumi:"status"`
	Template bool     `pulumi:"template"`
	Tags     []string `pulumi:"tags"`
	Pool     string   `pulumi:"pool"`

	lock string
}

// Annotate describes the fields.
func (s *Summary) Annotate(a infer.Annotator) {
	a.Describe(&s.VMID, "The guest's id.")
	a.Describe(&s.Name, "The VM's name or the container's hostname.")
	a.Describe(&s.Node, "The node that the guest is on.")
	a.Describe(&s.Status, `"running", "stopped", or "unknown" while its node is down.`)
	a.Describe(&s.Template, "Whether the guest is a template.")
	a.Describe(&s.Tags, "The guest's tags.")
	a.Describe(&s.Pool, "The guest's pool. Empty if it has none, or the login lacks Pool.Audit on it.")
}

func describeAll(guests []Summary) string {
	const most = 20
	var names []string
	for _, g := range guests[:min(len(guests), most)] {
		names = append(names, fmt.Sprintf("%s (%d on %s)", g.Name, g.VMID, g.Node))
	}
	if len(guests) > most {
		names = append(names, fmt.Sprintf("and %d more", len(guests)-most))
	}
	return cmp.Or(strings.Join(names, ", "), "none")
}

// Filter selects guests. A zero field selects all.
type Filter struct {
	VMID             int
	Name, Node, Pool string
	Tags             []string
	Template         *bool
}

func (f Filter) String() string {
	if f.VMID != 0 {
		return fmt.Sprintf("with id %d", f.VMID)
	}
	return fmt.Sprintf("named %q", f.Name)
}

func (f Filter) apply(guests []Summary) []Summary {
	var matches []Summary
	for _, g := range guests {
		lacks := func(tag string) bool {
			return !slices.ContainsFunc(g.Tags, func(own string) bool { return strings.EqualFold(own, tag) })
		}
		if cmp.Or(f.VMID, g.VMID) == g.VMID && cmp.Or(f.Name, g.Name) == g.Name && cmp.Or(f.Node, g.Node) == g.Node &&
			cmp.Or(f.Pool, g.Pool) == g.Pool && (f.Template == nil || *f.Template == g.Template) && !slices.ContainsFunc(f.Tags, lacks) {
			matches = append(matches, g)
		}
	}
	return matches
}

// listCluster is one shared request, but its names, power states and template flags lag by seconds.
func (k *Kind) listCluster(ctx context.Context, api *pve.Client) ([]Summary, error) {
	guests, err := api.Guests(ctx)
	var own []Summary
	for _, g := range guests {
		if g.Type == k.Type() {
			own = append(own, Summary{VMID: g.VMID, Name: g.Name, Node: g.Node, Status: g.Status, Template: g.Template, Tags: g.Tags, Pool: g.Pool})
		}
	}
	return own, err
}

// list corrects the cluster's listing with that of each node that answers.
func (k *Kind) list(ctx context.Context, api *pve.Client) ([]Summary, error) {
	guests, err := k.listCluster(ctx, api)
	if err != nil {
		return nil, err
	}
	nodes, err := api.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	nodes = slices.DeleteFunc(nodes, func(node pve.Node) bool { return !node.Online || len(Filter{Node: node.Name}.apply(guests)) == 0 })
	onNodes, err := pve.Collect(nodes, func(node pve.Node) ([]Summary, error) {
		listed, err := k.nodeQuery(api, node.Name, lookupAge).Get(ctx, api)
		if pve.IsUnreachable(err) {
			return nil, nil
		}
		return listed, err
	})
	if err != nil {
		return nil, err
	}
	for _, current := range onNodes {
		if at, found := indexOf(guests, current.VMID); found {
			current.Pool = guests[at].Pool
			guests[at] = current
		}
	}
	return guests, nil
}

func indexOf(sorted []Summary, vmid int) (at int, found bool) {
	return slices.BinarySearchFunc(sorted, vmid, func(g Summary, id int) int { return g.VMID - id })
}

func (k *Kind) nodeQuery(api *pve.Client, node string, maxAge time.Duration) pve.Query[[]Summary] {
	return pve.Query[[]Summary]{
		Key: pve.Path("nodes", node, k.Type()), MaxAge: maxAge,
		Read: func(ctx context.Context) ([]Summary, error) { return k.readNode(ctx, api, node) },
	}
}

// firstListing is a node's guests as they were before this provider created any there.
func (j *Job) firstListing(ctx context.Context, node string) ([]Summary, error) {
	return j.shared().firstListings.at(nodeListing{j.Kind, node}).Get(ctx, createTimeout, j.nodeQuery(j.API, node, 0).Read)
}

// readNode sorts by VMID.
func (k *Kind) readNode(ctx context.Context, api *pve.Client, node string) ([]Summary, error) {
	var rows []struct {
		VMID                     pve.Int
		Name, Status, Tags, Lock pve.String
		Template                 pve.Bool
	}
	if err := api.Get(ctx, pve.Path("nodes", node, k.Type()), nil, &rows); err != nil {
		return nil, err
	}
	guests := make([]Summary, len(rows))
	for i, row := range rows {
		guests[i] = Summary{
			VMID: int(row.VMID), Name: string(row.Name), Node: node, Status: string(row.Status),
			Template: bool(row.Template), Tags: propstr.List(string(row.Tags)), lock: string(row.Lock),
		}
	}
	slices.SortFunc(guests, func(a, b Summary) int { return a.VMID - b.VMID })
	return guests, nil
}
