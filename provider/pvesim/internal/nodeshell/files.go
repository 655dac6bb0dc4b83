package nodeshell

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/nodefs"
)

// each applies an operation to every file, going on after a failure as the real programs do.
func (sh *shell) each(program string, names []string, operation func(name string) error) (status int) {
	for _, name := range names {
		if err := operation(name); err != nil {
			status = sh.fail(1, "%s: %s: %v", program, name, err)
		}
	}
	return status
}

func orStdin(names []string) []string {
	if len(names) == 0 {
		return []string{"-"}
	}
	return names
}

func (sh *shell) input(name string) (io.Reader, error) {
	if name == "-" {
		return sh.In, nil
	}
	return sh.open(name)
}

func cat(sh *shell, in invocation) int {
	return sh.each("cat", orStdin(in.operands), func(name string) error {
		source, err := sh.input(name)
		if err == nil {
			_, err = io.Copy(sh.Out, source)
		}
		return err
	})
}

func tee(sh *shell, in invocation) int {
	data, err := sh.read("-")
	if err == nil {
		_, err = sh.Out.Write(data)
	}
	if err != nil {
		return sh.fail(1, "tee: %v", err)
	}
	return sh.each("tee", in.operands, func(name string) error {
		file, err := sh.create(name, in.has('a'))
		if err != nil {
			return err
		}
		file.data = append(file.data, data...)
		return sh.save(file)
	})
}

func sha256sum(sh *shell, in invocation) int {
	return sh.each("sha256sum", orStdin(in.operands), func(name string) error {
		source, err := sh.input(name)
		if file, ok := source.(*inputFile); ok {
			sh.println(file.SHA256() + "  " + name)
			return nil
		}
		hash := sha256.New()
		if err == nil {
			_, err = io.Copy(hash, source)
		}
		if err == nil {
			sh.println(fmt.Sprintf("%x  %s", hash.Sum(nil), name))
		}
		return err
	})
}

func ls(sh *shell, in invocation) int {
	if len(in.operands) == 0 {
		in.operands = []string{"."}
	}
	return sh.each("ls", in.operands, func(name string) error {
		entries, err := sh.tree.List(sh.path(name))
		if errors.Is(err, nodefs.ErrNotDir) {
			sh.println(name)
			return nil
		}
		for _, entry := range entries {
			if in.has('A') || !strings.HasPrefix(entry.Name(), ".") {
				sh.println(entry.Name())
			}
		}
		return err
	})
}

// grep reads every pattern as an extended one.
func grep(sh *shell, in invocation) int {
	expression := in.operands[0]
	if in.has('F') {
		expression = regexp.QuoteMeta(expression)
	}
	if in.has('x') {
		expression = "^(?:" + expression + ")$"
	}
	pattern, err := regexp.Compile(expression)
	if err != nil {
		return sh.fail(statusMisuse, "grep: %v", err)
	}
	found := false
	failed := sh.each("grep", orStdin(in.operands[1:]), func(name string) error {
		data, err := sh.read(name)
		for line := range strings.Lines(string(data)) {
			line = strings.TrimSuffix(line, "\n")
			if pattern.MatchString(line) != in.has('v') {
				if found = true; !in.has('q') {
					sh.println(line)
				}
			}
		}
		return err
	})
	return max(statusMisuse*failed, statusOf(found))
}

// readlink prints nothing, and fails, for a file that is no link.
func readlink(sh *shell, in invocation) int {
	file := sh.path(in.operands[0])
	if in.has('f') {
		return sh.println(sh.tree.Resolve(file))
	}
	target, isLink := sh.tree.ReadLink(file)
	if !isLink {
		return 1
	}
	return sh.println(target)
}

func mkdir(sh *shell, in invocation) int {
	return sh.each("mkdir", in.operands, func(name string) error { return sh.tree.Mkdir(sh.path(name), in.has('p')) })
}

func rm(sh *shell, in invocation) int {
	return sh.each("rm", in.operands, func(name string) error {
		file, err := sh.tree.Stat(sh.path(name))
		switch {
		case (err != nil || name == "") && in.has('f'):
			return nil
		case err == nil && file.IsDir() && !in.has('r'):
			return nodefs.ErrIsDir
		}
		return sh.tree.Remove(sh.path(name), in.has('r'))
	})
}

// transfer gives each source its destination: the last operand, or a name inside it if that is a directory.
func (sh *shell) transfer(program string, in invocation, operation func(from, to string) error) int {
	last := len(in.operands) - 1
	target := sh.path(in.operands[last])
	file, err := sh.tree.Stat(target)
	into := err == nil && file.IsDir() && !in.has('T')
	if !into && last > 1 {
		return sh.fail(1, "%s: target '%s': %v", program, in.operands[last], nodefs.ErrNotDir)
	}
	return sh.each(program, in.operands[:last], func(name string) error {
		if into {
			return operation(sh.path(name), path.Join(target, path.Base(name)))
		}
		return operation(sh.path(name), target)
	})
}

func mv(sh *shell, in invocation) int { return sh.transfer("mv", in, sh.tree.Rename) }

func cp(sh *shell, in invocation) int {
	return sh.transfer("cp", in, func(from, to string) error {
		data, err := sh.tree.Read(from)
		if err != nil {
			return err
		}
		file, err := sh.tree.Stat(from)
		if err != nil || !in.has('p') {
			return cmp.Or(err, sh.tree.Write(to, data, 0o666&^sh.umask))
		}
		owner, group := file.Owners()
		return cmp.Or(sh.tree.Write(to, data, 0o600), sh.tree.Chown(to, owner, group), sh.tree.Chmod(to, file.Mode().Perm()))
	})
}

func chmod(sh *shell, in invocation) int {
	mode, err := strconv.ParseUint(in.operands[0], 8, 12)
	if err != nil {
		return sh.fail(1, "chmod: the simulator knows only octal modes, not '%s'", in.operands[0])
	}
	names := slices.DeleteFunc(slices.Clone(in.operands[1:]), func(name string) bool { return name == "--" })
	return sh.each("chmod", names, func(name string) error { return sh.tree.Chmod(sh.path(name), fs.FileMode(mode)) })
}

func chown(sh *shell, in invocation) int {
	owner, group, _ := strings.Cut(in.operands[0], ":")
	return sh.each("chown", in.operands[1:], func(name string) error { return sh.tree.Chown(sh.path(name), owner, group) })
}

// stat knows the mode, the size and the owners. It takes an owner's name and number for the same, except root's.
func stat(sh *shell, in invocation) int {
	return sh.each("stat", in.operands[1:], func(name string) error {
		file, err := sh.tree.Stat(sh.path(name))
		if err != nil {
			return err
		}
		owner, group := file.Owners()
		number := strings.NewReplacer("root", "0").Replace
		sh.println(strings.NewReplacer("%a", fmt.Sprintf("%o", file.Mode().Perm()), "%s", fmt.Sprint(file.Size()),
			"%U", owner, "%G", group, "%u", number(owner), "%g", number(group)).Replace(in.operands[0]))
		return nil
	})
}

func head(sh *shell, in invocation) int {
	count, err := strconv.ParseInt(in.operands[0], 10, 64)
	if err != nil || !in.has('c') {
		return sh.fail(statusMisuse, "head: the simulator knows only -c with a number")
	}
	return sh.each("head", orStdin(in.operands[1:]), func(name string) error {
		source, err := sh.input(name)
		if err == nil {
			_, err = io.Copy(sh.Out, io.LimitReader(source, count))
		}
		return err
	})
}
