package guest_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func TestLongestDescriptionIsStored(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		text := strings.Repeat("x", 8150)
		s.Up(s.program(props{"description": text}))
		assert.Contains(t, s.Config()["description"], text)
		s.RequireSettled(s.program(props{"description": text}))
	})
}

func TestBootDiskThatChangesSlotStillBoots(t *testing.T) {
	onVM(t, func(t *testing.T, s *subject) {
		s.Up(s.program())
		data := s.Data("scsi0")
		result := s.Up(s.program(props{"disks": props{"virtio0": props{"volumeId": s.Outputs.Text("volumeIds.scsi0")}}}))
		assert.NotContains(t, result.Preview.Warnings, "detached")
		assert.Equal(t, "order=virtio0;net0", s.CurrentConfig()["boot"])
		assert.Equal(t, data, s.Data("virtio0"))
		assert.Equal(t, 2, s.Boots())

		fresh := s.program(props{"disks": props{"sata0": props{"storage": "ceph", "size": "1G"}}})
		assert.Contains(t, s.Preview(fresh).Warnings, "no disk is left in the boot order")
	})
}

func TestEmptyCDDriveEjectsOnlyWhenItIsDeclared(t *testing.T) {
	onVM(t, func(t *testing.T, s *subject) {
		const iso = "local:iso/installer.iso"
		s.Lab.StoreFixture(iso, make([]byte, 4096))
		s.Lab.VM("golden").Up(s.program(props{"vmId": 900, "template": true, "cdroms": props{"ide0": props{"volumeId": iso}}}))
		program := props{"node": "pve2", "clone": props{"vmId": 900}, "cdroms": props{"ide0": props{}}}
		s.Lab.VM("keeps").RequireRefused(providertest.With(program, props{"cdroms": nil}), "ide0 holds "+iso)
		s.Up(program)
		assert.Equal(t, "none,media=cdrom", s.Config()["ide0"])

		s.Set(pvesim.Params{"ide0": iso + ",media=cdrom"})
		s.Up(providertest.With(program, props{"description": "unrelated"}))
		assert.Contains(t, s.Config()["ide0"], iso)
	})
}

func TestOddButUntouchedSettingsOfAnImportedGuestAreLeftAlone(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		s.Up(s.program())
		if s.IsContainer() {
			s.Set(pvesim.Params{"net1": "name=eth1,bridge=vmbr0,ip=manual,gw=192.0.2.1", "nameserver": "192.0.2.53"})
			s.Lab.RunOn("pve1", "echo 'lxc.cap.drop: sys_time' > /tmp/lines; echo 'lxc.idmap: u 0 100000 65536' >> /tmp/lines; "+
				"cat /tmp/lines /etc/pve/lxc/"+s.ID+".conf > /tmp/conf; cat /tmp/conf > /etc/pve/lxc/"+s.ID+".conf")
		} else {
			s.Set(pvesim.Params{"sockets": 2})
			s.Lab.PlantVMConfig(t, s.VMID(), map[string]string{"boot": "order=scsi0;ide3", "balloon": "4096", "memory": "1024"})
		}
		imported := s.Lab.Resource(s.kind, "imported")
		program := imported.Import(s.ID)
		imported.Up(program)
		assert.Equal(t, []string{byKind(s, "POST ", "PUT ") + s.Path("/config")},
			s.Lab.WritesDuring(func() { imported.Up(providertest.With(program, props{"description": "new"})) }))
	})
}

func TestImportedHexTextMayComeBackAsANumber(t *testing.T) {
	onVM(t, func(t *testing.T, s *subject) {
		s.Up(s.program(s.mainDisk(props{"storage": "ceph", "size": "1G", "wwn": "0x5000c50011223344"})))
		imported := s.Lab.VM("imported")
		program := imported.Import(s.ID)
		program["disks"].(props)["scsi0"].(props)["wwn"] = float64(0x5000c50011223344)
		imported.RequireSettled(program)
	})
}
