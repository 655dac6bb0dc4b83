package access

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// ACL is the Acl resource.
type ACL struct {
	section.Resource[ACLArgs, ACLArgs]
}

// ACLArgs are the inputs of an Acl.
type ACLArgs struct {
	Path      string  `pulumi:"path" pve:"path" as:"aclPath"`
	Role      string  `pulumi:"role" pve:"roles" as:"plainName"`
	User      *string `pulumi:"user,optional" pve:"users" as:"user"`
	Group     *string `pulumi:"group,optional" pve:"groups" as:"plainName"`
	Token     *string `pulumi:"token,optional" pve:"tokens" as:"tokenID"`
	Propagate *bool   `pulumi:"propagate,optional" pve:"propagate" default:"1"`
}

// Spec implements section.Args.
func (ACLArgs) Spec() section.Spec {
	return section.Spec{
		Noun: "ACL entry", Path: "/access/acl", File: pve.UserConfig, Store: aclStore{}, Dialect: dialect,
		// An entry goes with its role or subject.
		Missing: []string{
			"role '{roles}' does not exist", "user '{users}' does not exist", "group '{groups}' does not exist", "no such token",
		},
		Needs: []section.Need{{Privilege: "Permissions.Modify", On: "{path}", When: "or the right to allocate that guest, storage or pool"}},
		ID:    "{path}:{users}{groups}{tokens}:{roles}", ParseID: parseACLID, ExampleID: "/vms:deploy@pve:PVEVMAdmin",
		List: section.FromRows("/access/acl", func(e pve.Values) string { return e["path"] + ":" + e["ugid"] + ":" + e["roleid"] }),
	}
}

// Annotate describes the resource.
func (r *ACL) Annotate(a infer.Annotator) {
	a.SetToken("index", "Acl")
	a.Describe(r, "Grants one role on one path to one user, group or API token. An entry on a deeper path replaces the roles "+
		"that its subject would inherit there. Import it as `path:subject:role`, such as `/vms:deploy@pve:PVEVMAdmin`.")
}

// Annotate describes the inputs.
func (r *ACLArgs) Annotate(a infer.Annotator) {
	a.Describe(&r.Path, "Where the role applies, such as `/`, `/vms/100`, `/pool/dev` or `/storage/local`. Changing it replaces the entry.")
	a.Describe(&r.Role, "A built-in or custom role. Changing it replaces the entry.")
	a.Describe(&r.User, "The user who gets the role, as `name@realm`. Set exactly one of `user`, `group` and `token`.")
	a.Describe(&r.Group, "The group that gets the role.")
	a.Describe(&r.Token, "The API token that gets the role, as `user@realm!name`: an `ApiToken`'s `tokenId`.")
	a.Describe(&r.Propagate, "Whether the role also applies below the path. Default: true.")
}

var aclPaths = settings.NewPattern(`/+((access|mapping|nodes|pool|sdn|storage|vms)(/[\w./-]*)?)?`, "an ACL path",
	"use / or a path below /access, /mapping, /nodes, /pool, /sdn, /storage or /vms")

func aclPath(text string) (string, error) {
	return "/" + strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == '/' }), "/"), aclPaths.Check(text)
}

func parseACLID(id string) settings.Config {
	parts := strings.Split(id, ":")
	if len(parts) != 3 {
		return nil
	}
	kind := "groups"
	if tokenID.MatchString(parts[1]) {
		kind = "tokens"
	} else if strings.Contains(parts[1], "@") {
		kind = "users"
	}
	return settings.Config{"path": parts[0], kind: parts[1], "roles": parts[2]}
}

// Validate implements section.Validator.
func (ACLArgs) Validate(v *lifecycle.Validation) {
	if v.Inputs.Get("user") == rootUser {
		v.Fail("user", "root@pam always holds every privilege, and Proxmox stores no ACL entry for it; remove this resource")
	}
	if len(slices.DeleteFunc([]string{"user", "group", "token"}, func(input string) bool { return !v.Inputs.Has(input) })) != 1 {
		v.Fail("user", "set exactly one of user, group and token")
	}
}

// Preview implements section.Previewer.
func (ACLArgs) Preview(_ context.Context, o *section.Object, check *preflight.Checker) error {
	check.AnyPrivilege(o.Names["path"], "grant roles there", editPrivileges(o.Names["path"])...)
	check.Role(o.Names["roles"])
	return nil
}

// editPrivileges lists the privileges of which one is needed to see and change the entries on a path.
func editPrivileges(path string) []string {
	for prefix, privilege := range map[string]string{"/vms/": "VM.Allocate", "/storage/": "Datastore.Allocate", "/pool/": "Pool.Allocate"} {
		if strings.HasPrefix(path, prefix) {
			return []string{"Permissions.Modify", privilege}
		}
	}
	return []string{"Permissions.Modify"}
}

// aclStore finds an entry in the one list of all, and writes it through the one PUT.
type aclStore struct{}

func (aclStore) Read(ctx context.Context, o *section.Object) (settings.Config, error) {
	entries, err := o.Listing(ctx, o.Path(), nil)
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		if e["path"] == o.Names["path"] && e["roleid"] == o.Names["roles"] && e["ugid"] == o.Names[e["type"]+"s"] {
			return settings.Config{"propagate": e["propagate"]}, nil
		}
	}
	return nil, requireVisible(ctx, o.API, o.Names["path"])
}

// requireVisible fails if the listing hides the entries on a path from this login.
func requireVisible(ctx context.Context, api *pve.Client, path string) error {
	for _, need := range []struct {
		path       string
		privileges []string
	}{{path, editPrivileges(path)}, {"/access", []string{"Sys.Audit"}}} {
		held, err := api.Privileges(ctx, need.path)
		if err != nil || slices.ContainsFunc(need.privileges, func(privilege string) bool { return held[privilege] != "" }) {
			return err
		}
	}
	return fmt.Errorf("%w: that takes Permissions.Modify on %s. %s",
		section.ErrHidden, path, pve.GrantAdvice(api.Identity(), path, "Permissions.Modify"))
}

func aclCall(o *section.Object, key, value string) pve.Call {
	params := section.Params(o, o.Names)
	params[key] = value
	return pve.Call{Method: http.MethodPut, Path: o.Path(), Params: params}
}

func (aclStore) Create(ctx context.Context, o *section.Object, values settings.Config) error {
	return o.SendCreate(ctx, aclCall(o, "propagate", cmp.Or(values["propagate"], "1")))
}

func (aclStore) Update(ctx context.Context, o *section.Object, _, writes settings.Config) error {
	return o.Send(ctx, "update", aclCall(o, "propagate", cmp.Or(writes["propagate"], "1")))
}

func (aclStore) Delete(ctx context.Context, o *section.Object) error {
	return o.Send(ctx, "delete", aclCall(o, "delete", "1"))
}
