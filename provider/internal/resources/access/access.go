// Package access has the resources that say who may do what: Pool, Role, User, Group, Acl and ApiToken.
package access

import (
	"context"
	"regexp"
	"strings"
	"time"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/entry"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

const (
	realmPattern = `[A-Za-z][A-Za-z0-9._-]+`
	// Proxmox itself would accept a comma or semicolon in a name, and then split the name wherever it expects a list.
	userPattern = `[^\s:/,;]+@` + realmPattern
)

var (
	plainName = regexp.MustCompile(`^[A-Za-z0-9._-]+$`)
	userName  = regexp.MustCompile(`^` + userPattern + `$`)
	tokenName = regexp.MustCompile(`^` + realmPattern + `$`)
	tokenID   = regexp.MustCompile(`^(` + userPattern + `)!(` + realmPattern + `)$`)
)

func validatePlainName(v *lifecycle.Validation, path string) {
	entry.Match(v, path, plainName, "use letters, digits, ., - and _")
}

func validateUserName(v *lifecycle.Validation, path string) {
	entry.Match(v, path, userName, "use name@realm, such as deploy@pve, without blanks or any of : / , ;")
}

func get(ctx context.Context, path string, params pve.Params, out any) error {
	c, err := cluster.From(ctx)
	if err != nil {
		return err
	}
	return c.API.Get(ctx, path, params, out)
}

// at returns an entry that is found by reading its path.
func at(api *pve.Client, kind, resourceType, id, path string) entry.Entry {
	return entry.Entry{Kind: kind, Type: resourceType, ID: id, File: entry.UserConfig, Find: func(ctx context.Context) error {
		return api.Get(ctx, path, nil, nil)
	}}
}

// previewGrant is Preview for an entry that may widen the privileges of the login itself.
func previewGrant(ctx context.Context, c *cluster.Cluster, e entry.Entry, check func(*preflight.Checker)) error {
	// Announced afterwards, so that it cannot excuse the privileges that it needs itself.
	defer preflight.Expect(c, preflight.ACL, "")
	return e.Preview(ctx, c, check)
}

const expiryDescription = "When it stops working, as an RFC 3339 time such as `2030-01-31T00:00:00Z`. Default: never."

func validateExpiry(v *lifecycle.Validation) {
	if text, known := v.Inputs.Get("expiresAt").(string); known && expiry(&text) <= 0 {
		v.Fail("expiresAt", "%q is not accepted: use an RFC 3339 time after 1970, such as 2030-01-31T00:00:00Z", text)
	}
}

// expiry returns seconds since 1970, or 0 for never.
func expiry(text *string) int {
	moment, err := time.Parse(time.RFC3339, entry.Value(text, ""))
	if err != nil {
		return 0
	}
	return int(moment.Unix())
}

func sameExpiry(old, now any) bool {
	a, _ := old.(string)
	b, _ := now.(string)
	return expiry(&a) == expiry(&b)
}

func observedExpiry(all bool, declared *string, live pve.Int) *string {
	switch {
	case expiry(declared) == int(live):
		return declared
	case live == 0 || (declared == nil && !all):
		return nil
	}
	return new(time.Unix(int64(live), 0).UTC().Format(time.RFC3339))
}

func realmOf(user string) string { return user[strings.LastIndex(user, "@")+1:] }

// Resources lists the package's resources.
func Resources() []infer.InferredResource {
	return []infer.InferredResource{
		lifecycle.Resource(&Pool{}), lifecycle.Resource(&Role{}), lifecycle.Resource(&User{}),
		lifecycle.Resource(&Group{}), lifecycle.Resource(&ACL{}), lifecycle.Resource(&APIToken{}),
	}
}
