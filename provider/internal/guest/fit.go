package guest

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// This file says which nodes have what a guest needs.

// fittingNodes fails, with the reason for each node, if none fits. source is that of a clone.
func (j *Job) fittingNodes(ctx context.Context, isAllowed func(string) bool, config Config, source *Guest) (fitting []string, err error) {
	nodes, err := j.API.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	var reasons []string
	for _, node := range nodes {
		if !isAllowed(node.Name) {
			continue
		}
		lack := "is offline"
		if node.Online {
			lack, err = j.lackOf(ctx, node.Name, config, source)
		}
		switch {
		case pve.IsUnreachable(err):
			reasons = append(reasons, node.Name+" does not answer")
		case err != nil:
			return nil, err
		case lack != "":
			reasons = append(reasons, node.Name+" "+lack)
		default:
			fitting = append(fitting, node.Name)
		}
		err = nil
	}
	if len(fitting) == 0 {
		return nil, fmt.Errorf("placement: no allowed node fits: %s", cmp.Or(strings.Join(reasons, "; "), "the cluster has none of those nodes"))
	}
	return fitting, nil
}

// lackOf completes a sentence about a node that cannot have the guest, or is "".
func (j *Job) lackOf(ctx context.Context, node string, config Config, source *Guest) (string, error) {
	if source != nil && !j.isFullClone() && node != source.Node && j.localVolume(ctx, source) != "" {
		return "does not have the template, which a linked clone needs", nil
	}
	for _, id := range j.storagesNeeded(config, source) {
		if s := j.Storage(ctx, id); s.ID != "" && (!s.On(node) || s.Disabled) {
			return fmt.Sprintf("lacks the storage %q", id), nil
		}
	}
	for _, key := range slices.Sorted(maps.Keys(config)) {
		if lack, err := j.deviceLack(ctx, node, key, config[key]); lack != "" || err != nil {
			return lack, err
		}
	}
	for _, id := range j.filesNeeded(config) {
		if j.Previewing && preflight.IsFileExpected(j.Cluster, node, id) {
			continue
		}
		content := pve.Path("nodes", node, "storage", storageOf(id), "content")
		found, err := j.isListed(ctx, content, pve.Params{"content": fileContent(id)}, "volid", id)
		if pve.IsUnreachable(err) || err == nil && !found {
			return "lacks the file " + id, err
		}
	}
	return "", nil
}

func (j *Job) storagesNeeded(config Config, source *Guest) []string {
	declared := j.Table.DeclaredStorages(j.Request.Inputs)
	ids := slices.Collect(maps.Values(declared))
	for _, volume := range j.Table.Volumes(config) {
		if declared[volume.Key] == "" && source != nil {
			ids = append(ids, cmp.Or(j.cloneStorage(source), volume.Storage()))
		} else if declared[volume.Key] == "" {
			ids = append(ids, volume.Storage())
		}
	}
	slices.Sort(ids)
	return ids
}

var fileID = regexp.MustCompile(`[\w.-]+:(iso|vztmpl|import|snippets)/[^,/]+`)

func fileContent(id string) string { return fileID.FindStringSubmatch(id)[1] }

// filesNeeded lists the files that the program names. The provider takes its own cloud-init ISO along.
func (j *Job) filesNeeded(config Config) []string {
	inputs := j.Request.Inputs
	named := []string{config["hookscript"], config["cicustom"]}
	patterns := []string{"cdroms.*.volumeId"}
	if j.Live == nil {
		patterns = append(patterns, "disks.*.importFrom", "osTemplate")
	}
	for _, pattern := range patterns {
		for _, path := range inputs.Expand(pattern) {
			named = append(named, inputs.Text(path...))
		}
	}
	return fileID.FindAllString(strings.Join(named, ","), -1)
}

// deviceLack passes over what the login may not list. Creating the guest then says which privilege is missing.
func (j *Job) deviceLack(ctx context.Context, node, key, value string) (string, error) {
	if kind, id := j.MappingOf(key, value); id != "" {
		mappings, err := j.sharedRows(pve.Path("cluster", "mapping", kind), nil).Get(ctx, j.API)
		at := slices.IndexFunc(mappings, func(row pve.Values) bool { return row["id"] == id })
		if at >= 0 && !slices.Contains(propstr.List(mappings[at]["map"]), "node="+node) {
			return fmt.Sprintf("has no device in the mapping %q", id), nil
		}
		return "", err
	}
	bridge := j.Table.Parse(key, value)["bridge"]
	if settings.Family(key) != "net" || bridge == "" || j.Previewing && preflight.IsExpected(j.Cluster, preflight.Bridge, node+"/"+bridge) {
		return "", nil
	}
	found, err := j.isListed(ctx, pve.Path("nodes", node, "network"), pve.Params{"type": "any_bridge"}, "iface", bridge)
	if err == nil && !found {
		return fmt.Sprintf("lacks the bridge %q, or the login lacks SDN.Use on it", bridge), nil
	}
	return "", err
}

// sharedRows lets the guests that are placed together share a listing. Creating guests does not outdate it.
func (j *Job) sharedRows(path string, params pve.Params) pve.Query[[]pve.Values] {
	return j.API.RowsQuery(path, params, time.Minute, "/cluster")
}

// isListed looks again before it says no, as this run may have just made the thing.
func (j *Job) isListed(ctx context.Context, path string, params pve.Params, key, value string) (bool, error) {
	query, matches := j.sharedRows(path, params), func(row pve.Values) bool { return row[key] == value }
	rows, err := query.Get(ctx, j.API)
	if err == nil && !slices.ContainsFunc(rows, matches) {
		rows, err = query.Fresh(ctx, j.API)
	}
	return slices.ContainsFunc(rows, matches), err
}
