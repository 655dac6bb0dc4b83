// Package testtool finds the outside programs that some tests check the provider against.
package testtool

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Root is a directory into which Debian packages were unpacked with dpkg -x, or "" if there is none.
func Root() string { return os.Getenv("PROXMOX_TEST_TOOLS_ROOT") }

// Find returns an absolute path as it is under Root or on this machine. Without it, the test cannot go on: see Missing.
func Find(t testing.TB, path, debianPackage string) string {
	t.Helper()
	for _, candidate := range []string{filepath.Join(Root(), path), path} {
		if _, err := os.Stat(candidate); err == nil {
			return candidate
		}
	}
	Missing(t, path+" (Debian package "+debianPackage+")")
	return ""
}

// Missing skips the test, or fails it where PROXMOX_TEST_REQUIRE_TOOLS=1 promises that everything is there.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("PROXMOX_TEST_REQUIRE_TOOLS") == "1" {
		t.Fatalf("this test needs %s", what)
	}
	t.Skipf("this test needs %s; install it, or unpack it into PROXMOX_TEST_TOOLS_ROOT", what)
}

// Env is the whole environment that an unpacked program needs.
func Env() []string {
	env := []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "PYTHONDONTWRITEBYTECODE=1", "LC_ALL=C"}
	if Root() == "" {
		return env
	}
	libraries, _ := filepath.Glob(filepath.Join(Root(), "usr/lib/*-linux-*"))
	return append(env, "LD_LIBRARY_PATH="+strings.Join(libraries, ":"), "PYTHONPATH="+filepath.Join(Root(), "usr/lib/python3/dist-packages"))
}
