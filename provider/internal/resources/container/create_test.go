package container_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func TestContainerIsMadeAsDeclaredAndDestroyedToNothing(t *testing.T) {
	onBothVersions(t, func(t *testing.T, l *providertest.Lab) {
		program := plain(props{
			"vmId": 101, "hostname": "db", "password": "correct horse", "sshKeys": []any{" " + firstKey + "\r\n", secondKey},
			"cpu": props{"cores": 2, "limit": 1.5, "units": 200}, "memory": 2048, "swap": 0, "onBoot": true, "startup": props{"order": 2},
			"dnsServers": []any{"192.0.2.53", "192.0.2.54"}, "searchDomains": []any{"example.test"}, "timezone": "Europe/Vienna",
			"description": "Grüße: 100%\nsecond line\n", "tags": []any{"Web", "db"}, "features": props{"nesting": true, "keyctl": false},
			"mounts":   props{"mp0": with(mount("/data", "512M"), props{"backup": true, "mountOptions": []any{"nosuid", "noatime"}})},
			"networks": nic(props{"ipv4": "192.0.2.10/24", "gateway4": "192.0.2.1", "vlan": 40, "macAddress": "bc:24:11:aa:00:01"}),
		})
		ct := l.Container("app")
		assert.Equal(t, "192.0.2.10", ct.Up(program).Preview.Outputs.Get("ipv4Address"))
		assert.Subset(t, ct.Config(), map[string]string{
			"hostname": "db", "unprivileged": "1", "cores": "2", "cpulimit": "1.5", "memory": "2048", "swap": "0", "features": "nesting=1",
			"nameserver": "192.0.2.53 192.0.2.54", "tags": "db;web",
			"net0": "name=eth0,bridge=vmbr0,gw=192.0.2.1,hwaddr=BC:24:11:AA:00:01,ip=192.0.2.10/24,tag=40,type=veth",
		})
		assert.Regexp(t, `^Grüße: 100%\nsecond line\n\n<!-- Pulumi id[^>]*>\n$`, ct.Config()["description"])
		assert.Contains(t, ct.Config()["mp0"], "size=512M")
		assert.Equal(t, pvesim.ContainerFacts{
			Boots: 1, OSTemplate: debian, Password: "correct horse", SSHKeys: firstKey + "\n" + secondKey + "\n",
		}, l.InspectContainer(101))
		ct.RequireSettled(program)

		ct.Destroy()
		assert.Empty(t, l.Guests())
		assert.Empty(t, l.Volumes())
	})
}

func TestNoUndeclaredKeyIsSent(t *testing.T) {
	l := newLab(t)
	l.Container("My App_1").Up(plain(nil))
	at := slices.IndexFunc(l.Requests(), func(r pvesim.Request) bool { return r.Method == http.MethodPost })
	sent := l.Requests()[at].Params
	assert.ElementsMatch(t, []string{
		"vmid", "hostname", "description", "ostemplate", "unprivileged", "rootfs", "net0",
	}, slices.Collect(maps.Keys(sent)))
	assert.Equal(t, "My-App-1", sent.Get("hostname"))
}

func TestOCIImageKeepsWhatTheProgramDoesNotOverride(t *testing.T) {
	l := newLab(t)
	image := l.Resource("Download", "image")
	image.Up(props{"node": "pve1", "storage": "local", "ociImage": "registry.example.test/library/app:1.0"})
	program := plain(props{
		"osTemplate": image.Outputs.Text("volumeId"), "entrypoint": "/bin/app --port=80",
		"environment": props{"APP_VERSION": "2.0", "TOKEN": providertest.Secret("a=b, c;d")},
	})
	ct := up(l, program)
	environment := func() []string { return strings.Split(ct.Config()["env"], "\x00")[1:] }
	assert.Equal(t, "/bin/app --port=80", ct.Config()["entrypoint"])
	assert.Regexp(t, "^PATH=", ct.Config()["env"])
	assert.Equal(t, []string{"APP_VERSION=2.0", "TOKEN=a=b, c;d"}, environment())
	assert.Equal(t, 1, ct.Boots())
	ct.RequireSettled(program)
	assert.True(t, ct.Outputs.IsSecret("environment.TOKEN"))

	program = with(program, props{
		"environment": props{"APP_VERSION": "3.0"}, "networks": with(nic(nil), props{"net1": props{"bridge": "vmbr0"}}),
	})
	assert.Contains(t, ct.Up(program).Preview.Warnings, "will be restarted for: env")
	assert.Equal(t, []string{"APP_VERSION=3.0"}, environment())
	assert.Contains(t, ct.Config()["net1"], "host-managed=1")
	assert.Contains(t, ct.Preview(with(program, props{"entrypoint": nil})).Warnings, "will run /sbin/init")

	ct.Set(pvesim.Params{"env": "APP_VERSION=4.0"})
	auditor := l.NewToken(t, pvesim.Grants{"/": {"VM.Audit"}})
	admin := l.Stack.Config["apiToken"]
	l.Stack.Config["apiToken"] = auditor
	assert.Equal(t, providertest.Same, ct.Refresh().Action, "a hidden environment keeps its state")
	l.Stack.Config["apiToken"] = admin
	assert.Equal(t, []string{"environment.APP_VERSION"}, ct.Refresh().Changes)
}

func TestOCISettingsFailInPreviewOnVersion8(t *testing.T) {
	ct := newLab(t, pvesim.Options{Version: pvesim.V8}).Container("app")
	ct.RequireRefused(plain(props{"osTemplate": "local:vztmpl/app.tar", "entrypoint": "/app", "environment": props{"A": "b"}}),
		"9.1 or later is needed for OCI images", "needed for entrypoint", "needed for environment")
}

func TestClonesOfOneTemplateAreMadeAtOnceOnAnyNode(t *testing.T) {
	l := newLab(t, pvesim.Options{TaskDuration: 10 * time.Millisecond})
	golden(l, props{"memory": 1024, "description": "inherited", "features": props{"nesting": true}})
	var steps []func() error
	boxes, programs := make([]providertest.Guest, 6), make([]props, 6)
	for i := range boxes {
		boxes[i], programs[i] = l.Container(fmt.Sprint("web", i)), clone(props{"node": l.Nodes()[i%3], "rootfs": props{"size": "8G"}})
		steps = append(steps, func() error { _, err := boxes[i].TryApply(programs[i]); return err })
	}
	require.NoError(t, l.Stack.Together(steps...))
	assert.Len(t, l.Volumes(), 7)
	for i, ct := range boxes {
		assert.Equal(t, l.Nodes()[i%3], ct.Node())
		assert.Subset(t, ct.Config(), map[string]string{
			"hostname": fmt.Sprint("web", i), "memory": "1024", "description": "inherited\n", "features": "nesting=1",
		})
		assert.Contains(t, ct.Config()["rootfs"], "size=8G")
		assert.Equal(t, 1, ct.Boots())
		ct.RequireSettled(programs[i])
	}
	for _, request := range l.Requests() {
		assert.False(t, strings.HasSuffix(request.Path, "/clone") && request.Status != 200, "clones of one source take turns")
	}
}

func TestContainersAreMadeAtOnceOnContendedStorage(t *testing.T) {
	l := newLab(t, pvesim.Options{
		LockTimeout: 30 * time.Millisecond, TaskDurations: map[string]time.Duration{"allocate": 20 * time.Millisecond},
	})
	var steps []func() error
	for i := range 4 {
		steps = append(steps, func() error {
			_, err := l.Container(fmt.Sprint("app", i)).TryApply(plain(props{"mounts": props{"mp0": mount("/data", "1G")}}))
			return err
		})
	}
	require.NoError(t, l.Stack.Together(steps...))
	assert.Len(t, l.Guests(), 4)
	assert.Len(t, l.Volumes(), 8)
}

func TestTemplateIsNeverStartedAndItsLinkedCloneWorks(t *testing.T) {
	onBothVersions(t, func(t *testing.T, l *providertest.Lab) {
		template := golden(l, props{"rootfs": props{"storage": "ceph", "size": "2G"}})
		assert.Equal(t, "ceph:base-900-disk-0", template.Outputs.Get("volumeIds.rootfs"))
		assert.Zero(t, template.Boots())

		program := props{"node": "pve3", "clone": props{"vmId": 900, "full": false}}
		ct := up(l, program)
		assert.Contains(t, ct.Config()["rootfs"], "ceph:base-900-disk-0/")
		assert.Equal(t, "pve3", ct.Node())
		assert.Equal(t, true, ct.Outputs.Get("unprivileged"))
		ct.RequireSettled(program)
		l.Container("other").RequireRefused(clone(props{"unprivileged": false}), "a clone cannot differ from its source")
		assert.Equal(t, providertest.Replace, template.Preview(plain(props{"vmId": 900})).Action)
	})
}

func TestFailedTemplateConversionIsReported(t *testing.T) {
	l := newLab(t)
	l.Inject(pvesim.Fault{Kind: pvesim.TaskFails, Path: "*/template", Message: "Template feature is not available"})
	template, program := l.Container("golden"), plain(props{"template": true})
	_, err := template.TryUp(program)
	require.ErrorContains(t, err, "Template feature is not available")
	template.Up(program)
	assert.Equal(t, "1", template.Config()["template"])
}

func TestTaskWarningIsShownAndIsASuccess(t *testing.T) {
	l := newLab(t)
	l.Inject(pvesim.Fault{Kind: pvesim.TaskWarns, Method: "POST", Path: "/nodes/pve1/lxc", Message: "Systemd 257 detected"})
	ct := l.Container("app")
	assert.Contains(t, ct.Up(plain(nil)).Warnings, "Systemd 257 detected")
	ct.RequireSettled(plain(nil))
	assert.Len(t, l.Guests(), 1)
}

func TestFailedStartIsTrackedAndFinishedByTheNextRun(t *testing.T) {
	l := newLab(t)
	l.SetContainerBehavior(pvesim.AllContainers, pvesim.ContainerBehavior{StartFailure: "Failed to exec /sbin/init"})
	ct, program := l.Container("app"), plain(props{"password": "correct horse"})
	result, err := ct.TryUp(program)
	require.ErrorContains(t, err, "Failed to exec /sbin/init")
	assert.NotContains(t, err.Error()+result.Messages+result.Preview.Messages, "correct horse")
	assert.True(t, ct.Inputs.IsSecret("password") && ct.Outputs.IsSecret("password"))

	l.SetContainerBehavior(pvesim.AllContainers, pvesim.ContainerBehavior{})
	ct.Refresh()
	ct.Up(program)
	assert.Equal(t, "running", ct.Status())
	assert.Len(t, l.Guests(), 1)
}

func TestDHCPAddressIsAwaited(t *testing.T) {
	onBothVersions(t, func(t *testing.T, l *providertest.Lab) {
		l.SetContainerBehavior(pvesim.AllContainers, pvesim.ContainerBehavior{Addresses: [][]string{
			{"fe80::1/64"}, {"fe80::1/64", "2001:db8::40/64"}, {"169.254.3.3/16", "2001:db8::40/64"},
			{"192.0.2.40/24", "2001:db8::40/64", "fe80::1/64"},
		}})
		ct := up(l, plain(props{"waitFor": props{"ipv4": true}}))
		assert.Equal(t, "192.0.2.40", ct.Outputs.Get("ipv4Address"))
		assert.Equal(t, "2001:db8::40", ct.Outputs.Get("ipv6Addresses.net0"))
	})
}

func TestAddressThatNeverComesEndsAtTheLimitWithTheContainerTracked(t *testing.T) {
	l := newLab(t)
	l.SetContainerBehavior(pvesim.AllContainers, pvesim.ContainerBehavior{Addresses: [][]string{{"fe80::1/64"}}})
	ct := l.Container("app")
	_, err := ct.TryUp(plain(props{"waitFor": props{"ipv4": true, "timeout": "100ms"}}))
	require.ErrorContains(t, err, "waiting for an IPv4 address of container "+ct.ID)
	ct.Destroy()
	assert.Empty(t, l.Guests())
}

func TestUnknownInputsPreviewWithoutFaultOrReplacement(t *testing.T) {
	l := newLab(t).WithSSH()
	ct := up(l, plain(props{"mounts": props{"mp0": mount("/data", "1G")}}))
	unknown := providertest.Unknown
	for _, changes := range []props{
		{"osTemplate": unknown, "password": unknown, "sshKeys": []any{unknown}, "hostname": unknown, "unprivileged": unknown},
		{
			"rootfs": unknown, "mounts": unknown, "networks": unknown, "features": unknown,
			"environment": unknown, "idMaps": unknown, "devices": unknown,
		},
		{"mounts": props{"mp0": props{"path": unknown, "storage": unknown, "size": "1G"}, "mp1": props{"path": "/media", "hostPath": unknown}}},
		{"networks": props{"net0": props{"bridge": unknown}, "net1": unknown}, "lxcConfig": []any{unknown}, "environment": props{"A": unknown}},
		{"idMaps": []any{unknown, props{"type": "uid", "containerId": 0, "hostId": unknown, "count": 1}}},
	} {
		assert.Equal(t, providertest.Update, ct.Preview(plain(changes)).Action, "%v", changes)
		l.Container("new").Preview(plain(changes))
	}
}

func TestBadInputFailsInPreviewWithItsPath(t *testing.T) {
	ct := newLab(t).Container("app")
	for want, changes := range map[string]props{
		"osTemplate: a new container needs":         {"osTemplate": nil},
		"rootfs: a new container needs":             {"rootfs": nil},
		`osTemplate: "local:iso/a.iso" is not`:      {"osTemplate": "local:iso/a.iso"},
		"osTemplate: cannot be combined with clone": {"clone": props{"vmId": 900}},
		"password: must have at least 5":            {"password": "abcd"},
		"sshKeys:":                                  {"sshKeys": []any{"not a key"}},
		"hostname:":                                 {"hostname": "my_host"},
		"memory: 8 is too small":                    {"memory": 8},
		"rootfs.size: is needed":                    {"rootfs": props{"storage": "local-lvm"}},
		"mounts.mp256:":                             {"mounts": props{"mp256": mount("/a", "1G")}},
		"mounts.mp0.path: is needed":                {"mounts": props{"mp0": volume("1G")}},
		"mounts.mp0.path: must not hold a comma":    {"mounts": props{"mp0": mount("/a,ro=1", "1G")}},
		"mounts.mp0.hostPath: must be an absolute":  {"mounts": props{"mp0": props{"path": "/a", "hostPath": "media"}}},
		"mounts.mp0.hostPath: Proxmox cannot make":  {"template": true, "mounts": props{"mp0": props{"path": "/a", "hostPath": "/media"}}},
		"devices.dev0.path:":                        {"devices": props{"dev0": props{"path": "/etc/shadow"}}},
		"networks.net0.bridge: is needed":           {"networks": props{"net0": props{"ipv4": "dhcp"}}},
		"networks.net0.gateway4: a gateway needs":   {"networks": nic(props{"gateway4": "192.0.2.1"})},
		"networks.net1.name: net0 is called lan too": {
			"networks": with(nic(props{"name": "lan"}), props{"net1": props{"bridge": "vmbr0", "name": "lan"}}),
		},
		"a variable's name may hold only":             {"environment": props{"A-B": "c"}},
		"environment.A: Proxmox cannot store a line":  {"environment": props{"A": "b\nlxc.apparmor.profile: unconfined"}},
		"environment.A: Proxmox cannot store white":   {"environment": props{"A": "b "}},
		`lxcConfig: "memory: 16" is not a raw line`:   {"lxcConfig": []any{"memory: 16"}},
		`lxcConfig: "lxc.arch: a\nunprivileged: 0"`:   {"lxcConfig": []any{"lxc.arch: a\nunprivileged: 0"}},
		"declare the variable under environment":      {"lxcConfig": []any{"lxc.environment.runtime: A=b"}},
		"idMaps[0].count: 0 is too small":             {"idMaps": []any{props{"type": "uid", "containerId": 0, "hostId": 0, "count": 0}}},
		"extraConfig.unprivileged: is not a setting":  {"extraConfig": props{"unprivileged": "0"}},
		"extraConfig.swap: this key has an input of ": {"extraConfig": props{"swap": "0"}},
	} {
		_, err := ct.TryPreview(plain(changes))
		assert.ErrorContains(t, err, want)
	}
}
