package storage

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// GetVersion is the function getVersion.
type GetVersion struct{}

// Annotate describes the function.
func (f *GetVersion) Annotate(a infer.Annotator) {
	a.Describe(f, "Returns the version of Proxmox VE on the node that serves the API.")
}

// GetVersionArgs is empty.
type GetVersionArgs struct{}

// GetVersionResult is the result of getVersion.
type GetVersionResult struct {
	Version string `pulumi:"version"`
	Major   int    `pulumi:"major"`
	Minor   int    `pulumi:"minor"`
}

// Annotate describes the result.
func (r *GetVersionResult) Annotate(a infer.Annotator) {
	a.Describe(&r.Version, "The whole version, such as `9.1.4`.")
	a.Describe(&r.Major, "The major version, such as 9.")
	a.Describe(&r.Minor, "The minor version, such as 1.")
}

// Invoke reads the version.
func (*GetVersion) Invoke(
	ctx context.Context, _ infer.FunctionRequest[GetVersionArgs],
) (response infer.FunctionResponse[GetVersionResult], err error) {
	c, err := cluster.From(ctx)
	if err != nil {
		return response, err
	}
	v, err := c.API.Version(ctx)
	response.Output = GetVersionResult{Version: v.Text, Major: v.Major, Minor: v.Minor}
	return response, err
}

// GetNodes is the function getNodes.
type GetNodes struct{}

// Annotate describes the function.
func (f *GetNodes) Annotate(a infer.Annotator) { a.Describe(f, "Lists the nodes of the cluster.") }

// GetNodesArgs is empty.
type GetNodesArgs struct{}

// NodeInfo is a node in the result of getNodes.
type NodeInfo struct {
	Name       string `pulumi:"name"`
	Online     bool   `pulumi:"online"`
	CPUs       int    `pulumi:"cpus"`
	Memory     int    `pulumi:"memory"`
	MemoryUsed int    `pulumi:"memoryUsed"`
}

// Annotate describes a node.
func (n *NodeInfo) Annotate(a infer.Annotator) {
	const orZero = " It is 0 for a node that is offline, and without Sys.Audit on the node."
	a.Describe(n, "A node of the cluster.")
	a.Describe(&n.Name, "The node's name.")
	a.Describe(&n.Online, "Whether the node is up.")
	a.Describe(&n.CPUs, "The number of logical CPUs."+orZero)
	a.Describe(&n.Memory, "The node's memory in MiB."+orZero)
	a.Describe(&n.MemoryUsed, "The memory in use, in MiB."+orZero)
}

// GetNodesResult is the result of getNodes.
type GetNodesResult struct {
	Nodes []NodeInfo `pulumi:"nodes"`
}

// Annotate describes the result.
func (r *GetNodesResult) Annotate(a infer.Annotator) {
	a.Describe(&r.Nodes, "The nodes, sorted by name.")
}

// Invoke lists the nodes.
func (*GetNodes) Invoke(
	ctx context.Context, _ infer.FunctionRequest[GetNodesArgs],
) (response infer.FunctionResponse[GetNodesResult], err error) {
	c, err := cluster.From(ctx)
	if err != nil {
		return response, err
	}
	var rows []struct {
		Node, Status        pve.String
		MaxCPU, MaxMem, Mem pve.Int
	}
	err = c.API.Get(ctx, "/nodes", nil, &rows)
	nodes := make([]NodeInfo, len(rows))
	for i, row := range rows {
		nodes[i] = NodeInfo{
			Name: string(row.Node), Online: row.Status != "offline",
			CPUs: int(row.MaxCPU), Memory: int(row.MaxMem >> 20), MemoryUsed: int(row.Mem >> 20),
		}
	}
	slices.SortFunc(nodes, func(a, b NodeInfo) int { return cmp.Compare(a.Name, b.Name) })
	response.Output.Nodes = nodes
	return response, err
}

// GetStorages is the function getStorages.
type GetStorages struct{}

// Annotate describes the function.
func (f *GetStorages) Annotate(a infer.Annotator) {
	a.Describe(f, "Lists the enabled storages that the login may see.")
}

// GetStoragesArgs are the arguments of getStorages.
type GetStoragesArgs struct {
	Node        *string      `pulumi:"node,optional"`
	ContentType *ContentType `pulumi:"contentType,optional"`
}

// Annotate describes the arguments.
func (args *GetStoragesArgs) Annotate(a infer.Annotator) {
	a.Describe(&args.Node, "Only the storages that are active on this node, with their space. Default: those of the whole cluster.")
	a.Describe(&args.ContentType, "Only the storages that hold this content type. Default: any.")
}

// StorageInfo is a storage in the result of getStorages.
type StorageInfo struct {
	Name         string   `pulumi:"name"`
	Type         string   `pulumi:"type"`
	ContentTypes []string `pulumi:"contentTypes"`
	Shared       bool     `pulumi:"shared"`
	Nodes        []string `pulumi:"nodes"`
	Total        *float64 `pulumi:"total,optional"`
	Available    *float64 `pulumi:"available,optional"`
}

// Annotate describes a storage.
func (s *StorageInfo) Annotate(a infer.Annotator) {
	a.Describe(s, "A storage of the cluster.")
	a.Describe(&s.Name, "The storage's id, such as `local-lvm`.")
	a.Describe(&s.Type, "Its type, such as `dir`, `lvmthin`, `zfspool` or `rbd`.")
	a.Describe(&s.ContentTypes, "The content types that it holds, sorted.")
	a.Describe(&s.Shared, "Whether every node sees the same content.")
	a.Describe(&s.Nodes, "The nodes that it is limited to; empty if it is on all.")
	a.Describe(&s.Total, "Its capacity in bytes, if `node` was given.")
	a.Describe(&s.Available, "Its free space in bytes, if `node` was given.")
}

// GetStoragesResult is the result of getStorages.
type GetStoragesResult struct {
	Storages []StorageInfo `pulumi:"storages"`
}

// Annotate describes the result.
func (r *GetStoragesResult) Annotate(a infer.Annotator) {
	a.Describe(&r.Storages, "The storages, sorted by name.")
}

type storageStatus struct {
	Storage      pve.String
	Active       pve.Bool
	Total, Avail pve.Int
}

// Invoke lists the storages.
func (*GetStorages) Invoke(
	ctx context.Context, req infer.FunctionRequest[GetStoragesArgs],
) (response infer.FunctionResponse[GetStoragesResult], err error) {
	node, contentType := valueOf(req.Input.Node), string(valueOf(req.Input.ContentType))
	c, err := clusterWith(ctx, node, contentType)
	if err != nil {
		return response, err
	}
	var statuses []storageStatus
	if node != "" {
		if err := c.API.Get(ctx, pve.Path("nodes", node, "storage"), pve.Params{"enabled": true}, &statuses); err != nil {
			return response, err
		}
	}
	storages, err := c.API.Storages(ctx)
	response.Output.Storages = []StorageInfo{}
	for _, s := range storages {
		i := slices.IndexFunc(statuses, func(status storageStatus) bool { return string(status.Storage) == s.ID && bool(status.Active) })
		if s.Disabled || contentType != "" && !s.Holds(contentType) || node != "" && i < 0 {
			continue
		}
		info := StorageInfo{Name: s.ID, Type: s.Type, ContentTypes: sorted(s.Content), Shared: s.Shared, Nodes: sorted(s.Nodes)}
		if i >= 0 {
			info.Total, info.Available = new(float64(statuses[i].Total)), new(float64(statuses[i].Avail))
		}
		response.Output.Storages = append(response.Output.Storages, info)
	}
	return response, err
}

func sorted(names []string) []string {
	return append([]string{}, slices.Sorted(slices.Values(names))...)
}

// GetFiles is the function getFiles.
type GetFiles struct{}

// Annotate describes the function.
func (f *GetFiles) Annotate(a infer.Annotator) {
	a.Describe(f, "Lists the files on a storage. Proxmox shows snippets only to a login with Datastore.Allocate on it.")
}

// GetFilesArgs are the arguments of getFiles.
type GetFilesArgs struct {
	Node        string       `pulumi:"node"`
	Storage     string       `pulumi:"storage"`
	ContentType *ContentType `pulumi:"contentType,optional"`
}

// Annotate describes the arguments.
func (args *GetFilesArgs) Annotate(a infer.Annotator) {
	a.Describe(&args.Node, "The node to ask.")
	a.Describe(&args.Storage, "The storage, such as `local`.")
	a.Describe(&args.ContentType, "Only this content type. Default: everything but the disks of guests, which are `images` and `rootdir`.")
}

// FileInfo is a file in the result of getFiles.
type FileInfo struct {
	VolumeID    string  `pulumi:"volumeId"`
	FileName    string  `pulumi:"fileName"`
	ContentType string  `pulumi:"contentType"`
	Format      string  `pulumi:"format"`
	Size        float64 `pulumi:"size"`
	Modified    *string `pulumi:"modified,optional"`
}

// Annotate describes a file.
func (f *FileInfo) Annotate(a infer.Annotator) {
	a.Describe(f, "A file on a storage.")
	a.Describe(&f.VolumeID, "The id by which guests name the file, such as `local:iso/debian.iso`.")
	a.Describe(&f.FileName, "The file's name.")
	a.Describe(&f.ContentType, "Its content type, such as `iso`.")
	a.Describe(&f.Format, "Its format, such as `iso`, `qcow2` or `tzst`.")
	a.Describe(&f.Size, "Its size in bytes.")
	a.Describe(&f.Modified, "When it was stored, in RFC 3339 form and UTC, if the storage tells.")
}

// GetFilesResult is the result of getFiles.
type GetFilesResult struct {
	Files []FileInfo `pulumi:"files"`
}

// Annotate describes the result.
func (r *GetFilesResult) Annotate(a infer.Annotator) {
	a.Describe(&r.Files, "The files, sorted by volume id.")
}

// Invoke lists the files.
func (*GetFiles) Invoke(
	ctx context.Context, req infer.FunctionRequest[GetFilesArgs],
) (response infer.FunctionResponse[GetFilesResult], err error) {
	args, contentType := req.Input, string(valueOf(req.Input.ContentType))
	if !settings.NodeName.Match(args.Node) || !settings.StorageID.Match(args.Storage) {
		return response, fmt.Errorf("getFiles needs a node and a storage, such as pve1 and local; it got %q and %q", args.Node, args.Storage)
	}
	c, err := clusterWith(ctx, args.Node, contentType)
	if err != nil {
		return response, err
	}
	filter := pve.Params{}
	if contentType != "" {
		filter["content"] = contentType
	}
	entries, err := list(ctx, c.API, args.Node, args.Storage, filter)
	files := []FileInfo{}
	for _, e := range entries {
		if contentType == "" && (e.Content == "images" || e.Content == "rootdir") {
			continue
		}
		file := FileInfo{
			VolumeID: string(e.VolID), FileName: location{volumeID: string(e.VolID)}.fileName(),
			ContentType: string(e.Content), Format: string(e.Format), Size: float64(e.Size),
		}
		if e.CTime > 0 {
			file.Modified = new(time.Unix(int64(e.CTime), 0).UTC().Format(time.RFC3339))
		}
		files = append(files, file)
	}
	slices.SortFunc(files, func(a, b FileInfo) int { return cmp.Compare(a.VolumeID, b.VolumeID) })
	response.Output.Files = files
	return response, err
}

// clusterWith returns the cluster after checking a function's optional node and content type.
func clusterWith(ctx context.Context, node, contentType string) (*cluster.Cluster, error) {
	if contentType != "" && !slices.Contains(contentTypes, ContentType(contentType)) {
		return nil, fmt.Errorf("contentType %q is not accepted; use one of %v", contentType, contentTypes)
	}
	c, err := cluster.From(ctx)
	if err != nil || node == "" {
		return c, err
	}
	nodes, err := c.API.Nodes(ctx)
	names := make([]string, len(nodes))
	for i, n := range nodes {
		names[i] = n.Name
	}
	if err == nil && !slices.Contains(names, node) {
		err = fmt.Errorf("node %q does not exist; the cluster has %s", node, strings.Join(names, ", "))
	}
	return c, err
}
