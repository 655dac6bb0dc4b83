package guest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// Proxmox unpacks a disk of an OVA on a directory storage that holds images, and a stock host has none.
// There, a storage is defined for as long as the import takes, in a folder beside the OVA.
const temporaryStoragePrefix = "pulumi-import-"

// ovaImport returns the storages of an OVA that the writes import from, and of the disk made from it.
func (j *Job) ovaImport(writes Config) (source, target string) {
	for key, value := range writes {
		if from := j.Table.Parse(key, value)["import-from"]; strings.Contains(from, ".ova/") && storageOf(from) != "" {
			return storageOf(from), j.Table.Volume(key, value).Storage()
		}
	}
	return "", ""
}

// workingStorage returns an existing storage to unpack on, or "".
func (j *Job) workingStorage(ctx context.Context, node string, preferred ...string) string {
	storages, _ := j.Storages(ctx)
	for _, storage := range storages {
		preferred = append(preferred, storage.ID)
	}
	for _, id := range preferred {
		storage := j.Storage(ctx, id)
		usable := storage.Path != "" && storage.Holds("images") && !storage.Disabled && storage.On(node)
		if !usable || strings.HasPrefix(id, temporaryStoragePrefix) {
			continue
		}
		if allowed, err := j.Holds(ctx, "/storage/"+id, "Datastore.AllocateSpace"); allowed || err != nil {
			return id
		}
	}
	return ""
}

func (j *Job) checkWorkingStorage(ctx context.Context, checks *preflight.Checker, plan *planner.Plan, node string) {
	source, target := j.ovaImport(plan.Writes)
	if source == "" || node == "" || !checks.Enabled() || j.workingStorage(ctx, node, source, target) != "" {
		return
	}
	checks.Privilege("/storage", "Datastore.Allocate", "define a storage to unpack the OVA on, as no directory storage holds images")
}

// withWorkingStorage runs a config request, and gives it a storage to unpack on if it imports from an OVA.
func (j *Job) withWorkingStorage(ctx context.Context, writes Config, params pve.Params, request func() error) error {
	source, target := j.ovaImport(writes)
	if source == "" {
		return request()
	}
	if id := j.workingStorage(ctx, j.Node, source, target); id != "" {
		params["import-working-storage"] = id
		return request()
	}
	id, folder := j.temporaryStorage(), j.Storage(ctx, source).Path
	if folder == "" {
		return request()
	}
	err := j.API.Run(ctx, pve.Call{
		Method: http.MethodPost, Path: "/storage", What: "define storage " + id + " to unpack the OVA on", Repeatable: true,
		Params: pve.Params{"storage": id, "type": "dir", "path": path.Join(folder, "pulumi-import"), "content": "images", "nodes": j.Node},
	})
	if err != nil && !pve.Mentions(err, "already defined") {
		return fmt.Errorf("%w\nProxmox unpacks an OVA on a directory storage that holds images; enable that content on %q", err, source)
	}
	params["import-working-storage"] = id
	err = request()
	// An import that may still be running keeps its storage, and the next run removes it.
	if ctx.Err() != nil || pve.IsOutcomeUnknown(err) {
		return err
	}
	return errors.Join(err, j.removeTemporaryStorage(ctx))
}

func (j *Job) temporaryStorage() string { return fmt.Sprint(temporaryStoragePrefix, j.VMID) }

func (j *Job) removeTemporaryStorage(ctx context.Context) error {
	inputs, id := j.Request.Inputs, j.temporaryStorage()
	fromOVA := slices.ContainsFunc(inputs.Sub("disks").Keys(), func(slot string) bool {
		return strings.Contains(inputs.Text("disks", slot, "importFrom"), ".ova/")
	})
	if !fromOVA || j.Storage(ctx, id).ID == "" {
		return nil
	}
	err := j.API.Run(ctx, pve.Call{Method: http.MethodDelete, Path: pve.Path("storage", id), What: "remove storage " + id, Repeatable: true})
	if pve.IsNotFound(err) {
		return nil
	}
	return err
}
