package realms

import (
	"context"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
)

// OpenIDRealm is the OpenIdRealm resource.
type OpenIDRealm struct {
	section.Resource[OpenIDRealmArgs, OpenIDRealmArgs]
}

// OpenIDRealmArgs are the inputs of an OpenIdRealm.
type OpenIDRealmArgs struct {
	Realm
	IssuerURL       string   `pulumi:"issuerUrl" pve:"issuer-url" match:"https?://\\S+"`
	ClientID        string   `pulumi:"clientId" pve:"client-id"`
	ClientSecret    *string  `pulumi:"clientSecret,optional" pve:"client-key" provider:"secret"`
	UsernameClaim   *string  `pulumi:"usernameClaim,optional" pve:"username-claim" is:"fixed"`
	Scopes          []string `pulumi:"scopes,optional" pve:"scopes" as:"words" default:"email profile"`
	Prompt          *string  `pulumi:"prompt,optional" pve:"prompt" match:"\\S+"`
	ACRValues       []string `pulumi:"acrValues,optional" pve:"acr-values" as:"listed"`
	CreateUsers     *bool    `pulumi:"createUsers,optional" pve:"autocreate" default:"0"`
	GroupsClaim     *string  `pulumi:"groupsClaim,optional" pve:"groups-claim" match:"[\\w.-]+"`
	CreateGroups    *bool    `pulumi:"createGroups,optional" pve:"groups-autocreate" default:"0"`
	OverwriteGroups *bool    `pulumi:"overwriteGroups,optional" pve:"groups-overwrite" default:"0"`
	QueryUserInfo   *bool    `pulumi:"queryUserInfo,optional" pve:"query-userinfo" default:"1"`
}

// Spec implements section.Args.
func (OpenIDRealmArgs) Spec() section.Spec { return spec("openid", "sso") }

// Annotate describes the resource.
func (r *OpenIDRealm) Annotate(a infer.Annotator) {
	a.SetToken("index", "OpenIdRealm")
	a.Describe(r, "A realm whose users log in through OpenID Connect. Deleting it leaves its users and their ACLs.")
}

// Annotate describes the inputs.
func (r *OpenIDRealmArgs) Annotate(a infer.Annotator) {
	a.Describe(&r.IssuerURL, "The identity provider's issuer URL.")
	a.Describe(&r.ClientID, "Proxmox's client id there.")
	a.Describe(&r.ClientSecret, "The client's secret. Proxmox shows it to anyone with `Sys.Audit` on `/access/realm`. Default: none.")
	a.Describe(&r.UsernameClaim, "The claim that becomes the user's name: `subject`, `username`, `email` or any other. "+
		"Changing it replaces the realm, and people then log in as new users. Default: `subject`.")
	a.Describe(&r.Scopes, "The scopes to ask for. Default: `email` and `profile`.")
	a.Describe(&r.Prompt, "What the identity provider asks of the user, such as `login` or `consent`. Default: its own choice.")
	a.Describe(&r.ACRValues, "The authentication context classes to ask for, in order of preference. Default: none.")
	a.Describe(&r.CreateUsers, "Whether a user is created at the first login. Default: false.")
	a.Describe(&r.GroupsClaim, "The claim that lists the user's groups, which become `<group>-<realm>`. Default: none.")
	a.Describe(&r.CreateGroups, "Whether missing groups are created. Default: false.")
	a.Describe(&r.OverwriteGroups, "Whether each login replaces the user's groups. Default: false.")
	a.Describe(&r.QueryUserInfo, "Whether the userinfo endpoint is asked for claims. Default: true.")
}

// Preview implements section.Previewer.
func (r OpenIDRealmArgs) Preview(_ context.Context, o *section.Object, check *preflight.Checker) error {
	if o.Replaced.Text("name") == r.Name && r.Name != "" {
		check.Warn("usernameClaim: Proxmox cannot change it, so %s is deleted and made again. Its users and their ACLs stay under "+
			"their old names. People then log in under the name in the new claim, as users who have no permissions yet", o)
	}
	return nil
}
