package container_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func (l *lab) makeByHand(node string, id int, params props) {
	l.Do(l.t, "POST", "/nodes/"+node+"/lxc", with(props{
		"vmid": id, "ostemplate": debian, "rootfs": "local-lvm:4", "unprivileged": 1, "net0": "name=eth0,bridge=vmbr0,ip=dhcp",
	}, params))
}

func TestStrangerThatReusesTheIDIsNeverTouched(t *testing.T) {
	for name, arrive := range map[string]func(l *lab, id int){
		"container": func(l *lab, id int) { l.makeByHand("pve2", id, props{"hostname": "other"}) },
		"VM":        func(l *lab, id int) { l.Do(l.t, "POST", "/nodes/pve1/qemu", pvesim.Params{"vmid": id, "name": "app"}) },
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			ct := l.up(plain(nil))
			ct.removeByHand()
			arrive(l, ct.id())
			updated, destroyed := *ct.Resource, *ct.Resource
			assert.Empty(t, l.writesDuring(func() {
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
			ct := l.up(plain(props{"networks": networks}))
			ct.removeByHand()
			l.makeByHand("pve1", ct.id(), props{"hostname": "app"})
			update := func() (*providertest.Result, error) { return ct.TryApply(plain(props{"memory": 1024})) }
			assert.Empty(t, l.writesDuring(func() {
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
	ct := l.up(plain(props{"started": false}))
	ct.set(pvesim.Params{"hostname": "renamed"})
	l.Do(t, "POST", ct.path("/migrate"), pvesim.Params{"target": "pve3"})
	program := plain(props{"started": false, "memory": 1024})
	ct.Up(program)
	assert.Equal(t, "pve3 renamed 1024", ct.node()+" "+ct.Outputs.Text("hostname")+" "+ct.config()["memory"])
	ct.RequireSettled(program)
}

func TestContainerDeletedByHandIsForgottenAndMadeAgain(t *testing.T) {
	l := newLab(t)
	ct := l.up(plain(nil))
	ct.removeByHand()
	destroyed := *ct.Resource
	destroyed.Destroy()
	assert.Equal(t, providertest.Delete, ct.Refresh().Action)
	assert.Equal(t, providertest.Create, ct.Up(plain(nil)).Action)
}

func TestHiddenOrUnreachableContainerIsNotTakenAsDeleted(t *testing.T) {
	l := newLab(t)
	ct := l.up(plain(props{"node": "pve3"}))
	l.SetNodeDown("pve3", true)
	assert.Contains(t, ct.Refresh().Warnings, "keeps its recorded state")
	l.SetNodeDown("pve3", false)
	l.stack.Config["apiToken"] = l.NewToken(t, pvesim.Grants{"/storage": {"Datastore.Audit"}})
	_, err := ct.TryRefresh()
	require.ErrorContains(t, err, "lacks VM.Audit on /vms/"+ct.ID)
}

func TestContainerThatIgnoresShutdownIsStoppedHard(t *testing.T) {
	l := newLab(t, pvesim.Options{LockTimeout: time.Second})
	l.SetContainerBehavior(pvesim.AllContainers, pvesim.ContainerBehavior{IgnoresShutdown: true})
	l.up(plain(props{"shutdownTimeout": "1s"})).Destroy()
	assert.Empty(t, l.containers())
}

func TestImportedContainerPreviewsCleanAndOwnsOnlyWhatIsDeclared(t *testing.T) {
	onBothVersions(t, func(t *testing.T, l *lab) {
		l.makeByHand("pve2", 100, props{
			"hostname": "media", "features": "nesting=1,keyctl=1", "mp0": "local-lvm:8,mp=/data,backup=1", "mp1": "/mnt/media,mp=/media",
			"dev0": "/dev/dri/card0,gid=44", "nameserver": "192.0.2.53", "description": "made by hand", "startup": "order=2", "start": 1,
		})
		ct := l.container("media")
		ct.ID = "100"
		ct.addLineByHand("lxc.idmap: u 0 100000 65536")
		ct.addLineByHand(allowTun)
		l.ClearRequests()
		program := ct.Import("100")
		assert.Equal(t, program, l.container("again").Import("pve1/100"))
		assert.Subset(t, program, props{
			"node": "pve2", "unprivileged": true, "lxcConfig": []any{allowTun}, "idMaps": []any{idMap("uid", 0, 100000, 65536)},
			"mounts": props{"mp0": with(mount("/data", "8G"), props{"backup": true}), "mp1": props{"path": "/media", "hostPath": "/mnt/media"}},
		})
		ct.RequireSettled(program)

		own := props{"osTemplate": alpine, "password": "correct horse", "sshKeys": []any{firstKey}, "unprivileged": true, "rootfs": props{"size": "4"}}
		assert.Equal(t, providertest.Same, ct.Up(own).Action)
		assert.Empty(t, providertest.Writes(l.Sim))

		before := ct.config()
		ct.Up(with(own, props{"memory": 1024, "lxcConfig": []any{allowTun}}))
		after := ct.config()
		before["memory"], before["digest"] = "1024", after["digest"]
		assert.Equal(t, before, after)
		assert.Equal(t, 1, ct.boots())
	})
}

func TestImportReadsThePrivilegedFlagAndRefusesAVM(t *testing.T) {
	l := newLab(t)
	l.makeByHand("pve1", 100, props{"unprivileged": 0})
	assert.Equal(t, false, l.container("old").Import("100")["unprivileged"])
	for _, id := range []string{"pve1/999", "9000", "app"} {
		_, err := l.container("app").TryImport(id)
		require.ErrorContains(t, err, `"pve1/100"`, id)
	}
}

func TestFunctionsSeeAContainerThatWasJustMade(t *testing.T) {
	l := newLab(t)
	l.golden(nil)
	ct := l.up(plain(props{"node": "pve2", "tags": []any{"web"}, "environment": props{"TOKEN": "hunter22"}}))
	for want, filter := range map[int]props{0: {"name": "ubuntu-template"}, 1: {"tags": []any{"WEB"}, "node": "pve2", "template": false}, 2: {}} {
		found, err := l.stack.Invoke("getContainers", filter)
		require.NoError(t, err)
		assert.Len(t, found.Get("containers"), want)
	}
	details, err := l.stack.Invoke("getContainer", props{"name": "app"})
	require.NoError(t, err)
	assert.Equal(t, ct.id(), details.Get("vmId"))
	assert.Regexp(t, `^127\.`, details.Text("ipv4Address"))
	assert.NotContains(t, details.Get("config"), "env")
	_, err = l.stack.Invoke("getContainer", props{"vmId": 9000})
	assert.ErrorContains(t, err, "no container with id 9000")
}
