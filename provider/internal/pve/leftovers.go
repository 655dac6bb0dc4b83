package pve

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	storageLockTimeout = regexp.MustCompile(
		`can't lock file '[^']*/pve-storage-[^']*' - got timeout|cfs-lock 'storage-[^']*' error: got lock request timeout`)
	volumeNotFreed = regexp.MustCompile(`(?:Could not remove disk|removing local copy of) '([^':]+:[^']+)'`)
)

// removeLeftoverVolumes frees the volumes that a task meant to free itself, and left because the storage's lock was busy.
func (c *Client) removeLeftoverVolumes(ctx context.Context, call Call, task UPID, log []string) {
	var leftovers []string
	unnamed := 0
	for _, line := range log {
		named, lockTimedOut := volumeNotFreed.FindStringSubmatch(line), storageLockTimeout.MatchString(line)
		switch {
		case named != nil && lockTimedOut:
			leftovers = append(leftovers, named[1])
		case named != nil:
			Report(ctx).Warn(c.Scrub(call.What + ": " + shorten(line, maxReason)))
		case lockTimedOut && !isTaskError(line):
			unnamed++
		}
	}
	if len(leftovers) > 0 {
		c.limits.reduceStorageLimits(call.Limits)
	}
	// A task that went on to succeed has rolled nothing back.
	if unnamed > 0 && slices.ContainsFunc(log, isTaskError) {
		found, err := c.leftByRollback(ctx, call, task, unnamed)
		if err != nil {
			Report(ctx).Warn(fmt.Sprintf("%s failed and could not remove all of its new volumes: %v", call.What, err))
		}
		leftovers = append(leftovers, found...)
	}
	for _, id := range leftovers {
		storage, _, _ := strings.Cut(id, ":")
		// It takes no limit of its own, as the call still holds its place at the storage.
		err := c.Run(ctx, Call{
			Method: http.MethodDelete, Path: Path("nodes", task.Node, "storage", storage, "content", id), What: "remove " + id,
			Task: &TaskHint{Node: task.Node, Type: "imgdel"},
		})
		if err != nil {
			Report(ctx).Warn(fmt.Sprintf("%s left a volume behind; remove it on %s with `pvesm free %s`: %v", call.What, task.Node, id, err))
		}
	}
}

// leftByRollback finds the volumes of a guest whose creation failed. The log tells only how many were left, so
// they are known to be the task's own only if the id is free and has just that many, none older than the task.
func (c *Client) leftByRollback(ctx context.Context, call Call, task UPID, count int) ([]string, error) {
	var vmid int
	switch task.Type {
	case "qmclone", "vzclone":
		vmid, _ = call.Params["newid"].(int)
	case "qmcreate", "vzcreate":
		vmid, _ = strconv.Atoi(task.ID)
	}
	if vmid == 0 {
		return nil, nil
	}
	var found []string
	older := false
	for _, limit := range call.Limits {
		if limit.storage == "" {
			continue
		}
		var rows []struct {
			VolID, Content String
			CTime          Int
		}
		if err := c.Get(ctx, Path("nodes", task.Node, "storage", limit.storage, "content"), Params{"vmid": vmid}, &rows); err != nil {
			return nil, err
		}
		for _, row := range rows {
			if row.Content == "images" || row.Content == "rootdir" {
				found = append(found, string(row.VolID))
				older = older || row.CTime != 0 && int64(row.CTime) < task.Started
			}
		}
	}
	if len(found) == 0 {
		return nil, nil
	}
	taken, err := c.IDTaken(ctx, vmid)
	if taken || older || len(found) != count {
		err = errors.Join(err, fmt.Errorf("it left %d behind, but the log does not name them, so none of these was removed: %s",
			count, strings.Join(found, ", ")))
	}
	if err != nil {
		return nil, err
	}
	return found, nil
}
