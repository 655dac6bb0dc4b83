package guest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/guestha"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

const (
	aclPath    = "/access/acl"
	backupPath = "/cluster/backup"
)

// references is what names a guest's VMID, and is to outlive the guest in case it is rebuilt under that id.
//
// Delete cannot tell a rebuild from a removal, as another process may create the successor. So it leaves
// the references on the cluster, and they are removed at shutdown if no guest has or wants the id by then.
type references struct {
	acl         []pve.Values
	pool        string
	backupJobs  []string
	replication []pve.Values
	haRules     bool
	// rebuilding is set if this provider has seen the successor's declaration.
	rebuilding bool
}

// mayBeRebuilt reports whether a successor may follow under the guest's id.
func (j *Job) mayBeRebuilt() bool {
	// After a Diff, this provider has seen whatever takes the guest's place.
	compared := len(j.tracked().withID(j.Kind, j.VMID)) > 0
	return j.tracked().declaredWith(j.VMID) != nil || j.Request.Inputs.Has("vmId") && !compared
}

// announce tells the run's job resources that the guest is new, as its predecessor may have taken its id out of them.
func (j *Job) announce() {
	if j.VMID != 0 {
		preflight.Expect(j.Cluster, preflight.Guest, strconv.Itoa(j.VMID))
	}
}

// listQuery is a list that all guests share. It is empty for a login that may not read it.
func listQuery(api *pve.Client, path, outdatedBy string) pve.Query[[]pve.Values] {
	return pve.Query[[]pve.Values]{
		Key: "references in " + path, MaxAge: lookupAge, OutdatedBy: []string{outdatedBy},
		Read: func(ctx context.Context) (rows []pve.Values, err error) {
			if err = api.Get(ctx, path, nil, &rows); pve.IsForbidden(err) {
				return nil, nil
			}
			return rows, err
		},
	}
}

func (j *Job) referenceQueries() (acl, backups, replication pve.Query[[]pve.Values]) {
	return listQuery(j.API, aclPath, "/access"), listQuery(j.API, backupPath, "/cluster"), listQuery(j.API, replicationPath, "/cluster")
}

func (j *Job) readReferences(ctx context.Context) (references, error) {
	id, successor := strconv.Itoa(j.VMID), j.tracked().declaredWith(j.VMID)
	refs := references{rebuilding: successor != nil, haRules: successor == nil || successor.Has("ha")}
	aclQuery, backupQuery, replicationQuery := j.referenceQueries()
	var poolErr error
	// A guest that declares its pool joins it by itself.
	if !j.Request.Inputs.Has("pool") && !successor.Has("pool") {
		refs.pool, poolErr = j.listedPool(ctx)
	}
	acl, aclErr := aclQuery.Get(ctx, j.API)
	for _, entry := range acl {
		if entry["path"] == "/vms/"+id {
			refs.acl = append(refs.acl, entry)
		}
	}
	backups, backupErr := backupQuery.Get(ctx, j.API)
	for _, job := range backups {
		if slices.Contains(pve.SplitList(job["vmid"]+","+job["exclude"]), id) {
			refs.backupJobs = append(refs.backupJobs, job["id"])
		}
	}
	replication, replicationErr := replicationQuery.Get(ctx, j.API)
	for _, job := range replication {
		if job["guest"] == id {
			refs.replication = append(refs.replication, job)
		}
	}
	if err := errors.Join(poolErr, aclErr, backupErr, replicationErr); err != nil {
		return refs, fmt.Errorf("looking for what refers to %s: %w", j, err)
	}
	return refs, nil
}

func (r references) keepsBackupJobs() bool { return r.rebuilding || len(r.backupJobs) > 0 }

// restoreAccess puts back the ACL entries and the pool membership, which Proxmox removes with every guest.
// The guest is gone by now, so a repeat of the Delete could not help, and a failure is a warning.
func (j *Job) restoreAccess(ctx context.Context, refs references) {
	report := func(what string, err error) {
		if err != nil {
			pve.Report(ctx).Warn(fmt.Sprintf("%s went with %s; if the guest is rebuilt, add it again: %v", what, j, err))
		}
	}
	for _, entry := range refs.acl {
		report(fmt.Sprintf("the role %s of %s", entry["roleid"], entry["ugid"]), j.writeACL(ctx, entry, "propagate", entry["propagate"]))
	}
	if refs.pool != "" {
		report("the membership of pool "+refs.pool, j.API.JoinPool(ctx, refs.pool, "vms", strconv.Itoa(j.VMID)))
	}
}

func (j *Job) writeACL(ctx context.Context, entry pve.Values, key, value string) error {
	return j.API.Run(ctx, pve.Call{
		Method: http.MethodPut, Path: aclPath, What: "change the ACL of " + j.String(), Repeatable: true,
		Params: pve.Params{"path": entry["path"], "roles": entry["roleid"], entry["type"] + "s": entry["ugid"], key: value},
		Limits: []pve.Limit{pve.Exclusive(pve.UserConfig)},
	})
}

// removeAtShutdown has the references removed unless a successor has come, or is still to come after a failure.
func (j *Job) removeAtShutdown(ctx context.Context, refs references) {
	if len(refs.acl)+len(refs.backupJobs) == 0 && refs.pool == "" && !refs.haRules {
		return
	}
	lifecycle.AtShutdown(ctx, func(ctx context.Context) error {
		if j.tracked().declaredWith(j.VMID) != nil {
			return nil
		}
		if taken, err := j.API.IDTaken(ctx, j.VMID); taken || err != nil {
			return err
		}
		var errs []error
		for _, entry := range refs.acl {
			errs = append(errs, j.writeACL(ctx, entry, "delete", "1"))
		}
		if refs.pool != "" {
			errs = append(errs, j.API.LeavePool(ctx, refs.pool, "vms", strconv.Itoa(j.VMID)))
		}
		for _, job := range refs.backupJobs {
			errs = append(errs, j.leaveBackupJob(ctx, job))
		}
		if refs.haRules {
			errs = append(errs, guestha.LeaveRules(ctx, j.API, j.serviceID()))
		}
		return errors.Join(errs...)
	})
}

// leaveBackupJob does what a purge does, which also deletes a job that is left without guests.
func (j *Job) leaveBackupJob(ctx context.Context, name string) error {
	call := pve.Call{Method: http.MethodPut, Path: pve.Path("cluster", "backup", name), What: "edit backup job " + name, Repeatable: true}
	return j.API.Edit(ctx, "the backup jobs", func() error {
		var job pve.Values
		if err := j.API.Get(ctx, call.Path, nil, &job); err != nil {
			return err
		}
		key := "vmid"
		if job[key] == "" {
			key = "exclude"
		}
		others := slices.DeleteFunc(pve.SplitList(job[key]), func(id string) bool { return id == strconv.Itoa(j.VMID) })
		switch {
		case len(others) > 0:
			call.Params = pve.Params{key: strings.Join(others, ",")}
		case key == "exclude":
			call.Params = pve.Params{"delete": key, "all": true}
		default:
			call.Method = http.MethodDelete
		}
		return j.API.Run(ctx, call)
	})
}
