package providertest

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

type apiNode struct {
	Path     string
	Children []apiNode
	Info     map[string]struct {
		Parameters struct{ Properties map[string]apiProperty }
	}
}

type apiProperty struct {
	Format   json.RawMessage
	Typetext string
	Enum     []any
}

var optionInTypetext = regexp.MustCompile(`(?:^|[\[,])([a-z][\w-]*)=`)

// RequireCoverage compares a table with the parameters of PUT path in the published 9.1 schema, or of "POST path".
// Further tables are those of other types on the same path.
// Each key, and each key/option, must be mapped or be in leftOut with its reason; there * stands
// for any key. A slot family is written with its slot 0.
func RequireCoverage(t *testing.T, path string, table *settings.Table, leftOut map[string]string, others ...*settings.Table) {
	t.Helper()
	published := publishedSettings(t, path)
	mapped := map[string]bool{}
	places := table.Settings()
	for _, other := range others {
		places = append(places, other.Settings()...)
	}
	for _, m := range places {
		name := m.Name()
		// A reason also excuses an input that has only some of the published values.
		if m.Enum() != nil && leftOut[name] != "" {
			assert.Subset(t, published[name].Enum, m.Enum(), "the values of %s", name)
			continue
		}
		mapped[m.Key], mapped[name] = true, true
		if m.Enum() != nil && published[name].Enum != nil {
			assert.ElementsMatch(t, published[name].Enum, m.Enum(), "the values of %s", name)
		}
	}
	unused := maps.Clone(leftOut)
	for _, name := range slices.Sorted(maps.Keys(published)) {
		key, option, _ := strings.Cut(name, "/")
		excuse := slices.IndexFunc([]string{name, key, "*/" + option}, func(entry string) bool { return leftOut[entry] != "" })
		if excuse < 0 {
			assert.True(t, mapped[name], "%s has neither an input nor a reason to lack one", name)
		} else if !mapped[name] {
			delete(unused, []string{name, key, "*/" + option}[excuse])
		}
	}
	assert.Empty(t, unused, "these reasons explain nothing")
}

func publishedSettings(t *testing.T, path string) map[string]apiProperty {
	t.Helper()
	dir := os.Getenv("PROXMOX_API_DIR")
	if dir == "" {
		t.Skip("set PROXMOX_API_DIR to a directory with Proxmox's schema-9.1.json")
	}
	text, err := os.ReadFile(filepath.Join(dir, "schema-9.1.json")) //nolint:gosec // the tester's own setting
	require.NoError(t, err)
	method := "PUT"
	if rest, isPost := strings.CutPrefix(path, "POST "); isPost {
		method, path = "POST", rest
	}
	var nodes []apiNode
	require.NoError(t, json.Unmarshal(text, &nodes))
	for len(nodes) > 0 && nodes[0].Path != path {
		nodes = append(nodes[1:], nodes[0].Children...)
	}
	require.NotEmpty(t, nodes, "the schema has no %s", path)

	published := map[string]apiProperty{}
	for name, property := range nodes[0].Info[method].Parameters.Properties {
		key := strings.Replace(name, "[n]", "0", 1)
		published[key] = property
		// A named format is spelt out only in the type's text.
		var options map[string]apiProperty
		if json.Unmarshal(property.Format, &options) != nil {
			options = map[string]apiProperty{}
			for _, match := range optionInTypetext.FindAllStringSubmatch(property.Typetext, -1) {
				options[match[1]] = apiProperty{}
			}
		}
		for option, described := range options {
			published[key+"/"+option] = described
		}
	}
	return published
}
