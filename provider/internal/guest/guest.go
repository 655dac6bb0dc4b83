package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

const (
	createTimeout = 2 * time.Hour
	maxTasks      = 1000
)

// Guest is a VM or container as last read.
type Guest struct {
	*Kind
	API  *pve.Client
	VMID int
	Node string

	// Live is the config with pending changes taken as applied, and Current the one in effect.
	Live, Current Config
	// Pending lists the keys that wait for a restart.
	Pending   []string
	Running   bool
	HAManaged bool

	haState string
	digest  string
	marks   marks
	// liveSpreadTag is not among the tags in Live and Current.
	liveSpreadTag string
	// longNotes is the notes in full while they are shortened to make room for the marks.
	longNotes string
	// listedVolumes says whether the guest owns a volume, for those whose names do not.
	listedVolumes map[string]bool
}

// String names the guest in messages.
func (g *Guest) String() string { return fmt.Sprintf("%s %d", g.Noun, g.VMID) }

// Path returns an API path below the guest.
func (g *Guest) Path(parts ...any) string {
	return pve.Path(append([]any{"nodes", g.Node, g.Type(), g.VMID}, parts...)...)
}

// Name is the VM's name or the container's hostname.
func (g *Guest) Name() string { return g.Live[g.nameKey()] }

func (g *Guest) isTemplate() bool { return propstr.Bool(g.Live["template"]) }

// isBeingCreated reports that the task which makes the guest has not written its config yet.
func (g *Guest) isBeingCreated() bool { return g.Live["lock"] == "clone" || g.Live["lock"] == "create" }

func (g *Guest) task(taskType string) *pve.TaskHint {
	return &pve.TaskHint{Node: g.Node, Type: taskType, ID: strconv.Itoa(g.VMID)}
}

// ReadConfig reads both views of the config, which the pending list gives in one request.
func (g *Guest) ReadConfig(ctx context.Context) error {
	var rows []pve.Values
	if err := g.API.Get(ctx, g.Path("pending"), nil, &rows); err != nil {
		return err
	}
	g.Live, g.Current, g.Pending = make(Config, len(rows)), make(Config, len(rows)), nil
	for _, row := range rows {
		key := row["key"]
		for field, value := range row {
			if key != "description" {
				row[field] = pve.AsWritten(value)
			}
		}
		if value, set := row["value"]; set {
			g.Live[key], g.Current[key] = value, value
		}
		pending, changing := row["pending"]
		switch {
		case row["delete"] != "" && row["delete"] != "0":
			delete(g.Live, key)
		case changing && pending != row["value"]:
			g.Live[key] = pending
		default:
			continue
		}
		g.Pending = append(g.Pending, key)
	}
	slices.SortFunc(g.Pending, settings.CompareSlots)
	g.digest = g.Live["digest"]
	delete(g.Live, "digest")
	g.readMarks()
	g.readSpreadTag()
	maps.DeleteFunc(g.Live, func(_, value string) bool { return value == "" })
	return g.readOwnership(ctx)
}

func (g *Guest) readStatus(ctx context.Context) error {
	var status struct {
		Status pve.String
		HA     struct {
			Managed pve.Bool
			State   pve.String
		}
	}
	if err := g.API.Get(ctx, g.Path("status", "current"), nil, &status); err != nil {
		return err
	}
	g.haState = string(status.HA.State)
	g.Running, g.HAManaged = status.Status == "running", bool(status.HA.Managed) && status.HA.State != "ignored"
	return nil
}

func (g *Guest) readAll(ctx context.Context) error {
	return pve.Parallel(func() error { return g.ReadConfig(ctx) }, func() error { return g.readStatus(ctx) })
}

// errGone means that no guest of this kind has the id.
var errGone = errors.New("no longer exists")

// IsGone reports that a guest no longer exists, as opposed to being unreachable or hidden.
func IsGone(err error) bool { return errors.Is(err, errGone) }

// locate runs read on the node that the guest is on, trying its last known node first. A guest
// that has moved, cannot be reached or may not be seen is not gone.
func (g *Guest) locate(ctx context.Context, read func(context.Context) error) error {
	var failure error
	for range 3 {
		if g.Node != "" {
			failure = read(ctx)
			if !pve.IsNotFound(failure) && !pve.IsForbidden(failure) && !pve.IsUnreachable(failure) && !pve.Mentions(failure, "hostname lookup") {
				return failure
			}
		}
		guests, err := g.API.FreshGuests(ctx)
		if err != nil {
			return cmp.Or(err, failure)
		}
		at := slices.IndexFunc(guests, func(listed pve.Guest) bool { return listed.VMID == g.VMID })
		switch {
		case at < 0:
			return g.explainAbsence(ctx)
		case guests[at].Type != g.Type():
			return errReused
		case guests[at].Node == g.Node && !pve.IsNotFound(failure):
			return failure
		}
		g.Node = guests[at].Node
	}
	return cmp.Or(failure, fmt.Errorf("%s keeps moving between nodes; run again once it has settled", g))
}

// explainAbsence tells a deleted guest from one that the cluster's listing hides.
func (g *Guest) explainAbsence(ctx context.Context) error {
	taken, err := g.API.IDTaken(ctx, g.VMID)
	if err != nil {
		return err
	}
	if !taken {
		return errGone
	}
	path := fmt.Sprintf("/vms/%d", g.VMID)
	return fmt.Errorf("a guest with id %d exists, but %s lacks VM.Audit on %s and cannot see it\n%s",
		g.VMID, g.API.Identity(), path, pve.GrantAdvice(g.API.Identity(), path, "VM.Audit"))
}

var errAbandonedCreate = errors.New("is locked for its creation, but no task is making it")

// awaitCreated waits for the task that is creating the guest. That task runs on the node that holds the config.
func (g *Guest) awaitCreated(ctx context.Context) error {
	return pve.Await(ctx, pve.Wait{
		What: g.String() + " to be created", Timeout: createTimeout, Advice: "Look at the node's task log.",
		Poll: func(ctx context.Context) (bool, string, error) {
			node := g.Node
			tasks, err := g.activeTasks(ctx, node, g.taskType(g.Live["lock"]), g.taskType("clone"), g.taskType("restore"))
			if err == nil {
				err = g.locate(ctx, g.ReadConfig)
			}
			if err == nil && g.isBeingCreated() && len(tasks) == 0 && g.Node == node {
				err = fmt.Errorf("it %w. Remove what is left with `%[2]s unlock %[3]d && %[2]s destroy %[3]d` on %[4]s",
					errAbandonedCreate, g.pick("qm", "pct"), g.VMID, node)
			}
			return !g.isBeingCreated(), "lock: " + g.Live["lock"], err
		},
	})
}

// activeTasks lists a node's running tasks of the given types, as far as the login may see them.
func (g *Guest) activeTasks(ctx context.Context, node string, types ...string) ([]pve.UPID, error) {
	var rows []struct{ UPID pve.String }
	err := g.API.Get(ctx, pve.Path("nodes", node, "tasks"), pve.Params{"source": "active", "limit": maxTasks}, &rows)
	var tasks []pve.UPID
	for _, row := range rows {
		if task, err := pve.ParseUPID(string(row.UPID)); err == nil && slices.Contains(types, task.Type) {
			tasks = append(tasks, task)
		}
	}
	return tasks, err
}

// Slots returns a config's keys of one family, in order.
func Slots(config Config, family string) []string {
	keys := slices.SortedFunc(maps.Keys(config), settings.CompareSlots)
	return slices.DeleteFunc(keys, func(key string) bool { return key == family || settings.Family(key) != family })
}

// ReadStartup adds the key "order" to a startup value that was stored without it.
func ReadStartup(options propstr.Options) {
	if order, bare := options[""]; bare {
		options["order"] = order
		delete(options, "")
	}
}
