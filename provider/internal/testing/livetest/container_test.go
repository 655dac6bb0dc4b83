package livetest

import (
	"crypto/rand"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
)

// osTemplate skips the scenario unless containers can be made.
func (l *liveRun) osTemplate(privileges ...string) string {
	l.Helper()
	l.needSetting(l.template, "TEMPLATE", "a container template")
	l.needGuests("rootdir", privileges...)
	return l.provide("vztmpl", l.template)
}

func (l *liveRun) container(name, osTemplate string, inputs props) props {
	return l.guest(with(props{
		"hostname": l.name(name), "osTemplate": osTemplate, "memory": 128, "rootfs": l.disk("2G"),
		"networks": props{"net0": props{"bridge": l.bridge, "ipv4": "manual"}},
	}, inputs))
}

func testContainer(l *liveRun) {
	ct := l.create("Container", "ct", l.container("ct", l.osTemplate(), props{
		"description": "Zürich: 100%", "password": providertest.Secret(rand.Text()), "sshKeys": []any{sshKey},
	}))
	created := ct.config()
	assert.Subset(l, created, pve.Values{"hostname": l.name("ct"), "memory": "128", "unprivileged": "1", "description": "Zürich: 100%\n"})

	ct.update("change settings, grow the root disk and add a mount", props{
		"memory": 192, "features": props{"nesting": true}, "rootfs": l.disk("3G"),
		"mounts":   props{"mp0": with(l.disk("1G"), props{"path": "/data"})},
		"networks": props{"net0": props{"bridge": l.bridge, "ipv4": "dhcp"}},
	})
	changed := ct.config()
	assert.Subset(l, changed, pve.Values{"memory": "192", "features": "nesting=1", "rootfs": volumeIn(created["rootfs"]) + ",size=3G"})
	assert.Contains(l, changed["mp0"], "mp=/data")
	assert.Equal(l, strings.Replace(created["net0"], "ip=manual", "ip=dhcp", 1), changed["net0"], "the MAC address stays")

	ct.setByHand(pve.Params{"memory": 256, "swap": 64})
	require.Equal(l, []string{"memory"}, ct.Refresh().Changes)
	ct.update("undo the drift", nil)
	assert.Subset(l, ct.config(), pve.Values{"memory": "192", "swap": "64"}, "what is not declared stays")

	ct.update("remove the mount", props{"mounts": nil})
	assert.Equal(l, volumeIn(changed["mp0"]), ct.config()["unused0"], "a removed mount's volume is kept")

	ct.destroyGuest()
	assert.Nil(l, l.volume(volumeIn(changed["rootfs"])))
	assert.Nil(l, l.volume(volumeIn(changed["mp0"])))
}

func testContainerPower(l *liveRun) {
	l.needSwitch(l.runCTs, "RUN_CONTAINERS", "containers may be started")
	ct := l.create("Container", "ct", l.container("ct", l.osTemplate(), props{"started": true}))
	require.Equal(l, "running", ct.status()["status"])

	ct.update("change what needs a restart", props{"features": props{"nesting": true}})
	assert.Equal(l, "nesting=1", ct.config()["features"])
	assert.Equal(l, "running", ct.status()["status"])

	ct.update("stop", props{"started": false})
	assert.Equal(l, "stopped", ct.status()["status"])
	ct.update("start", props{"started": true})
	assert.Equal(l, "running", ct.status()["status"])
	ct.destroyGuest()
}

func testContainerClone(l *liveRun) {
	template := l.create("Container", "template", l.container("template", l.osTemplate("VM.Clone"), props{"template": true, "started": nil}))
	require.Equal(l, "1", template.config()["template"])
	clone := l.create("Container", "clone", l.guest(props{
		"hostname": l.name("clone"), "clone": props{"vmId": template.program["vmId"]}, "memory": 192,
	}))
	assert.Subset(l, clone.config(), pve.Values{"hostname": l.name("clone"), "memory": "192"})
	assert.NotEqual(l, template.Outputs.Text("macAddresses.net0"), clone.Outputs.Text("macAddresses.net0"))
}
