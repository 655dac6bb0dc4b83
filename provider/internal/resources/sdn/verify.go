package sdn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

const (
	statusTimeout = time.Minute
	// A node runs few reloads while one apply lasts.
	historyLength = 20
	logLength     = 5000
	reasonLines   = 10
)

var errNotLive = errors.New("the change is not live")

// reloadHistory is a node's latest network reloads, newest first. It is empty for a login without Sys.Audit on the node.
type reloadHistory struct {
	node  string
	tasks []pve.Values
}

func readHistory(ctx context.Context, api *pve.Client, node string) ([]reloadHistory, error) {
	var tasks []pve.Values
	params := pve.Params{"typefilter": "srvreload", "source": "all", "limit": historyLength}
	err := api.Get(ctx, pve.Path("nodes", node, "tasks"), params, &tasks)
	tasks = slices.DeleteFunc(tasks, func(task pve.Values) bool { return task["id"] != "networking" })
	return []reloadHistory{{node, tasks}}, err
}

// verify fails each change that is not live on one of its nodes. An apply's task ends OK whatever became of them.
func verify(ctx context.Context, api *pve.Client, applyTask string, earlier []reloadHistory, changes []*change) error {
	var log pve.Memo[[]string]
	applyLog := func(ctx context.Context) ([]string, error) {
		return log.Get(ctx, reloadTimeout, func(ctx context.Context) ([]string, error) { return readLog(ctx, api, applyTask) })
	}
	type failure struct {
		change *change
		err    error
	}
	failures, err := pve.Collect(earlier, func(history reloadHistory) (found []failure, err error) {
		node := &reloadedNode{api: api, name: history.node, zones: map[string][]pve.Values{}}
		if err := node.awaitReload(ctx, history, applyLog); err != nil {
			return nil, err
		}
		for _, c := range changes {
			reason, err := node.faultOf(ctx, c)
			if err != nil {
				return nil, err
			}
			if reason != "" {
				found = append(found, failure{c, fmt.Errorf("%w on node %s: %s", errNotLive, node.name, api.Scrub(reason))})
			}
		}
		if node.failure != "" && len(found) == 0 {
			pve.Report(ctx).Warn(fmt.Sprintf("node %s, which this change is not for, failed to reload its network: %s", node.name, node.failure))
		}
		return found, nil
	})
	for _, f := range failures {
		f.change.err = errors.Join(f.change.err, f.err)
	}
	return err
}

// reloadedNode is what one node says after an apply.
type reloadedNode struct {
	api  *pve.Client
	name string
	// failure is why its reload failed, or "".
	failure string
	// zones has the status of the vnets in each zone that was asked about.
	zones map[string][]pve.Values
}

// awaitReload waits for the node's own task. If there is none to see, the apply's log has to tell.
func (n *reloadedNode) awaitReload(ctx context.Context, earlier reloadHistory, applyLog func(context.Context) ([]string, error)) error {
	var task pve.Values
	var logged []string
	known := column(earlier.tasks, "upid")
	err := pve.Await(ctx, pve.Wait{
		What: "node " + n.name + " to reload its network", Timeout: reloadTimeout, Advice: "See the node's task list.",
		Poll: func(ctx context.Context) (bool, string, error) {
			// A node's zones are pending until its reload has begun.
			var zones []pve.Values
			if err := n.api.Get(ctx, pve.Path("nodes", n.name, "sdn", "zones"), nil, &zones); err != nil {
				return false, "", err
			}
			now, err := readHistory(ctx, n.api, n.name)
			if err != nil {
				return false, "", err
			}
			tasks := slices.DeleteFunc(now[0].tasks, func(task pve.Values) bool { return slices.Contains(known, task["upid"]) })
			if len(tasks) == 0 {
				log, err := applyLog(ctx)
				logged = complaints(log, n.name)
				return len(logged) > 0 || !slices.Contains(column(zones, "status"), "pending"), "it has not begun", err
			}
			task = tasks[0]
			running := slices.ContainsFunc(tasks, func(task pve.Values) bool { return task["endtime"] == "" })
			return !running, "it is running", nil
		},
	})
	switch {
	case err != nil:
		return err
	case task == nil:
		n.failure = strings.Join(logged, "\n")
	case task["status"] != "OK" && !strings.HasPrefix(task["status"], "WARNINGS"):
		// The status alone is reason enough if the log cannot be had.
		log, _ := readLog(ctx, n.api, task["upid"])
		log = slices.DeleteFunc(log, func(line string) bool { return line == "" || strings.HasPrefix(line, "TASK ") })
		n.failure = strings.Join(append([]string{task["status"]}, log[max(0, len(log)-reasonLines):]...), "\n  | ")
	}
	return nil
}

// complaints picks what the apply logged about one node, other than warnings.
func complaints(applyLog []string, node string) (lines []string) {
	current := ""
	for _, line := range applyLog {
		name, isHeading := strings.CutSuffix(line, ": reloading network config")
		harmless := line == "" || strings.HasPrefix(line, "TASK ") || strings.HasPrefix(line, "UPID:") ||
			strings.Contains(strings.ToLower(line), "warn")
		switch {
		case isHeading:
			current = name
		case current == node && !harmless:
			lines = append(lines, line)
		}
	}
	return lines
}

// faultOf says why a change does not work on the node, or "".
func (n *reloadedNode) faultOf(ctx context.Context, c *change) (string, error) {
	switch {
	case !c.concerns(n.name):
		return "", nil
	case n.failure != "" || c.zone == nil || c.after == nil:
		return n.failure, nil
	}
	vnets, err := n.vnetsOf(ctx, c.zone["zone"])
	if err != nil {
		return "", err
	}
	if c.vnet != "" && !slices.Contains(column(vnets, "vnet"), c.vnet) {
		return "the node does not list vnet " + c.vnet, nil
	}
	for _, vnet := range vnets {
		if vnet["status"] != "available" && (c.vnet == "" || c.vnet == vnet["vnet"]) {
			return fmt.Sprintf("vnet %s: %s", vnet["vnet"], cmp.Or(vnet["statusmsg"], vnet["status"])), nil
		}
	}
	return "", nil
}

func (n *reloadedNode) vnetsOf(ctx context.Context, zone string) ([]pve.Values, error) {
	if vnets, asked := n.zones[zone]; asked {
		return vnets, nil
	}
	// Someone else's apply makes every vnet pending again for a moment.
	err := pve.Await(ctx, pve.Wait{
		What: fmt.Sprintf("zone %s to be live on node %s", zone, n.name), Timeout: statusTimeout,
		Poll: func(ctx context.Context) (bool, string, error) {
			var vnets []pve.Values
			if err := n.api.Get(ctx, pve.Path("nodes", n.name, "sdn", "zones", zone, "content"), nil, &vnets); err != nil {
				return false, "", err
			}
			n.zones[zone] = vnets
			return !slices.Contains(column(vnets, "status"), "pending"), "", nil
		},
	})
	if pve.IsWaitTimeout(err) && n.zones[zone] != nil {
		err = nil
	}
	return n.zones[zone], err
}

func readLog(ctx context.Context, api *pve.Client, upid string) (lines []string, err error) {
	task, err := pve.ParseUPID(upid)
	if err != nil {
		return nil, err
	}
	var rows []struct{ T pve.String }
	err = api.Get(ctx, pve.Path("nodes", task.Node, "tasks", upid, "log"), pve.Params{"limit": logLength}, &rows)
	for _, row := range rows {
		lines = append(lines, strings.TrimSpace(string(row.T)))
	}
	return lines, err
}
