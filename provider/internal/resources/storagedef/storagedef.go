// Package storagedef has a resource for each type of storage. What a storage holds is in package storage.
package storagedef

import (
	"cmp"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// Resources lists the package's resources.
func Resources() []infer.InferredResource {
	return []infer.InferredResource{
		section.Register(&DirectoryStorage{}), section.Register(&NfsStorage{}), section.Register(&CifsStorage{}),
		section.Register(&LvmStorage{}), section.Register(&LvmThinStorage{}), section.Register(&ZfsStorage{}),
		section.Register(&RbdStorage{}), section.Register(&CephFsStorage{}), section.Register(&IscsiStorage{}),
		section.Register(&PbsStorage{}),
	}
}

// builtIn is the directory storage that Proxmox puts back if it is deleted.
const builtIn = "local"

// kind is a type of storage.
type kind struct {
	name string
	// content lists what it can hold, and defaultContent what it holds if nothing is said.
	content, defaultContent string
	exampleID               string
	// terraform is the end of bpg's type, where that differs from name.
	terraform string
}

const (
	diskContent = "images,rootdir"
	fileContent = "iso,vztmpl,import,snippets,backup"
	anyContent  = diskContent + "," + fileContent
)

func (k kind) spec() section.Spec {
	return section.Spec{
		Noun: "storage", Path: "/storage/{storage}", File: "storage.cfg", Store: k.store(),
		Missing: []string{"storage '{storage}' does not exist"},
		Advice: map[string]string{
			"is not online": "Proxmox tries the storage from the node that serves the API. Check the address, " +
				"or set enabled to false to define it without trying",
		},
		Dialect: k.dialect(),
		Needs: []section.Need{
			{Privilege: "Datastore.Allocate", On: "/storage"},
			{Privilege: "Datastore.Audit", On: "/storage/{storage}"},
			{Privilege: "VM.Audit", On: "/vms", When: "to delete it"},
		},
		ExampleID: k.exampleID, Terraform: "storage_" + cmp.Or(k.terraform, k.name),
	}
}

func (k kind) store() store {
	return store{section.Named{Listed: true, Fixed: settings.Config{"type": k.name}}, k}
}
