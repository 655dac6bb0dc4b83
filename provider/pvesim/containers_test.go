package pvesim_test

import (
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

const containerPath = "/nodes/pve1/lxc/200"

func withContainer(t *testing.T, options pvesim.Options, settings pvesim.Params) *pvesim.Sim {
	t.Parallel()
	sim := pvesim.Test(t, options)
	sim.Do(t, "POST", "/nodes/pve1/storage/local/download-url", pvesim.Params{
		"url": "https://images.example/ubuntu.tar.zst", "content": "vztmpl", "filename": "ubuntu.tar.zst",
	})
	params := pvesim.Params{
		"vmid": 200, "ostemplate": "local:vztmpl/ubuntu.tar.zst", "rootfs": "local-lvm:2", "net0": "name=eth0,bridge=vmbr0,ip=dhcp",
	}
	maps.Copy(params, settings)
	sim.Do(t, "POST", "/nodes/pve1/lxc", params)
	return sim
}

func TestContainerIsPrivilegedByDefaultOn8(t *testing.T) {
	sim := withContainer(t, pvesim.Options{Version: pvesim.V8}, pvesim.Params{"password": "letmein"})

	config := sim.Get(t, containerPath+"/config", nil)
	assert.NotContains(t, config, "unprivileged")
	assert.Equal(t, "ubuntu", config["ostype"])
	assert.Equal(t, "letmein", sim.InspectContainer(200).Password)
	assert.ErrorContains(t, sim.Call("PUT", containerPath+"/config", pvesim.Params{"env": "A=b"}, nil), "not defined in schema")
}

func TestRunningContainerMigratesWithARestart(t *testing.T) {
	sim := withContainer(t, pvesim.Options{}, pvesim.Params{"start": true, "mp0": "ceph:1,mp=/data"})
	require.ErrorContains(t, sim.Call("POST", containerPath+"/migrate", pvesim.Params{"target": "pve2"}, nil), "without --online or --restart")

	sim.Do(t, "POST", containerPath+"/migrate", pvesim.Params{"target": "pve2", "restart": true})

	assert.Equal(t, "running", sim.Get(t, "/nodes/pve2/lxc/200/status/current", nil)["status"])
	assert.Equal(t, 2, sim.InspectContainer(200).Boots)
	assert.Empty(t, sim.List(t, "/nodes/pve1/storage/local-lvm/content", pvesim.Params{"vmid": 200}))
	assert.Len(t, sim.List(t, "/nodes/pve2/storage/local-lvm/content", nil), 1)
}

func TestBindMountBlocksMigrationUnlessShared(t *testing.T) {
	sim := withContainer(t, pvesim.Options{}, pvesim.Params{"mp0": "/mnt/media,mp=/media"})
	migrate := func() error { return sim.Call("POST", containerPath+"/migrate", pvesim.Params{"target": "pve2"}, nil) }
	require.ErrorContains(t, migrate(), "cannot migrate local bind mount point 'mp0'")

	sim.Do(t, "PUT", containerPath+"/config", pvesim.Params{"mp0": "/mnt/media,mp=/media,shared=1"})
	assert.NoError(t, migrate())
}

func TestLinkedContainerCloneHoldsItsTemplate(t *testing.T) {
	sim := withContainer(t, pvesim.Options{}, pvesim.Params{"rootfs": "ceph:2"})
	sim.Do(t, "POST", containerPath+"/template", nil)
	sim.AwaitTasks()

	sim.Do(t, "POST", containerPath+"/clone", pvesim.Params{"newid": 201, "target": "pve2"})

	assert.Equal(t, "ceph:base-200-disk-0/vm-201-disk-0,size=2G", sim.Get(t, "/nodes/pve2/lxc/201/config", nil)["rootfs"])
	assert.ErrorContains(t, sim.Call("DELETE", containerPath, nil, nil), "still in use by linked clones")
}

func TestContainerThatIgnoresShutdownNeedsForce(t *testing.T) {
	sim := withContainer(t, pvesim.Options{LockTimeout: 50 * time.Millisecond}, pvesim.Params{"start": true})
	sim.SetContainerBehavior(200, pvesim.ContainerBehavior{IgnoresShutdown: true})

	require.ErrorContains(t, sim.Call("POST", containerPath+"/status/shutdown", nil, nil), "container did not stop")
	sim.Do(t, "POST", containerPath+"/status/shutdown", pvesim.Params{"forceStop": true})

	assert.Equal(t, "stopped", sim.Get(t, containerPath+"/status/current", nil)["status"])
}

func TestContainerAddressesComeFromLoopbackOrAScript(t *testing.T) {
	sim := withContainer(t, pvesim.Options{}, pvesim.Params{"start": true})
	address := func() string { return sim.List(t, containerPath+"/interfaces", nil)[1]["inet"] }
	assert.Regexp(t, `^127\.1\.`, address())

	sim.SetContainerBehavior(pvesim.AllContainers, pvesim.ContainerBehavior{Addresses: [][]string{{"fe80::1/64"}, {"127.9.9.9/8"}}})
	sim.Do(t, "POST", containerPath+"/status/reboot", nil)

	assert.Equal(t, []string{"", "127.9.9.9/8", "127.9.9.9/8"}, []string{address(), address(), address()})
}

func TestContainerCannotStartOnABridgeThatIsOnlyStaged(t *testing.T) {
	sim := withContainer(t, pvesim.Options{}, pvesim.Params{"net0": "name=eth0,bridge=vmbr1"})
	sim.Do(t, "POST", "/nodes/pve1/network", pvesim.Params{"iface": "vmbr1", "type": "bridge", "autostart": true})
	require.ErrorContains(t, sim.Call("POST", containerPath+"/status/start", nil, nil), "bridge 'vmbr1' does not exist")

	sim.Do(t, "PUT", "/nodes/pve1/network", nil)
	sim.Do(t, "POST", containerPath+"/status/start", nil)
}

func TestOCIImageOverridesEntrypointAndEnvironment(t *testing.T) {
	sim := withContainer(t, pvesim.Options{}, nil)
	sim.Do(t, "POST", "/nodes/pve1/storage/local/oci-registry-pull", pvesim.Params{"reference": "registry.example/app:1", "filename": "app"})

	sim.Do(t, "POST", "/nodes/pve1/lxc", pvesim.Params{
		"vmid": 201, "ostemplate": "local:vztmpl/app.tar", "rootfs": "local-lvm:1", "env": "MINE=1", "net0": "name=eth0,bridge=vmbr0",
	})

	config := sim.Get(t, "/nodes/pve1/lxc/201/config", nil)
	assert.NotContains(t, config["env"], "MINE")
	assert.Contains(t, config["net0"], "host-managed=1")
	assert.Contains(t, config["lxc"], "lxc.signal.halt")
}
