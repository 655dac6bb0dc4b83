package network

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// Layout is the resource for several interfaces that change together.
type Layout struct{}

// Annotate implements infer.Annotated.
func (l *Layout) Annotate(a infer.Annotator) {
	a.SetToken("index", "NetworkLayout")
	a.Describe(l, "Bonds, bridges and VLANs of one node that change together, with a single reload: for moving the management bridge "+
		"onto a bond, or its address onto a VLAN. An interface that exists already is taken over, and gets its earlier settings back "+
		"when it leaves the layout. Import with an id such as `pve1/bond0,vmbr0`.")
}

// LayoutArgs are the inputs of a NetworkLayout.
type LayoutArgs struct {
	Target
	Bonds   map[string]BondSettings   `pulumi:"bonds,optional"`
	Bridges map[string]BridgeSettings `pulumi:"bridges,optional"`
	Vlans   map[string]VlanSettings   `pulumi:"vlans,optional"`
}

// Annotate implements infer.Annotated.
func (args *LayoutArgs) Annotate(a infer.Annotator) {
	a.Describe(&args.Bonds, "The bonds, by name.")
	a.Describe(&args.Bridges, "The bridges, by name.")
	a.Describe(&args.Vlans, "The VLAN interfaces, by name.")
}

// LayoutState is the state of a NetworkLayout.
type LayoutState struct {
	LayoutArgs
	Created []string                     `pulumi:"created,optional"`
	Adopted map[string]map[string]string `pulumi:"adopted,optional"`
}

// Annotate implements infer.Annotated.
func (s *LayoutState) Annotate(a infer.Annotator) {
	a.Describe(&s.Created, "The interfaces that the layout made. They are deleted with it.")
	a.Describe(&s.Adopted, "The interfaces that existed already, each with the earlier values, under Proxmox's keys, of what the layout set.")
}

var layoutKinds = []string{kindBond, kindBridge, kindVlan}

func membersOf(inputs lifecycle.Tree) []declared {
	var members []declared
	for _, kind := range layoutKinds {
		for _, name := range inputs.Sub(kind + "s").Keys() {
			members = append(members, declared{name: name, kind: kind, at: lifecycle.Path{kind + "s", name}})
		}
	}
	return members
}

// Validate implements lifecycle.Managed.
func (*Layout) Validate(v *lifecycle.Validation, _ LayoutArgs) {
	validateNode(v)
	kinds, planned := map[string]string{}, interfaces{}
	for _, member := range membersOf(v.Inputs) {
		member.validate(v, member.at.String())
		if other := kinds[member.name]; other != "" {
			v.Fail(member.at.String(), "%s is declared under %ss too", member.name, other)
		}
		kinds[member.name] = member.kind
		planned[member.name] = member.table().Encode(v.Inputs.Sub(member.at...))
		if other, what := planned.overlap(member.name); other != "" {
			v.Fail(member.at.String(), "%s and %s cannot both have %s", other, member.name, what)
		}
	}
}

// Compare implements lifecycle.Managed.
func (*Layout) Compare(d *lifecycle.Diff, _ LayoutState, _ LayoutArgs) {
	for _, member := range membersOf(d.New) {
		member.dropRespellings(d)
	}
	d.Replace("node")
	// A successor would take over the interfaces, and then lose them when its predecessor goes.
	d.DeleteFirst = !d.Changed("node")
}

// leaving lists the edits that give up the interfaces not named in kept.
func (s LayoutState) leaving(kept []string) []edit {
	var edits []edit
	for _, name := range without(s.Created, kept) {
		edits = append(edits, edit{name: name, remove: true})
	}
	for _, name := range without(slices.Sorted(maps.Keys(s.Adopted)), kept) {
		edits = append(edits, edit{name: name, want: s.Adopted[name]})
	}
	return edits
}

// record notes which interfaces the edits made and which settings of others they overwrote.
func (s LayoutState) record(edits []edit, result outcome) LayoutState {
	next := LayoutState{Adopted: map[string]map[string]string{}}
	for _, e := range edits {
		before, declared := result.before[e.name], e.kind != ""
		switch {
		// What may not have left is still ours to remove or restore.
		case !declared && !result.uncertain:
		case slices.Contains(s.Created, e.name), declared && before == nil:
			next.Created = append(next.Created, e.name)
		default:
			earlier := map[string]string{}
			after, _ := e.applyTo(before, "")
			for _, key := range before.differing(after) {
				earlier[key] = before[key]
			}
			for key := range e.want {
				earlier[key] = before[key]
			}
			maps.Copy(earlier, s.Adopted[e.name])
			next.Adopted[e.name] = earlier
		}
	}
	return next
}

// warnOfUnchanged names the interfaces that were taken over as they are. An interface has no mark, so one that
// a killed run made looks like anybody's, and the safe course is to leave it in place.
func (s LayoutState) warnOfUnchanged(ctx context.Context, c change, result outcome) {
	var names []string
	for _, e := range c.edits {
		_, adopted := s.Adopted[e.name]
		before := result.before[e.name]
		if e.kind != "" && before != nil && before.satisfies(e.want) && !adopted && !slices.Contains(s.Created, e.name) {
			names = append(names, e.name)
		}
	}
	if len(names) > 0 {
		pve.Report(ctx).Warn(fmt.Sprintf("%s already had %s as declared, so the layout takes that over and a destroy leaves it as it is now. "+
			"If an interrupted run made it, undo it by hand when you destroy the layout", c.node, strings.Join(names, ", ")))
	}
}

func (s LayoutState) apply(ctx context.Context, args LayoutArgs, dryRun bool) (LayoutState, error) {
	r := lifecycle.Current(ctx)
	c := changeOf(r)
	for _, member := range membersOf(r.Inputs) {
		c.edits = append(c.edits, member.edit(r, s.Adopted[member.name]))
	}
	if r.Inputs.Known() {
		c.edits = append(c.edits, s.leaving(c.names())...)
	} else {
		c.edits = append(c.edits, edit{kind: kindBridge})
	}
	result, err := carryOut(ctx, c, dryRun)
	next := LayoutState{}
	if !dryRun {
		next = s.record(c.edits, result)
	}
	if err == nil && !dryRun {
		s.warnOfUnchanged(ctx, c, result)
	}
	r.MarkUnknown("created", "adopted")
	next.LayoutArgs = args
	return next, err
}

// Create implements infer.CustomResource.
func (*Layout) Create(ctx context.Context, req infer.CreateRequest[LayoutArgs]) (infer.CreateResponse[LayoutState], error) {
	var names []string
	for _, member := range membersOf(lifecycle.Current(ctx).Inputs) {
		names = append(names, member.name)
	}
	state, err := LayoutState{}.apply(ctx, req.Inputs, req.DryRun)
	return infer.CreateResponse[LayoutState]{ID: req.Inputs.Node + "/" + strings.Join(names, ","), Output: state}, err
}

// Update implements infer.CustomUpdate.
func (*Layout) Update(ctx context.Context, req infer.UpdateRequest[LayoutArgs, LayoutState]) (infer.UpdateResponse[LayoutState], error) {
	state, err := req.State.apply(ctx, req.Inputs, req.DryRun)
	return infer.UpdateResponse[LayoutState]{Output: state}, err
}

// Delete implements infer.CustomDelete.
func (*Layout) Delete(ctx context.Context, req infer.DeleteRequest[LayoutState]) (infer.DeleteResponse, error) {
	c := changeOf(lifecycle.Current(ctx), req.State.leaving(nil)...)
	c.node = req.State.Node
	return infer.DeleteResponse{}, remove(ctx, c)
}

// Read implements infer.CustomRead.
func (*Layout) Read(
	ctx context.Context, req infer.ReadRequest[LayoutArgs, LayoutState],
) (response infer.ReadResponse[LayoutArgs, LayoutState], err error) {
	r := lifecycle.Current(ctx)
	response = infer.ReadResponse[LayoutArgs, LayoutState](req)
	node, list, _ := strings.Cut(req.ID, "/")
	inputs, names := r.Inputs.Clone(), []string{}
	for _, member := range membersOf(inputs) {
		names = append(names, member.name)
	}
	if r.Importing {
		names = strings.Split(list, ",")
	}
	if !settings.NodeName.Match(node) || slices.ContainsFunc(names, func(name string) bool { return !interfaceName.MatchString(name) }) {
		return response, fmt.Errorf("%q is not the id of a NetworkLayout; use the node and the interfaces, such as pve1/bond0,vmbr0", req.ID)
	}
	live, settled, err := readSettled(ctx, node, names)
	if !settled || !slices.ContainsFunc(names, func(name string) bool { return live[name].kind() != "" }) {
		r.MarkUnconfirmed()
	}
	if err != nil || !settled {
		return response, err
	}
	if r.Importing {
		inputs, response.State.Adopted = lifecycle.Tree{"node": node}, map[string]map[string]string{}
		for _, name := range names {
			kind := live[name].kind()
			if !slices.Contains(layoutKinds, kind) {
				return response, fmt.Errorf("%s has no Linux bond, bridge or VLAN named %s", node, name)
			}
			inputs.Set(lifecycle.Path{kind + "s", name}, lifecycle.Tree{})
			response.State.Adopted[name] = map[string]string{}
		}
	}
	for _, member := range membersOf(inputs) {
		if live[member.name].kind() == member.kind {
			inputs.Set(member.at, member.observe(inputs.Sub(member.at...), live[member.name], r.Imported))
		} else {
			inputs.Set(member.at, nil)
		}
	}
	response.Inputs, err = lifecycle.Decode[LayoutArgs](inputs)
	response.State.LayoutArgs = response.Inputs
	return response, err
}
