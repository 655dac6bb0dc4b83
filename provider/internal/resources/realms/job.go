package realms

import (
	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
)

// RealmSyncJob is the resource of that name.
type RealmSyncJob struct {
	section.Resource[RealmSyncJobArgs, RealmSyncJobArgs]
}

// RealmSyncJobArgs are the inputs of a RealmSyncJob.
type RealmSyncJobArgs struct {
	Name           string   `pulumi:"name" pve:"id" as:"configID"`
	Realm          string   `pulumi:"realm" pve:"realm" as:"realm" is:"fixed"`
	Schedule       string   `pulumi:"schedule" pve:"schedule" as:"schedule"`
	Scope          string   `pulumi:"scope" pve:"scope" match:"users|groups|both"`
	EnableNewUsers *bool    `pulumi:"enableNewUsers,optional" pve:"enable-new" default:"1"`
	RemoveVanished []string `pulumi:"removeVanished,optional" pve:"remove-vanished" as:"vanished"`
	Enabled        *bool    `pulumi:"enabled,optional" pve:"enabled" default:"1"`
	Comment        *string  `pulumi:"comment,optional" pve:"comment" as:"line"`
}

// Spec implements section.Args.
func (RealmSyncJobArgs) Spec() section.Spec {
	return section.Spec{
		Noun: "sync job", Path: "/cluster/jobs/realm-sync/{id}", File: "jobs.cfg", Dialect: dialect,
		Store: section.Named{Listed: true, PostToItem: true, Repeat: []string{"schedule"}}, Missing: []string{"No such job '{id}'"},
		Needs: []section.Need{
			{Privilege: "Realm.AllocateUser", On: "/access/realm"}, {Privilege: "User.Modify", On: "/access/groups"},
			{Privilege: "Sys.Audit", On: "/"}, {Privilege: "Sys.Modify", On: "/", When: "to delete it"},
		},
		ExampleID: "corp-nightly",
	}
}

// Annotate describes the resource.
func (j *RealmSyncJob) Annotate(a infer.Annotator) {
	a.Describe(j, "Syncs the users and groups of an LDAP or Active Directory realm on a schedule.")
}

// Annotate describes the inputs.
func (j *RealmSyncJobArgs) Annotate(a infer.Annotator) {
	a.Describe(&j.Name, "The job's name. Changing it replaces the job.")
	a.Describe(&j.Realm, "The realm to sync. Changing it replaces the job.")
	a.Describe(&j.Schedule, "When it runs, as a calendar event such as `02:00` or `hourly`.")
	a.Describe(&j.Scope, scopeDescription)
	a.Describe(&j.EnableNewUsers, enableDescription)
	a.Describe(&j.RemoveVanished, vanishedDescription)
	a.Describe(&j.Enabled, "Whether the job runs. Default: true.")
	a.Describe(&j.Comment, "A note. Default: none.")
}
