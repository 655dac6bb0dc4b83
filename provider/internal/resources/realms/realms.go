// Package realms has the authentication realms, and the job that syncs a directory's users.
package realms

import (
	"cmp"
	"strings"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// Resources lists the package's resources.
func Resources() []infer.InferredResource {
	return []infer.InferredResource{
		section.Register(&LdapRealm{}), section.Register(&ActiveDirectoryRealm{}), section.Register(&OpenIDRealm{}),
		section.Register(&RealmSyncJob{}),
	}
}

// Realm is the inputs that all realms share.
type Realm struct {
	Name      string  `pulumi:"name" pve:"realm" as:"realm"`
	Comment   *string `pulumi:"comment,optional" pve:"comment" as:"comment"`
	IsDefault *bool   `pulumi:"isDefault,optional" pve:"default" as:"flag"`
}

// Annotate describes the inputs.
func (r *Realm) Annotate(a infer.Annotator) {
	a.Describe(&r.Name, "The part of a user's name after the @. Changing it replaces the realm; its users and their ACLs keep the old name.")
	a.Describe(&r.Comment, "What the login form shows. Default: the name.")
	a.Describe(&r.IsDefault, "Whether the login form selects this realm. Only one can have it. Default: false.")
}

var attribute = settings.NewPattern(`[a-zA-Z0-9]+`, "an attribute or class", "use letters and digits")

var dialect = settings.Dialect{Codecs: map[string]settings.Codec{
	"realm":  settings.NewPattern(`[A-Za-z][\w.-]{1,31}`, "a realm's name", "use 2 to 32 letters, digits, dots, - and _").Codec(),
	"words":  settings.List(" ", false, settings.Verbatim),
	"listed": settings.List(",", true, settings.Verbatim),
	"class":  attribute.Codec(), "vanished": vanishedCodec,
	"attributes": settings.Pairs(",",
		func(field, source string) (string, error) {
			return field + "=" + source, cmp.Or(attribute.Check(field), attribute.Check(strings.ReplaceAll(source, "-", "")))
		},
		func(entry string) (field, source string) {
			field, source, _ = strings.Cut(entry, "=")
			return field, source
		}),
}}

// vanishedCodec reads Proxmox's word for an empty list.
var vanishedCodec = func() settings.Codec {
	codec := settings.List(";", false, settings.NewPattern(`acl|entry|properties`, "accepted", "use acl, entry or properties").Codec())
	list := codec.Decode
	codec.Decode, codec.Absent = func(stored string) any { return list(strings.TrimPrefix(stored, "none")) }, []any{}
	return codec
}()

func spec(kind, exampleID string) section.Spec {
	return section.Spec{
		Noun: "realm", Path: "/access/domains/{realm}", File: "domains.cfg", Dialect: dialect,
		Store:     section.Named{Fixed: settings.Config{"type": kind}},
		Missing:   []string{"domain '{realm}' does not exist"},
		Needs:     []section.Need{{Privilege: "Realm.Allocate", On: "/access/realm"}},
		ExampleID: exampleID, Terraform: "realm_" + kind,
	}
}
