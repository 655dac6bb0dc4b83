package lxcapi

import (
	"slices"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/snapshots"
)

var snapshotKind = snapshots.Kind{
	Guest: core.LXC, TaskPrefix: "vz", Reserved: []string{"current", "vzdump"}, Show: readable,
	Description: func(c *core.Cluster, text string) string {
		if text == "" {
			return ""
		}
		return stored(c, "description", text)
	},
}

func attachments(config params.Values) (attached []core.Attachment) {
	for _, key := range mounts(config) {
		mount := options(key, config[key])
		disk := core.Attachment{Slot: key, Source: mount["volume"], Replicate: mount.BoolOr("replicate", true)}
		switch {
		case key == "rootfs":
			disk.Backup, disk.BackupReason = true, "rootfs"
		case mountType(disk.Source) != volumeMount:
			disk.BackupReason = "not a volume"
		case mount.Bool("backup"):
			disk.Backup, disk.BackupReason = true, "enabled"
		default:
			disk.BackupReason = "disabled"
		}
		attached = append(attached, disk)
	}
	return attached
}

func usedBySnapshot(g *core.Guest, volumeID string) bool {
	return slices.ContainsFunc(g.Snapshots, func(snapshot core.Snapshot) bool { return uses(snapshot.Config, volumeID) })
}
