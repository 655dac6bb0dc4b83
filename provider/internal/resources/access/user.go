package access

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

const rootUser = "root@pam"

// User is an account.
type User struct {
	section.Resource[UserArgs, UserArgs]
}

// UserArgs are the inputs of a User.
type UserArgs struct {
	Name      string   `pulumi:"name" pve:"userid" as:"user"`
	Password  *string  `pulumi:"password,optional" pve:"password" is:"writeOnly,sticky" provider:"secret"`
	Groups    []string `pulumi:"groups,optional" pve:"groups" as:"[]plainName"`
	Enabled   *bool    `pulumi:"enabled,optional" pve:"enable" default:"1"`
	ExpiresAt *string  `pulumi:"expiresAt,optional" pve:"expire" as:"time" default:"0"`
	Email     *string  `pulumi:"email,optional" pve:"email" as:"comment"`
	FirstName *string  `pulumi:"firstName,optional" pve:"firstname" as:"comment"`
	LastName  *string  `pulumi:"lastName,optional" pve:"lastname" as:"comment"`
	Comment   *string  `pulumi:"comment,optional" pve:"comment" as:"comment"`
}

// Spec implements section.Args.
func (UserArgs) Spec() section.Spec {
	return section.Spec{
		Noun: "user", Path: "/access/users/{userid}", File: pve.UserConfig, Store: users, Dialect: dialect,
		Missing: []string{"no such user ('{userid}')"},
		Needs: []section.Need{
			{Privilege: "Realm.AllocateUser", On: "/access/realm/{realm}", When: "to create it"},
			{Privilege: "User.Modify", On: "/access/groups", When: "or on each of its groups"},
		},
		ExampleID: "deploy@pve", Terraform: "user",
		List: section.FromRows("/access/users", func(user pve.Values) string {
			if user["userid"] == rootUser {
				return ""
			}
			return user["userid"]
		}),
	}
}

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

// Validate implements section.Validator.
func (u UserArgs) Validate(v *lifecycle.Validation) {
	if utf8.RuneCountInString(u.Name) > 64 {
		v.Fail("name", "it can have at most 64 characters")
	}
	if strings.ContainsFunc(u.Name, func(r rune) bool { return r > unicode.MaxASCII }) {
		v.Fail("name", "use only ASCII; Proxmox would create this user and then not find it")
	}
	if u.Password != nil {
		if length := utf8.RuneCountInString(*u.Password); length < 8 || length > 64 {
			v.Fail("password", "it must have 8 to 64 characters")
		}
	}
}

// Preview implements section.Previewer.
func (u UserArgs) Preview(ctx context.Context, o *section.Object, check *preflight.Checker) error {
	r := lifecycle.Current(ctx)
	if r.IsNew() && u.Name != "" {
		realm := u.Name[strings.LastIndex(u.Name, "@")+1:]
		check.Privilege("/access/realm/"+realm, "Realm.AllocateUser", "create users in that realm")
	}
	// Holding the privilege on the user's groups is enough.
	if len(u.Groups) == 0 && r.Inputs.Known("groups") {
		check.Privilege("/access/groups", "User.Modify", "manage users")
	}
	for _, group := range u.Groups {
		if !check.Holds("/access/groups", "User.Modify") {
			check.Privilege("/access/groups/"+group, "User.Modify", "manage that group's users")
		}
	}
	if r.IsNew() || !r.Manages("password") || lifecycle.Equal(r.Recorded.Get("password"), r.Inputs.Get("password")) {
		return nil
	}
	_, err := canChangePassword(ctx, o)
	return err
}

// canChangePassword refuses a token, or only warns where the password may be the present one.
func canChangePassword(ctx context.Context, o *section.Object) (bool, error) {
	if !tokenID.MatchString(o.API.Identity()) {
		return true, nil
	}
	advice := fmt.Sprintf("%v: give the provider a username and password, or run `pveum passwd %s` on a node",
		pve.ErrPasswordNeedsLogin, o.ID())
	if r := lifecycle.Current(ctx); r.Imported || !r.Inputs.Known("password") {
		pve.Report(ctx).Warn("the password stays as it is; " + advice)
		return false, nil
	}
	return false, errors.New(advice + " and add password to this resource's ignoreChanges")
}

// userStore changes a password through its own endpoint, and never deletes root.
type userStore struct{ section.Named }

// Only the full listing has the groups.
var users = userStore{section.Named{NoDelete: true, Listed: true, ListParams: pve.Params{"full": true}}}

func (s userStore) Update(ctx context.Context, o *section.Object, live, writes settings.Config) (err error) {
	password, setPassword := writes["password"]
	delete(writes, "password")
	if setPassword {
		setPassword, err = canChangePassword(ctx, o)
	}
	if err == nil && len(writes) > 0 {
		err = s.Named.Update(ctx, o, live, writes)
	}
	if err == nil && setPassword {
		err = o.API.SetPassword(ctx, o.ID(), password)
	}
	return err
}

func (s userStore) Delete(ctx context.Context, o *section.Object) error {
	if o.ID() == rootUser {
		pve.Report(ctx).Warn(rootUser + " is left as it is: deleting it would only wipe its tokens and settings")
		return nil
	}
	return s.Named.Delete(ctx, o)
}
