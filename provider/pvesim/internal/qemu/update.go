package qemu

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/qemuconf"
)

var (
	keyList        = params.ListOf(params.ConfigID)
	updateControls = params.Schema{
		"delete": keyList, "revert": keyList, "force": flag.Requires("delete"), "digest": digest, "skiplock": flag,
	}
	taskControls = updateControls.With(params.Schema{
		"background_delay": integer.Range(1, 30), "import-working-storage": storageID,
	})
	// internalKeys can be deleted, by root, but not set.
	internalKeys   = strings.Fields("meta parent runningcpu runningmachine snaptime vmstate")
	hashedPassword = regexp.MustCompile(`^\$(?:[156]|2[ay])(\$.+){2}`)
)

func updateRoutes(r *api.Router, config params.Schema) {
	allow := api.NeedsAny("/vms/{vmid}", "VM.Config.Disk", "VM.Config.CDROM", "VM.Config.CPU", "VM.Config.Memory",
		"VM.Config.Network", "VM.Config.HWType", "VM.Config.Options", "VM.Config.Cloudinit")
	handler := func(run func(*api.Request, *update) (any, error)) api.Handler {
		return func(r *api.Request) (any, error) {
			u, err := newUpdate(r, config)
			if err != nil {
				return nil, err
			}
			return run(r, u)
		}
	}
	extra := handWrittenSpecs(config)
	r.Add("PUT "+vmPath+"/config", api.Route{
		Params: config.With(updateControls), Extra: extra, Allow: allow, Handle: handler(updateNow),
	})
	r.Add("POST "+vmPath+"/config", api.Route{
		Params: config.With(taskControls), Extra: extra, Allow: allow, Handle: handler(updateInTask),
	})
	r.Add("PUT "+vmPath+"/unlink", api.Route{
		Params: params.Schema{"idlist": keyList.Required(), "force": flag}, Allow: onVM("VM.Config.Disk"),
		Handle: func(r *api.Request) (any, error) {
			r.Params["delete"] = r.Params.Take("idlist")
			return handler(updateNow)(r)
		},
	})
}

// update is one request to change a configuration.
type update struct {
	authorizer
	request        params.Values
	set            qemuconf.Config
	remove, revert []string
	nulls          []string
	// touched holds the keys that this request changed. Only they are hot-plugged.
	touched   map[string]bool
	bootOrder []string
}

func newUpdate(r *api.Request, specs params.Schema) (*update, error) {
	if err := rootOnly(r, "skiplock"); err != nil {
		return nil, err
	}
	set, err := takeConfig(r, taskControls)
	if err != nil {
		return nil, err
	}
	u := &update{
		authorizer: authorizer{actor: inRequest(r), vmid: r.VMID(), workingStorage: r.Params["import-working-storage"]},
		request:    r.Params, set: set, nulls: r.Nulls,
		remove: r.Params.List("delete"), revert: r.Params.List("revert"), touched: map[string]bool{},
	}
	if i := slices.Index(u.remove, "cdrom"); i >= 0 {
		u.remove[i] = "ide2"
	}
	if len(set)+len(u.remove)+len(u.revert)+len(u.nulls) == 0 {
		return nil, core.Errorf("no options specified")
	}
	return u, first(
		func() error { return u.checkLists(specs) },
		func() error { return u.rewriteDevices(set) },
		u.checkHookScript, u.authorize,
		func() error { _, err := u.load(u.actor); return err })
}

func (u *update) checkLists(specs params.Schema) error {
	known := func(key string) bool {
		_, listed := specs[key]
		return listed || slices.Contains(overridesOf(u.Cluster).unknown, key) || slices.Contains(internalKeys, key)
	}
	for _, key := range u.revert {
		switch {
		case !known(key):
			return core.BadParam("revert", "unknown option '%s'", key)
		case u.set.Has(key):
			return core.BadParam("delete", "you can't use '-%[1]s' and -revert %[1]s' at the same time", key)
		}
	}
	for _, key := range u.remove {
		switch {
		case u.set.Has(key):
			return core.BadParam("delete", "you can't use '-%[1]s' and -delete %[1]s' at the same time", key)
		case slices.Contains(u.revert, key):
			return core.BadParam("revert", "you can't use '-delete %[1]s' and -revert %[1]s' at the same time", key)
		case !known(key):
			return core.BadParam("delete", "unknown option '%s'", key)
		}
	}
	return nil
}

func (u *update) checkHookScript() error {
	if script := u.set["hookscript"]; script != "" {
		if err := u.CheckHookScript(script); err != nil {
			return core.BadParam("hookscript", "%v\n", err)
		}
	}
	return nil
}

func (u *update) authorize() error {
	for _, key := range slices.Concat(u.remove, u.set.Keys()) {
		if err := u.key(key, ""); err != nil {
			return err
		}
	}
	return first(func() error { return eachKey(u.set, u.storage) }, func() error { return eachKey(u.set, u.bridgeAccess) })
}

// loadUnchanged returns a VM that has the request's digest and, unless root skips that, no lock.
func (a actor) loadUnchanged(vmid int, request params.Values) (vm, error) {
	v, err := a.vm(vmid)
	switch {
	case err != nil:
		return v, err
	case request["digest"] != "" && request["digest"] != v.Digest():
		return v, core.Errorf("checksum mismatch (file change by other user?)")
	case request.Bool("skiplock"):
		return v, nil
	}
	return v, v.CheckLock()
}

func (u *update) load(a actor) (vm, error) {
	v, err := a.loadUnchanged(u.vmid, u.request)
	if err != nil || !u.set.Has("memory") && !u.set.Has("balloon") {
		return v, err
	}
	after := maps.Clone(v.current())
	maps.Copy(after, v.Pending)
	maps.Copy(after, u.set)
	if after.Int("balloon", 0) > after.MemoryMiB() {
		return v, core.Errorf("balloon value too large (must be smaller than assigned memory)")
	}
	return v, nil
}

func updateNow(_ *api.Request, u *update) (any, error) { return nil, u.runLocked() }

func (u *update) runLocked() error {
	return u.exclusively(u.vmid, func() error {
		v, err := u.load(u.actor)
		if err != nil {
			return err
		}
		return u.run(u.actor, v)
	})
}

func updateInTask(r *api.Request, u *update) (any, error) {
	// Release 8 waits for the flock before it answers, so there a timeout fails the request and not its task.
	if !r.Cluster.Version.AtLeast(9, 0) {
		if err := u.exclusively(u.vmid, func() error { return nil }); err != nil {
			return nil, err
		}
	}
	upid := u.locking("qmconfig", u.vmid, u.load, u.run)
	task := r.Cluster.Task(string(upid))
	finished, err := r.WaitFor(task.Done(), time.Duration(r.Params.Int("background_delay"))*time.Second)
	switch {
	case err != nil || !finished:
		return upid, err
	case task.Succeeded():
		return nil, nil
	}
	return nil, core.Errorf("failed to update VM %d: %s", u.vmid, task.ExitStatus)
}

// run stages the changes one by one, so that a failure leaves the earlier ones pending, and then applies them.
func (u *update) run(a actor, v vm) error {
	u.actor, u.bootOrder = a, v.current().BootOrder()
	u.logRequest()
	defer v.save()
	for _, key := range u.revert {
		if v.Config.Has(key) {
			u.set[key] = v.Config[key]
		} else if v.Pending.Has(key) {
			u.remove = append(u.remove, key)
		}
	}
	for _, key := range u.remove {
		if err := u.stageRemoval(v, key); err != nil {
			return err
		}
	}
	if err := eachKey(u.set, func(key, value string) error { return u.stage(v, key, value) }); err != nil {
		return err
	}
	if len(u.nulls) > 0 {
		return core.Errorf("unable to parse value of '%s' - got undefined value", u.nulls[0])
	}
	v.save()
	v.dropNeedlessPending()
	apply := u.applyPending
	if v.Running {
		apply = u.hotplug
	}
	if problems := apply(v); len(problems) > 0 {
		return core.BadParams(problems)
	}
	return nil
}

func (u *update) logRequest() {
	line := fmt.Sprintf("update VM %d:", u.vmid)
	for _, key := range qemuconf.Config(u.request).Keys() {
		switch key {
		case "node", "vmid", "digest", "background_delay", "import-working-storage":
		case "cipassword":
			line += " -cipassword <hidden>"
		default:
			line += " -" + key + " " + u.request[key]
		}
	}
	u.logf("%s", line)
}
