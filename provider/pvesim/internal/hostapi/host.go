// Package hostapi serves what belongs to a node as a machine: its settings, repositories, certificates, devices and disks.
package hostapi

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/sections"
)

type object = map[string]any

// Module is this area of the API.
var Module = api.Module{
	Routes: func(r *api.Router) {
		settingsRoutes(r)
		repositoryRoutes(r)
		certificateRoutes(r)
		acmeRoutes(r)
		hardwareRoutes(r)
		zfsRoutes(r)
		cephRoutes(r)
	},
	Setup: func(c *core.Cluster) error {
		state := StateOf(c)
		state.Hosts, state.Accounts, state.CephPools = map[string]*Host{}, sections.File{}, sections.File{}
		state.Plugins = sections.File{"standalone": {"type": "standalone"}}
		for i, node := range c.Nodes {
			host := &Host{
				Config: params.Values{}, TimeZone: "Etc/UTC", Pools: map[string]*ZFSPool{},
				HostsFile:    fmt.Sprintf("127.0.0.1 localhost.localdomain localhost\n%s %s.lab.example %[2]s\n", node.Address, node.Name),
				Repositories: freshRepositories(c.Version),
			}
			if c.Preset != core.PresetRecorded {
				host.PCI, host.USB, host.Disks = usualPCI(i), usualUSB(), usualDisks()
			}
			state.Hosts[node.Name] = host
		}
		return nil
	},
}

// State is what this package keeps of a cluster.
type State struct {
	Hosts map[string]*Host
	// MissingPaths lists the directories and devices that the nodes lack.
	MissingPaths      []string
	Accounts, Plugins sections.File
	CephPools         sections.File
}

// Host is a node's own state.
type Host struct {
	Config              params.Values
	TimeZone, HostsFile string
	Repositories        []Repository
	PCI                 []PCIDevice
	USB                 []params.Values
	// Disks says what uses each disk, or "".
	Disks map[string]string
	Pools map[string]*ZFSPool
}

// StateOf returns a cluster's state.
func StateOf(c *core.Cluster) *State { return core.Extension[State](c) }

func hostOf(r *api.Request) *Host { return StateOf(r.Cluster).Hosts[r.Node.Name] }

var (
	text = params.String()

	auditNode, modifyNode = api.Needs("/nodes/{node}", "Sys.Audit"), api.Needs("/nodes/{node}", "Sys.Modify")
	auditAll, modifyAll   = api.Needs("/", "Sys.Audit"), api.Needs("/", "Sys.Modify")
)

func checkDigest(r *api.Request, content any) error {
	if sent := r.Params["digest"]; sent != "" && sent != core.Digest(content) {
		return core.Errorf("detected modified configuration - file changed by other user? Try again.")
	}
	return nil
}

// recordedPaths is what exists on the recorded preset's node. On other presets every path exists until a test removes it.
var recordedPaths = strings.Fields(`/etc /home /media /mnt /opt /root /srv /srv/bind /srv/data /srv/data2 /tmp /var /var/lib/vz
	/dev/full /dev/fuse /dev/loop0 /dev/net/tun /dev/null /dev/random /dev/urandom /dev/zero`)

// HasPath reports whether the nodes have a directory or device.
func HasPath(c *core.Cluster, file string) bool {
	file = path.Clean(file)
	return !slices.Contains(StateOf(c).MissingPaths, file) && (c.Preset != core.PresetRecorded || slices.Contains(recordedPaths, file))
}
