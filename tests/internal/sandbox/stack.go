package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"gopkg.in/yaml.v3"
)

const stackFile = "Pulumi." + Stack + ".yaml"

// InitStack creates the stack and selects it.
func (s *Sandbox) InitStack(ctx context.Context) error {
	_, err := s.Pulumi(ctx, "stack", "init", Stack)
	return err
}

// SetConfig sets plain configuration values of any shape; nil removes one. It edits the stack's
// file, which saves starting the CLI.
func (s *Sandbox) SetConfig(values map[string]any) error {
	path := filepath.Join(s.Dir(), stackFile)
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	settings := struct {
		Rest   map[string]any `yaml:",inline"`
		Config map[string]any
	}{Config: map[string]any{}}
	if err := yaml.Unmarshal(text, &settings); err != nil {
		return err
	}
	for key, value := range values {
		if !strings.Contains(key, ":") {
			key = s.project.Name + ":" + key
		}
		settings.Config[key] = value
		if value == nil {
			delete(settings.Config, key)
		}
	}
	if text, err = yaml.Marshal(settings); err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o600)
}

// Result is the outcome of an operation.
type Result struct {
	Output
	// Changes counts resources by what happened to them (create, update, replace, delete, import).
	// Unchanged ones are left out, and the stack itself counts as a resource.
	Changes map[string]int
	// Steps lists, by resource name, the operations other than "same" in the order that they began.
	// Programs that are loaded inline report none.
	Steps map[string][]string
}

// Operate runs preview, up, refresh, destroy or import without asking for confirmation.
func (s *Sandbox) Operate(ctx context.Context, operation string, flags ...string) (Result, error) {
	eventLog := s.path("events.json")
	if err := os.RemoveAll(eventLog); err != nil {
		return Result{}, err
	}
	argv, err := s.command(ctx, operation, eventLog, flags)
	if err != nil {
		return Result{}, err
	}
	out, err := s.run(ctx, s.Progress, argv)
	result := Result{Output: out, Steps: map[string][]string{}}
	if logErr := result.readEvents(eventLog); err == nil {
		err = logErr
	}
	return result, err
}

func (s *Sandbox) command(ctx context.Context, operation, eventLog string, flags []string) ([]string, error) {
	runsProgram := operation == "up" || operation == "preview"
	if runsProgram && s.Runtime() != "yaml" && !s.UseHost {
		if len(flags) > 0 {
			return nil, fmt.Errorf("a program that is loaded inline takes no flags, but got %q", flags)
		}
		driver, err := s.inlineCommand(ctx)
		return slices.Concat(driver, []string{operation, s.project.Name, Stack, eventLog}), err
	}
	argv := []string{s.pulumi, operation, "--non-interactive", "--event-log", eventLog}
	if operation != "preview" {
		argv = append(argv, "--yes", "--skip-preview")
	}
	return append(argv, flags...), nil
}

func (r *Result) readEvents(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	for decoder := json.NewDecoder(file); ; {
		var event apitype.EngineEvent
		if err := decoder.Decode(&event); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return fmt.Errorf("reading the engine's events: %w", err)
		}
		r.record(event)
	}
	if r.Changes == nil {
		return errors.New("the engine sent no summary")
	}
	return nil
}

func (r *Result) record(event apitype.EngineEvent) {
	if step := event.ResourcePreEvent; step != nil && step.Metadata.Op != apitype.OpSame {
		name := resource.URN(step.Metadata.URN).Name()
		r.Steps[name] = append(r.Steps[name], string(step.Metadata.Op))
	}
	if summary := event.SummaryEvent; summary != nil {
		r.Changes = map[string]int{}
		for op, count := range summary.ResourceChanges {
			if op != apitype.OpSame && count > 0 {
				r.Changes[string(op)] = count
			}
		}
	}
}

// Outputs returns the stack's outputs, with secrets revealed.
func (s *Sandbox) Outputs(ctx context.Context) (map[string]any, error) {
	out, err := s.Pulumi(ctx, "stack", "output", "--json", "--show-secrets")
	if err != nil {
		return nil, err
	}
	var outputs map[string]any
	return outputs, json.Unmarshal([]byte(out.Stdout), &outputs)
}

// Resources returns what the state holds, with secrets encrypted, without starting the CLI.
func (s *Sandbox) Resources() ([]apitype.ResourceV3, error) {
	text, err := os.ReadFile(s.path("backend", ".pulumi", "stacks", s.project.Name, Stack+".json"))
	if err != nil {
		return nil, err
	}
	var state struct{ Checkpoint apitype.CheckpointV3 }
	if err := json.Unmarshal(text, &state); err != nil || state.Checkpoint.Latest == nil {
		return nil, err
	}
	return state.Checkpoint.Latest.Resources, nil
}

// Stored returns all that Pulumi has written down: the stack's configuration, and its state with
// every backup and history entry.
func (s *Sandbox) Stored() (string, error) {
	all, err := os.ReadFile(filepath.Join(s.Dir(), stackFile))
	if err != nil {
		return "", err
	}
	err = filepath.WalkDir(s.path("backend"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		all = append(all, content...)
		return err
	})
	return string(all), err
}
