package qemu

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/qemuconf"
)

type object = map[string]any

// vm is a guest of kind qemu, with what only this package knows about it.
type vm struct {
	*core.Guest
	*machine
}

type machine struct {
	boots  int
	pid    int
	paused bool
	// offBridge holds the NICs that a refused change left attached to no bridge.
	offBridge map[string]bool
	// outdated holds, for each key changed since the cloud-init drive was generated, the value that the drive has.
	// A key that was added since then has none.
	outdated map[string]*string
	// generated is the content of the cloud-init drive.
	generated *Seed
	// system is the guest's operating system since the last boot.
	system system
}

func asVM(g *core.Guest) vm {
	state, ok := g.Runtime.(*machine)
	if !ok {
		state = &machine{outdated: map[string]*string{}, offBridge: map[string]bool{}}
		g.Runtime = state
	}
	return vm{g, state}
}

func (v vm) current() qemuconf.Config { return qemuconf.Config(v.Config) }

func (v vm) pending() qemuconf.Config { return qemuconf.Config(v.Pending) }

// allVolumes returns every drive that names something: attached, unused or pending.
func (v vm) allVolumes() []qemuconf.Drive {
	return slices.DeleteFunc(slices.Concat(v.current().Volumes(), v.pending().Volumes()), qemuconf.Drive.IsEmpty)
}

// save does to the configuration what writing and reading its file does.
func (v vm) save() {
	for _, section := range []params.Values{v.Config, v.Pending} {
		for key, value := range section {
			if key != "description" {
				section[key] = cmp.Or(strings.TrimSpace(value), " ")
			}
		}
	}
	if description := strings.TrimRight(v.Config["description"], " \t\r\n\f\v"); description == "" || description == "0" {
		delete(v.Config, "description")
	} else {
		v.Config["description"] = description
	}
	if smp := v.Config.Take("smp"); smp != "" && !v.Config.Has("sockets") {
		v.Config["sockets"] = smp
		delete(v.Config, "cores")
	}
	for _, drive := range slices.Concat(v.current().Drives(), v.pending().Drives()) {
		maps.DeleteFunc(v.Config, func(key, value string) bool { return qemuconf.IsUnused(key) && value == drive.File })
	}
}

func (v vm) checkProtection(action string, args ...any) error {
	if v.Config.Bool("protection") {
		return core.Errorf(action+" - protection mode enabled", args...)
	}
	return nil
}

// actor is a handler or a task at work on VMs.
type actor struct {
	*core.Proc
	// task is nil in a synchronous call.
	task *core.Task
}

func inTask(t *core.Task) actor { return actor{t.Proc, t} }

func inRequest(r *api.Request) actor { return actor{Proc: r.Proc} }

func (a actor) fork(taskType string, vmid int, body func(actor) error) core.UPID {
	return a.Fork(taskType, strconv.Itoa(vmid), func(t *core.Task) error { return asLogged(body(inTask(t))) })
}

// asLogged gives a refusal the form that it has in a task's log.
func asLogged(err error) error {
	if failure := new(core.Error); errors.As(err, &failure) && failure.Status == http.StatusForbidden {
		return core.Errorf("%d %s", failure.Status, failure.Message)
	}
	return err
}

func (a actor) logf(format string, args ...any) {
	if a.task != nil {
		a.task.Logf(format, args...)
	}
}

func (a actor) work(share float64) error {
	if a.task == nil {
		return nil
	}
	return a.task.WorkPart(share)
}

func (a actor) vm(vmid int) (vm, error) {
	g, err := a.Guest(core.QEMU, vmid)
	if err != nil {
		return vm{}, err
	}
	return asVM(g), nil
}

// probe is vm for the calls that first look whether the VM runs, which word its absence differently.
func (a actor) probe(vmid int) (vm, error) {
	v, err := a.vm(vmid)
	if err != nil {
		return v, core.Errorf("unable to find configuration file for VM %d on node '%s'", vmid, a.Node.Name)
	}
	return v, nil
}

// unlocked is vm for a VM whose configuration must not have a lock key.
func (a actor) unlocked(vmid int) (vm, error) {
	v, err := a.vm(vmid)
	if err != nil {
		return v, err
	}
	return v, v.CheckLock()
}

// holding runs fn with the flock on a VM's configuration.
func (a actor) holding(vmid int, mode core.LockMode, wait time.Duration, fn func() error) error {
	unlock, err := a.LockGuest(core.QEMU, vmid, mode, wait)
	if err != nil {
		if !errors.Is(err, core.ErrInterrupted) {
			a.logf("trying to acquire lock...")
		}
		return err
	}
	defer unlock()
	return fn()
}

func (a actor) exclusively(vmid int, fn func() error) error {
	return a.holding(vmid, core.Exclusive, core.StandardLockWait, fn)
}

// checked runs check now, so that the request fails early, and then in a task that holds the VM's flock:
// check again, the task's work, and change.
func (a actor) checked(taskType string, vmid int, check func(actor) (vm, error), change func(actor, vm) error) (any, error) {
	if _, err := check(a); err != nil {
		return nil, err
	}
	return a.locking(taskType, vmid, check, change), nil
}

// locking is checked without the early check.
func (a actor) locking(taskType string, vmid int, check func(actor) (vm, error), change func(actor, vm) error) core.UPID {
	return a.fork(taskType, vmid, func(a actor) error {
		return a.exclusively(vmid, func() error {
			v, err := check(a)
			if err != nil {
				return err
			}
			if err := a.work(1); err != nil {
				return err
			}
			return change(a, v)
		})
	})
}

// first runs the steps in order until one fails.
func first(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// eachKey calls check for every key in order until it fails.
func eachKey(config qemuconf.Config, check func(key, value string) error) error {
	for _, key := range config.Keys() {
		if err := check(key, config[key]); err != nil {
			return err
		}
	}
	return nil
}

// rootOnly refuses the named parameters to everyone but root.
func rootOnly(r *api.Request, names ...string) error {
	for _, name := range names {
		if value := r.Params[name]; value != "" && value != "0" && !r.IsRoot() {
			return core.BadParam(name, "Only root may use this option.")
		}
	}
	return nil
}
