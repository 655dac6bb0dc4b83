package pve

import "context"

// Privileges returns what the login holds on a path. A key's presence means held; its value only says whether it propagates.
func (c *Client) Privileges(ctx context.Context, path string) (Values, error) {
	var byPath map[string]Values
	err := c.Get(ctx, "/access/permissions", Params{"path": path}, &byPath)
	return byPath[path], err
}

// AgentPrivilege takes one of version 9's VM.GuestAgent privileges, and names the one that this version has for it.
func (v Version) AgentPrivilege(privilege string) string {
	if v.AtLeast(9, 0) {
		return privilege
	}
	return "VM.Monitor"
}
