// Package access has the resources that say who may do what: Pool, Role, User, Group, Acl and ApiToken.
package access

import (
	"errors"
	"regexp"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// Resources lists the package's resources.
func Resources() []infer.InferredResource {
	return []infer.InferredResource{
		section.Register(&Pool{}),
		section.Register(&Role{}),
		section.Register(&User{}),
		section.Register(&Group{}),
		section.Register(&ACL{}),
		section.Register(&APIToken{}),
	}
}

const (
	realmPattern = `[A-Za-z][A-Za-z0-9._-]+`
	// Proxmox itself would accept a comma or semicolon in a name, and then split the name wherever it expects a list.
	userPattern = `[^\s:/,;]+@` + realmPattern

	expiryDescription = "When it stops working, as an RFC 3339 time such as `2030-01-31T00:00:00Z`. Default: never."
)

var (
	userID  = settings.NewPattern(userPattern, "a user", "use name@realm, such as deploy@pve, without blanks or any of : / , ;")
	tokenID = regexp.MustCompile(`^` + userPattern + `!` + realmPattern + `$`)
)

var dialect = settings.Dialect{Codecs: map[string]settings.Codec{
	"user": userID.Codec(),
	"tokenName": settings.NewPattern(realmPattern, "a token's name",
		"use a letter followed by at least one more letter, digit, dot, - or _").Codec(),
	"privilege": settings.NewPattern(`[A-Za-z]+(\.[A-Za-z]+)+`, "a privilege", "list one per item, such as VM.Audit").Codec(),
	"aclPath":   settings.Text(aclPath),
	"tokenID": settings.Text(func(text string) (string, error) {
		if !tokenID.MatchString(text) {
			// The text is not quoted: it may be a whole token, secret included.
			return "", errors.New("use the token's id, user@realm!name, without the secret: an ApiToken's tokenId")
		}
		return text, nil
	}),
}}

// accessStore is the shape of the endpoints that write user.cfg.
var accessStore = section.Named{Listed: true, NoDelete: true}
