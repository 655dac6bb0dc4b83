// Package preflight lets a preview report what would fail, by looking at the live cluster.
//
// It must never block a valid program. What another resource of the run may create is a warning, as that resource
// may be previewed later; it is passed over in silence once the resource has called [Expect]. What the login may
// not look at is at most a warning. Every read is made once for all resources.
package preflight

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// Kind is a kind of thing that a resource can create for others. For a config object it is the API path of its collection.
type Kind string

// The kinds that previews look for, and the form of their keys.
const (
	Bridge   Kind = "bridge"        // "node/name"
	Content  Kind = "content"       // "storage/type"
	File     Kind = "file"          // a volume id
	Guest    Kind = "guest"         // a VMID; also announced when the guest is really created
	Role     Kind = "/access/roles" // the role's id
	Pool     Kind = "/pools"        // the pool's id
	Storage  Kind = "/storage"      // the storage's id
	Template Kind = "template"      // a name or a VMID
)

// run is what the previews of one provider share.
type run struct {
	mu       sync.Mutex
	expected map[Kind][]string
	// fileNodes holds the nodes that each announced file is put on.
	fileNodes map[string][]string
	// storages holds the announced storages whose definition is known.
	storages map[string]pve.Storage
}

type result struct {
	value any
	err   error
}

// Expect announces what a previewed resource will create. A part of the key that is not known yet is left empty.
func Expect(c *cluster.Cluster, kind Kind, key string) {
	r := cluster.Local[run](c)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.expected == nil {
		r.expected = map[Kind][]string{}
	}
	if !slices.Contains(r.expected[kind], key) {
		r.expected[kind] = append(r.expected[kind], key)
	}
}

// IsExpected reports whether a resource of this run has announced the thing.
func IsExpected(c *cluster.Cluster, kind Kind, key string) bool {
	return cluster.Local[run](c).expects(kind, key)
}

// ExpectFile announces a file on one node. What is not known yet is left empty.
func ExpectFile(c *cluster.Cluster, node, volumeID string) {
	Expect(c, File, volumeID)
	r := cluster.Local[run](c)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.fileNodes == nil {
		r.fileNodes = map[string][]string{}
	}
	r.fileNodes[volumeID] = append(r.fileNodes[volumeID], node)
}

// otherNodesOf lists the nodes that the run puts a file on, if the given one is surely not among them.
func (r *run) otherNodesOf(volumeID, node string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if nodes := r.fileNodes[volumeID]; !slices.Contains(nodes, node) && !slices.Contains(nodes, "") {
		return slices.Clone(nodes)
	}
	return nil
}

// IsFileExpected reports whether a resource of this run has announced a file for the node.
func IsFileExpected(c *cluster.Cluster, node, volumeID string) bool {
	r := cluster.Local[run](c)
	return r.expects(File, volumeID) && len(r.otherNodesOf(volumeID, node)) == 0
}

func (r *run) expects(kind Kind, key string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.expected[kind], func(announced string) bool {
		return announced == "" || announced == key || announced == "/" ||
			strings.HasSuffix(announced, "/") && strings.HasPrefix(key, announced) ||
			strings.HasPrefix(announced, "/") && strings.HasSuffix(key, announced)
	})
}

// Checker collects the findings for one resource. Its methods skip arguments that are empty, as unknown inputs are,
// and do nothing when previewChecks is off. It is not safe for concurrent use.
type Checker struct {
	ctx     context.Context
	cluster *cluster.Cluster
	run     *run

	failures []string
	warned   []string
	denials  []denial
}

// New starts the checks for one resource.
func New(ctx context.Context, c *cluster.Cluster) *Checker {
	return &Checker{ctx: ctx, cluster: c, run: cluster.Local[run](c)}
}

// Enabled reports whether the checks may look at the cluster.
func (c *Checker) Enabled() bool { return c.cluster.PreviewChecks }

// IsExpected reports whether a resource of this run has announced that it creates the thing.
func (c *Checker) IsExpected(kind Kind, key string) bool { return c.run.expects(kind, key) }

// Warn reports something that may fail.
func (c *Checker) Warn(format string, args ...any) {
	if message := fmt.Sprintf(format, args...); c.Enabled() && !slices.Contains(c.warned, message) {
		c.warned = append(c.warned, message)
		pve.Report(c.ctx).Warn(message)
	}
}

// Fail reports something that will fail.
func (c *Checker) Fail(format string, args ...any) {
	if message := fmt.Sprintf(format, args...); c.Enabled() && !slices.Contains(c.failures, message) {
		c.failures = append(c.failures, message)
	}
}

// Err ends the checks and returns everything that will fail.
func (c *Checker) Err() error {
	c.reportDenials()
	if len(c.failures) == 0 {
		return nil
	}
	return errors.New(strings.Join(c.failures, "\n"))
}

// read makes one read for all resources, until the next write. Failures are shared too: a preview of a hundred
// guests must not wait a hundred times for a server that is down.
func read[T any](c *Checker, key string, get func(context.Context) (T, error)) (value T, err error) {
	query := pve.Query[result]{Key: "preview of " + key, MaxAge: time.Hour, Read: func(ctx context.Context) (result, error) {
		value, err := get(ctx)
		return result{value, err}, nil
	}}
	got, err := query.Get(c.ctx, c.cluster.API)
	value, _ = got.value.(T)
	return value, errors.Join(err, got.err)
}

// look is read for a check: it reports a failure, and says whether there is a value.
func look[T any](c *Checker, what string, get func(context.Context) (T, error)) (value T, ok bool) {
	if !c.Enabled() {
		return value, false
	}
	// Any login may list the nodes, so if that fails the update would fail too.
	if _, err := read(c, "nodes", c.cluster.API.Nodes); err != nil {
		c.Fail("%v\nTo preview without the cluster, set previewChecks to false.", err)
		return value, false
	}
	value, err := read(c, what, get)
	if err != nil && !pve.IsForbidden(err) {
		c.Warn("could not check the %s: %v", what, err)
	}
	return value, err == nil
}

// listing words what does exist.
func listing(names []string) string {
	const most = 20
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	switch {
	case len(names) == 0:
		return "none"
	case len(names) > most:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
