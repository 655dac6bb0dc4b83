package lxcapi

import (
	"cmp"
	"maps"
	"path"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

const (
	defaultMemoryMiB = 512
	defaultRootGiB   = "4"
)

func createParams(version core.Version) params.Schema {
	schema := params.Schema{
		"vmid": guestID.Required(), "ostemplate": params.String().MaxLen(255).Required(),
		"password": params.String().MinLen(5), "ssh-public-keys": params.String(),
		"storage": storageID, "pool": params.Format(params.PoolID), "bwlimit": bandwidth,
		"start": params.Bool(), "force": params.Bool(), "ignore-unpack-errors": params.Bool(),
		"restore": params.Bool(), "unique": params.Bool().Requires("restore"),
	}
	if version.AtLeast(9, 1) {
		schema["ha-managed"] = params.Bool()
	}
	return schema
}

// creation is a create request, taken apart.
type creation struct {
	*api.Request
	unprivileged bool
	// settings holds the request's configuration keys, and disks those among them that are mounts.
	settings, disks params.Values
}

func create(r *api.Request) (any, error) {
	c := creation{Request: r, settings: maps.Clone(r.Params), disks: params.Values{}}
	maps.DeleteFunc(c.settings, func(key, _ string) bool { _, isKey := keysOf9[key]; return !isKey || key == "unprivileged" })
	c.unprivileged = r.Params.BoolOr("unprivileged", r.Cluster.Version.AtLeast(9, 0))
	if r.Params.Bool("restore") {
		return c.restore()
	}
	if err := c.authorize(); err != nil {
		return nil, err
	}
	if err := c.takeDisks(); err != nil {
		return nil, err
	}
	draft := &core.Guest{VMID: r.VMID(), Node: r.Node.Name, Config: params.Values{}, Pending: params.Values{}}
	if err := queue(r.Proc, draft, c.settings, nil, nil); err != nil {
		return nil, err
	}
	applyPending(r.Proc, draft, sortedKeys(c.settings))
	g, err := r.Cluster.AddGuest(core.LXC, r.VMID(), r.Node.Name)
	if err != nil {
		return nil, err
	}
	g.Config["lock"] = "create"
	return r.Fork("vzcreate", g.ID(), func(t *core.Task) error { return c.run(t, g, draft) }), nil
}

func (c creation) authorize() error {
	vmid, pool := c.VMID(), c.Params["pool"]
	switch {
	case !c.unprivileged && c.Cluster.Version.AtLeast(9, 0) && !c.Can("/", "Sys.Modify"):
		return c.Require("/", "Sys.Modify")
	case c.Params.Bool("ha-managed") && !c.Can("/", "Sys.Console"):
		return c.Require("/", "Sys.Console")
	}
	if err := firstOf(c.Cluster.CheckUnused(vmid), checkPublicKeys(c.Params["ssh-public-keys"]), c.RequirePool(pool)); err != nil {
		return err
	}
	if !c.Can(acl.GuestPath(vmid), "VM.Allocate") && (pool == "" || !c.Can("/pool/"+pool, "VM.Allocate")) {
		return core.Forbidden("")
	}
	allowed := access{Proc: c.Proc, vmid: vmid, pool: pool, unprivileged: c.unprivileged}
	return firstOf(allowed.require(c.settings), c.RequireContent(vmid, c.Params["ostemplate"], "vztmpl"))
}

func checkPublicKeys(text string) error {
	for line := range strings.Lines(text) {
		if _, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line)); err != nil && strings.TrimSpace(line) != "" {
			return core.Errorf("SSH public key validation error")
		}
	}
	return nil
}

// takeDisks moves the mounts out of the settings and checks their storages.
func (c creation) takeDisks() error {
	fallback := c.Params.Or("storage", "local")
	for _, key := range slots(c.settings, "rootfs", "mp", "unused") {
		value := c.settings.Take(key)
		if _, _, bareSize := newDisk(fallback + ":" + value); bareSize {
			value = fallback + ":" + value
		}
		if isMount(key) {
			c.disks[key] = value
		}
	}
	if len(c.disks) == 0 {
		c.disks["rootfs"] = fallback + ":" + defaultRootGiB
	}
	if !c.disks.Has("rootfs") {
		return core.Errorf("mount points configured, but 'rootfs' not set - aborting")
	}
	return c.checkDiskStorages()
}

func (c creation) checkDiskStorages() error {
	for _, key := range mounts(c.disks) {
		source := sourceOf(c.disks, key)
		if mountType(source) != volumeMount {
			continue
		}
		storage, err := storageOf(c.Cluster, c.Node.Name, source)
		if err != nil {
			return err
		}
		if !storage.Holds("rootdir") {
			return core.BadParam("storage", "storage '%s' does not support container directories", storage.ID)
		}
		if err := c.Require("/storage/"+storage.ID, "Datastore.AllocateSpace"); err != nil {
			return err
		}
	}
	return nil
}

func (c creation) run(t *core.Task, g, draft *core.Guest) error {
	if err := locked(t.Proc, g.VMID, func(*core.Guest) error { return c.build(t, draft) }); err != nil {
		delete(t.Cluster.Guests, g.VMID)
		return core.Errorf("unable to create CT %d - %v", g.VMID, err)
	}
	g.Config, g.RawLines = draft.Config, draft.RawLines
	if err := t.Cluster.SDN.UpdateAddresses(g); err != nil {
		t.Logf("%v", err)
	}
	return c.commission(t, g)
}

// commission puts a new or restored container into its pool and under HA, and starts it, as far as the request says.
func (c creation) commission(t *core.Task, g *core.Guest) error {
	t.Cluster.JoinPool(g.VMID, c.Params["pool"])
	state := "stopped"
	if c.Params.Bool("start") {
		state = "started"
		if err := locked(t.Proc, g.VMID, func(g *core.Guest) error { return start(t, g, false) }); err != nil {
			return err
		}
	}
	if c.Params.Bool("ha-managed") {
		t.Logf("Add as HA resource")
		t.Cluster.AddToHA(g, state)
	}
	return nil
}

// build makes the volumes and unpacks the template. On failure it leaves no volume behind.
func (c creation) build(t *core.Task, draft *core.Guest) (err error) {
	var made []*core.Volume
	defer func() {
		if err != nil {
			freeAll(t, made)
		}
	}()
	for _, key := range mounts(c.disks) {
		volume, value, err := allocateMount(t.Proc, draft.VMID, key, c.disks[key])
		if err != nil {
			return err
		}
		draft.Config[key] = value
		if volume != nil {
			made = append(made, volume)
			logFormatting(t, volume)
		}
	}
	for _, key := range mounts(draft.Config) {
		if err := checkMountable(t.Cluster, draft.Node, sourceOf(draft.Config, key)); err != nil {
			t.Logf("mounting container failed")
			return err
		}
	}
	template, err := t.Cluster.Volume(draft.Node, c.Params["ostemplate"])
	if err != nil {
		return err
	}
	t.Logf("extracting archive '%s'", template.Path())
	if err := t.Work(); err != nil {
		return err
	}
	c.install(t, draft, template)
	return nil
}

func (c creation) install(t *core.Task, g *core.Guest, template *core.Volume) {
	config, isApplication := g.Config, template.Meta["oci"] != "" && t.Cluster.Version.AtLeast(9, 1)
	if isApplication {
		adoptImageSettings(t, g)
	}
	if found := detectOS(cmp.Or(template.Meta["oci"], path.Base(template.Name))); config["ostype"] != "unmanaged" {
		if config.Or("ostype", found) != found {
			t.Logf("got unexpected ostype (%s != %s)", found, config["ostype"])
		}
		config["ostype"] = found
	}
	if !config.Has("arch") {
		config["arch"] = "amd64"
		t.Logf("Detected container architecture: amd64")
	}
	config["hostname"] = config.Or("hostname", "CT"+g.ID())
	for _, key := range []string{"memory", "swap"} {
		config[key] = config.Or(key, strconv.Itoa(defaultMemoryMiB))
	}
	if c.unprivileged {
		config["unprivileged"] = "1"
	}
	if root := rootOf(t.Cluster, g); root != nil {
		root.Meta[metaTemplate], root.Meta[metaPassword], root.Meta[metaKeys] = template.ID(), c.Params["password"], c.Params["ssh-public-keys"]
		// Neither an application image nor the recorded preset's tiny template sets up its own network.
		if isApplication || template.Meta["image"] == "tiny.tar.gz" {
			root.Meta[metaNoNetwork] = "true"
		}
	}
}

// adoptImageSettings gives the container what an OCI image says about itself, over what the request said.
func adoptImageSettings(t *core.Task, g *core.Guest) {
	t.Logf("Detected OCI archive")
	g.Config["entrypoint"], g.Config["cmode"] = "/docker-entrypoint.sh serve", "console"
	g.Config["env"] = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin\x00APP_VERSION=1.0"
	g.RawLines = [][2]string{{"lxc.init.cwd", "/"}, {"lxc.signal.halt", "SIGTERM"}}
	for _, key := range slots(g.Config, "net") {
		if nic := options(key, g.Config[key]); !nic.Has("host-managed") {
			t.Logf("Auto-Enabling host-managed network for network device %s.", key)
			nic["host-managed"] = "1"
			g.Config[key] = printOptions(key, nic)
		}
	}
}

// detectOS goes by the template's name, having no files to look at.
func detectOS(name string) string {
	for _, system := range strings.Fields("ubuntu alpine devuan fedora opensuse archlinux gentoo nixos centos") {
		if strings.Contains(name, system) {
			return system
		}
	}
	if strings.Contains(name, "rocky") || strings.Contains(name, "alma") {
		return "centos"
	}
	return "debian"
}
