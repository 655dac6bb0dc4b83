// Package engine runs Pulumi programs through the real engine and the plugin binary, in tests.
//
//	stack := engine.YAML(t, sim.Env(), `
//	resources:
//	  web: {type: proxmox:VirtualMachine, properties: {clone: {vmId: 9000}}}`)
//	stack.Up()
//	assert.Empty(t, stack.Preview("--refresh").Changes)
//
// Each stack has its own home directory and file backend, and sees no environment variable but
// those that it is given. YAML programs run with plain `pulumi up`. Go, TypeScript and Python
// programs are loaded inline through their Automation API; a Go program's main must be
// `pulumi.Run(program)`.
//
// Making a stack, each operation, SetSecret and Outputs start the CLI, which takes a second or two.
// Test what does not depend on the engine in the provider's own packages.
package engine

import (
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
	"github.com/proxmox-native/pulumi-proxmox-native/tests/internal/sandbox"
)

// Result is the outcome of an operation.
type Result = sandbox.Result

// A Stack is a project with one stack. Methods that return no error fail the test on one.
type Stack struct {
	// Sandbox has the environment (Env), the project's directory (Dir), and runs other commands.
	Sandbox *sandbox.Sandbox
	t       testing.TB
}

// WithSSH returns the simulator's environment with SSH access to its nodes added.
func WithSSH(t testing.TB, sim *pvesim.Sim) map[string]string {
	t.Helper()
	env, err := sim.SSHEnv()
	require.NoError(t, err)
	all := sim.Env()
	maps.Copy(all, env)
	return all
}

// YAML makes a stack from a Pulumi YAML program, given without its name and runtime.
func YAML(t testing.TB, env map[string]string, program string) *Stack {
	t.Helper()
	s := Empty(t, env)
	s.SetProgram(program)
	s.linkCheckout()
	s.Init()
	return s
}

// Example makes a stack from a copy of a project under examples/, such as "quickstart/go".
func Example(t testing.TB, env map[string]string, name string) *Stack {
	t.Helper()
	s := Empty(t, env)
	require.NoError(t, s.Sandbox.CopyProject(filepath.Join(Root(), "examples", name)))
	s.linkCheckout()
	s.Init()
	return s
}

// Project makes a project with the plugin and a runtime's SDK, but no program or stack.
func Project(t testing.TB, runtime string) *Stack {
	t.Helper()
	s := Empty(t, nil)
	require.NoError(t, s.Sandbox.WriteProject("name: test\nruntime: "+runtime+"\n"))
	s.linkCheckout()
	return s
}

// Empty makes a sandbox with no project, plugin or SDK, for a test that installs its own and then calls Init.
func Empty(t testing.TB, env map[string]string) *Stack {
	t.Helper()
	box, err := sandbox.New(t.TempDir(), Tool(t, "pulumi"))
	require.NoError(t, err)
	// The tests start the CLI hundreds of times, and with the default it spends much of each start collecting.
	box.Env["GOGC"] = "400"
	maps.Copy(box.Env, env)
	return &Stack{box, t}
}

func (s *Stack) linkCheckout() {
	s.t.Helper()
	switch s.Sandbox.Runtime() {
	case "yaml":
		// Any version will do. On PATH instead, the host would add a warning to every run.
		require.NoError(s.t, s.Sandbox.LinkPlugin(Tool(s.t, "pulumi-language-yaml"), "1.0.0"))
	case "nodejs", "python":
		Linked(s.t, "node_modules")
		Linked(s.t, "venv")
		Make(s.t, "sdks")
	}
	require.NoError(s.t, s.Sandbox.LinkSDK(s.t.Context(), Root()))

	Make(s.t, "plugin")
	plugin := filepath.Join(Root(), "bin", "pulumi-resource-proxmox")
	version, err := s.Sandbox.Run(s.t.Context(), plugin, "--version")
	require.NoError(s.t, err)
	require.NoError(s.t, s.Sandbox.LinkPlugin(plugin, strings.TrimSpace(version.Stdout)))
}

// Init creates the stack.
func (s *Stack) Init() {
	s.t.Helper()
	require.NoError(s.t, s.Sandbox.InitStack(s.t.Context()))
}

// SetProgram replaces a YAML stack's program.
func (s *Stack) SetProgram(program string) {
	s.t.Helper()
	require.NoError(s.t, s.Sandbox.WriteProject("name: test\nruntime: yaml\n"+program+"\n"))
}

// SetConfig sets plain configuration values of any shape; nil removes one.
func (s *Stack) SetConfig(values map[string]any) {
	s.t.Helper()
	require.NoError(s.t, s.Sandbox.SetConfig(values))
}

// SetSecret sets a secret configuration value. The key may be a path, such as proxmox:ssh.password.
func (s *Stack) SetSecret(key, value string) {
	s.t.Helper()
	s.Pulumi("config", "set", "--secret", "--path", "--", key, value)
}

// Preview runs `pulumi preview`. Here and in Up, only a YAML program takes flags.
func (s *Stack) Preview(flags ...string) Result { s.t.Helper(); return s.must("preview", flags) }

// Up runs `pulumi up`, without a preview.
func (s *Stack) Up(flags ...string) Result { s.t.Helper(); return s.must("up", flags) }

// Refresh runs `pulumi refresh`.
func (s *Stack) Refresh(flags ...string) Result { s.t.Helper(); return s.must("refresh", flags) }

// Destroy runs `pulumi destroy`.
func (s *Stack) Destroy(flags ...string) Result { s.t.Helper(); return s.must("destroy", flags) }

// Try runs preview, up, refresh, destroy or import, and returns its error, which holds all of its output.
func (s *Stack) Try(operation string, flags ...string) (Result, error) {
	return s.Sandbox.Operate(s.t.Context(), operation, flags...)
}

func (s *Stack) must(operation string, flags []string) Result {
	s.t.Helper()
	result, err := s.Try(operation, flags...)
	require.NoError(s.t, err)
	s.t.Log(result.Text)
	return result
}

// Pulumi runs any other command of the CLI, and returns its standard output.
func (s *Stack) Pulumi(args ...string) string {
	s.t.Helper()
	out, err := s.Sandbox.Pulumi(s.t.Context(), args...)
	require.NoError(s.t, err)
	return out.Stdout
}

// Outputs returns the stack's outputs, with secrets revealed.
func (s *Stack) Outputs() map[string]any {
	s.t.Helper()
	outputs, err := s.Sandbox.Outputs(s.t.Context())
	require.NoError(s.t, err)
	return outputs
}

// Resources returns the state's Proxmox resources by name, with secrets encrypted.
func (s *Stack) Resources() map[string]apitype.ResourceV3 {
	s.t.Helper()
	all, err := s.Sandbox.Resources()
	require.NoError(s.t, err)
	byName := map[string]apitype.ResourceV3{}
	for _, r := range all {
		if strings.HasPrefix(string(r.Type), "proxmox:") {
			byName[r.URN.Name()] = r
		}
	}
	return byName
}

// Stored returns all that Pulumi has written down, for checking that a secret is not in it.
func (s *Stack) Stored() string {
	s.t.Helper()
	text, err := s.Sandbox.Stored()
	require.NoError(s.t, err)
	return text
}
