package guest

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// A guest carries a marker in its description from the request that makes it until the engine is
// about to record it. Only the description can be set by both create and clone. It lets a run
// recognise its own guest after a lost reply, and the next run pick it up after a crash.
var markerPattern = regexp.MustCompile(`\s*<!-- (being created by Pulumi: [0-9a-f]{24}) -->\s*$`)

const (
	createTimeout       = 2 * time.Hour
	maxTasks            = 1000
	maxDescriptionBytes = 8192
	// cleanupTimeout limits the requests that follow a failed or cancelled call.
	cleanupTimeout = 3 * time.Second
)

// ownMarker includes the VMID, so that a copy of an unfinished guest is not taken for it.
func (j *Job) ownMarker() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d", j.Request.URN, j.VMID))
	return fmt.Sprintf("being created by Pulumi: %x", sum[:12])
}

func cutMarker(description string) (text, marker string) {
	match := markerPattern.FindStringSubmatch(description)
	if match == nil {
		return description, ""
	}
	return strings.TrimSuffix(description, match[0]), match[1]
}

func (j *Job) markerComment() string { return "<!-- " + j.ownMarker() + " -->" }

func (j *Job) withMarker(description string) string {
	comment := j.markerComment()
	description = strings.TrimRight(description, " \t\r\n")
	if description == "" || len(description)+len(comment)+2 > maxDescriptionBytes {
		return comment
	}
	return description + "\n\n" + comment
}

// removeMarker keeps notes that were added since the config was last read, which can be minutes ago.
func (j *Job) removeMarker(ctx context.Context) error {
	current := *j.Guest
	if _, marked := j.unmarkedDescription(&current); !marked {
		return nil
	}
	err := j.API.Edit(ctx, j.configLockKey(), func() error {
		description, marked := j.unmarkedDescription(&current)
		if !marked {
			return nil
		}
		params := pve.Params{"delete": "description"}
		if description != "" {
			params = pve.Params{"description": description}
		}
		if current.digest != "" {
			params["digest"] = current.digest
		}
		err := j.API.Run(ctx, pve.Call{
			Method: http.MethodPut, Path: j.Path("config"), Params: params, What: "finish " + j.String(), Repeatable: true,
		})
		if pve.IsDigestMismatch(err) {
			return cmp.Or(current.ReadConfig(ctx), err)
		}
		return err
	})
	if err == nil {
		j.marker = ""
	}
	return err
}

// unmarkedDescription also finds the marker when notes were added after it, where ReadConfig does not look.
func (j *Job) unmarkedDescription(g *Guest) (description string, marked bool) {
	if g.marker != "" {
		return g.Live["description"], true
	}
	before, after, marked := strings.Cut(g.Live["description"], j.markerComment())
	return strings.TrimLeft(strings.TrimRight(before, "\n")+after, "\n"), marked
}

// wasCreated reports whether the guest with the job's id carries this resource's marker.
func (j *Job) wasCreated(ctx context.Context) (bool, error) {
	probe := *j.Guest
	err := probe.ReadConfig(ctx)
	if err == nil && probe.isBeingCreated() {
		err = probe.awaitCreated(ctx)
	}
	if pve.IsNotFound(err) || pve.IsForbidden(err) || errors.Is(err, errGone) || errors.Is(err, errAbandonedCreate) {
		return false, nil
	}
	if err != nil || probe.marker != j.ownMarker() {
		return false, err
	}
	*j.Guest = probe
	return true, nil
}

// adoptLeftover looks for a guest that a killed run began for this resource.
func (j *Job) adoptLeftover(ctx context.Context, c *creation) (bool, error) {
	nodes, err := j.leftoverNodes(ctx, c)
	if err != nil {
		return false, err
	}
	for _, node := range nodes {
		guests, err := j.firstListing(ctx, node)
		if err != nil {
			return false, err
		}
		for _, listed := range guests {
			if !j.mayBeLeftover(ctx, c, listed) {
				continue
			}
			candidate := *j
			candidate.Guest = &Guest{Kind: j.Kind, API: j.API, VMID: listed.VMID, Node: node}
			made, err := candidate.wasCreated(ctx)
			if err != nil {
				return false, err
			}
			if made {
				*j.Guest = *candidate.Guest
				j.shared().adopted.Store(j.VMID, true)
				j.resumeBootOrder(c)
				pve.Report(ctx).Info(fmt.Sprintf("continuing with %s, which an interrupted run began", j))
				return true, j.readStatus(ctx)
			}
		}
	}
	return false, nil
}

// leftoverNodes lists where an unfinished guest can be. HA may have taken it anywhere.
func (j *Job) leftoverNodes(ctx context.Context, c *creation) ([]string, error) {
	names := slices.Compact([]string{c.node, c.home})
	if !j.Request.Inputs.Has("ha") {
		return names, nil
	}
	nodes, err := j.API.Nodes(ctx)
	for _, node := range nodes {
		if node.Online && !slices.Contains(names, node.Name) {
			names = append(names, node.Name)
		}
	}
	return names, err
}

// resumeBootOrder schedules a repair of the boot order. Proxmox appends new CD drives to it, and the
// killed run may not have undone that.
func (j *Job) resumeBootOrder(c *creation) {
	inherited := Config{}
	if c.source != nil {
		inherited = c.source.Live
	}
	planned := c.plan.Result(inherited)["boot"]
	if strings.HasPrefix(j.Live["boot"], planned+";") {
		j.Request.AddPending(pendingRestore + "boot=" + planned)
	}
}

func (j *Job) mayBeLeftover(ctx context.Context, c *creation, listed Summary) bool {
	if pinned := j.number("vmId"); pinned != 0 && listed.VMID != pinned {
		return false
	}
	if listed.lock != "clone" && listed.lock != "create" {
		return listed.Name == c.name || j.number("vmId") != 0
	}
	// A guest that is being made has no name yet. It is worth waiting for only while this login
	// runs the kind of task that would make ours.
	hint := j.createTask(c, listed.VMID)
	tasks, err := j.activeTasks(ctx, hint.Node, hint.Type)
	if err != nil || slices.ContainsFunc(tasks, func(task pve.UPID) bool { return task.ID == hint.ID && task.User == j.API.Identity() }) {
		return true
	}
	// The task may have ended since the listing.
	probe := Guest{Kind: j.Kind, API: j.API, VMID: listed.VMID, Node: listed.Node}
	return probe.ReadConfig(ctx) != nil || probe.marker != ""
}
