package nodessh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"golang.org/x/crypto/ssh"
)

// elevation is how a login becomes root.
type elevation struct {
	sudo     bool
	password string // set only if sudo asks for it
}

// findElevation learns whether sudo wants the password: one sent unasked would become the command's input.
func (p *Pool) findElevation(ctx context.Context, client *ssh.Client) (elevation, error) {
	if client.User() == "root" || p.options.Password == "" {
		return elevation{sudo: client.User() != "root"}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, p.options.DialTimeout)
	defer cancel()
	e := elevation{sudo: true}
	err := p.try(ctx, client, []string{"sudo", "-n", "-k", "--", "sh", "-c", ":"}, nil)
	if _, asks := errors.AsType[*ExitError](err); asks {
		// Tried on its own, because after a wrong password sudo would take a command's input for further attempts.
		e.password = p.options.Password
		argv, stdin := e.apply([]string{"true"}, nil)
		err = p.try(ctx, client, argv, stdin)
	}
	if exit, refused := errors.AsType[*ExitError](err); refused {
		return e, &sudoError{client.User(), exit.Stderr}
	}
	if err != nil {
		return e, fmt.Errorf("trying sudo: %w", err)
	}
	return e, nil
}

func (p *Pool) try(ctx context.Context, client *ssh.Client, argv []string, stdin io.Reader) error {
	session, err := p.awaitSession(ctx, client)
	if err == nil {
		_, err = execute(ctx, session, Capture{Stdin: stdin}, argv)
	}
	return err
}

func (e elevation) apply(argv []string, stdin io.Reader) ([]string, io.Reader) {
	switch {
	case !e.sudo:
		return argv, stdin
	case e.password == "":
		return append([]string{"sudo", "-n", "--"}, argv...), stdin
	}
	input := io.Reader(strings.NewReader(e.password + "\n"))
	if stdin != nil {
		input = io.MultiReader(input, stdin)
	}
	// Through sh, like the probe, so that the same sudoers rule applies; -k makes sudo ask every time.
	return append([]string{"sudo", "-S", "-k", "-p", "", "--", "sh", "-c", `exec "$@"`, "sh"}, argv...), input
}

var sudoRefusal = regexp.MustCompile(`sudo: (a password is required|.*password (was provided|attempt)|.*not found)|` +
	`sudoers|not allowed to (execute|run sudo)|may not run sudo|not found: sudo`)

func (e elevation) explain(user string, exit *ExitError) error {
	if !e.sudo || !sudoRefusal.MatchString(exit.Stderr) {
		return exit
	}
	return &sudoError{user, exit.Stderr}
}

type sudoError struct{ user, stderr string }

func (e *sudoError) Error() string {
	return fmt.Sprintf("%s cannot become root: %s. Log in as root, or install sudo on the node and either allow "+
		"\"%s ALL=(root) NOPASSWD: ALL\" or set ssh.password to the account's password", e.user, e.stderr, e.user)
}
