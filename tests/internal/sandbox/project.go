package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// Module is the path of the Go module that holds the SDK.
const Module = "github.com/proxmox-native/pulumi-proxmox-native"

// project is the part of Pulumi.yaml that matters here.
type project struct {
	Name    string
	Main    string
	Runtime any // a name, or an object with one
	Plugins struct{ Providers []struct{ Path string } }
}

func readProject(dir string) (project, error) {
	var p project
	text, err := os.ReadFile(filepath.Join(dir, "Pulumi.yaml"))
	if err != nil {
		return p, err
	}
	return p, yaml.Unmarshal(text, &p)
}

// Runtime is the project's language: go, nodejs, python or yaml.
func (s *Sandbox) Runtime() string {
	if object, ok := s.project.Runtime.(map[string]any); ok {
		return fmt.Sprint(object["name"])
	}
	return fmt.Sprint(s.project.Runtime)
}

// WriteProject sets the text of Pulumi.yaml.
func (s *Sandbox) WriteProject(text string) (err error) {
	if err := os.WriteFile(filepath.Join(s.Dir(), "Pulumi.yaml"), []byte(text), 0o600); err != nil {
		return err
	}
	s.project, err = readProject(s.Dir())
	return err
}

// CopyProject copies the Pulumi project in source. Plugins that it names by path stay where they are.
func (s *Sandbox) CopyProject(source string) error {
	text, err := os.ReadFile(filepath.Join(source, "Pulumi.yaml"))
	if err != nil {
		return err
	}
	if err := s.WriteProject(string(text)); err != nil {
		return err
	}
	for _, plugin := range s.project.Plugins.Providers {
		if err := link(filepath.Join(source, plugin.Path), filepath.Join(s.Dir(), plugin.Path)); err != nil {
			return err
		}
	}
	return copySources(filepath.Join(source, s.project.Main), s.mainDir())
}

func (s *Sandbox) mainDir() string { return filepath.Join(s.Dir(), s.project.Main) }

// copySources leaves out what someone who ran the project in place would have added, their stack's
// configuration above all.
func copySources(from, to string) error {
	return fs.WalkDir(os.DirFS(from), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{"node_modules", "venv", "__pycache__"}, entry.Name()):
			return fs.SkipDir
		case entry.IsDir():
			return os.MkdirAll(filepath.Join(to, path), 0o700)
		case path == stackFile:
			return nil
		}
		content, err := os.ReadFile(filepath.Join(from, path))
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(to, path), content, 0o600)
	})
}

// LinkSDK gives the project its dependencies from a checkout, without installing anything.
// TypeScript and Python need `make sdks` to have run there.
func (s *Sandbox) LinkSDK(ctx context.Context, checkout string) error {
	bin := filepath.Join(checkout, "bin")
	switch s.Runtime() {
	case "go":
		return s.writeGoModule(ctx, checkout)
	case "nodejs":
		modules := filepath.Join(s.Dir(), "node_modules")
		err := link(filepath.Join(bin, "sdk", "pulumi-proxmox-native"), filepath.Join(modules, "pulumi-proxmox-native"))
		for _, name := range []string{"@pulumi", "@types", "ts-node", "typescript"} {
			err = errors.Join(err, link(filepath.Join(bin, "node_modules", name), filepath.Join(modules, name)))
		}
		return err
	case "python":
		s.Env["PYTHONPATH"] = filepath.Join(bin, "sdk", "python")
		return link(filepath.Join(bin, "venv"), filepath.Join(s.Dir(), "venv"))
	}
	return nil
}

// writeGoModule makes the project a module of its own. It starts from the checkout's requirements,
// which are downloaded and compiled already.
func (s *Sandbox) writeGoModule(ctx context.Context, checkout string) error {
	for _, name := range []string{"go.mod", "go.sum"} {
		content, err := os.ReadFile(filepath.Join(checkout, name))
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(s.Dir(), name), content, 0o600); err != nil {
			return err
		}
	}
	_, err := s.goTool(ctx, "mod", "edit", "-module", "example", "-require", Module+"@v0.0.0", "-replace", Module+"="+checkout)
	if err != nil {
		return err
	}
	// The official host compiles inside the sandbox, whose home has no caches.
	names := []string{"GOCACHE", "GOMODCACHE", "GOFLAGS"}
	values, err := s.goTool(ctx, append([]string{"env"}, names...)...)
	if err != nil {
		return err
	}
	for i, value := range strings.Split(values, "\n")[:len(names)] {
		s.Env[names[i]] = value
	}
	return nil
}

// goTool runs go in the user's own environment, for its caches and settings.
func (s *Sandbox) goTool(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = s.mainDir()
	cmd.Env = append(os.Environ(), "GOWORK=off")
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", strings.Join(args, " "), err, &stderr)
	}
	return string(out), nil
}
