package doctor

import (
	"context"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

var contentUses = []struct{ content, use string }{
	{"images", "VM disks"},
	{"rootdir", "container disks"},
	{"iso", "ISO images and cloudInit.userData"},
	{"vztmpl", "container templates"},
	{"import", "cloud images"},
	{"snippets", "snippets and hook scripts"},
}

func (e *exam) checkStorages(ctx context.Context, nodes []string) {
	api := e.cluster.API
	storages, err := api.Storages(ctx)
	if err != nil {
		e.fail("storages", "%v", err)
		return
	}
	storages = slices.DeleteFunc(slices.Clone(storages), func(s pve.Storage) bool { return s.Disabled })
	if len(storages) == 0 {
		e.fail("storages", "none is visible without Datastore.Audit or Datastore.AllocateSpace. %s",
			pve.GrantAdvice(api.Identity(), "/storage", "Datastore.Audit,Datastore.AllocateSpace"))
		return
	}
	for _, s := range storages {
		e.pass("storages", "%s (%s) holds %s", s.ID, s.Type, strings.Join(s.Content, ", "))
	}
	for _, c := range contentUses {
		if !slices.ContainsFunc(storages, func(s pve.Storage) bool { return s.Holds(c.content) }) {
			e.note("storages", "none holds %s content, for %s; %s", c.content, c.use, enableAdvice(storages, c.content))
		}
	}
	for _, node := range nodes {
		e.checkActive(ctx, node)
	}
}

func enableAdvice(storages []pve.Storage, content string) string {
	advice := "enable it with a StorageContent resource"
	if i := slices.IndexFunc(storages, func(s pve.Storage) bool { return s.Path != "" }); i >= 0 {
		advice += ", or: pvesm set " + storages[i].ID + " --content " + strings.Join(storages[i].Content, ",") + "," + content
	}
	return advice
}

func (e *exam) checkActive(ctx context.Context, node string) {
	const nearlyFull = 0.95
	var rows []struct {
		Storage     pve.String
		Enabled     pve.Bool
		Active      pve.Bool
		Used, Total pve.Float
	}
	if err := e.cluster.API.Get(ctx, pve.Path("nodes", node, "storage"), pve.Params{"enabled": true}, &rows); err != nil {
		e.fail("storages", "on %s: %v", node, err)
	}
	for _, row := range rows {
		// The storages of other nodes are listed too, as not enabled.
		if row.Enabled && !row.Active {
			e.warn("storages", "%s is not active on %s; `pvesm status` on that node says why", row.Storage, node)
		} else if row.Total > 0 && row.Used/row.Total > nearlyFull {
			e.warn("storages", "%s on %s is %.0f%% full", row.Storage, node, 100*row.Used/row.Total)
		}
	}
}
