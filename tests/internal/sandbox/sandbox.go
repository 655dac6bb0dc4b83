// Package sandbox runs the real Pulumi engine on a copy of a project, cut off from the user's
// cluster, Pulumi account and home directory.
package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// Stack is the name of every sandbox's only stack.
const Stack = "dev"

// A Sandbox is a directory with a home, a Pulumi backend and a project in it.
type Sandbox struct {
	// Env is the whole environment of what runs inside. It starts from nothing, so no endpoint,
	// credential, proxy or SSH agent of the user's gets in.
	Env map[string]string
	// Progress, if set, shows the output of each operation as it happens.
	Progress io.Writer
	// UseHost runs the program with its language's official host rather than inline.
	UseHost bool

	root, pulumi string
	project      project
	driver       []string
}

// New makes a sandbox in the empty directory root, around the Pulumi CLI at the given path.
func New(root, pulumi string) (*Sandbox, error) {
	s := &Sandbox{root: root, pulumi: pulumi}
	s.Env = map[string]string{
		"PATH":                     s.path("bin") + string(os.PathListSeparator) + os.Getenv("PATH"),
		"HOME":                     s.path("home"),
		"USER":                     "pulumi",
		"TMPDIR":                   os.TempDir(),
		"PULUMI_HOME":              s.path("home", ".pulumi"),
		"PULUMI_BACKEND_URL":       "file://" + s.path("backend"),
		"PULUMI_CONFIG_PASSPHRASE": "sandbox",
		"PULUMI_DEBUG_COMMANDS":    "true",
		"PULUMI_SKIP_UPDATE_CHECK": "true",

		"PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
	}
	return s, errors.Join(
		os.MkdirAll(s.Env["PULUMI_HOME"], 0o700),
		os.MkdirAll(s.path("backend"), 0o700),
		os.MkdirAll(s.Dir(), 0o700),
		s.Expose(pulumi),
	)
}

// Expose puts one program on the sandbox's PATH. With the checkout's whole bin/ there, its plugin
// would hide an installed one.
func (s *Sandbox) Expose(program string) error {
	return link(program, s.path("bin", filepath.Base(program)))
}

// Dir is the project's directory.
func (s *Sandbox) Dir() string { return s.path("project") }

func (s *Sandbox) path(parts ...string) string {
	return filepath.Join(s.root, filepath.Join(parts...))
}

// LinkPlugin installs a binary named pulumi-KIND-NAME for the sandbox's Pulumi, without copying it.
func (s *Sandbox) LinkPlugin(binary, version string) error {
	name := filepath.Base(binary)
	dir := strings.TrimPrefix(name, "pulumi-") + "-v" + version
	return link(binary, filepath.Join(s.Env["PULUMI_HOME"], "plugins", dir, name))
}

// Output is what a command printed.
type Output struct {
	Stdout string
	Text   string // standard output and standard error, interleaved
}

// Pulumi runs the CLI in the project.
func (s *Sandbox) Pulumi(ctx context.Context, args ...string) (Output, error) {
	return s.Run(ctx, append([]string{s.pulumi, "--non-interactive"}, args...)...)
}

// Run runs a command in the project with the sandbox's environment.
func (s *Sandbox) Run(ctx context.Context, argv ...string) (Output, error) {
	return s.run(ctx, nil, argv)
}

func (s *Sandbox) run(ctx context.Context, progress io.Writer, argv []string) (Output, error) {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir = s.Dir()
	for name, value := range s.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	// An interrupt lets the engine stop its plugins and save its state.
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = time.Minute

	var stdout bytes.Buffer
	text := &transcript{echo: progress}
	cmd.Stdout, cmd.Stderr = io.MultiWriter(&stdout, text), text
	err := cmd.Run()
	out := Output{stdout.String(), text.all.String()}
	if err != nil {
		return out, fmt.Errorf("%s: %w\n%s", strings.Join(argv, " "), err, out.Text)
	}
	return out, nil
}

// A transcript collects two streams that are written concurrently.
type transcript struct {
	mu   sync.Mutex
	all  bytes.Buffer
	echo io.Writer
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.all.Write(p)
	if t.echo != nil {
		return t.echo.Write(p)
	}
	return len(p), nil
}

func link(target, name string) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	return os.Symlink(target, name)
}
