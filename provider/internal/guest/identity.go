package guest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
)

// fingerprint is how the state tells its guest from any other with that VMID.
type fingerprint struct {
	// config is the driver's fingerprint, or "" if the guest's config was never read.
	config string
	// nonce is that of the guest's marks, if they are going to stay.
	nonce string
}

func parseFingerprint(text string) fingerprint {
	config, nonce, _ := strings.Cut(text, " #")
	return fingerprint{config, nonce}
}

func (f fingerprint) String() string {
	if f.nonce == "" {
		return f.config
	}
	return f.config + " #" + f.nonce
}

// fingerprintOf is the fingerprint of the job's guest once it has the config.
func (j *Job) fingerprintOf(config Config) string {
	f := fingerprint{j.driver.Fingerprint(config), j.lastingID()}
	// The next run may change the config and then be killed, which leaves only the mark to go by.
	if j.staysUnrecorded {
		f.nonce = j.marks.nonce()
	}
	// A guest that has lost its id is still expected to have it.
	expected := marks{id: parseFingerprint(j.outputs.Fingerprint).nonce}
	if j.marks == (marks{}) && len(config["description"]) <= expected.room() && (!j.Request.Creating || j.requireProof() != nil) {
		f.nonce = expected.id
	}
	return f.String()
}

// entry is a guest as the state has it.
type entry struct {
	Outputs
	inputs lifecycle.Tree
}

var (
	errCreating = errors.New("is still being created")
	errReused   = fmt.Errorf("%w, and its id now belongs to another guest, which is left alone", errGone)
	// errContinued is a guest that a create took for a leftover although the state had it.
	errContinued = fmt.Errorf("%w", errReused)
)

// recognize returns nil if the job's guest is the entry's, errReused if it is another, and any other error if that cannot be told.
func (j *Job) recognize(e entry) error {
	recorded, live := parseFingerprint(e.Fingerprint), j.marks
	switch {
	case recorded.nonce != "" && recorded.nonce == live.nonce():
		return nil
	// Release 0.1.0 recorded the mark of a guest whose config it had not read.
	case e.Fingerprint == unrecordedLabel+live.unrecorded.owner && live.nonce() == "":
		return nil
	case recorded.nonce != "" && recorded.nonce == live.unrecorded.nonce:
		return errContinued
	case recorded.config == "" || strings.HasPrefix(recorded.config, unrecordedLabel):
		return errReused
	}
	matches, err := j.driver.Recognize(recorded.config, j.Guest, e.inputs)
	switch {
	case matches && live.id == "":
		return nil
	case matches && live.isUnrecorded() && live.id != live.unrecorded.nonce:
		return errContinued
	case matches && madeBefore(live.id, recorded.nonce):
		return j.errInDoubt("has the mark of an earlier guest, as after a restore of that one's backup")
	case live != (marks{}):
		return errReused
	case err != nil:
		return j.errInDoubt(err.Error())
	case j.resembles(e):
		return j.errInDoubt("has another fingerprint but the recorded MAC address or disks, as after a restore or a rollback")
	}
	return errReused
}

// resembles reports whether a guest with another fingerprint may still hold the entry's data.
func (j *Job) resembles(e entry) bool {
	for _, nic := range j.driver.NICs(j.Live) {
		if nic.MAC != "" && nic.MAC == e.MACAddresses[nic.Slot] {
			return true
		}
	}
	sameName, rolledBack := j.Name() == j.nameIn(e.inputs), j.Live["parent"] != ""
	for _, volume := range j.Table.Volumes(j.Live) {
		if recorded := e.VolumeIDs[volume.Key]; sameName && recorded != "" || rolledBack && recorded == volume.ID {
			return true
		}
	}
	return false
}

func (j *Job) errInDoubt(why string) error {
	urn := j.Request.URN
	return fmt.Errorf("it %s, so it may be another %s and is left alone. Run `pulumi state delete %s`, "+
		"and if it is the same one, re-attach it with `pulumi import %s %s %d`", why, j.Noun, urn.Quote(), urn.Type(), urn.Name(), j.VMID)
}

// find locates the guest and makes sure that it is the one in the state.
func (j *Job) find(ctx context.Context, read func(context.Context) error) error {
	if err := j.locate(ctx, read); err != nil {
		return err
	}
	r := j.Request
	switch {
	case j.isBeingCreated() && r.Creating:
		return errCreating
	case r.Importing:
		return nil
	// An update that made the guest anew was killed before the state learnt of it.
	case r.Creating && r.Resuming && j.marks.unrecorded.owner == j.ownerHash():
		return nil
	}
	err := j.recognize(entry{j.outputs, r.Inputs})
	if err != nil && !errors.Is(err, errGone) && j.isTrackedElsewhere() {
		return errReused
	}
	return err
}

// findForWriting also waits for a guest whose creation an earlier run left going.
func (j *Job) findForWriting(ctx context.Context, read func(context.Context) error) error {
	err := j.find(ctx, read)
	if !errors.Is(err, errCreating) {
		return err
	}
	if err := j.awaitCreated(ctx); err != nil {
		return err
	}
	return j.find(ctx, j.readAll)
}

// requireProof fails for a guest that has lost its id and is recognised only by values that anyone can declare.
func (j *Job) requireProof() error {
	id := parseFingerprint(j.outputs.Fingerprint).nonce
	if id == "" || id == j.marks.nonce() || j.driver.IsDistinct(j.Request.Inputs, j.Live) {
		return nil
	}
	return fmt.Errorf("%s lacks the line `%s` in its notes, so it may be another %s and is left alone. "+
		"If it is the same one, put that line back; if not, run `pulumi state delete %s`", j, marks{id: id}, j.Noun, j.Request.URN.Quote())
}

// isTrackedElsewhere reports whether the job's guest is that of another entry which the engine has shown this provider.
func (j *Job) isTrackedElsewhere() bool {
	return slices.ContainsFunc(j.tracked().withID(j.Kind, j.VMID), func(other trackedGuest) bool {
		return other.Fingerprint != j.outputs.Fingerprint && j.recognize(other.entry) == nil
	})
}

// hasSuccessor reports whether a resource that stays in the program stands for the job's guest too.
func (j *Job) hasSuccessor() bool {
	return slices.ContainsFunc(j.tracked().withID(j.Kind, j.VMID), func(other trackedGuest) bool {
		return other.urn == j.Request.Successor && j.recognize(other.entry) == nil
	})
}
