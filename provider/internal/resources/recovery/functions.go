package recovery

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// GetSnapshots is the function getSnapshots.
type GetSnapshots struct{}

// Annotate describes the function.
func (f *GetSnapshots) Annotate(a infer.Annotator) {
	a.Describe(f, "Lists the snapshots of a VM or container that can be rolled back to, whoever took them.")
}

// GetSnapshotsArgs are the arguments of getSnapshots.
type GetSnapshotsArgs struct {
	VMID int `pulumi:"vmId"`
}

// Annotate describes the arguments.
func (args *GetSnapshotsArgs) Annotate(a infer.Annotator) { a.Describe(&args.VMID, "The guest's id.") }

// SnapshotInfo is a snapshot in the result of getSnapshots.
type SnapshotInfo struct {
	Name        string `pulumi:"name"`
	Description string `pulumi:"description"`
	Parent      string `pulumi:"parent"`
	CreatedAt   string `pulumi:"createdAt"`
	HasMemory   bool   `pulumi:"hasMemory"`
}

// Annotate describes a snapshot.
func (s *SnapshotInfo) Annotate(a infer.Annotator) {
	a.Describe(s, "A snapshot in a listing.")
	a.Describe(&s.Name, "The snapshot's name.")
	a.Describe(&s.Description, "Its description.")
	a.Describe(&s.Parent, "The snapshot that it follows. Empty if there is none.")
	a.Describe(&s.CreatedAt, "When it was taken, in RFC 3339 form.")
	a.Describe(&s.HasMemory, "Whether it holds the VM's memory.")
}

// GetSnapshotsResult is the result of getSnapshots.
type GetSnapshotsResult struct {
	Snapshots []SnapshotInfo `pulumi:"snapshots"`
}

// Annotate describes the result.
func (r *GetSnapshotsResult) Annotate(a infer.Annotator) {
	a.Describe(&r.Snapshots, "The snapshots, newest first.")
}

// Invoke lists the snapshots.
func (*GetSnapshots) Invoke(
	ctx context.Context, req infer.FunctionRequest[GetSnapshotsArgs],
) (response infer.FunctionResponse[GetSnapshotsResult], err error) {
	j, err := findGuest(ctx, req.Input.VMID)
	if guest.IsGone(err) {
		return response, fmt.Errorf("vmId: there is no guest %d", req.Input.VMID)
	}
	if err != nil {
		return response, err
	}
	listed, err := j.ListSnapshots(ctx)
	response.Output.Snapshots = []SnapshotInfo{}
	for _, s := range slices.Backward(listed) {
		if s.SnapState == "" {
			response.Output.Snapshots = append(response.Output.Snapshots, SnapshotInfo{
				Name: string(s.Name), Description: withoutMark(s.Description), Parent: string(s.Parent),
				CreatedAt: timestamp(s.SnapTime), HasMemory: bool(s.VMState),
			})
		}
	}
	return response, err
}

// GetBackups is the function getBackups.
type GetBackups struct{}

// Annotate describes the function.
func (f *GetBackups) Annotate(a infer.Annotator) {
	a.Describe(f, "Lists backups in archives and on backup servers, also those of guests that are gone. "+
		"The login sees those of the ids that it has VM.Backup on, in storages that it has Datastore.AllocateSpace on. "+
		"What only a node that is down can read is left out, with a warning.")
}

// GetBackupsArgs are the arguments of getBackups.
type GetBackupsArgs struct {
	VMID    int    `pulumi:"vmId,optional"`
	Storage string `pulumi:"storage,optional"`
	Node    string `pulumi:"node,optional"`
}

// Annotate describes the arguments.
func (args *GetBackupsArgs) Annotate(a infer.Annotator) {
	a.Describe(&args.VMID, "Only backups of the guests that have had this id. Default: any.")
	a.Describe(&args.Storage, "Only backups on this storage. Default: on any that holds backups.")
	a.Describe(&args.Node, "Only backups that this node can read. Default: any.")
}

// BackupInfo is a backup in the result of getBackups.
type BackupInfo struct {
	VolumeID  string  `pulumi:"volumeId"`
	Node      string  `pulumi:"node"`
	VMID      int     `pulumi:"vmId"`
	GuestType string  `pulumi:"guestType"`
	CreatedAt string  `pulumi:"createdAt"`
	Size      float64 `pulumi:"size"`
	Notes     string  `pulumi:"notes"`
	Protected bool    `pulumi:"protected"`
}

// Annotate describes a backup.
func (b *BackupInfo) Annotate(a infer.Annotator) {
	a.Describe(b, "A backup in a listing.")
	a.Describe(&b.VolumeID, "What a guest's restore.volumeId takes.")
	a.Describe(&b.Node, "A node that can read it: the only one, unless its storage is shared.")
	a.Describe(&b.VMID, "The id that the guest had.")
	a.Describe(&b.GuestType, `"vm" or "container". Empty for a backup of anything else.`)
	a.Describe(&b.CreatedAt, "When the backup began, in RFC 3339 form.")
	a.Describe(&b.Size, "Its size in bytes.")
	a.Describe(&b.Notes, "Its notes, which often have the guest's name.")
	a.Describe(&b.Protected, "Whether it is kept from pruning and removal.")
}

// GetBackupsResult is the result of getBackups.
type GetBackupsResult struct {
	Backups []BackupInfo `pulumi:"backups"`
}

// Annotate describes the result.
func (r *GetBackupsResult) Annotate(a infer.Annotator) {
	a.Describe(&r.Backups, "The backups, newest first.")
}

// Invoke lists the backups.
func (*GetBackups) Invoke(
	ctx context.Context, req infer.FunctionRequest[GetBackupsArgs],
) (response infer.FunctionResponse[GetBackupsResult], err error) {
	c, err := cluster.From(ctx)
	if err != nil {
		return response, err
	}
	places, err := backupPlaces(ctx, c.API, req.Input)
	if err != nil {
		return response, err
	}
	backups := []BackupInfo{}
	for _, at := range places {
		listed, err := guest.ListBackups(ctx, c.API, at.node, at.storage, req.Input.VMID)
		// Leaving a storage out would let an older backup pass for the newest.
		if err != nil {
			return response, fmt.Errorf("%w\nTo look elsewhere only, give storage or node", err)
		}
		for _, b := range listed {
			backups = append(backups, BackupInfo{
				VolumeID: string(b.VolID), Node: at.node, VMID: int(b.VMID), GuestType: guestTypes[b.Subtype],
				CreatedAt: timestamp(b.CTime), Size: float64(b.Size), Notes: string(b.Notes), Protected: bool(b.Protected),
			})
		}
	}
	slices.SortFunc(backups, func(a, b BackupInfo) int {
		return cmp.Or(cmp.Compare(b.CreatedAt, a.CreatedAt), cmp.Compare(b.VolumeID, a.VolumeID))
	})
	response.Output.Backups = backups
	return response, nil
}

var guestTypes = map[pve.String]string{"qemu": "vm", "lxc": "container"}

type place struct{ node, storage string }

// backupPlaces has a shared storage once, and any other for each of its nodes that is up.
func backupPlaces(ctx context.Context, api *pve.Client, args GetBackupsArgs) (places []place, err error) {
	nodes, err := api.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	storages, err := api.Storages(ctx)
	if err != nil {
		return nil, err
	}
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(n pve.Node) bool { return args.Node != "" && n.Name != args.Node })
	storages = slices.DeleteFunc(slices.Clone(storages), func(s pve.Storage) bool {
		return s.Disabled || !s.Holds("backup") || args.Storage != "" && s.ID != args.Storage
	})
	switch {
	case len(nodes) == 0:
		return nil, fmt.Errorf("node: the cluster has no node %q", args.Node)
	case len(storages) == 0 && args.Storage != "":
		return nil, fmt.Errorf("storage: %s can see no enabled storage %q that holds backups", api.Identity(), args.Storage)
	}
	for _, s := range storages {
		var up, down []string
		for _, node := range nodes {
			if s.On(node.Name) && node.Online {
				up = append(up, node.Name)
			} else if s.On(node.Name) {
				down = append(down, node.Name)
			}
		}
		if s.Shared && len(up) > 0 {
			up, down = up[:1], nil
		}
		for _, node := range up {
			places = append(places, place{node, s.ID})
		}
		for _, node := range down {
			pve.Report(ctx).Warn(fmt.Sprintf("node %s is down, so the backups on its storage %q are not listed", node, s.ID))
		}
	}
	return places, nil
}
