package nodeshell

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/nodefs"
)

const nullDevice = "/dev/null"

// outputFile collects what is written to a file, which gets it when the command ends.
type outputFile struct {
	name string
	data []byte
}

func (f *outputFile) Write(p []byte) (int, error) {
	if len(f.data)+len(p) > nodefs.MaxFileSize {
		return 0, nodefs.ErrTooLarge
	}
	f.data = append(f.data, p...)
	return len(p), nil
}

func (sh *shell) create(name string, appending bool) (*outputFile, error) {
	file := &outputFile{name: name}
	if name == nullDevice {
		return file, nil
	}
	if old, err := sh.tree.Read(sh.path(name)); appending && err == nil {
		file.data = bytes.Clone(old)
	}
	return file, sh.tree.CheckWrite(sh.path(name))
}

func (sh *shell) save(file *outputFile) error {
	if file.name == nullDevice {
		return nil
	}
	return sh.tree.Write(sh.path(file.name), file.data, 0o666&^sh.umask)
}

// read returns a file's content, or standard input for "-".
func (sh *shell) read(name string) ([]byte, error) {
	switch name {
	case nullDevice:
		return nil, nil
	case "-":
		var input outputFile
		_, err := io.Copy(&input, sh.In)
		return input.data, err
	}
	return sh.tree.Read(sh.path(name))
}

// inputFile is a file on standard input. A large one has a hash but no content, so reading is put off.
type inputFile struct {
	*nodefs.File
	content io.Reader
	err     error
}

func (f *inputFile) Read(p []byte) (int, error) {
	if f.err != nil {
		return 0, f.err
	}
	return f.content.Read(p)
}

func (sh *shell) open(name string) (io.Reader, error) {
	if name == nullDevice {
		return strings.NewReader(""), nil
	}
	file, err := sh.tree.Open(sh.path(name))
	if err != nil {
		return nil, err
	}
	data, err := sh.tree.Read(sh.path(name))
	return &inputFile{file, bytes.NewReader(data), err}, nil
}

func (sh *shell) redirected(redirections []*syntax.Redirect, run func() int) int {
	before := sh.Streams
	defer func() { sh.Streams = before }()
	var files []*outputFile
	for _, redirection := range redirections {
		file, err := sh.redirect(redirection)
		if err != nil {
			return sh.fail(1, "%s: %v", sh.args[0], err)
		}
		if file != nil {
			files = append(files, file)
		}
	}
	status := run()
	sh.Streams = before
	for _, file := range files {
		if err := sh.save(file); err != nil {
			status = sh.fail(1, "%s: %s: %v", sh.args[0], file.name, err)
		}
	}
	return status
}

func (sh *shell) redirect(r *syntax.Redirect) (file *outputFile, err error) {
	if r.Op == syntax.Hdoc {
		text, err := expand.Document(sh.expansion(), r.Hdoc)
		sh.In = strings.NewReader(text)
		return nil, err
	}
	name, err := expand.Literal(sh.expansion(), r.Word)
	if err != nil {
		return nil, err
	}
	outputs := map[string]*io.Writer{"1": &sh.Out, "2": &sh.Err}
	output := &sh.Out
	if r.N != nil {
		output = outputs[r.N.Value]
	}
	switch {
	case r.Op == syntax.RdrIn && r.N == nil:
		sh.In, err = sh.open(name)
	case r.Op == syntax.DplOut && output != nil && outputs[name] != nil:
		*output = *outputs[name]
	case (r.Op == syntax.RdrOut || r.Op == syntax.AppOut) && output != nil:
		if file, err = sh.create(name, r.Op == syntax.AppOut); err == nil {
			*output = file
		}
	default:
		return nil, unsupported(r)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return file, nil
}
