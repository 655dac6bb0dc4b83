package jobsapi

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/sections"
)

// backupOptions are those that a job and a single backup share.
func backupOptions(version core.Version) params.Schema {
	text, flag, count := params.String(), params.Bool(), params.Int().Min(0)
	options := params.Schema{
		"vmid": params.ListOf(params.VMID), "exclude": params.ListOf(params.VMID), "all": flag, "pool": text,
		"node": params.Format(params.NodeName), "storage": params.Format(params.StorageID),
		"mode": params.Enum("snapshot", "suspend", "stop"), "compress": params.Enum("0", "1", "gzip", "lzo", "zstd"),
		"bwlimit": count, "ionice": count.Max(8), "lockwait": count, "stopwait": count, "pigz": params.Int(), "zstd": params.Int(),
		"quiet": flag, "remove": flag, "stdexcludes": flag, "stop": flag, "protected": flag.Requires("storage"),
		"dumpdir": text, "tmpdir": text, "script": text, "exclude-path": params.Array(), "mailto": text,
		"notes-template":            text.MaxLen(1024).Requires("storage"),
		"mailnotification":          params.Enum("always", "failure"),
		"notification-mode":         params.Enum("auto", "legacy-sendmail", "notification-system"),
		"pbs-change-detection-mode": params.Enum("legacy", "data", "metadata"),
		"prune-backups":             core.Retention,
		"fleecing":                  params.Props(params.Schema{"enabled": flag.DefaultKey(), "storage": params.Format(params.StorageID)}),
		"performance": params.Props(params.Schema{
			"max-workers": params.Int().Range(1, 256), "pbs-entries-max": params.Int().Min(1),
		}),
	}
	if !version.AtLeast(9, 0) {
		options["maxfiles"] = params.Int().Min(1)
		options["notification-policy"], options["notification-target"] = params.Enum("always", "failure", "never"), params.Format(params.ConfigID)
	}
	return options
}

func backupJobs(version core.Version) sections.Endpoint {
	id := params.Format(params.ConfigID).MaxLen(50)
	options := backupOptions(version).With(params.Schema{
		"schedule": params.Schedule, "enabled": params.Bool(), "comment": params.String().MaxLen(512), "repeat-missed": params.Bool(),
		"starttime": params.String().Pattern(`\d{1,2}:\d{1,2}`), "dow": params.ListOf(nil).Requires("starttime"),
	})
	describe := func(r *api.Request, id string, entry object) {
		job := r.Cluster.BackupJobs[id]
		for key, value := range job {
			if keys := options[key].Keys(); keys != nil {
				entry[key], _ = keys.Parse(value)
			}
		}
		if job.Has("exclude-path") {
			entry["exclude-path"] = job.Array("exclude-path")
		}
	}
	return sections.Endpoint{
		Path: "/cluster/backup", ID: "id", IDSpec: id, Options: options, Fixed: params.Schema{"id": id}, HasDelete: true,
		File:    func(c *core.Cluster) sections.File { return c.BackupJobs },
		MayList: api.Needs("/", "Sys.Audit"), MayRead: api.Needs("/", "Sys.Audit"), MayWrite: api.Needs("/", "Sys.Modify"),
		Messages: sections.Messages{
			Exists: "Job '%s' already exists", MissingOnUpdate: "no such vzdump job",
			MissingOnDelete: "400 Parameter verification failed.\nid: No such job '%s'",
		},
		Check:   func(r *api.Request, action string) error { return checkBackupJob(r, action, options) },
		Prepare: prepareBackupJob, Item: describe,
		Listed: func(r *api.Request, id string, entry object) bool {
			describe(r, id, entry)
			return true
		},
	}
}

func checkBackupJob(r *api.Request, action string, options params.Schema) error {
	request, old := r.Params, r.Cluster.BackupJobs[r.Params["id"]]
	switch {
	case action == "read" && old == nil:
		return core.BadParam("id", "No such job '%s'", request["id"])
	case action != "create" && action != "update":
		return nil
	case request.Has("starttime") && request.Has("schedule"):
		return core.BadParam("starttime", "'starttime' and 'schedule' cannot both be set")
	case action == "create" && !request.Has("starttime") && !request.Has("schedule"):
		return core.BadParam("schedule", "neither 'starttime' nor 'schedule' were set")
	case action == "update" && len(request) == 1:
		return core.Errorf("no options specified")
	}
	for _, key := range request.List("delete") {
		if _, known := options[key]; !known || key == "schedule" || key == "enabled" {
			return core.Errorf("%v", core.BadParam("delete", "unknown option '%s'", key))
		}
	}
	request["id"] = request.Or("id", uuid.NewString())
	storage := request.Or("storage", old.Or("storage", "local"))
	err := cmp.Or(checkOptionPrivileges(r), r.Require("/storage/"+storage, "Datastore.Allocate"), r.RequirePool(request["pool"]))
	if err == nil && action == "update" && old != nil {
		return r.Require("/storage/"+old.Or("storage", "local"), "Datastore.Allocate")
	}
	return err
}

func checkOptionPrivileges(r *api.Request) error {
	for _, key := range []string{"script", "dumpdir", "tmpdir", "job-id"} {
		if !r.IsRoot() && (r.Params.Has(key) || slices.Contains(r.Params.List("delete"), key)) {
			return core.BadParam(key, "Only root may set this option.")
		}
	}
	if slices.ContainsFunc([]string{"bwlimit", "ionice", "performance"}, r.Params.Has) && !r.Can("/", "Sys.Modify") {
		return r.Require("/", "Sys.Modify")
	}
	if storage := params.Split(r.Params["fleecing"], "enabled")["storage"]; storage != "" {
		return r.Require("/storage/"+storage, "Datastore.AllocateSpace")
	}
	return nil
}

// replacedSelections lists, for each way to select guests, what an update that sets it drops.
var replacedSelections = map[string][]string{
	"vmid": {"all", "exclude", "pool"}, "all": {"vmid", "pool"}, "pool": {"vmid", "all", "exclude"},
}

func prepareBackupJob(r *api.Request, _ string, job params.Values) error {
	for key, others := range replacedSelections {
		for _, other := range others {
			if r.Params.Or(key, "0") != "0" && !r.Params.Has(other) {
				delete(job, other)
			}
		}
	}
	if job.Has("starttime") {
		job["schedule"] = strings.TrimSpace(job.Take("dow") + " " + job.Take("starttime"))
	}
	job["type"], job["enabled"] = "vzdump", job.Or("enabled", "1")
	if strings.Contains(job["comment"], "\n") {
		return core.Errorf("property contains a line feed")
	}
	return checkSelection(job)
}

var notesVariable = regexp.MustCompile(`\{\{([^\s{}]+)\}\}`)

// checkSelection fails unless the options select guests in exactly one way.
func checkSelection(options params.Values) error {
	for _, key := range []string{"all", "exclude", "pool"} {
		if options.Has("vmid") && options.Or(key, "0") != "0" {
			return core.BadParam(key, "option conflicts with option 'vmid'")
		}
	}
	if options.Has("exclude") && !options.Has("pool") {
		options["all"] = "1"
	}
	if options["vmid"] == "" && !options.Bool("all") && !options.Has("pool") {
		return core.BadParam("vmid", "property is missing")
	}
	template := options["notes-template"]
	for _, at := range notesVariable.FindAllStringSubmatchIndex(template, -1) {
		if name := template[at[2]:at[3]]; !slices.Contains([]string{"cluster", "guestname", "node", "vmid"}, name) {
			return core.BadParam("notes-template", "found unknown: variable '%s' at char %d", name, at[1]-len(name))
		}
	}
	return nil
}
