package guest

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

func (j *Job) makeTemplate(ctx context.Context) error {
	if j.isTemplate() {
		return nil
	}
	converted := func(ctx context.Context) (bool, error) {
		err := j.ReadConfig(ctx)
		return j.isTemplate() && j.Live["lock"] == "", err
	}
	err := j.API.Run(ctx, pve.Call{
		Method: http.MethodPost, Path: j.Path("template"), What: fmt.Sprintf("convert %s to a template", j),
		Task: j.task(j.taskType("template")), Done: converted, Limits: j.storageLimits(ctx, storagesOf(j.Table.Volumes(j.Live))...),
	})
	if err != nil {
		return err
	}
	return pve.Await(ctx, pve.Wait{
		What: j.String() + " to become a template", Advice: "Look at the node's task log.",
		Poll: func(ctx context.Context) (bool, string, error) {
			done, err := converted(ctx)
			if err == nil && !done {
				err = j.conversionFailure(ctx)
			}
			return done, "", err
		},
	})
}

// conversionFailure looks up the task that converts a container, as Proxmox does not return its id.
func (j *Job) conversionFailure(ctx context.Context) error {
	var newest []struct {
		UPID, Status pve.String
		EndTime      pve.Int
	}
	params := pve.Params{"source": "all", "typefilter": j.taskType("template"), "vmid": j.VMID, "limit": 1}
	if err := j.API.Get(ctx, pve.Path("nodes", j.Node, "tasks"), params, &newest); err != nil || len(newest) == 0 {
		return err
	}
	if task := newest[0]; task.EndTime != 0 && task.Status != "OK" && !strings.HasPrefix(string(task.Status), "WARNINGS") {
		return fmt.Errorf("%s (task %s)", task.Status, task.UPID)
	}
	return nil
}
