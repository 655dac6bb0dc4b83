package qemu

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/qemuconf"
)

type publishedPath struct {
	Path     string
	Children []publishedPath
	Info     map[string]struct {
		Parameters struct{ Properties map[string]publishedSpec }
	}
}

type publishedSpec struct {
	Enum   []string
	Format json.RawMessage
}

func publishedConfig(paths []publishedPath) map[string]publishedSpec {
	for _, entry := range paths {
		if entry.Path == vmPath+"/config" {
			return entry.Info["PUT"].Parameters.Properties
		}
		if found := publishedConfig(entry.Children); found != nil {
			return found
		}
	}
	return nil
}

func assertMatchesPublished(t *testing.T, name string, published publishedSpec, spec params.Spec) {
	t.Helper()
	if published.Enum != nil {
		assert.Contains(t, spec.Problem(name, "?"), "'"+strings.Join(published.Enum, ", ")+"'", name)
	}
	var options map[string]publishedSpec
	if json.Unmarshal(published.Format, &options) != nil {
		return
	}
	assert.ElementsMatch(t, slices.Collect(maps.Keys(options)), slices.Collect(maps.Keys(spec.Keys())), name)
	for option, inner := range options {
		assertMatchesPublished(t, name+"."+option, inner, spec.Keys()[option])
	}
}

func TestConfigKeysOptionsAndEnumsAreThosePublished(t *testing.T) {
	dir := os.Getenv("PROXMOX_API_DIR")
	if dir == "" {
		t.Skip("set PROXMOX_API_DIR to the directory that holds Proxmox's API schemas")
	}
	for _, version := range []core.Version{{Major: 8, Minor: 4}, {Major: 9, Minor: 1}} {
		t.Run(version.String(), func(t *testing.T) {
			t.Parallel()
			data, err := os.ReadFile(filepath.Join(dir, "schema-"+version.String()+".json"))
			require.NoError(t, err)
			var paths []publishedPath
			require.NoError(t, json.Unmarshal(data, &paths))
			published := publishedConfig(paths)
			specs := configSpecs(version).With(updateControls, params.Each("node vmid", text))

			for name, spec := range published {
				name = strings.Replace(name, "[n]", "0", 1)
				if _, known := specs[name]; assert.True(t, known, "%s is missing", name) {
					assertMatchesPublished(t, name, spec, specs[name])
				}
			}
			for name := range specs {
				_, plain := published[name]
				_, numbered := published[qemuconf.Family(name)+"[n]"]
				assert.True(t, plain || numbered, "%s is not published", name)
			}
		})
	}
}
