package vm_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func TestBadInputFailsInPreviewWithItsPath(t *testing.T) {
	l := newLab(t)
	nic := func(options props) props {
		return props{"networks": props{"net0": with(props{"bridge": "vmbr0"}, options)}}
	}
	scsi := func(options props) props { return props{"disks": props{"scsi0": with(disk("4G"), options)}} }
	for want, changes := range map[string]props{
		`disks.scsi31: "scsi31" is not a slot; use ide0 to ide3`: {"disks": props{"scsi31": disk("1G")}},
		`networks.eth0: "eth0" is not a slot`:                    {"networks": props{"eth0": props{}}},
		`disks.scsi01: "scsi01" is not a slot`:                   {"disks": props{"scsi01": disk("1G")}},
		`disks.scsi0.size: "big" is not a size`:                  scsi(props{"size": "big"}),
		`disks.scsi0.storage: "a,b=c" is not a storage id`:       scsi(props{"storage": "a,b=c"}),
		`disks.scsi0.storage: is needed`:                         scsi(props{"storage": nil}),
		`disks.scsi0.cache: "fast" is not accepted; use one of`:  scsi(props{"cache": "fast"}),
		`disks.scsi0.importFrom: "local:iso/a.img" is stored as`: scsi(props{"importFrom": "local:iso/a.img"}),
		`disks.scsi0.volumeId: "local-lvm:8" is not a volume id`: {"disks": props{"scsi0": props{"volumeId": "local-lvm:8"}}},
		`disks.scsi0.size: cannot be combined with hostPath`:     scsi(props{"hostPath": "/dev/sdb"}),
		`disks.sata0.iothread: only devices on scsi or virtio`:   {"disks": props{"sata0": with(disk("1G"), props{"iothread": true})}},
		`efiDisk: SEV-SNP has read-only firmware`:                {"efiDisk": props{"storage": "local-lvm"}, "amdSev": props{"type": "snp"}},
		`slot scsi0 is also declared`:                            {"cdroms": props{"scsi0": props{}}},
		`networks.net0.macAddress: "bc:24" is not a MAC`:         nic(props{"macAddress": "bc:24"}),
		`is a multicast address`:                                 nic(props{"macAddress": "01:00:00:00:00:01"}),
		`networks.net0.ipv4: "192.0.2.5" is not accepted`:        nic(props{"ipv4": "192.0.2.5"}),
		`networks.net0.gateway4: a gateway needs a static`:       nic(props{"ipv4": "dhcp", "gateway4": "192.0.2.1"}),
		`networks.net0.vlan: 5000 is too large`:                  nic(props{"vlan": 5000}),
		`networks.net0.bridge: must not hold a comma`:            nic(props{"bridge": "vmbr0,firewall=0"}),
		`networks.net0.bridge: is needed`:                        nic(props{"bridge": nil}),
		`networks.net0.brigde: there is no such property; did`:   nic(props{"brigde": "x"}),
		`cpu.type: must not hold a comma`:                        {"cpu": props{"type": "host\nargs: -x"}},
		`cpu.flags: "+aes,hidden=1" must be one item`:            {"cpu": props{"flags": []any{"+aes,hidden=1"}}},
		`cpu.cores: expected a whole number`:                     {"cpu": props{"cores": 1.5}},
		`cloudInit.user: must be one line`:                       {"cloudInit": props{"user": "a\nb"}},
		`cloudInit.sshKeys: `:                                    {"cloudInit": props{"sshKeys": []any{"not a key"}}},
		`name: "my_vm" is not a DNS name`:                        {"name": "my_vm"},
		`tags: "a b" is not a tag`:                               {"tags": []any{"a b"}},
		`vmId: 5 is not a VMID`:                                  {"vmId": 5},
		`clone: give either vmId or name`:                        {"clone": props{}},
		`bootOrder: the VM has no device in ide2`:                {"bootOrder": []any{"ide2"}},
		`waitFor.timeout: "soon" is not a duration`:              {"waitFor": props{"timeout": "soon"}},
		`extraConfig.memory: this key has an input of its own`:   {"extraConfig": props{"memory": "1"}},
		`extraConfig.delete: "delete" is not a setting`:          {"extraConfig": props{"delete": "scsi0"}},
		`template: a template never runs`:                        {"template": true, "started": true},
		`node "pve9" does not exist`:                             {"node": "pve9"},
		`storage "nas" does not exist`:                           scsi(props{"storage": "nas"}),
	} {
		_, err := l.VM("web").TryPreview(blank(changes))
		assert.ErrorContains(t, err, want)
	}
	assert.Empty(t, l.Writes())
}

func TestFeatureOfANewerProxmoxFailsInPreview(t *testing.T) {
	l := newLab(t, pvesim.Options{Version: pvesim.V8})
	_, err := l.VM("web").TryPreview(blank(props{"allowKsm": false}))
	assert.ErrorContains(t, err, "9.1 or later is needed for allowKsm")
}

func TestPreviewWithoutChecksNeedsNoCluster(t *testing.T) {
	l := newLab(t)
	vm := up(l, blank(nil))
	l.Stack.Config["previewChecks"] = false
	l.ClearRequests()
	l.VM("new").Preview(clone(props{"cloudInit": props{"userData": userData}, "waitFor": props{"ipv4": true}}))
	vm.Preview(blank(props{"memory": 1024}))
	_, err := vm.TryPreview(blank(props{"disks": props{"scsi0": disk("1G")}}))
	require.ErrorContains(t, err, "cannot shrink")
	assert.Empty(t, l.Requests())
}
