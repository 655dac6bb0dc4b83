package tests

import (
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
	"github.com/proxmox-native/pulumi-proxmox-native/tests/engine"
)

var terraformState = filepath.Join(engine.Root(), "provider", "internal", "adopt", "testdata", "mixed.tfstate")

// clusterOfTerraformState builds what terraformState describes, with the settings that those providers write.
func clusterOfTerraformState(t *testing.T) *pvesim.Sim {
	sim := pvesim.Test(t, pvesim.Options{})
	post := func(path string, params pvesim.Params) { sim.Do(t, http.MethodPost, path, params) }
	sim.StoreFile(t, "pve1", "local:snippets/web.yaml", []byte("#cloud-config\nruncmd: ['echo ${HOME}']\n"))
	sim.StoreFile(t, "pve1", "local:iso/noble.iso", []byte("image"))
	sim.StoreFile(t, "pve1", "local:vztmpl/debian.tar.zst", []byte("template"))
	post("/pools", pvesim.Params{"poolid": "dev", "comment": "Development"})
	post("/nodes/pve1/network", pvesim.Params{"iface": "vmbr5", "type": "bridge", "autostart": 1, "bridge_vlan_aware": 1, "comments": "LAN"})
	sim.Do(t, http.MethodPut, "/nodes/pve1/network", nil)

	post("/nodes/pve1/qemu", pvesim.Params{
		"vmid": 100, "name": "web", "pool": "dev", "tags": "terraform;web", "description": "Managed by Terraform\n\nCosts ${price}: \"cheap\"",
		"acpi": 1, "agent": "enabled=1,fstrim_cloned_disks=0,type=virtio", "balloon": 0, "bios": "ovmf", "machine": "q35", "cores": 2,
		"cpu": "cputype=x86-64-v2-AES", "cpuunits": 1024, "keyboard": "en-us", "memory": 2048, "numa": 0, "onboot": 1, "ostype": "l26",
		"protection": 0, "scsihw": "virtio-scsi-single", "tablet": 1, "serial0": "socket", "efidisk0": "local-lvm:1,efitype=4m",
		"scsi0": "local-lvm:20,aio=io_uring,backup=1,cache=none,discard=on,iothread=1,replicate=1,ssd=0",
		"ide0":  "local:iso/noble.iso,media=cdrom", "ide2": "local-lvm:cloudinit", "cicustom": "vendor=local:snippets/web.yaml",
		"net0": "virtio,bridge=vmbr5,firewall=0,tag=40", "ipconfig0": "gw=127.0.0.1,ip=127.0.0.31/24",
		"ciuser": "ops", "cipassword": "hunter2-vm", "nameserver": "127.0.0.53", "start": 1,
	})
	post("/nodes/pve1/qemu/9000/clone", pvesim.Params{"newid": 101, "name": "pulumi"})
	post("/nodes/pve2/qemu", pvesim.Params{
		"vmid": 103, "scsi0": "ceph:8", "net0": "e1000,bridge=vmbr0", "hotplug": "network,disk,usb", "start": 1,
	})
	post("/cluster/ha/resources", pvesim.Params{"sid": "vm:103"})
	for id, settings := range map[int]pvesim.Params{
		102: {"hostname": "db", "unprivileged": 1, "features": "nesting=1", "mp0": "local-lvm:5,mp=/data,backup=1", "start": 1},
		104: {"hostname": "dns", "unprivileged": 0, "swap": 0, "cmode": "tty", "console": 1, "tty": 2, "description": "Resolver"},
	} {
		settings["vmid"], settings["ostemplate"], settings["rootfs"] = id, "local:vztmpl/debian.tar.zst", "local-lvm:4"
		settings["net0"] = "name=eth0,bridge=vmbr0,ip=dhcp"
		post("/nodes/pve1/lxc", settings)
	}
	return sim
}

// withOrigins adds what an import cannot know, as a user does to be able to build the resources again.
func withOrigins(program string) string {
	for kind, origin := range map[string]string{
		"VirtualMachine": "clone: {name: golden}",
		"Container":      "osTemplate: local:vztmpl/debian.tar.zst",
		"Download":       "url: https://images.example.com/noble.iso",
	} {
		head := regexp.MustCompile(`type: proxmox:` + kind + `\n(.*name: .*\n)? +properties:\n`)
		program = head.ReplaceAllString(program, "${0}      "+origin+"\n")
	}
	return program
}

func TestAdoptedResourcesPreviewCleanAndTheServerSeesNoWrite(t *testing.T) {
	t.Parallel()
	for source, c := range map[string]struct {
		flags     []string
		resources int
	}{
		"state":   {[]string{"--state", terraformState}, 9},
		"cluster": {nil, 6},
	} {
		t.Run(source, func(t *testing.T) {
			t.Parallel()
			sim := clusterOfTerraformState(t)
			stack := engine.YAML(t, sim.Env(), "")
			_, err := stack.Sandbox.Run(t.Context(), append([]string{pluginPath(), "adopt", "--out", "import.json"}, c.flags...)...)
			require.NoError(t, err)
			stack.Pulumi("import", "--yes", "--skip-preview", "--file", "import.json", "--out", "imported.yaml")
			program, err := os.ReadFile(filepath.Join(stack.Sandbox.Dir(), "imported.yaml"))
			require.NoError(t, err)
			t.Log(string(program))
			stack.SetProgram(string(program))

			assert.Len(t, stack.Resources(), c.resources)
			assert.Empty(t, stack.Preview().Changes)
			assert.Empty(t, stack.Up().Changes)
			assert.Empty(t, stack.Preview("--refresh").Changes)

			stack.SetProgram(withOrigins(string(program)))
			assert.Equal(t, []string{"update"}, slices.Collect(maps.Keys(stack.Up().Changes)))
			for _, request := range sim.Requests() {
				assert.Equal(t, http.MethodGet, request.Method, request.Path)
			}
		})
	}
}

func TestProgramInTheTerraformGuideDeploys(t *testing.T) {
	t.Parallel()
	program := codeBlocks(manualPage(t, "terraform.md"), "yaml")[0]

	sim := pvesim.Test(t, pvesim.Options{})
	stack := engine.YAML(t, sim.Env(), strings.ReplaceAll(program, "192.0.2.", "127.0.0."))
	stack.SetConfig(map[string]any{"imageUrl": "https://images.example.com/noble.qcow2"})
	stack.Up()
	assert.Equal(t, "127.0.0.31", stack.Outputs()["address"])
	assert.Contains(t, sim.Get(t, "/nodes/pve1/qemu/100/config", nil)["scsi0"], "size=20G")
}
