package inventory_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/proxmox-native/pulumi-proxmox-native/internal/testtool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

type props = providertest.Props

// cluster has the template 9000 and, by id: a static VM, a DHCP VM, a stopped VM and a container.
func cluster(t *testing.T) *providertest.Lab {
	l := providertest.NewLab(t, pvesim.Options{})
	l.Do(t, http.MethodPost, "/pools", pvesim.Params{"poolid": "prod"})
	addVM(t, l, "pve1", 101, pvesim.Params{"name": "web-1", "tags": "web;edge", "pool": "prod", "ipconfig0": "ip=127.0.5.1/24", "start": 1})
	addVM(t, l, "pve2", 102, pvesim.Params{"name": "web-2", "tags": "web", "agent": 1, "start": 1})
	addVM(t, l, "pve2", 103, pvesim.Params{"name": "spare", "agent": 1})
	addContainer(t, l, "pve3", 104, pvesim.Params{"hostname": "db", "pool": "prod", "net0": "name=eth0,bridge=vmbr0,ip6=::1/128", "start": 1})
	l.SetVMBehavior(102, pvesim.VMBehavior{NetworkReplies: []string{fmt.Sprintf(
		`[{"name":"eth0","hardware-address":%q,"ip-addresses":[{"ip-address":"127.0.5.2","ip-address-type":"ipv4"}]}]`, macOf(102))}})
	l.RefreshStats()
	return l
}

func macOf(vmid int) string { return fmt.Sprintf("bc:24:11:00:00:%02x", vmid) }

func addVM(t *testing.T, l *providertest.Lab, node string, vmid int, params pvesim.Params) {
	params["vmid"], params["scsi0"], params["net0"] = vmid, "ceph:1", "virtio="+macOf(vmid)+",bridge=vmbr0"
	l.Do(t, http.MethodPost, "/nodes/"+node+"/qemu", params)
}

func addContainer(t *testing.T, l *providertest.Lab, node string, vmid int, params pvesim.Params) {
	const template = "local:vztmpl/debian.tar.zst"
	l.StoreFile(t, node, template, []byte("root file system"))
	params["vmid"], params["ostemplate"], params["rootfs"], params["unprivileged"] = vmid, template, "ceph:1", 1
	l.Do(t, http.MethodPost, "/nodes/"+node+"/lxc", params)
}

func inventory(t *testing.T, stack *providertest.Stack, args props) providertest.Values {
	t.Helper()
	result, err := stack.Invoke("getAnsibleInventory", args)
	require.NoError(t, err)
	return result
}

// readByAnsible returns the groups and the hosts' variables. Any warning fails the test.
func readByAnsible(t *testing.T, text string) (groups map[string][]string, hosts map[string]map[string]any) {
	t.Helper()
	program, err := exec.LookPath("ansible-inventory")
	if err != nil {
		testtool.Missing(t, "ansible-inventory (Debian package ansible-core)")
	}
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "hosts.json"), []byte(text), 0o600))
	var warnings bytes.Buffer
	cmd := exec.Command(program, "--inventory", "hosts.json", "--list")
	cmd.Dir, cmd.Stderr = dir, &warnings
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "LC_ALL=C.UTF-8"}
	out, err := cmd.Output()
	require.NoError(t, err, warnings.String())
	require.Empty(t, warnings.String())

	var listed map[string]struct {
		Hosts    []string
		Hostvars map[string]map[string]any
	}
	require.NoError(t, json.Unmarshal(out, &listed))
	groups = map[string][]string{}
	for name, group := range listed {
		if len(group.Hosts) > 0 {
			groups[name] = group.Hosts
		}
	}
	return groups, listed["_meta"].Hostvars
}

func TestAnsibleReadsGuestsGroupedByTagAndPool(t *testing.T) {
	t.Parallel()
	result := inventory(t, cluster(t).Stack, props{})

	assert.Equal(t, map[string]any{"web-1": "127.0.5.1", "web-2": "127.0.5.2", "db": "::1"}, result.Get("addresses"))
	assert.Equal(t, []any{"web-1", "web-2", "spare", "db"}, result.Get("groups.all"))
	groups, hosts := readByAnsible(t, result.Text("inventory"))
	assert.Len(t, groups, 4)
	assert.ElementsMatch(t, []string{"web-1", "web-2"}, groups["tag_web"])
	assert.ElementsMatch(t, []string{"web-1", "db"}, groups["pool_prod"])
	assert.Equal(t, []string{"web-1"}, groups["tag_edge"])
	assert.Equal(t, []string{"spare"}, groups["ungrouped"])
	assert.Equal(t, map[string]any{
		"ansible_host": "127.0.5.1", "proxmox_vmid": 101.0, "proxmox_type": "vm", "proxmox_node": "pve1",
		"proxmox_status": "running", "proxmox_pool": "prod", "proxmox_tags": []any{"edge", "web"},
	}, hosts["web-1"])
	assert.Equal(t, "container", hosts["db"]["proxmox_type"])
	assert.Equal(t, "stopped", hosts["spare"]["proxmox_status"])
	assert.NotContains(t, hosts["spare"], "ansible_host")
}

func TestFiltersSelectHosts(t *testing.T) {
	t.Parallel()
	stack := cluster(t).Stack
	for _, test := range []struct {
		args  props
		hosts []any
	}{
		{props{"tags": []any{"WEB", "edge"}}, []any{"web-1"}},
		{props{"name": "db"}, []any{"db"}},
		{props{"node": "pve2"}, []any{"web-2", "spare"}},
		{props{"pool": "prod"}, []any{"web-1", "db"}},
		{props{"running": true}, []any{"web-1", "web-2", "db"}},
		{props{"running": false}, []any{"spare"}},
	} {
		assert.Equal(t, test.hosts, inventory(t, stack, test.args).Get("groups.all"), "%v", test.args)
	}
}

func TestAnsibleReadsAnInventoryWithoutHosts(t *testing.T) {
	t.Parallel()
	result := inventory(t, cluster(t).Stack, props{"tags": []any{"template"}})

	groups, hosts := readByAnsible(t, result.Text("inventory"))
	assert.Empty(t, groups)
	assert.Empty(t, hosts)
}

func TestAwkwardNamesLoseNoGuest(t *testing.T) {
	t.Parallel()
	l := providertest.NewLab(t, pvesim.Options{})
	l.Do(t, http.MethodPost, "/pools", pvesim.Params{"poolid": "dev"})
	l.Do(t, http.MethodPost, "/pools", pvesim.Params{"poolid": "dev/team-a"})
	addVM(t, l, "pve1", 101, pvesim.Params{"name": "web", "tags": "k8s-1.31;c++"})
	addContainer(t, l, "pve1", 102, pvesim.Params{"hostname": "web", "pool": "dev/team-a"})
	addVM(t, l, "pve1", 103, pvesim.Params{"name": "web-101", "tags": "k8s_1_31"})
	addVM(t, l, "pve1", 104, pvesim.Params{})
	addVM(t, l, "pve1", 105, pvesim.Params{"name": "all"})
	addContainer(t, l, "pve1", 106, pvesim.Params{"hostname": "localhost"})

	groups, hosts := readByAnsible(t, inventory(t, l.Stack, props{}).Text("inventory"))

	ids := map[string]any{}
	for name, variables := range hosts {
		ids[name] = variables["proxmox_vmid"]
	}
	assert.Equal(t, map[string]any{
		"web_101": 101.0, "web_102": 102.0, "web-101": 103.0, "vm_104": 104.0, "all_105": 105.0, "localhost_106": 106.0,
	}, ids)
	assert.ElementsMatch(t, []string{"web_101", "web-101"}, groups["tag_k8s_1_31"])
	assert.Equal(t, []string{"web_101"}, groups["tag_c__"])
	assert.Equal(t, []string{"web_102"}, groups["pool_dev_team_a"])
}

func TestGuestsOfANodeThatIsDownAreListedWithoutAnAddress(t *testing.T) {
	t.Parallel()
	l := cluster(t)
	l.SetNodeDown("pve2", true)
	l.RefreshStats()
	l.ClearRequests()

	result := inventory(t, l.Stack, props{})

	assert.Len(t, result.Get("groups.all"), 4)
	assert.Len(t, result.Get("groups.tag_web"), 2)
	assert.Equal(t, map[string]any{"web-1": "127.0.5.1", "db": "::1"}, result.Get("addresses"))
	for _, request := range l.Requests() {
		assert.NotContains(t, request.Path, "/nodes/pve2")
	}
}

func TestANodeThatFailsAfterTheListingIsTolerated(t *testing.T) {
	t.Parallel()
	l := cluster(t)
	l.Inject(pvesim.Fault{Kind: pvesim.NotDelivered, Path: "/nodes/pve3/lxc/104/*", Count: pvesim.Always})

	result := inventory(t, l.Stack, props{"pool": "prod"})

	assert.Equal(t, []any{"web-1", "db"}, result.Get("groups.all"))
	assert.Equal(t, map[string]any{"web-1": "127.0.5.1"}, result.Get("addresses"))
}

func TestAGuestDestroyedAfterTheListingIsLeftOut(t *testing.T) {
	t.Parallel()
	l := cluster(t)
	var listing json.RawMessage
	require.NoError(t, l.Call(http.MethodGet, "/cluster/resources", pvesim.Params{"type": "vm"}, &listing))
	l.Do(t, http.MethodDelete, "/nodes/pve2/qemu/103", nil)
	l.Inject(pvesim.Fault{Kind: pvesim.Respond, Path: "/cluster/resources", Status: http.StatusOK, Body: `{"data":` + string(listing) + `}`})

	assert.Equal(t, []any{"web-1", "web-2", "db"}, inventory(t, l.Stack, props{}).Get("groups.all"))
}

func TestAnAuditorSeesStaticAddresses(t *testing.T) {
	t.Parallel()
	l := cluster(t)
	stack := l.Stack
	stack.Config["apiToken"] = l.NewToken(t, pvesim.Grants{"/vms": {"VM.Audit"}})

	result := inventory(t, stack, props{})

	assert.Len(t, result.Get("groups.all"), 4)
	assert.Equal(t, map[string]any{"web-1": "127.0.5.1", "db": "::1"}, result.Get("addresses"))
}
