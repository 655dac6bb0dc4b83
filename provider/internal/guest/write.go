package guest

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

const (
	maxPasses = 12
	// A key that Proxmox stores differently from what was sent is not written for ever.
	maxWritesPerKey = 2
	// pendingRestore is followed by a key and the value to put back after a write's side effect.
	pendingRestore = "keep "
)

// configure writes the declared config. A second call only repairs what differs from it.
func (j *Job) configure(ctx context.Context) error {
	w := &configWriter{Job: j, planFor: j.plan, written: j.configured}
	err := w.run(ctx)
	j.configured = w.written
	return err
}

// ApplyPlan carries out a driver's own plan.
func (j *Job) ApplyPlan(ctx context.Context, planFor func(planner.Input) *planner.Plan) error {
	return (&configWriter{Job: j, planFor: planFor}).run(ctx)
}

func (j *Job) configLockKey() string { return "the config of " + j.String() }

// configWriter applies a plan in as many passes as it takes.
type configWriter struct {
	*Job
	planFor func(planner.Input) *planner.Plan
	written bool              // every planned key has been written
	keep    map[string]string // values to restore after the side effects of other writes
	tries   map[string]int    // how often each key has been written
}

// run plans, writes and reads again until nothing is left to do. Each write carries the digest of
// the config that it was planned on, so repeating one whose answer was lost can never allocate twice.
func (s *configWriter) run(ctx context.Context) error {
	s.keep, s.tries = map[string]string{}, map[string]int{}
	s.resumeRestores()
	for range maxPasses {
		var converged bool
		err := s.API.Edit(ctx, s.configLockKey(), func() (err error) {
			converged, err = s.pass(ctx)
			return err
		})
		if err != nil || converged {
			return err
		}
	}
	return fmt.Errorf("the config of %s did not settle; is something else changing it?", s)
}

// pass plans and writes once. It reads the config again after a write, and after a stale digest.
func (s *configWriter) pass(ctx context.Context) (converged bool, err error) {
	plan := s.nextPlan()
	if err := plan.Err(); err != nil {
		return false, err
	}
	s.amend(ctx, plan)
	if plan.Empty() {
		s.written = true
		s.Request.ClearPending(pendingRestore)
		return true, nil
	}
	err = s.execute(ctx, plan)
	if err != nil && !pve.IsDigestMismatch(err) {
		return false, err
	}
	return false, cmp.Or(s.ReadConfig(ctx), err)
}

// nextPlan plans a pass. A key that is written only because the program changed it, such as a
// password, is written once however many passes the rest takes.
func (s *configWriter) nextPlan() *planner.Plan {
	in := s.planInput(s.Guest)
	applied := in
	applied.Before = in.Now
	applied.Changed = func(path ...string) bool { return path[len(path)-1] == "size" && s.Request.Changed(path...) }
	if s.written {
		return s.planFor(applied)
	}
	if len(s.tries) == 0 {
		return s.planFor(in)
	}
	differing, plan := s.planFor(applied).Writes, s.planFor(in)
	maps.DeleteFunc(plan.Writes, func(key, _ string) bool {
		_, differs := differing[key]
		return s.tries[key] > 0 && !differs
	})
	return plan
}

// resumeRestores picks up the values that a failed run had yet to restore, unless the program now sets the key.
func (s *configWriter) resumeRestores() {
	pending := s.Request.PendingWithPrefix(pendingRestore)
	if len(pending) == 0 {
		return
	}
	s.Request.ClearPending(pendingRestore)
	plan, declared := s.planFor(s.planInput(s.Guest)), s.Table.Keys(s.Request.Inputs)
	for _, entry := range pending {
		key, value, _ := strings.Cut(entry, "=")
		if _, planned := plan.Writes[key]; !planned && !slices.Contains(declared, key) && s.Live[key] != value {
			s.keep[key] = value
			s.Request.AddPending(pendingRestore + entry)
		}
	}
}

// amend undoes the side effects of earlier passes, and gives up on keys that Proxmox keeps storing differently.
func (s *configWriter) amend(ctx context.Context, plan *planner.Plan) {
	for key, value := range s.keep {
		value, possible := s.restorable(key, value, plan)
		if _, planned := plan.Writes[key]; possible && !planned && s.Live[key] != value {
			plan.Writes[key] = value
		}
	}
	for _, key := range plan.Keys() {
		if s.tries[key] >= maxWritesPerKey {
			pve.Report(ctx).Warn(fmt.Sprintf("Proxmox stores %s of %s differently from what was sent, so a refresh may show it as changed", key, s))
			delete(plan.Writes, key)
		}
	}
}

// restorable cuts a kept boot order down to the devices that exist, as Proxmox refuses any other.
// A failed run may never have made them, or the program has dropped them since.
func (s *configWriter) restorable(key, value string, plan *planner.Plan) (_ string, possible bool) {
	order, isOrder := strings.CutPrefix(value, "order=")
	if key != "boot" || !isOrder {
		return value, true
	}
	after := plan.Result(s.Live)
	devices := slices.DeleteFunc(propstr.List(order), func(slot string) bool { return after[slot] == "" })
	return "order=" + strings.Join(devices, ";"), len(devices) > 0
}

func (s *configWriter) execute(ctx context.Context, plan *planner.Plan) error {
	// Move and resize first: a write that stays pending would keep the volume's old id and size.
	if s.Running && plan.ReshapesWritten() {
		return s.reshapeVolumes(ctx, plan)
	}
	if len(plan.Attaches) > 0 {
		if wrote, err := s.detachForExchange(ctx, plan.Attaches); wrote {
			return err
		}
		unlock, err := s.lockUnattached(ctx, plan.Attaches)
		if err != nil {
			return err
		}
		defer unlock()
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
	s.written = true
	return s.reshapeVolumes(ctx, plan)
}

// nextWrites picks the writes that go together in the next request.
func (s *configWriter) nextWrites(plan *planner.Plan) (writes Config, asRoot bool) {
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
		j.Request.AddPending(pendingWrite + key)
		value := writes[key]
		switch {
		case key == "description" && j.marks != (marks{}):
			params[key] = j.describe(value)
		case key == "tags" && j.liveSpreadTag != "":
			params[key] = strings.TrimPrefix(value+";"+j.liveSpreadTag, ";")
		case value == "":
			deletes = append(deletes, key)
		default:
			params[key] = value
			if j.Table.Allocates(key, value) {
				j.allocated = append(j.allocated, key)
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
	err := j.withWorkingStorage(ctx, writes, params, func() error { return j.send(ctx, params, allocatesOn, asRoot) })
	return j.judgeHotplug(ctx, err)
}

func (j *Job) send(ctx context.Context, params pve.Params, allocatesOn []string, asRoot bool) error {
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
	return j.API.Run(ctx, call)
}

var (
	hotplugProblem = regexp.MustCompile(`(\w+): hotplug problem - `)
	reasonEnd      = regexp.MustCompile(`\n|; $| \((task|pvesh|PUT|POST) `)
	// The guest or QEMU did not play along, which a restart mends.
	deviceBusy = regexp.MustCompile(`hot-unplugging device|on hotplug device|command '(device|netdev)_(add|del)' failed`)
	// The node lacks something, and a start would fail for the same reason.
	nodeLacks = regexp.MustCompile(`does not exist|not found|does not support content|vcpus allowed`)
)

// judgeHotplug tells a change that a running VM takes at its next start from one that Proxmox refuses. Both stay pending.
func (j *Job) judgeHotplug(ctx context.Context, err error) error {
	if !j.Running || !pve.Mentions(err, "hotplug problem") {
		return err
	}
	keys, reasons := hotplugProblem.FindAllStringSubmatch(err.Error(), -1), hotplugProblem.Split(err.Error(), -1)[1:]
	var refusals []string
	for i, reason := range reasons {
		key := keys[i][1]
		unplugged := settings.Family(key) == "net" && !deviceBusy.MatchString(reason)
		if unplugged {
			j.unplugged = append(j.unplugged, key)
		}
		if unplugged || nodeLacks.MatchString(reason) {
			refusals = append(refusals, key+": "+strings.TrimSpace(reasonEnd.Split(reason, 2)[0]))
		}
	}
	if len(refusals) > 0 {
		return fmt.Errorf("%s\n%w", strings.Join(slices.Compact(slices.Sorted(slices.Values(refusals))), "; "), err)
	}
	outcome := "it waits for a restart"
	if j.AllowsRestart() {
		outcome = "it will be restarted"
	}
	pve.Report(ctx).Warn(fmt.Sprintf("%s did not take a change while running, so %s: %v", j, outcome, err))
	return nil
}
