package container_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

const (
	allowTun  = "lxc.cgroup2.devices.allow: c 10:200 rwm"
	mountTun  = "lxc.mount.entry: /dev/net/tun dev/net/tun none bind,create=file"
	handsOwn  = "lxc.cgroup2.devices.allow: c 226:128 rwm"
	oddFolder = "/mnt/it's $(my) media"
)

func idMap(kind string, inside, outside, count int) props {
	return props{"type": kind, "containerId": inside, "hostId": outside, "count": count}
}

func mediaServer() props {
	return plain(props{
		"unprivileged": true, "features": props{"nesting": true, "keyctl": true},
		"cpu": props{"cores": 4, "limit": 2}, "memory": 4096, "swap": 512,
		"rootfs": volume("20G"), "onBoot": true, "sshKeys": []any{firstKey}, "waitFor": props{"ipv4": true},
		"networks": nic(props{"firewall": true, "macAddress": "BC:24:11:00:00:05"}),
		"devices": props{
			"dev0": props{"path": "/dev/dri/card0", "gid": 993}, "dev1": props{"path": "/dev/dri/renderD128", "gid": 993},
			"dev2": props{"path": "/dev/net/tun"},
		},
		"mounts": props{
			"mp0": props{"path": "/media", "hostPath": oddFolder, "readOnly": true}, "mp1": props{"path": "/config", "hostPath": "/srv/config"},
		},
		"idMaps": []any{idMap("uid", 0, 100000, 65536), idMap("gid", 0, 100000, 65536)}, "lxcConfig": []any{allowTun, mountTun},
	})
}

func TestMediaServerDeploysAsRootAndWithATokenPlusSSH(t *testing.T) {
	for name, login := range map[string]func(*providertest.Lab) *providertest.Lab{
		"root": asRoot, "token and SSH": (*providertest.Lab).WithSSH,
	} {
		t.Run(name, func(t *testing.T) {
			onBothVersions(t, func(t *testing.T, l *providertest.Lab) {
				program := mediaServer()
				ct := up(login(l), program)
				assert.Subset(t, ct.Config(), map[string]string{
					"features": "keyctl=1,nesting=1", "dev1": "/dev/dri/renderD128,gid=993", "mp0": oddFolder + ",mp=/media,ro=1",
				})
				assert.Equal(t, []string{"lxc.idmap: u 0 100000 65536", "lxc.idmap: g 0 100000 65536", allowTun, mountTun}, rawLines(ct))
				assert.Equal(t, 1, ct.Boots())
				ct.RequireSettled(program)

				addLineByHand(ct, handsOwn)
				ct.RequireSettled(program)
				program = with(program, props{
					"features": props{"nesting": true}, "devices": nil, "mounts": nil, "idMaps": nil, "lxcConfig": []any{mountTun},
				})
				ct.Up(program)
				assert.Equal(t, []string{handsOwn, mountTun}, rawLines(ct))
				assert.Equal(t, "nesting=1", ct.Config()["features"])
				assert.NotContains(t, ct.Config(), "dev0")
				assert.Equal(t, 2, ct.Boots())
				ct.RequireSettled(program)
			})
		})
	}
}

func TestTokenAloneIsRefusedBeforeAnythingIsMade(t *testing.T) {
	l := newLab(t)
	ct := l.Container("app")
	assert.Empty(t, l.WritesDuring(func() {
		for _, verb := range []func(props) (*providertest.Result, error){ct.TryPreview, ct.TryApply} {
			_, err := verb(mediaServer())
			for _, want := range []string{
				"features.keyctl", "mounts.mp0.hostPath", "devices.dev1", "idMaps, lxcConfig", "root@pam and its password", "configure ssh",
			} {
				require.ErrorContains(t, err, want)
			}
			assert.NotContains(t, err.Error(), "nesting")
		}
	}))
	ct.RequireRefused(plain(props{"unprivileged": false, "features": props{"nesting": true}}), "features.nesting", "only root@pam")
}

func TestTokenAloneUpdatesAContainerThatRootSetUp(t *testing.T) {
	l := newLab(t).WithSSH()
	program := mediaServer()
	ct := up(l, program)
	delete(l.Stack.Config, "ssh")
	program = with(program, props{"memory": 8192, "features": props{"nesting": false, "keyctl": true}})
	ct.Up(program)
	assert.Subset(t, ct.Config(), map[string]string{"memory": "8192", "features": "keyctl=1,nesting=0"})
	ct.RequireSettled(program)
	ct.RequireRefused(with(program, props{"lxcConfig": nil}), "configure the provider's ssh")
	ct.Destroy()
}

func TestRootOnlyFailureIsReportedAndFinishedByTheNextRun(t *testing.T) {
	l := newLab(t).WithSSH()
	l.SetMissingHostPaths("/dev/dri/card0")
	ct := l.Container("app")
	_, err := ct.TryUp(mediaServer())
	require.ErrorContains(t, err, "/dev/dri/card0")
	l.SetMissingHostPaths()
	ct.Up(mediaServer())
	ct.RequireSettled(mediaServer())
	assert.Len(t, l.Guests(), 1)
}

func TestEditsOverSSHWaitForABackup(t *testing.T) {
	for name, changes := range map[string]props{"pvesh": {"features": props{"keyctl": true}}, "file": {"lxcConfig": []any{allowTun}}} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t).WithSSH()
			ct := up(l, plain(nil))
			addLineByHand(ct, "lock: backup")
			unlock := func() {
				_, _ = l.Shell("pve1", "f=/etc/pve/lxc/"+ct.ID+".conf; grep -v lock: $f > /tmp/conf; cat /tmp/conf > $f")
			}
			l.Stack.OnMessage = providertest.Once("lock.*backup", unlock)
			ct.Apply(plain(changes))
			ct.RequireSettled(plain(changes))
		})
	}
}

func TestRawLinesDriftAndFollowTheRestartPolicy(t *testing.T) {
	l := newLab(t).WithSSH()
	ct := up(l, plain(nil))
	program := plain(props{
		"lxcConfig": []any{"lxc.cgroup2.devices.allow = c 10:200 rwm"}, "allowRestart": false, "dnsServers": []any{"192.0.2.53"},
	})
	assert.Contains(t, ct.Up(program).Preview.Warnings, "needs a restart for: idMaps, lxcConfig")
	assert.Equal(t, []any{"nameserver", "lxc"}, ct.Outputs.Get("pendingChanges"))
	assert.Equal(t, 1, ct.Boots())
	ct.RequireSettled(with(program, props{"lxcConfig": []any{allowTun}}))

	_, err := l.Shell("pve1", "f=/etc/pve/lxc/"+ct.ID+".conf; grep -v cgroup2 $f > /tmp/conf; cat /tmp/conf > $f")
	require.NoError(t, err)
	assert.Equal(t, []string{"lxcConfig"}, ct.Refresh().Changes)
	ct.Up(program)
	assert.Equal(t, []string{allowTun}, rawLines(ct))
}

func TestRawLineThatProxmoxCannotReadIsTakenOutAgain(t *testing.T) {
	ct := up(newLab(t, pvesim.Options{}).WithSSH(), plain(nil))
	_, err := ct.TryUp(plain(props{"lxcConfig": []any{"lxc.mont.entry: a b", allowTun}}))
	require.ErrorContains(t, err, "does not accept lxc.mont.entry")
	ct.Up(plain(nil))
	assert.Empty(t, rawLines(ct))
}

func TestRawLinesThatStopTheStartAreTakenBack(t *testing.T) {
	l := newLab(t, pvesim.Options{}).WithSSH()
	ct := up(l, plain(props{"lxcConfig": []any{allowTun}}))
	lines := rawLines(ct)
	l.Inject(pvesim.Fault{Kind: pvesim.TaskFails, Path: "*/status/start", Count: 2})
	program := plain(props{"lxcConfig": []any{"lxc.cap.drop: sys_time"}})
	_, err := ct.TryUp(program)
	require.Error(t, err)
	assert.Equal(t, "running", ct.Status())
	assert.Equal(t, lines, rawLines(ct))

	ct.Up(program)
	assert.Len(t, rawLines(ct), 1)
	assert.NotEqual(t, lines, rawLines(ct))
}
