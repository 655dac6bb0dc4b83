package hardware_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

type props = providertest.Props

func TestMappingsAreCompletedSoThatAVMStartsWithAToken(t *testing.T) {
	providertest.OnBothVersions(t, pvesim.Options{}, func(t *testing.T, l *providertest.Lab) {
		card, function := props{"node": "pve1", "path": "0000:03:00"}, props{"node": "pve2", "path": "0000:41:00.0"}
		gpu, stick, vm := l.Resource("PciMapping", "gpu"), l.Resource("UsbMapping", "stick"), l.VM("vm")
		gpuProgram := props{"name": "gpu", "devices": []any{card, function}}
		stickProgram := props{"name": "stick", "devices": []any{props{"node": "pve1", "path": "2-1.4.3"}}}
		vmProgram := props{
			"node": "pve1", "pciDevices": props{"hostpci0": props{"mapping": "gpu"}}, "usbDevices": props{"usb0": props{"mapping": "stick"}},
		}
		l.Stack.Run(func() {
			gpu.Preview(gpuProgram)
			stick.Preview(stickProgram)
			assert.Empty(t, vm.Preview(vmProgram).Warnings)
		})
		gpu.Up(gpuProgram)
		stick.Up(stickProgram)
		vm.Up(vmProgram)
		assert.Equal(t, "running", vm.Status())
		assert.Contains(t, l.Get(t, "/cluster/mapping/pci/gpu", nil)["map"], "id=8086:1572,iommugroup=31,node=pve2,path=0000:41:00.0")
		gpu.RequireSettled(props{"name": "gpu", "devices": []any{function, card}})

		// The node that is down keeps what was read from it.
		l.SetNodeDown("pve2", true)
		gpu.Up(props{"name": "gpu", "devices": []any{card, function, props{"node": "pve3", "path": "03:00"}}})
		stored := l.Get(t, "/cluster/mapping/pci/gpu", nil)["map"]
		assert.Contains(t, stored, "iommugroup=31,node=pve2")
		assert.Contains(t, stored, "iommugroup=16,node=pve3")
	})
}

func TestWrongIOMMUGroupIsKeptAndStopsTheStart(t *testing.T) {
	l := providertest.NewLab(t, pvesim.Options{})
	l.Resource("PciMapping", "gpu").Up(props{"name": "gpu", "devices": []any{props{"node": "pve1", "path": "03:00", "iommuGroup": 2}}})
	_, err := l.VM("vm").TryUp(props{"node": "pve1", "pciDevices": props{"hostpci0": props{"mapping": "gpu"}}})
	require.ErrorContains(t, err, "'iommugroup' does not match")
}

func TestDevicesAreListedInTheFormThatMappingsTake(t *testing.T) {
	l := providertest.NewLab(t, pvesim.Options{})
	pci, err := l.Stack.Invoke("getPciDevices", props{"node": "pve2"})
	require.NoError(t, err)
	assert.Subset(t, pci.Get("devices[1]"), props{"path": "0000:03:00.0", "deviceId": "10de:2204", "iommuGroup": 15})
	usb, err := l.Stack.Invoke("getUsbDevices", props{"node": "pve2"})
	require.NoError(t, err)
	assert.Subset(t, usb.Get("devices[1]"), props{"path": "2-1.4.3", "deviceId": "10c4:ea60"})
}
