package guest

import (
	"context"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// creationOnly lists the declared inputs that only a new guest can honour.
func (k *Kind) creationOnly(inputs lifecycle.Tree) (paths []lifecycle.Path) {
	for _, pattern := range k.CreationOnly {
		paths = append(paths, inputs.Expand(pattern)...)
	}
	return paths
}

// textOf spells an input: text as it is, and anything else as JSON.
func textOf(value any) string {
	if text, isText := value.(string); isText || value == nil {
		return text
	}
	encoded, _ := json.Marshal(value)
	return string(encoded)
}

// originHash stands for the inputs that a guest cannot follow once it exists.
func (j *Job) originHash(nonce string) string {
	inputs, sum := j.Request.Inputs, sha256.New()
	_, _ = fmt.Fprintln(sum, "privileged", inputs.Get("unprivileged") == false)
	for _, path := range j.creationOnly(inputs) {
		value := []byte(textOf(inputs.Get(path...)))
		if path.Under("password") {
			// Whoever may see the guest can read the hash, so it is slow and too short to confirm a guess.
			value, _ = pbkdf2.Key(sha256.New, string(value), []byte(nonce), 50_000, 2)
		}
		_, _ = fmt.Fprintf(sum, "%s %q\n", path, value)
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:6])
}

// noteCreationOnly warns of changed inputs that the guest, as last seen, cannot follow, and records them in the outputs.
func (j *Job) noteCreationOnly(ctx context.Context) {
	r := j.Request
	if r.Imported {
		return
	}
	unapplied := map[string]string{}
	maps.Copy(unapplied, j.outputs.UnappliedChanges)
	for _, path := range j.creationOnly(r.Inputs) {
		name, now := path.String(), textOf(r.Inputs.Get(path...))
		original, listed := unapplied[name]
		if !listed {
			original = textOf(r.Recorded.Get(path...))
		}
		switch {
		case !r.Inputs.Known(path...):
			r.MarkUnknown("unappliedChanges")
		case now == original || !j.hasMade(path):
			delete(unapplied, name)
		case !lifecycle.Equal(r.Recorded.Get(path...), r.Inputs.Get(path...)):
			unapplied[name] = original
			pve.Report(ctx).Warn(fmt.Sprintf("%s is used at creation only, so %s keeps what it has, and the output unappliedChanges says so. %s",
				path, j, j.rebuildAdvice()))
		}
		if _, listed := unapplied[name]; listed && (r.IsSecret(path...) || r.SecrecyChanged(path...)) {
			r.MarkSecret("unappliedChanges", name)
		}
	}
	// An input that the program no longer declares asks for nothing.
	maps.DeleteFunc(unapplied, func(name, _ string) bool {
		top, _, _ := strings.Cut(name, ".")
		isDeclared := slices.ContainsFunc(j.creationOnly(r.Inputs), func(path lifecycle.Path) bool { return path.String() == name })
		return !isDeclared && r.Inputs.Known(top)
	})
	j.outputs.UnappliedChanges = nil
	if len(unapplied) > 0 {
		j.outputs.UnappliedChanges = unapplied
	}
}

// hasMade reports whether what a creation-only input describes exists already.
func (j *Job) hasMade(path lifecycle.Path) bool {
	switch {
	case len(path) == 1:
		return true
	case !j.Request.Recorded.Has(path[:len(path)-1]...):
		return false
	case path.Under("disks") && j.Live != nil:
		return j.Live[path[1]] != ""
	case path.Under("disks"):
		return j.outputs.VolumeIDs[path[1]] != ""
	}
	return !j.Request.Creating
}

func (j *Job) rebuildAdvice() string {
	r := j.Request
	first := "run"
	if conflictsWithOld(r.Recorded, r.Inputs, j.outputs) {
		first = "set the deleteBeforeReplace option and run"
	}
	return fmt.Sprintf("To rebuild it, which deletes its disks, %s `pulumi up --replace %s`. "+
		"For later changes, the replaceOnChanges option does that", first, r.URN.Quote())
}
