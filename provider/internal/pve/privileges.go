package pve

import "context"

// Privileges returns what the login holds on a path. A key's presence means held; its value only says whether it propagates.
func (c *Client) Privileges(ctx context.Context, path string) (Values, error) {
	var byPath map[string]Values
	err := c.Get(ctx, "/access/permissions", Params{"path": path}, &byPath)
	return byPath[path], err
}
