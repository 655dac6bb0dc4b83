package compat

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/internal/example"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
	"github.com/proxmox-native/pulumi-proxmox-native/tests/engine"
)

const (
	programFile = "program.yaml"
	exportFile  = "stack.json"
	clusterFile = "cluster.json"
	outputsFile = "outputs.json"

	// Names of resources that the recorder treats specially.
	unfinished = "unfinished"
	imported   = "imported"

	// passphrase unlocks the secrets of every fixture, and so can never change.
	passphrase = "compatibility"
)

func TestStacksOfEarlierVersionsRefreshAndPreviewClean(t *testing.T) {
	t.Parallel()
	for _, dir := range glob(t, "testdata/v*/*") {
		t.Run(filepath.Base(filepath.Dir(dir))+"/"+filepath.Base(dir), func(t *testing.T) {
			t.Parallel()
			sim, stack := restore(t, dir)
			recorded := stack.Resources()
			want := map[string][]string{}
			if _, exists := recorded[unfinished]; exists {
				want[unfinished] = []string{"update"}
			}

			assert.Equal(t, want, stack.Preview().Steps, "before a refresh")
			refreshed := stack.Refresh().Changes
			assert.LessOrEqual(t, refreshed["update"], len(want), "drift")
			assert.Zero(t, refreshed["delete"])
			assert.Equal(t, want, stack.Preview().Steps, "after a refresh")
			assert.Empty(t, changesTo(t, sim))
			for name, r := range stack.Resources() {
				if strings.HasPrefix(string(r.Type), "proxmox:") {
					assert.NotEmpty(t, r.Outputs["__cluster"], "%s has not learned its cluster", name)
				}
			}

			if len(want) > 0 {
				assert.Equal(t, want, stack.Up().Steps)
				guest := "/nodes/pve1/qemu/" + string(recorded[unfinished].ID)
				assert.Equal(t, "running", sim.Get(t, guest+"/status/current", nil)["status"])
				for _, write := range changesTo(t, sim) {
					assert.True(t, strings.HasPrefix(write.Path, guest+"/"), "%v", write)
				}
				assert.Empty(t, stack.Preview().Steps, "once the failed resource is finished")
			}
			// The simulator's DHCP gives out addresses in the order in which guests are asked for them.
			lease := regexp.MustCompile(`"127\.1\.0\.\d+"`)
			assert.Equal(t, lease.ReplaceAllString(readText(t, dir, outputsFile), "lease"),
				lease.ReplaceAllString(asJSON(t, stack.Outputs()), "lease"))
		})
	}
}

// changesTo leaves out the POSTs with which a GuestFile is read.
func changesTo(t *testing.T, sim *pvesim.Sim) []call {
	return slices.DeleteFunc(writesTo(t, sim), func(c call) bool { return strings.HasSuffix(c.Path, "/agent/exec") })
}

func restore(t *testing.T, dir string) (*pvesim.Sim, *engine.Stack) {
	sim := readJSON[cluster](t, dir, clusterFile).restore(t)
	stack := newStack(t, sim, readText(t, dir, programFile))
	export, err := filepath.Abs(filepath.Join(dir, exportFile))
	require.NoError(t, err)
	stack.Pulumi("stack", "import", "--file", export)
	// A snapshot is known by its time, which no call can set.
	for _, r := range stack.Resources() {
		if r.Type == "proxmox:index:Snapshot" {
			taken, err := time.Parse(time.RFC3339, r.Outputs["createdAt"].(string))
			require.NoError(t, err)
			sim.SetSnapshotTime(t, int(r.Outputs["vmId"].(float64)), r.Outputs["name"].(string), taken)
		}
	}
	return sim, stack
}

func TestFixturesOfThisVersionCoverTheProvider(t *testing.T) {
	t.Parallel()
	const advice = "give it a file in examples/resources, and run `make compat-fixture`"
	schema := currentSchema(t)
	var types []string
	var hasSecret, hasImport, hasFailure bool
	for _, dir := range glob(t, "testdata/v"+schema.Version+"/*") {
		for _, r := range readJSON[struct{ Deployment apitype.DeploymentV3 }](t, dir, exportFile).Deployment.Resources {
			types = append(types, string(r.Type))
			if strings.HasPrefix(string(r.Type), "proxmox:") {
				hasSecret = hasSecret || strings.Contains(asJSON(t, r.Inputs), `"ciphertext"`)
				hasImport = hasImport || r.URN.Name() == imported
				hasFailure = hasFailure || r.Outputs["__unfinished"] != nil
			}
		}
	}
	require.NotEmpty(t, schema.Resources)
	for token := range schema.Resources {
		assert.Contains(t, types, token, advice)
	}
	assert.True(t, hasSecret, "no fixture has a secret")
	assert.True(t, hasImport, "no fixture has an imported guest")
	assert.True(t, hasFailure, "no fixture has a partly failed resource")
}

func newStack(t *testing.T, sim *pvesim.Sim, program string) *engine.Stack {
	env := engine.WithSSH(t, sim)
	env["PULUMI_CONFIG_PASSPHRASE"] = passphrase
	stack := engine.YAML(t, env, program)
	files, err := example.Files()
	require.NoError(t, err)
	for name, text := range files {
		require.NoError(t, os.WriteFile(filepath.Join(stack.Sandbox.Dir(), name), []byte(text), 0o600))
	}
	return stack
}

type schema struct {
	Version   string
	Resources map[string]struct{}
}

func currentSchema(t *testing.T) schema { return readJSON[schema](t, engine.Root(), "schema.json") }

func glob(t *testing.T, pattern string) []string {
	paths, err := filepath.Glob(pattern)
	require.NoError(t, err)
	require.NotEmpty(t, paths, "nothing matches %s: run `make compat-fixture`", pattern)
	return paths
}

func readText(t *testing.T, path ...string) string {
	text, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(text)
}

func readJSON[T any](t *testing.T, path ...string) (value T) {
	require.NoError(t, json.Unmarshal([]byte(readText(t, path...)), &value))
	return value
}
