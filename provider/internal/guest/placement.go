package guest

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"sync"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/rollout"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// Placement is the nodes among which a guest's is chosen.
type Placement struct {
	Nodes  []string `pulumi:"nodes,optional"`
	Spread *string  `pulumi:"spread,optional"`
}

// Annotate describes the fields.
func (p *Placement) Annotate(a infer.Annotator) {
	a.SetToken("index", "GuestPlacement")
	a.Describe(p, "Chooses a guest's node once, among those that are online and have its storages, files, bridges and mappings: "+
		"the one with the fewest members of its `spread` group, then with the most unreserved memory.")
	a.Describe(&p.Nodes, "The nodes that are allowed. Taking the guest's own node out migrates it. Default: all.")
	a.Describe(&p.Spread, "The name, within the stack, of a group whose members avoid each other. "+
		"They carry a tag that starts with `spread.`. Default: none.")
}

func validatePlacement(v *lifecycle.Validation) {
	placement := v.Inputs.Sub("placement")
	if placement != nil && v.Inputs.Has("node") {
		v.Fail("placement", "give either node or placement. Replacing node with placement moves nothing if that node is allowed")
	}
	if nodes, known := placement.Get("nodes").([]any); known && len(nodes) == 0 {
		v.Fail("placement.nodes", "list at least one node, or leave it out to allow all")
	}
	if name, known := placement.Get("spread").(string); known && !rollout.GroupName.Match(name) {
		v.Fail("placement.spread", "%v", rollout.GroupName.Check(name))
	}
}

// placements counts the guests on each node: those that the cluster had before this provider placed any, and those placed since.
type placements struct {
	before pve.Memo[[]pve.Values]

	mu     sync.Mutex
	placed map[resource.URN]placed
	// leaving holds the VMIDs that a placed guest replaces or is.
	leaving map[string]bool
}

type placed struct {
	node, tag string
	memory    int64
}

// pendingPlacement is followed by the chosen node, which a run that finishes the job keeps to.
const pendingPlacement = "place on "

// place chooses a node for a guest that is new, or whose node is no longer allowed. The rest of the job takes it as if it were declared.
func (j *Job) place(ctx context.Context) error {
	r := j.Request
	allowed := r.Inputs.Texts("placement", "nodes")
	isAllowed := func(node string) bool { return len(allowed) == 0 || slices.Contains(allowed, node) }
	earlier := slices.DeleteFunc(r.PendingWithPrefix(pendingPlacement), func(node string) bool { return !isAllowed(node) })
	switch {
	case !r.Inputs.Has("placement") || !j.mayLook() || !r.Inputs.Known("placement"):
		return nil
	case r.Creating && len(earlier) > 0:
		r.Inputs["node"] = earlier[0]
		return nil
	case j.Live != nil && (isAllowed(j.Node) || !r.Changed("placement", "nodes") || r.Ignores("placement", "nodes")):
		return nil
	}
	config, source, err := j.configToPlace(ctx)
	if err != nil {
		return err
	}
	candidates, err := j.fittingNodes(ctx, isAllowed, config, source)
	if err != nil {
		return err
	}
	node, err := j.leastLoaded(ctx, candidates, config)
	if err == nil {
		r.Inputs["node"] = node
		r.ClearPending(pendingPlacement)
		r.AddPending(pendingPlacement + node)
	}
	return err
}

// previewPlacement only warns, as this run may yet make what the nodes lack.
func (j *Job) previewPlacement(ctx context.Context, checks *preflight.Checker) {
	r := j.Request
	for _, node := range r.Inputs.Texts("placement", "nodes") {
		checks.Node(node)
	}
	if err := j.place(ctx); err != nil {
		checks.Warn("%v", err)
	}
	if r.Inputs.Has("placement") && (j.Live == nil || r.Inputs.Has("node") || !r.Inputs.Known("placement")) {
		r.MarkUnknown("currentNode")
	}
}

// configToPlace is the config that the guest will have, and the source of a clone.
func (j *Job) configToPlace(ctx context.Context) (config Config, source *Guest, err error) {
	from := j.Guest
	if j.Live == nil && j.Request.Inputs.Has("clone") && j.Request.Inputs.Known("clone") {
		if source, err = j.findSource(ctx, ""); err != nil {
			return nil, nil, err
		}
		from = source
	}
	return j.Table.Plan(j.planInput(from)).Result(from.Live), source, nil
}

func (j *Job) leastLoaded(ctx context.Context, candidates []string, config Config) (string, error) {
	all := cluster.Local[placements](j.Cluster)
	rows, err := all.before.Get(ctx, createTimeout, func(ctx context.Context) (rows []pve.Values, err error) {
		err = j.API.Get(ctx, "/cluster/resources", nil, &rows)
		return rows, err
	})
	if err != nil {
		return "", err
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.placed == nil {
		all.placed, all.leaving = map[resource.URN]placed{}, map[string]bool{}
	}
	tag, urn := j.spreadTag(), j.Request.URN
	delete(all.placed, urn)
	formerNode := j.leaveCount(all, rows)
	members, free := all.count(rows, tag)
	node := slices.MinFunc(candidates, func(a, b string) int {
		return cmp.Or(cmp.Compare(members[a], members[b]), cmp.Compare(free[b], free[a]))
	})
	// A replacement takes its predecessor's place, where any Volume of theirs is.
	if slices.Contains(candidates, formerNode) {
		node = formerNode
	}
	mebibytes, _ := strconv.ParseInt(cmp.Or(propstr.Parse(config["memory"], "current")["current"], "512"), 10, 64)
	all.placed[urn] = placed{node, tag, mebibytes << 20}
	return node, nil
}

// leaveCount stops counting the guest that this one is or replaces, and returns its node.
func (j *Job) leaveCount(all *placements, rows []pve.Values) (node string) {
	all.leaving[strconv.Itoa(j.VMID)] = j.Live != nil
	// The engine does not show the old state of a guest that --replace names, so its name has to tell.
	namesakes := slices.DeleteFunc(slices.Clone(rows), func(row pve.Values) bool {
		return row["name"] != j.initialName() || !slices.Contains(propstr.List(row["tags"]), j.spreadTag())
	})
	if j.Live == nil && len(namesakes) == 1 {
		all.leaving[namesakes[0]["vmid"]], node = true, namesakes[0]["node"]
	}
	for _, old := range j.tracked().where(func(g trackedGuest) bool { return g.urn == j.Request.URN }) {
		all.leaving[strconv.Itoa(old.VMID)], node = true, old.CurrentNode
	}
	return node
}

// count gives each node's members of a group, and the memory that no guest has been given, running or not.
func (p *placements) count(rows []pve.Values, tag string) (members map[string]int, free map[string]int64) {
	members, free = map[string]int{}, map[string]int64{}
	for _, row := range rows {
		memory, _ := strconv.ParseInt(row["maxmem"], 10, 64)
		switch {
		case row["type"] == "node":
			free[row["node"]] += memory
		case row["vmid"] != "" && row["template"] != "1" && !p.leaving[row["vmid"]]:
			free[row["node"]] -= memory
			if slices.Contains(propstr.List(row["tags"]), tag) {
				members[row["node"]]++
			}
		}
	}
	for _, guest := range p.placed {
		free[guest.node] -= guest.memory
		if tag != "" && guest.tag == tag {
			members[guest.node]++
		}
	}
	return members, free
}
