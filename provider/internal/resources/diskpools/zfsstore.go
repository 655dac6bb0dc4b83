package diskpools

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// mostWhenEmpty is above what a pool's own records take.
const mostWhenEmpty = 8 << 20

type zfsStore struct{ section.Named }

// poolRow is nil if the node has no such pool.
func poolRow(ctx context.Context, o *section.Object) (pve.Values, error) {
	var pools []pve.Values
	err := o.API.Get(ctx, pve.Path("nodes", o.Names["node"], "disks", "zfs"), nil, &pools)
	for _, pool := range pools {
		if pool["name"] == o.Names["name"] {
			return pool, nil
		}
	}
	return nil, err
}

func (zfsStore) Read(ctx context.Context, o *section.Object) (settings.Config, error) {
	if pool, err := poolRow(ctx, o); pool == nil {
		return nil, err
	}
	if !lifecycle.Current(ctx).Importing {
		return settings.Config{}, nil
	}
	layout, disks, err := readLayout(ctx, o)
	return settings.Config{"raidlevel": layout, "devices": strings.Join(disks, ",")}, err
}

// vdev is a line of `zpool status`.
type vdev struct {
	Name     string
	Children []vdev
}

var (
	groupName = regexp.MustCompile(`^(mirror|raidz|draid)([23]?)`)
	// firstPartition is how a whole disk shows in a pool.
	firstPartition = regexp.MustCompile(`-part1$`)
)

// readLayout describes the disks that hold the pool's data, and so leaves out its logs, caches and spares.
func readLayout(ctx context.Context, o *section.Object) (layout string, disks []string, err error) {
	var status vdev
	if err = o.API.Get(ctx, o.Path(), nil, &status); err != nil || len(status.Children) == 0 {
		return "", nil, err
	}
	layout = "single"
	groups := status.Children[0].Children
	for _, group := range groups {
		members := []vdev{group}
		if kind := groupName.FindString(group.Name); kind != "" {
			layout, members = kind, group.Children
		}
		for _, member := range members {
			disks = append(disks, firstPartition.ReplaceAllString(member.Name, ""))
		}
	}
	if layout == "mirror" && len(groups) > 1 {
		layout = "raid10"
	}
	return layout, disks, nil
}

// nodeDisks gives a node's disks and partitions under each of their paths.
func nodeDisks(ctx context.Context, o *section.Object) (map[string]pve.Values, error) {
	var rows []pve.Values
	err := o.API.Get(ctx, pve.Path("nodes", o.Names["node"], "disks", "list"),
		pve.Params{"include-partitions": true, "skipsmart": true}, &rows)
	disks := map[string]pve.Values{}
	for _, row := range rows {
		disks[row["devpath"]], disks[row["by_id_link"]] = row, row
	}
	return disks, err
}

// requireUnused passes over a path that the listing lacks. A disk has several, and Proxmox checks each disk again itself.
func requireUnused(ctx context.Context, o *section.Object, paths []string) error {
	disks, err := nodeDisks(ctx, o)
	for _, path := range paths {
		if used := disks[path]["used"]; used != "" && used != "partition" {
			return fmt.Errorf("disks: %s on node %s is in use (%s). No disk is ever wiped to make a pool; "+
				"if nothing on it is needed, wipe it under Disks in the web interface", path, o.Names["node"], used)
		}
	}
	return err
}

// requireUnchanged lets the program catch up with the pool, and nothing else.
func requireUnchanged(ctx context.Context, o *section.Object) error {
	r := lifecycle.Current(ctx)
	for _, input := range []string{"ashift", "compression", "draid"} {
		if r.Recorded.Has(input) && r.Inputs.Has(input) && r.Changed(input) {
			return fmt.Errorf("%s: Proxmox cannot change it on an existing pool; put the value back, or drop the input", input)
		}
	}
	if !r.Changed("layout") && !r.Changed("disks") {
		return nil
	}
	layout, members, err := readLayout(ctx, o)
	disks, listErr := nodeDisks(ctx, o)
	if err = cmp.Or(err, listErr); err != nil {
		return err
	}
	resolved := func(paths []string) (devices []any) {
		for _, path := range paths {
			devices = append(devices, cmp.Or(disks[path]["devpath"], path))
		}
		return devices
	}
	if layout != r.Inputs.Text("layout") || !lifecycle.SameSet(resolved(members), resolved(r.Inputs.Texts("disks"))) {
		return fmt.Errorf("%s has the layout %s on %s, and Proxmox cannot change a pool. Change it with `zpool` on the node first, "+
			"or declare a new pool", o, layout, strings.Join(members, ", "))
	}
	return nil
}

func (s zfsStore) Create(ctx context.Context, o *section.Object, values settings.Config) error {
	if err := requireUnused(ctx, o, strings.Split(values["devices"], ",")); err != nil {
		return err
	}
	call := s.CreateCall(o, values)
	if draid := lifecycle.Current(ctx).Inputs.Sub("draid"); draid != nil {
		call.Params["draid-config"] = fmt.Sprintf("data=%v,spares=%v", draid["dataDisks"], draid["spares"])
	}
	call.Task = &pve.TaskHint{Node: o.Names["node"], Type: "zfscreate", ID: o.Names["name"]}
	return o.SendCreate(ctx, call)
}

func (zfsStore) Update(ctx context.Context, o *section.Object, _, _ settings.Config) error {
	return requireUnchanged(ctx, o)
}

// Delete does the looking that Proxmox leaves out.
func (zfsStore) Delete(ctx context.Context, o *section.Object) error {
	pool, err := poolRow(ctx, o)
	if pool == nil {
		return err
	}
	held, err := heldBy(ctx, o, pool)
	if err != nil {
		return err
	}
	if held != "" {
		return errHolds(o, held, "zpool destroy")
	}
	return o.Send(ctx, "destroy", pve.Call{
		Method: http.MethodDelete, Path: o.Path(), Params: pve.Params{"cleanup-disks": true},
		Task: &pve.TaskHint{Node: o.Names["node"], Type: "zfsremove", ID: o.Names["name"]},
	})
}

func errHolds(o *section.Object, held, command string) error {
	return fmt.Errorf("%s was not deleted, as it holds %s. Empty it first, or keep it with `pulumi state delete`; "+
		"`%s` on the node deletes it with its data", o, held, command)
}

// heldBy names something in the pool, or is empty.
func heldBy(ctx context.Context, o *section.Object, pool pve.Values) (string, error) {
	node, name := o.Names["node"], o.Names["name"]
	if used, err := strconv.ParseInt(pool["alloc"], 10, 64); err != nil || used > mostWhenEmpty {
		return fmt.Sprintf("%d MiB of data", used>>20), err
	}
	var datasets []pve.Values
	if err := o.API.Get(ctx, pve.Path("nodes", node, "scan", "zfs"), nil, &datasets); err != nil {
		return "", err
	}
	for _, dataset := range datasets {
		if strings.HasPrefix(dataset["pool"], name+"/") {
			return "the dataset " + dataset["pool"], nil
		}
	}
	storages, err := o.API.FreshStorages(ctx)
	for _, s := range storages {
		onPool := s.Type == "zfspool" && strings.HasPrefix(s.Options["pool"]+"/", name+"/") || strings.HasPrefix(s.Path+"/", "/"+name+"/")
		if onPool && s.On(node) {
			return "the storage " + s.ID, nil
		}
	}
	return "", err
}
