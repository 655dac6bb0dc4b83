package jobsapi

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

const defaultLockWaitMinutes = 180

func vzdumpRoutes(r *api.Router) {
	r.Add("POST /nodes/{node}/vzdump", api.Route{
		Params: backupOptions(r.Version).With(params.Schema{"job-id": params.String().MaxLen(50).Pattern(`\S+`)}), Handle: backUp,
	})
	r.Add("GET /nodes/{node}/vzdump/defaults", api.Route{Params: params.Schema{"storage": params.Format(params.StorageID)}, Handle: defaults})
	r.Add("GET /nodes/{node}/vzdump/extractconfig", api.Route{
		Params: params.Schema{"volume": params.String().Required()}, Handle: extractConfig,
	})
}

// backUp answers "OK" in place of a task if every guest that it names is on another node.
func backUp(r *api.Request) (any, error) {
	options := r.Params
	onStorage := "/storage/" + options.Or("storage", "local")
	err := checkOptionPrivileges(r)
	if options.Has("prune-backups") || options.Has("maxfiles") {
		err = cmp.Or(err, r.Require(onStorage, "Datastore.Allocate"))
	}
	if err := cmp.Or(err, checkSelection(options)); err != nil {
		return nil, err
	}
	vmids, err := selectedGuests(r.Cluster, options)
	if err != nil {
		return nil, err
	}
	if options.Bool("stop") {
		stopBackups(r.Node)
	}
	if len(vmids) == 0 && !options.Bool("all") {
		return "OK", nil
	}
	if err := r.Require(onStorage, "Datastore.AllocateSpace"); err != nil {
		return nil, err
	}
	id := ""
	if len(vmids) == 1 {
		id = strconv.Itoa(vmids[0])
	}
	return r.Fork("vzdump", id, func(t *core.Task) error { return backUpAll(t, vmids, options) }), nil
}

func stopBackups(node *core.Node) {
	for _, task := range node.Tasks {
		if task.Type == "vzdump" {
			task.Stop()
		}
	}
}

// selectedGuests lists, in order, the guests of a job or a single backup on its node, if it has one, and the VMIDs that no guest has.
func selectedGuests(c *core.Cluster, options params.Values) (vmids []int, err error) {
	pool := options["pool"]
	if pool != "" && c.Access.Pools[pool] == nil {
		return nil, core.Errorf("pool '%s' does not exist", pool)
	}
	for _, text := range options.List("vmid") {
		vmid, _ := strconv.Atoi(text)
		vmids = append(vmids, vmid)
	}
	for _, g := range c.Guests {
		inAll := options.Bool("all") && !slices.Contains(options.List("exclude"), g.ID())
		if pool != "" && c.Access.GuestPool[g.VMID] == pool || pool == "" && inAll {
			vmids = append(vmids, g.VMID)
		}
	}
	slices.Sort(vmids)
	return slices.DeleteFunc(slices.Compact(vmids), func(vmid int) bool {
		g := c.Guests[vmid]
		return g != nil && options.Or("node", g.Node) != g.Node
	}), nil
}

func backUpAll(t *core.Task, vmids []int, options params.Values) error {
	storage, err := backupStorage(t.Proc, options.Or("storage", "local"))
	if err != nil {
		return err
	}
	// A node makes one backup at a time.
	wait := time.Duration(options.IntOr("lockwait", defaultLockWaitMinutes)) * time.Minute
	unlock, err := t.Flock("/var/run/vzdump.lock", core.Exclusive, wait)
	if err != nil {
		return asSignal(err)
	}
	defer unlock()
	t.Logf("INFO: starting new backup job: %s", commandLine(options))
	var permitted []int
	for _, vmid := range vmids {
		denial := t.Require(acl.GuestPath(vmid), "VM.Backup")
		if denial == nil || t.Cluster.Guests[vmid] == nil {
			permitted = append(permitted, vmid)
		} else if !options.Bool("all") {
			return core.Errorf("403 %v", denial)
		}
	}
	failed := false
	for _, vmid := range permitted {
		b := guestBackup{Task: t, storage: storage, options: options, share: 1 / float64(len(permitted))}
		err := b.run(vmid)
		if err != nil {
			failed = true
			t.Logf("ERROR: Backup of VM %d failed - %v", vmid, asSignal(err))
			t.Logf("INFO: Failed at %s", time.Now().UTC().Format(time.DateTime))
		}
		if errors.Is(err, core.ErrInterrupted) {
			t.Logf("ERROR: Backup job failed - %v", asSignal(err))
			return asSignal(err)
		}
	}
	if failed {
		t.Logf("INFO: Backup job finished with errors")
		return core.Errorf("job errors")
	}
	t.Logf("INFO: Backup job finished successfully")
	return nil
}

func asSignal(err error) error {
	if errors.Is(err, core.ErrInterrupted) {
		return core.Errorf("interrupted by signal")
	}
	return err
}

func backupStorage(p *core.Proc, id string) (*core.Storage, error) {
	storage, err := p.Cluster.StorageOn(p.Node.Name, id)
	if _, missing := p.Cluster.Storage(id); missing != nil {
		return nil, core.Errorf("could not activate storage '%[1]s': %[2]v\ncould not get storage information for '%[1]s': %[2]v", id, err)
	}
	if err != nil {
		return nil, core.Errorf("could not activate storage '%s': %v", id, err)
	}
	if !storage.Holds("backup") {
		return nil, core.Errorf("could not get storage information for '%[1]s': can't use storage '%[1]s' for backups - wrong content type", id)
	}
	return storage, nil
}

func commandLine(options params.Values) string {
	words := append([]string{"vzdump"}, options.List("vmid")...)
	for _, key := range slices.Sorted(maps.Keys(options)) {
		if key != "vmid" {
			words = append(words, "--"+key, strings.Join(options.Array(key), " --"+key+" "))
		}
	}
	return strings.Join(words, " ")
}

func defaults(r *api.Request) (any, error) {
	id := r.Params.Or("storage", "local")
	if err := r.RequireAny("/storage/"+id, "Datastore.Audit", "Datastore.AllocateSpace"); err != nil {
		return nil, err
	}
	storage, err := backupStorage(r.Proc, id)
	if err != nil {
		return nil, err
	}
	answer := object{
		"storage": id, "prune-backups": cmp.Or(storage.Options["prune-backups"], "keep-all=1"), "remove": 1,
		"all": 0, "bwlimit": 0, "compress": "0", "lockwait": defaultLockWaitMinutes, "mode": "snapshot", "pigz": 0, "quiet": 0,
		"stdexcludes": 1, "stop": 0, "stopwait": 10, "zstd": 1, "mailnotification": "always", "notification-mode": "auto",
		"fleecing": object{"enabled": 0}, "performance": object{"max-workers": 16, "pbs-entries-max": 1 << 20},
	}
	if r.Can("/nodes/"+r.Node.Name, "Sys.Audit") {
		answer["ionice"] = 7
		if storage.IsFileBased() {
			answer["dumpdir"] = storage.ContentDir("backup")
		}
	}
	return answer, nil
}

func extractConfig(r *api.Request) (any, error) {
	id := r.Params["volume"]
	_, name, _ := strings.Cut(id, ":")
	err := cmp.Or(r.RequireContent(0, id, "backup"), r.Require(acl.GuestPath(core.BackupOwner(name)), "VM.Backup"))
	if err != nil {
		return nil, err
	}
	archive, err := r.Cluster.Volume(r.Node.Name, id)
	if err != nil {
		return nil, err
	}
	if archive.Backup == nil {
		return nil, core.Errorf("ERROR: couldn't determine archive info from '%s'", archive.Path())
	}
	return archive.Backup.ConfigFile, archive.CheckKey()
}
