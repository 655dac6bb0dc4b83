package container

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSwapReplacesOnlyTheFileThatWasReadWithWholeContent(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("flock"); err != nil {
		t.Skip("flock is not installed")
	}
	for name, c := range map[string]struct {
		onDisk, arrives, want string
		status                int
	}{
		"untouched":         {"old\n", "new\n", "new\n", 0},
		"written meanwhile": {"theirs\n", "new\n", "theirs\n", tryAgainStatus},
		"connection cut":    {"old\n", "ne", "old\n", 1},
	} {
		dir := t.TempDir()
		file := filepath.Join(dir, "100.conf")
		require.NoError(t, os.WriteFile(file, []byte(c.onDisk), 0o600))
		argv := swapCommand(filepath.Join(t.TempDir(), "lock"), file, "old\n", "new\n")
		command := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
		command.Stdin = strings.NewReader(c.arrives)
		_ = command.Run()
		assert.Equal(t, c.status, command.ProcessState.ExitCode(), name)
		content, err := os.ReadFile(file)
		require.NoError(t, err)
		assert.Equal(t, c.want, string(content), name)
		left, _ := os.ReadDir(dir)
		assert.Len(t, left, 1, name)
	}
}

func TestRawLinesGoAboveSnapshotsAndLeaveThemAlone(t *testing.T) {
	t.Parallel()
	const snapshot = "\n[before]\nlxc.arch: old\nmemory: 256\n"
	owned := func(line string) bool { return line == "lxc.arch: old" }
	assert.Equal(t, "#lxc.arch: old\nmemory: 512\nlxc.cap.drop:\nlxc.arch: new\n"+snapshot,
		replaceLines("#lxc.arch: old\nmemory: 512\nlxc.arch = old\nlxc.cap.drop:\n"+snapshot, owned, []string{"lxc.arch: new"}))
}
