package access

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/entry"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

const poolsPath = "/pools"

// Pool is a resource pool.
type Pool struct {
	lifecycle.Base[PoolArgs, PoolState]
}

// PoolArgs are the inputs of a Pool.
type PoolArgs struct {
	Name     string   `pulumi:"name"`
	Comment  *string  `pulumi:"comment,optional"`
	VMIDs    []int    `pulumi:"vmIds,optional"`
	Storages []string `pulumi:"storages,optional"`
}

// PoolState are the outputs of a Pool.
type PoolState struct{ PoolArgs }

// Annotate describes the resource.
func (p *Pool) Annotate(a infer.Annotator) {
	a.Describe(p, "A resource pool. A role granted on `/pool/<name>` extends to its members. A guest joins through its own `pool`, "+
		"or through `vmIds`; members that are not listed here are left alone. Import it by name.")
}

// Annotate describes the inputs.
func (p *PoolArgs) Annotate(a infer.Annotator) {
	a.Describe(&p.Name, "The pool's name; `parent/child` nests it, up to three levels deep. Changing it replaces the pool.")
	a.Describe(&p.Comment, "A note. Default: none.")
	a.Describe(&p.VMIDs, "Guests to put into the pool, taking them out of any other. Use it for guests that declare no `pool`. Default: none.")
	a.Describe(&p.Storages, "Storages to put into the pool. Default: none.")
}

var poolName = regexp.MustCompile(`^[A-Za-z0-9._-]+(/[A-Za-z0-9._-]+){0,2}$`)

// Validate checks the inputs.
func (*Pool) Validate(v *lifecycle.Validation, args PoolArgs) {
	entry.Match(v, "name", poolName, "use letters, digits, ., - and _, in up to three parts separated by /")
	for _, vmid := range args.VMIDs {
		if v.Inputs.Known("vmIds") && (vmid < 100 || vmid > 999999999) {
			v.Fail("vmIds", "%d is not a VMID; they run from 100 to 999999999", vmid)
		}
	}
	for _, storage := range args.Storages {
		if v.Inputs.Known("storages") && !plainName.MatchString(storage) {
			v.Fail("storages", "%q is not a storage id; list one per item", storage)
		}
	}
}

// Compare replaces the pool for another name.
func (*Pool) Compare(d *lifecycle.Diff, _ PoolState, _ PoolArgs) {
	d.Same("vmIds", lifecycle.SameSet)
	d.Same("storages", lifecycle.SameSet)
	entry.Identify(d, "name")
}

// readPool returns the pool with all its members.
func readPool(ctx context.Context, name string) (PoolArgs, error) {
	var found []struct {
		Comment pve.String
		Members []struct {
			VMID    pve.Int
			Storage string
		}
	}
	if err := get(ctx, poolsPath, pve.Params{"poolid": name}, &found); err != nil {
		return PoolArgs{}, err
	}
	if len(found) == 0 {
		return PoolArgs{}, entry.ErrMissing
	}
	pool := PoolArgs{Name: name, Comment: new(string(found[0].Comment))}
	for _, member := range found[0].Members {
		if member.VMID != 0 {
			pool.VMIDs = append(pool.VMIDs, int(member.VMID))
		} else if member.Storage != "" {
			pool.Storages = append(pool.Storages, member.Storage)
		}
	}
	return pool, nil
}

func poolEntry(api *pve.Client, name string, preview bool) entry.Entry {
	return entry.Entry{Kind: "pool", Type: "Pool", ID: name, File: entry.UserConfig, Find: func(ctx context.Context) error {
		_, err := readPool(ctx, name)
		if !pve.IsForbidden(err) || preview {
			return err
		}
		// Without Pool.Audit, an update that changes nothing still tells whether the pool exists.
		return api.Run(ctx, pve.Call{Method: "PUT", Path: poolsPath, Params: pve.Params{"poolid": name}, Repeatable: true})
	}}
}

// member is a guest or storage: the parameter that names it, and its id.
type member struct{ param, id string }

func (p PoolArgs) members() (members []member) {
	for _, vmid := range p.VMIDs {
		members = append(members, member{"vms", strconv.Itoa(vmid)})
	}
	for _, storage := range p.Storages {
		members = append(members, member{"storage", storage})
	}
	return members
}

func without[T comparable](items, unwanted []T) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return slices.Contains(unwanted, item) })
}

// move adds or removes members one by one, since Proxmox refuses a whole list if one is already as asked.
func move(ctx context.Context, api *pve.Client, pool string, members []member, leave bool) error {
	for _, m := range members {
		call := pve.Call{
			Method: "PUT", Path: poolsPath, Params: pve.Params{"poolid": pool, m.param: m.id}, Repeatable: true,
			What: fmt.Sprintf("add %s to pool %s", m.id, pool), Limits: []pve.Limit{pve.Exclusive(entry.UserConfig)},
		}
		if leave {
			call.Params["delete"], call.What = true, fmt.Sprintf("take %s out of pool %s", m.id, pool)
		} else if m.param == "vms" {
			call.Params["allow-move"] = true
		}
		err := api.Run(ctx, call)
		alreadySo := pve.Mentions(err, "is already a pool member", "is not a pool member") || (leave && pve.IsNotFound(err))
		if err != nil && !alreadySo {
			return err
		}
	}
	return nil
}

func (p PoolArgs) convergeMembers(ctx context.Context, api *pve.Client, before PoolArgs) error {
	r := lifecycle.Current(ctx)
	if r.Imported {
		before = PoolArgs{}
	}
	if err := move(ctx, api, p.Name, without(before.members(), p.members()), true); err != nil {
		return err
	}
	if r.Ignores("vmIds") {
		p.VMIDs = nil
	}
	if r.Ignores("storages") {
		p.Storages = nil
	}
	if len(p.members()) == 0 {
		return nil
	}
	live, err := readPool(ctx, p.Name)
	if err != nil && !pve.IsForbidden(err) {
		return err
	}
	if err := requireGuests(ctx, api, without(p.VMIDs, live.VMIDs)); err != nil {
		return err
	}
	return move(ctx, api, p.Name, without(p.members(), live.members()), false)
}

// requireGuests looks for the guests, because Proxmox adds a VMID that nothing has.
func requireGuests(ctx context.Context, api *pve.Client, vmids []int) error {
	for _, vmid := range vmids {
		if taken, err := api.IDTaken(ctx, vmid); err != nil {
			return err
		} else if !taken {
			return fmt.Errorf("there is no guest %d to put into the pool; pass a guest's vmId output", vmid)
		}
	}
	return nil
}

func (p PoolArgs) check(check *preflight.Checker) {
	if p.Name != "" {
		check.Privilege("/pool/"+p.Name, "Pool.Allocate", "manage the pool")
	}
	for _, storage := range p.Storages {
		if storage != "" {
			check.Storage("", storage, "")
			check.AnyPrivilege("/storage/"+storage, "put the storage into a pool", "Datastore.Allocate", "Permissions.Modify")
		}
	}
}

func (p PoolArgs) apply(ctx context.Context, preview bool, before PoolArgs) error {
	c, err := cluster.From(ctx)
	if err != nil {
		return err
	}
	pool := poolEntry(c.API, p.Name, preview)
	if preview {
		preflight.Expect(c, preflight.Pool, p.Name)
		return pool.Preview(ctx, c, p.check)
	}
	changes := entry.NewChanges(ctx)
	changes.Set("comment", "comment", entry.Value(p.Comment, ""))
	params := changes.With(pve.Params{"poolid": p.Name})
	if err := pool.Apply(ctx, c.API, pve.Call{Method: "POST", Path: poolsPath, Params: params}, poolsPath, params); err != nil {
		return err
	}
	if err = p.convergeMembers(ctx, c.API, before); entry.IsNew(ctx) {
		return lifecycle.Partial(err)
	}
	return err
}

// Create makes the pool.
func (*Pool) Create(ctx context.Context, req infer.CreateRequest[PoolArgs]) (infer.CreateResponse[PoolState], error) {
	return infer.CreateResponse[PoolState]{ID: req.Inputs.Name, Output: PoolState{req.Inputs}}, req.Inputs.apply(ctx, req.DryRun, PoolArgs{})
}

// Update changes the pool.
func (*Pool) Update(ctx context.Context, req infer.UpdateRequest[PoolArgs, PoolState]) (infer.UpdateResponse[PoolState], error) {
	return infer.UpdateResponse[PoolState]{Output: PoolState{req.Inputs}}, req.Inputs.apply(ctx, req.DryRun, req.State.PoolArgs)
}

func observedMembers[T int | string](r *lifecycle.Request, input string, declared, live []T) []T {
	if !r.Imported {
		live = without(live, without(live, declared))
	}
	if len(live) == 0 && !r.Inputs.Has(input) {
		return nil
	}
	return entry.ObservedSet(declared, live)
}

// Read reads the pool. Of its members it reports only the declared ones.
func (*Pool) Read(ctx context.Context, req infer.ReadRequest[PoolArgs, PoolState]) (infer.ReadResponse[PoolArgs, PoolState], error) {
	live, err := readPool(ctx, req.ID)
	if err != nil {
		return entry.Unread(ctx, req, err)
	}
	r, declared := lifecycle.Current(ctx), req.Inputs
	args := PoolArgs{
		Name: req.ID, Comment: entry.ObservedText(r.Imported, declared.Comment, *live.Comment),
		VMIDs:    observedMembers(r, "vmIds", declared.VMIDs, live.VMIDs),
		Storages: observedMembers(r, "storages", declared.Storages, live.Storages),
	}
	return infer.ReadResponse[PoolArgs, PoolState]{ID: req.ID, Inputs: args, State: PoolState{args}}, nil
}

// Delete takes the declared members out and removes the pool. It never deletes a member.
func (*Pool) Delete(ctx context.Context, req infer.DeleteRequest[PoolState]) (infer.DeleteResponse, error) {
	c, err := cluster.From(ctx)
	if err != nil {
		return infer.DeleteResponse{}, err
	}
	if err := move(ctx, c.API, req.ID, req.State.members(), true); err != nil {
		return infer.DeleteResponse{}, err
	}
	err = poolEntry(c.API, req.ID, false).Delete(ctx, c.API, pve.Call{Method: "DELETE", Path: poolsPath, Params: pve.Params{"poolid": req.ID}})
	if pve.Mentions(err, "is not empty") {
		err = fmt.Errorf("%w\nThis program did not put it there. Take it out first, or keep the pool with `pulumi state delete`", err)
	}
	return infer.DeleteResponse{}, err
}
