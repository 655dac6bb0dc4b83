package pvesim

import (
	"sync"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/accessapi"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/clusterapi"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/firewallapi"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/haapi"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/hostapi"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/jobsapi"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/lxcapi"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/networkapi"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/notifyapi"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/qemu"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/sdnapi"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/storageapi"
)

// modules lists the areas of the API, in the order in which they are set up.
var modules = []api.Module{
	clusterapi.Module,
	accessapi.Module,
	hostapi.Module,
	notifyapi.Module,
	haapi.Module,
	storageapi.Module,
	networkapi.Module,
	sdnapi.Module,
	qemu.Module,
	lxcapi.Module,
	jobsapi.Module,
	firewallapi.Module,
}

var routers = map[core.Version]func() *api.Router{
	releases[V8]: sync.OnceValue(func() *api.Router { return api.NewRouter(releases[V8], modules) }),
	releases[V9]: sync.OnceValue(func() *api.Router { return api.NewRouter(releases[V9], modules) }),
}

func routesOf(version core.Version) *api.Router { return routers[version]() }
