package vm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cloudinit"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/storage"
)

// The name ends in the instance id, so a new seed never overwrites the one that is attached.
var seedPattern = regexp.MustCompile(`:iso/pulumi-cloudinit-(\d+)-[0-9a-f]+\.iso$`)

const emptyDrive = "none,media=cdrom"

var errNoISOContent = errors.New("turn on the iso content type for one with a StorageContent resource or `pvesm set`")

// findSeed finds the ISO that the provider built.
func findSeed(config guest.Config) (slot, volumeID string) { return findSlot(config, seedPattern) }

// seedSlot also finds the drive while it is empty for a migration.
func (d *driver) seedSlot(config guest.Config) string {
	if fileOf(config[d.ejected]) == "none" {
		return d.ejected
	}
	slot, _ := findSeed(config)
	return slot
}

func declaredSeed(inputs lifecycle.Tree) cloudinit.Seed {
	declared := inputs.Sub("cloudInit")
	return cloudinit.Seed{
		User: declared.Text("user"), Password: declared.Text("password"), SSHKeys: declared.Texts("sshKeys"),
		UserData: declared.Text("userData"), VendorData: declared.Text("vendorData"), NetworkData: declared.Text("networkData"),
	}
}

// seedOf reads Proxmox's own cloud-init keys, so that inherited ones reach the guest too.
func (d *driver) seedOf(ctx context.Context, j *guest.Job) cloudinit.Seed {
	live, seed := j.Live, declaredSeed(j.Request.Inputs)
	seed.InstanceKey, seed.Hostname = d.instanceKey(j), cmp.Or(live["name"], fmt.Sprint("VM", j.VMID))
	seed.Windows = isWindows(live["ostype"])
	seed.User, seed.SSHKeys = live["ciuser"], slices.Sorted(slices.Values(storedKeys(live["sshkeys"])))
	seed.DNSServers, seed.SearchDomains = propstr.List(live["nameserver"]), propstr.List(live["searchdomain"])
	if upgrade, declared := j.Request.Inputs.Get("cloudInit", "upgrade").(bool); declared {
		seed.Upgrade = &upgrade
	} else if live["ciupgrade"] != "" {
		seed.Upgrade = new(propstr.Bool(live["ciupgrade"]))
	}
	static := false
	for _, nic := range d.NICs(live) {
		if o := addressesOf(live, nic.Slot); len(o) > 0 {
			seed.NICs = append(seed.NICs, cloudinit.NIC{Name: nic.Slot, MAC: nic.MAC, IPv4: o["ip"], Gateway4: o["gw"], IPv6: o["ip6"],
				Gateway6: o["gw6"]})
			static = static || nic.IPv4+nic.IPv6 != ""
		}
	}
	if static && (len(seed.DNSServers) == 0 || len(seed.SearchDomains) == 0) {
		useNodeDNS(ctx, j, &seed)
	}
	return seed
}

func (d *driver) instanceKey(j *guest.Job) string { return fmt.Sprint(j.VMID, d.Fingerprint(j.Live)) }

func isWindows(osType string) bool { return strings.HasPrefix(osType, "w") }

// useNodeDNS is Proxmox's own fallback for a guest with a static address.
func useNodeDNS(ctx context.Context, j *guest.Job, seed *cloudinit.Seed) {
	node := j.Node
	query := pve.Query[pve.Values]{
		Key: "DNS of " + node, MaxAge: time.Minute,
		Read: func(ctx context.Context) (dns pve.Values, err error) {
			err = j.API.Get(ctx, pve.Path("nodes", node, "dns"), nil, &dns)
			return dns, err
		},
	}
	dns, err := query.Get(ctx, j.API)
	seed.DefaultSearchDomains = propstr.List(dns["search"])
	if len(seed.DNSServers) > 0 {
		return
	}
	if err != nil {
		pve.Report(ctx).Warn(fmt.Sprintf("the guest gets no DNS server, as the node's could not be read; declare cloudInit.dnsServers: %v", err))
	}
	seed.DNSServers = propstr.List(dns["dns1"] + " " + dns["dns2"] + " " + dns["dns3"])
}

// sharedISOStorage returns a shared storage for the seed of a VM whose disks are all shared, or "". A snapshot
// that names a local ISO would keep such a VM from migrating.
func sharedISOStorage(ctx context.Context, j *guest.Job, config guest.Config, candidates []pve.Storage) string {
	volumes := table.Volumes(config)
	if len(volumes) == 0 || slices.ContainsFunc(volumes, func(v planner.Volume) bool { return !j.Storage(ctx, v.Storage()).Shared }) {
		return ""
	}
	for _, s := range candidates {
		if !s.Shared {
			continue
		}
		mayUpload, _ := j.Holds(ctx, "/storage/"+s.ID, "Datastore.AllocateTemplate")
		mayDelete, _ := j.Holds(ctx, "/storage/"+s.ID, "Datastore.Allocate")
		if mayUpload && mayDelete {
			return s.ID
		}
	}
	return ""
}

func isoStorage(ctx context.Context, j *guest.Job, node string, live guest.Config) (string, error) {
	needsShared := j.Request.Inputs.Has("ha")
	if id := j.Request.Inputs.Text("cloudInit", "isoStorage"); id != "" {
		if s := j.Storage(ctx, id); needsShared && s.ID != "" && !s.Shared {
			return "", fmt.Errorf("cloudInit.isoStorage: HA could not start the VM on another node with its cloud-init ISO on %s; "+
				"choose a shared storage", id)
		}
		return id, nil
	}
	storages, err := j.Storages(ctx)
	if err != nil {
		return "", err
	}
	slot, _ := findSeed(live)
	inUse := table.Volume(slot, live[slot]).Storage()
	usable := slices.DeleteFunc(slices.Clone(storages), func(s pve.Storage) bool {
		return s.Disabled || node != "" && !s.On(node) || needsShared && !s.Shared || s.Path == "" && !s.Holds("iso")
	})
	holdISOs := slices.DeleteFunc(slices.Clone(usable), func(s pve.Storage) bool { return !s.Holds("iso") })
	// An update that has nothing to do with the ISO leaves it where it is.
	r, shared := j.Request, ""
	if inUse == "" || !j.Storage(ctx, inUse).Shared && (r.Changed("cloudInit") || r.Changed("disks") || r.Changed("node")) {
		shared = sharedISOStorage(ctx, j, live, holdISOs)
	}
	for _, preferred := range []string{shared, inUse, "local"} {
		if slices.ContainsFunc(holdISOs, func(s pve.Storage) bool { return s.ID == preferred }) {
			return preferred, nil
		}
	}
	if len(holdISOs) > 0 {
		return holdISOs[0].ID, nil
	}
	what := "the cloud-init ISO needs a storage"
	if needsShared {
		what = "an HA guest's cloud-init ISO needs a shared storage"
	}
	if len(usable) > 0 {
		return "", fmt.Errorf("cloudInit.isoStorage: %s that holds ISOs, and none does; %w", what, errNoISOContent)
	}
	return "", fmt.Errorf("cloudInit.isoStorage: %s that holds ISOs, and %s can see none; "+
		"add one, or use cloudInit's other fields in place of inline text", what, j.API.Identity())
}

// attachSeed uploads and inserts the ISO, unless the one in the drive has the same data and is still there.
func (d *driver) attachSeed(ctx context.Context, j *guest.Job) error {
	target, err := isoStorage(ctx, j, j.Node, j.Live)
	if err != nil {
		return err
	}
	seed := d.seedOf(ctx, j)
	ending := seed.ID() + ".iso"
	name, hadSeed := d.seedPrefix(j)+ending, len(d.isos) > 0
	_, attached := findSeed(j.Live)
	// Release 0.1.0 named a seed without its VM's mark.
	if attached == fmt.Sprintf("%s:iso/pulumi-cloudinit-%d-%s", target, j.VMID, ending) {
		name = path.Base(attached)
	}
	volumeID := target + ":iso/" + name
	isNew := !strings.HasSuffix(cmp.Or(attached, d.lastRecorded()), ending)
	if d.isOwnSeed(j, attached) {
		d.record(ctx, j, attached)
	}
	// Recorded first, so that even an upload whose answer is lost gets removed.
	d.record(ctx, j, volumeID)
	if attached != volumeID || isSeedMissing(ctx, j, volumeID) {
		image, err := seed.ISO()
		if err != nil {
			return err
		}
		if _, err := storage.UploadISO(ctx, j.API, j.Node, target, name, image); err != nil {
			return err
		}
		j.Deferred = j.Running && isNew
	}
	// Proxmox frees a running VM's own drive when it is emptied, but not when another medium replaces it.
	if slot, _ := findDrive(j.Live); slot != "" && j.Running && attached == "" {
		d.ejected = slot
		if err := detachDrives(ctx, j, guest.Config{slot: emptyDrive}); err != nil {
			return err
		}
	}
	return j.ApplyPlan(ctx, func(in planner.Input) *planner.Plan { return d.planSeed(in, volumeID, hadSeed) })
}

// planSeed puts the seed in place of Proxmox's drive, since cloud-init would read only one of the two.
func (d *driver) planSeed(in planner.Input, volumeID string, mayBeEjected bool) *planner.Plan {
	plan := planner.NewPlan()
	driveSlot, _ := findDrive(in.Live)
	slot := d.seedSlot(in.Live)
	attached := fileOf(in.Live[slot])
	if driveSlot != "" {
		plan.Writes[driveSlot] = ""
	}
	slot = cmp.Or(slot, driveSlot)
	if slot == "" {
		slot = slotForSeed(in, mayBeEjected)
	}
	if slot == "" {
		plan.Fail("cloudInit.slot", "is needed and must be free, to attach the cloud-init ISO")
	} else if attached != volumeID {
		plan.Writes[slot] = volumeID + ",media=cdrom"
	}
	// A run that was killed between a write to the drive and keepBoot's repair has left this pending.
	if order := in.Current["boot"]; in.Live["boot"] == order+";"+slot && !slices.Contains(in.Now.Texts("bootOrder"), slot) {
		plan.Writes["boot"] = order
	}
	keepBoot(in.Live, plan)
	return plan
}

func slotForSeed(in planner.Input, mayBeEjected bool) string {
	// Kernels built for clouds often lack IDE drivers, and Windows lacks virtio's.
	preferred := in.Now.Text("cloudInit", "slot")
	if preferred == "" && strings.HasPrefix(in.Live["scsihw"], "virtio") && !isWindows(in.Live["ostype"]) {
		preferred = "scsi30"
	}
	for _, slot := range append([]string{preferred}, slices.Sorted(maps.Keys(in.Live))...) {
		if mayBeEjected && isDrive(slot) && fileOf(in.Live[slot]) == "none" && !in.Now.Has("cdroms", slot) {
			return slot
		}
	}
	return freeSlot(in.Live, preferred)
}
