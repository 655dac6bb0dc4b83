package guest

import (
	"context"
	"fmt"
	"net/http"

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
	// A conversion that an interrupted run began may have ended meanwhile.
	if err != nil && !pve.Mentions(err, "convert a template to a template") {
		return err
	}
	return pve.Await(ctx, pve.Wait{
		What: j.String() + " to become a template", Advice: "Look at the node's task log.",
		Poll: func(ctx context.Context) (bool, string, error) {
			done, err := converted(ctx)
			if err == nil && !done {
				err = j.newestTask(ctx, j.Node, j.taskType("template")).failure(ctx, j.API)
			}
			return done, "", err
		},
	})
}
