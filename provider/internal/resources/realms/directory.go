package realms

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// Directory is the inputs that LDAP and Active Directory share. A change of one with the flag "source" syncs again.
type Directory struct {
	Realm
	Server             string            `pulumi:"server" pve:"server1" as:"host" is:"source"`
	FallbackServer     *string           `pulumi:"fallbackServer,optional" pve:"server2" as:"host"`
	Port               *int              `pulumi:"port,optional" pve:"port" range:"1..65535"`
	Mode               *string           `pulumi:"mode,optional" pve:"mode" match:"ldap|ldaps|ldap\\+starttls" default:"ldap"`
	VerifyCertificate  *bool             `pulumi:"verifyCertificate,optional" pve:"verify" default:"0"`
	CAPath             *string           `pulumi:"caPath,optional" pve:"capath" as:"path"`
	BindDN             *string           `pulumi:"bindDn,optional" pve:"bind_dn" as:"line" is:"source"`
	BindPassword       *string           `pulumi:"bindPassword,optional" pve:"password" is:"writeOnly" provider:"secret"`
	CaseSensitive      *bool             `pulumi:"caseSensitive,optional" pve:"case-sensitive" default:"1"`
	UserFilter         *string           `pulumi:"userFilter,optional" pve:"filter" as:"line" is:"source"`
	UserClasses        []string          `pulumi:"userClasses,optional" pve:"user_classes" as:"[]class" is:"source"`
	UserAttributes     map[string]string `pulumi:"userAttributes,optional" pve:"sync_attributes" as:"attributes" is:"source"`
	GroupDN            *string           `pulumi:"groupDn,optional" pve:"group_dn" as:"line" is:"source"`
	GroupFilter        *string           `pulumi:"groupFilter,optional" pve:"group_filter" as:"line" is:"source"`
	GroupClasses       []string          `pulumi:"groupClasses,optional" pve:"group_classes" as:"[]class" is:"source"`
	GroupNameAttribute *string           `pulumi:"groupNameAttribute,optional" pve:"group_name_attr" as:"class" is:"source"`
	SyncOptions        *RealmSyncOptions `pulumi:"syncOptions,optional" pve:"sync-defaults-options"`
	Sync               *bool             `pulumi:"sync,optional"`
}

// RealmSyncOptions say what a sync does.
type RealmSyncOptions struct {
	Scope          *string  `pulumi:"scope,optional" pve:"/scope" match:"users|groups|both" is:"source"`
	EnableNewUsers *bool    `pulumi:"enableNewUsers,optional" pve:"/enable-new" default:"1"`
	RemoveVanished []string `pulumi:"removeVanished,optional" pve:"/remove-vanished" as:"vanished" is:"source"`
}

const (
	scopeDescription    = "What is synced: `users`, `groups` or `both`."
	enableDescription   = "Whether new users can log in at once. Default: true."
	vanishedDescription = "What goes when the directory no longer has it: `entry` for the user or group, even one that a program declares, " +
		"`acl` for its permissions, and `properties`. Default: nothing."
)

// Annotate describes the inputs.
func (d *Directory) Annotate(a infer.Annotator) {
	a.Describe(&d.Server, "The server's name or address.")
	a.Describe(&d.FallbackServer, "The server to use when the first is down. Default: none.")
	a.Describe(&d.Port, "The servers' port. Default: that of the mode.")
	a.Describe(&d.Mode, "`ldap`, `ldaps` or `ldap+starttls`. Default: `ldap`, which is not encrypted.")
	a.Describe(&d.VerifyCertificate, "Whether the server's certificate is verified. Proxmox's default: false.")
	a.Describe(&d.CAPath, "The file or directory of CAs on the nodes. Default: /etc/ssl/certs.")
	a.Describe(&d.BindDN, "Whom Proxmox searches as. Default: anonymous.")
	a.Describe(&d.BindPassword, "The password of `bindDn`. It cannot be read back, so it is sent only when it changes.")
	a.Describe(&d.CaseSensitive, "Whether the case of user names matters. Default: true.")
	a.Describe(&d.UserFilter, "An LDAP filter for the users to sync. Default: all.")
	a.Describe(&d.UserClasses, "The object classes of users. Default: the usual ones.")
	a.Describe(&d.UserAttributes, "The attribute for each of a user's fields, such as `{ email: mail }`. Default: the usual ones.")
	a.Describe(&d.GroupDN, "Where groups are searched. Default: the base DN.")
	a.Describe(&d.GroupFilter, "An LDAP filter for the groups to sync. Default: all.")
	a.Describe(&d.GroupClasses, "The object classes of groups. Default: the usual ones.")
	a.Describe(&d.GroupNameAttribute, "The attribute that names a group. Default: the first part of its DN.")
	a.Describe(&d.SyncOptions, "What a sync does unless it is told otherwise. Default: users and groups are added, and nothing is removed.")
	a.Describe(&d.Sync, "Whether to sync when the realm is created, and when what it searches changes. The resource is done only once "+
		"the sync is, so an `Acl` for `<group>-<realm>` can follow it. Default: false.")
}

// Annotate describes the fields.
func (s *RealmSyncOptions) Annotate(a infer.Annotator) {
	a.Describe(s, "What a sync of a realm does.")
	a.Describe(&s.Scope, scopeDescription)
	a.Describe(&s.EnableNewUsers, enableDescription)
	a.Describe(&s.RemoveVanished, vanishedDescription)
}

var syncNeeds = []section.Need{
	{Privilege: "Realm.AllocateUser", On: "/access/realm/{realm}", When: "to sync"},
	{Privilege: "User.Modify", On: "/access/groups", When: "to sync"},
}

func directorySpec(kind string) section.Spec {
	s := spec(kind, "corp")
	s.Needs = append(s.Needs, syncNeeds...)
	return s
}

// pendingSync outlives a failed sync, after which the inputs no longer differ.
const pendingSync = "sync"

func (d Directory) needsSync(r *lifecycle.Request, o *section.Object) bool {
	changed := func(at settings.Place) bool { return at.Is("source") && r.Changed(at.Path...) }
	return d.Sync != nil && *d.Sync &&
		(r.Creating || r.Changed("sync") || r.IsPending(pendingSync) || slices.ContainsFunc(o.Table.Settings(), changed))
}

// Preview implements section.Previewer.
func (d Directory) Preview(ctx context.Context, o *section.Object, check *preflight.Checker) error {
	if !d.needsSync(lifecycle.Current(ctx), o) {
		return nil
	}
	for _, need := range syncNeeds {
		check.Privilege(strings.Replace(need.On, "{realm}", d.Name, 1), need.Privilege, "sync the realm")
	}
	if d.SyncOptions != nil && slices.Contains(d.SyncOptions.RemoveVanished, "entry") {
		check.Warn("%s is synced, which deletes its users and groups that the directory does not list", o)
	}
	return nil
}

// Finish syncs.
func (d Directory) Finish(ctx context.Context, o *section.Object) error {
	r := lifecycle.Current(ctx)
	if !d.needsSync(r, o) {
		return nil
	}
	r.AddPending(pendingSync)
	live, err := o.Read(ctx)
	if err == nil {
		params := pve.Params{"scope": cmp.Or(propstr.Parse(live["sync-defaults-options"], "")["scope"], "both")}
		err = o.Send(ctx, "sync", pve.Call{Method: http.MethodPost, Path: o.Path() + "/sync", Params: params})
	}
	return lifecycle.Partial(err)
}

// LdapRealm is the resource of that name.
type LdapRealm struct {
	section.Resource[LdapRealmArgs, LdapRealmArgs]
}

// LdapRealmArgs are the inputs of an LdapRealm.
type LdapRealmArgs struct {
	Directory
	BaseDN            string `pulumi:"baseDn" pve:"base_dn" as:"line" is:"source"`
	UsernameAttribute string `pulumi:"usernameAttribute" pve:"user_attr" match:"\\S{2,}" is:"source"`
}

// Spec implements section.Args.
func (LdapRealmArgs) Spec() section.Spec { return directorySpec("ldap") }

// Annotate describes the resource.
func (r *LdapRealm) Annotate(a infer.Annotator) {
	a.Describe(r, "A realm whose users log in with their LDAP password. Deleting it leaves its users, groups and ACLs.")
}

// Annotate describes the inputs.
func (r *LdapRealmArgs) Annotate(a infer.Annotator) {
	a.Describe(&r.BaseDN, "Where users are searched, such as `dc=example,dc=com`.")
	a.Describe(&r.UsernameAttribute, "The attribute that holds a user's name, such as `uid`.")
}

// ActiveDirectoryRealm is the resource of that name.
type ActiveDirectoryRealm struct {
	section.Resource[ActiveDirectoryRealmArgs, ActiveDirectoryRealmArgs]
}

// ActiveDirectoryRealmArgs are the inputs of an ActiveDirectoryRealm.
type ActiveDirectoryRealmArgs struct {
	Directory
	Domain            string  `pulumi:"domain" pve:"domain" as:"name" is:"source"`
	BaseDN            *string `pulumi:"baseDn,optional" pve:"base_dn" as:"line" is:"source"`
	UsernameAttribute *string `pulumi:"usernameAttribute,optional" pve:"user_attr" match:"\\S{2,}" is:"source"`
}

// Spec implements section.Args.
func (ActiveDirectoryRealmArgs) Spec() section.Spec { return directorySpec("ad") }

// Annotate describes the resource.
func (r *ActiveDirectoryRealm) Annotate(a infer.Annotator) {
	a.Describe(r, "A realm whose users log in with their Active Directory password. Deleting it leaves its users, groups and ACLs.")
}

// Annotate describes the inputs.
func (r *ActiveDirectoryRealmArgs) Annotate(a infer.Annotator) {
	a.Describe(&r.Domain, "The domain, such as `corp.example.com`.")
	a.Describe(&r.BaseDN, "Where users are searched. Default: the whole domain.")
	a.Describe(&r.UsernameAttribute, "The attribute that holds a user's name. Default: `sAMAccountName`.")
}
