package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/pulumi/pulumi-go-provider/infer"
	"golang.org/x/sync/errgroup"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// This file keeps a File or Download on several nodes. The outputs describe one copy, and the memory holds the others.

const (
	copiesKey    = "copies"
	copiesAtOnce = 8
	// pendingCurrent is followed by a node whose copy a failed run need not look at again.
	pendingCurrent = "current on "

	nodesDescription = "The nodes that get the file, in place of `node`. Shared storage gets one copy. " +
		"Adding or removing a node touches only that node."
	nodeOutputDescription = "The node whose copy the other outputs describe."
)

// declaredNodes lists the nodes without repeats. One that is not known yet is "".
func declaredNodes(node *string, nodes []string) []string {
	if len(nodes) == 0 {
		return []string{valueOf(node)}
	}
	var unique []string
	for _, name := range nodes {
		if !slices.Contains(unique, name) {
			unique = append(unique, name)
		}
	}
	return unique
}

func validateNodes(v *lifecycle.Validation, nodes []string) {
	switch {
	case !allKnown(v.Inputs, "node", "nodes"):
	case v.Inputs.Has("node") == v.Inputs.Has("nodes"):
		v.Fail("node", "give either node or nodes")
	case v.Inputs.Has("nodes") && len(nodes) == 0:
		v.Fail("nodes", "list at least one node")
	case slices.ContainsFunc(nodes, func(node string) bool { return !settings.NodeName.Match(node) }):
		v.Fail("nodes", "%q are not all node names; give short host names, such as \"pve1\"", nodes)
	}
}

// copies holds a resource's file on each node that has it.
type copies struct {
	byNode map[string]StoredFile
	// node and file are the outputs.
	node *string
	file *StoredFile
}

func copiesOf(ctx context.Context, node *string, file *StoredFile) copies {
	c := copies{map[string]StoredFile{}, node, file}
	r := lifecycle.Current(ctx)
	if file.Fingerprint != "" || r.Importing {
		c.byNode[*node] = *file
	}
	for name := range r.Memory.Sub(copiesKey) {
		saved, other := r.Memory.Sub(copiesKey, name), *file
		other.Size, _ = saved["size"].(float64)
		other.Owned, other.Fingerprint = saved["owned"] == true, saved.Text("fingerprint")
		c.byNode[name] = other
	}
	return c
}

func (c copies) nodes() []string { return slices.Sorted(maps.Keys(c.byNode)) }

// save keeps the outputs on their node for as long as that has a copy.
func (c copies) save(ctx context.Context) {
	if _, has := c.byNode[*c.node]; !has && len(c.byNode) > 0 {
		*c.node = c.nodes()[0]
	}
	others := lifecycle.Tree{}
	for node, file := range c.byNode {
		if node == *c.node {
			*c.file = file
		} else {
			others[node] = lifecycle.Tree{"size": file.Size, "owned": file.Owned, "fingerprint": file.Fingerprint}
		}
	}
	memory := lifecycle.Current(ctx).Memory
	if delete(memory, copiesKey); len(others) > 0 {
		memory[copiesKey] = others
	}
}

// wanted narrows the declared nodes to one if they share the storage, and moves the record of that copy along.
func (c copies) wanted(ctx context.Context, declared []string, volumeID string) []string {
	s, err := resolveFile(ctx, location{declared[0], volumeID})
	if err != nil || !s.definition.Shared {
		return declared
	}
	node := declared[0]
	if slices.Contains(declared, *c.node) {
		node = *c.node
	}
	if file, has := c.byNode[*c.node]; has {
		clear(c.byNode)
		c.byNode[node] = file
	}
	return []string{node}
}

// copyJob is what a Create or Update is to do.
type copyJob struct {
	nodes     []string
	volumeID  string
	overwrite bool
	// outdated says that the inputs ask for other content than the copies have.
	outdated bool
	// oldSum is the checksum of a copy that is to be removed, if that is known.
	oldSum checksum
	// writer is given the state of a node's copy, which is empty for a new one. It is nil if no content is declared.
	writer func(old StoredFile) writer
}

// converge stores the copies that are missing or outdated, and then removes those on nodes that are no longer listed.
func (c copies) converge(ctx context.Context, job copyJob) error {
	r := lifecycle.Current(ctx)
	defer c.save(ctx)
	wanted := c.wanted(ctx, job.nodes, job.volumeID)
	var due, current []string
	for _, node := range wanted {
		file, has := c.byNode[node]
		switch {
		case !has && job.writer == nil:
			return fmt.Errorf("node %s cannot get a copy, as the resource does not say where the content comes from", node)
		case job.writer != nil && (!has || job.outdated || r.Resuming && !r.IsPending(pendingCurrent+node)):
			due = append(due, node)
		default:
			file.Owned = file.Owned || job.overwrite
			c.byNode[node], current = file, append(current, node)
		}
	}
	stored, err := c.put(ctx, job, due)
	changed := len(stored) > 0
	for _, node := range c.nodes() {
		if err == nil && !slices.Contains(wanted, node) {
			err = c.drop(ctx, node, job.oldSum)
			changed = changed || err == nil
		}
	}
	r.ClearPending(pendingCurrent)
	for _, node := range append(current, stored...) {
		r.AddPending(pendingCurrent + node)
	}
	if changed {
		return lifecycle.Partial(err)
	}
	return err
}

// put returns the nodes on which it succeeded. A failure on one does not stop the others.
func (c copies) put(ctx context.Context, job copyJob, nodes []string) (stored []string, err error) {
	files, failures := make([]StoredFile, len(nodes)), make([]error, len(nodes))
	var group errgroup.Group
	group.SetLimit(copiesAtOnce)
	for i, node := range nodes {
		files[i] = c.byNode[node]
		group.Go(func() error {
			defer pve.Recover(&failures[i])
			failures[i] = putFile(ctx, location{node, job.volumeID}, job.writer(files[i]), job.overwrite, &files[i])
			return nil
		})
	}
	_ = group.Wait()
	for i, node := range nodes {
		if failures[i] == nil {
			stored = append(stored, node)
		}
		if failures[i] == nil || errors.As(failures[i], new(infer.ResourceInitFailedError)) {
			c.byNode[node] = files[i]
		}
	}
	return stored, errors.Join(failures...)
}

func (c copies) remove(ctx context.Context, node string, sum checksum) error {
	err := removeFile(ctx, node, c.byNode[node], sum)
	if err == nil {
		delete(c.byNode, node)
	}
	return err
}

// drop lets a node that is lost be taken out of the list.
func (c copies) drop(ctx context.Context, node string, sum checksum) error {
	connected, err := cluster.From(ctx)
	if err != nil {
		return err
	}
	nodes, err := connected.API.Nodes(ctx)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(nodes, func(n pve.Node) bool { return n.Name == node && n.Online }) {
		return c.remove(ctx, node, sum)
	}
	pve.Report(ctx).Warn(fmt.Sprintf("%s is left in place and no longer managed, as the node is not online", location{node, c.file.VolumeID}))
	delete(c.byNode, node)
	return nil
}

func (c copies) removeAll(ctx context.Context, sum checksum) (err error) {
	for _, node := range c.nodes() {
		err = errors.Join(err, c.remove(ctx, node, sum))
	}
	return err
}

// refresh drops the copies that are gone, also from the inputs, so that the next update stores them again.
// It calls seen with those that are there, and reports whether any is left.
func (c copies) refresh(ctx context.Context, inputs *[]string, seen func(location, entry, *StoredFile)) (keep bool, err error) {
	for _, node := range c.nodes() {
		file := c.byNode[node]
		l := location{node, file.VolumeID}
		found, keep, err := observe(ctx, l, &file)
		if err != nil {
			return false, err
		}
		if found != nil && seen != nil {
			seen(l, *found, &file)
		}
		if c.byNode[node] = file; !keep {
			delete(c.byNode, node)
			*inputs = slices.DeleteFunc(*inputs, func(name string) bool { return name == node })
		}
	}
	c.save(ctx)
	return len(c.byNode) > 0, nil
}

// preview calls check for each node, with the state of its copy or nil.
func (c copies) preview(ctx context.Context, declared []string, check func(node string, file *StoredFile) error) error {
	r := lifecycle.Current(ctx)
	if !slices.Contains(declared, *c.node) {
		*c.node = declared[0]
	}
	// A copy that fails hands the outputs on to another, but then the run fails too.
	if !allKnown(r.Inputs, "node", "nodes") || r.Changed("nodes") && !r.IsNew() {
		r.MarkUnknown("node", "fingerprint")
	}
	var first error
	for _, node := range declared {
		var existing *StoredFile
		if file, has := c.byNode[node]; has {
			existing = &file
		} else if c.file.Shared || node == "" && !r.IsNew() {
			existing = c.file
		}
		first = cmp.Or(first, check(node, existing))
	}
	return first
}
