package inguest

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
)

// The simulator's shell is an imitation, so the scripts also meet this machine's.
func TestScriptsWorkInARealShell(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("the scripts are for Linux")
	}
	dir := t.TempDir()
	run := func(script, stdin string, args ...string) (string, error) {
		command := exec.CommandContext(t.Context(), "/bin/sh", append([]string{"-c", script, "sh"}, args...)...)
		command.Stdin = strings.NewReader(stdin)
		output, err := command.CombinedOutput()
		return string(output), err
	}
	file, state := filepath.Join(dir, "it's a link"), filepath.Join(dir, "state")
	kept, owners := filepath.Join(state, "file"), fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid())
	require.NoError(t, os.Symlink("elsewhere", file))

	output, err := run(commitScript, "damaged", dir, stagedBeside(file), hash("new"), owners, "0640", file, state, kept)
	require.Error(t, err)
	assert.Contains(t, output, "arrived damaged")
	output, err = run(commitScript, "new", dir, stagedBeside(file), hash("new"), owners, "0640", file, state, kept)
	require.NoError(t, err, output)
	output, _ = run(inspectScript, "", file)
	assert.Regexp(t, fmt.Sprintf(`^640 \S+ \S+ %d %d\n%s  -\n$`, os.Getuid(), os.Getgid(), hash("new")), output)

	for range 2 {
		output, err = run(restoreScript, "", file, kept, stagedBeside(file), dir)
		require.NoError(t, err, output)
		target, _ := os.Readlink(file)
		assert.Equal(t, "elsewhere", target)
	}

	mark := filepath.Join(state, "mark")
	for _, step := range []struct {
		nonce  string
		passes bool
	}{{"first", true}, {"first", true}, {"second", false}} {
		_, err = run(markScript, "", state, mark, "key", step.nonce)
		assert.Equal(t, step.passes, err == nil, step)
	}
	_, err = run(unmarkScript, "", mark, "")
	require.NoError(t, err)
	assert.NoFileExists(t, mark)
}
