package storage

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// holders tells which state entries of a stack stand for one object: a file, a disk or a content type.
//
// When a resource is renamed or replaced, the engine creates the new entry first and deletes the old one last, perhaps
// in another process or run. So each entry joins as it is made and leaves as it is deleted, and only the last one
// to leave deletes the object. Two kinds of record hold this:
//
//   - The tally says how many resources hold the object, and whether one of them was allowed to delete it.
//   - Each resource has a generation, which rises with every Create. Only the entry whose fingerprint has the present
//     generation counts. So neither a forced replacement nor a run that was killed leaves a holder too many.
//
// The writes are ordered so that an interruption can only make the tally too high, which keeps the object.
// An entry without a record, as from release 0.1.0, is not counted, and gives way to any that is.
type holders struct {
	// home is a file in the directory that has the records. It is nil if there is no such place.
	home *storageFile
	// readOnly is set if the login may not change the records.
	readOnly bool
	object   string
	// name starts the names of the records.
	name string
	// holder names the resource, and is empty for an entry without a record.
	holder     string
	generation int
	tally      tally
}

type tally struct {
	count     int
	deletable bool
}

func (t tally) number() int {
	if t.deletable {
		return 2*t.count + 1
	}
	return 2 * t.count
}

func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:10])
}

// newHolder names the resource that is being created or imported.
func newHolder(ctx context.Context) string { return shortHash(string(lifecycle.Current(ctx).URN)) }

// parseFingerprint returns nothing for an entry without a record.
func parseFingerprint(fingerprint string) (holder string, generation int) {
	holder, digits, _ := strings.Cut(fingerprint, ".")
	generation, err := strconv.Atoi(digits)
	if err != nil {
		return "", 0
	}
	return holder, generation
}

func (h *holders) fingerprint(generation int) string {
	return fmt.Sprintf("%s.%d", h.holder, generation)
}

func (h *holders) tallyRecord() record { return recordBeside(*h.home, h.name) }

func (h *holders) generationRecord() record {
	return recordBeside(*h.home, h.name+"-"+h.holder)
}

// readHolders reads the records. A caller that goes on to change them holds the object's lock.
func readHolders(ctx context.Context, home *storageFile, object, holder string) (*holders, error) {
	urn := lifecycle.Current(ctx).URN
	name := shortHash(fmt.Sprintf("%s::%s::%s", urn.Stack(), urn.Project(), object))
	h := &holders{home: home, readOnly: home == nil, object: object, name: name, holder: holder}
	if home == nil {
		return h, nil
	}
	readGeneration := func() (err error) {
		if holder != "" {
			h.generation, err = h.generationRecord().read(ctx)
		}
		return err
	}
	readTally := func() error {
		number, err := h.tallyRecord().read(ctx)
		h.tally = tally{count: number / 2, deletable: number%2 == 1}
		return err
	}
	if err := pve.Parallel(readGeneration, readTally); err != nil {
		return nil, fmt.Errorf("finding out which resources manage %s: %w", object, err)
	}
	return h, nil
}

// lockHolders takes the lock of an object that is no file, and reads its records, which lie with a node's ISOs.
func lockHolders(ctx context.Context, c *cluster.Cluster, node, object, holder string) (h *holders, unlock func(), err error) {
	home, writable, err := recordHome(ctx, c, node)
	if err != nil {
		return nil, nil, err
	}
	if unlock, err = c.API.Lock(ctx, object); err != nil {
		return nil, nil, err
	}
	if h, err = readHolders(ctx, home, object, holder); err != nil {
		unlock()
		return nil, nil, err
	}
	h.readOnly = !writable
	return h, unlock, nil
}

// others is the number of other resources that hold the object.
func (h *holders) others() int {
	if h.generation > 0 {
		return max(h.tally.count-1, 0)
	}
	return h.tally.count
}

// inherits reports whether the resource alone holds an object that it, or a holder that has left, was allowed to delete.
func (h *holders) inherits() bool { return h.generation > 0 && h.others() == 0 && h.tally.deletable }

// join counts a new entry, which takes the place of the resource's earlier one, and returns its fingerprint.
func (h *holders) join(ctx context.Context, owned bool) (fingerprint string, err error) {
	if h.readOnly {
		return rand.Text(), nil
	}
	steps := []func() error{
		func() error { return h.tallyRecord().change(ctx, h.tally.number(), h.joined(owned).number()) },
		func() error { return h.generationRecord().change(ctx, h.generation, h.generation+1) },
	}
	// A generation without a tally counts as one holder, so the first holder can be interrupted anywhere.
	if h.tally.count == 0 {
		slices.Reverse(steps)
	}
	for _, step := range steps {
		if err := step(); pve.IsForbidden(err) {
			return rand.Text(), nil
		} else if err != nil {
			return "", fmt.Errorf("recording that this resource manages %s: %w", h.object, err)
		}
	}
	return h.fingerprint(h.generation + 1), nil
}

func (h *holders) joined(owned bool) tally {
	return tally{count: h.others() + 1, deletable: h.tally.deletable || owned}
}

// undoJoin follows a Create that failed and left nothing, so that the entry which it was to replace counts again.
func (h *holders) undoJoin(ctx context.Context, owned bool) {
	if h.readOnly {
		return
	}
	err := h.generationRecord().write(ctx, h.generation)
	if err == nil {
		err = h.tallyRecord().change(ctx, h.joined(owned).number(), h.tally.number())
	}
	if err != nil {
		pve.Report(ctx).Debug(err.Error())
	}
}

// joinImported returns the fingerprint of an import. As a preview imports too, it writes only where another
// entry might delete the object: if the tally shows one, or if the caller suspects one.
func (h *holders) joinImported(ctx context.Context, suspected bool) (string, error) {
	switch {
	case h.generation > 0:
		return h.fingerprint(h.generation), nil
	case h.others() == 0 && !suspected:
		return rand.Text(), nil
	}
	return h.join(ctx, false)
}

// leave ends an entry of the given generation. It calls remove if the entry is the last holder and may delete the object.
// Otherwise it returns why the object stays.
func (h *holders) leave(ctx context.Context, generation int, owned bool, remove func() error) (kept string, err error) {
	switch {
	case h.generation > 0 && h.generation != generation:
		return "a replacement of this resource has taken it over", nil
	case h.others() > 0:
		err = h.generationRecord().change(ctx, h.generation, 0)
		if err == nil {
			err = h.tallyRecord().change(ctx, h.tally.number(), tally{h.others(), h.tally.deletable || owned}.number())
		}
		return "another resource manages it too, or did so until it was dropped from the state", unlessForbidden(err)
	case owned || h.inherits():
		err = remove()
	default:
		kept = "this resource did not create it"
	}
	if err != nil || h.generation == 0 {
		return kept, err
	}
	if err = h.tallyRecord().change(ctx, h.tally.number(), 0); err == nil {
		err = h.generationRecord().write(ctx, 0)
	}
	return kept, unlessForbidden(err)
}

// unlessForbidden lets a login leave that may not change the records. The tally then stays too high.
func unlessForbidden(err error) error {
	if pve.IsForbidden(err) {
		return nil
	}
	return err
}

// recordHome picks a storage for ISOs on the node, local if it can be. It returns nil if there is none.
func recordHome(ctx context.Context, c *cluster.Cluster, node string) (home *storageFile, writable bool, err error) {
	storages, err := c.API.Storages(ctx)
	for _, s := range storages {
		if node != "" && !s.Disabled && s.On(node) && s.Holds(string(ISO)) && (home == nil || s.ID == "local") {
			home = &storageFile{fileAt(node, s.ID, ISO, "any"), c, s}
		}
	}
	if home == nil {
		return nil, false, err
	}
	held, err := c.API.Privileges(ctx, "/storage/"+home.storage())
	_, mayUpload := held["Datastore.AllocateTemplate"]
	_, mayDelete := held["Datastore.Allocate"]
	return home, mayUpload && mayDelete, err
}
