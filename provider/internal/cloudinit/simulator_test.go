package cloudinit

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func TestSimulatedGuestBootsFromTheImage(t *testing.T) {
	t.Parallel()
	seed := changed(func(s *Seed) { s.UserData = "#cloud-config\npackages: [git]\n" })
	image, err := seed.ISO()
	require.NoError(t, err)
	sim := pvesim.Test(t, pvesim.Options{})
	sim.StoreFile(t, "pve1", "local:iso/seed.iso", image)
	sim.Do(t, "POST", "/nodes/pve1/qemu", pvesim.Params{"vmid": 200, "scsi0": "local-lvm:1", "scsi1": "local:iso/seed.iso,media=cdrom"})
	sim.Do(t, "POST", "/nodes/pve1/qemu/200/status/start", nil)
	read := sim.VMCloudInit(t, 200)
	assert.Equal(t, seed.UserData, read.UserData)
	assert.Contains(t, read.MetaData, seed.ID())
	assert.Contains(t, read.NetworkData, "192.0.2.31/24")
}
