package provider_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/ulikunitz/xz"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

type props = providertest.Props

var with = providertest.With

// workload is a stack of several resources, and the program of each.
type workload struct {
	*providertest.Lab
	order    []*providertest.Resource
	programs map[*providertest.Resource]props
}

func onBothVersions(t *testing.T, test func(*testing.T, *workload)) {
	providertest.OnBothVersions(t, pvesim.Options{HADelay: 30 * time.Millisecond}, func(t *testing.T, l *providertest.Lab) {
		test(t, &workload{Lab: l, programs: map[*providertest.Resource]props{}})
	})
}

func (w *workload) add(typeName, name string, program props) *providertest.Resource {
	w.T.Helper()
	r := w.Resource(typeName, name)
	r.Up(program)
	w.order, w.programs[r] = append(w.order, r), program
	return r
}

func (w *workload) change(r *providertest.Resource, changes props) *providertest.Result {
	w.T.Helper()
	w.programs[r] = with(w.programs[r], changes)
	return r.Up(w.programs[r])
}

func (w *workload) requireSettled() {
	w.T.Helper()
	w.Stack.Run(func() {
		for _, r := range w.order {
			r.RequireSettled(w.programs[r])
		}
	})
}

func (w *workload) destroy() {
	w.T.Helper()
	for i := range w.order {
		w.order[len(w.order)-1-i].Destroy()
	}
	assert.Empty(w.T, w.Guests())
}

func configPath(vm *providertest.Resource) string {
	return fmt.Sprintf("/nodes/%s/qemu/%s/config", vm.Outputs.Text("currentNode"), vm.ID)
}

func (w *workload) config(vm *providertest.Resource) map[string]string {
	return w.Get(w.T, configPath(vm), nil)
}

func TestTalosClusterIsRebuiltNodeByNodeAndKeepsItsCSIVolumes(t *testing.T) {
	onBothVersions(t, func(t *testing.T, w *workload) {
		disksFrom := func(node, version string) props {
			image := w.add("Download", node+version, props{
				"node": node, "storage": "local", "url": serveCompressedImage(t, version), "fileName": "talos-" + version + ".raw",
			})
			return props{"scsi1": props{"storage": "local-lvm", "size": "50G"}, "scsi0": props{
				"storage": "local-lvm", "size": "20G", "format": "raw", "importFrom": image.Outputs.Text("volumeId"),
				"iothread": true, "discard": true, "ssd": true, "cache": "writethrough",
			}}
		}
		var vms []*providertest.Resource
		for i, node := range w.Nodes() {
			vms = append(vms, w.add("VirtualMachine", "talos-"+node, props{
				"node": node, "vmId": 801 + i, "machine": "q35", "bios": "seabios", "osType": "l26", "cpu": props{"type": "host", "cores": 4},
				"scsiController": "virtio-scsi-single", "agent": props{"enabled": true}, "onBoot": true, "tags": []any{"k8s", "control-plane"},
				"memory": 4096, "balloon": 0, "disks": disksFrom(node, "v1.11"), "bootOrder": []any{"scsi0"},
				"networks": props{"net0": props{
					"bridge": "vmbr0", "macAddress": fmt.Sprint("bc:24:11:2e:c8:0", i), "vlan": 40,
					"ipv4": fmt.Sprintf("192.0.2.1%d/24", i), "gateway4": "192.0.2.1",
				}},
				"cloudInit": []props{{"storage": "local-lvm"}, {"userData": "version: v1alpha1\nmachine:\n  type: controlplane\n"}, {}}[i],
			}))
		}
		const claim = "local-lvm:vm-9999-pvc-1"
		w.Do(t, "POST", "/nodes/pve1/storage/local-lvm/content", pvesim.Params{"vmid": 9999, "filename": "vm-9999-pvc-1", "size": "1G"})
		w.Do(t, "PUT", configPath(vms[0]), pvesim.Params{"scsi2": claim + ",backup=0"})
		data := w.VolumeData(t, "pve1", claim)
		w.requireSettled()

		assert.Equal(t, providertest.Update, vms[1].Preview(with(w.programs[vms[1]], props{"disks": disksFrom("pve2", "v1.12")})).Action)
		vms[0].ReplaceOnChanges = []string{"disks.scsi0.importFrom"}
		rebuilt := w.change(vms[0], props{"disks": disksFrom("pve1", "v1.12")})
		assert.True(t, rebuilt.Action == providertest.Replace && rebuilt.DeleteFirst)
		w.requireSettled()
		w.destroy()
		assert.Equal(t, data, w.VolumeData(t, "pve1", claim))
	})
}

func TestRouterKeepsItsTrunksAndNeverRebootsUnasked(t *testing.T) {
	onBothVersions(t, func(t *testing.T, w *workload) {
		w.add("Bridge", "wan", props{"node": "pve1", "name": "vmbr1", "ports": []any{"eno3"}, "comment": "WAN", "autostart": true})
		w.add("Bridge", "lan", props{"node": "pve1", "name": "vmbr2", "ports": []any{"eno4"}, "vlanAware": true, "comment": "LAN"})
		w.add("Bridge", "dmz", props{"node": "pve1", "name": "vmbr3"})
		w.add("Vlan", "storage", props{"node": "pve1", "name": "eno2.40", "comment": "Storage"})
		installer := w.add("Download", "installer", props{
			"node": "pve1", "storage": "local", "url": "https://mirror.example.test/OPNsense-dvd.iso",
		})
		trunk := props{
			"bridge": "vmbr2", "trunks": []any{"10", "20", "30"}, "firewall": true, "macAddress": "bc:24:11:00:00:03", "queues": 4, "mtu": 1500,
		}
		networks := props{
			"net0": props{"bridge": "vmbr1", "firewall": false, "macAddress": "BC:24:11:00:00:01"},
			"net1": props{"bridge": "vmbr3", "vlan": 33, "firewall": true, "linkDown": true}, "net2": trunk,
		}
		router := w.add("VirtualMachine", "router", props{
			"node": "pve1", "vmId": 110, "onBoot": true, "startup": props{"order": 2, "upDelay": 15},
			"bootOrder": []any{"scsi0", "ide2"}, "allowRestart": false,
			"cdroms":   props{"ide2": props{"volumeId": installer.Outputs.Text("volumeId")}},
			"disks":    props{"scsi0": props{"storage": "local-lvm", "size": "32G"}},
			"networks": networks,
		})
		w.requireSettled()

		w.change(router, props{"networks": with(networks, props{"net2": with(trunk, props{"firewall": false})}), "cpu": props{"cores": 4}})
		assert.Equal(t, "virtio=BC:24:11:00:00:03,bridge=vmbr2,firewall=0,mtu=1500,queues=4,trunks=10;20;30", w.config(router)["net2"])
		assert.Equal(t, []any{"cores"}, router.Outputs.Get("pendingChanges"))
		assert.Equal(t, 1, w.VMBoots(t, 110))
		w.requireSettled()
		w.destroy()
	})
}

func TestHADatabasePairIsResizedLiveAndRebuiltAroundItsData(t *testing.T) {
	onBothVersions(t, func(t *testing.T, w *workload) {
		w.add("Pool", "databases", props{"name": "databases"})
		var pair []*providertest.Resource
		for i, node := range []string{"pve1", "pve2"} {
			data := w.add("Volume", "data-"+node, props{"node": node, "storage": "ceph", "size": "64G"})
			pair = append(pair, w.add("VirtualMachine", "db-"+node, props{
				"node": node, "vmId": 201 + i, "clone": props{"name": "ubuntu-template"}, "pool": "databases", "protection": true,
				"cpu": props{"type": "x86-64-v2-AES", "numa": true, "cores": 8, "vcpus": 2}, "memory": 4096,
				"hotplug": []any{"disk", "network", "cpu", "memory"},
				"disks": props{"scsi0": props{"storage": "ceph", "size": "20G"}, "scsi1": props{
					"volumeId": data.Outputs.Text("volumeId"), "backup": true, "serial": "pgdata", "iopsRead": 5000,
					"iopsWrite": 2500, "mbpsRead": 200, "mbpsWrite": 100,
				}},
				"ha": props{"state": "started", "nodes": props{node: 1, "pve3": 1}, "failback": false},
			}))
		}
		if w.Version() == pvesim.V9 {
			w.add("HaRule", "apart", props{"name": "databases-apart", "affinity": "apart", "vmIds": []any{201, 202}})
		}
		w.add("NfsStorage", "nas", props{"name": "nas", "server": "nas.example.test", "export": "/backups", "contentTypes": []any{"backup"}})
		w.add("BackupJob", "nightly", props{
			"name": "nightly", "schedule": "02:00", "storage": "nas", "vmIds": []any{201, 202}, "retention": props{"keepDaily": 7},
		})
		w.requireSettled()

		db, data := pair[1], w.VMDiskData(t, 202, "scsi1")
		w.Do(t, "POST", "/nodes/pve2/qemu/202/migrate", pvesim.Params{"target": "pve3", "online": 1})
		require.Eventually(t, func() bool {
			return w.Call("GET", "/nodes/pve3/qemu/202/config", nil, nil) == nil
		}, 30*time.Second, 10*time.Millisecond)
		w.change(db, props{"memory": 8192, "cpu": with(w.programs[db]["cpu"].(props), props{"vcpus": 4})})
		volume := w.order[3]
		w.change(volume, props{"size": "100G"})
		assert.Subset(t, w.config(db), map[string]string{"memory": "8192", "vcpus": "4"})
		assert.Contains(t, w.config(db)["scsi1"], "size=100G")
		assert.Equal(t, 1, w.VMBoots(t, 202))
		w.requireSettled()

		for _, vm := range pair {
			w.change(vm, props{"protection": false})
		}
		system := w.VMDiskData(t, 202, "scsi0")
		db.ForceReplace, db.DeleteBeforeReplace = true, true
		w.change(db, nil)
		db.ForceReplace = false
		assert.NotEqual(t, system, w.VMDiskData(t, 202, "scsi0"))
		assert.Equal(t, data, w.VMDiskData(t, 202, "scsi1"))
		assert.Equal(t, "201,202", w.Get(t, "/cluster/backup/nightly", nil)["vmid"])
		w.requireSettled()
		w.destroy()
		assert.Empty(t, w.List(t, "/cluster/ha/resources", nil))
	})
}

func serveCompressedImage(t *testing.T, content string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		packer, err := xz.NewWriter(w)
		if assert.NoError(t, err) {
			_, _ = packer.Write(append([]byte(content), make([]byte, 4096-len(content))...))
			_ = packer.Close()
		}
	}))
	t.Cleanup(server.Close)
	return server.URL + "/nocloud-amd64.raw.xz"
}
