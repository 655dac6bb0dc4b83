package qemu

import (
	"cmp"
	"maps"
	"time"

	"github.com/google/uuid"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/qemuconf"
)

// Creating and cloning wait less for a VM's flock than other calls do.
const (
	claimWait = 5 * time.Second
	briefWait = time.Second
)

func createRoutes(r *api.Router, config params.Schema) {
	controls := params.Schema{
		"vmid": otherVMID.Required(), "pool": poolID, "start": flag, "storage": storageID, "bwlimit": natural,
		"archive": text.MaxLen(255), "force": flag.Requires("archive"), "unique": flag.Requires("archive"),
		"live-restore": flag, "import-working-storage": storageID,
	}
	if r.Version.AtLeast(9, 1) {
		controls["ha-managed"] = flag
	}
	r.Add("POST /nodes/{node}/qemu", api.Route{
		Params: config.With(controls), Extra: handWrittenSpecs(config),
		Handle: func(r *api.Request) (any, error) { return create(r, controls) },
	})
}

func create(r *api.Request, controls params.Schema) (any, error) {
	config, err := takeConfig(r, controls)
	if err != nil {
		return nil, err
	}
	g := authorizer{inRequest(r), r.VMID(), r.Params["pool"], r.Params["import-working-storage"]}
	err = first(
		func() error { return g.mayCreate(r.Params) },
		func() error { return eachKey(config, g.storage) },
		func() error { return eachKey(config, g.key) },
		func() error {
			return eachKey(config, func(key, value string) error { return g.device("set", key, value) })
		},
		func() error { return eachKey(config, g.bridgeAccess) },
		func() error { return g.rewriteDevices(config) })
	if err != nil {
		return nil, err
	}
	if r.Params.Has("archive") {
		return g.restore(config, r.Params)
	}
	v, err := g.claim(g.vmid)
	if err != nil {
		return nil, core.Errorf("unable to create VM %d - %v", g.vmid, err)
	}
	return g.fork("qmcreate", v.VMID, func(a actor) error { return a.finishCreating(v, config, r.Params) }), nil
}

func (g authorizer) mayCreate(request params.Values) error {
	if err := g.RequirePool(g.pool); err != nil {
		return err
	}
	for _, extra := range []struct {
		wanted bool
		denial error
	}{
		{request.Has("storage"), g.needSpace(request["storage"])},
		{request.Bool("ha-managed"), g.Require("/", "Sys.Console")},
		{request.Bool("start") && g.Cluster.Version.AtLeast(9, 1), g.need("VM.PowerMgmt")},
		{g.need("VM.Allocate") != nil && !g.MayOverwrite(core.QEMU, g.vmid, request.Bool("force")), core.Forbidden("")},
	} {
		if extra.wanted && extra.denial != nil {
			return extra.denial
		}
	}
	return nil
}

// claim reserves a VMID with a configuration that holds only a lock.
func (a actor) claim(vmid int) (v vm, err error) {
	err = a.holding(vmid, core.Exclusive, claimWait, func() error {
		g, err := a.Cluster.AddGuest(core.QEMU, vmid, a.Node.Name)
		if err == nil {
			g.Config["lock"] = "create"
			v = asVM(g)
		}
		return err
	})
	return v, err
}

func (a actor) finishCreating(v vm, config qemuconf.Config, request params.Values) error {
	err := a.holding(v.VMID, core.Exclusive, briefWait, func() error {
		maker := &diskMaker{actor: a, vmid: v.VMID, template: config.IsTemplate()}
		if err := maker.populate(config); err != nil {
			maker.rollBack()
			return core.Errorf("unable to create VM %d - %v", v.VMID, asLogged(err))
		}
		v.Config = params.Values(config)
		v.save()
		a.updateAddresses(v)
		return nil
	})
	if err != nil {
		delete(a.Cluster.Guests, v.VMID)
		return err
	}
	a.commission(v, request)
	return nil
}

// commission puts a new or restored VM into its pool and under HA, and starts it, as far as the request says.
func (a actor) commission(v vm, request params.Values) {
	a.Cluster.JoinPool(v.VMID, request["pool"])
	if request.Bool("ha-managed") {
		a.logf("Add as HA resource")
		state := "stopped"
		if request.Bool("start") {
			state = "started"
		}
		a.Cluster.AddToHA(v.Guest, state)
	}
	if request.Bool("start") {
		a.logf("Execute autostart")
		a.requestStart(v.VMID, false)
	}
}

// populate makes a new VM's disks and fills in the keys that the server generates.
func (m *diskMaker) populate(config qemuconf.Config) error {
	if err := m.work(1); err != nil {
		return err
	}
	made := qemuconf.Config{}
	for _, wanted := range config.Drives() {
		drive, err := m.attach(wanted, made)
		if err != nil {
			return err
		}
		made[drive.Slot] = drive.String()
	}
	maps.Copy(config, made)
	config["meta"] = creationMeta(m.Cluster.Version)
	config["boot"] = cmp.Or(config["boot"], qemuconf.FormatBootOrder(config.DefaultBootOrder()))
	config["smbios1"] = cmp.Or(config["smbios1"], "uuid="+uuid.NewString())
	if cmp.Or(config["vmgenid"], "1") == "1" && config["arch"] != "aarch64" {
		config["vmgenid"] = uuid.NewString()
	}
	if machine, _ := m.pinnedMachine(config["machine"], config["ostype"]); machine != "" {
		options := qemuconf.Split(machine, "type")
		config["machine"] = options.Join(options["type"], "type")
	}
	if config.Has("tags") && m.Cluster.Version.AtLeast(9, 0) {
		if err := m.RequireTags(m.vmid, "", config["tags"]); err != nil {
			return err
		}
		config["tags"] = m.Cluster.NormalizeTags(config["tags"])
	}
	return eachKey(config, checkStorable)
}
