package access

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/entry"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// ACL is the Acl resource.
type ACL struct {
	lifecycle.Base[ACLArgs, ACLState]
}

// ACLArgs are the inputs of an Acl.
type ACLArgs struct {
	Path      string  `pulumi:"path"`
	Role      string  `pulumi:"role"`
	User      *string `pulumi:"user,optional"`
	Group     *string `pulumi:"group,optional"`
	Token     *string `pulumi:"token,optional"`
	Propagate *bool   `pulumi:"propagate,optional"`
}

// ACLState are the outputs of an Acl.
type ACLState struct{ ACLArgs }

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

var (
	aclPath = regexp.MustCompile(`^/+((access|mapping|nodes|pool|sdn|storage|vms)(/[A-Za-z0-9._/-]*)?)?$`)
	aclID   = regexp.MustCompile(`^(/[^:]*):([^:]+):([^:]+)$`)
)

// Validate checks the inputs.
func (*ACL) Validate(v *lifecycle.Validation, _ ACLArgs) {
	entry.Match(v, "path", aclPath, "use / or a path below /access, /mapping, /nodes, /pool, /sdn, /storage or /vms")
	validatePlainName(v, "role")
	validateUserName(v, "user")
	if v.Inputs.Get("user") == "root@pam" {
		v.Fail("user", "root@pam always holds every privilege, and Proxmox stores no ACL entry for it; remove this resource")
	}
	validatePlainName(v, "group")
	// The value is not quoted: it may be a whole token, secret included.
	if token, known := v.Inputs.Get("token").(string); known && !tokenID.MatchString(token) {
		v.Fail("token", "use the token's id, user@realm!name, without the secret: an ApiToken's tokenId")
	}
	subjects := 0
	for _, input := range []string{"user", "group", "token"} {
		if v.Inputs.Has(input) {
			subjects++
		}
	}
	if subjects != 1 {
		v.Fail("user", "set exactly one of user, group and token")
	}
}

func cleanPath(path string) string {
	return "/" + strings.Join(strings.FieldsFunc(path, func(r rune) bool { return r == '/' }), "/")
}

// Compare replaces the entry for anything but propagation.
func (*ACL) Compare(d *lifecycle.Diff, state ACLState, args ACLArgs) {
	d.Same("path", func(_, _ any) bool { return cleanPath(state.Path) == cleanPath(args.Path) })
	entry.Identify(d, "path", "role", "user", "group", "token")
}

// subject returns the kind of subject as the API names it, and its id.
func (r ACLArgs) subject() (kind, id string) {
	switch {
	case r.Token != nil:
		return "token", *r.Token
	case r.Group != nil:
		return "group", *r.Group
	}
	return "user", entry.Value(r.User, "")
}

// id is empty while a part of it is unknown.
func (r ACLArgs) id() string {
	if _, subject := r.subject(); r.Path != "" && subject != "" && r.Role != "" {
		return cleanPath(r.Path) + ":" + subject + ":" + r.Role
	}
	return ""
}

func parseACLID(id string) (ACLArgs, error) {
	parts := aclID.FindStringSubmatch(id)
	if parts == nil {
		return ACLArgs{}, errors.New("the id of an Acl is path:subject:role, such as /vms:deploy@pve:PVEVMAdmin")
	}
	args, subject := ACLArgs{Path: cleanPath(parts[1]), Role: parts[3]}, &parts[2]
	switch {
	case tokenID.MatchString(*subject):
		args.Token = subject
	case strings.Contains(*subject, "@"):
		args.User = subject
	default:
		args.Group = subject
	}
	return args, nil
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

type aclListing struct{ pve.Memo[[]pve.Values] }

// find returns whether the entry propagates.
func (r ACLArgs) find(ctx context.Context, c *cluster.Cluster) (propagates bool, err error) {
	entries, err := cluster.Local[aclListing](c).Fresh(ctx, func(ctx context.Context) (entries []pve.Values, err error) {
		err = c.API.Get(ctx, "/access/acl", nil, &entries)
		return entries, err
	})
	if err != nil {
		return false, err
	}
	kind, _ := r.subject()
	for _, e := range entries {
		if e["type"] == kind && e["path"]+":"+e["ugid"]+":"+e["roleid"] == r.id() {
			return e["propagate"] != "0", nil
		}
	}
	return false, r.explainAbsence(ctx, c.API)
}

// explainAbsence tells a missing entry from one that the listing hides from this login.
func (r ACLArgs) explainAbsence(ctx context.Context, api *pve.Client) error {
	path := cleanPath(r.Path)
	for _, need := range []struct {
		path       string
		privileges []string
	}{{path, editPrivileges(path)}, {"/access", []string{"Sys.Audit"}}} {
		held, err := api.Privileges(ctx, need.path)
		if err != nil {
			return err
		}
		for _, privilege := range need.privileges {
			if _, holds := held[privilege]; holds {
				return entry.ErrMissing
			}
		}
	}
	return fmt.Errorf("%w: that takes Permissions.Modify on %s. %s", entry.ErrHidden, path, pve.GrantAdvice(api.Identity(), path, "Permissions.Modify"))
}

func (r ACLArgs) entry(c *cluster.Cluster) entry.Entry {
	return entry.Entry{Kind: "ACL entry", Type: "Acl", ID: r.id(), File: entry.UserConfig, Find: func(ctx context.Context) error {
		_, err := r.find(ctx, c)
		return err
	}}
}

func (r ACLArgs) params() pve.Params {
	kind, subject := r.subject()
	return pve.Params{"path": cleanPath(r.Path), "roles": r.Role, kind + "s": subject}
}

func (r ACLArgs) apply(ctx context.Context, preview bool) error {
	c, err := cluster.From(ctx)
	if err != nil {
		return err
	}
	if preview {
		return previewGrant(ctx, c, r.entry(c), func(check *preflight.Checker) {
			if r.Path != "" {
				check.AnyPrivilege(cleanPath(r.Path), "grant roles there", editPrivileges(cleanPath(r.Path))...)
			}
		})
	}
	create := pve.Call{Method: "PUT", Path: "/access/acl", Params: r.params()}
	create.Params["propagate"] = entry.Value(r.Propagate, true)
	var changes pve.Params
	if request := lifecycle.Current(ctx); request.Manages("propagate") || request.Dropped("propagate") {
		changes = create.Params
	}
	return r.entry(c).Apply(ctx, c.API, create, create.Path, changes)
}

// Create grants the role.
func (*ACL) Create(ctx context.Context, req infer.CreateRequest[ACLArgs]) (infer.CreateResponse[ACLState], error) {
	return infer.CreateResponse[ACLState]{ID: req.Inputs.id(), Output: ACLState{req.Inputs}}, req.Inputs.apply(ctx, req.DryRun)
}

// Update changes the propagation.
func (*ACL) Update(ctx context.Context, req infer.UpdateRequest[ACLArgs, ACLState]) (infer.UpdateResponse[ACLState], error) {
	return infer.UpdateResponse[ACLState]{Output: ACLState{req.Inputs}}, req.Inputs.apply(ctx, req.DryRun)
}

// Read reads the entry.
func (*ACL) Read(ctx context.Context, req infer.ReadRequest[ACLArgs, ACLState]) (infer.ReadResponse[ACLArgs, ACLState], error) {
	type response = infer.ReadResponse[ACLArgs, ACLState]
	c, err := cluster.From(ctx)
	if err != nil {
		return response{}, err
	}
	args, err := parseACLID(req.ID)
	if err != nil {
		return response{}, err
	}
	propagates, err := args.find(ctx, c)
	if err != nil {
		return entry.Unread(ctx, req, err)
	}
	if req.Inputs.Path != "" {
		args.Path = req.Inputs.Path
	}
	args.Propagate = entry.Observed(lifecycle.Current(ctx).Imported, req.Inputs.Propagate, propagates, true)
	return response{ID: args.id(), Inputs: args, State: ACLState{args}}, nil
}

// Delete revokes the role. The entry is already gone if its role or subject is.
func (*ACL) Delete(ctx context.Context, req infer.DeleteRequest[ACLState]) (infer.DeleteResponse, error) {
	c, err := cluster.From(ctx)
	if err != nil {
		return infer.DeleteResponse{}, err
	}
	revoke := pve.Call{Method: "PUT", Path: "/access/acl", Params: req.State.params()}
	revoke.Params["delete"] = true
	return infer.DeleteResponse{}, req.State.entry(c).Delete(ctx, c.API, revoke)
}
