package nodessh

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// ErrConnectionLost means that a command may or may not have run. The next call reconnects.
var ErrConnectionLost = errors.New("the connection was lost")

// ExitError is a command that ran and failed. It leaves out the arguments, which may be secret.
type ExitError struct {
	Program string
	Status  int
	Stderr  string
}

func (e *ExitError) Error() string {
	return fmt.Sprintf("%s failed with status %d: %s", e.Program, e.Status, cmp.Or(e.Stderr, "it gave no reason"))
}

// Run runs a program as root and returns its output. Every argument reaches it as given. stdin may be nil.
func (p *Pool) Run(ctx context.Context, node string, stdin io.Reader, argv ...string) (stdout []byte, err error) {
	return p.Capture(ctx, node, Capture{Stdin: stdin}, argv...)
}

// Capture is what a command reads, and what is kept of its output.
type Capture struct {
	Stdin io.Reader
	// Limit, if set, is about how much of each output is kept; the rest is dropped.
	Limit int
	// Stderr, if set, gets the start of the standard error.
	Stderr *string
}

// Capture is [Pool.Run] for a command whose output is not ours to bound.
func (p *Pool) Capture(ctx context.Context, node string, capture Capture, argv ...string) (stdout []byte, err error) {
	if stdout, err = p.run(ctx, node, capture, argv); err != nil {
		return stdout, fmt.Errorf("SSH to node %s: %w", node, err)
	}
	return stdout, nil
}

func (p *Pool) run(ctx context.Context, node string, capture Capture, argv []string) ([]byte, error) {
	if len(argv) == 0 {
		return nil, errors.New("no command to run")
	}
	if slices.ContainsFunc(argv, func(arg string) bool { return strings.ContainsRune(arg, 0) }) {
		return nil, errors.New("a command's argument cannot hold a NUL character")
	}
	if err := cmp.Or(ctx.Err(), pve.AllowWrite(ctx)); err != nil {
		return nil, err
	}
	slots := p.state(node).slots
	select {
	case slots <- struct{}{}:
		defer func() { <-slots }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	conn, session, err := p.session(ctx, node)
	if err != nil {
		return nil, err
	}
	var elevated []string
	elevated, capture.Stdin = conn.elevation.apply(argv, capture.Stdin)
	stdout, err := execute(ctx, session, capture, elevated)
	if exit, ok := errors.AsType[*ExitError](err); ok {
		exit.Program = argv[0]
		return stdout, conn.elevation.explain(conn.User(), exit)
	}
	return stdout, err
}

// outputMarker separates a command's output from whatever the login shell's start-up files print.
const outputMarker = "pulumi-proxmox-output-follows"

// execute runs one command and closes the session.
func execute(ctx context.Context, session *ssh.Session, capture Capture, argv []string) ([]byte, error) {
	stdout, stderrStart := head{room: math.MaxInt}, head{room: capture.Limit}
	if capture.Limit > 0 {
		stdout.room = capture.Limit + greetingRoom
	}
	var stderr tail
	input := &watchedReader{source: capture.Stdin}
	session.Stdout, session.Stderr = &stdout, io.MultiWriter(&stderr, &stderrStart)
	if capture.Stdin != nil {
		session.Stdin = input
	}
	finished := make(chan error, 1)
	go func() { finished <- session.Run("echo " + outputMarker + "; " + commandLine(argv)) }()

	var err error
	select {
	case err = <-finished:
		_ = session.Close()
	case <-ctx.Done():
		go func() { // writing to a stalled connection blocks
			_ = session.Signal(ssh.SIGTERM)
			_ = session.Close()
		}()
		return nil, ctx.Err()
	}
	if capture.Stderr != nil {
		*capture.Stderr = string(stderrStart.text)
	}
	greeting, output, started := bytes.Cut(stdout.text, []byte(outputMarker+"\n"))
	exit, failed := errors.AsType[*ssh.ExitError](err)
	switch {
	case input.failure() != nil:
		return nil, fmt.Errorf("reading what was to be sent: %w", input.failure())
	case !started && (err == nil || failed):
		return nil, fmt.Errorf("the account may not run commands: %s", strings.TrimSpace(string(greeting)+stderr.String()))
	case failed:
		return output, &ExitError{Program: argv[0], Status: exit.ExitStatus(), Stderr: stderr.String()}
	case err == nil || (started && errors.Is(err, io.EOF)): // EOF: it succeeded without reading all its input
		return output, nil
	}
	return nil, fmt.Errorf("%w: %w", ErrConnectionLost, err)
}

var (
	plainWord = regexp.MustCompile(`^[A-Za-z0-9_./-]+$`)
	// A backslash goes outside the quotes because fish, unlike POSIX shells, acts on it inside them.
	quoteEscapes = strings.NewReplacer(`'`, `'\''`, `\`, `'\\'`)
)

func quote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + quoteEscapes.Replace(word) + "'"
}

func commandLine(argv []string) string {
	words := make([]string, len(argv))
	for i, arg := range argv {
		words[i] = quote(arg)
	}
	return strings.Join(words, " ")
}

// watchedReader tells a failure of the source from one of the connection.
type watchedReader struct {
	source io.Reader
	mu     sync.Mutex
	err    error
}

func (r *watchedReader) Read(p []byte) (int, error) {
	n, err := r.source.Read(p)
	if err != nil && err != io.EOF {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.err = err
	}
	return n, err
}

func (r *watchedReader) failure() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.err
}

// greetingRoom is for what the login prints before a command's output.
const greetingRoom = 64 << 10

// head keeps the start of a stream.
type head struct {
	text []byte
	room int
}

func (h *head) Write(p []byte) (int, error) {
	h.text = append(h.text, p[:min(len(p), h.room-len(h.text))]...)
	return len(p), nil
}

// tail keeps the end of a stream.
type tail struct{ text []byte }

func (t *tail) Write(p []byte) (int, error) {
	const keep = 4096
	t.text = append(t.text, p...)
	t.text = t.text[max(0, len(t.text)-keep):]
	return len(p), nil
}

func (t *tail) String() string { return strings.TrimSpace(strings.ToValidUTF8(string(t.text), "")) }
