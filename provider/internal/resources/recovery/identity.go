package recovery

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// This file finds a snapshot, and tells it from another of the same name.

var (
	errMissing = errors.New("does not exist")
	errAnother = fmt.Errorf("%w any more; the one that has its name now was taken later or of another guest, and is left alone", errMissing)

	// A mark is in the description from the request that takes the snapshot until the engine has recorded it.
	markPattern = regexp.MustCompile(`\s*<!-- being created by Pulumi: [0-9a-f]{24} -->`)
)

func isGone(err error) bool { return errors.Is(err, errMissing) || guest.IsGone(err) }

func explainGone(err error) error {
	if isGone(err) {
		return fmt.Errorf("%w. Run `pulumi refresh` to forget the snapshot; the next `pulumi up` then takes a new one", err)
	}
	return err
}

// snapshot is a guest, and what was last read of one of its snapshots.
type snapshot struct {
	*guest.Job
	args SnapshotArgs
	// mark is this resource's own.
	mark string

	listed      guest.ListedSnapshot
	description string
	// takenOf is the guest's identity as the snapshot has it, which never changes.
	takenOf string
}

// find returns a snapshot even with an error. Its Job is nil unless the guest exists.
func find(ctx context.Context, args SnapshotArgs) (*snapshot, error) {
	j, err := findGuest(ctx, args.VMID)
	s := &snapshot{Job: j, args: args}
	if err != nil {
		return s, err
	}
	owner := sha256.Sum256(fmt.Append(nil, lifecycle.Current(ctx).URN, j.Cluster.ProviderID))
	s.mark = fmt.Sprintf("<!-- being created by Pulumi: %x -->", owner[:12])
	return s, s.read(ctx)
}

// await is find for a write, which comes after the tasks that an interrupted run left going.
func await(ctx context.Context, args SnapshotArgs) (*snapshot, error) {
	s, err := find(ctx, args)
	if err != nil && !errors.Is(err, errMissing) {
		return s, err
	}
	if err := s.AwaitSnapshotTasks(ctx); err != nil {
		return s, err
	}
	return s, s.read(ctx)
}

func findRecorded(ctx context.Context, state SnapshotState) (*snapshot, error) {
	s, err := find(ctx, state.SnapshotArgs)
	if err != nil {
		return s, err
	}
	return s, s.recognize(state)
}

func awaitRecorded(ctx context.Context, state SnapshotState) (*snapshot, error) {
	s, err := await(ctx, state.SnapshotArgs)
	if err != nil {
		return s, err
	}
	return s, s.recognize(state)
}

func (s *snapshot) read(ctx context.Context) error {
	all, err := s.ListSnapshots(ctx)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(all, func(listed guest.ListedSnapshot) bool { return string(listed.Name) == s.args.Name })
	if at < 0 {
		return fmt.Errorf("%s %w", s.args.label(), errMissing)
	}
	var config pve.Values
	if err := s.API.Get(ctx, s.Path("snapshot", s.args.Name, "config"), nil, &config); err != nil {
		return err
	}
	s.listed, s.description, s.takenOf = all[at], withoutMark(all[at].Description), s.IdentityIn(config)
	return nil
}

func (s *snapshot) recognize(state SnapshotState) error {
	takenOf, _, _ := strings.Cut(state.Fingerprint, identitySeparator)
	unfinished := state.Fingerprint == ""
	if unfinished && s.isMarked() || takenOf == s.takenOf && state.CreatedAt == timestamp(s.listed.SnapTime) {
		return nil
	}
	return fmt.Errorf("%s %w", s.args.label(), errAnother)
}

// identitySeparator parts the two halves of a fingerprint: the guest as the snapshot has it, and as it was last seen.
const identitySeparator = " / "

func (s *snapshot) state(args SnapshotArgs) SnapshotState {
	return SnapshotState{
		SnapshotArgs: args, CreatedAt: timestamp(s.listed.SnapTime), HasMemory: bool(s.listed.VMState),
		Fingerprint: s.takenOf + identitySeparator + s.Identity(),
	}
}

func (s *SnapshotState) guestWasReplaced(ctx context.Context) bool {
	_, lastSeen, finished := strings.Cut(s.Fingerprint, identitySeparator)
	return finished && guest.Replaced(ctx, s.VMID, lastSeen)
}

func (s *snapshot) isMarked() bool { return strings.Contains(string(s.listed.Description), s.mark) }

func withoutMark(description pve.String) string {
	return trimmed(markPattern.ReplaceAllString(string(description), ""))
}

// trimmed is a description as Proxmox keeps it, give or take a last line break.
func trimmed(description any) string {
	text, _ := description.(string)
	return strings.TrimRight(text, " \t\r\n")
}

func timestamp(seconds pve.Int) string {
	return time.Unix(int64(seconds), 0).UTC().Format(time.RFC3339)
}
