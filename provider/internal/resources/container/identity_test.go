package container_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func makeByHand(l *providertest.Lab, node string, id int, params props) {
	l.Do(l.T, "POST", "/nodes/"+node+"/lxc", with(props{
		"vmid": id, "ostemplate": debian, "rootfs": "local-lvm:4", "unprivileged": 1, "net0": "name=eth0,bridge=vmbr0,ip=dhcp",
	}, params))
}

func TestStrangerThatReusesTheIDIsNeverTouched(t *testing.T) {
	for name, arrive := range map[string]func(l *providertest.Lab, id int){
		"container": func(l *providertest.Lab, id int) { makeByHand(l, "pve2", id, props{"hostname": "other"}) },
		"VM": func(l *providertest.Lab, id int) {
			l.Do(l.T, "POST", "/nodes/pve1/qemu", pvesim.Params{"vmid": id, "name": "app"})
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			ct := up(l, plain(nil))
			ct.RemoveByHand()
			arrive(l, ct.VMID())
			updated, destroyed := *ct.Resource, *ct.Resource
			assert.Empty(t, l.WritesDuring(func() {
				_, err := updated.TryApply(plain(props{"memory": 1024}))
				require.ErrorContains(t, err, "its id now belongs to another guest")
				assert.Contains(t, destroyed.Destroy().Warnings, "its id now belongs to another guest")
				assert.Equal(t, providertest.Delete, ct.Refresh().Action)
			}))
		})
	}
}

func TestContainerThatSharesOnlyTheHostnameStopsTheRun(t *testing.T) {
	for name, networks := range map[string]any{"other MACs": nic(nil), "no recorded MAC": nil} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			ct := up(l, plain(props{"networks": networks}))
			ct.RemoveByHand()
			makeByHand(l, "pve1", ct.VMID(), props{"hostname": "app"})
			update := func() (*providertest.Result, error) { return ct.TryApply(plain(props{"memory": 1024})) }
			assert.Empty(t, l.WritesDuring(func() {
				for _, verb := range []func() (*providertest.Result, error){ct.TryRefresh, update, ct.TryDestroy} {
					_, err := verb()
					require.ErrorContains(t, err, "it may be another container and is left alone")
				}
			}))
		})
	}
}

func TestRenamedAndMovedContainerIsStillOurs(t *testing.T) {
	l := newLab(t)
	ct := up(l, plain(props{"started": false}))
	ct.Set(pvesim.Params{"hostname": "renamed"})
	l.Do(t, "POST", ct.Path("/migrate"), pvesim.Params{"target": "pve3"})
	program := plain(props{"started": false, "memory": 1024})
	ct.Up(program)
	assert.Equal(t, "pve3 renamed 1024", ct.Node()+" "+ct.Outputs.Text("hostname")+" "+ct.Config()["memory"])
	ct.RequireSettled(program)
}

func TestContainerDeletedByHandIsForgottenAndMadeAgain(t *testing.T) {
	l := newLab(t)
	ct := up(l, plain(nil))
	ct.RemoveByHand()
	destroyed := *ct.Resource
	destroyed.Destroy()
	assert.Equal(t, providertest.Delete, ct.Refresh().Action)
	assert.Equal(t, providertest.Create, ct.Up(plain(nil)).Action)
}

func TestHiddenOrUnreachableContainerIsNotTakenAsDeleted(t *testing.T) {
	l := newLab(t)
	ct := up(l, plain(props{"node": "pve3"}))
	l.SetNodeDown("pve3", true)
	assert.Contains(t, ct.Refresh().Warnings, "keeps its recorded state")
	l.SetNodeDown("pve3", false)
	l.Stack.Config["apiToken"] = l.NewToken(t, pvesim.Grants{"/storage": {"Datastore.Audit"}})
	_, err := ct.TryRefresh()
	require.ErrorContains(t, err, "lacks VM.Audit on /vms/"+ct.ID)
}

func TestContainerThatIgnoresShutdownIsStoppedHard(t *testing.T) {
	l := newLab(t, pvesim.Options{LockTimeout: time.Second})
	l.SetContainerBehavior(pvesim.AllContainers, pvesim.ContainerBehavior{IgnoresShutdown: true})
	up(l, plain(props{"shutdownTimeout": "1s"})).Destroy()
	assert.Empty(t, l.Guests())
}

func TestImportedContainerPreviewsCleanAndOwnsOnlyWhatIsDeclared(t *testing.T) {
	onBothVersions(t, func(t *testing.T, l *providertest.Lab) {
		makeByHand(l, "pve2", 100, props{
			"hostname": "media", "features": "nesting=1,keyctl=1", "mp0": "local-lvm:8,mp=/data,backup=1", "mp1": "/mnt/media,mp=/media",
			"dev0": "/dev/dri/card0,gid=44", "nameserver": "192.0.2.53", "description": "made by hand", "startup": "order=2", "start": 1,
		})
		ct := l.Container("media")
		ct.ID = "100"
		addLineByHand(ct, "lxc.idmap: u 0 100000 65536")
		addLineByHand(ct, allowTun)
		l.ClearRequests()
		program := ct.Import("100")
		assert.Equal(t, program, l.Container("again").Import("pve1/100"))
		assert.Subset(t, program, props{
			"node": "pve2", "unprivileged": true, "lxcConfig": []any{allowTun}, "idMaps": []any{idMap("uid", 0, 100000, 65536)},
			"mounts": props{"mp0": with(mount("/data", "8G"), props{"backup": true}), "mp1": props{"path": "/media", "hostPath": "/mnt/media"}},
		})
		ct.RequireSettled(program)

		own := props{
			"osTemplate": alpine, "password": "correct horse", "sshKeys": []any{firstKey}, "unprivileged": true, "rootfs": props{"size": "4"},
		}
		assert.Equal(t, providertest.Same, ct.Up(own).Action)
		assert.Empty(t, l.Writes())

		before := ct.Config()
		ct.Up(with(own, props{"memory": 1024, "lxcConfig": []any{allowTun}}))
		after := ct.Config()
		before["memory"], before["digest"] = "1024", after["digest"]
		assert.Equal(t, before, after)
		assert.Equal(t, 1, ct.Boots())
	})
}

func TestImportReadsThePrivilegedFlagAndRefusesAVM(t *testing.T) {
	l := newLab(t)
	makeByHand(l, "pve1", 100, props{"unprivileged": 0})
	assert.Equal(t, false, l.Container("old").Import("100")["unprivileged"])
	for _, id := range []string{"pve1/999", "9000", "app"} {
		_, err := l.Container("app").TryImport(id)
		require.ErrorContains(t, err, `"pve1/100"`, id)
	}
}

func TestFunctionsSeeAContainerThatWasJustMade(t *testing.T) {
	l := newLab(t)
	golden(l, nil)
	ct := up(l, plain(props{"node": "pve2", "tags": []any{"web"}, "environment": props{"TOKEN": "hunter22"}}))
	for want, filter := range map[int]props{
		0: {"name": "ubuntu-template"}, 1: {"tags": []any{"WEB"}, "node": "pve2", "template": false}, 2: {},
	} {
		found, err := l.Stack.Invoke("getContainers", filter)
		require.NoError(t, err)
		assert.Len(t, found.Get("containers"), want)
	}
	details, err := l.Stack.Invoke("getContainer", props{"name": "app"})
	require.NoError(t, err)
	assert.Equal(t, ct.VMID(), details.Get("vmId"))
	assert.Regexp(t, `^127\.`, details.Text("ipv4Address"))
	assert.NotContains(t, details.Get("config"), "env")
	_, err = l.Stack.Invoke("getContainer", props{"vmId": 9000})
	assert.ErrorContains(t, err, "no container with id 9000")
}

func TestContainerWhoseNICHasNoMACCanBeManaged(t *testing.T) {
	l := newLab(t)
	l.Do(t, "POST", "/nodes/pve1/lxc", pvesim.Params{"vmid": 100, "ostemplate": debian, "rootfs": "local-lvm:4", "hostname": "old"})
	ct := l.Container("old")
	ct.ID = "100"
	addLineByHand(ct, "net0: name=eth0,bridge=vmbr0,ip=dhcp")
	program := ct.Import("100")
	ct.RequireSettled(program)
	ct.Up(with(program, props{"memory": 1024}))
	ct.Destroy()
	assert.Empty(t, l.Guests())
}
