package compat

import (
	"encoding/json"
	"flag"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

var record = flag.Bool("record", false, "write the fixtures of the current version")

// legacyVM is what a program declares as its resource named imported.
var legacyVM = call{http.MethodPost, "/nodes/pve1/qemu", pvesim.Params{
	"vmid": "150", "name": "legacy", "memory": "512", "scsi0": "local-lvm:8", "net0": "e1000,bridge=vmbr0", "boot": "order=scsi0",
}}

func TestRecord(t *testing.T) {
	if !*record {
		t.Skip("runs under `make compat-fixture`")
	}
	version := "v" + currentSchema(t).Version
	if isReleased(t, version) {
		t.Fatalf("%s is released, so its fixtures must stay as they are; raise Version in provider/provider.go", version)
	}
	for _, release := range []pvesim.Version{pvesim.V8, pvesim.V9} {
		name := "pve-" + string(release)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			recordFixture(t, programOn(t, release), release, filepath.Join("testdata", version, name))
		})
	}
}

func recordFixture(t *testing.T, program string, version pvesim.Version, dir string) {
	sim := pvesim.Test(t, pvesim.Options{Version: version})
	stack := newStack(t, sim, program)
	// One resource at a time makes the order of the requests one that can be repeated.
	flags := []string{"--parallel", "1"}
	var byHand []call
	if strings.Contains(program, "\n  "+unfinished+":") {
		byHand = []call{legacyVM}
		sim.Do(t, legacyVM.Method, legacyVM.Path, legacyVM.Params)
		stack.Up(append(flags, "--exclude", "**::"+unfinished, "--exclude", "**::"+imported)...)

		fault := sim.Inject(pvesim.Fault{Kind: pvesim.TaskFails, Path: "*/status/start", Count: pvesim.Always})
		_, err := stack.Try("up", append(flags, "--exclude", "**::"+imported)...)
		require.ErrorContains(t, err, "simulated task failure")
		fault.Remove()

		_, err = stack.Try("import", "proxmox:index:VirtualMachine", imported, legacyVM.text("vmid"), "--protect=false", "--generate-code=false")
		require.NoError(t, err)
	} else {
		stack.Up(flags...)
	}

	export := withoutSourcePositions(t, stack.Pulumi("stack", "export"))
	require.NotContains(t, export, "-secret", "the export holds a secret in clear")
	require.NotContains(t, export, os.TempDir()+string(filepath.Separator), "the export holds a path of this machine")
	require.NoError(t, os.MkdirAll(dir, 0o755))
	for name, content := range map[string]string{
		programFile: program, exportFile: export,
		clusterFile: asJSON(t, capture(t, sim, byHand)), outputsFile: asJSON(t, stack.Outputs()),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
}

// withoutSourcePositions drops the engine's notes on where the YAML host was built.
func withoutSourcePositions(t *testing.T, export string) string {
	var document struct {
		Version    int            `json:"version"`
		Features   []string       `json:"features,omitempty"`
		Deployment map[string]any `json:"deployment"`
	}
	require.NoError(t, json.Unmarshal([]byte(export), &document))
	resources, _ := document.Deployment["resources"].([]any)
	for _, r := range resources {
		fields, _ := r.(map[string]any)
		delete(fields, "sourcePosition")
		delete(fields, "stackTrace")
	}
	return asJSON(t, document)
}

func asJSON(t *testing.T, value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	require.NoError(t, encoder.Encode(value))
	return text.String()
}
