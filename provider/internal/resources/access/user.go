package access

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/entry"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

const rootUser = "root@pam"

// User is an account.
type User struct {
	lifecycle.Base[UserArgs, UserState]
}

// UserArgs are the inputs of a User.
type UserArgs struct {
	Name      string   `pulumi:"name"`
	Password  *string  `pulumi:"password,optional" provider:"secret"`
	Groups    []string `pulumi:"groups,optional"`
	Enabled   *bool    `pulumi:"enabled,optional"`
	ExpiresAt *string  `pulumi:"expiresAt,optional"`
	Email     *string  `pulumi:"email,optional"`
	FirstName *string  `pulumi:"firstName,optional"`
	LastName  *string  `pulumi:"lastName,optional"`
	Comment   *string  `pulumi:"comment,optional"`
}

// UserState are the outputs of a User.
type UserState struct{ UserArgs }

// Annotate describes the resource.
func (u *User) Annotate(a infer.Annotator) {
	a.Describe(u, "A user. Deleting it also deletes its API tokens and ACL entries. Import it by name, such as `deploy@pve`.")
}

// Annotate describes the inputs.
func (u *UserArgs) Annotate(a infer.Annotator) {
	a.Describe(&u.Name, "The user as `name@realm`, such as `deploy@pve`. Changing it replaces the user.")
	a.Describe(&u.Password, "The password, of 8 to 64 characters. A user who only owns API tokens needs none. Changing it later takes "+
		"a provider that logs in with a password. It cannot be read back, and removing it here leaves it set. Default: none.")
	a.Describe(&u.Groups, "Exactly the groups that the user is in. Default: memberships are left alone.")
	a.Describe(&u.Enabled, "Whether the user and the user's tokens can log in. Default: true.")
	a.Describe(&u.ExpiresAt, expiryDescription)
	a.Describe(&u.Email, "An email address. Default: none.")
	a.Describe(&u.FirstName, "The first name. Default: none.")
	a.Describe(&u.LastName, "The last name. Default: none.")
	a.Describe(&u.Comment, "A note. Default: none.")
}

// Validate checks the inputs.
func (*User) Validate(v *lifecycle.Validation, args UserArgs) {
	validateUserName(v, "name")
	validateExpiry(v)
	if utf8.RuneCountInString(args.Name) > 64 {
		v.Fail("name", "it can have at most 64 characters")
	}
	if strings.ContainsFunc(args.Name, func(r rune) bool { return r > unicode.MaxASCII }) {
		v.Fail("name", "use only ASCII; Proxmox would create this user and then not find it")
	}
	if password, known := v.Inputs.Get("password").(string); known {
		if length := utf8.RuneCountInString(password); length < 8 || length > 64 {
			v.Fail("password", "it must have 8 to 64 characters")
		}
	}
	for _, group := range args.Groups {
		if v.Inputs.Known("groups") && !plainName.MatchString(group) {
			v.Fail("groups", "%q is not a group name; list one per item", group)
		}
	}
}

// Compare replaces the user for another name.
func (*User) Compare(d *lifecycle.Diff, _ UserState, _ UserArgs) {
	d.Same("groups", lifecycle.SameSet)
	d.Same("expiresAt", sameExpiry)
	entry.Identify(d, "name")
}

func userPath(name string) string { return pve.Path("access", "users", name) }

func userEntry(api *pve.Client, name string) entry.Entry {
	return at(api, "user", "User", name, userPath(name))
}

func (u UserArgs) changes(ctx context.Context) entry.Changes {
	changes := entry.NewChanges(ctx)
	changes.Set("groups", "groups", strings.Join(u.Groups, ","))
	changes.Set("enabled", "enable", entry.Value(u.Enabled, true))
	changes.Set("expiresAt", "expire", expiry(u.ExpiresAt))
	changes.Set("email", "email", entry.Value(u.Email, ""))
	changes.Set("firstName", "firstname", entry.Value(u.FirstName, ""))
	changes.Set("lastName", "lastname", entry.Value(u.LastName, ""))
	changes.Set("comment", "comment", entry.Value(u.Comment, ""))
	return changes
}

// passwordChange says whether an Update has to set the password, and refuses if the login cannot.
func (u UserArgs) passwordChange(ctx context.Context, api *pve.Client) (bool, error) {
	r := lifecycle.Current(ctx)
	if entry.IsNew(ctx) || !r.Manages("password") || lifecycle.Equal(r.Recorded.Get("password"), r.Inputs.Get("password")) {
		return false, nil
	}
	if !tokenID.MatchString(api.Identity()) {
		return true, nil
	}
	advice := fmt.Sprintf("%v: give the provider a username and password, or run `pveum passwd %s` on a node", pve.ErrPasswordNeedsLogin, u.Name)
	if r.Imported || !r.Inputs.Known("password") {
		pve.Report(ctx).Warn("the password stays as it is; " + advice)
		return false, nil
	}
	return false, errors.New(advice + " and add password to this resource's ignoreChanges")
}

func (u UserArgs) check(ctx context.Context, check *preflight.Checker) {
	if entry.IsNew(ctx) && u.Name != "" {
		check.Privilege("/access/realm/"+realmOf(u.Name), "Realm.AllocateUser", "create users in that realm")
	}
	// Holding the privilege on the user's groups is enough.
	if len(u.Groups) == 0 && lifecycle.Current(ctx).Inputs.Known("groups") {
		check.Privilege("/access/groups", "User.Modify", "manage users")
	}
	for _, group := range u.Groups {
		if group != "" && !check.Holds("/access/groups", "User.Modify") {
			check.Privilege("/access/groups/"+group, "User.Modify", "manage that group's users")
		}
	}
}

func (u UserArgs) apply(ctx context.Context, preview bool) error {
	c, err := cluster.From(ctx)
	if err != nil {
		return err
	}
	setPassword, err := u.passwordChange(ctx, c.API)
	if err != nil {
		return err
	}
	user := userEntry(c.API, u.Name)
	if preview {
		return previewGrant(ctx, c, user, func(check *preflight.Checker) { u.check(ctx, check) })
	}
	changes := u.changes(ctx)
	create := pve.Call{Method: "POST", Path: "/access/users", Params: changes.With(pve.Params{"userid": u.Name})}
	if u.Password != nil {
		create.Params["password"] = *u.Password
	}
	if err := user.Apply(ctx, c.API, create, userPath(u.Name), changes.Params); err != nil || !setPassword {
		return err
	}
	return c.API.SetPassword(ctx, u.Name, *u.Password)
}

// Create makes the user.
func (*User) Create(ctx context.Context, req infer.CreateRequest[UserArgs]) (infer.CreateResponse[UserState], error) {
	return infer.CreateResponse[UserState]{ID: req.Inputs.Name, Output: UserState{req.Inputs}}, req.Inputs.apply(ctx, req.DryRun)
}

// Update changes the user.
func (*User) Update(ctx context.Context, req infer.UpdateRequest[UserArgs, UserState]) (infer.UpdateResponse[UserState], error) {
	return infer.UpdateResponse[UserState]{Output: UserState{req.Inputs}}, req.Inputs.apply(ctx, req.DryRun)
}

// Read reads the user.
func (*User) Read(ctx context.Context, req infer.ReadRequest[UserArgs, UserState]) (infer.ReadResponse[UserArgs, UserState], error) {
	var live struct {
		Enable                              pve.Bool
		Expire                              pve.Int
		Groups                              []string
		Email, FirstName, LastName, Comment pve.String
	}
	if err := get(ctx, userPath(req.ID), nil, &live); err != nil {
		return entry.Unread(ctx, req, err)
	}
	r, declared := lifecycle.Current(ctx), req.Inputs
	args := UserArgs{
		Name: req.ID, Password: declared.Password,
		Enabled:   entry.Observed(r.Imported, declared.Enabled, bool(live.Enable), true),
		ExpiresAt: observedExpiry(r.Imported, declared.ExpiresAt, live.Expire),
		Email:     entry.ObservedText(r.Imported, declared.Email, string(live.Email)),
		FirstName: entry.ObservedText(r.Imported, declared.FirstName, string(live.FirstName)),
		LastName:  entry.ObservedText(r.Imported, declared.LastName, string(live.LastName)),
		Comment:   entry.ObservedText(r.Imported, declared.Comment, string(live.Comment)),
	}
	if r.Inputs.Has("groups") || (r.Imported && len(live.Groups) > 0) {
		args.Groups = entry.ObservedSet(declared.Groups, live.Groups)
	}
	return infer.ReadResponse[UserArgs, UserState]{ID: req.ID, Inputs: args, State: UserState{args}}, nil
}

// Delete removes the user with its tokens and ACL entries.
func (*User) Delete(ctx context.Context, req infer.DeleteRequest[UserState]) (infer.DeleteResponse, error) {
	if req.ID == rootUser {
		pve.Report(ctx).Warn(rootUser + " is left as it is: deleting it would only wipe its tokens and settings")
		return infer.DeleteResponse{}, nil
	}
	c, err := cluster.From(ctx)
	if err == nil {
		err = userEntry(c.API, req.ID).Delete(ctx, c.API, pve.Call{Method: "DELETE", Path: userPath(req.ID)})
	}
	return infer.DeleteResponse{}, err
}
