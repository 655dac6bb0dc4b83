package sandbox

import (
	"context"
	"embed"
	"fmt"
	"os"
	"path/filepath"
)

// A driver loads the project's program inline through its language's Automation API, so no language
// host is needed. Its arguments are the operation (up or preview), the project's name, the stack's
// name, and a file in which to leave the engine's summary event.
//
//go:embed drivers
var drivers embed.FS

// inlineCommand adds the driver to the project, once, and returns the command that runs it.
func (s *Sandbox) inlineCommand(ctx context.Context) ([]string, error) {
	if s.driver != nil {
		return s.driver, nil
	}
	var command []string
	var err error
	switch s.Runtime() {
	case "go":
		command = []string{s.path("program")}
		if err = s.addDriver("inline.go.txt", "inline_driver.go"); err == nil {
			_, err = s.goTool(ctx, "build", "-ldflags=-s -w", "-o", command[0], ".")
		}
	case "nodejs":
		command = []string{"node", "--require", "ts-node/register/transpile-only", "inlineDriver.ts"}
		err = s.addDriver("inline.ts", "inlineDriver.ts")
	case "python":
		command = []string{filepath.Join(s.Dir(), "venv", "bin", "python"), "inline_driver.py"}
		err = s.addDriver("inline.py", "inline_driver.py")
	default:
		err = fmt.Errorf("cannot load a %s program inline", s.Runtime())
	}
	if err != nil {
		return nil, err
	}
	s.driver = command
	return command, nil
}

func (s *Sandbox) addDriver(source, name string) error {
	content, err := drivers.ReadFile("drivers/" + source)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(s.mainDir(), name), content, 0o600)
}
