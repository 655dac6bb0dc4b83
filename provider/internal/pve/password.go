package pve

import (
	"context"
	"errors"
)

// ErrPasswordNeedsLogin is the error of SetPassword for a client that uses an API token.
var ErrPasswordNeedsLogin = errors.New("an API token cannot change a password")

// SetPassword changes a user's password, confirming with the client's own where Proxmox asks for it.
func (c *Client) SetPassword(ctx context.Context, user, password string) error {
	if c.session == nil {
		return ErrPasswordNeedsLogin
	}
	c.Redact(password)
	params := Params{"userid": user, "password": password}
	version, err := c.Version(ctx)
	if err != nil {
		return err
	}
	if version.AtLeast(8, 2) && !c.IsRoot() {
		params["confirmation-password"] = c.session.password
	}
	return c.Run(ctx, Call{Method: "PUT", Path: "/access/password", Params: params, What: "set the password of " + user, Repeatable: true})
}
