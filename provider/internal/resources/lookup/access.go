package lookup

import (
	"context"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// GetUsers is the function getUsers.
type GetUsers struct{}

// GetUsersResult is its result.
type GetUsersResult struct {
	Users []UserInfo `pulumi:"users"`
}

// UserInfo is an item of the result.
type UserInfo struct {
	Name    string   `pulumi:"name"`
	Enabled bool     `pulumi:"enabled"`
	Email   string   `pulumi:"email"`
	Groups  []string `pulumi:"groups"`
	Comment string   `pulumi:"comment"`
}

// Annotate describes the function.
func (f *GetUsers) Annotate(a infer.Annotator) {
	a.Describe(f, "Lists the users that the login may see.")
}

// Annotate describes the result.
func (r *GetUsersResult) Annotate(a infer.Annotator) {
	a.Describe(&r.Users, "The users, by name.")
}

// Annotate describes the fields.
func (i *UserInfo) Annotate(a infer.Annotator) {
	a.Describe(i, "A user in a listing.")
	a.Describe(&i.Name, "The name, as `name@realm`.")
	a.Describe(&i.Enabled, "Whether the user can log in.")
	a.Describe(&i.Email, "The mail address.")
	a.Describe(&i.Groups, "The user's groups.")
	a.Describe(&i.Comment, "The note.")
}

// Invoke implements the function.
func (*GetUsers) Invoke(ctx context.Context, _ infer.FunctionRequest[NoArgs]) (r infer.FunctionResponse[GetUsersResult], err error) {
	r.Output.Users, err = list(ctx, "/access/users", pve.Params{"full": true}, "userid", func(row pve.Values) UserInfo {
		return UserInfo{row["userid"], row["enable"] != "0", row["email"], sorted(row["groups"]), row["comment"]}
	})
	return r, err
}

// GetGroups is the function getGroups.
type GetGroups struct{}

// GetGroupsResult is its result.
type GetGroupsResult struct {
	Groups []GroupInfo `pulumi:"groups"`
}

// GroupInfo is an item of the result.
type GroupInfo struct {
	Name    string   `pulumi:"name"`
	Users   []string `pulumi:"users"`
	Comment string   `pulumi:"comment"`
}

// Annotate describes the function.
func (f *GetGroups) Annotate(a infer.Annotator) {
	a.Describe(f, "Lists the groups of users that the login may see.")
}

// Annotate describes the result.
func (r *GetGroupsResult) Annotate(a infer.Annotator) {
	a.Describe(&r.Groups, "The groups, by name.")
}

// Annotate describes the fields.
func (i *GroupInfo) Annotate(a infer.Annotator) {
	a.Describe(i, "A group in a listing.")
	a.Describe(&i.Name, "Its name.")
	a.Describe(&i.Users, "Its members.")
	a.Describe(&i.Comment, "Its note.")
}

// Invoke implements the function.
func (*GetGroups) Invoke(ctx context.Context, _ infer.FunctionRequest[NoArgs]) (r infer.FunctionResponse[GetGroupsResult], err error) {
	r.Output.Groups, err = list(ctx, "/access/groups", nil, "groupid", func(row pve.Values) GroupInfo {
		return GroupInfo{row["groupid"], sorted(row["users"]), row["comment"]}
	})
	return r, err
}

// GetRoles is the function getRoles.
type GetRoles struct{}

// GetRolesResult is its result.
type GetRolesResult struct {
	Roles []RoleInfo `pulumi:"roles"`
}

// RoleInfo is an item of the result.
type RoleInfo struct {
	Name       string   `pulumi:"name"`
	Privileges []string `pulumi:"privileges"`
	BuiltIn    bool     `pulumi:"builtIn"`
}

// Annotate describes the function.
func (f *GetRoles) Annotate(a infer.Annotator) {
	a.Describe(f, "Lists the roles, built-in ones included.")
}

// Annotate describes the result.
func (r *GetRolesResult) Annotate(a infer.Annotator) {
	a.Describe(&r.Roles, "The roles, by name.")
}

// Annotate describes the fields.
func (i *RoleInfo) Annotate(a infer.Annotator) {
	a.Describe(i, "A role in a listing.")
	a.Describe(&i.Name, "Its name.")
	a.Describe(&i.Privileges, "Its privileges.")
	a.Describe(&i.BuiltIn, "Whether it comes with Proxmox.")
}

// Invoke implements the function.
func (*GetRoles) Invoke(ctx context.Context, _ infer.FunctionRequest[NoArgs]) (r infer.FunctionResponse[GetRolesResult], err error) {
	r.Output.Roles, err = list(ctx, "/access/roles", nil, "roleid", func(row pve.Values) RoleInfo {
		return RoleInfo{row["roleid"], sorted(row["privs"]), row["special"] == "1"}
	})
	return r, err
}

// GetPools is the function getPools.
type GetPools struct{}

// GetPoolsResult is its result.
type GetPoolsResult struct {
	Pools []PoolInfo `pulumi:"pools"`
}

// PoolInfo is an item of the result.
type PoolInfo struct {
	Name    string `pulumi:"name"`
	VMIDs   []int  `pulumi:"vmIds"`
	Comment string `pulumi:"comment"`
}

// Annotate describes the function.
func (f *GetPools) Annotate(a infer.Annotator) {
	a.Describe(f, "Lists the resource pools that the login may see.")
}

// Annotate describes the result.
func (r *GetPoolsResult) Annotate(a infer.Annotator) {
	a.Describe(&r.Pools, "The pools, by name.")
}

// Annotate describes the fields.
func (i *PoolInfo) Annotate(a infer.Annotator) {
	a.Describe(i, "A resource pool in a listing.")
	a.Describe(&i.Name, "Its name.")
	a.Describe(&i.VMIDs, "Its guests, as far as the login may see them.")
	a.Describe(&i.Comment, "Its note.")
}

// Invoke implements the function.
func (*GetPools) Invoke(ctx context.Context, _ infer.FunctionRequest[NoArgs]) (r infer.FunctionResponse[GetPoolsResult], err error) {
	guests, err := readRows(ctx, "/cluster/resources", pve.Params{"type": "vm"}, "vmid")
	if err != nil {
		return r, err
	}
	members := map[string][]int{}
	for _, guest := range guests {
		members[guest["pool"]] = append(members[guest["pool"]], number(guest["vmid"]))
	}
	r.Output.Pools, err = list(ctx, "/pools", nil, "poolid", func(row pve.Values) PoolInfo {
		return PoolInfo{row["poolid"], append([]int{}, members[row["poolid"]]...), row["comment"]}
	})
	return r, err
}
