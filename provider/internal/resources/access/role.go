package access

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/entry"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// Role is a named set of privileges.
type Role struct {
	lifecycle.Base[RoleArgs, RoleState]
}

// RoleArgs are the inputs of a Role.
type RoleArgs struct {
	Name       string   `pulumi:"name"`
	Privileges []string `pulumi:"privileges"`
}

// RoleState are the outputs of a Role.
type RoleState struct{ RoleArgs }

// Annotate describes the resource.
func (r *Role) Annotate(a infer.Annotator) {
	a.Describe(r, "A custom role: a set of privileges that an `Acl` grants. Import it by name.")
}

// Annotate describes the inputs.
func (r *RoleArgs) Annotate(a infer.Annotator) {
	a.Describe(&r.Name, "The role's name, which cannot start with `PVE`. Changing it replaces the role.")
	a.Describe(&r.Privileges, "Exactly the privileges that the role holds, such as `VM.Audit`. "+
		"Asking the guest agent takes `VM.GuestAgent.Audit` on Proxmox VE 9 and `VM.Monitor` on 8.")
}

var privilegeName = regexp.MustCompile(`^[A-Za-z]+(\.[A-Za-z]+)+$`)

func isBuiltIn(role string) bool {
	return strings.HasPrefix(strings.ToUpper(role), "PVE") || role == "Administrator" || role == "NoAccess"
}

func builtInError(role string) error {
	return fmt.Errorf("the name %q is reserved for built-in roles; choose another, or name a built-in role directly in an Acl", role)
}

// Validate checks the inputs.
func (*Role) Validate(v *lifecycle.Validation, args RoleArgs) {
	validatePlainName(v, "name")
	if isBuiltIn(args.Name) {
		v.Fail("name", "%v", builtInError(args.Name))
	}
	for _, privilege := range args.Privileges {
		if v.Inputs.Known("privileges") && !privilegeName.MatchString(privilege) {
			v.Fail("privileges", "%q is not a privilege; list one per item, such as VM.Audit", privilege)
		}
	}
}

// Compare replaces the role for another name.
func (*Role) Compare(d *lifecycle.Diff, _ RoleState, _ RoleArgs) {
	d.Same("privileges", lifecycle.SameSet)
	entry.Identify(d, "name")
}

func rolePath(name string) string { return pve.Path("access", "roles", name) }

func roleEntry(api *pve.Client, name string) entry.Entry {
	return at(api, "role", "Role", name, rolePath(name))
}

// checkPrivileges compares with the Administrator role, which holds every privilege that the cluster knows.
func checkPrivileges(ctx context.Context, api *pve.Client, privileges []string) (problems error) {
	var known pve.Values
	if api.Get(ctx, rolePath("Administrator"), nil, &known) != nil {
		return nil
	}
	for _, privilege := range privileges {
		if _, exists := known[privilege]; !exists && privilege != "" {
			problems = errors.Join(problems, fmt.Errorf("this cluster has no privilege %s: %s", privilege, privilegeAdvice(privilege, known)))
		}
	}
	return problems
}

func privilegeAdvice(privilege string, known pve.Values) string {
	_, hasMonitor := known["VM.Monitor"]
	switch {
	case privilege == "VM.Monitor":
		return "Proxmox VE 9 removed it; use VM.GuestAgent.Audit to read addresses from the guest agent"
	case hasMonitor && strings.HasPrefix(privilege, "VM.GuestAgent."):
		return "it is new in Proxmox VE 9; on 8 use VM.Monitor, which also allows running commands in guests"
	}
	area, _, _ := strings.Cut(strings.ToLower(privilege), ".")
	all := slices.Sorted(maps.Keys(known))
	if near := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return !strings.HasPrefix(strings.ToLower(name), area+".") }); len(near) > 0 {
		all = near
	}
	return "it has " + strings.Join(all, ", ")
}

func (r RoleArgs) apply(ctx context.Context, preview bool) error {
	c, err := cluster.From(ctx)
	if err != nil {
		return err
	}
	role := roleEntry(c.API, r.Name)
	if preview {
		return previewGrant(ctx, c, role, func(check *preflight.Checker) {
			check.Privilege("/access", "Sys.Modify", "manage roles")
			if !check.Enabled() {
				return
			}
			if err := checkPrivileges(ctx, c.API, r.Privileges); err != nil {
				check.Fail("%v", err)
			}
		})
	}
	changes := entry.NewChanges(ctx)
	changes.Set("privileges", "privs", strings.Join(r.Privileges, ","))
	create := pve.Call{Method: "POST", Path: "/access/roles", Params: changes.With(pve.Params{"roleid": r.Name})}
	err = role.Apply(ctx, c.API, create, rolePath(r.Name), changes.Params)
	if pve.Mentions(err, "invalid privilege") {
		return errors.Join(err, checkPrivileges(ctx, c.API, r.Privileges))
	}
	return err
}

// Create makes the role.
func (*Role) Create(ctx context.Context, req infer.CreateRequest[RoleArgs]) (infer.CreateResponse[RoleState], error) {
	return infer.CreateResponse[RoleState]{ID: req.Inputs.Name, Output: RoleState{req.Inputs}}, req.Inputs.apply(ctx, req.DryRun)
}

// Update sets the role's privileges.
func (*Role) Update(ctx context.Context, req infer.UpdateRequest[RoleArgs, RoleState]) (infer.UpdateResponse[RoleState], error) {
	return infer.UpdateResponse[RoleState]{Output: RoleState{req.Inputs}}, req.Inputs.apply(ctx, req.DryRun)
}

// Read reads the role.
func (*Role) Read(ctx context.Context, req infer.ReadRequest[RoleArgs, RoleState]) (infer.ReadResponse[RoleArgs, RoleState], error) {
	var live pve.Values
	if err := get(ctx, rolePath(req.ID), nil, &live); err != nil {
		return entry.Unread(ctx, req, err)
	}
	args := RoleArgs{Name: req.ID, Privileges: entry.ObservedSet(req.Inputs.Privileges, slices.Collect(maps.Keys(live)))}
	return infer.ReadResponse[RoleArgs, RoleState]{ID: req.ID, Inputs: args, State: RoleState{args}}, nil
}

// Delete removes the role, and with it every ACL entry that grants it.
func (*Role) Delete(ctx context.Context, req infer.DeleteRequest[RoleState]) (infer.DeleteResponse, error) {
	c, err := cluster.From(ctx)
	if err == nil {
		err = roleEntry(c.API, req.ID).Delete(ctx, c.API, pve.Call{Method: "DELETE", Path: rolePath(req.ID)})
	}
	return infer.DeleteResponse{}, err
}
