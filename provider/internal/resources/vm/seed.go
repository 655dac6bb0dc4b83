package vm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cloudinit"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/storage"
)

// The name holds the instance id, so a new seed never overwrites the one that is attached.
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
	seed.InstanceKey, seed.Hostname = fmt.Sprint(j.VMID, d.Fingerprint(live)), cmp.Or(live["name"], fmt.Sprint("VM", j.VMID))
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
	if static && len(seed.DNSServers) == 0 {
		seed.DNSServers = nodeDNS(ctx, j)
	}
	return seed
}

// nodeDNS is Proxmox's own fallback for a guest with a static address.
func nodeDNS(ctx context.Context, j *guest.Job) []string {
	var dns pve.Values
	if err := j.API.Get(ctx, pve.Path("nodes", j.Node, "dns"), nil, &dns); err != nil {
		pve.Report(ctx).Warn(fmt.Sprintf("the guest gets no DNS server, as the node's could not be read; declare cloudInit.dnsServers: %v", err))
	}
	return propstr.List(dns["dns1"] + " " + dns["dns2"] + " " + dns["dns3"])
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
	storages, err := j.API.Storages(ctx)
	if err != nil {
		return "", err
	}
	slot, _ := findSeed(live)
	inUse := table.Volume(slot, live[slot]).Storage()
	usable := slices.DeleteFunc(slices.Clone(storages), func(s pve.Storage) bool {
		return s.Disabled || node != "" && !s.On(node) || needsShared && !s.Shared || s.Path == "" && !s.Holds("iso")
	})
	holdISOs := slices.DeleteFunc(slices.Clone(usable), func(s pve.Storage) bool { return !s.Holds("iso") })
	for _, preferred := range []string{inUse, "local"} {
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

// attachSeed uploads and inserts the ISO, unless the one in the drive has the same data.
func (d *driver) attachSeed(ctx context.Context, j *guest.Job) error {
	target, err := isoStorage(ctx, j, j.Node, j.Live)
	if err != nil {
		return err
	}
	seed := d.seedOf(ctx, j)
	name := fmt.Sprintf("pulumi-cloudinit-%d-%s.iso", j.VMID, seed.ID())
	volumeID, hadSeed := target+":iso/"+name, len(d.isos) > 0
	_, attached := findSeed(j.Live)
	isNew := !slices.ContainsFunc(d.isos, func(entry string) bool { return strings.HasSuffix(entry, name) })
	// Recorded first, so that even an upload whose answer is lost gets removed.
	d.record(ctx, j, volumeID)
	if attached != volumeID {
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

// record notes a seed on the VM's node for later removal.
func (d *driver) record(ctx context.Context, j *guest.Job, volumeID string) {
	if !slices.ContainsFunc(d.isos, func(entry string) bool {
		node, id := seedLocation(ctx, j, entry)
		return node == j.Node && id == volumeID
	}) {
		d.isos = append(slices.Clip(d.isos), j.Node+"/"+volumeID)
	}
}

// seedLocation parses a recorded seed. One on shared storage counts as being on the VM's node.
func seedLocation(ctx context.Context, j *guest.Job, entry string) (node, volumeID string) {
	node, volumeID, _ = strings.Cut(entry, "/")
	if j.Storage(ctx, planner.Volume{ID: volumeID}.Storage()).Shared {
		node = j.Node
	}
	return node, volumeID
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
	if preferred == "" && strings.HasPrefix(in.Live["scsihw"], "virtio") && !strings.HasPrefix(in.Live["ostype"], "w") {
		preferred = "scsi30"
	}
	for _, slot := range append([]string{preferred}, slices.Sorted(maps.Keys(in.Live))...) {
		if mayBeEjected && isDrive(slot) && fileOf(in.Live[slot]) == "none" && !in.Now.Has("cdroms", slot) {
			return slot
		}
	}
	return freeSlot(in.Live, preferred)
}

// PrepareDestroy removes the seeds while the VM still exists. Afterwards, a failure and a refresh would lose track of them.
func (d *driver) PrepareDestroy(ctx context.Context, j *guest.Job) error {
	slot, attached := findSeed(j.Live)
	if slot == "" || seedPattern.FindStringSubmatch(attached)[1] != strconv.Itoa(j.VMID) {
		return nil
	}
	d.record(ctx, j, attached)
	if err := detachDrives(ctx, j, guest.Config{slot: ""}); err != nil && !pve.IsForbidden(err) {
		return err
	}
	return d.CleanUp(ctx, j)
}

// CleanUp deletes the seeds that are no longer in the VM's drive.
func (d *driver) CleanUp(ctx context.Context, j *guest.Job) error {
	_, attached := findSeed(j.Live)
	_, inEffect := findSeed(j.Current)
	var errs []error
	d.isos = slices.DeleteFunc(slices.Clone(d.isos), func(entry string) bool {
		node, volumeID := seedLocation(ctx, j, entry)
		if node == j.Node && (volumeID == attached || volumeID == inEffect) {
			return false
		}
		err := storage.DeleteVolume(ctx, j.API, node, volumeID)
		if pve.IsForbidden(err) || node != j.Node && j.IsNodeDown(ctx, err) {
			pve.Report(ctx).Warn(fmt.Sprintf("%s on node %s is no longer needed, but could not be deleted: %v", volumeID, node, err))
			return false
		}
		errs = append(errs, err)
		return err == nil
	})
	return errors.Join(errs...)
}

// Leftovers names the seeds.
func (d *driver) Leftovers() []string { return d.isos }
