package guest

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/rollout"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// keepsTagCase reports whether the cluster tells tags apart by their case. Any login may ask.
func keepsTagCase(ctx context.Context, api *pve.Client) bool {
	query := pve.Query[pve.Values]{Key: "cluster options", MaxAge: time.Minute, OutdatedBy: []string{"/cluster"}}
	query.Read = func(ctx context.Context) (options pve.Values, err error) {
		err = api.Get(ctx, "/cluster/options", nil, &options)
		return options, err
	}
	options, _ := query.Get(ctx, api)
	return propstr.Bool(propstr.Parse(options["tag-style"], "")["case-sensitive"])
}

// differInCase reports two lists that are the same but for case. The table takes those for equal, so only then is the cluster asked.
func differInCase(a, b []string) bool {
	folded := func(tags []string) []any {
		return lifecycle.List(propstr.List(strings.ToLower(strings.Join(tags, ";"))))
	}
	return lifecycle.SameSet(folded(a), folded(b)) && !lifecycle.SameSet(lifecycle.List(a), lifecycle.List(b))
}

func compareTagCase(d *lifecycle.Diff) {
	if !differInCase(d.Old.Texts("tags"), d.New.Texts("tags")) {
		return
	}
	if connected, err := cluster.From(d.Context); err == nil && keepsTagCase(d.Context, connected.API) {
		d.Force("tags")
	}
}

func (j *Job) observeTagCase(ctx context.Context, seen lifecycle.Tree) {
	if live := propstr.List(j.Live["tags"]); differInCase(seen.Texts("tags"), live) && keepsTagCase(ctx, j.API) {
		seen["tags"] = lifecycle.List(live)
	}
}

// planTagCase corrects tags that the guest has inherited or imported in another case.
func (j *Job) planTagCase(in planner.Input, plan *planner.Plan) {
	declared := in.Now.Texts("tags")
	inherited := !in.Before.Has("tags") || j.Request.Creating
	if inherited && j.Request.Manages("tags") && differInCase(declared, propstr.List(in.Live["tags"])) && j.keepsTagCase() {
		plan.Writes["tags"] = strings.Join(declared, ";")
	}
}

// spreadTagPattern matches the tag by which one listing of the cluster shows the members of a spread group.
// It is kept out of the config as jobs see it, so the input tags neither shows nor removes it.
var spreadTagPattern = regexp.MustCompile(`^spread\.[\w-]+\.[0-9a-f]{6}$`)

// spreadTag is the one that the guest should have, or "".
func (j *Job) spreadTag() string {
	name := j.Request.Inputs.Text("placement", "spread")
	if name == "" {
		return ""
	}
	return "spread." + strings.ToLower(name) + "." + rollout.StackHash(j.Request.URN)
}

func (g *Guest) readSpreadTag() {
	tags := propstr.List(g.Live["tags"])
	g.liveSpreadTag = ""
	if at := slices.IndexFunc(tags, spreadTagPattern.MatchString); at >= 0 {
		g.liveSpreadTag = tags[at]
		g.Live["tags"] = strings.Join(slices.Delete(tags, at, at+1), ";")
		g.Current["tags"] = g.Live["tags"]
	}
}

func (j *Job) convergeSpreadTag(ctx context.Context) error {
	r, wanted := j.Request, j.spreadTag()
	if j.liveSpreadTag == wanted || !r.Creating && !r.Manages("placement") && !r.Dropped("placement") {
		return nil
	}
	err := j.API.Edit(ctx, j.configLockKey(), func() error {
		j.liveSpreadTag = wanted
		err := j.write(ctx, Config{"tags": j.Live["tags"]}, false)
		return cmp.Or(j.ReadConfig(ctx), err)
	})
	if pve.IsForbidden(err) || pve.Mentions(err, "for modifying tag") {
		pve.Report(ctx).Warn(fmt.Sprintf("later runs will not count %s in its spread group, as its tag could not be set: %v", j, err))
		return nil
	}
	return err
}
