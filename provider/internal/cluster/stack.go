package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
)

// StackConfig asks the Pulumi CLI for the provider's settings in a stack of the project in the working directory.
// Without a stack's name the result is empty, which leaves everything to the environment.
func StackConfig(ctx context.Context, stack string) (Config, error) {
	if stack == "" {
		return Config{}, nil
	}
	output, err := exec.CommandContext(ctx, "pulumi", "config", "--json", "--show-secrets", "--non-interactive", "--stack="+stack).Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		return Config{}, fmt.Errorf("`pulumi config` failed for stack %s: %s", stack, strings.TrimSpace(string(failed.Stderr)))
	}
	if err != nil {
		return Config{}, fmt.Errorf("--stack needs the Pulumi CLI: %w", err)
	}
	var entries map[string]struct{ Value string }
	if json.Unmarshal(output, &entries) != nil {
		return Config{}, errors.New("`pulumi config --json` printed something other than a JSON object")
	}
	values := map[string]string{}
	for key, entry := range entries {
		if name, ours := strings.CutPrefix(key, Namespace+":"); ours {
			values[name] = entry.Value
		}
	}
	return ParseConfig(values, ProjectName() == Namespace)
}

// ProjectName is the name of the Pulumi project in the working directory, or "".
func ProjectName() string {
	path, err := workspace.DetectProjectPath()
	if err != nil || path == "" {
		return ""
	}
	project, err := workspace.LoadProject(path)
	if err != nil {
		return ""
	}
	return string(project.Name)
}
