package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const sample = `{
  "name": "proxmox", "version": "1.2.3",
  "resources": {"proxmox:index:Box": {
    "description": "A box.",
    "inputProperties": {
      "node": {"type": "string", "description": "Where it runs:\na | b."},
      "disks": {"type": "object", "additionalProperties": {"$ref": "#/types/proxmox:index:Disk"}},
      "memory": {"type": "integer"}},
    "requiredInputs": ["node"],
    "properties": {"usage": {"$ref": "#/types/proxmox:index:Usage"}, "vmId": {"type": "number"}},
    "required": ["vmId"]}},
  "types": {
    "proxmox:index:Disk": {"type": "object", "required": ["size"],
      "properties": {"size": {"type": "string"}, "cache": {"$ref": "#/types/proxmox:index:Cache"}}},
    "proxmox:index:Usage": {"type": "object", "required": ["used"], "properties": {"used": {"type": "number"}}},
    "proxmox:index:Cache": {"type": "string", "enum": [{"value": "none"}, {"value": "unsafe"}]}}
}`

// sampleWith returns the sample schema with each old text replaced by the new one after it.
func sampleWith(t *testing.T, oldNew ...string) schema.PackageSpec {
	t.Helper()
	text := sample
	for i := 0; i < len(oldNew); i += 2 {
		require.Contains(t, text, oldNew[i])
		text = strings.ReplaceAll(text, oldNew[i], oldNew[i+1])
	}
	var spec schema.PackageSpec
	require.NoError(t, json.Unmarshal([]byte(text), &spec))
	return spec
}

func TestCompatibilityCheckTellsBreaksFromAdditions(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "released.txt")
	require.NoError(t, os.WriteFile(path, surfaceOf(sampleWith(t)).text(), 0o644))
	released, err := readSurface(path)
	require.NoError(t, err)

	const newField = `"extra": {"type": "string"}, `
	for name, c := range map[string]struct {
		edits []string
		want  string
	}{
		"no change":            {},
		"new optional input":   {edits: []string{`"memory":`, newField + `"memory":`}},
		"new enum value":       {edits: []string{`{"value": "none"}`, `{"value": "none"}, {"value": "direct"}`}},
		"input made optional":  {edits: []string{`["node"]`, `[]`}},
		"new required output":  {edits: []string{`"used":`, newField + `"used":`, `["used"]`, `["used", "extra"]`}},
		"renamed resource":     {[]string{"index:Box", "index:Crate"}, "Box.in is gone"},
		"renamed input":        {[]string{`"memory"`, `"ram"`}, "Box.in.memory is gone"},
		"retyped input":        {[]string{`"integer"`, `"string"`}, "Box.in.memory was integer and is now string"},
		"map turned to a list": {[]string{`"additionalProperties"`, `"items"`}, "Box.in.disks was map<Disk> and is now Disk[]"},
		"input made required":  {[]string{`["node"]`, `["node", "memory"]`}, "Box.in.memory was integer and is now integer!"},
		"output made optional": {[]string{`["vmId"]`, `[]`}, "Box.out.vmId was number! and is now number"},
		"dropped enum value":   {[]string{`, {"value": "unsafe"}`, ``}, "Cache=unsafe is gone"},
		"new required input": {
			[]string{`"memory":`, newField + `"memory":`, `["node"]`, `["node", "extra"]`},
			"Box.in.extra is a new required input",
		},
		"new required nested input": {
			[]string{`"cache":`, newField + `"cache":`, `["size"]`, `["size", "extra"]`},
			"Disk.extra is a new required input",
		},
	} {
		breaks := surfaceOf(sampleWith(t, c.edits...)).breaks(released)
		if c.want == "" {
			assert.Empty(t, breaks, name)
		} else {
			assert.Contains(t, breaks, c.want, name)
		}
	}
}

func TestReferenceKeepsEachFieldOnOneRow(t *testing.T) {
	t.Parallel()
	page := string(renderReference(sampleWith(t)))
	assert.Contains(t, page, "| `node` | string, required | Where it runs: a \\| b. |\n")
	assert.Contains(t, page, "| `disks` | map\\<[Disk](#disk)> |")
	assert.Contains(t, page, "### Disk\n")
}

func TestCheckFindsEditedAndLeftoverFilesAndWriteMendsThem(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	files, err := render(sampleWith(t), nil, []byte("licence"))
	require.NoError(t, err)
	require.ErrorContains(t, files.check(root), "schema.json")
	require.NoError(t, files.write(root))

	again, err := render(sampleWith(t), nil, []byte("licence"))
	require.NoError(t, err)
	require.NoError(t, again.check(root), "a second run must give the same bytes")

	installed := filepath.Join(root, "sdk/nodejs/node_modules/semver.js")
	require.NoError(t, os.MkdirAll(filepath.Dir(installed), 0o755))
	require.NoError(t, os.WriteFile(installed, nil, 0o644))
	renamed, err := render(sampleWith(t, "index:Box", "index:Crate"), nil, []byte("licence"))
	require.NoError(t, err)
	err = renamed.check(root)
	assert.ErrorContains(t, err, "sdk/nodejs/box.ts")
	assert.ErrorContains(t, err, "sdk/nodejs/index.ts")

	require.NoError(t, renamed.write(root))
	assert.NoError(t, renamed.check(root))
	assert.NoFileExists(t, filepath.Join(root, "sdk/nodejs/box.ts"))
	assert.FileExists(t, installed)
}
