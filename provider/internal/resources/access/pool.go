package access

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// Pool is a resource pool.
type Pool struct {
	section.Resource[PoolArgs, PoolArgs]
}

// PoolArgs are the inputs of a Pool.
type PoolArgs struct {
	Name     string   `pulumi:"name" pve:"poolid" as:"pool"`
	Comment  *string  `pulumi:"comment,optional" pve:"comment" as:"comment"`
	VMIDs    []int    `pulumi:"vmIds,optional" pve:"vms" as:"[]vmid" is:"members"`
	Storages []string `pulumi:"storages,optional" pve:"storage" as:"[]storage" is:"members"`
}

// Spec implements section.Args.
func (PoolArgs) Spec() section.Spec {
	return section.Spec{
		Noun: "pool", Path: "/pools/{poolid}", File: pve.UserConfig, Store: poolStore{},
		Missing: []string{"pool '{poolid}' does not exist"},
		Advice: map[string]string{
			"is not empty": "This program did not put it there. Take it out first, or keep the pool with `pulumi state delete`",
		},
		Needs: []section.Need{
			{Privilege: "Pool.Allocate", On: "/pool/{poolid}"},
			{Privilege: "Pool.Audit", On: "/pool/{poolid}", When: "to refresh it"},
		},
		ExampleID: "dev/web", Terraform: "pool",
	}
}

// Annotate describes the resource.
func (p *Pool) Annotate(a infer.Annotator) {
	a.Describe(p, "A resource pool. A role granted on `/pool/<name>` extends to its members. A guest joins through its own `pool`, "+
		"or through `vmIds`; members that are not listed here are left alone. Import it by name.")
}

// Annotate describes the inputs.
func (p *PoolArgs) Annotate(a infer.Annotator) {
	a.Describe(&p.Name, "The pool's name; `parent/child` nests it, up to three levels deep. Changing it replaces the pool.")
	a.Describe(&p.Comment, "A note. Default: none.")
	a.Describe(&p.VMIDs, "Guests to put into the pool, taking them out of any other. "+
		"Use it for guests that declare no `pool`. Default: none.")
	a.Describe(&p.Storages, "Storages to put into the pool. Default: none.")
}

// Preview implements section.Previewer.
func (p PoolArgs) Preview(_ context.Context, _ *section.Object, check *preflight.Checker) error {
	for _, storage := range p.Storages {
		check.Storage("", storage, "")
		check.AnyPrivilege("/storage/"+storage, "put the storage into a pool", "Datastore.Allocate", "Permissions.Modify")
	}
	return nil
}

// poolStore names the pool in a parameter, as only that form takes nested pools, and moves members one by one.
type poolStore struct{}

func poolCall(o *section.Object, method string) pve.Call {
	return pve.Call{Method: method, Path: "/pools", Params: pve.Params{"poolid": o.ID()}}
}

func (poolStore) Read(ctx context.Context, o *section.Object) (settings.Config, error) {
	var found []struct {
		Comment pve.String
		Members []pve.Values
	}
	live := settings.Config{}
	err := o.API.Get(ctx, "/pools", pve.Params{"poolid": o.ID()}, &found)
	if pve.IsForbidden(err) && o.Writing {
		// Without Pool.Audit, an update that changes nothing still tells whether the pool exists.
		// It is then taken to be as the program last declared it.
		live = o.Table.Encode(lifecycle.Current(ctx).Before)
		err = o.Send(ctx, "look for", poolCall(o, http.MethodPut))
	}
	switch {
	case o.IsMissing(err):
		return nil, nil
	case err != nil:
		return nil, err
	}
	for _, pool := range found {
		live["comment"] = string(pool.Comment)
		for _, member := range pool.Members {
			live["vms"] += " " + member["vmid"]
			// A storage is listed once for each node.
			if !slices.Contains(strings.Fields(live["storage"]), member["storage"]) {
				live["storage"] += " " + member["storage"]
			}
		}
	}
	return live, nil
}

func (poolStore) Create(ctx context.Context, o *section.Object, values settings.Config) error {
	call := poolCall(o, http.MethodPost)
	if values["comment"] != "" {
		call.Params["comment"] = values["comment"]
	}
	if err := o.SendCreate(ctx, call); err != nil {
		return err
	}
	return moveMembers(ctx, o, nil, values)
}

func (poolStore) Update(ctx context.Context, o *section.Object, live, writes settings.Config) error {
	if comment, changed := writes["comment"]; changed {
		call := poolCall(o, http.MethodPut)
		call.Params["comment"] = comment
		if err := o.Send(ctx, "update", call); err != nil {
			return err
		}
	}
	return moveMembers(ctx, o, live, writes)
}

// Delete takes out the members that the program declared. It never deletes a member.
func (poolStore) Delete(ctx context.Context, o *section.Object) error {
	if r := lifecycle.Current(ctx); !r.Imported {
		if err := moveMembers(ctx, o, o.Table.Encode(r.Inputs), settings.Config{"vms": "", "storage": ""}); err != nil {
			return err
		}
	}
	return o.Send(ctx, "delete", poolCall(o, http.MethodDelete))
}

// moveMembers takes each list of members that is in writes from its live items to its new ones.
func moveMembers(ctx context.Context, o *section.Object, live, writes settings.Config) error {
	for _, kind := range []string{"vms", "storage"} {
		if _, changed := writes[kind]; !changed {
			continue
		}
		present, wanted := pve.SplitList(live[kind]), pve.SplitList(writes[kind])
		for _, id := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(present, wanted)))) {
			var err error
			switch {
			case !slices.Contains(wanted, id):
				err = o.API.LeavePool(ctx, o.ID(), kind, id)
			case !slices.Contains(present, id):
				err = join(ctx, o, kind, id)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// join looks for a guest first, because Proxmox adds a VMID that nothing has.
func join(ctx context.Context, o *section.Object, kind, id string) error {
	if kind == "vms" {
		vmid, _ := strconv.Atoi(id)
		exists, err := o.API.IDTaken(ctx, vmid)
		if err != nil {
			return err
		}
		if !exists {
			return fmt.Errorf("there is no guest %d to put into the pool; pass a guest's vmId output", vmid)
		}
	}
	return o.API.JoinPool(ctx, o.ID(), kind, id)
}
