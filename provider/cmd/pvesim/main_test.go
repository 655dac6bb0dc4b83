package main

import (
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPrintedVariablesReachTheChosenClusterAndRequestsAreLogged(t *testing.T) {
	log := filepath.Join(t.TempDir(), "requests.log")
	c := connectAsPrinted(t, "--no-ssh", "--pve", "8.4", "--preset", "stock", "--log", log)
	var version struct{ Release string }
	require.NoError(t, c.API.Get(t.Context(), "/nodes/pve/version", nil, &version))
	assert.Equal(t, "8.4", version.Release)
	lines, err := os.ReadFile(log)
	require.NoError(t, err)
	assert.Contains(t, string(lines), "GET /nodes/pve/version 200\n")
}

func TestTaskDurationsAreSetOverallAndByType(t *testing.T) {
	options, _, err := parseFlags([]string{"--task-duration", "qmclone=30s", "--task-duration", "2s"}, io.Discard)
	require.NoError(t, err)
	assert.Equal(t, 2*time.Second, options.TaskDuration)
	assert.Equal(t, map[string]time.Duration{"qmclone": 30 * time.Second}, options.TaskDurations)

	_, _, err = parseFlags([]string{"--task-duration", "qmclone=slow"}, io.Discard)
	require.ErrorContains(t, err, "invalid duration")
}

func TestExportsAreQuotedOnlyWhereAShellNeedsIt(t *testing.T) {
	assert.Equal(t, "export A=https://127.0.0.1:1\nexport B='a@pve!ci=x'\nexport C='it'\\''s'\n",
		exports(map[string]string{"A": "https://127.0.0.1:1", "B": "a@pve!ci=x", "C": "it's"}))
}
