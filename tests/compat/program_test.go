package compat

import (
	"cmp"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/proxmox-native/pulumi-proxmox-native/internal/example"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
	"github.com/proxmox-native/pulumi-proxmox-native/tests/engine"
)

type program struct {
	Variables map[string]any              `yaml:"variables,omitempty"`
	Resources map[string]example.Resource `yaml:"resources"`
	Outputs   map[string]any              `yaml:"outputs"`
}

// programOn merges the examples into a version's program in testdata/programs, which has what they do not show.
// Each example is recorded once: on 9.1, unless only 8.4 has its resource.
func programOn(t *testing.T, version pvesim.Version) string {
	var merged program
	require.NoError(t, yaml.Unmarshal([]byte(readText(t, "testdata/programs/pve-"+string(version)+".yaml")), &merged))
	examples, err := example.Load(engine.Root())
	require.NoError(t, err)
	for _, e := range examples {
		if cmp.Or(e.Only, string(pvesim.V9)) != string(version) {
			continue
		}
		maps.Copy(merged.Outputs, e.Outputs)
		for _, resource := range e.Resources {
			if resource.TypeName() == "AcmeAccount" {
				resource.Options = map[string]any{"provider": "${root}"}
			}
			if other, taken := merged.Resources[resource.Name]; taken {
				other.Name = resource.Name
				require.Equal(t, other, resource, "%s.yaml shares this name with a different resource; rename one of them", e.Type)
			}
			merged.Resources[resource.Name] = resource
		}
	}
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	require.NoError(t, encoder.Encode(merged))
	return text.String()
}

func TestFixturesOfThisVersionHaveTheCurrentExamples(t *testing.T) {
	t.Parallel()
	version := "v" + currentSchema(t).Version
	for _, release := range []pvesim.Version{pvesim.V8, pvesim.V9} {
		current := programOn(t, release)
		if !isReleased(t, version) {
			require.Equal(t, current, readText(t, "testdata", version, "pve-"+string(release), programFile), "run `make compat-fixture`")
		}
	}
}
