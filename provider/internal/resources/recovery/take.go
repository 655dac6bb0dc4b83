package recovery

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// take takes the snapshot, or picks up the one that an interrupted run took for this resource.
func take(ctx context.Context, args SnapshotArgs) (SnapshotState, error) {
	r, unfinished := lifecycle.Current(ctx), SnapshotState{SnapshotArgs: args}
	s, err := await(ctx, args)
	switch {
	case guest.IsGone(err):
		return unfinished, errNoGuest(args)
	case err == nil && !s.isMarked():
		return unfinished, errNameTaken(r, args)
	case err == nil:
		pve.Report(ctx).Info(fmt.Sprintf("continuing with %s, which an interrupted run took", args.label()))
		err = errors.Join(s.checkComplete(), s.describe(ctx, r.Inputs.Text("description")))
	case errors.Is(err, errMissing):
		if err := s.checkPossible(ctx); err != nil {
			return unfinished, err
		}
		err = s.send(ctx, r.Inputs.Text("description"))
	}
	if err != nil {
		// An update that was to take the snapshot anew is a create from here on.
		r.Creating = true
		return unfinished, err
	}
	if r.Inputs.Get("includeMemory") == true && !bool(s.listed.VMState) {
		pve.Report(ctx).Warn(fmt.Sprintf("%s was not running, so the snapshot holds no memory", s.Guest))
	}
	s.unmarkAtShutdown(ctx)
	return s.state(args), nil
}

// send returns a partial error if the snapshot may exist.
func (s *snapshot) send(ctx context.Context, description string) error {
	params := pve.Params{"snapname": s.args.Name, "description": s.withMark(description)}
	if s.includesMemory() {
		params["vmstate"] = true
	}
	isTaken := func(ctx context.Context) (bool, error) {
		err := s.read(ctx)
		if errors.Is(err, errMissing) {
			return false, nil
		}
		return err == nil && s.isMarked(), err
	}
	err := s.TakeSnapshot(ctx, params, isTaken)
	if err == nil {
		return lifecycle.Partial(s.read(ctx))
	}
	if pve.IsOutcomeUnknown(err) {
		return lifecycle.Partial(err)
	}
	if taken, _ := isTaken(ctx); taken {
		return lifecycle.Partial(err)
	}
	return err
}

func (s *snapshot) includesMemory() bool { return s.args.IncludeMemory != nil && *s.args.IncludeMemory }

func (s *snapshot) withMark(description string) string {
	return strings.TrimPrefix(trimmed(description)+"\n"+s.mark, "\n")
}

// describe changes the description, and keeps the mark.
func (s *snapshot) describe(ctx context.Context, description string) error {
	switch {
	case trimmed(description) == s.description:
		return nil
	case s.isMarked():
		return s.writeDescription(ctx, s.withMark(description))
	}
	return s.writeDescription(ctx, trimmed(description))
}

func (s *snapshot) writeDescription(ctx context.Context, text string) error {
	return s.API.Run(ctx, pve.Call{
		Method: http.MethodPut, Path: s.Path("snapshot", s.args.Name, "config"), Params: pve.Params{"description": text},
		What: "describe " + s.args.label(), Repeatable: true,
	})
}

// unmarkAtShutdown removes the mark once the engine has recorded the snapshot.
func (s *snapshot) unmarkAtShutdown(ctx context.Context) {
	if !s.isMarked() {
		return
	}
	lifecycle.AtShutdown(ctx, func(ctx context.Context) error {
		if err := s.read(ctx); err != nil || !s.isMarked() {
			return err
		}
		return s.writeDescription(ctx, s.description)
	})
}

func errNoGuest(args SnapshotArgs) error {
	return fmt.Errorf("vmId: there is no guest %d to take a snapshot of", args.VMID)
}

func errNameTaken(r *lifecycle.Request, args SnapshotArgs) error {
	return fmt.Errorf("%s exists already. Choose another name, or adopt it with `pulumi import %s %s %s`; "+
		"if it is the one being replaced, set the deleteBeforeReplace option", args.label(), r.URN.Type(), r.URN.Name(), args.id())
}

func (s *snapshot) checkPossible(ctx context.Context) error {
	if s.Container && s.includesMemory() {
		return fmt.Errorf("includeMemory: Proxmox cannot save the memory of %s; leave it out", s.Guest)
	}
	return s.CheckCanSnapshot(ctx)
}

// checkComplete keeps a snapshot that cannot be rolled back to from passing as present.
func (s *snapshot) checkComplete() error {
	if s.listed.SnapState == "" {
		return nil
	}
	return fmt.Errorf("%s is incomplete, in the state %q. If no task is working on it, unlock the guest on node %s "+
		"and remove the snapshot with `qm delsnapshot --force` or `pct delsnapshot --force`", s.args.label(), s.listed.SnapState, s.Node)
}

func (s *snapshot) checkMemoryStays(r *lifecycle.Request) error {
	wanted, declared := r.Inputs.Get("includeMemory").(bool)
	if !declared || wanted == bool(s.listed.VMState) || wanted == (r.Recorded.Get("includeMemory") == true) {
		return nil
	}
	return fmt.Errorf("includeMemory: %s has been taken and cannot be changed; put the value back, "+
		"or change name too, which deletes it and takes another", s.args.label())
}

func warnOfRetake(ctx context.Context, state SnapshotState) {
	if !lifecycle.Current(ctx).Creating {
		pve.Report(ctx).Warn(fmt.Sprintf("%s, from %s, is lost with the guest that it was taken of. "+
			"A new one is taken of the guest that replaces it", state.label(), state.CreatedAt))
	}
}

func previewTake(ctx context.Context, args SnapshotArgs) error {
	c, err := cluster.From(ctx)
	if err != nil {
		return err
	}
	r, checks := lifecycle.Current(ctx), preflight.New(ctx, c)
	checks.GuestPrivilege(args.VMID, "", "take a snapshot", "VM.Snapshot")
	if args.VMID == 0 || !checks.Enabled() {
		return checks.Err()
	}
	// A guest that this run makes or changes is judged by what it will have.
	outlook, changes := guest.OutlookOf(c, args.VMID)
	if err := guest.CheckNoHostPaths(args.VMID, outlook.Volumes); err != nil || outlook.New {
		return errors.Join(err, checks.Err())
	}
	s, err := find(ctx, args)
	switch {
	case guest.IsGone(err):
		checks.Warn("%v. The update fails unless this run creates it first", errNoGuest(args))
	case err == nil && !s.isMarked():
		checks.Warn("%v", errNameTaken(r, args))
	case errors.Is(err, errMissing) && !changes:
		return errors.Join(s.checkPossible(ctx), checks.Err())
	case err != nil && !errors.Is(err, errMissing):
		checks.Warn("%v", err)
	}
	return checks.Err()
}

func previewUpdate(ctx context.Context, state SnapshotState, args SnapshotArgs) error {
	c, err := cluster.From(ctx)
	if err != nil {
		return err
	}
	r, checks := lifecycle.Current(ctx), preflight.New(ctx, c)
	outlook, _ := guest.OutlookOf(c, state.VMID)
	mayMove, replaced := !r.Inputs.Known("vmId") || !r.Inputs.Known("name"), state.guestWasReplaced(ctx)
	if mayMove || replaced || r.Creating {
		r.MarkUnknown("createdAt", "hasMemory")
	}
	r.MarkUnknown("fingerprint")
	switch {
	case mayMove:
		pve.Report(ctx).Warn(state.label() + " may be deleted and another taken, depending on values that are not known yet")
		return nil
	case outlook.New || r.Creating:
		warnOfRetake(ctx, state)
		return previewTake(ctx, args)
	case !checks.Enabled():
		return nil
	}
	checks.GuestPrivilege(state.VMID, "", "change a snapshot", "VM.Snapshot")
	s, err := findRecorded(ctx, state)
	switch {
	case isGone(err) && replaced:
		warnOfRetake(ctx, state)
	case isGone(err):
		return explainGone(err)
	case err != nil:
		checks.Warn("%v", err)
	default:
		return errors.Join(s.checkMemoryStays(r), checks.Err())
	}
	return checks.Err()
}
