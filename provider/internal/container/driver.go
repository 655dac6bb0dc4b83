package container

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cloudinit"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// driver is the container's side of a call.
type driver struct{ guest.NoExtras }

// An OCI image overwrites env and entrypoint at creation, a pool's grants do not cover tags until
// the container has joined, and protection would block its root-only mounts.
var setAfterBirth = []string{"env", "entrypoint", "tags", "protection", "description"}

// Birth passes on the plan, as Proxmox sets up the system from it while unpacking the template.
func (driver) Birth(j *guest.Job, plan *planner.Plan, params pve.Params) error {
	inputs := j.Request.Inputs
	for key, value := range plan.Writes {
		if !slices.Contains(setAfterBirth, key) && !j.IsRootOnly(plan, key) && !slices.Contains(plan.Attaches, table.Volume(key, value).ID) {
			params[key] = value
		}
	}
	// The default differs between Proxmox 8 and 9.
	params["ostemplate"], params["unprivileged"] = inputs.Text("osTemplate"), inputs.Get("unprivileged") != false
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
	for key, value := range plan.Writes {
		options := table.Parse(key, value)
		switch family := planner.Family(key); {
		case key == "memory" && value == "":
			// It cannot be deleted, only put back to its default.
			if plan.Writes[key] = "512"; in.Live[key] == "512" {
				delete(plan.Writes, key)
			}
		case family == "net" && value != "" && options["name"] == "":
			plan.Writes[key] = "name=eth" + strings.TrimPrefix(key, "net") + "," + value
		case family == "mp" && value != "" && options["mp"] == "" && !in.Now.Has("mounts", key, "path"):
			plan.Fail("mounts."+key+".path", "is needed, to say where the mount appears in the container")
		}
	}
	planEnvironment(in, plan)
}

// Check covers what a new container needs, and the raw lines.
func (driver) Check(ctx context.Context, j *guest.Job, live guest.Config) error {
	in := j.Request.Inputs
	var errs []error
	if j.Live == nil && !in.Has("clone") {
		if !in.Has("osTemplate") {
			errs = append(errs, errors.New("osTemplate: a new container needs either osTemplate or clone"))
		}
		if !in.Has("rootfs") {
			errs = append(errs, errors.New(`rootfs: a new container needs one, such as { storage: "local-lvm", size: "8G" }`))
		}
	}
	if wanted, declared := in.Get("unprivileged").(bool); declared && j.Live == nil && live != nil && wanted != isUnprivileged(live) {
		errs = append(errs, fmt.Errorf("unprivileged: a clone cannot differ from its source, where it is %t; leave it out, or use osTemplate", !wanted))
	}
	return errors.Join(append(errs, checkRawLines(ctx, j))...)
}

// Preview checks what only a new container needs.
func (driver) Preview(_ context.Context, j *guest.Job, checks *preflight.Checker, node string, _ guest.Config) {
	r := j.Request
	if r.Changed("environment") && r.Inputs.Has("environment") {
		checks.Feature("environment", 9, 1)
	}
	if j.Live != nil || r.Inputs.Has("clone") {
		return
	}
	template := r.Inputs.Text("osTemplate")
	checks.Storage(node, planner.Volume{ID: template}.Storage(), "vztmpl")
	if strings.HasSuffix(template, ".tar") {
		checks.Feature("OCI images", 9, 1)
	}
	if version, known := checks.Version(); known && version.AtLeast(9, 0) && r.Inputs.Get("unprivileged") == false {
		checks.Privilege("/", "Sys.Modify", "create a privileged container")
	}
}

// Observe covers the inputs that are no plain config keys.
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
