package pve

import (
	"context"
	"fmt"
	"net/http"
)

// UserConfig is the file that holds users, groups, roles, ACLs and pools, as a key for [Exclusive].
const UserConfig = "user.cfg"

// JoinPool puts one member into a pool; kind is "vms" or "storage". A guest leaves the pool that it was in.
// Members go one by one, since Proxmox refuses a whole list if one is already as asked.
func (c *Client) JoinPool(ctx context.Context, pool, kind, id string) error {
	params := Params{"poolid": pool, kind: id}
	if kind == "vms" {
		params["allow-move"] = true
	}
	return c.editPool(ctx, fmt.Sprintf("add %s to pool %s", id, pool), params, "is already a pool member")
}

// LeavePool takes one member out of a pool, if both exist.
func (c *Client) LeavePool(ctx context.Context, pool, kind, id string) error {
	params := Params{"poolid": pool, kind: id, "delete": true}
	return c.editPool(ctx, fmt.Sprintf("take %s out of pool %s", id, pool), params, "is not a pool member", "does not exist")
}

func (c *Client) editPool(ctx context.Context, what string, params Params, alreadySo ...string) error {
	err := c.Run(ctx, Call{
		Method: http.MethodPut, Path: "/pools", Params: params, What: what, Repeatable: true, Limits: []Limit{Exclusive(UserConfig)},
	})
	if Mentions(err, alreadySo...) {
		return nil
	}
	return err
}
