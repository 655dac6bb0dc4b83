package accessapi

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/sections"
)

// Directory is what every LDAP and Active Directory server answers.
type Directory struct {
	// Password, if set, is the only one that a bind accepts.
	Password string
	Users    []string
	// Groups lists the members of each group.
	Groups map[string][]string
}

func directoryOf(c *core.Cluster) *Directory {
	d := core.Extension[Directory](c)
	if d.Users == nil {
		d.Users, d.Groups = []string{"alice", "bob"}, map[string][]string{"devs": {"alice"}}
	}
	return d
}

func (d *Directory) bind(realm params.Values) error {
	switch {
	case realm["port"] == core.ClosedPort:
		return core.Errorf("Connection refused")
	case realm.Has("bind_dn") && !realm.Has("password"):
		return core.Errorf("missing password for realm")
	case realm.Has("bind_dn") && d.Password != "" && realm["password"] != d.Password:
		return core.Errorf("ldap bind failed: Invalid credentials")
	}
	return nil
}

type syncJobFile struct{ sections.File }

func syncJobsOf(c *core.Cluster) sections.File {
	file := core.Extension[syncJobFile](c)
	if file.File == nil {
		file.File = sections.File{}
	}
	return file.File
}

func syncRoutes(r *api.Router) {
	maySync := api.All(api.Needs("/access/realm/{realm}", "Realm.AllocateUser"), api.Needs("/access/groups", "User.Modify"))
	r.Add("POST /access/domains/{realm}/sync", api.Route{
		Params: syncOptions.With(params.Schema{"realm": realmID, "dry-run": params.Bool()}), Allow: maySync, Handle: syncRealm,
	})
	audit := api.Needs("/", "Sys.Audit")
	sections.Endpoint{
		Path: "/cluster/jobs/realm-sync", ID: "id", IDSpec: params.Format(params.ConfigID), File: syncJobsOf, PostToItem: true,
		Options: syncOptions.With(params.Schema{"schedule": params.Schedule.Required(), "enabled": params.Bool(), "comment": params.String()}),
		Fixed:   params.Schema{"realm": realmID}, Repeated: []string{"schedule"}, HasDelete: true,
		MayList: audit, MayRead: audit, MayWrite: maySync, MayUpdate: maySync, MayDelete: api.Needs("/", "Sys.Modify"),
		Messages: sections.Messages{
			Exists: "Job '%s' already exists", MissingOnUpdate: "no such realm-sync job",
			MissingOnDelete: "400 Parameter verification failed.\nid: No such job '%s'",
		},
		Check: func(r *api.Request, action string) error {
			if id := r.Params["id"]; action == "read" && syncJobsOf(r.Cluster)[id] == nil {
				return core.BadParam("id", "No such job '%s'", id)
			}
			return nil
		},
		Prepare: prepareSyncJob,
		Item:    func(_ *api.Request, _ string, entry object) { delete(entry, "id") },
	}.AddTo(r)
}

func prepareSyncJob(r *api.Request, id string, job params.Values) error {
	realm, isNew := realmsOf(r.Cluster)[job["realm"]], syncJobsOf(r.Cluster)[id] == nil
	switch {
	case !job.Has("scope"):
		return core.Errorf("missing value for required option 'scope'")
	case isNew && realm == nil:
		return core.BadParam("realm", "No such realm '%s'", job["realm"])
	case isNew && !isDirectory(realm):
		return core.BadParam("realm", "Only LDAP/AD realms can be synced.")
	}
	job["type"], job["enabled"] = "realm-sync", job.Or("enabled", "1")
	return nil
}

func syncRealm(r *api.Request) (any, error) {
	id := r.Params["realm"]
	realm := realmsOf(r.Cluster)[id]
	if realm == nil {
		return nil, core.BadParam("realm", "Realm does not exist.")
	}
	if !isDirectory(realm) {
		return nil, core.Errorf("Cannot sync realm type '%s'! Only LDAP/AD realms can be synced.", realm["type"])
	}
	options := params.Split(realm["sync-defaults-options"], "")
	maps.Copy(options, r.Params)
	if !options.Has("scope") {
		return nil, core.BadParam("scope", "Not passed as parameter and not defined in realm default sync options.")
	}
	taskType := "auth-realm-sync"
	if options.Bool("dry-run") {
		taskType += "-test"
	}
	return r.Fork(taskType, id, func(t *core.Task) error {
		t.Logf("starting sync for realm %s", id)
		directory := directoryOf(t.Cluster)
		if err := cmp.Or(t.Work(), directory.bind(realm)); err != nil || options.Bool("dry-run") {
			return err
		}
		if options["scope"] != "groups" {
			directory.syncUsers(t.Cluster.Access, id, options)
		}
		if options["scope"] != "users" {
			directory.syncGroups(t.Cluster.Access, id)
		}
		return nil
	}), nil
}

func (d *Directory) syncUsers(db *acl.DB, realm string, options params.Values) {
	if slices.Contains(options.List("remove-vanished"), "entry") {
		maps.DeleteFunc(db.Users, func(id string, _ *acl.User) bool {
			return realmOf(id) == realm && !slices.Contains(d.Users, strings.TrimSuffix(id, "@"+realm))
		})
	}
	for _, name := range d.Users {
		if id := name + "@" + realm; db.Users[id] == nil {
			db.Users[id] = acl.NewUser()
			db.Users[id].Enabled = options.BoolOr("enable-new", true)
		}
	}
}

func (d *Directory) syncGroups(db *acl.DB, realm string) {
	for name, members := range d.Groups {
		group := name + "-" + realm
		if db.Groups[group] == nil {
			db.Groups[group] = params.Values{}
		}
		for _, member := range members {
			if user := db.Users[member+"@"+realm]; user != nil {
				user.Groups[group] = true
			}
		}
	}
}
