package pve

import (
	"fmt"
	"regexp"
	"strconv"
)

var upidFormat = regexp.MustCompile(
	`^UPID:([A-Za-z0-9](?:[A-Za-z0-9-]*[A-Za-z0-9])?):[0-9A-Fa-f]{8}:[0-9A-Fa-f]{8,9}:([0-9A-Fa-f]{8}):([^:\s/]+):([^:\s/]*):([^:\s/]+):$`)

// UPID identifies a task.
type UPID struct {
	Text           string
	Node           string // where it runs, which need not be the node in the request
	Started        int64  // seconds since the epoch, by that node's clock
	Type, ID, User string
}

// ParseUPID reads UPID:node:pid:pstart:starttime:type:id:user:.
func ParseUPID(text string) (UPID, error) {
	match := upidFormat.FindStringSubmatch(text)
	if match == nil {
		return UPID{}, fmt.Errorf("%q is not a task id", shorten(text, 120))
	}
	started, err := strconv.ParseInt(match[2], 16, 64)
	return UPID{Text: text, Node: match[1], Started: started, Type: match[3], ID: match[4], User: match[5]}, err
}

func (u UPID) path(leaf string) string { return Path("nodes", u.Node, "tasks", u.Text, leaf) }
