package lxcapi

import (
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/hostapi"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

const defaultShutdownSeconds = 60

func powerRoutes(r *api.Router) {
	add := func(action string, handle api.Handler, schema params.Schema) {
		r.Add("POST "+guestPath+"/status/"+action, api.Route{Params: schema, Allow: api.Needs(guestACL, "VM.PowerMgmt"), Handle: handle})
	}
	add("start", requestStart, params.Schema{"skiplock": params.Bool(), "debug": params.Bool()})
	add("stop", requestStop, params.Schema{"skiplock": params.Bool(), "overrule-shutdown": params.Bool()})
	add("shutdown", requestShutdown, params.Schema{"timeout": params.Int().Min(0), "forceStop": params.Bool()})
	add("reboot", requestReboot, params.Schema{"timeout": params.Int().Min(0)})
}

// running returns the request's container if it runs on this node, and otherwise nil.
func running(r *api.Request) *core.Guest {
	if g, _ := r.Guest(core.LXC, r.VMID()); g != nil && g.Running {
		return g
	}
	return nil
}

func checkSkipLock(r *api.Request) error {
	if r.Params.Bool("skiplock") && !r.IsRoot() {
		return core.BadParam("skiplock", "Only root may use this option.")
	}
	return nil
}

func checkPowerLock(g *core.Guest, skip bool) error {
	if skip || g.Config["lock"] == "mounted" {
		return nil
	}
	return g.CheckLock()
}

func requestStart(r *api.Request) (any, error) {
	if err := checkSkipLock(r); err != nil {
		return nil, err
	}
	if running(r) != nil {
		return nil, core.Errorf("CT %d already running", r.VMID())
	}
	if g := r.Cluster.Guests[r.VMID()]; g != nil && g.Kind == core.LXC && r.Cluster.HAManaged(g) {
		return r.RequestHAState(g, "started"), nil
	}
	return forkLocked(r, "vzstart", func(t *core.Task, g *core.Guest) error { return start(t, g, r.Params.Bool("skiplock")) }), nil
}

func start(t *core.Task, g *core.Guest, skipLock bool) error {
	if g.IsTemplate() {
		return core.Errorf("you can't start a CT if it's a template")
	}
	if err := checkPowerLock(g, skipLock); err != nil || g.Running {
		return err
	}
	for _, key := range mounts(g.Config) {
		if g.Config.Bool("unprivileged") && options(key, g.Config[key]).Bool("quota") {
			return core.Errorf("Quotas are not supported by unprivileged containers.")
		}
	}
	applyAllPending(t, g)
	if script := g.Config["hookscript"]; script != "" {
		if err := t.CheckHookScript(script); err != nil {
			return core.Errorf("hookscript error for %d on pre-start: %v", g.VMID, err)
		}
	}
	for _, key := range slots(g.Config, "net") {
		if bridge := options(key, g.Config[key])["bridge"]; bridge != "" && !t.Cluster.BridgeUp(t.Node.Name, bridge) {
			return core.Errorf("bridge '%s' does not exist", bridge)
		}
	}
	if err := t.Work(); err != nil {
		return err
	}
	if failure := startFailure(t.Proc, g); failure != "" {
		t.Logf("%s\n__lxc_start: Failed to spawn container \"%d\"", failure, g.VMID)
		return core.Errorf("startup for container '%d' failed", g.VMID)
	}
	t.Cluster.SetRunning(g, true)
	counters := countersOf(g)
	counters.boots, counters.addressQueries = counters.boots+1, 0
	return nil
}

// startFailure is what LXC logs when it cannot start the container. As on a real node, it does not name the cause.
func startFailure(p *core.Proc, g *core.Guest) string {
	const hookFailed = "lxc_init: Failed to run lxc.hook.pre-start"
	for _, key := range mounts(g.Config) {
		if checkMountable(p.Cluster, p.Node.Name, sourceOf(g.Config, key)) != nil {
			return hookFailed
		}
	}
	for _, key := range slots(g.Config, "dev") {
		if !hostapi.HasPath(p.Cluster, options(key, g.Config[key])["path"]) {
			return hookFailed
		}
	}
	for _, key := range slots(g.Config, "net") {
		if checkPluggable(p, options(key, g.Config[key])) != nil || p.Cluster.SDN.UpdateAddresses(g) != nil {
			return "lxc_create_network_priv: Failed to create network device\nlxc_spawn: Failed to create the network"
		}
	}
	return behaviorOf(p.Cluster, g.VMID).StartFailure
}

func requestStop(r *api.Request) (any, error) {
	if err := checkSkipLock(r); err != nil {
		return nil, err
	}
	g, overrule := running(r), r.Params.Bool("overrule-shutdown")
	switch {
	case g == nil:
		return nil, core.Errorf("CT %d not running", r.VMID())
	case r.Cluster.HAManaged(g) && overrule:
		return nil, core.BadParam("overrule-shutdown", "Not applicable for HA resources.")
	case r.Cluster.HAManaged(g):
		return r.RequestHAState(g, "stopped"), nil
	}
	return r.Fork("vzstop", g.ID(), func(t *core.Task) error {
		for _, other := range t.Node.Tasks {
			if overrule && other.Type == "vzshutdown" && other.ID == t.ID && other.Running() {
				t.Logf("overruled vzshutdown tasks: %s", other.UPID)
				other.Stop()
			}
		}
		return locked(t.Proc, g.VMID, func(g *core.Guest) error {
			if err := checkPowerLock(g, r.Params.Bool("skiplock")); err != nil {
				return err
			}
			return halt(t, g)
		})
	}), nil
}

// halt applies pending changes, as the hook that runs after a container's stop does.
func halt(t *core.Task, g *core.Guest) error {
	if err := t.Work(); err != nil {
		return err
	}
	t.Cluster.SetRunning(g, false)
	applyAllPending(t, g)
	return nil
}

func applyAllPending(t *core.Task, g *core.Guest) {
	for _, problem := range applyPending(t.Proc, g, append(sortedKeys(g.Pending), sortedKeys(g.PendingDelete)...)) {
		t.Logf("%s", problem)
	}
}

func requestShutdown(r *api.Request) (any, error) {
	switch g := running(r); {
	case g == nil:
		return nil, core.Errorf("CT %d not running", r.VMID())
	case r.Cluster.HAManaged(g):
		return r.RequestHAState(g, "stopped"), nil
	}
	return forkLocked(r, "vzshutdown", func(t *core.Task, g *core.Guest) error {
		if err := g.CheckLock(); err != nil {
			return err
		}
		return shutDown(t, g, r.Params.IntOr("timeout", defaultShutdownSeconds), r.Params.Bool("forceStop"))
	}), nil
}

func shutDown(t *core.Task, g *core.Guest, seconds int, force bool) error {
	if g.Running && behaviorOf(t.Cluster, g.VMID).IgnoresShutdown {
		if err := t.Sleep(t.Scaled(time.Duration(seconds) * time.Second)); err != nil {
			return err
		}
		if !force {
			t.Logf("command 'lxc-stop -n %d --nokill --timeout %d' failed: exit code 1", g.VMID, seconds)
			return core.Errorf("container did not stop")
		}
	}
	return halt(t, g)
}

func requestReboot(r *api.Request) (any, error) {
	if running(r) == nil {
		return nil, core.Errorf("VM %d not running", r.VMID())
	}
	return forkLocked(r, "vzreboot", func(t *core.Task, g *core.Guest) error {
		if !g.Running {
			return nil
		}
		if err := shutDown(t, g, r.Params.IntOr("timeout", defaultShutdownSeconds), true); err != nil {
			return err
		}
		return start(t, g, true)
	}), nil
}
