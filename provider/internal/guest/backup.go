package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

const (
	backupInput = "backupBeforeDelete"
	// backupLabel is in the notes of the backups that precede a delete.
	backupLabel = "before Pulumi deleted it"
)

// FinalBackup is the backup that is made before a guest is deleted.
type FinalBackup struct {
	Storage   string `pulumi:"storage"`
	Protected *bool  `pulumi:"protected,optional"`
}

// Annotate describes the fields.
func (b *FinalBackup) Annotate(a infer.Annotator) {
	a.SetToken("index", "GuestBackupBeforeDelete")
	a.Describe(b, "The backup that is made before a guest is deleted.")
	a.Describe(&b.Storage, "The storage or backup server that gets the backup. No older backup is pruned for it.")
	a.Describe(&b.Protected, "Whether the backup is kept from pruning and removal. Otherwise it is pruned "+
		"along with the backups of the next guest that has the id. Default: false.")
}

// Backup is a row of a storage's list of backups.
type Backup struct {
	VolID, Subtype, Notes pve.String
	VMID, CTime, Size     pve.Int
	Protected             pve.Bool
}

// ListBackups returns the backups of a VMID, or of all if it is 0, newest first.
func ListBackups(ctx context.Context, api *pve.Client, node, storage string, vmid int) ([]Backup, error) {
	params := pve.Params{"content": "backup"}
	if vmid != 0 {
		params["vmid"] = vmid
	}
	var backups []Backup
	if err := api.Get(ctx, pve.Path("nodes", node, "storage", storage, "content"), params, &backups); err != nil {
		return nil, fmt.Errorf("listing the backups on storage %q of node %s: %w", storage, node, err)
	}
	slices.SortFunc(backups, func(a, b Backup) int { return cmp.Compare(b.CTime, a.CTime) })
	return backups, nil
}

// declaredBackups holds, by URN, the backups that the program asks for now. A Delete is given only the old inputs,
// and would miss a backup that is declared in the very run that replaces the guest.
type declaredBackups struct{ sync.Map }

func validateBackup(v *lifecycle.Validation) {
	id, known := v.Inputs.Get(backupInput, "storage").(string)
	if err := settings.StorageID.Check(id); known && err != nil {
		v.Fail(backupInput+".storage", "%v", err)
	}
	if v.Context == nil || !v.Inputs.Has(backupInput) {
		return
	}
	if connected, err := cluster.From(v.Context); err == nil {
		cluster.Local[declaredBackups](connected).Store(lifecycle.Current(v.Context).URN, v.Inputs.Sub(backupInput))
	}
}

// finalBackup returns the settings of the backup that is due before a delete, or nil.
func (j *Job) finalBackup() lifecycle.Tree {
	if declared, found := cluster.Local[declaredBackups](j.Cluster).Load(j.Request.URN); found {
		return declared.(lifecycle.Tree)
	}
	return j.Request.Inputs.Sub(backupInput)
}

// backUpBeforeDelete stops the guest first, so that the backup has all that it ever wrote. After a failure it runs again.
func (j *Job) backUpBeforeDelete(ctx context.Context) error {
	wanted := j.finalBackup()
	if wanted == nil {
		return nil
	}
	archive, err := j.resumeBackup(ctx, wanted.Text("storage"))
	wasRunning := j.Running
	if err == nil && archive == "" {
		if err = j.stop(ctx); err == nil {
			archive, err = j.backUp(ctx, wanted)
		}
	}
	if err == nil {
		j.reportBackup(ctx, archive)
		return nil
	}
	advice := "Mend that and run again; or change or remove backupBeforeDelete, and run `pulumi up` before the delete"
	switch {
	case pve.IsOutcomeUnknown(err) || ctx.Err() != nil:
		advice = "The guest may be left stopped. The next run waits for a backup that is still running"
	case wasRunning && !j.Running:
		err = errors.Join(err, j.start(ctx))
	}
	return fmt.Errorf("%s was not deleted, as it has not been backed up: %w\n%s", j, err, advice)
}

// resumeBackup waits for a backup that an interrupted run left going, and returns its volume id or "".
// One that ended earlier does not count, as the guest may have run since.
func (j *Job) resumeBackup(ctx context.Context, storage string) (string, error) {
	tasks, err := j.followTasks(ctx, "vzdump")
	if err != nil {
		return "", err
	}
	// This also finds a storage that is missing or down before the guest is stopped.
	backups, err := ListBackups(ctx, j.API, j.Node, storage, j.VMID)
	if err == nil {
		err = j.readAll(ctx)
	}
	if err != nil || j.Running || len(tasks) == 0 || len(backups) == 0 {
		return "", err
	}
	if newest := backups[0]; strings.Contains(string(newest.Notes), backupLabel) && int64(newest.CTime) >= tasks[0].Started {
		return string(newest.VolID), nil
	}
	return "", nil
}

// backUp returns the new backup's volume id, which Proxmox does not tell. It is found by its notes.
func (j *Job) backUp(ctx context.Context, wanted lifecycle.Tree) (archive string, err error) {
	storage, nonce := wanted.Text("storage"), newNonce()
	params := pve.Params{
		"vmid": strconv.Itoa(j.VMID), "storage": storage, "compress": "zstd", "remove": false, "protected": wanted["protected"] == true,
		"notes-template": fmt.Sprintf("{{guestname}}, %s (%s)", backupLabel, nonce),
	}
	// Without pruning, Proxmox refuses a backup that would exceed the storage's retention.
	if mayOverride, _ := j.Holds(ctx, "/storage/"+storage, "Datastore.Allocate"); mayOverride {
		params["prune-backups"] = "keep-all=1"
	}
	isListed := func(ctx context.Context) (bool, error) {
		backups, err := ListBackups(ctx, j.API, j.Node, storage, j.VMID)
		if at := slices.IndexFunc(backups, func(b Backup) bool { return strings.Contains(string(b.Notes), nonce) }); at >= 0 {
			archive = string(backups[at].VolID)
		}
		return archive != "", err
	}
	err = j.API.Run(ctx, pve.Call{
		Method: http.MethodPost, Path: pve.Path("nodes", j.Node, "vzdump"), Params: params, What: fmt.Sprintf("back up %s to %s", j, storage),
		// A node makes one backup at a time.
		Limits: []pve.Limit{pve.Exclusive("the backups of node " + j.Node)}, Task: j.task("vzdump"), Done: isListed,
	})
	if pve.Mentions(err, "job errors") && strings.Contains(err.Error(), "max backup limit") {
		err = fmt.Errorf("%w\nSet backupBeforeDelete.protected, or grant Datastore.Allocate on /storage/%s, to exceed the limit", err, storage)
	}
	if err != nil {
		return "", err
	}
	if listed, err := isListed(ctx); listed || err != nil {
		return archive, err
	}
	// Proxmox answers "OK" and does nothing if the guest has left the node.
	return "", cmp.Or(j.ReadConfig(ctx), fmt.Errorf("the task succeeded, but storage %q does not list its backup", storage))
}

func (j *Job) reportBackup(ctx context.Context, archive string) {
	message := fmt.Sprintf("%s is backed up to %s", j, archive)
	if !j.Storage(ctx, storageOf(archive)).Shared {
		message += " on node " + j.Node
	}
	if omitted := j.notBackedUp(j.Live); len(omitted) > 0 {
		pve.Report(ctx).Warn(message + ". The backup leaves out " + strings.Join(omitted, ", "))
	} else {
		pve.Report(ctx).Info(message + ", with all of its disks")
	}
}

// isBackedUp follows Proxmox's rules for a disk or mount.
func (k *Kind) isBackedUp(volume planner.Volume, config Config) bool {
	flag := k.Table.Parse(volume.Key, config[volume.Key])["backup"]
	switch {
	case k.Container:
		return volume.Key == "rootfs" || volume.Storage() != "" && propstr.Bool(flag)
	case volume.Key == "efidisk0":
		return config["bios"] == "ovmf"
	}
	return flag == "" || propstr.Bool(flag)
}

// notBackedUp names the disks and mounts of a config that a backup leaves out, with what a delete does to each.
func (j *Job) notBackedUp(config Config) (names []string) {
	volumes := slices.DeleteFunc(j.Table.Volumes(config), func(v planner.Volume) bool { return j.isBackedUp(v, config) })
	for _, key := range Slots(config, "unused") {
		volumes = append(volumes, planner.Volume{Key: key, ID: config[key]})
	}
	for _, volume := range volumes {
		switch {
		case j.Table.Allocates(volume.Key, config[volume.Key]) || j.Live == nil && volume.Storage() != "" && !j.namesVolume(volume.Key):
			names = append(names, volume.Key+" (deleted with the guest)")
		case j.Owner(j.Guest).Owns(volume):
			names = append(names, fmt.Sprintf("%s (%s, deleted with the guest)", volume.Key, volume.ID))
		default:
			names = append(names, fmt.Sprintf("%s (%s, which outlives the guest)", volume.Key, volume.ID))
		}
	}
	return names
}

// namesVolume reports whether the program gives the slot an existing volume.
func (j *Job) namesVolume(slot string) bool {
	_, named := declaredVolumeIDs(j.Request.Inputs)[slot]
	return named
}

// backupOutlook continues the description of what a replacement deletes.
func (j *Job) backupOutlook() string {
	wanted := j.finalBackup()
	if wanted == nil {
		return ""
	}
	text := ". It is backed up to " + cmp.Or(wanted.Text("storage"), "its backup storage") + " first"
	if omitted := j.notBackedUp(j.Live); len(omitted) > 0 {
		text += ", without " + strings.Join(omitted, ", ")
	}
	return text
}

// previewBackup checks now what would otherwise come to light only when the guest is deleted.
func (j *Job) previewBackup(checks *preflight.Checker, after Config, node string) {
	r := j.Request
	if !r.Inputs.Has(backupInput) {
		return
	}
	storage := r.Inputs.Text(backupInput, "storage")
	checks.Storage(node, storage, "backup")
	checks.Privilege("/storage/"+storage, "Datastore.AllocateSpace", "put a backup there")
	j.Needs(checks, "back the "+j.Noun+" up before it is deleted", "VM.Backup")
	omitted := j.notBackedUp(after)
	if len(omitted) > 0 && (r.Changed(backupInput) || !slices.Equal(omitted, j.notBackedUp(j.Live))) {
		checks.Warn("%s: the backup will leave out %s", backupInput, strings.Join(omitted, ", "))
	}
}
