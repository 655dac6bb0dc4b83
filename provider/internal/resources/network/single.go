package network

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// single is the lifecycle of a resource that is one interface, with inputs A and state S.
type single[A interface{ kind() string }, S any] struct{}

func (single[A, S]) declaredIn(inputs lifecycle.Tree) declared {
	var args A
	return declared{name: inputs.Text("name"), kind: args.kind()}
}

func changeOf(r *lifecycle.Request, edits ...edit) change {
	return change{
		node: r.Inputs.Text("node"), edits: edits,
		applyStaged: r.Inputs.Get("applyStagedChanges") == true, reload: r.Resuming,
	}
}

// carryOut previews or submits a change. Its error keeps the resource's new state if the change may be in effect.
func carryOut(ctx context.Context, c change, dryRun bool) (outcome, error) {
	cl, err := cluster.From(ctx)
	if err != nil {
		return outcome{}, err
	}
	if dryRun {
		return outcome{}, preview(ctx, cl, c)
	}
	result := submit(ctx, cl, c)
	if result.uncertain {
		return result, lifecycle.Partial(result.err)
	}
	for _, e := range c.edits {
		if live := result.after[e.name]; live[keyAutostart] != "" && !live.active() && !e.remove {
			pve.Report(ctx).Warn(fmt.Sprintf("%s is configured but not up; `ifup %s` on %s tells why", e.name, e.name, c.node))
		}
	}
	return result, result.err
}

// Validate implements lifecycle.Managed.
func (s single[A, S]) Validate(v *lifecycle.Validation, _ A) {
	validateNode(v)
	namePath := ""
	if v.Inputs.Known("name") {
		namePath = "name"
	}
	s.declaredIn(v.Inputs).validate(v, namePath)
}

// Compare implements lifecycle.Managed.
func (s single[A, S]) Compare(d *lifecycle.Diff, _ S, _ A) {
	declared := s.declaredIn(d.New)
	declared.dropRespellings(d)
	d.Replace("node", "name", "parent", "vlanId")
	// A renamed bridge that holds nothing exclusive can exist beside the old one while the guests move over.
	holdsNothing := declared.kind == kindBridge && len(d.Old.Texts("ports")) == 0 && d.Old.Text("ipv4")+d.Old.Text("ipv6") == ""
	d.DeleteFirst = !d.Changed("node") && (!d.Changed("name") || !holdsNothing)
}

func stateOf[S any](inputs lifecycle.Tree, live config) (S, error) {
	state := inputs.Clone()
	state["active"] = live.active()
	return lifecycle.Decode[S](state)
}

func (s single[A, S]) apply(ctx context.Context, mustBeNew, dryRun bool) (S, error) {
	r := lifecycle.Current(ctx)
	e := s.declaredIn(r.Inputs).edit(r, nil)
	e.mustBeNew = mustBeNew
	r.MarkUnknown("active")
	result, err := carryOut(ctx, changeOf(r, e), dryRun)
	state, decodeErr := stateOf[S](r.Inputs, result.after[e.name])
	if err == nil {
		err = decodeErr
	}
	return state, err
}

func idOf(inputs lifecycle.Tree) string { return inputs.Text("node") + "/" + inputs.Text("name") }

// Create implements infer.CustomResource.
func (s single[A, S]) Create(ctx context.Context, req infer.CreateRequest[A]) (infer.CreateResponse[S], error) {
	r := lifecycle.Current(ctx)
	state, err := s.apply(ctx, true, req.DryRun)
	if _, taken := errors.AsType[*existsError](err); taken {
		r.MarkTaken(idOf(r.Inputs))
	}
	return infer.CreateResponse[S]{ID: idOf(r.Inputs), Output: state}, err
}

// Update implements infer.CustomUpdate.
func (s single[A, S]) Update(ctx context.Context, req infer.UpdateRequest[A, S]) (infer.UpdateResponse[S], error) {
	state, err := s.apply(ctx, false, req.DryRun)
	return infer.UpdateResponse[S]{Output: state}, err
}

// Delete implements infer.CustomDelete.
func (s single[A, S]) Delete(ctx context.Context, req infer.DeleteRequest[S]) (infer.DeleteResponse, error) {
	r := lifecycle.Current(ctx)
	if r.Superseded {
		return infer.DeleteResponse{}, nil
	}
	node, name, _ := strings.Cut(req.ID, "/")
	c := changeOf(r, edit{name: name, kind: s.declaredIn(nil).kind, remove: true})
	c.node = node
	return infer.DeleteResponse{}, remove(ctx, c)
}

// remove submits the change of a Delete, whose failure always keeps the resource as it is.
func remove(ctx context.Context, c change) error {
	cl, err := cluster.From(ctx)
	if err != nil {
		return err
	}
	return submit(ctx, cl, c).err
}

// Read implements infer.CustomRead.
func (s single[A, S]) Read(ctx context.Context, req infer.ReadRequest[A, S]) (response infer.ReadResponse[A, S], err error) {
	r := lifecycle.Current(ctx)
	node, name, _ := strings.Cut(req.ID, "/")
	inputs := r.Inputs.Clone()
	inputs["node"], inputs["name"] = node, name
	d := s.declaredIn(inputs)
	if !settings.NodeName.Match(node) || !interfaceName.MatchString(name) {
		return response, fmt.Errorf("%q is not the id of a %s; use node/name, such as pve1/vmbr5, pve1/bond0 or pve1/eno2.40", req.ID, d.kind)
	}
	live, settled, err := readSettled(ctx, node, []string{name})
	switch {
	case err != nil:
		return response, err
	case !settled:
		r.MarkUnconfirmed()
		return infer.ReadResponse[A, S](req), nil
	case live[name].kind() != d.kind && r.Importing:
		return response, notFound(node, name, d.kind, live)
	case live[name].kind() != d.kind:
		return response, nil
	}
	inputs = d.observe(inputs, live[name], r.Imported)
	response.ID = req.ID
	if response.Inputs, err = lifecycle.Decode[A](inputs); err == nil {
		response.State, err = stateOf[S](inputs, live[name])
	}
	return response, err
}

func notFound(node, name, kind string, live interfaces) error {
	others := slices.DeleteFunc(live.names(), func(other string) bool { return live[other].kind() != kind })
	if len(others) == 0 {
		others = []string{"none"}
	}
	return fmt.Errorf("%s has no Linux %s named %s; it has: %s", node, kind, name, strings.Join(others, ", "))
}

// readSettled reads a node for a refresh or an import. If staged edits hide what the named
// interfaces are really like, a refresh keeps what it knew and an import fails.
func readSettled(ctx context.Context, node string, names []string) (live interfaces, settled bool, err error) {
	cl, err := cluster.From(ctx)
	if err != nil {
		return nil, false, err
	}
	now, err := read(ctx, cl.API, node, names)
	if err != nil || len(common(names, now.staged)) == 0 {
		return now.interfaces, true, err
	}
	hidden := fmt.Errorf("%s cannot be read while changes to it may be staged; apply or revert them under %s > System > Network",
		strings.Join(common(names, now.staged), ", "), node)
	if lifecycle.Current(ctx).Importing {
		return nil, false, hidden
	}
	pve.Report(ctx).Warn(hidden.Error())
	return nil, false, nil
}
