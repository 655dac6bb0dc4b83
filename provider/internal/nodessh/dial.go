package nodessh

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
)

const keepaliveInterval = 15 * time.Second

// unreachableError is a failure before any SSH server answered, so the next address is worth trying.
type unreachableError struct{ error }

func (e unreachableError) Unwrap() error { return e.error }

func (p *Pool) dial(ctx context.Context, t *target) (*ssh.Client, error) {
	var jump *ssh.Client
	if t.via != nil {
		var err error
		if jump, err = p.dial(ctx, t.via); err != nil {
			return nil, fmt.Errorf("jump host %s: %w", t.via.alias, err)
		}
	}
	client, err := p.login(ctx, t, jump)
	switch {
	case err == nil:
		go keepAlive(client, jump)
	case jump != nil:
		_ = jump.Close()
	}
	return client, err
}

func (p *Pool) login(ctx context.Context, t *target, jump *ssh.Client) (*ssh.Client, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, p.options.DialTimeout, fmt.Errorf("no answer within %s", p.options.DialTimeout))
	defer cancel()
	offered, err := p.options.credentials(ctx, t)
	if err != nil {
		return nil, err
	}
	if ctx.Err() != nil {
		return nil, fmt.Errorf("waiting for the SSH agent: %w", context.Cause(ctx))
	}
	config := &ssh.ClientConfig{User: t.user, Auth: offered.methods()}
	if err := p.trust.protect(ctx, t, config); err != nil {
		return nil, err
	}
	var answered atomic.Bool
	check := config.HostKeyCallback
	config.HostKeyCallback = func(name string, remote net.Addr, key ssh.PublicKey) error {
		answered.Store(true)
		return check(name, remote, key)
	}

	var client *ssh.Client
	conn, err := connect(ctx, t, jump)
	if err == nil {
		client, err = handshake(ctx, conn, t.address(), config)
	}
	switch {
	case err == nil:
		return client, nil
	case !answered.Load():
		return nil, unreachableError{fmt.Errorf("cannot reach %s: %w", t.address(), err)}
	case strings.Contains(err.Error(), "unable to authenticate") || strings.Contains(err.Error(), "authentication failures"):
		return nil, &refusedError{target: t, offered: offered, cause: err}
	}
	return nil, fmt.Errorf("logging in to %s: %w", t.address(), err)
}

func connect(ctx context.Context, t *target, jump *ssh.Client) (net.Conn, error) {
	switch {
	case jump != nil:
		return jump.DialContext(ctx, "tcp", t.address())
	case t.config.proxy("proxycommand") != "":
		return startProxyCommand(t.expandTokens(t.config.proxy("proxycommand")))
	}
	network := "tcp"
	switch strings.ToLower(t.config.first("addressfamily")) {
	case "inet":
		network = "tcp4"
	case "inet6":
		network = "tcp6"
	}
	return new(net.Dialer).DialContext(ctx, network, t.address())
}

// handshake closes conn if it fails or ctx ends first.
func handshake(ctx context.Context, conn net.Conn, address string, config *ssh.ClientConfig) (*ssh.Client, error) {
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	c, channels, requests, err := ssh.NewClientConn(conn, address, config)
	if !stop() {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		if proxy, ok := conn.(*proxyConn); ok {
			return nil, proxy.explain(err)
		}
		return nil, err
	}
	return ssh.NewClient(c, channels, requests), nil
}

// keepAlive closes a connection whose peer has fallen silent, so that nothing waits on it for ever,
// and then the jump host that carried it.
func keepAlive(client, jump *ssh.Client) {
	closed := make(chan struct{})
	go func() {
		_ = client.Wait()
		close(closed)
	}()
	ticker := time.NewTicker(keepaliveInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			silence := time.AfterFunc(3*keepaliveInterval, func() { _ = client.Close() })
			_, _, _ = client.SendRequest("keepalive@openssh.com", true, nil)
			silence.Stop()
		case <-closed:
			if jump != nil {
				_ = jump.Close()
			}
			return
		}
	}
}

// proxyConn talks to a ProxyCommand.
type proxyConn struct {
	net.Conn
	kill   context.CancelFunc
	exited chan struct{}
	stderr tail
}

// shellCommand runs a command line of the ssh config. Windows has no shell for it.
func shellCommand(ctx context.Context, line string) *exec.Cmd {
	if words := splitWords(line); runtime.GOOS == "windows" && len(words) > 0 {
		return exec.CommandContext(ctx, words[0], words[1:]...)
	}
	return exec.CommandContext(ctx, cmp.Or(os.Getenv("SHELL"), "/bin/sh"), "-c", line)
}

func startProxyCommand(command string) (net.Conn, error) {
	if runtime.GOOS != "windows" {
		command = "exec " + command
	}
	ctx, kill := context.WithCancel(context.Background())
	near, far := net.Pipe()
	conn := &proxyConn{Conn: near, kill: kill, exited: make(chan struct{})}
	cmd := shellCommand(ctx, command)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = far, closeAtEOF{far}, &conn.stderr
	cmd.WaitDelay = time.Second
	if err := cmd.Start(); err != nil {
		kill()
		return nil, fmt.Errorf("ProxyCommand: %w", err)
	}
	go func() {
		_ = cmd.Wait()
		close(conn.exited)
	}()
	return conn, nil
}

func (c *proxyConn) Close() error {
	time.AfterFunc(time.Second, c.kill) // it may yet exit by itself, and say why
	return c.Conn.Close()
}

func (c *proxyConn) explain(err error) error {
	_ = c.Close()
	<-c.exited
	if stderr := c.stderr.String(); stderr != "" {
		return fmt.Errorf("%w (ProxyCommand said: %s)", err, stderr)
	}
	return err
}

// closeAtEOF passes the end of a command's output on to the reader of the pipe.
type closeAtEOF struct{ net.Conn }

func (c closeAtEOF) ReadFrom(r io.Reader) (int64, error) {
	defer c.Close()
	return io.Copy(c.Conn, r)
}
