package qemu

import (
	"cmp"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/qemuconf"
)

const (
	defaultShutdownTimeout = 60 * time.Second
	cleanupLockWait        = 60 * time.Second
	cleanupExitWait        = 30 * time.Second
	// cleanupStep is the name under which Timing.Tasks sets how long after a VM's exit the node cleans up after it.
	cleanupStep = "cleanup"
)

func powerRoutes(r *api.Router, config params.Schema) {
	start := params.Each("force-cpu nets-host-mtu stateuri targetstorage migration_network", text).With(params.Schema{
		"machine": config["machine"], "migratedfrom": nodeName, "migration_type": enum("secure insecure"), "timeout": natural,
	})
	if r.Version.AtLeast(9, 0) {
		start["with-conntrack-state"] = flag
	}
	add := func(action string, specs params.Schema, handle api.Handler) {
		if action != "reboot" {
			specs = specs.With(params.Schema{"skiplock": flag})
		}
		r.Add("POST "+vmPath+"/status/"+action, api.Route{
			Params: specs, Allow: onVM("VM.PowerMgmt"),
			Handle: func(r *api.Request) (any, error) {
				err := rootOnly(r, "skiplock", "keepActive", "migratedfrom", "nocheck", "stateuri", "force-cpu",
					"migration_type", "migration_network", "targetstorage", "nets-host-mtu", "with-conntrack-state")
				if err != nil {
					return nil, err
				}
				return handle(r)
			},
		})
	}
	add("start", start, func(r *api.Request) (any, error) {
		return inRequest(r).requestStart(r.VMID(), r.Params.Bool("skiplock")), nil
	})
	add("stop", params.Schema{"keepActive": flag, "migratedfrom": nodeName, "overrule-shutdown": flag, "timeout": natural}, stop)
	add("shutdown", params.Schema{"forceStop": flag, "keepActive": flag, "timeout": natural}, shutdown)
	add("reboot", params.Schema{"timeout": natural}, reboot)
	add("reset", nil, whileRunning("qmreset", actor.boot))
	add("suspend", params.Schema{"todisk": flag, "statestorage": storageID.Requires("todisk")}, suspend)
	add("resume", params.Schema{"nocheck": flag}, whileRunning("qmresume", func(_ actor, v vm) { v.paused = false }))
}

// managed returns the VM if its power and migration calls go to HA.
func (a actor) managed(vmid int) (*core.Guest, bool) {
	g := a.Cluster.Guests[vmid]
	return g, g != nil && g.Kind == core.QEMU && a.Cluster.HAManaged(g)
}

func (a actor) requestStart(vmid int, skipLock bool) core.UPID {
	if g, managed := a.managed(vmid); managed {
		return a.RequestHAState(g, "started")
	}
	return a.fork("qmstart", vmid, func(a actor) error { return a.start(vmid, skipLock) })
}

func (a actor) start(vmid int, skipLock bool) error {
	return a.exclusively(vmid, func() error {
		v, err := a.vm(vmid)
		switch {
		case err != nil:
			return err
		case v.IsTemplate():
			return core.Errorf("you can't start a vm if it's a template")
		case !skipLock && v.CheckLock() != nil && v.Config["lock"] != "suspended":
			return v.CheckLock()
		case v.Running:
			return core.Errorf("VM %d already running", vmid)
		}
		a.applyPending(v)
		err = first(
			func() error { return a.generateCloudInit(v) },
			func() error { return a.checkRunnable(v.current()) },
			func() error { return a.connectNICs(v) },
			func() error { return a.work(1) })
		if err != nil {
			return err
		}
		for _, warning := range v.current().StartWarnings() {
			a.task.Warnf("%s", warning)
		}
		a.Cluster.SetRunning(v.Guest, true)
		v.paused, v.pid = false, a.task.PID+1
		clear(v.offBridge)
		if v.Config["lock"] == "suspended" {
			return a.endHibernation(v)
		}
		a.boot(v)
		return nil
	})
}

// checkRunnable fails if the actor's node cannot run this configuration.
func (a actor) checkRunnable(config qemuconf.Config) error {
	if script := config["hookscript"]; script != "" {
		if err := a.CheckHookScript(script); err != nil {
			return core.Errorf("hookscript error on pre-start: %v", err)
		}
	}
	if a.Node.NoKVM && config["kvm"] != "0" {
		return core.Errorf("KVM virtualisation configured, but not available. Either disable in VM configuration or enable in BIOS.")
	}
	return cmp.Or(config.CheckStartable(a.Node.CPUs), eachKey(config, a.checkDevice))
}

// connectNICs is the work of the script that QEMU runs for each NIC, whose errors are only in the log.
func (a actor) connectNICs(v vm) error {
	err := cmp.Or(a.Cluster.SDN.UpdateAddresses(v.Guest), eachKey(v.current(), a.checkVnetPort))
	if err != nil {
		a.logf("%v", err)
		return core.Errorf("start failed: QEMU exited with code 1")
	}
	return nil
}

func (a actor) checkVnetPort(key, value string) error {
	if qemuconf.Family(key) != "net" {
		return nil
	}
	return a.CheckVnetPort(params.Values(qemuconf.ParseNIC(value)))
}

// updateAddresses only logs that a NIC got no address from the IPAM.
func (a actor) updateAddresses(v vm) {
	if err := a.Cluster.SDN.UpdateAddresses(v.Guest); err != nil {
		a.logf("%v", err)
	}
}

// checkDevice fails if the node lacks what a key gives to the VM.
func (a actor) checkDevice(key, value string) error {
	if kind, id := mappingOf(key, value); id != "" && !mappingsOf(a.Cluster).covers(kind, id, a.Node.Name) {
		return core.Errorf("%s mapping not found for '%s'", mappingLabels[kind], id)
	} else if id != "" {
		if err := mappingsOf(a.Cluster).checkOn(a.Cluster, kind, id, a.Node.Name); err != nil {
			return core.Errorf("%s mapping invalid (hardware probably changed): %v", mappingLabels[kind], err)
		}
	}
	bridge := qemuconf.ParseNIC(value)["bridge"]
	if qemuconf.Family(key) == "net" && bridge != "" && !a.Cluster.BridgeUp(a.Node.Name, bridge) {
		return core.Errorf("bridge '%s' does not exist", bridge)
	}
	drive := qemuconf.ParseDrive(key, value)
	if !qemuconf.IsDrive(key) || drive.Storage() == "" || drive.IsCloudInit() {
		return nil
	}
	volume, err := a.volume(drive.File)
	if err == nil && volume.Content != "rootdir" && !volume.Storage.Holds(volume.Content) {
		return core.Errorf("storage '%s' does not support content-type '%s'", volume.Storage.ID, volume.Content)
	}
	return err
}

type stopOptions struct {
	// graceful asks the guest first, and force ends it if it does not comply within the timeout.
	graceful, force bool
	timeout         time.Duration
	skipLock        bool
	restart         bool
}

func stop(r *api.Request) (any, error) {
	a, overrule := inRequest(r), r.Params.Bool("overrule-shutdown")
	if g, managed := a.managed(r.VMID()); managed {
		if overrule {
			return nil, core.BadParam("overrule-shutdown", "Not applicable for HA resources.")
		}
		return a.requestHAStop(g, 0), nil
	}
	return a.fork("qmstop", r.VMID(), func(a actor) error {
		if overrule {
			a.overruleShutdowns()
		}
		return a.stop(r.VMID(), stopOptions{skipLock: r.Params.Bool("skiplock")})
	}), nil
}

func (a actor) requestHAStop(g *core.Guest, timeout time.Duration) core.UPID {
	a.Cluster.HA.Resources[g.SID()].StopTimeout = &timeout
	return a.RequestHAState(g, "stopped")
}

// stopForHA shuts a VM down, and stops it hard once the timeout has passed.
func stopForHA(t *core.Task, g *core.Guest) error {
	timeout := defaultShutdownTimeout
	if resource := t.Cluster.HA.Resources[g.SID()]; resource != nil && resource.StopTimeout != nil {
		timeout, resource.StopTimeout = *resource.StopTimeout, nil
	}
	return inTask(t).stop(g.VMID, stopOptions{graceful: timeout > 0, force: true, timeout: timeout})
}

func (a actor) overruleShutdowns() {
	var overruled []string
	for _, t := range a.Node.Tasks {
		permitted := t.User == a.User || strings.HasPrefix(t.User, a.User+"!") || a.Can("/nodes/"+a.Node.Name, "Sys.Modify")
		if t.Running() && t.Type == "qmshutdown" && t.ID == a.task.ID && permitted {
			t.Stop()
			overruled = append(overruled, string(t.UPID))
		}
	}
	if len(overruled) > 0 {
		a.logf("overruled qmshutdown tasks: %s", strings.Join(overruled, ", "))
	}
}

func shutdownOptions(r *api.Request) (stopOptions, error) {
	options := stopOptions{
		graceful: true, force: r.Params.Bool("forceStop"), skipLock: r.Params.Bool("skiplock"), timeout: defaultShutdownTimeout,
	}
	v, missing := inRequest(r).vm(r.VMID())
	if missing == nil {
		if down := params.Split(v.Config["startup"], "order").Int("down"); down > 0 {
			options.timeout = time.Duration(down) * time.Second
		}
		options.graceful = !v.paused
		if v.paused && !options.force {
			return options, core.Errorf("VM is paused - cannot shutdown")
		}
	}
	if r.Params.Has("timeout") {
		options.timeout = time.Duration(r.Params.Int("timeout")) * time.Second
	}
	return options, nil
}

func shutdown(r *api.Request) (any, error) {
	options, err := shutdownOptions(r)
	if err != nil {
		return nil, err
	}
	a := inRequest(r)
	if g, managed := a.managed(r.VMID()); managed {
		return a.requestHAStop(g, options.timeout), nil
	}
	return a.fork("qmshutdown", r.VMID(), func(a actor) error { return a.stop(r.VMID(), options) }), nil
}

func (a actor) running(vmid int) (vm, error) {
	v, err := a.probe(vmid)
	if err == nil && !v.Running {
		err = core.Errorf("VM %d not running", vmid)
	}
	return v, err
}

func reboot(r *api.Request) (any, error) {
	a := inRequest(r)
	options, err := shutdownOptions(r)
	if _, stopped := a.running(r.VMID()); err != nil || stopped != nil {
		return nil, cmp.Or(err, stopped)
	}
	options.restart = true
	return a.fork("qmreboot", r.VMID(), func(a actor) error { return a.stop(r.VMID(), options) }), nil
}

func whileRunning(taskType string, change func(actor, vm)) api.Handler {
	return func(r *api.Request) (any, error) {
		check := func(a actor) (vm, error) { return a.running(r.VMID()) }
		return inRequest(r).checked(taskType, r.VMID(), check, func(a actor, v vm) error {
			if err := v.CheckLock(); err != nil && !r.Params.Bool("skiplock") {
				return err
			}
			change(a, v)
			return nil
		})
	}
}

func (a actor) stop(vmid int, options stopOptions) error {
	return a.exclusively(vmid, func() error {
		v, err := a.probe(vmid)
		if err != nil || !v.Running {
			return err
		}
		if err := v.CheckLock(); err != nil && !options.skipLock {
			return err
		}
		if err := first(func() error { return a.work(1) }, func() error { return a.askGuestToStop(v, options) }); err != nil {
			return err
		}
		a.Cluster.SetRunning(v.Guest, false)
		v.paused = false
		a.applyPending(v)
		a.cleanUpLater(v, options.restart)
		return nil
	})
}

func (a actor) askGuestToStop(v vm, options stopOptions) error {
	if !options.graceful {
		return nil
	}
	if v.current().AgentEnabled() && !a.agentAnswers(v) {
		a.logf("QEMU Guest Agent is not running - VM %d qga command 'guest-ping' failed - got timeout", v.VMID)
	}
	hears := v.Config.BoolOr("acpi", true) || a.agentAnswers(v)
	if v.system.installed && hears && !a.behavior(v).IgnoresShutdown && options.timeout > 0 {
		return nil
	}
	if err := a.Sleep(a.Scaled(options.timeout)); err != nil {
		return err
	}
	if !options.force {
		return core.Errorf("VM quit/powerdown failed - got timeout")
	}
	a.logf("VM still running - terminating now with SIGTERM")
	return nil
}

// cleanUpLater is what the node does on its own once QEMU has exited. It completes a reboot. If the VM has been
// started again meanwhile, it holds the VM's flock for a long time, waiting for an exit that does not come.
func (a actor) cleanUpLater(v vm, restart bool) {
	c := a.Cluster
	delay, root := c.Timing.Tasks[cleanupStep], actor{Proc: c.NewProc(a.Node, acl.Root)}
	if delay == 0 && !restart {
		return
	}
	c.After(delay, func() {
		err := root.holding(v.VMID, core.Exclusive, cleanupLockWait, func() error {
			if v.Running {
				return root.Sleep(root.Scaled(cleanupExitWait))
			}
			return nil
		})
		if err == nil && restart && !v.Running && c.Guests[v.VMID] == v.Guest {
			root.fork("qmstart", v.VMID, func(a actor) error { return a.start(v.VMID, false) })
		}
	})
}
