package diskpools

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// CephPool is the resource of that name.
type CephPool struct {
	section.Resource[CephPoolArgs, CephPoolArgs]
}

// CephPoolArgs are the inputs of a CephPool.
type CephPoolArgs struct {
	Name            string   `pulumi:"name" pve:"name" as:"plainName"`
	Application     *string  `pulumi:"application,optional" pve:"application" match:"rbd|cephfs|rgw" default:"rbd" is:"fixed"`
	Replicas        *int     `pulumi:"replicas,optional" pve:"size" range:"1..7" default:"3" is:"sticky"`
	MinReplicas     *int     `pulumi:"minReplicas,optional" pve:"min_size" range:"1..7" default:"2" is:"sticky"`
	CrushRule       *string  `pulumi:"crushRule,optional" pve:"crush_rule" default:"replicated_rule" is:"sticky"`
	Autoscale       *string  `pulumi:"autoscale,optional" pve:"pg_autoscale_mode" match:"on|off|warn" default:"warn"`
	PGCount         *int     `pulumi:"pgCount,optional" pve:"pg_num" range:"1..32768" is:"sticky"`
	MinPGCount      *int     `pulumi:"minPgCount,optional" pve:"pg_num_min" range:"0..32768" default:"0"`
	TargetSize      *string  `pulumi:"targetSize,optional" pve:"target_size" as:"bytes" default:"0"`
	TargetSizeRatio *float64 `pulumi:"targetSizeRatio,optional" pve:"target_size_ratio" range:"0.." default:"0"`
}

// bytesCodec stores a size as a number of bytes.
var bytesCodec = settings.Codec{
	Encode: settings.Text(func(text string) (string, error) {
		if text == "0" {
			return text, nil
		}
		size, err := propstr.ParseSize(text)
		return strconv.FormatInt(int64(size), 10), err
	}).Encode,
	Decode: func(stored string) any {
		if stored == "0" {
			return stored
		}
		return propstr.StoredSize(stored).String()
	},
}

// cephPools is asked of the node that serves the API, as every node shows the same pools.
const cephPools = "/nodes/localhost/ceph/pool"

// Spec implements section.Args.
func (CephPoolArgs) Spec() section.Spec {
	return section.Spec{
		Noun: "Ceph pool", Path: cephPools + "/{name}", File: "Ceph's pools",
		// A new size resets min_size.
		Store:   cephStore{section.Named{NoDelete: true, Repeat: []string{"min_size"}}},
		Dialect: settings.Dialect{Codecs: map[string]settings.Codec{"bytes": bytesCodec}},
		Needs:   []section.Need{{Privilege: "Sys.Modify", On: "/"}, {Privilege: "Sys.Audit", On: "/"}}, ExampleID: "fast",
		List: listCephPools,
	}
}

// Annotate describes the resource.
func (c *CephPool) Annotate(a infer.Annotator) {
	a.Describe(c, "A replicated pool in the cluster's Ceph, which the node behind `endpoint` must have installed. "+
		"An `RbdStorage` makes it available to guests. Deleting is refused while it has a storage or holds data, whoever wrote that.")
}

// Annotate describes the inputs.
func (c *CephPoolArgs) Annotate(a infer.Annotator) {
	const kept = " Dropping it leaves the pool as it is."
	a.Describe(&c.Name, "The pool's name. Changing it replaces the pool.")
	a.Describe(&c.Application, "`rbd`, `cephfs` or `rgw`. Changing it replaces the pool. Default: `rbd`.")
	a.Describe(&c.Replicas, "How many copies of each object there are. Default: 3."+kept)
	a.Describe(&c.MinReplicas, "How many copies must be up for I/O to go on. Default: 2."+kept)
	a.Describe(&c.CrushRule, "The rule that places the copies. Default: `replicated_rule`."+kept)
	a.Describe(&c.Autoscale, "Whether Ceph sets the number of placement groups: `on`, `off` or `warn`. Default: `warn`.")
	a.Describe(&c.PGCount, "The number of placement groups. With `autoscale` on, it is only the first. Default: 128."+kept)
	a.Describe(&c.MinPGCount, "The fewest placement groups that the autoscaler picks. Default: no limit.")
	a.Describe(&c.TargetSize, "The size that the autoscaler expects, such as `2T`. Default: none.")
	a.Describe(&c.TargetSizeRatio, "The share of the cluster that the autoscaler expects, relative to other pools. Default: none.")
}

// Validate implements section.Validator.
func (c CephPoolArgs) Validate(v *lifecycle.Validation) {
	switch {
	case c.Replicas == nil || !v.Inputs.Known("minReplicas"):
	case c.MinReplicas == nil && *c.Replicas == 1, c.MinReplicas != nil && *c.MinReplicas > *c.Replicas:
		v.Fail("minReplicas", "must not be above replicas")
	}
}

// listCephPools leaves out Ceph's own pools, and finds none where Ceph is not set up.
func listCephPools(ctx context.Context, api *pve.Client) ([]string, error) {
	ids, err := section.FromRows(cephPools, func(pool pve.Values) string {
		if strings.HasPrefix(pool["pool_name"], ".") {
			return ""
		}
		return pool["pool_name"]
	})(ctx, api)
	if pve.Mentions(err, "not installed", "not initialized") {
		return nil, nil
	}
	return ids, err
}

type cephStore struct{ section.Named }

func (cephStore) Read(ctx context.Context, o *section.Object) (settings.Config, error) {
	var pools []pve.Values
	err := o.API.Get(ctx, cephPools, nil, &pools)
	at := slices.IndexFunc(pools, func(pool pve.Values) bool { return pool["pool_name"] == o.Names["name"] })
	if at < 0 {
		return nil, err
	}
	live := pools[at]
	if live["type"] != "replicated" {
		return nil, fmt.Errorf("%s is erasure-coded, which this resource does not manage", o)
	}
	live["crush_rule"] = live["crush_rule_name"]
	live["application"], _, _ = strings.Cut(live["application_metadata"], "=")
	// The autoscaler's choice is no drift.
	if live["pg_autoscale_mode"] == "on" {
		live["pg_num"] = o.Table.Encode(lifecycle.Current(ctx).Inputs)["pg_num"]
	}
	return live, nil
}

func cephTask(o *section.Object, call pve.Call, verb string) pve.Call {
	call.Task = &pve.TaskHint{Node: "localhost", Type: "ceph" + verb + "pool", ID: o.Names["name"]}
	return call
}

func (s cephStore) Create(ctx context.Context, o *section.Object, values settings.Config) error {
	return o.SendCreate(ctx, cephTask(o, s.CreateCall(o, values), "create"))
}

// Update can end half done, as Proxmox sets one key after another.
func (s cephStore) Update(ctx context.Context, o *section.Object, live, writes settings.Config) error {
	err := o.Send(ctx, "update", cephTask(o, s.UpdateCall(o, live, writes), "set"))
	if pve.WasAccepted(err) {
		return lifecycle.Partial(err)
	}
	return err
}

// mostInEmptyRBD is above what RBD's own records take.
const mostInEmptyRBD = 1 << 10

// Delete looks at the pool itself. Proxmox would look only at its own storages.
func (s cephStore) Delete(ctx context.Context, o *section.Object) error {
	live, err := s.Read(ctx, o)
	if live == nil {
		return err
	}
	var status struct {
		Statistics *struct{ Stored, Objects pve.Int }
	}
	if err := o.API.Get(ctx, o.Path()+"/status", pve.Params{"verbose": true}, &status); err != nil {
		return err
	}
	used := status.Statistics
	if used == nil {
		return fmt.Errorf("%s was not deleted, as Ceph does not say what it holds; check that a manager is running", o)
	}
	if used.Stored > mostInEmptyRBD || used.Objects > 0 && live["application"] != "rbd" {
		return errHolds(o, fmt.Sprintf("%d bytes in %d objects", used.Stored, used.Objects), "pveceph pool destroy")
	}
	// Ceph's figures lag behind, and a thin disk may hold next to nothing yet.
	storages, err := o.API.FreshStorages(ctx)
	for _, storage := range storages {
		pools := []string{cmp.Or(storage.Options["pool"], "rbd"), storage.Options["data-pool"]}
		if storage.Type == "rbd" && storage.Options["monhost"] == "" && slices.Contains(pools, o.ID()) {
			return errHolds(o, "the storage "+storage.ID, "pveceph pool destroy")
		}
	}
	if err != nil {
		return err
	}
	return o.Send(ctx, "destroy", cephTask(o, pve.Call{Method: http.MethodDelete, Path: o.Path()}, "destroy"))
}
