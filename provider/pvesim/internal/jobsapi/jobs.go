// Package jobsapi serves backup and replication jobs, and makes backups on request. No job runs on its schedule.
package jobsapi

import (
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

type object = map[string]any

// Module is this area of the API.
var Module = api.Module{Routes: func(r *api.Router) {
	backupJobs(r.Version).AddTo(r)
	replicationJobs(r.Version).AddTo(r)
	vzdumpRoutes(r)
	coverageRoutes(r)
	replicationStatusRoutes(r)
}}

const (
	weekday  = `(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*`
	weekdays = weekday + `(?:(?:,|\.\.)` + weekday + `)*`
	date     = `(?:[\d*,./]+-)?[\d*,./]+-[\d*,./]+`
	hour     = `(?:\*|[01]?\d|2[0-3])`
	minute   = `(?:\*|[0-5]?\d)`
	hours    = hour + `(?:(?:,|\.\.)` + hour + `|/\d+)*`
	minutes  = minute + `(?:(?:,|\.\.)` + minute + `|/\d+)*`
	clock    = hours + `:` + minutes + `(?::` + minutes + `)?|` + minutes
	interval = `minutely|hourly|daily|weekly|monthly|yearly|annually|quarterly|semi-?annually`
)

var scheduleSpec = params.Format(params.Matching(
	`(?i)(?:`+interval+`|(?:`+weekdays+`(?: +|$))?(?:`+date+`(?: +|$))?(?:`+clock+`)?)(?: +UTC)?`,
	"invalid calendar event '%s' - unable to parse calendar event")).MaxLen(128)
