package clusterapi

import (
	"slices"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

const (
	defaultPageSize = 50
	// stopGrace is how long a stopped task gets to clean up before the call returns.
	stopGrace = 5 * time.Second
)

var upidText = params.Anchored(`UPID:[a-zA-Z0-9-]+:[0-9A-Fa-f]{8}:[0-9A-Fa-f]{8,9}:[0-9A-Fa-f]{8}:[^:\s]+:[^:\s]*:[^:\s]+:`)

func taskRoutes(r *api.Router) {
	page := params.Schema{"start": params.Int().Min(0), "limit": params.Int().Min(0)}
	r.Add("GET /cluster/tasks", api.Route{Handle: clusterTasks})
	r.Add("GET /nodes/{node}/tasks", api.Route{Handle: listTasks, Params: page.With(params.Schema{
		"source": params.Enum("archive", "active", "all"), "vmid": params.Int().Check(params.VMID),
		"typefilter": params.String(), "userfilter": params.String(), "statusfilter": params.ListOf(nil),
		"errors": params.Bool(), "since": params.Int(), "until": params.Int(),
	})})
	r.Add("GET /nodes/{node}/tasks/{upid}/status", api.Route{Handle: taskStatus})
	r.Add("GET /nodes/{node}/tasks/{upid}/log", api.Route{Params: page, Handle: taskLog})
	r.Add("DELETE /nodes/{node}/tasks/{upid}", api.Route{Handle: stopTask})
}

// owns reports whether the caller started the task. A user also owns the tasks of their tokens.
func owns(r *api.Request, t *core.Task) bool {
	user, _ := acl.SplitToken(t.User)
	return r.User == t.User || r.User == user
}

func findTask(r *api.Request, privilege string) (*core.Task, error) {
	if !upidText.MatchString(r.Params["upid"]) {
		return nil, core.BadParam("upid", "unable to parse worker upid")
	}
	t := r.Cluster.Task(r.Params["upid"])
	if t == nil || t.Node != r.Node {
		return nil, core.BadParam("upid", "no such task")
	}
	if owns(r, t) {
		return t, nil
	}
	return t, r.Require("/nodes/"+r.Node.Name, privilege)
}

func describe(t *core.Task) object {
	user, token := acl.SplitToken(t.User)
	entry := object{
		"upid": t.UPID, "node": t.Node.Name, "pid": t.PID, "pstart": t.PStart, "starttime": t.Started.Unix(),
		"type": t.Type, "id": t.ID, "user": user,
	}
	if token != "" {
		entry["tokenid"] = token
	}
	return entry
}

func listEntry(t *core.Task) object {
	entry := describe(t)
	if !t.Running() {
		entry["status"], entry["endtime"] = t.ExitStatus, t.Ended.Unix()
	}
	return entry
}

func taskStatus(r *api.Request) (any, error) {
	t, err := findTask(r, "Sys.Audit")
	if err != nil {
		return nil, err
	}
	entry := describe(t)
	entry["status"] = "running"
	if !t.Running() {
		entry["status"], entry["exitstatus"] = "stopped", t.ExitStatus
	}
	return entry, nil
}

func taskLog(r *api.Request) (any, error) {
	t, err := findTask(r, "Sys.Audit")
	if err != nil {
		return nil, err
	}
	if len(t.Log) == 0 {
		r.Envelope["total"] = 1
		return []object{{"n": 1, "t": "no content"}}, nil
	}
	lines := []object{}
	for i, line := range pageOf(r, t.Log) {
		lines = append(lines, object{"n": r.Params.Int("start") + i + 1, "t": line})
	}
	return lines, nil
}

func pageOf[T any](r *api.Request, all []T) []T {
	r.Envelope["total"] = len(all)
	rest := all[min(r.Params.Int("start"), len(all)):]
	if limit := r.Params.IntOr("limit", defaultPageSize); limit > 0 && limit < len(rest) {
		return rest[:limit]
	}
	return rest
}

func stopTask(r *api.Request) (any, error) {
	t, err := findTask(r, "Sys.Modify")
	if err != nil {
		return nil, err
	}
	t.Stop()
	_, err = r.WaitFor(t.Done(), stopGrace)
	return nil, err
}

func listTasks(r *api.Request) (any, error) {
	auditor := r.Can("/nodes/"+r.Node.Name, "Sys.Audit")
	source := r.Params.Or("source", "archive")
	var running, finished []*core.Task
	for _, t := range slices.Backward(r.Node.Tasks) {
		if source != "all" && t.Running() != (source == "active") {
			continue
		}
		if (!auditor && !owns(r, t)) || !matches(r.Params, t) {
			continue
		}
		if t.Running() {
			running = append(running, t)
		} else {
			finished = append(finished, t)
		}
	}
	// The archive is written as tasks end, and read from its end.
	slices.SortStableFunc(finished, func(a, b *core.Task) int { return b.Ended.Compare(a.Ended) })
	list := []object{}
	for _, t := range pageOf(r, append(running, finished...)) {
		entry := listEntry(t)
		if t.Running() {
			entry["status"] = "RUNNING"
		}
		list = append(list, entry)
	}
	return list, nil
}

func matches(filter params.Values, t *core.Task) bool {
	started := int(t.Started.Unix())
	return filter.Or("vmid", t.ID) == t.ID && filter.Or("typefilter", t.Type) == t.Type &&
		strings.Contains(strings.ToLower(t.User), strings.ToLower(filter["userfilter"])) &&
		started >= filter.Int("since") && started <= filter.IntOr("until", started) &&
		(!filter.Bool("errors") || t.ExitStatus != "OK") &&
		(!filter.Has("statusfilter") || slices.Contains(filter.List("statusfilter"), statusType(t)))
}

func statusType(t *core.Task) string {
	switch {
	case t.Running():
		return "unknown"
	case t.ExitStatus == "OK":
		return "ok"
	case t.Succeeded():
		return "warning"
	}
	return "error"
}

// clusterTasks lists each node's running tasks and its most recent finished ones.
func clusterTasks(r *api.Request) (any, error) {
	const recentPerNode = 25
	auditor := r.Can("/", "Sys.Audit")
	list := []object{}
	for _, node := range r.Cluster.Nodes {
		for i, t := range node.Tasks {
			if (t.Running() || i >= len(node.Tasks)-recentPerNode) && (auditor || owns(r, t)) {
				list = append(list, listEntry(t))
			}
		}
	}
	return list, nil
}
