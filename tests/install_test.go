package tests

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
	"github.com/proxmox-native/pulumi-proxmox-native/tests/engine"
)

// A distribution is one way of getting the plugin and the SDKs, as docs/install.md describes it.
type distribution struct {
	installPlugin func(t *testing.T, stack *engine.Stack)
	goModule      string
	npmPackage    string
	pipPackage    string
}

func TestNewProjectsDeployFromThePackages(t *testing.T) {
	t.Parallel()
	needSDKs(t)
	dist, platform := t.TempDir(), runtime.GOOS+"-"+runtime.GOARCH
	run(t, engine.Root(), "make", "dist", "DIST="+dist, "PLATFORMS="+platform)

	archive := filepath.Join(dist, fmt.Sprintf("pulumi-resource-proxmox-v%s-%s.tar.gz", provider.Version, platform))
	deployNewProjects(t, distribution{
		installPlugin: func(_ *testing.T, stack *engine.Stack) {
			stack.Pulumi("plugin", "install", "resource", "proxmox", provider.Version, "--file", archive)
		},
		goModule:   engine.Root(),
		npmPackage: filepath.Join(dist, "pulumi-proxmox-native-"+provider.Version+".tgz"),
		pipPackage: filepath.Join(dist, "pulumi_proxmox_native-"+provider.Version+"-py3-none-any.whl"),
	})
}

// This one sees only what is committed.
func TestNewProjectsDeployFromAClone(t *testing.T) {
	t.Parallel()
	needSDKs(t)
	if _, err := os.Stat(filepath.Join(engine.Root(), ".git")); err != nil {
		t.Skip("this copy of the source is no git repository")
	}
	clone, url := t.TempDir(), "file://"+engine.Root()
	run(t, clone, engine.Tool(t, "git"), "clone", "--quiet", "--depth=1", url, ".")
	run(t, clone, "make", "plugin", "sdks")

	deployNewProjects(t, distribution{
		installPlugin: func(t *testing.T, stack *engine.Stack) {
			run(t, clone, "make", "install", "PULUMI_HOME="+stack.Sandbox.Env["PULUMI_HOME"])
		},
		goModule:   clone,
		npmPackage: filepath.Join(clone, "bin", "sdk", "pulumi-proxmox-native.tgz"),
		pipPackage: "git+" + url + "#subdirectory=sdk/python",
	})
}

func needSDKs(t *testing.T) {
	engine.Tool(t, "pulumi")
	engine.Linked(t, "node_modules")
	engine.Linked(t, "venv")
	engine.Make(t, "plugin")
	engine.Make(t, "sdks")
}

// deployNewProjects installs offline, from the downloads that `make sdks` kept.
func deployNewProjects(t *testing.T, from distribution) {
	for language, installSDK := range map[string]func(*testing.T, *engine.Stack){
		"go": func(t *testing.T, stack *engine.Stack) {
			require.NoError(t, stack.Sandbox.LinkSDK(t.Context(), from.goModule))
		},
		"typescript": func(t *testing.T, stack *engine.Stack) {
			dir, tools := stack.Sandbox.Dir(), filepath.Dir(engine.Linked(t, "node_modules"))
			// The lock file steers npm to the versions that are in the cache.
			run(t, dir, "cp", filepath.Join(tools, "package-lock.json"), ".")
			run(t, dir, "npm", "install", "--offline", "--no-audit", "--cache", filepath.Join(tools, "npm-cache"), from.npmPackage)
		},
		"python": func(t *testing.T, stack *engine.Stack) {
			dir, tools := stack.Sandbox.Dir(), engine.Linked(t, "venv")
			python := filepath.Join(tools, "bin", "python")
			run(t, dir, python, "-m", "venv", "--without-pip", "venv")
			run(t, dir, python, "-m", "pip", "--python", "venv", "install", "--no-compile",
				"--no-index", "--find-links", filepath.Join(tools, "wheels"), from.pipPackage)
		},
	} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			sim := pvesim.Test(t, pvesim.Options{})
			stack := engine.Empty(t, engine.WithSSH(t, sim))
			require.NoError(t, stack.Sandbox.CopyProject(filepath.Join(engine.Root(), "examples", "quickstart", language)))
			from.installPlugin(t, stack)
			installSDK(t, stack)
			stack.Init()

			stack.Up()

			assertQuickStartDeployed(t, sim, stack)
			assert.Contains(t, stack.Resources()["web"].Provider, "default_"+strings.ReplaceAll(provider.Version, ".", "_"),
				"the SDK must ask for its own version")
		})
	}
}

// run runs a command as the user would, in their own environment.
func run(t *testing.T, dir string, argv ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%q printed:\n%s", argv, out)
	return string(out)
}
