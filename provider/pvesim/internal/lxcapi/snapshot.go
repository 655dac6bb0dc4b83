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
		isVolume := mountType(mount["volume"]) == volumeMount
		attached = append(attached, core.Attachment{
			Slot: key, Source: mount["volume"],
			Backup: key == "rootfs" || isVolume && mount.Bool("backup"), Replicate: mount.BoolOr("replicate", true),
		})
	}
	return attached
}

func usedBySnapshot(g *core.Guest, volumeID string) bool {
	return slices.ContainsFunc(g.Snapshots, func(snapshot core.Snapshot) bool { return uses(snapshot.Config, volumeID) })
}
