package guest

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

const (
	maxDescriptionBytes = 8192
	unrecordedLabel     = "being created by Pulumi: "
	trailingSpace       = " \t\r\n"
)

// marks is what the provider keeps in a guest's description, the only key that both create and clone can set.
// They are HTML comments, which the web interface does not show.
type marks struct {
	// unrecorded is there from the request that makes the guest until the engine has recorded it.
	unrecorded unrecordedMark
	// id stays for good, on a guest whose config would not tell it from a predecessor.
	id string
}

// unrecordedMark lets a run recognise its guest after a lost reply, and the next run pick it up after a kill.
// Release 0.1.0 wrote only the owner.
type unrecordedMark struct {
	owner  string // a hash of the URN and the VMID
	stack  string // a hash of the provider resource's id
	origin string // a hash of the creation-only inputs
	nonce  string // differs for each guest made
}

var (
	unrecordedPattern = regexp.MustCompile(
		`\s*<!-- ` + unrecordedLabel + `([0-9a-f]{24})(?: ([0-9a-f]{8}) ([0-9a-f]{12}) ([0-9a-f]{20}))? -->`)
	idPattern = regexp.MustCompile(`\s*<!-- Pulumi id, keep this line: ([0-9a-f]{20}) -->`)
)

// newNonce begins with the time, so that a later guest's sorts after an earlier one's.
func newNonce() string {
	random := make([]byte, 4)
	_, _ = rand.Read(random)
	return fmt.Sprintf("%012x%x", time.Now().UnixMilli(), random)
}

func madeBefore(nonce, other string) bool {
	const timeDigits = 12
	return len(nonce) > timeDigits && len(other) > timeDigits && nonce[:timeDigits] < other[:timeDigits]
}

// ownerHash includes the VMID, so that a copy of an unrecorded guest is not taken for it.
func (j *Job) ownerHash() string { return j.ownerHashFor(j.VMID) }

func (j *Job) ownerHashFor(vmid int) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d", j.Request.URN, vmid))
	return fmt.Sprintf("%x", sum[:12])
}

func (j *Job) stackHash() string {
	sum := sha256.Sum256([]byte(j.Cluster.ProviderID))
	return fmt.Sprintf("%x", sum[:4])
}

func (m marks) isUnrecorded() bool { return m.unrecorded.owner != "" }

// nonce is what the state knows the guest by, or "".
func (m marks) nonce() string { return cmp.Or(m.id, m.unrecorded.nonce) }

func (m marks) String() string {
	var lines []string
	if m.id != "" {
		lines = append(lines, "<!-- Pulumi id, keep this line: "+m.id+" -->")
	}
	if u := m.unrecorded; m.isUnrecorded() {
		lines = append(lines, "<!-- "+unrecordedLabel+strings.TrimSpace(u.owner+" "+u.stack+" "+u.origin+" "+u.nonce)+" -->")
	}
	return strings.Join(lines, "\n")
}

// cutMarks finds the marks wherever an edit of the notes has left them.
func cutMarks(description string) (notes string, m marks) {
	if match := unrecordedPattern.FindStringSubmatch(description); match != nil {
		m.unrecorded = unrecordedMark{owner: match[1], stack: match[2], origin: match[3], nonce: match[4]}
	}
	if match := idPattern.FindStringSubmatch(description); match != nil {
		m.id = match[1]
	}
	if m == (marks{}) {
		return description, m
	}
	notes = idPattern.ReplaceAllString(unrecordedPattern.ReplaceAllString(description, ""), "")
	if strings.HasPrefix(description, "<!--") {
		notes = strings.TrimLeft(notes, "\n")
	}
	return strings.TrimRight(notes, trailingSpace), m
}

// room is how many bytes of notes fit beside the marks.
func (m marks) room() int { return maxDescriptionBytes - len("\n\n"+m.String()) }

// shorten cuts notes down to what fits beside the marks.
func (m marks) shorten(notes string) string {
	return strings.TrimRight(strings.ToValidUTF8(notes[:min(len(notes), m.room())], ""), trailingSpace)
}

// describe returns the description that holds the notes and the guest's marks. Notes that leave no room
// push out the id, and are shortened only until the guest is recorded.
func (g *Guest) describe(notes string) string {
	notes = strings.TrimRight(notes, trailingSpace)
	g.longNotes = ""
	if len(notes) > g.marks.room() {
		if !g.marks.isUnrecorded() {
			return notes
		}
		g.longNotes, notes = notes, g.marks.shorten(notes)
	}
	if notes == "" || g.marks == (marks{}) {
		return notes + g.marks.String()
	}
	return notes + "\n\n" + g.marks.String()
}

// readMarks takes the marks out of the config that was just read.
func (g *Guest) readMarks() {
	notes, found := cutMarks(g.Live["description"])
	if found == (marks{}) {
		g.marks, g.longNotes = found, ""
		return
	}
	if g.longNotes != "" && notes == found.shorten(g.longNotes) {
		notes = g.longNotes
	}
	g.Live["description"], g.Current["description"], g.marks = notes, notes, found
}

// lastingID is the id that the guest has once it is recorded, or "".
func (g *Guest) lastingID() string {
	if g.longNotes != "" && len(g.longNotes) > (marks{id: g.marks.id}).room() {
		return ""
	}
	return g.marks.id
}

// writeMarks replaces the marks that were last read, unless others have taken their place. It keeps notes that were added since.
func (j *Job) writeMarks(ctx context.Context, wanted marks) error {
	expected := j.marks
	err := j.swapMarks(ctx, expected, wanted)
	if !pve.IsNotFound(err) {
		return err
	}
	// HA, or a migration that a killed run began, may have moved the guest.
	if err := j.locate(ctx, j.ReadConfig); err != nil {
		return err
	}
	return j.swapMarks(ctx, expected, wanted)
}

func (j *Job) swapMarks(ctx context.Context, expected, wanted marks) error {
	return j.API.Edit(ctx, j.configLockKey(), func() error {
		if j.marks != expected {
			return nil
		}
		j.marks = wanted
		params := pve.Params{"delete": "description"}
		if description := j.describe(j.Live["description"]); description != "" {
			params = pve.Params{"description": description}
		}
		if j.digest != "" {
			params["digest"] = j.digest
		}
		err := j.API.Run(ctx, pve.Call{
			Method: http.MethodPut, Path: j.Path("config"), Params: params, What: "mark " + j.String(), Repeatable: true,
		})
		if pve.IsDigestMismatch(err) {
			return cmp.Or(j.ReadConfig(ctx), err)
		}
		return err
	})
}

// unmarkAtShutdown removes the unrecorded mark once the engine has recorded this call's result. Any earlier,
// a kill would leave a guest that neither the state nor the next run knows.
func (j *Job) unmarkAtShutdown(ctx context.Context) {
	if j.marks.isUnrecorded() && !j.isBeingCreated() {
		// The whole job would hold on to its call, which adds up in a run of a thousand.
		lifecycle.AtShutdown(ctx, (&Job{Guest: j.Guest}).unmark)
	}
}

func (j *Job) unmark(ctx context.Context) error {
	if !j.marks.isUnrecorded() {
		return nil
	}
	return j.writeMarks(ctx, marks{id: j.marks.id})
}
