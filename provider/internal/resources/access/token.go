package access

import (
	"context"
	"errors"
	"fmt"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// APIToken is the ApiToken resource.
type APIToken struct {
	section.Resource[APITokenArgs, APITokenState]
}

// APITokenArgs are the inputs of an ApiToken.
type APITokenArgs struct {
	User                string  `pulumi:"user" pve:"userid" as:"user"`
	Name                string  `pulumi:"name" pve:"tokenid" as:"tokenName"`
	PrivilegeSeparation *bool   `pulumi:"privilegeSeparation,optional" pve:"privsep" default:"1"`
	ExpiresAt           *string `pulumi:"expiresAt,optional" pve:"expire" as:"time" default:"0"`
	Comment             *string `pulumi:"comment,optional" pve:"comment" as:"comment"`
}

// APITokenState are the outputs of an ApiToken.
type APITokenState struct {
	APITokenArgs
	TokenID string `pulumi:"tokenId"`
	Secret  string `pulumi:"secret" provider:"secret"`
	Value   string `pulumi:"value" provider:"secret"`
}

// Spec implements section.Args.
func (APITokenArgs) Spec() section.Spec {
	return section.Spec{
		Noun: "API token", Path: "/access/users/{userid}/token/{tokenid}", File: pve.UserConfig, Dialect: dialect,
		Store:   tokenStore{section.Named{Listed: true, NoDelete: true, PostToItem: true}},
		Missing: []string{"no such token '{tokenid}' for user '{userid}'", "no such user ('{userid}')"},
		Needs:   []section.Need{{Privilege: "User.Modify", On: "/access/groups", When: "or on one of its user's groups"}},
		IfTaken: "An imported token has no secret, so if an interrupted run made this one, delete it and run `pulumi up` again",
		ID:      "{userid}!{tokenid}", ExampleID: "deploy@pve!pulumi", Terraform: "user_token",
	}
}

// Annotate describes the resource.
func (t *APIToken) Annotate(a infer.Annotator) {
	a.SetToken("index", "ApiToken")
	a.Describe(t, "An API token. Proxmox shows the secret only once, so it is kept in the state, encrypted, through updates and "+
		"refreshes. Import it as `user@realm!name`; an imported token has no secret.")
}

// Annotate describes the inputs.
func (t *APITokenArgs) Annotate(a infer.Annotator) {
	a.Describe(&t.User, "The token's owner, such as `deploy@pve`. Changing it replaces the token.")
	a.Describe(&t.Name, "The token's name. Changing it replaces the token, which is how to rotate the secret.")
	a.Describe(&t.PrivilegeSeparation, "If true, the token may do only what both it and its user are granted, so it needs an `Acl` "+
		"of its own. If false, it has all of its user's privileges. Default: true.")
	a.Describe(&t.ExpiresAt, expiryDescription)
	a.Describe(&t.Comment, "A note. Default: none.")
}

// Annotate describes the outputs.
func (t *APITokenState) Annotate(a infer.Annotator) {
	a.Describe(&t.TokenID, "The full id, `user@realm!name`, as an `Acl` takes it.")
	a.Describe(&t.Secret, "The secret alone. Empty for an imported token.")
	a.Describe(&t.Value, "The id and the secret, `user@realm!name=secret`, as the provider's `apiToken` takes them. "+
		"Empty for an imported token.")
}

// Complete implements section.Completer.
func (t *APITokenState) Complete() {
	if t.User != "" && t.Name != "" {
		t.TokenID = t.User + "!" + t.Name
	}
	if t.Secret != "" {
		t.Value = t.TokenID + "=" + t.Secret
	}
}

// Preview implements section.Previewer.
func (t APITokenArgs) Preview(ctx context.Context, o *section.Object, check *preflight.Checker) error {
	if r := lifecycle.Current(ctx); t.User == "" || t.Name == "" {
		r.MarkUnknown("tokenId", "secret", "value")
	} else if r.Creating {
		r.MarkUnknown("secret", "value")
	}
	if check.Enabled() && t.User != "" && o.API.Identity() != t.User && !check.Holds("/access/groups", "User.Modify") {
		check.Warn("managing the tokens of %s takes User.Modify on /access/groups, or on one of that user's groups. %s",
			t.User, pve.GrantAdvice(o.API.Identity(), "/access/groups", "User.Modify"))
	}
	return nil
}

// Finish makes our own new token again while the replies that hold its secret get lost.
func (APITokenArgs) Finish(ctx context.Context, o *section.Object) error {
	const maxTries = 3
	for try := 0; lifecycle.Current(ctx).Creating && o.Outputs.Text("secret") == ""; try++ {
		if try == maxTries {
			return errors.New("the replies that held the token's secret were lost; the next `pulumi up` makes the token again")
		}
		if err := o.Delete(ctx); err != nil {
			return err
		}
		if err := o.Converge(ctx, false); err != nil {
			return err
		}
	}
	return nil
}

// tokenStore keeps the secret of a new token, and sees through the refusal that Proxmox gives for a missing user.
type tokenStore struct{ section.Named }

func userIsMissing(ctx context.Context, o *section.Object, err error) bool {
	return pve.IsForbidden(err) && o.IsMissing(o.API.Get(ctx, pve.Path("access", "users", o.Names["userid"]), nil, nil))
}

func (s tokenStore) Read(ctx context.Context, o *section.Object) (settings.Config, error) {
	live, err := s.Named.Read(ctx, o)
	if userIsMissing(ctx, o, err) {
		return nil, nil
	}
	return live, err
}

func (s tokenStore) Create(ctx context.Context, o *section.Object, values settings.Config) error {
	var made struct{ Value string }
	call := s.CreateCall(o, values)
	call.Out = &made
	err := o.SendCreate(ctx, call)
	if userIsMissing(ctx, o, err) {
		return fmt.Errorf("there is no user %q; declare a User and pass its name", o.Names["userid"])
	}
	o.API.Redact(made.Value)
	o.Outputs["secret"] = made.Value
	return err
}
