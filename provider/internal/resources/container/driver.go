package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cloudinit"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// driver is the container's side of a call.
type driver struct{ guest.NoExtras }

// An OCI image overwrites env and entrypoint at creation, a pool's grants do not cover tags until
// the container has joined, and protection would block its root-only mounts.
var setAfterCreate = []string{"env", "entrypoint", "tags", "protection", "description"}

// CreateParams passes on the plan, as Proxmox sets up the system from it while unpacking the template.
func (driver) CreateParams(j *guest.Job, plan *planner.Plan, params pve.Params) error {
	inputs := j.Request.Inputs
	for key, value := range plan.Writes {
		if !slices.Contains(setAfterCreate, key) && !j.IsRootOnly(plan, key) && !slices.Contains(plan.Attaches, table.Volume(key, value).ID) {
			params[key] = value
		}
	}
	// The default differs between Proxmox 8 and 9.
	params["unprivileged"] = inputs.Get("unprivileged") != false
	params["ostemplate"] = inputs.Text("osTemplate")
	if password := inputs.Text("password"); password != "" {
		params["password"] = password
	}
	keys, err := cloudinit.NormalizeSSHKeys(inputs.Texts("sshKeys"))
	if len(keys) > 0 {
		params["ssh-public-keys"] = strings.Join(keys, "\n") + "\n"
	}
	return err
}

// Refine fills in what Proxmox requires, and adds the environment.
func (driver) Refine(in planner.Input, plan *planner.Plan) {
	protected := propstr.Bool(in.Live["protection"]) && propstr.Bool(plan.Result(in.Live)["protection"])
	for _, key := range plan.Keys() {
		value := plan.Writes[key]
		family := settings.Family(key)
		switch {
		case (key == "memory" || key == "swap") && value == "":
			// Memory cannot be deleted, and a container without a swap key gets none.
			plan.Writes[key] = defaultMiB
			if in.Live[key] == defaultMiB {
				delete(plan.Writes, key)
			}
		case key == "entrypoint" && value == "" && isApplication(in.Live):
			plan.Note("entrypoint: Proxmox does not remember the image's own command, so the container will run /sbin/init; " +
				"if the image has none, declare its command")
		case value == "":
		case family == "net" && in.Live[key] == "":
			plan.Writes[key] = completeNIC(in, key, value)
		case family == "mp" && table.Parse(key, value)["mp"] == "" && !in.Now.Has("mounts", key, "path"):
			plan.Fail("mounts."+key+".path", "is needed, to say where the mount appears in the container")
		case family == "mp" && in.Live[key] == "" && protected:
			plan.Fail("protection", "Proxmox does not let %s be added to a protected container; set protection to false for this update", key)
		}
	}
	planEnvironment(in, plan)
}

const defaultMiB = "512"

// isApplication recognises what Proxmox makes of an OCI image that has a command of its own.
func isApplication(config guest.Config) bool {
	return config["entrypoint"] != "" && config["cmode"] == "console"
}

func completeNIC(in planner.Input, slot, value string) string {
	options := table.Parse(slot, value)
	options["name"] = cmp.Or(options["name"], defaultNICName(slot))
	// Proxmox does this only for the NICs that are there when the image is unpacked.
	if isApplication(in.Live) && !in.Now.Has("networks", slot, "hostManaged") && options["ip6"] != "auto" {
		options["host-managed"] = "1"
	}
	return options.Format("")
}

func defaultNICName(slot string) string { return "eth" + strings.TrimPrefix(slot, "net") }

// Check covers what a new container needs, bind mounts and the raw lines.
func (driver) Check(ctx context.Context, j *guest.Job, live guest.Config) error {
	noteNextStart(ctx, j)
	return errors.Join(checkOrigin(j, live), checkBindMounts(j, live), checkRawLines(ctx, j))
}

func checkOrigin(j *guest.Job, source guest.Config) error {
	in := j.Request.Inputs
	if j.Live != nil {
		return nil
	}
	var errs []error
	if !guest.IsCopy(in) && !in.Has("osTemplate") {
		errs = append(errs, errors.New("osTemplate: a new container needs either osTemplate or clone, or else restore"))
	}
	if !guest.IsCopy(in) && !in.Has("rootfs") {
		errs = append(errs, errors.New(`rootfs: a new container needs one, such as { storage: "local-lvm", size: "8G" }`))
	}
	if wanted, declared := in.Get("unprivileged").(bool); declared && source != nil && wanted != isUnprivileged(source) {
		errs = append(errs, fmt.Errorf("unprivileged: a clone cannot differ from its source, where it is %t; "+
			"leave it out, or use osTemplate", !wanted))
	}
	return errors.Join(errs...)
}

// noteNextStart warns of the changes that Proxmox records at once, although a running container does not follow them.
func noteNextStart(ctx context.Context, j *guest.Job) {
	r := j.Request
	var inputs []string
	if name := r.Inputs.Text("hostname"); name != "" && name != j.Name() && r.Manages("hostname") {
		inputs = append(inputs, "hostname")
	}
	for _, slot := range guest.Slots(j.Current, "net") {
		for _, option := range []string{"mtu", "trunks"} {
			if r.Inputs.Has("networks", slot) && r.Changed("networks", slot, option) {
				inputs = append(inputs, "networks."+slot+"."+option)
			}
		}
	}
	if j.Running && len(inputs) > 0 {
		pve.Report(ctx).Warn(fmt.Sprintf("%s follows these changes from its next start: %s", j, strings.Join(inputs, ", ")))
	}
}

// Preview checks what only a new container needs.
func (driver) Preview(_ context.Context, j *guest.Job, checks *preflight.Checker, node string, _ guest.Config) {
	r := j.Request
	if r.Changed("environment") && r.Inputs.Has("environment") {
		checks.Feature("environment", 9, 1)
	}
	for _, volume := range table.Volumes(j.Live) {
		path := lifecycle.Path{"mounts", volume.Key, "size"}
		if volume.Key == "rootfs" {
			path = path[1:]
		}
		if size, err := propstr.ParseSize(r.Inputs.Text(path...)); err == nil && size > volume.Size {
			j.Needs(checks, "grow "+volume.Key, "VM.Config.Options")
		}
	}
	if j.Live != nil || guest.IsCopy(r.Inputs) {
		return
	}
	template := r.Inputs.Text("osTemplate")
	storage := planner.Volume{ID: template}.Storage()
	checks.Storage(node, storage, "vztmpl")
	checks.File(node, template)
	checks.AnyPrivilege("/storage/"+storage, "read the OS template", "Datastore.Audit", "Datastore.AllocateSpace", "Datastore.Allocate")
	if strings.HasSuffix(template, ".tar") {
		checks.Feature("OCI images", 9, 1)
	}
	if version, known := checks.Version(); known && version.AtLeast(9, 0) && r.Inputs.Get("unprivileged") == false {
		checks.Privilege("/", "Sys.Modify", "create a privileged container")
	}
}

// Observe covers the inputs that are not plain config keys.
func (driver) Observe(ctx context.Context, j *guest.Job, seen lifecycle.Tree) error {
	if j.Request.Imported || seen.Has("unprivileged") {
		seen["unprivileged"] = isUnprivileged(j.Live)
	}
	return errors.Join(observeEnvironment(ctx, j, seen), observeRawLines(ctx, j, seen))
}

// Finish writes the raw lines.
func (driver) Finish(ctx context.Context, j *guest.Job) error { return convergeRawLines(ctx, j) }

// Interfaces is empty while the container is stopped.
func (driver) Interfaces(ctx context.Context, g *guest.Guest) ([]guest.Interface, error) {
	var interfaces []guest.Interface
	err := g.API.Get(ctx, g.Path("interfaces"), nil, &interfaces)
	return interfaces, err
}
