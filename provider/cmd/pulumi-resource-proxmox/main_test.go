package main

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider"
)

func TestVersionPrintsOnlyTheNumber(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), []string{"--version"}, &out, io.Discard))
	assert.Equal(t, provider.Version+"\n", out.String())
}

func TestHelpListsEveryCommand(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), []string{"--help"}, &out, io.Discard))
	assert.Contains(t, out.String(), "--version")
	for _, c := range commands {
		assert.Contains(t, out.String(), c.summary)
	}
}

func TestMisspeltCommandIsAnErrorAndNotAnEngineAddress(t *testing.T) {
	err := run(t.Context(), []string{"docter"}, io.Discard, io.Discard)
	assert.ErrorContains(t, err, `unknown command "docter"`)
}
