package storage

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

var driveSlot = regexp.MustCompile(`^(ide|sata|scsi|virtio)\d+$`)

func requireUnused(ctx context.Context, api *pve.Client, l location) error {
	users, err := UsersOf(ctx, api, l.node, l.volumeID, RecentUse)
	if err != nil {
		return err
	}
	if len(users) > 0 {
		names := make([]string, len(users))
		for i, user := range users {
			names[i] = user.String()
		}
		return fmt.Errorf("it is in use as %s; detach it first", strings.Join(names, " and "))
	}
	held, err := api.Privileges(ctx, "/vms")
	if err != nil {
		return err
	}
	if propagates := propstr.Bool(held["VM.Audit"]); !propagates {
		return errors.New("a guest that the login cannot see may use it. " +
			"Grant VM.Audit on /vms, or use the retainOnDelete option and delete it by hand")
	}
	return nil
}

// grow resizes a disk through the VM that has it, as the API offers no other way.
func grow(ctx context.Context, api *pve.Client, state VolumeState, preview bool) error {
	if state.Format == "vmdk" {
		return fmt.Errorf("size: Proxmox does not resize a vmdk such as %s; declare a larger Volume in another format and copy the data",
			state.VolumeID)
	}
	users, err := UsersOf(ctx, api, state.Node, state.VolumeID, RecentUse)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(users, func(u VolumeUser) bool {
		return u.Type == "qemu" && driveSlot.MatchString(u.Key) && !u.Pending && u.Snapshot == ""
	})
	if i < 0 {
		return fmt.Errorf("size: %s is not attached to a VM, and Proxmox resizes a disk only through one. "+
			"Attach it at its present size first, and grow it in the next update", state.VolumeID)
	}
	if preview {
		return nil
	}
	user := users[i]
	size := (state.size() + propstr.MiB - 1) / propstr.MiB * propstr.MiB
	return api.Run(ctx, pve.Call{
		Method: http.MethodPut, Path: pve.Path("nodes", user.Node, "qemu", user.VMID, "resize"),
		Params: pve.Params{"disk": user.Key, "size": size.String()},
		What:   fmt.Sprintf("grow %s to %s as %s", state.VolumeID, size, user), Repeatable: true,
		Task: &pve.TaskHint{Node: user.Node, Type: "resize", ID: strconv.Itoa(user.VMID)},
		Done: func(ctx context.Context) (bool, error) {
			found, err := state.find(ctx, api)
			return found != nil && propstr.Size(found.Size) >= size, err
		},
	})
}
