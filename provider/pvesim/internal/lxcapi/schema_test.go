package lxcapi

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
)

type publishedPath struct {
	Path     string
	Children []publishedPath
	Info     map[string]struct{ Parameters json.RawMessage }
}

func TestCreateTakesExactlyThePublishedKeys(t *testing.T) {
	dir := os.Getenv("PROXMOX_API_DIR")
	if dir == "" {
		t.Skip("PROXMOX_API_DIR does not name a folder with the published schemas")
	}
	for _, version := range []core.Version{{Major: 8, Minor: 4}, {Major: 9, Minor: 1}} {
		text, err := os.ReadFile(filepath.Join(dir, "schema-"+version.String()+".json"))
		require.NoError(t, err)
		var at publishedPath
		require.NoError(t, json.Unmarshal(text, &at.Children))
		for _, path := range []string{"/nodes", "/nodes/{node}", base} {
			at = at.Children[slices.IndexFunc(at.Children, func(child publishedPath) bool { return child.Path == path })]
		}
		var published struct {
			Properties map[string]struct{ Format any }
		}
		require.NoError(t, json.Unmarshal(at.Info["POST"].Parameters, &published))
		delete(published.Properties, "node")

		simulated, families := keysOf(version).With(createParams(version)), map[string]bool{}
		for key := range simulated {
			families[family(key)] = true
		}
		assert.Len(t, families, len(published.Properties), version)
		for name, property := range published.Properties {
			spec, known := simulated[strings.Replace(name, "[n]", "0", 1)]
			options, _ := property.Format.(map[string]any)
			assert.True(t, known, "%s on %s", name, version)
			assert.Equal(t, sortedKeys(options), sortedKeys(spec.Keys()), "%s on %s", name, version)
		}
	}
}
