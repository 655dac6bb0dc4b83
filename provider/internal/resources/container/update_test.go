package container_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func withData(root, data string) props {
	return plain(props{"rootfs": volume(root), "mounts": props{"mp0": mount("/data", data)}})
}

func TestVolumesGrowInPlaceAndNeverShrink(t *testing.T) {
	onBothVersions(t, func(t *testing.T, l *providertest.Lab) {
		ct := up(l, withData("4G", "10G"))
		ids := ct.Outputs.Get("volumeIds")
		assert.Equal(t, ids, ct.Up(withData("8G", "20")).Preview.Outputs.Get("volumeIds"))
		assert.Equal(t, ids, ct.Outputs.Get("volumeIds"))
		assert.Contains(t, ct.Config()["rootfs"], "size=8G")
		assert.Contains(t, ct.Config()["mp0"], "size=20G")
		assert.Equal(t, 1, ct.Boots())
		ct.RequireSettled(withData("8192M", "20G"))
		ct.RequireRefused(withData("4G", "10G"), "rootfs.size: cannot shrink from 8G to 4G", "mounts.mp0.size: cannot shrink")
	})
}

func TestVolumeGrowsWhileItsOptionsArePending(t *testing.T) {
	for name, allowed := range map[string]bool{"restart allowed": true, "restart forbidden": false} {
		t.Run(name, func(t *testing.T) {
			ct := up(newLab(t), withData("4G", "1G"))
			program := plain(props{
				"allowRestart": allowed, "rootfs": with(volume("8G"), props{"mountOptions": []any{"noatime"}}),
				"mounts": props{"mp0": mount("/srv", "2G")},
			})
			ct.Up(program)
			assert.Contains(t, ct.Config()["rootfs"], "mountoptions=noatime,size=8G")
			assert.Contains(t, ct.Config()["mp0"], "size=2G")
			ct.RequireSettled(program)
		})
	}
}

func TestMovingVolumesKeepsTheirDataAndSharesOneRestart(t *testing.T) {
	l := newLab(t)
	ct := up(l, withData("4G", "1G"))
	root, data := ct.Data("rootfs"), ct.Data("mp0")
	program := plain(props{
		"rootfs": props{"storage": "ceph", "size": "6G"}, "mounts": props{"mp0": props{"storage": "ceph", "size": "1G", "path": "/srv"}},
		"dnsServers": []any{"192.0.2.53"},
	})
	ct.RequireRefused(with(program, props{"allowRestart": false}), "needs the container stopped")
	assert.Contains(t, ct.Up(program).Preview.Warnings, "will be restarted")
	assert.Equal(t, []pvesim.DataID{root, data}, []pvesim.DataID{ct.Data("rootfs"), ct.Data("mp0")})
	assert.ElementsMatch(t, []string{"pve1/ceph:vm-" + ct.ID + "-disk-0", "pve1/ceph:vm-" + ct.ID + "-disk-1"}, l.Volumes())
	assert.Equal(t, 2, ct.Boots())
	ct.RequireSettled(program)
}

func TestRemovedMountIsKeptAndItsSlotGetsANewVolume(t *testing.T) {
	l := newLab(t)
	other := props{"mp1": mount("/logs", "1G")}
	ct := up(l, plain(props{"mounts": with(other, props{"mp0": mount("/data", "1G")})}))
	id, data, untouched := ct.Outputs.Text("volumeIds.mp0"), ct.Data("mp0"), ct.Config()["mp1"]
	assert.Contains(t, ct.Up(plain(props{"mounts": other})).Preview.Warnings, id+" is kept")
	assert.Subset(t, ct.Config(), map[string]string{"unused0": id, "mp1": untouched})

	ct.Up(plain(props{"mounts": with(other, props{"mp0": mount("/data", "5G"), "mp2": props{"path": "/old", "volumeId": id}})}))
	assert.Contains(t, ct.Config()["mp0"], "size=5G")
	assert.Equal(t, data, ct.Data("mp2"))
	assert.Equal(t, 2, ct.Boots(), "only the removal needs a restart")
}

func TestNewVolumeTakesTheSlotOfABindMount(t *testing.T) {
	ct := up(newLab(t).WithSSH(), plain(props{"mounts": props{"mp0": props{"path": "/data", "hostPath": "/mnt/data"}}}))
	program := withData("4G", "2G")
	ct.RequireRefused(with(program, props{"allowRestart": false}), "needs the container stopped")
	ct.Up(program)
	assert.Regexp(t, `^local-lvm:vm-\d+-disk-1,mp=/data,size=2G$`, ct.Config()["mp0"])
	assert.Equal(t, 2, ct.Boots())
	ct.RequireSettled(program)
}

func TestLiveSettingsChangeWithoutARestartAndDroppedOnesGoBack(t *testing.T) {
	ct := up(newLab(t), plain(nil))
	before := ct.Config()
	program := plain(props{
		"memory": 1024, "swap": 0, "cpu": props{"cores": 2, "limit": 1}, "tags": []any{"a"}, "description": "b", "onBoot": true,
	})
	assert.Empty(t, ct.Up(program).Preview.Warnings)
	assert.Equal(t, []string{"memory"}, ct.Preview(with(program, props{"memory": 2048})).Changes)
	ct.Up(plain(nil))
	assert.Equal(t, before, ct.Config())
	assert.Equal(t, 1, ct.Boots())
}

func TestRestartPolicyDecidesWhatStaysPending(t *testing.T) {
	onBothVersions(t, func(t *testing.T, l *providertest.Lab) {
		ct := up(l, plain(nil))
		program := plain(props{"features": props{"nesting": true}, "dnsServers": []any{"192.0.2.53"}, "allowRestart": false})
		assert.Contains(t, ct.Up(program).Preview.Warnings, "needs a restart for: features, nameserver")
		assert.Equal(t, []any{"features", "nameserver"}, ct.Outputs.Get("pendingChanges"))
		assert.Equal(t, 1, ct.Boots())
		ct.RequireSettled(program)

		assert.Contains(t, ct.Up(with(program, props{"allowRestart": nil})).Preview.Warnings, "will be restarted")
		assert.Empty(t, ct.Outputs.Get("pendingChanges"))
		assert.Equal(t, 2, ct.Boots())
	})
}

func TestNICKeepsItsMACAndUndeclaredOptions(t *testing.T) {
	ct := up(newLab(t), plain(props{"networks": with(nic(nil), props{"net1": props{"bridge": "vmbr0"}})}))
	mac := ct.Outputs.Text("macAddresses.net0")
	ct.Set(pvesim.Params{"net0": ct.Config()["net0"] + ",rate=10"})
	changed := ct.Up(plain(props{"hostname": "renamed", "networks": nic(props{"vlan": 7, "mtu": 1400})}))
	assert.Contains(t, changed.Preview.Warnings, "from its next start: hostname, networks.net0.mtu")
	assert.Equal(t, "name=eth0,bridge=vmbr0,hwaddr="+mac+",ip=dhcp,mtu=1400,rate=10,tag=7,type=veth", ct.Config()["net0"])
	assert.NotContains(t, ct.Config(), "net1")

	ct.Up(plain(props{"networks": nil}))
	assert.NotContains(t, ct.Config(), "net0")
	ct.RequireSettled(plain(props{"networks": nil}))
}

func TestRefreshShowsOnlyDeclaredDrift(t *testing.T) {
	l := newLab(t)
	program := plain(props{"memory": 1024, "started": true})
	ct := up(l, program)
	ct.Set(pvesim.Params{"memory": 256, "cores": 3, "mp0": "local-lvm:1,mp=/by-hand"})
	l.Do(t, "POST", ct.Path("/status/stop"), nil)
	l.QuoteNumbers(true)
	assert.Equal(t, []string{"memory", "started"}, ct.Refresh().Changes)
	ct.Up(program)
	assert.Subset(t, ct.Config(), map[string]string{"memory": "1024", "cores": "3"})
	assert.Contains(t, ct.Config(), "mp0")
	assert.Equal(t, "running", ct.Status())
}

func TestCreationOnlyInputsNeverRebuildUnlessAsked(t *testing.T) {
	l := newLab(t)
	ct := up(l, plain(props{"vmId": 120, "password": "first password", "sshKeys": []any{firstKey, secondKey}}))
	program := plain(props{"vmId": 120, "password": "first password", "sshKeys": []any{secondKey + "\n", firstKey}})
	assert.Equal(t, providertest.Same, ct.Preview(program).Action)

	program = plain(props{"vmId": 120, "osTemplate": alpine, "password": "second password", "sshKeys": []any{secondKey}})
	assert.Empty(t, l.WritesDuring(func() {
		assert.Contains(t, ct.Up(program).Preview.Warnings, "osTemplate is used at creation only")
	}))

	ct.ReplaceOnChanges = []string{"osTemplate"}
	assert.True(t, ct.Up(with(program, props{"osTemplate": debian})).DeleteFirst)
	assert.Equal(t, "second password", l.InspectContainer(120).Password)
}

func TestOnlyAnotherPrivilegeLevelReplaces(t *testing.T) {
	onBothVersions(t, func(t *testing.T, l *providertest.Lab) {
		ct := up(l, plain(nil))
		assert.Equal(t, providertest.Same, ct.Up(plain(props{"unprivileged": true, "vmId": ct.VMID()})).Action)
		assert.Equal(t, providertest.Replace, ct.Up(plain(props{"unprivileged": false})).Action)
		assert.Equal(t, false, ct.Outputs.Get("unprivileged"))
		assert.Len(t, l.Guests(), 1)
		ct.RequireSettled(plain(nil))
	})
}

func TestMigrationKeepsTheDataAndSharesOneRestart(t *testing.T) {
	l := newLab(t)
	ct := up(l, withData("4G", "1G"))
	data := ct.Data("mp0")
	program := with(withData("4G", "1G"), props{"node": "pve2", "features": props{"nesting": true}})
	ct.RequireRefused(with(program, props{"allowRestart": false}), "migration needs the container stopped")
	assert.Contains(t, ct.Up(program).Preview.Warnings, "will be restarted")
	assert.Equal(t, "pve2", ct.Node())
	assert.Equal(t, data, ct.Data("mp0"))
	assert.Equal(t, 2, ct.Boots())
	ct.RequireSettled(program)

	l.Inject(pvesim.Fault{Kind: pvesim.TaskFails, Path: "*/migrate", Message: "no space left on pve3"})
	program["node"] = "pve3"
	_, err := ct.TryUp(program)
	require.ErrorContains(t, err, "no space left on pve3")
	assert.Equal(t, "pve2 running", ct.Node()+" "+ct.Status())
	ct.Up(program)
	assert.Equal(t, "pve3 running", ct.Node()+" "+ct.Status())
}

func TestBindMountMigratesOnlyOnceItIsShared(t *testing.T) {
	media := props{"path": "/media", "hostPath": "/mnt/media"}
	ct := up(newLab(t).WithSSH(), plain(props{"mounts": props{"mp0": media, "mp1": with(media, props{"path": "/old"})}}))
	ct.RequireRefused(plain(props{"node": "pve2", "mounts": props{"mp0": media}}), "set mounts.mp0.shared to true")
	program := plain(props{"node": "pve2", "mounts": props{"mp0": with(media, props{"shared": true}), "mp1": mount("/old", "1G")}})
	ct.Up(program)
	assert.Equal(t, "pve2 running", ct.Node()+" "+ct.Status())
	ct.RequireSettled(program)
}

func TestProtectionGuardsMountsAndTheContainer(t *testing.T) {
	l := newLab(t)
	ct := up(l, with(withData("4G", "1G"), props{"protection": true}))
	ct.RequireRefused(plain(props{"protection": true}), "set protection to false")
	ct.RequireRefused(plain(props{
		"protection": true, "mounts": props{"mp0": mount("/data", "1G"), "mp1": mount("/new", "1G")},
	}), "mp1 be added")
	ct.Up(with(withData("5G", "2G"), props{"protection": true}))
	assert.Empty(t, l.WritesDuring(func() {
		_, err := ct.TryDestroy()
		require.ErrorContains(t, err, "is protected")
	}))
	ct.Up(plain(props{"rootfs": volume("5G")}))
	ct.Destroy()
	assert.Empty(t, l.Volumes())
}

func TestTokenOfOnePoolManagesItsContainer(t *testing.T) {
	onBothVersions(t, func(t *testing.T, l *providertest.Lab) {
		guests := []string{
			"VM.Allocate", "VM.Audit", "VM.PowerMgmt", "VM.Config.Disk", "VM.Config.Memory", "VM.Config.Network", "VM.Config.Options",
		}
		l.Do(t, "POST", "/pools", pvesim.Params{"poolid": "dev"})
		l.Stack.Config["apiToken"] = l.NewToken(t, pvesim.Grants{
			"/pool/dev": guests, "/storage/local-lvm": {"Datastore.AllocateSpace"}, "/storage/local": {"Datastore.Audit"},
			"/sdn/zones/localnetwork/vmbr0": {"SDN.Use"},
		})
		program := plain(props{"pool": "dev", "tags": []any{"web"}, "features": props{"nesting": true}})
		ct := up(l, program)
		program = with(program, props{"memory": 1024, "rootfs": volume("8G")})
		ct.Up(program)
		ct.RequireSettled(program)
		ct.RequireRefused(with(program, props{"cpu": props{"cores": 2}}), "VM.Config.CPU", "/pool/dev")
		ct.Destroy()
		assert.Empty(t, l.Guests())
	})
}

func TestPoolFollowsTheProgramAndIsOtherwiseLeftAlone(t *testing.T) {
	l := newLab(t)
	for _, pool := range []string{"dev", "prod"} {
		l.Do(t, "POST", "/pools", pvesim.Params{"poolid": pool})
	}
	ct := up(l, plain(props{"pool": "dev"}))
	for _, pool := range []any{"prod", nil} {
		ct.Up(plain(props{"pool": pool}))
		found, err := l.Stack.Invoke("getContainer", props{"name": "app"})
		require.NoError(t, err)
		want, _ := pool.(string)
		assert.Equal(t, want, found.Text("pool"))
	}
	l.Do(t, "PUT", "/pools", pvesim.Params{"poolid": "dev", "vms": ct.ID})
	ct.RequireSettled(plain(nil))
}

func TestTextBeyondASCIIIsNoDrift(t *testing.T) {
	l := newLab(t).WithSSH()
	for _, text := range []string{"é", "Ã©", "Привет — ✓"} {
		program := plain(props{
			"started": false, "description": text, "entrypoint": "/bin/echo " + text, "environment": props{"TITLE": text},
			"lxcConfig": []any{"lxc.environment: RAW=" + text}, "ha": props{"comment": text},
		})
		ct := l.Container(text)
		assert.Empty(t, ct.Up(program).Warnings)
		ct.RequireSettled(program)
	}
}

func TestPendingRequestForAVolumeIsCarriedOut(t *testing.T) {
	l := newLab(t)
	ct := up(l, plain(props{"mounts": props{"mp0": mount("/old", "1G")}}))
	ct.Set(pvesim.Params{"mp0": "local-lvm:2,mp=/data"})
	program := plain(props{"mounts": props{"mp0": mount("/data", "2G")}})
	ct.Up(program)
	assert.Regexp(t, `^local-lvm:vm-\d+-disk-\d,mp=/data,size=2G$`, ct.Config()["mp0"])
	ct.RequireSettled(program)
}
