package jobs

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/storagedef"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// BackupJob backs guests up on a schedule.
type BackupJob struct {
	section.Resource[BackupArgs, BackupArgs]
}

// Spec implements section.Args.
func (BackupArgs) Spec() section.Spec {
	return section.Spec{
		Noun: "backup job", Path: "/cluster/backup/{id}", File: "jobs.cfg", Dialect: backupDialect,
		// Proxmox takes notes-template and protected only beside storage.
		Store:   backupStore{section.Named{Listed: true, Repeat: []string{"storage"}}},
		Missing: []string{"No such job '{id}'"},
		// Proxmox deletes a job with its last guest.
		Recreate: true,
		Needs: []section.Need{
			{Privilege: "Sys.Audit", On: "/"}, {Privilege: "Sys.Modify", On: "/"},
			{Privilege: "Datastore.Allocate", On: "/storage/{storage}", When: "for its storage"},
		},
		ExampleID: "nightly", Terraform: "backup_job",
	}
}

var (
	// A job that was made without a name has a UUID, which can be imported but not created.
	jobName    = settings.NewPattern(`[\w:-]{2,50}`, "a job's name", "use 2 to 50 letters, digits, - and _")
	newJobName = settings.NewPattern(`[a-zA-Z][\w-]+`, "a name for a new job", "start with a letter, and use letters, digits, - and _")

	notesVariable = regexp.MustCompile(`\{\{([^\s{}]+)\}\}`)

	backupDialect = settings.Dialect{Codecs: map[string]settings.Codec{
		"jobName": jobName.Codec(), "notes": {Encode: settings.Text(escapeNotes).Encode, Decode: unescapeNotes},
		"failures":    settings.Switch("failure", "always"),
		"compression": settings.Aliases(map[string]string{"none": "0", "lzo": "lzo", "gzip": "gzip", "zstd": "zstd"}),
	}}
)

// escapeNotes puts a template on one line, as Proxmox stores it.
func escapeNotes(text string) (string, error) {
	for _, match := range notesVariable.FindAllStringSubmatch(text, -1) {
		if !slices.Contains([]string{"cluster", "guestname", "node", "vmid"}, match[1]) {
			return "", fmt.Errorf("%q is not a variable; use {{cluster}}, {{guestname}}, {{node}} or {{vmid}}", match[0])
		}
	}
	return strings.NewReplacer(`\`, `\\`, "\n", `\n`).Replace(strings.TrimSpace(text)), nil
}

func unescapeNotes(stored string) any {
	return strings.NewReplacer(`\\`, `\`, `\n`, "\n").Replace(pve.AsWritten(stored))
}

// Annotate describes the resource.
func (j *BackupJob) Annotate(a infer.Annotator) {
	a.Describe(j, "A job that backs guests up on a schedule. It selects them by `vmIds`, `pool` or `all`, and still covers one that "+
		"is rebuilt. Deleting it deletes no backup. Import it by its id, which `pvesh get /cluster/backup` lists.")
}

// Validate implements section.Validator.
func (b BackupArgs) Validate(v *lifecycle.Validation) {
	all := v.Inputs.Get("all") == true
	selections := 0
	for _, selected := range []bool{v.Inputs.Has("vmIds"), v.Inputs.Has("pool"), all} {
		if selected {
			selections++
		}
	}
	switch {
	case !v.Inputs.Known("all"):
	case selections != 1:
		v.Fail("vmIds", "select the guests in exactly one way: with vmIds, pool or all")
	case len(b.ExcludeVMIDs) > 0 && !all:
		v.Fail("excludeVmIds", "it needs all to be true")
	}
	if v.Inputs.Has("vmIds") && v.Inputs.Known("vmIds") && len(b.VMIDs) == 0 {
		v.Fail("vmIds", "list at least one guest: Proxmox cannot store an empty job")
	}
	if v.Inputs.Get("fleecing", "enabled") == true && !v.Inputs.Has("fleecing", "storage") {
		v.Fail("fleecing.storage", "fleecing needs a storage")
	}
	storagedef.ValidateRetention(v)
}

// Compare also updates the job when one of its guests is rebuilt.
func (j *BackupJob) Compare(d *lifecycle.Diff, state, args BackupArgs) {
	j.Resource.Compare(d, state, args)
	updateForNewGuests(d, "vmIds", args.VMIDs...)
	updateForNewGuests(d, "excludeVmIds", args.ExcludeVMIDs...)
}

// Preview implements section.Previewer.
func (b BackupArgs) Preview(ctx context.Context, o *section.Object, check *preflight.Checker) error {
	inputs := lifecycle.Current(ctx).Inputs
	if lifecycle.Current(ctx).IsNew() && b.Name != "" {
		if err := newJobName.Check(b.Name); err != nil {
			return fmt.Errorf("name: %w", err)
		}
	}
	node := inputs.Text("node")
	check.Node(node)
	check.Storage(node, b.Storage, "backup")
	check.Privilege("/storage/"+b.Storage, "Datastore.Allocate", "let a job write and prune backups there")
	check.Storage(node, inputs.Text("fleecing", "storage"), "images")
	check.Pool(inputs.Text("pool"))
	for _, vmid := range b.VMIDs {
		check.Guest(vmid)
	}
	checkSchedule(ctx, o, check)
	return nil
}

// backupStore refuses a storage that holds no backups. Proxmox would accept the job, and fail at each of its runs.
type backupStore struct{ section.Named }

func (s backupStore) Read(ctx context.Context, o *section.Object) (settings.Config, error) {
	live, err := s.Named.Read(ctx, o)
	if live == nil {
		return nil, err
	}
	if live["storage"] == "" && live["dumpdir"] == "" {
		live["storage"] = "local"
	}
	if live["compress"] == "1" {
		live["compress"] = "lzo"
	}
	return live, nil
}

func (s backupStore) Create(ctx context.Context, o *section.Object, values settings.Config) error {
	if err := requireBackupContent(ctx, o.API, values["storage"]); err != nil {
		return err
	}
	return s.Named.Create(ctx, o, values)
}

func (s backupStore) Update(ctx context.Context, o *section.Object, live, writes settings.Config) error {
	if err := requireBackupContent(ctx, o.API, writes["storage"]); err != nil {
		return err
	}
	storagedef.ResolveRetention(lifecycle.Current(ctx).Inputs, writes)
	// Proxmox refuses to delete this one.
	if enabled, changes := writes["enabled"]; changes && enabled == "" {
		writes["enabled"] = "1"
	}
	return s.Named.Update(ctx, o, live, writes)
}

func requireBackupContent(ctx context.Context, api *pve.Client, id string) error {
	if id == "" {
		return nil
	}
	var config pve.Values
	if err := api.Get(ctx, pve.Path("storage", id), nil, &config); err != nil {
		return fmt.Errorf("storage: %w", err)
	}
	if !pve.StorageOf(config).Holds("backup") {
		return fmt.Errorf("storage %q does not hold backup content, so the job would fail at each run; "+
			"add backup to its contentTypes, or turn it on with a StorageContent resource that this one depends on", id)
	}
	return nil
}
