package nodessh

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
	"strings"
	"time"
)

// The scripts are constant: names reach them only as arguments.
const (
	stageScript       = `umask 022 && mkdir -p -- "$1" && umask 077 && cat > "$2"`
	commitScript      = `chmod "$3" -- "$1" && mv -fT -- "$1" "$2"`
	readScript        = `[ -e "$1" ] || exit 44; cat -- "$1"`
	hashScript        = `[ -e "$1" ] || exit 44; sha256sum < "$1"`
	missingFileStatus = 44

	clusterFilesystem = "/etc/pve/"
	cleanupTimeout    = 5 * time.Second
)

// WriteFile replaces a file in one step, making its directory if need be. Under /etc/pve, where modes are fixed, mode is ignored.
func (p *Pool) WriteFile(ctx context.Context, node, file string, content io.Reader, mode fs.FileMode) error {
	if err := p.writeFile(ctx, node, file, content, mode); err != nil {
		return fmt.Errorf("writing %q on node %s over SSH: %w", file, node, err)
	}
	return nil
}

func (p *Pool) writeFile(ctx context.Context, node, file string, content io.Reader, mode fs.FileMode) error {
	if !path.IsAbs(file) || strings.HasSuffix(file, "/") {
		return errors.New("the path must be absolute and name a file")
	}
	// Proxmox does not list a hidden file as storage content.
	staged := path.Join(path.Dir(file), ".pulumi-"+rand.Text()+".tmp")
	commit := script(commitScript, staged, file, fmt.Sprintf("%04o", mode.Perm()))
	if strings.HasPrefix(path.Clean(file), clusterFilesystem) {
		commit = []string{"mv", "-fT", "--", staged, file}
	}
	// Two commands, because to cat a dropped connection looks like the end of the content.
	_, err := p.run(ctx, node, Capture{Stdin: content}, script(stageScript, path.Dir(file), staged))
	if err == nil {
		_, err = p.run(ctx, node, Capture{}, commit)
	}
	if err != nil && p.hasConnected(node) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
		defer cancel()
		_, _ = p.run(ctx, node, Capture{}, []string{"rm", "-f", "--", staged})
	}
	return err
}

func (p *Pool) hasConnected(node string) bool {
	state := p.state(node)
	p.mu.Lock()
	defer p.mu.Unlock()
	return state.conn != nil
}

// ReadFile returns a file's content, or an error that is fs.ErrNotExist.
func (p *Pool) ReadFile(ctx context.Context, node, file string) ([]byte, error) {
	return p.inspect(ctx, node, readScript, file)
}

var digestPattern = regexp.MustCompile(`^[0-9a-f]{64}\b`)

// SHA256 returns a file's hash in hex, or an error that is fs.ErrNotExist.
func (p *Pool) SHA256(ctx context.Context, node, file string) (string, error) {
	output, err := p.inspect(ctx, node, hashScript, file)
	if err != nil {
		return "", err
	}
	digest := digestPattern.Find(output)
	if digest == nil {
		return "", fmt.Errorf("hashing %q on node %s over SSH: sha256sum printed %q", file, node, output)
	}
	return string(digest), nil
}

func (p *Pool) inspect(ctx context.Context, node, source, file string) ([]byte, error) {
	output, err := p.run(ctx, node, Capture{}, script(source, file))
	if errors.Is(err, ErrConnectionLost) {
		output, err = p.run(ctx, node, Capture{}, script(source, file))
	}
	exit, failed := errors.AsType[*ExitError](err)
	switch {
	case err == nil:
		return output, nil
	case failed && exit.Status == missingFileStatus:
		err = fs.ErrNotExist
	case errors.Is(err, fs.ErrNotExist):
		// A file missing on this side, such as the ssh config, must not pass for the node's.
		err = errors.New(err.Error())
	}
	return nil, fmt.Errorf("reading %q on node %s over SSH: %w", file, node, err)
}

func script(source string, args ...string) []string {
	return append([]string{"sh", "-c", source, "sh"}, args...)
}
