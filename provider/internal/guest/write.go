package guest

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

const (
	mostPasses = 12
	// A key that Proxmox stores differently from what was sent is not written for ever.
	mostWrites = 2
	// pendingRestore is followed by a key and the value to put back after a write's side effect.
	pendingRestore = "keep "
)

// configure writes the declaration. Once it has been written, its changes are no longer news.
func (j *Job) configure(ctx context.Context) error {
	return (&settling{Job: j, done: &j.settled}).run(ctx, j.plan)
}

// Settle carries out a driver's own plan.
func (j *Job) Settle(ctx context.Context, planFor func(planner.Input) *planner.Plan) error {
	return (&settling{Job: j, done: new(bool)}).run(ctx, planFor)
}

// run plans, acts and reads again until nothing is left to do. Each write carries the digest of
// the config that it was planned on, so repeating one whose answer was lost can never allocate twice.
func (s *settling) run(ctx context.Context, planFor func(planner.Input) *planner.Plan) error {
	j := s.Job
	s.keep, s.tries = map[string]string{}, map[string]int{}
	s.resumeKeeping(planFor)
	for range mostPasses {
		plan := s.next(planFor)
		if err := plan.Err(); err != nil {
			return err
		}
		if s.amend(ctx, plan); plan.Empty() {
			*s.done = true
			j.Request.ClearPending(pendingRestore)
			return nil
		}
		if err := s.pass(ctx, plan); err != nil && !pve.IsDigestMismatch(err) {
			return err
		}
		if err := j.ReadConfig(ctx); err != nil {
			return err
		}
	}
	return fmt.Errorf("the config of %s did not settle; is something else changing it?", j)
}

type settling struct {
	*Job
	done  *bool
	keep  map[string]string
	tries map[string]int
}

// next plans a pass. A key that is written only because the program changed it, such as a
// password, is written once however many passes the rest takes.
func (s *settling) next(planFor func(planner.Input) *planner.Plan) *planner.Plan {
	in := s.planInput(s.Guest)
	applied := in
	applied.Before, applied.Changed = in.Now, func(path ...string) bool { return path[len(path)-1] == "size" && s.Request.Changed(path...) }
	if *s.done {
		return planFor(applied)
	}
	if len(s.tries) == 0 {
		return planFor(in)
	}
	open, plan := planFor(applied).Writes, planFor(in)
	maps.DeleteFunc(plan.Writes, func(key, _ string) bool {
		_, differs := open[key]
		return s.tries[key] > 0 && !differs
	})
	return plan
}

// resumeKeeping takes over the side effects that a failed run had yet to undo, unless the program has its own plans for the key.
func (s *settling) resumeKeeping(planFor func(planner.Input) *planner.Plan) {
	owed := s.Request.PendingWithPrefix(pendingRestore)
	if len(owed) == 0 {
		return
	}
	s.Request.ClearPending(pendingRestore)
	plan, declared := planFor(s.planInput(s.Guest)), s.Table.Keys(s.Request.Inputs)
	for _, entry := range owed {
		key, value, _ := strings.Cut(entry, "=")
		if _, planned := plan.Writes[key]; !planned && !slices.Contains(declared, key) && s.Live[key] != value {
			s.keep[key] = value
			s.Request.AddPending(pendingRestore + entry)
		}
	}
}

// amend undoes the side effects of earlier passes, and gives up on keys that do not stick.
func (s *settling) amend(ctx context.Context, plan *planner.Plan) {
	for key, value := range s.keep {
		value, possible := s.restorable(key, value, plan)
		if _, planned := plan.Writes[key]; possible && !planned && s.Live[key] != value {
			plan.Writes[key] = value
		}
	}
	for _, key := range plan.Keys() {
		if s.tries[key] >= mostWrites {
			pve.Report(ctx).Warn(fmt.Sprintf("Proxmox stores %s of %s differently from what was sent, so a refresh may show it as changed", key, s))
			delete(plan.Writes, key)
		}
	}
}

// restorable cuts a kept boot order down to the devices that exist, as Proxmox refuses any other.
// A failed run may never have made them, or the program has dropped them since.
func (s *settling) restorable(key, value string, plan *planner.Plan) (_ string, possible bool) {
	order, isOrder := strings.CutPrefix(value, "order=")
	if key != "boot" || !isOrder {
		return value, true
	}
	after := plan.Result(s.Live)
	devices := slices.DeleteFunc(propstr.List(order), func(slot string) bool { return after[slot] == "" })
	return "order=" + strings.Join(devices, ";"), len(devices) > 0
}

func (s *settling) pass(ctx context.Context, plan *planner.Plan) error {
	// A write that stays pending would go on naming the volume as it was before.
	if s.Running && plan.ReshapesWritten() {
		return s.reshapeVolumes(ctx, plan)
	}
	if len(plan.Attaches) > 0 {
		s.manager.attaching.Lock()
		defer s.manager.attaching.Unlock()
		if err := s.checkUnattached(ctx, plan.Attaches); err != nil {
			return err
		}
	}
	if len(plan.Writes) > 0 {
		for key, value := range plan.Keep {
			if _, kept := s.keep[key]; !kept {
				s.keep[key] = value
				s.Request.AddPending(pendingRestore + key + "=" + value)
			}
		}
		writes, asRoot := s.nextWrites(plan)
		if err := s.write(ctx, writes, asRoot); err != nil {
			return err
		}
		for key := range writes {
			s.tries[key]++
		}
		if len(writes) < len(plan.Writes) {
			return nil
		}
	}
	*s.done = true
	return s.reshapeVolumes(ctx, plan)
}

// nextWrites picks the writes that go together in the next request.
func (s *settling) nextWrites(plan *planner.Plan) (writes Config, asRoot bool) {
	// Protection must be off before volumes change, and come on only after.
	protection, written := plan.Writes["protection"]
	if written && !propstr.Bool(protection) && propstr.Bool(s.Live["protection"]) {
		return Config{"protection": protection}, false
	}
	writes = maps.Clone(plan.Writes)
	if written && propstr.Bool(protection) && len(writes) > 1 {
		delete(writes, "protection")
	}
	if rootKeys := s.rootKeys(plan, s.Live); len(rootKeys) > 0 && !s.API.IsRoot() {
		maps.DeleteFunc(writes, func(key, _ string) bool { return !slices.Contains(rootKeys, key) })
		return writes, true
	}
	return writes, false
}

func (j *Job) write(ctx context.Context, writes Config, asRoot bool) error {
	params := pve.Params{}
	var deletes, allocatesOn []string
	for _, key := range slices.Sorted(maps.Keys(writes)) {
		j.Written[key] = true
		switch value := writes[key]; {
		case value == "":
			deletes = append(deletes, key)
		case key == "description" && j.marker != "":
			params[key] = j.withMarker(value)
		default:
			params[key] = value
			if j.Table.Allocates(key, value) {
				allocatesOn = append(allocatesOn, j.Table.Volume(key, value).Storage())
			}
		}
	}
	if len(deletes) > 0 {
		params["delete"] = strings.Join(deletes, ",")
	}
	if j.digest != "" {
		params["digest"] = j.digest
	}
	if asRoot {
		return j.writeAsRoot(ctx, params)
	}
	call := pve.Call{
		Method: http.MethodPut, Path: j.Path("config"), Params: params, What: "configure " + j.String(),
		Repeatable: j.digest != "" || len(allocatesOn) == 0, Limits: j.storageLimits(ctx, allocatesOn...),
	}
	// PUT is quicker, but is cut off after 30 seconds.
	if !j.Container && (j.Running || len(allocatesOn) > 0) {
		call.Method, call.Task = http.MethodPost, j.task("qmconfig")
	}
	err := j.API.Run(ctx, call)
	if j.Running && j.AllowsRestart() && pve.Mentions(err, "hotplug problem") {
		pve.Report(ctx).Warn(fmt.Sprintf("%s did not take a change while running, so it will be restarted: %v", j, err))
		return nil
	}
	return err
}
