package container_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/container"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
)

func TestEverySettingOfTheSchemaHasAnInputOrAReason(t *testing.T) {
	t.Parallel()
	const (
		call   = "a parameter of the call, not a setting"
		source = "set through storage, size, volumeId and hostPath"
	)
	providertest.RequireCoverage(t, "/nodes/{node}/lxc/{vmid}/config", container.Table.Table, map[string]string{
		"node": call, "vmid": call, "delete": call, "revert": call, "digest": call, "*/volume": source, "*/size": source,
		"template":     "the template input converts the container, which setting the flag does not",
		"unprivileged": "an input that only creation can set",
		"env":          "the environment input, which is merged with the image's variables",
		"lock":         "held by Proxmox's own tasks",
		"unused0":      "kept for detached volumes; mount one again with volumeId",
		"net0/type":    "has one value",
	})
}

// everything gives every input of the table a value other than its default.
func everything() props {
	options := props{"acl": true, "mountOptions": []any{"noatime"}, "quota": true, "readOnly": true, "replicate": false, "shared": true}
	return props{
		"node": "pve1", "started": false, "osTemplate": debian, "unprivileged": false,
		"hostname": "all", "description": "all", "tags": []any{"all"},
		"onBoot": true, "protection": true, "startup": props{"order": 1, "upDelay": 2, "downTimeout": 3}, "hookScript": "local:snippets/hook.sh",
		"osType": "unmanaged", "architecture": "arm64", "cpu": props{"cores": 2, "limit": 1.5, "units": 50}, "memory": 64, "swap": 0,
		"rootfs": with(volume("1G"), options),
		"mounts": props{"mp0": with(with(mount("/data", "1G"), options), props{"backup": true, "keepAttributes": true})},
		"networks": props{"net0": props{
			"bridge": "vmbr0", "name": "lan", "macAddress": "BC:24:11:00:00:02", "vlan": 2,
			"trunks": []any{"3", "10"}, "firewall": true, "linkDown": true,
			"mtu": 1400, "rate": 1.5, "ipv4": "192.0.2.2/24", "gateway4": "192.0.2.1", "ipv6": "2001:db8::2/64",
			"gateway6": "2001:db8::1", "hostManaged": true,
		}},
		"dnsServers": []any{"192.0.2.53"}, "searchDomains": []any{"lab.test"},
		"features": props{
			"nesting": true, "keyctl": true, "fuse": true, "mknod": true, "mount": []any{"nfs", "cifs"}, "forceWritableSys": true,
		},
		"devices":    props{"dev0": props{"path": "/dev/net/tun", "uid": 1, "gid": 2, "mode": "0666", "denyWrite": true}},
		"entrypoint": "/bin/app", "timezone": "host", "console": false, "consoleMode": "shell", "ttyCount": 0, "debug": true,
	}
}

func TestEveryInputIsWrittenImportedAndRemoved(t *testing.T) {
	l := newLab(t).WithSSH()
	_, err := l.Shell("pve1", "echo true > /var/lib/vz/snippets/hook.sh; chmod 755 /var/lib/vz/snippets/hook.sh")
	require.NoError(t, err)
	program := everything()
	ct := up(l, program)
	ct.RequireSettled(program)
	config := ct.Config()
	for _, m := range container.Table.Settings() {
		assert.Contains(t, config, m.Key, m.Path.String())
		if m.Option() != "" {
			assert.Contains(t, container.Table.Parse(m.Key, config[m.Key]), m.Option(), m.Path.String())
		}
	}

	imported := l.Container("imported")
	imported.Import(ct.ID)
	assert.Empty(t, imported.Preview(program).Changes)

	ct.Up(props{"started": false})
	assert.Regexp(t, `^<!-- Pulumi id[^>]*>\n$`, ct.Config()["description"])
	assert.Equal(t, []string{
		"arch", "description", "digest", "hostname", "memory", "ostype", "rootfs", "swap", "unused0",
	}, slices.Sorted(maps.Keys(ct.Config())))
	assert.Regexp(t, `^local-lvm:vm-\d+-disk-\d,size=1G$`, ct.Config()["rootfs"])
}
