// Package qemu serves /nodes/{node}/qemu and the resource mappings that VMs use.
package qemu

import (
	"strconv"

	"github.com/google/uuid"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

const vmPath = "/nodes/{node}/qemu/{vmid}"

// Module is this area of the API.
var Module = api.Module{Routes: routes, Setup: setUp}

func routes(r *api.Router) {
	config := configSpecs(r.Version)
	readRoutes(r, config)
	createRoutes(r, config)
	updateRoutes(r, config)
	diskRoutes(r)
	cloneRoutes(r)
	migrateRoutes(r)
	powerRoutes(r, config)
	destroyRoutes(r)
	snapshotRoutes(r, config)
	cloudInitRoutes(r)
	agentRoutes(r)
	mappingRoutes(r)
	capabilityRoutes(r)
}

func onVM(privilege string) api.Permission { return api.Needs("/vms/{vmid}", privilege) }

func setUp(c *core.Cluster) error {
	c.Drivers[core.QEMU] = core.Driver{
		Start: func(t *core.Task, g *core.Guest) error { return inTask(t).start(g.VMID, false) },
		Stop:  stopForHA, Volumes: attachments,
		KeepUnused: func(g *core.Guest, id string) {
			asVM(g).keepUnused(id)
			asVM(g).save()
		},
		Migrate: func(t *core.Task, g *core.Guest, target *core.Node) error {
			m := &migration{vmid: g.VMID, target: target, request: params.Values{"online": "1", "with-local-disks": "1"}}
			return m.run(inTask(t))
		},
	}
	if c.Preset != core.PresetDefault {
		return nil
	}
	return addTemplate(c)
}

// addTemplate makes the cloud-init template that the default preset starts with.
func addTemplate(c *core.Cluster) error {
	const vmid = 9000
	node := c.Nodes[0].Name
	storage, err := c.StorageOn(node, "local-lvm")
	if err != nil {
		return err
	}
	disk, err := storage.AddImage(node, core.Image{VMID: vmid, Size: 3 << 30})
	if err != nil {
		return err
	}
	disk.MakeBase()
	disk.Meta[writtenBytes] = strconv.Itoa(2 << 30)
	seed, err := storage.AddImage(node, cloudInitImage(vmid, "raw"))
	if err != nil {
		return err
	}
	g, err := c.AddGuest(core.QEMU, vmid, node)
	if err != nil {
		return err
	}
	g.Config = params.Values{
		"name": "ubuntu-template", "tags": "template", "template": "1", "ostype": "l26", "agent": "enabled=1",
		"cores": "1", "memory": "1024", "scsihw": "virtio-scsi-pci", "serial0": "socket", "vga": "serial0",
		"scsi0": disk.ID() + ",size=3G", "ide2": seed.ID() + ",media=cdrom", "boot": "order=scsi0",
		"net0":    "virtio=" + c.RandomMAC() + ",bridge=vmbr0",
		"smbios1": "uuid=" + uuid.NewString(), "vmgenid": uuid.NewString(), "meta": creationMeta(c.Version),
	}
	return nil
}
