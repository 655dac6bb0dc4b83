package nodessh_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/proxmox-native/pulumi-proxmox-native/internal/sshdtest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/nodessh"
)

var awkwardNames = []string{"a b", "-rf", "it's", `"q"`, "$(echo x)", "`echo x`", "a;b&c|d>e", "*", "~", "line\nbreak",
	`back\slash\`, "a=b", "%s ü", "{a,b}"}

func names(t *testing.T, dir string) (found []string) {
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, entry := range entries {
		found = append(found, entry.Name())
	}
	return found
}

// readerFunc is a point in a stream at which something happens.
type readerFunc func()

func (f readerFunc) Read([]byte) (int, error) {
	f()
	return 0, io.EOF
}

func TestArgumentsArriveAsGiven(t *testing.T) {
	t.Parallel()
	_, options := start(t)
	args := append([]string{""}, awkwardNames...)
	out, err := newPool(t, options).Run(t.Context(), "pve1", nil, append([]string{"printf", `%s\0`}, args...)...)
	require.NoError(t, err)
	assert.Equal(t, strings.Join(args, "\x00")+"\x00", string(out))
}

func TestFailureKeepsTheReasonAndLeavesOutArguments(t *testing.T) {
	t.Parallel()
	_, options := start(t)
	_, err := newPool(t, options).Run(t.Context(), "pve1", nil, "sh", "-c", "echo no such VM >&2; exit 3", "hunter2")
	require.ErrorContains(t, err, "SSH to node pve1: sh failed with status 3: ")
	assert.ErrorContains(t, err, "no such VM")
	assert.NotContains(t, err.Error(), "hunter2")
}

func TestFilesWithAwkwardNamesRoundTrip(t *testing.T) {
	t.Parallel()
	_, options := start(t)
	pool, dir := newPool(t, options), filepath.Join(t.TempDir(), "not yet", "$HOME")
	for _, name := range awkwardNames {
		require.NoError(t, pool.WriteFile(t.Context(), "pve1", dir+"/"+name, strings.NewReader(name+"\x00\r\n"), 0o640))
	}
	assert.ElementsMatch(t, awkwardNames, names(t, dir))
	for _, name := range []string{"line\nbreak", `back\slash\`} {
		content, err := pool.ReadFile(t.Context(), "pve1", dir+"/"+name)
		require.NoError(t, err)
		assert.Equal(t, name+"\x00\r\n", string(content))
		digest, err := pool.SHA256(t.Context(), "pve1", dir+"/"+name)
		require.NoError(t, err)
		assert.Equal(t, fmt.Sprintf("%x", sha256.Sum256(content)), digest)
	}
	info, err := os.Stat(dir + "/*")
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o640), info.Mode())

	_, err = pool.ReadFile(t.Context(), "pve1", dir+"/absent")
	assert.ErrorIs(t, err, fs.ErrNotExist)
	_, err = pool.SHA256(t.Context(), "pve1", dir+"/absent")
	assert.ErrorIs(t, err, fs.ErrNotExist)
	assert.Error(t, pool.WriteFile(t.Context(), "pve1", dir, strings.NewReader("not into a directory"), 0o644))
}

func TestInterruptedWriteLeavesTheOldFileAndNothingElse(t *testing.T) {
	t.Parallel()
	s, options := start(t)
	pool := newPool(t, options)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	half := strings.Repeat("x", 4<<20) // more than SSH's window, so the node has begun to write
	for _, c := range []struct {
		interruption io.Reader
		want         error
	}{
		{iotest.ErrReader(io.ErrUnexpectedEOF), io.ErrUnexpectedEOF},
		{readerFunc(s.DropConnections), nodessh.ErrConnectionLost},
		{readerFunc(cancel), context.Canceled},
	} {
		file := writeTemp(t, "old")
		err := pool.WriteFile(ctx, "pve1", file, io.MultiReader(strings.NewReader(half), c.interruption, strings.NewReader(half)), 0o644)
		assert.ErrorIs(t, err, c.want)
		content, _ := os.ReadFile(file)
		assert.True(t, string(content) == "old", c.want)
		assert.Equal(t, []string{"file"}, names(t, filepath.Dir(file)), c.want)
	}
}

func TestGreetingOfTheLoginShellIsNotOutput(t *testing.T) {
	t.Parallel()
	_, options := start(t, `ForceCommand printf 'Welcome\nto pve1'; eval "$SSH_ORIGINAL_COMMAND"`)
	content, err := newPool(t, options).ReadFile(t.Context(), "pve1", writeTemp(t, "arch: amd64\n"))
	require.NoError(t, err)
	assert.Equal(t, "arch: amd64\n", string(content))
}

func TestAccountThatRunsNoCommandsIsNoSuccess(t *testing.T) {
	t.Parallel()
	_, options := start(t, "ForceCommand echo backups only")
	assert.ErrorContains(t, login(t, options), "may not run commands: backups only")
}

func TestManyCallersShareOneConnectionWithinMaxSessions(t *testing.T) {
	t.Parallel()
	for _, limit := range []string{"MaxSessions 10", "MaxSessions 2"} {
		s, options := start(t, limit)
		pool := newPool(t, options)
		assert.Zero(t, s.Connections())
		var callers errgroup.Group
		for i := range 24 {
			callers.Go(func() error {
				out, err := pool.Run(t.Context(), "pve1", strings.NewReader(fmt.Sprint(i)), "cat")
				assert.Equal(t, fmt.Sprint(i), string(out))
				return err
			})
		}
		require.NoError(t, callers.Wait(), limit)
		assert.Equal(t, 1, s.Connections())
	}
}

func TestCommandCutOffIsReportedAndNotRunAgain(t *testing.T) {
	t.Parallel()
	s, options := start(t)
	pool, runs := newPool(t, options), writeTemp(t, "")
	filler := strings.Repeat("x", 4<<20)
	input := io.MultiReader(strings.NewReader(filler), readerFunc(s.DropConnections), strings.NewReader(filler))
	_, err := pool.Run(t.Context(), "pve1", input, "sh", "-c", `echo run >> "$0"; cat > /dev/null`, runs)
	assert.ErrorIs(t, err, nodessh.ErrConnectionLost)
	content, err := pool.ReadFile(t.Context(), "pve1", runs)
	require.NoError(t, err)
	assert.Equal(t, "run\n", string(content))
}

func TestSudoMakesOtherUsersRoot(t *testing.T) {
	t.Parallel()
	_, options := startWith(t, sshdtest.Options{Accounts: true})
	for _, c := range []struct{ user, password, refusal string }{
		{sshdtest.FreeSudoUser, "", ""},
		{sshdtest.FreeSudoUser, sshdtest.Password, ""},
		{sshdtest.PasswordSudoUser, sshdtest.Password, ""},
		{sshdtest.PasswordSudoUser, "", "a password is required"},
		{sshdtest.PasswordSudoUser, "hunter2", "1 incorrect password attempt"},
		{sshdtest.NoSudoUser, sshdtest.Password, "sudoers"},
	} {
		options.User, options.Password = c.user, c.password
		out, err := newPool(t, options).Run(t.Context(), "pve1", strings.NewReader("only this"), "sh", "-c", "id -u; cat")
		if c.refusal == "" {
			assert.NoError(t, err, c)
			assert.Equal(t, "0\nonly this", string(out), c)
			continue
		}
		assert.ErrorContains(t, err, c.refusal)
		assert.ErrorContains(t, err, c.user+" cannot become root")
		_, isCommandFailure := errors.AsType[*nodessh.ExitError](err)
		assert.False(t, isCommandFailure)
	}
}
