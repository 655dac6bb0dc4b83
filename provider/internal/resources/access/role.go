package access

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// Role is a named set of privileges.
type Role struct {
	section.Resource[RoleArgs, RoleArgs]
}

// RoleArgs are the inputs of a Role.
type RoleArgs struct {
	Name       string   `pulumi:"name" pve:"roleid" as:"plainName"`
	Privileges []string `pulumi:"privileges" pve:"privs" as:"[]privilege"`
}

// Spec implements section.Args.
func (RoleArgs) Spec() section.Spec {
	return section.Spec{
		Noun: "role", Path: "/access/roles/{roleid}", File: pve.UserConfig, Store: roleStore{accessStore}, Dialect: dialect,
		Missing:   []string{"role '{roleid}' does not exist"},
		Needs:     []section.Need{{Privilege: "Sys.Modify", On: "/access"}},
		ExampleID: "Deploy", Terraform: "role",
		List: section.FromRows("/access/roles", func(role pve.Values) string {
			if role["special"] == "1" {
				return ""
			}
			return role["roleid"]
		}),
	}
}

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

// Validate implements section.Validator.
func (r RoleArgs) Validate(v *lifecycle.Validation) {
	if strings.HasPrefix(strings.ToUpper(r.Name), "PVE") || r.Name == "Administrator" || r.Name == "NoAccess" {
		v.Fail("name", "the name %q is reserved for built-in roles; choose another, or name a built-in role directly in an Acl", r.Name)
	}
}

// Preview implements section.Previewer.
func (r RoleArgs) Preview(ctx context.Context, o *section.Object, check *preflight.Checker) error {
	if !check.Enabled() {
		return nil
	}
	if err := checkPrivileges(ctx, o.API, r.Privileges); err != nil {
		check.Fail("%v", err)
	}
	return nil
}

// roleStore reads a role, which Proxmox gives as an object with a key for each privilege.
type roleStore struct{ section.Named }

func (s roleStore) Read(ctx context.Context, o *section.Object) (settings.Config, error) {
	held, err := s.Named.Read(ctx, o)
	if held == nil {
		return nil, err
	}
	// The listing has a list where the item has a key for each privilege.
	if held["roleid"] != "" {
		return settings.Config{"privs": held["privs"]}, nil
	}
	return settings.Config{"privs": strings.Join(slices.Sorted(maps.Keys(held)), ",")}, nil
}

func (s roleStore) Create(ctx context.Context, o *section.Object, values settings.Config) error {
	return explainPrivileges(ctx, o, values, s.Named.Create(ctx, o, values))
}

func (s roleStore) Update(ctx context.Context, o *section.Object, live, writes settings.Config) error {
	return explainPrivileges(ctx, o, writes, s.Named.Update(ctx, o, live, writes))
}

func explainPrivileges(ctx context.Context, o *section.Object, values settings.Config, err error) error {
	if pve.Mentions(err, "invalid privilege") {
		return errors.Join(err, checkPrivileges(ctx, o.API, pve.SplitList(values["privs"])))
	}
	return err
}

// checkPrivileges compares with the Administrator role, which holds every privilege that the cluster knows.
func checkPrivileges(ctx context.Context, api *pve.Client, privileges []string) (problems error) {
	var known pve.Values
	if api.Get(ctx, "/access/roles/Administrator", nil, &known) != nil {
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
	near := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return !strings.HasPrefix(strings.ToLower(name), area+".") })
	if len(near) > 0 {
		all = near
	}
	return "it has " + strings.Join(all, ", ")
}
