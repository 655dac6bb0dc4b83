package nodessh

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"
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
	if stdout, err = p.run(ctx, node, stdin, argv); err != nil {
		return stdout, fmt.Errorf("SSH to node %s: %w", node, err)
	}
	return stdout, nil
}

func (p *Pool) run(ctx context.Context, node string, stdin io.Reader, argv []string) ([]byte, error) {
	if len(argv) == 0 {
		return nil, errors.New("no command to run")
	}
	if slices.ContainsFunc(argv, func(arg string) bool { return strings.ContainsRune(arg, 0) }) {
		return nil, errors.New("a command's argument cannot hold a NUL character")
	}
	if err := ctx.Err(); err != nil {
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
	elevated, stdin := conn.elevation.apply(argv, stdin)
	stdout, err := execute(ctx, session, stdin, elevated)
	if exit, ok := errors.AsType[*ExitError](err); ok {
		exit.Program = argv[0]
		return stdout, conn.elevation.explain(conn.User(), exit)
	}
	return stdout, err
}

// outputMarker separates a command's output from whatever the login shell's start-up files print.
const outputMarker = "pulumi-proxmox-output-follows"

// execute runs one command and closes the session.
func execute(ctx context.Context, session *ssh.Session, stdin io.Reader, argv []string) ([]byte, error) {
	var stdout bytes.Buffer
	var stderr tail
	input := &watchedReader{source: stdin}
	session.Stdout, session.Stderr = &stdout, &stderr
	if stdin != nil {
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
	greeting, output, started := bytes.Cut(stdout.Bytes(), []byte(outputMarker+"\n"))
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

// tail keeps the end of a stream.
type tail struct{ text []byte }

func (t *tail) Write(p []byte) (int, error) {
	const keep = 4096
	t.text = append(t.text, p...)
	t.text = t.text[max(0, len(t.text)-keep):]
	return len(p), nil
}

func (t *tail) String() string { return strings.TrimSpace(strings.ToValidUTF8(string(t.text), "")) }
