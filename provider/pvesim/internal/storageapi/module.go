// Package storageapi serves the storage configuration, the content of storages, uploads and downloads.
package storageapi

import (
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

// Module is the storage area of the API.
var Module = api.Module{Routes: routes, Setup: seedFiles}

const (
	storagePath = "/storage/{storage}"
	onNode      = "/nodes/{node}/storage/{storage}"
)

var (
	canSee      = api.NeedsAny(storagePath, "Datastore.Audit", "Datastore.AllocateSpace")
	contentType = params.Matching(`images|rootdir|vztmpl|iso|backup|none|snippets|import`, "invalid content type '%s'")
)

func routes(r *api.Router) {
	configRoutes(r)
	statusRoutes(r)
	contentRoutes(r)
	pruneRoutes(r)
	uploadRoutes(r)
	downloadRoutes(r)
	if r.Version.AtLeast(9, 1) {
		registryRoutes(r)
	}
}

func isVisible(r *api.Request, id string) bool {
	return r.Can("/storage/"+id, "Datastore.Audit", "Datastore.AllocateSpace")
}
