package access

import (
	"context"
	"errors"
	"fmt"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/entry"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// APIToken is the ApiToken resource.
type APIToken struct {
	lifecycle.Base[APITokenArgs, APITokenState]
}

// APITokenArgs are the inputs of an ApiToken.
type APITokenArgs struct {
	User                string  `pulumi:"user"`
	Name                string  `pulumi:"name"`
	PrivilegeSeparation *bool   `pulumi:"privilegeSeparation,optional"`
	ExpiresAt           *string `pulumi:"expiresAt,optional"`
	Comment             *string `pulumi:"comment,optional"`
}

// APITokenState are the outputs of an ApiToken.
type APITokenState struct {
	APITokenArgs
	TokenID string `pulumi:"tokenId"`
	Secret  string `pulumi:"secret" provider:"secret"`
	Value   string `pulumi:"value" provider:"secret"`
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
	a.Describe(&t.Value, "The id and the secret, `user@realm!name=secret`, as the provider's `apiToken` takes them. Empty for an imported token.")
}

// Validate checks the inputs.
func (*APIToken) Validate(v *lifecycle.Validation, _ APITokenArgs) {
	validateUserName(v, "user")
	entry.Match(v, "name", tokenName, "use a letter followed by at least one more letter, digit, ., - or _")
	validateExpiry(v)
}

// Compare replaces the token for another user or name.
func (*APIToken) Compare(d *lifecycle.Diff, _ APITokenState, _ APITokenArgs) {
	d.Same("expiresAt", sameExpiry)
	entry.Identify(d, "user", "name")
}

// id is empty while a part of it is unknown.
func (t APITokenArgs) id() string {
	if t.User == "" || t.Name == "" {
		return ""
	}
	return t.User + "!" + t.Name
}

func (t APITokenArgs) path() string { return pve.Path("access", "users", t.User, "token", t.Name) }

func (t APITokenArgs) state(secret string) APITokenState {
	state := APITokenState{APITokenArgs: t, TokenID: t.id(), Secret: secret}
	if secret != "" {
		state.Value = t.id() + "=" + secret
	}
	return state
}

// read looks at the user too when it is refused, since that is how Proxmox answers for a missing user.
func (t APITokenArgs) read(ctx context.Context, out any) error {
	err := get(ctx, t.path(), nil, out)
	if pve.IsForbidden(err) && pve.IsNotFound(get(ctx, userPath(t.User), nil, nil)) {
		return entry.ErrMissing
	}
	return err
}

func (t APITokenArgs) entry() entry.Entry {
	return entry.Entry{
		Kind: "API token", Type: "ApiToken", ID: t.id(), File: entry.UserConfig,
		Find: func(ctx context.Context) error { return t.read(ctx, nil) },
	}
}

func (t APITokenArgs) remove(ctx context.Context, api *pve.Client) error {
	return t.entry().Delete(ctx, api, pve.Call{Method: "DELETE", Path: t.path()})
}

func (t APITokenArgs) preview(ctx context.Context, c *cluster.Cluster) error {
	return previewGrant(ctx, c, t.entry(), func(check *preflight.Checker) {
		if check.Enabled() && t.User != "" && c.API.Identity() != t.User && !check.Holds("/access/groups", "User.Modify") {
			check.Warn("managing the tokens of %s takes User.Modify on /access/groups, or on one of that user's groups. %s",
				t.User, pve.GrantAdvice(c.API.Identity(), "/access/groups", "User.Modify"))
		}
	})
}

// apply makes or changes the token, and returns its state with the secret that it had or got.
func (t APITokenArgs) apply(ctx context.Context, preview bool, secret string) (APITokenState, error) {
	c, err := cluster.From(ctx)
	if err != nil {
		return t.state(secret), err
	}
	if preview {
		return t.state(secret), t.preview(ctx, c)
	}
	changes := entry.NewChanges(ctx)
	changes.Set("privilegeSeparation", "privsep", entry.Value(t.PrivilegeSeparation, true))
	changes.Set("expiresAt", "expire", expiry(t.ExpiresAt))
	changes.Set("comment", "comment", entry.Value(t.Comment, ""))
	made := struct{ Value string }{secret}
	create := pve.Call{Method: "POST", Path: t.path(), Params: changes.Params, Out: &made}
	if err = t.entry().Apply(ctx, c.API, create, t.path(), changes.Params); err == nil && lifecycle.Current(ctx).Creating {
		err = lifecycle.Partial(t.obtainSecret(ctx, c.API, create, &made.Value))
	}
	if pve.IsForbidden(err) && pve.IsNotFound(c.API.Get(ctx, userPath(t.User), nil, nil)) {
		err = fmt.Errorf("there is no user %q; declare a User and pass its name", t.User)
	}
	c.API.Redact(made.Value)
	return t.state(made.Value), err
}

// obtainSecret makes our own new token again while the replies that hold its secret get lost.
func (t APITokenArgs) obtainSecret(ctx context.Context, api *pve.Client, create pve.Call, secret *string) error {
	const maxTries = 3
	for try := 0; *secret == ""; try++ {
		if try == maxTries {
			return errors.New("the replies that held the token's secret were lost; the next `pulumi up` makes the token again")
		}
		if err := t.remove(ctx, api); err != nil {
			return err
		}
		if err := t.entry().Finish(ctx, api, create); err != nil {
			return err
		}
	}
	return nil
}

// Create makes the token.
func (*APIToken) Create(ctx context.Context, req infer.CreateRequest[APITokenArgs]) (infer.CreateResponse[APITokenState], error) {
	state, err := req.Inputs.apply(ctx, req.DryRun, "")
	return infer.CreateResponse[APITokenState]{ID: req.Inputs.id(), Output: state}, err
}

// Update changes the token and keeps its secret.
func (*APIToken) Update(ctx context.Context, req infer.UpdateRequest[APITokenArgs, APITokenState]) (infer.UpdateResponse[APITokenState], error) {
	if r := lifecycle.Current(ctx); req.Inputs.id() == "" {
		r.MarkUnknown("tokenId", "secret", "value")
	} else if r.Creating {
		r.MarkUnknown("secret", "value")
	}
	state, err := req.Inputs.apply(ctx, req.DryRun, req.State.Secret)
	return infer.UpdateResponse[APITokenState]{Output: state}, err
}

// Read reads the token and keeps its secret.
func (*APIToken) Read(ctx context.Context, req infer.ReadRequest[APITokenArgs, APITokenState]) (infer.ReadResponse[APITokenArgs, APITokenState], error) {
	type response = infer.ReadResponse[APITokenArgs, APITokenState]
	parts := tokenID.FindStringSubmatch(req.ID)
	if parts == nil {
		// The id is not quoted: it may be a whole token, secret included.
		return response{}, errors.New("the id of an API token is user@realm!name, without the secret")
	}
	args := APITokenArgs{User: parts[1], Name: parts[2]}
	var live struct {
		Privsep pve.Bool
		Expire  pve.Int
		Comment pve.String
	}
	if err := args.read(ctx, &live); err != nil {
		return entry.Unread(ctx, req, err)
	}
	all, declared := lifecycle.Current(ctx).Imported, req.Inputs
	args.PrivilegeSeparation = entry.Observed(all, declared.PrivilegeSeparation, bool(live.Privsep), true)
	args.ExpiresAt = observedExpiry(all, declared.ExpiresAt, live.Expire)
	args.Comment = entry.ObservedText(all, declared.Comment, string(live.Comment))
	return response{ID: req.ID, Inputs: args, State: args.state(req.State.Secret)}, nil
}

// Delete removes the token with its ACL entries.
func (*APIToken) Delete(ctx context.Context, req infer.DeleteRequest[APITokenState]) (infer.DeleteResponse, error) {
	c, err := cluster.From(ctx)
	if err == nil {
		err = req.State.remove(ctx, c.API)
	}
	return infer.DeleteResponse{}, err
}
