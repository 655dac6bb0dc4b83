package tests

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
	"github.com/proxmox-native/pulumi-proxmox-native/tests/engine"
	"github.com/proxmox-native/pulumi-proxmox-native/tests/internal/sandbox"
)

func TestAutomationExampleCreatesAndDestroysAnEnvironment(t *testing.T) {
	t.Parallel()
	project := engine.Example(t, nil, "automation")
	program := filepath.Join(t.TempDir(), "automation")
	run(t, engine.Root(), "go", "build", "-ldflags=-s -w", "-o", program, "./examples/automation")
	try := func(args ...string) (sandbox.Output, error) {
		return project.Sandbox.Run(t.Context(), append([]string{program}, args...)...)
	}
	must := func(args ...string) string {
		output, err := try(args...)
		require.NoError(t, err)
		t.Log(output.Text)
		assert.Empty(t, warningsIn(output.Text))
		return output.Text
	}
	configFile := filepath.Join(project.Sandbox.Dir(), "Pulumi.review-42.yaml")

	for _, version := range bothVersions {
		sim := pvesim.Test(t, pvesim.Options{Version: version})
		useReadmeRole(t, project, sim, "automation", "Environments")
		token := project.Sandbox.Env["PROXMOX_VE_API_TOKEN"]
		before := everythingOn(t, sim)

		output := must("up", "review-42")

		assert.Regexp(t, `app *: "127\.`, output)
		assertEnvironmentDeployed(t, sim)
		config, err := os.ReadFile(configFile)
		require.NoError(t, err)
		password := strings.TrimSpace(project.Pulumi("config", "get", "password", "--stack", "review-42"))
		for _, secret := range []string{password, secretOf(token)} {
			assert.NotContains(t, output+string(config)+project.Stored(), secret)
		}

		// From here on, the stack's config is the only way to the cluster.
		delete(project.Sandbox.Env, "PROXMOX_VE_ENDPOINT")
		delete(project.Sandbox.Env, "PROXMOX_VE_API_TOKEN")
		sim.ClearRequests()
		assert.Regexp(t, `Resources:\s+4 unchanged`, must("up", "review-42"), "up refreshes first")
		assert.Empty(t, writesTo(sim))

		must("destroy", "review-42")
		assert.Equal(t, before, everythingOn(t, sim))
		assert.NoFileExists(t, configFile)
	}

	_, err := try("destroy", "review-42")
	assert.ErrorContains(t, err, "there is no environment named review-42")
	_, err = try("up", "../other")
	assert.ErrorContains(t, err, "cannot name an environment")
}

func assertEnvironmentDeployed(t *testing.T, sim *pvesim.Sim) {
	t.Helper()
	var names []string
	for _, guest := range sim.List(t, "/cluster/resources", pvesim.Params{"type": "vm"}) {
		if guest["pool"] == "env-review-42" {
			config := sim.Get(t, fmt.Sprintf("/nodes/%s/qemu/%s/config", guest["node"], guest["vmid"]), nil)
			assert.NotEmpty(t, config["cipassword"])
			names = append(names, config["name"])
		}
	}
	assert.ElementsMatch(t, []string{"review-42-app", "review-42-db"}, names)
}
