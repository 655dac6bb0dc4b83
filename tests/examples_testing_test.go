package tests

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/tests/engine"
)

func TestUsersTestsPassInEachLanguage(t *testing.T) {
	t.Parallel()
	for language, runner := range map[string]struct {
		runtime, passed string
		command         []string
	}{
		"python":     {"python", `\b3 passed`, []string{"env", "venv/bin/python", "-m", "pytest", "-p", "no:cacheprovider"}},
		"typescript": {"nodejs", `\bpass 1\b`, []string{"npm", "test"}},
	} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			project := engine.Project(t, runner.runtime).Sandbox
			engine.Make(t, "build")
			require.NoError(t, project.Expose(engine.Tool(t, "pvesim")))
			source := filepath.Join(engine.Root(), "examples", "testing", language)
			files, err := os.ReadDir(source)
			require.NoError(t, err)
			for _, file := range files {
				if !file.IsDir() {
					text, err := os.ReadFile(filepath.Join(source, file.Name()))
					require.NoError(t, err)
					require.NoError(t, os.WriteFile(filepath.Join(project.Dir(), file.Name()), text, 0o600))
				}
			}

			output, err := project.Run(t.Context(), runner.command...)

			require.NoError(t, err)
			assert.Regexp(t, runner.passed, output.Text)
		})
	}
}
