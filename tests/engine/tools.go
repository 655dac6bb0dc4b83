package engine

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// Root is the checkout's directory.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(file, "..", "..", "..")
}

// Tool returns the path of a program in bin/ or on PATH. Without it the test is skipped, or fails
// if PROXMOX_TEST_REQUIRE_TOOLS is set.
func Tool(t testing.TB, name string) string {
	t.Helper()
	for _, candidate := range []string{filepath.Join(Root(), "bin", name), name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	missing(t, name)
	return ""
}

// Linked returns the path of bin/node_modules or bin/venv, and treats its absence as Tool does.
func Linked(t testing.TB, name string) string {
	t.Helper()
	path, err := filepath.EvalSymlinks(filepath.Join(Root(), "bin", name))
	if err != nil {
		missing(t, "bin/"+name)
	}
	return path
}

// NeedOfficialHost skips the test unless a runtime's language host is on PATH. The hosts come only
// with Pulumi's own releases, so their absence never fails a test.
func NeedOfficialHost(t testing.TB, runtime string) {
	t.Helper()
	if _, err := exec.LookPath("pulumi-language-" + runtime); err != nil {
		t.Skipf("pulumi-language-%s is not on PATH", runtime)
	}
}

func missing(t testing.TB, what string) {
	t.Helper()
	message := what + " is missing: see docs/development.md, or run `make tools sdks`"
	if os.Getenv("PROXMOX_TEST_REQUIRE_TOOLS") != "" {
		t.Fatal(message)
	}
	t.Skip(message)
}

var made sync.Map

// Make brings a target up to date once per test binary, so that no test runs against a stale build.
func Make(t testing.TB, target string) {
	t.Helper()
	program := Tool(t, "make")
	once, _ := made.LoadOrStore(target, sync.OnceValue(func() error {
		if out, err := exec.Command(program, "-C", Root(), target).CombinedOutput(); err != nil {
			return fmt.Errorf("make %s: %w\n%s", target, err, out)
		}
		return nil
	}))
	require.NoError(t, once.(func() error)())
}
