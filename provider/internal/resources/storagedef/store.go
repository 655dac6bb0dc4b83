package storagedef

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/storage"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// activationTimeout covers a login to an iSCSI target. A mount is made within the request for the status.
const activationTimeout = 30 * time.Second

// store handles storages of one type only, and deletes none that a guest uses.
type store struct {
	section.Named
	kind kind
}

func (s store) Read(ctx context.Context, o *section.Object) (settings.Config, error) {
	live, err := s.Named.Read(ctx, o)
	if live == nil {
		return nil, err
	}
	return normalize(live), nil
}

// normalize puts a definition into the form that the inputs are mapped to.
func normalize(live settings.Config) settings.Config {
	// Only iSCSI has an input that stands for this word.
	if live["content"] == "none" && live["type"] != "iscsi" {
		delete(live, "content")
	}
	if live[keyOption] != "" {
		live[hasKey] = "1"
	}
	// In place of a path, this may say whether the storage's own path is meant.
	if mount := live["is_mountpoint"]; propstr.Bool(mount) {
		live["is_mountpoint"] = live["path"]
	} else if !strings.HasPrefix(mount, "/") {
		delete(live, "is_mountpoint")
	}
	return live
}

func (s store) Update(ctx context.Context, o *section.Object, live, writes settings.Config) error {
	ResolveRetention(lifecycle.Current(ctx).Inputs, writes)
	return s.Named.Update(ctx, o, live, writes)
}

// Delete does the looking that Proxmox leaves out.
func (s store) Delete(ctx context.Context, o *section.Object) error {
	live, err := s.Read(ctx, o)
	if live == nil {
		return err
	}
	held, err := o.API.Privileges(ctx, "/vms")
	if err != nil {
		return err
	}
	if !propstr.Bool(held["VM.Audit"]) {
		return fmt.Errorf("%s was not deleted, as %s cannot see every guest that may use it. %s",
			o, o.API.Identity(), pve.GrantAdvice(o.API.Identity(), "/vms", "VM.Audit"))
	}
	users, err := storage.UsersOfStorage(ctx, o.API, pve.StorageOf(live))
	if err != nil {
		return err
	}
	if len(users) > 0 {
		return fmt.Errorf("%s was not deleted, as guests would lose %s. Move or remove those first, "+
			"or keep the storage with `pulumi state delete`", o, listUsers(users))
	}
	return s.Named.Delete(ctx, o)
}

func listUsers(users []storage.VolumeUser) string {
	const most = 20
	var names []string
	for _, user := range users {
		names = append(names, user.String())
	}
	names = slices.Compact(names)
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// changesAny reports whether the request changes an input that has the flag.
func changesAny(r *lifecycle.Request, o *section.Object, flag string) bool {
	return slices.ContainsFunc(o.Table.Settings(), func(at settings.Place) bool { return at.Is(flag) && r.Changed(at.Path...) })
}

// Finish waits until the storage is active on its nodes. Proxmox tries a new one on one node only, and a changed one on none.
func (Common) Finish(ctx context.Context, o *section.Object) error {
	r := lifecycle.Current(ctx)
	if !r.Creating && !r.Resuming && !changesAny(r, o, "activates") {
		return nil
	}
	live, err := o.Read(ctx)
	if err != nil {
		return err
	}
	nodes, err := nodesToCheck(ctx, o, pve.StorageOf(live))
	if err != nil {
		return err
	}
	err = pve.Await(ctx, pve.Wait{
		What: o.String() + " to be active on its nodes", Timeout: activationTimeout,
		Advice: "`pvesm status --storage " + o.ID() + "` on such a node gives the reason. " +
			"If only some nodes have the storage, list those in nodes.",
		Poll: func(ctx context.Context) (bool, string, error) {
			var inactive []string
			for _, node := range nodes {
				var status struct{ Active pve.Bool }
				if err := o.API.Get(ctx, pve.Path("nodes", node, "storage", o.ID(), "status"), nil, &status); err != nil {
					return false, "", err
				}
				if !status.Active {
					inactive = append(inactive, node)
				}
			}
			nodes = inactive
			return len(nodes) == 0, "inactive on " + strings.Join(nodes, ", "), nil
		},
	})
	// The definition is written, so the state must have the new inputs for the next run to take them back.
	return lifecycle.Partial(err)
}

func nodesToCheck(ctx context.Context, o *section.Object, s pve.Storage) (online []string, err error) {
	if s.Disabled {
		return nil, nil
	}
	nodes, err := o.API.Nodes(ctx)
	for _, node := range nodes {
		switch {
		case !s.On(node.Name):
		case node.Online:
			online = append(online, node.Name)
		default:
			pve.Report(ctx).Warn(fmt.Sprintf("%s is not checked on node %s, which is offline", o, node.Name))
		}
	}
	return online, err
}
