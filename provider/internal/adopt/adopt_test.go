package adopt

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

type outcome struct {
	status         int
	stdout, stderr string
}

func adopt(t *testing.T, env map[string]string, stdin string, args ...string) outcome {
	var stdout, stderr strings.Builder
	p := process{getenv: func(name string) string { return env[name] }, stdin: strings.NewReader(stdin), stdout: &stdout, stderr: &stderr}
	return outcome{p.run(t.Context(), args), stdout.String(), stderr.String()}
}

func adoptState(t *testing.T, state string, args ...string) outcome {
	return adopt(t, nil, state, append(args, "--state", "-")...)
}

// listed maps each logical name to "Type id".
func (o outcome) listed(t *testing.T) map[string]string {
	t.Helper()
	require.Zero(t, o.status, o.stderr)
	var list importList
	require.NoError(t, json.Unmarshal([]byte(o.stdout), &list))
	byName := map[string]string{}
	for _, spec := range list.Resources {
		if spec.LogicalName == "" {
			spec.LogicalName = spec.Name
		}
		byName[spec.LogicalName] = strings.TrimPrefix(spec.Type, "proxmox:index:") + " " + spec.ID
	}
	return byName
}

func sample(t testing.TB) string {
	content, err := os.ReadFile("testdata/mixed.tfstate")
	require.NoError(t, err)
	return string(content)
}

func TestStateOfBothProvidersGetsReadableNamesAndNoSecret(t *testing.T) {
	got := adoptState(t, sample(t))
	assert.Equal(t, map[string]string{
		"web-0": "VirtualMachine 100", "web-1": "VirtualMachine 101", "site-zürich-lan-db": "Container 102",
		"ubuntu-file": "File pve1/local:snippets/web.yaml", "ubuntu-download": "Download pve1/local:iso/noble.iso",
		"lan": "Bridge pve1/vmbr5", "legacy-app-a": "VirtualMachine 103", "dns": "Container 104", "dev": "Pool dev",
	}, got.listed(t))
	assert.NotContains(t, got.stdout+got.stderr, "hunter2")
	for _, want := range []string{
		"skipped data.proxmox_virtual_environment_nodes.all: a data source", "skipped 1 of other providers",
		"vm.web[1]: it is a deposed object", "vm.web[1] is tainted", "file.dump: files of content type backup",
		"haresource.web: it comes with its guest", "firewall_rules.web: it comes with its guest",
	} {
		assert.Contains(t, got.stderr, want)
	}
}

func TestStateSavedOnWindowsReadsTheSame(t *testing.T) {
	crlf := strings.ReplaceAll(sample(t), "\n", "\r\n")
	variants := []string{crlf, "\ufeff" + crlf}
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(crlf)
		require.NoError(t, err)
		variants = append(variants, encoded)
	}
	for _, variant := range variants {
		assert.Equal(t, adoptState(t, sample(t)), adoptState(t, variant))
	}
}

func TestOutputOfTerraformShowIsReadToo(t *testing.T) {
	got := adoptState(t, `{"format_version":"1.0","values":{"root_module":{"child_modules":[{"address":"module.k8s[0]","resources":[
		{"mode":"managed","type":"proxmox_cloned_vm","name":"worker","index":2,"values":{"id":120}}]}]}}}`)
	assert.Equal(t, map[string]string{"k8s-0-worker-2": "VirtualMachine 120"}, got.listed(t))
}

func TestConfigObjectsAreMapped(t *testing.T) {
	var resources []string
	want := map[string]string{}
	for i, row := range [][3]string{
		{"virtual_environment_cluster_firewall", `"id":"cluster-firewall"`, "ClusterFirewall cluster"},
		{"virtual_environment_firewall_rules", `"id":"rule-1","node_name":null,"vm_id":null`, ""},
		{"virtual_environment_firewall_rules", `"id":"rule-2","node_name":"pve1"`, "NodeFirewall pve1"},
		{"node_firewall", `"id":"pve2","node_name":"pve2"`, "NodeFirewall pve2"},
		{"virtual_environment_cluster_firewall_security_group", `"id":"web"`, "FirewallGroup web"},
		{"virtual_environment_firewall_ipset", `"id":"admins","cidr":[{"name":"192.0.2.1"}]`, "FirewallIpSet admins"},
		{"virtual_environment_firewall_ipset", `"id":"peers","node_name":"pve1","container_id":101`, ""},
		{"virtual_environment_firewall_alias", `"id":"office","cidr":"192.0.2.0/24"`, "FirewallAlias office"},
		{"virtual_environment_firewall_options", `"id":"options-1","node_name":"pve1","vm_id":100`, ""},
		{"sdn_zone_evpn", `"id":"routed"`, "SdnEvpnZone routed"},
		{"sdn_vnet", `"id":"labnet"`, "SdnVnet labnet"},
		{"sdn_subnet", `"id":"lab-2001:db8::-64","vnet":"labnet"`, "SdnSubnet labnet/2001:db8::/64"},
		{"sdn_controller_evpn", `"id":"evpn1"`, "SdnEvpnController evpn1"},
		{"sdn_fabric_openfabric", `"id":"mesh"`, "SdnOpenFabric mesh"},
		{"sdn_fabric_node_ospf", `"id":"ring/pve1"`, "SdnOspfFabricNode ring/pve1"},
		{"sdn_applier", `"id":"1"`, ""},
		{"storage_directory", `"id":"scratch"`, "DirectoryStorage scratch"},
		{"storage_zfspool", `"id":"tank"`, "ZfsStorage tank"},
		{"storage_pbs", `"id":"pbs"`, "PbsStorage pbs"},
		{"backup_job", `"id":"nightly"`, "BackupJob nightly"},
		{"replication", `"id":"100-0"`, "ReplicationJob 100-0"},
		{"acl", `"id":"/vms?ops@pve!ci?PVEVMUser"`, "Acl /vms:ops@pve!ci:PVEVMUser"},
		{"user_token", `"id":"ops@pve!ci"`, "ApiToken ops@pve!ci"},
		{"hagroup", `"id":"fast"`, "HaGroup fast"},
		{"harule", `"id":"apart"`, "HaRule apart"},
		{"cluster_options", `"id":"cluster"`, "ClusterOptions cluster"},
		{"node_config", `"node_name":"pve1"`, "NodeOptions pve1"},
		{"virtual_environment_dns", `"id":"pve1_dns","node_name":"pve1"`, "NodeDns pve1"},
		{"virtual_environment_time", `"id":"pve1_time","node_name":"pve1"`, "NodeTimeZone pve1"},
		{"virtual_environment_certificate", `"node_name":"pve1"`, "NodeCertificate pve1"},
		{"acme_certificate", `"node_name":"pve2"`, "AcmeCertificate pve2"},
		{"acme_account", `"name":"staging"`, "AcmeAccount staging"},
		{"acme_dns_plugin", `"plugin":"cf"`, "AcmeDnsPlugin cf"},
		{"hardware_mapping_pci", `"name":"gpu"`, "PciMapping gpu"},
		{"hardware_mapping_usb", `"name":"key"`, "UsbMapping key"},
		{"hardware_mapping_dir", `"name":"media"`, "DirectoryMapping media"},
		{"realm_ldap", `"id":"corp"`, "LdapRealm corp"},
		{"realm_openid", `"id":"sso"`, "OpenIdRealm sso"},
		{"realm_sync", `"id":"corp"`, ""},
		{"metrics_server", `"name":"otel","type":"opentelemetry"`, "OpenTelemetryMetricServer otel"},
		{"ceph_pool", `"id":"pve1/fast","name":"fast"`, "CephPool fast"},
		{"node_disk_zfs", `"node_name":"pve1","name":"tank"`, "ZfsPool pve1/tank"},
		{"apt_standard_repository", `"node":"pve1","handle":"ceph-reef-no-subscription"`, "NodeAptRepository pve1/ceph-no-subscription"},
		{"apt_repository", `"node":"pve1","uris":["https://enterprise.proxmox.com/debian/pve"],"components":["pve-enterprise"]`,
			"NodeAptRepository pve1/enterprise"},
		{"apt_repository", `"node":"pve1","uris":["http://deb.debian.org/debian"],"components":["main"]`, ""},
	} {
		name := fmt.Sprint("r", i)
		resources = append(resources, fmt.Sprintf(`{"mode":"managed","type":"proxmox_%s","name":%q,"values":{%s}}`, row[0], name, row[1]))
		if row[2] != "" {
			want[name] = row[2]
		}
	}
	got := adoptState(t, `{"format_version":"1.0","values":{"root_module":{"resources":[`+strings.Join(resources, ",")+`]}}}`)
	assert.Equal(t, want, got.listed(t))
	assert.Contains(t, got.stderr, "r1: it is imported with proxmox_virtual_environment_cluster_firewall.r0, as one ClusterFirewall")
	assert.NotContains(t, got.stderr, "no resource for it")
}

func TestBlocksBecomeResourcesOfTheirOwn(t *testing.T) {
	got := adoptState(t, `{"format_version":"1.0","values":{"root_module":{"resources":[
		{"mode":"managed","type":"aws_s3_bucket","name":"state","values":{"acl":"private","name":{"a":1}}},
		{"mode":"managed","type":"random_id","name":"suffix","values":{}},
		{"mode":"managed","type":"proxmox_virtual_environment_user","name":"ops",
			"values":{"id":"ops@pve","acl":[{"path":"/vms","role_id":"PVEVMUser"}]}},
		{"mode":"managed","type":"proxmox_virtual_environment_hosts","name":"hosts","values":{"node_name":"pve1","entry":[
			{"address":"127.0.0.1","hostnames":["localhost"]},{"address":"192.0.2.20","hostnames":["nas"]}]}}]}}}`)
	assert.Equal(t, map[string]string{
		"ops": "User ops@pve", "ops-PVEVMUser": "Acl /vms:ops@pve:PVEVMUser", "hosts-192-0-2-20": "NodeHostsEntry pve1/192.0.2.20",
	}, got.listed(t))
	assert.Contains(t, got.stderr, "skipped 2 of other providers")
	assert.Contains(t, got.stderr, "the password of User ops@pve, if set, cannot be read back")
}

func TestEveryTypeHasItsPlaceInTheOrder(t *testing.T) {
	for _, kind := range adoptedTypes() {
		assert.GreaterOrEqual(t, rank(kind), 0, kind)
	}
}

func TestUnusableFileGetsAMessageThatNamesTheCause(t *testing.T) {
	state := sample(t)
	for want, content := range map[string]string{
		"it is empty":              "\r\n",
		"truncated":                state[:len(state)/2],
		"not valid JSON at line 2": "{\n hunter2",
		"more text follows":        state + state,
		"not valid JSON at line 1": `resource "proxmox_lxc" "a" { password = "hunter2" }`,
		"encrypted by OpenTofu":    `{"lineage":"a","encrypted_data":"hunter2"}`,
		"only names the backend":   `{"version":3,"backend":{"type":"s3"}}`,
		"not version 4":            `{"version":3,"lineage":"a","modules":[]}`,
		"Pulumi stack":             `{"version":3,"deployment":{}}`,
		"a plan":                   `{"format_version":"1.2","planned_values":{}}`,
		"uncompressed JSON":        "PK\x03\x04",
		"with a byte order mark":   "{\x00}\x00",
		"not a Terraform state":    `["hunter2"]`,
		"found nothing to import":  `{"version":4,"resources":[]}`,
	} {
		got := adoptState(t, content)
		assert.Equal(t, 1, got.status, want)
		assert.Contains(t, got.stderr, want)
		assert.NotContains(t, got.stderr, "hunter2")
		assert.Empty(t, got.stdout)
	}
}

func TestStateOfTwoClustersIsNotMixedUpInSilence(t *testing.T) {
	const state = `{"version":4,"resources":[
		{"mode":"managed","type":"proxmox_vm","name":"a","provider":"provider[\"x/bpg/proxmox\"]","instances":[{"attributes":{"id":100}}]},
		{"mode":"managed","type":"proxmox_vm","name":"b","provider":"provider[\"x/bpg/proxmox\"].lab","instances":[{"attributes":{"id":100}}]}]}`
	got := adoptState(t, state)
	assert.Contains(t, got.stderr, "proxmox_vm.b: it is imported with proxmox_vm.a")
	assert.Contains(t, got.stderr, "uses the providers default, lab")
	assert.Equal(t, map[string]string{"b": "VirtualMachine 100"}, adoptState(t, state, "--provider", "lab").listed(t))
	assert.Contains(t, adoptState(t, state, "--provider", "prod").stderr, "the state has: default, lab")
}

func FuzzState(f *testing.F) {
	f.Add(sample(f))
	f.Add("\xff\xfe{\x00")
	f.Fuzz(func(t *testing.T, state string) {
		if got := adoptState(t, state); got.status == 0 {
			assert.NotEmpty(t, got.listed(t))
		} else {
			assert.Empty(t, got.stdout)
		}
	})
}

func TestNamesAreAlwaysUniqueIdentifiers(t *testing.T) {
	names := rapid.SliceOf(rapid.StringMatching(`[aA2é語_. -]{0,3}(-vm)?`))
	for seed := range 200 {
		var resources []resource
		for _, name := range names.Example(seed) {
			resources = append(resources, resource{name: name, qualifier: "vm"})
		}
		seen := map[string]bool{}
		for _, name := range uniqueNames(resources) {
			variable := strings.ToLower(identifier(name))
			require.Regexp(t, `^[a-z]\w*$`, variable)
			require.False(t, seen[variable] || name == "", name)
			seen[variable] = true
		}
	}
}

func TestOutReplacesAnImportFileButNeverAState(t *testing.T) {
	dir := t.TempDir()
	state, out := filepath.Join(dir, "terraform.tfstate"), filepath.Join(dir, "import.json")
	require.NoError(t, os.WriteFile(state, []byte(sample(t)), 0o600))
	for range 2 {
		require.Zero(t, adopt(t, nil, "", "--state", state, "--out", out).status)
	}
	written, err := os.ReadFile(out)
	require.NoError(t, err)
	assert.Equal(t, adoptState(t, sample(t)).stdout, string(written))

	assert.Contains(t, adopt(t, nil, "", "--state", state, "--out", state).stderr, "was not written by this command")
	kept, err := os.ReadFile(state)
	require.NoError(t, err)
	assert.Equal(t, sample(t), string(kept))
}

func TestMistakenFlagsShowTheUsage(t *testing.T) {
	for _, args := range [][]string{
		{"a.tfstate"}, {"--state", "a", "--tag", "b"}, {"--tag", ""}, {"--state", ""}, {"--provider", "a"}, {"--nod"},
	} {
		got := adopt(t, nil, "", args...)
		assert.Equal(t, 2, got.status, args)
		assert.Contains(t, got.stderr, "Usage:")
	}
	assert.Equal(t, outcome{stdout: usage}, adopt(t, nil, "", "--help"))
}

func TestLiveClusterIsFilteredAndOnlyRead(t *testing.T) {
	sim := pvesim.Test(t, pvesim.Options{})
	sim.Do(t, http.MethodPost, "/pools", pvesim.Params{"poolid": "dev"})
	sim.Do(t, http.MethodPost, "/nodes/pve1/qemu", pvesim.Params{"vmid": 100, "name": "web", "tags": "prod;web"})
	sim.Do(t, http.MethodPost, "/nodes/pve2/qemu", pvesim.Params{"vmid": 101, "name": "web", "tags": "web", "pool": "dev"})
	sim.Do(t, http.MethodPost, "/nodes/pve2/qemu", pvesim.Params{"vmid": 102})
	sim.Do(t, http.MethodPost, "/nodes/pve3/qemu", pvesim.Params{"vmid": 103})
	sim.StoreFile(t, "pve1", "local:vztmpl/debian.tar.zst", []byte("template"))
	sim.Do(t, http.MethodPost, "/nodes/pve1/lxc", pvesim.Params{
		"vmid": 104, "hostname": "db", "ostemplate": "local:vztmpl/debian.tar.zst", "rootfs": "local-lvm:1",
	})
	sim.SetNodeDown("pve3", true)
	live := func(args ...string) outcome { return adopt(t, sim.Env(), "", args...) }

	all := live()
	assert.Equal(t, map[string]string{
		"web-100": "VirtualMachine 100", "web-101": "VirtualMachine 101", "vm-102": "VirtualMachine 102",
		"db": "Container 104", "ubuntu-template": "VirtualMachine 9000",
	}, all.listed(t))
	assert.Contains(t, all.stderr, "skipped VM 103: its node pve3 is offline")
	assert.Equal(t, map[string]string{"web": "VirtualMachine 100"}, live("--tag", "WEB", "--tag", "prod").listed(t))
	assert.Equal(t, map[string]string{"web": "VirtualMachine 101"}, live("--pool", "dev").listed(t))
	assert.Len(t, live("--node", "pve2,pve3").listed(t), 2)
	assert.Contains(t, live("--node", "pve1,pve9").stderr, `node "pve9" does not exist`)
	assert.Contains(t, live("--tag", "wbe").stderr, "tags in use: prod, template, web")
	for _, request := range sim.Requests() {
		assert.Equal(t, http.MethodGet, request.Method)
	}
}
