package tests

import (
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/internal/sshdtest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
	"github.com/proxmox-native/pulumi-proxmox-native/tests/engine"
)

const (
	exampleKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIBERERERERERERERERERERERERERERERERERERERERER ops@laptop"
	// The simulator fetches only loopback URLs, and makes up what any other would give.
	exampleImageURL    = "https://images.invalid/noble-server-cloudimg-amd64.img"
	exampleTemplateURL = "https://images.invalid/debian-12-standard_12.12-1_amd64.tar.zst"
)

// One stack visits the versions in turn, as a second would cost another start and another compilation.
var bothVersions = []pvesim.Version{pvesim.V8, pvesim.V9}

var roleCommand = regexp.MustCompile(`(?m)^pveum role (?:add|modify) (\w+) (?:--append 1 )?--privs "([^"]+)"(?: +# Proxmox VE (\d) only)?$`)

// readmeRole returns the privileges that the pveum lines in an example's README give a role.
func readmeRole(t *testing.T, example, role string, version pvesim.Version) []string {
	t.Helper()
	readme, err := os.ReadFile(filepath.Join(engine.Root(), "examples", example, "README.md"))
	require.NoError(t, err)
	var privileges []string
	for _, command := range roleCommand.FindAllStringSubmatch(strings.ReplaceAll(string(readme), "\\\n", ""), -1) {
		if command[1] == role && strings.HasPrefix(string(version), command[3]) {
			privileges = append(privileges, strings.Fields(command[2])...)
		}
	}
	require.NotEmpty(t, privileges, "the README of %s has no role %s", example, role)
	return privileges
}

// useReadmeRole points the stack at the simulator, with a token that holds that role alone.
func useReadmeRole(t *testing.T, stack *engine.Stack, sim *pvesim.Sim, example, role string) {
	t.Helper()
	t.Logf("on Proxmox VE %s", sim.Version())
	maps.Copy(stack.Sandbox.Env, sim.Env())
	stack.Sandbox.Env["PROXMOX_VE_API_TOKEN"] = sim.NewToken(t, pvesim.Grants{"/": readmeRole(t, example, role, sim.Version())})
}

// exported returns the stack's outputs from its state, with secrets encrypted.
func exported(t *testing.T, stack *engine.Stack) map[string]any {
	t.Helper()
	resources, err := stack.Sandbox.Resources()
	require.NoError(t, err)
	for _, r := range resources {
		if r.Type == resource.RootStackType {
			return r.Outputs
		}
	}
	return nil
}

// everythingOn lists, in order, all that an example could leave behind.
func everythingOn(t *testing.T, sim *pvesim.Sim) []string {
	t.Helper()
	var all []string
	collect := func(path string, fields ...string) {
		for _, row := range sim.List(t, path, nil) {
			entry := path
			for _, field := range fields {
				entry += " " + strings.Join(slices.Sorted(strings.SplitSeq(row[field], ",")), ",")
			}
			all = append(all, entry)
		}
	}
	collect("/cluster/resources", "id")
	collect("/storage", "storage", "content")
	collect("/cluster/ha/resources", "sid")
	if sim.Version() == pvesim.V8 {
		collect("/cluster/ha/groups", "group")
	} else {
		collect("/cluster/ha/rules", "rule")
	}
	collect("/access/users", "userid")
	collect("/access/roles", "roleid")
	collect("/access/acl", "path", "ugid", "roleid")
	for _, node := range sim.Nodes() {
		collect("/nodes/"+node+"/network", "iface")
		for _, storage := range sim.List(t, "/nodes/"+node+"/storage", nil) {
			collect("/nodes/"+node+"/storage/"+storage["storage"]+"/content", "volid")
		}
	}
	slices.Sort(all)
	return all
}

// warningsIn leaves out the engine's remark on where it found a language host.
func warningsIn(output string) []string {
	hostOnPath := regexp.MustCompile(`using pulumi-language-(yaml|python) from \$PATH`)
	return slices.DeleteFunc(regexp.MustCompile(`warning: .*`).FindAllString(output, -1), hostOnPath.MatchString)
}

// settleAndDestroy checks that a refresh and a preview find nothing to do, and that destroy leaves the cluster as it was.
func settleAndDestroy(t *testing.T, stack *engine.Stack, sim *pvesim.Sim, before []string) {
	t.Helper()
	assertSettled(t, stack, sim)
	assert.Empty(t, warningsIn(stack.Destroy().Text))
	assert.Equal(t, before, everythingOn(t, sim))
}

func assertSettled(t *testing.T, stack *engine.Stack, sim *pvesim.Sim) {
	t.Helper()
	sim.ClearRequests()
	refresh, preview := stack.Refresh(), stack.Preview()
	assert.Empty(t, refresh.Changes)
	assert.Empty(t, preview.Changes)
	assert.Empty(t, warningsIn(refresh.Text+preview.Text))
	assert.Empty(t, slices.DeleteFunc(writesTo(sim), func(write string) bool {
		// A GuestFile is read with a POST.
		return strings.Contains(write, "/access/ticket") || strings.Contains(write, "/agent/exec")
	}))
}

// guestSSHD stands in for the SSH server of the guest at a loopback address. Port 0 is any free one.
func guestSSHD(t *testing.T, address string, port int) *sshdtest.Server {
	t.Helper()
	return sshdtest.Start(t, sshdtest.Options{Listen: netip.AddrPortFrom(netip.MustParseAddr(address), uint16(port))})
}

func TestEveryExampleIsInTheIndex(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(engine.Root(), "examples")
	index, err := os.ReadFile(filepath.Join(dir, "README.md"))
	require.NoError(t, err)
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, entry := range entries {
		if entry.IsDir() {
			assert.Contains(t, string(index), "| ["+entry.Name()+"]("+entry.Name()+") |")
			assert.FileExists(t, filepath.Join(dir, entry.Name(), "README.md"))
		}
	}
}
