package tests

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
	"github.com/proxmox-native/pulumi-proxmox-native/tests/engine"
)

func TestBootstrapExampleMakesTheTokenThatASecondStackDeploysWith(t *testing.T) {
	t.Parallel()
	access := engine.Example(t, nil, "bootstrap/access")
	deploy := engine.Example(t, map[string]string{"PULUMI_BACKEND_URL": access.Sandbox.Env["PULUMI_BACKEND_URL"]}, "bootstrap/deploy")
	for _, version := range bothVersions {
		sim := pvesim.Test(t, pvesim.Options{Version: version})
		useReadmeRole(t, access, sim, "bootstrap", "Bootstrap")
		bare := everythingOn(t, sim)

		output := access.Preview().Text + access.Up().Text
		role := slices.Collect(maps.Keys(sim.Get(t, "/access/roles/Deploy", nil)))
		assert.ElementsMatch(t, readmeRole(t, "bootstrap", "Deploy", version), role)
		// The secret has to survive this refresh for the second stack to get it.
		assertSettled(t, access, sim)

		bootstrapped := everythingOn(t, sim)
		deploy.Sandbox.Env["PROXMOX_VE_TLS_FINGERPRINT"] = sim.TLSFingerprint()
		deploy.SetConfig(map[string]any{"bootstrapStack": "organization/bootstrap/dev", "endpoint": sim.Endpoint()})
		sim.ClearRequests()
		output += deploy.Up().Text

		assert.Regexp(t, `address: "127\.`, output)
		assert.Len(t, guestIDs(t, sim), 2)
		for _, request := range sim.Requests() {
			require.Equal(t, "deploy@pve!pulumi", request.User, request)
		}
		assert.Empty(t, warningsIn(output))
		assert.NotContains(t, output+access.Stored(), secretOf(access.Outputs()["apiToken"].(string)))
		settleAndDestroy(t, deploy, sim, bootstrapped)
		access.Destroy()
		assert.Equal(t, bare, everythingOn(t, sim))
	}
}

func TestGoldenTemplateExampleGivesItsCloneTheAgent(t *testing.T) {
	t.Parallel()
	stack := engine.Example(t, nil, "golden-template")
	stack.SetConfig(map[string]any{"node": "pve", "imageUrl": exampleImageURL, "sshKeys": []string{exampleKey}})
	for _, version := range bothVersions {
		sim := pvesim.Test(t, pvesim.Options{Version: version, Preset: pvesim.PresetStock})
		useReadmeRole(t, stack, sim, "golden-template", "GoldenTemplate")
		before := everythingOn(t, sim)

		assert.Empty(t, warningsIn(stack.Preview().Text+stack.Up().Text))

		outputs := exported(t, stack)
		templateID := int(outputs["templateId"].(float64))
		template := sim.Get(t, fmt.Sprintf("/nodes/pve/qemu/%d/config", templateID), nil)
		assert.Subset(t, template, map[string]string{"name": "ubuntu-template", "template": "1", "serial0": "socket"})
		assert.True(t, strings.HasPrefix(template["scsi0"], "local-lvm:base-"), template["scsi0"])
		assert.Zero(t, sim.VMBoots(t, templateID))

		seen := sim.VMCloudInit(t, int(stack.Resources()["first-clone"].Outputs["vmId"].(float64)))
		assert.Contains(t, seen.VendorData, "packages: [qemu-guest-agent]")
		for _, setting := range []string{"first-clone", "ops", exampleKey} {
			assert.Contains(t, seen.UserData, setting)
		}
		assert.Regexp(t, `^127\.`, outputs["cloneAddress"])
		settleAndDestroy(t, stack, sim, before)
	}
}
