package guest

import (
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
	longestBirth       = 2 * time.Hour
	mostTasks          = 1000
	longestDescription = 8192
	// parting bounds what is still done for a call that has been cancelled.
	parting = 3 * time.Second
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

func (j *Job) withMarker(description string) string {
	comment := "<!-- " + j.ownMarker() + " -->"
	if description = strings.TrimRight(description, " \t\r\n"); description == "" || len(description)+len(comment)+2 > longestDescription {
		return comment
	}
	return description + "\n\n" + comment
}

func (j *Job) unmark(ctx context.Context) error {
	if j.marker == "" {
		return nil
	}
	params := pve.Params{"delete": "description"}
	if description := j.Live["description"]; description != "" {
		params = pve.Params{"description": description}
	}
	err := j.API.Run(ctx, pve.Call{
		Method: http.MethodPut, Path: j.Path("config"), Params: params, What: "finish " + j.String(), Repeatable: true,
	})
	if err == nil {
		j.marker = ""
	}
	return err
}

// wasMade reports whether the guest with the job's id carries this resource's marker.
func (j *Job) wasMade(ctx context.Context) (bool, error) {
	probe := *j.Guest
	err := probe.ReadConfig(ctx)
	if err == nil && probe.isUnborn() {
		err = probe.awaitBirth(ctx)
	}
	if pve.IsNotFound(err) || pve.IsForbidden(err) || errors.Is(err, errGone) || errors.Is(err, errStillborn) {
		return false, nil
	}
	if err != nil || probe.marker != j.ownMarker() {
		return false, err
	}
	*j.Guest = probe
	return true, nil
}

// adoptLeftover looks for a guest that a killed run began for this resource.
func (j *Job) adoptLeftover(ctx context.Context, b *birth) (bool, error) {
	nodes, err := j.leftoverNodes(ctx, b)
	if err != nil {
		return false, err
	}
	for _, node := range nodes {
		guests, err := j.manager.listLeftovers(ctx, j.API, node)
		if err != nil {
			return false, err
		}
		for _, listed := range guests {
			if !j.mayBeLeftover(ctx, b, listed) {
				continue
			}
			candidate := *j
			candidate.Guest = &Guest{Kind: j.Kind, API: j.API, VMID: listed.VMID, Node: node}
			if made, err := candidate.wasMade(ctx); err != nil {
				return false, err
			} else if made {
				*j.Guest = *candidate.Guest
				j.manager.adopted.Store(j.VMID, true)
				j.recallBootOrder(b)
				pve.Report(ctx).Info(fmt.Sprintf("continuing with %s, which an interrupted run began", j))
				return true, j.readStatus(ctx)
			}
		}
	}
	return false, nil
}

// leftoverNodes lists where an unfinished guest can be. HA may have taken it anywhere.
func (j *Job) leftoverNodes(ctx context.Context, b *birth) ([]string, error) {
	names := slices.Compact([]string{b.node, b.home})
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

// recallBootOrder makes up for a run that was killed after Proxmox had appended a CD drive to the order, and before it undid that.
func (j *Job) recallBootOrder(b *birth) {
	inherited := Config{}
	if b.source != nil {
		inherited = b.source.Live
	}
	if born := b.plan.Result(inherited)["boot"]; strings.HasPrefix(j.Live["boot"], born+";") {
		j.Request.AddPending(pendingRestore + "boot=" + born)
	}
}

func (j *Job) mayBeLeftover(ctx context.Context, b *birth, listed Summary) bool {
	if pinned := j.number("vmId"); pinned != 0 && listed.VMID != pinned {
		return false
	}
	if listed.lock != "clone" && listed.lock != "create" {
		return listed.Name == b.name || j.number("vmId") != 0
	}
	// A guest that is being made has no name yet. It is worth waiting for only while this login
	// runs the kind of task that would make ours.
	hint := j.birthTask(b, listed.VMID)
	tasks, err := j.activeTasks(ctx, hint.Node, hint.Type)
	if err != nil || slices.ContainsFunc(tasks, func(task pve.UPID) bool { return task.ID == hint.ID && task.User == j.API.Identity() }) {
		return true
	}
	// The task may have ended since the listing.
	probe := Guest{Kind: j.Kind, API: j.API, VMID: listed.VMID, Node: listed.Node}
	return probe.ReadConfig(ctx) != nil || probe.marker != ""
}
