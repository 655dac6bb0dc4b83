package guest

import (
	"context"
	"fmt"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// backgroundTask is a task whose id no API call returns: a container's conversion, or one that HA runs.
type backgroundTask struct {
	UPID, Node, Status pve.String
	EndTime            pve.Int
}

// newestTask is zero if the login can see no such task of the guest.
func (g *Guest) newestTask(ctx context.Context, node, taskType string) backgroundTask {
	var newest []backgroundTask
	params := pve.Params{"source": "all", "typefilter": taskType, "vmid": g.VMID, "limit": 1}
	if err := g.API.Get(ctx, pve.Path("nodes", node, "tasks"), params, &newest); err != nil || len(newest) == 0 {
		return backgroundTask{}
	}
	return newest[0]
}

// failure is nil unless the task has failed.
func (t backgroundTask) failure(ctx context.Context, api *pve.Client) error {
	if t.EndTime == 0 || t.Status == "OK" || strings.HasPrefix(string(t.Status), "WARNINGS") {
		return nil
	}
	var log []struct{ T pve.String }
	_ = api.Get(ctx, pve.Path("nodes", t.Node, "tasks", t.UPID, "log"), pve.Params{"limit": 0}, &log)
	var causes string
	for _, line := range log {
		if strings.Contains(string(line.T), "ERROR: ") && !strings.HasPrefix(string(line.T), "TASK ERROR") {
			causes += "\n  | " + string(line.T)
		}
	}
	return fmt.Errorf("%s (task %s)%s", t.Status, t.UPID, causes)
}
