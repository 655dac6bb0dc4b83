// Package jobsapi serves backup and replication jobs, and makes backups on request. No job runs on its schedule.
package jobsapi

import (
	"net/http"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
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
	r.Add("GET /cluster/jobs/schedule-analyze", api.Route{
		Params: params.Schema{"schedule": params.Schedule.Required(), "iterations": params.Int().Min(1), "starttime": params.Int()},
		Handle: func(*api.Request) (any, error) {
			return nil, core.HTTPError(http.StatusNotImplemented, "the schedule is valid, but the times of its runs are not simulated")
		},
	})
}}
