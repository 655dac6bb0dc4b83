package nodeshell

import (
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
)

// SudoUser is the one account besides root that may use sudo. It needs no password for that.
const SudoUser = "ops"

type invocation struct {
	flags    string
	operands []string
}

func (in invocation) has(flag rune) bool { return strings.ContainsRune(in.flags, flag) }

type program struct {
	// flags lists the one-letter options that it takes. With raw, it reads its arguments itself.
	flags       string
	minOperands int
	run         func(sh *shell, in invocation) int
}

const raw = "*"

var programs map[string]program

// Programs call one another, so a plain initializer would be a cycle.
func init() {
	succeed := func(*shell, invocation) int { return 0 }
	programs = map[string]program{
		":": {raw, 0, succeed}, "true": {raw, 0, succeed}, "false": {raw, 0, func(*shell, invocation) int { return 1 }},
		"sh": {"ceu", 0, runShell}, "bash": {"ceu", 0, runShell}, "sudo": {"nkH", 1, sudo}, "flock": {raw, 2, flock},
		"exec": {raw, 1, execInPlace}, "exit": {raw, 0, exit}, "set": {"eu", 0, set}, "shift": {"", 0, shift},
		"cd": {"", 1, cd}, "umask": {"", 1, umask}, "echo": {raw, 0, echo}, "printf": {raw, 1, printf},
		"test": {raw, 0, test}, "[": {raw, 1, bracket}, "id": {"un", 0, id},
		"whoami":   {"", 0, func(sh *shell, _ invocation) int { return sh.println(sh.tree.User) }},
		"hostname": {"s", 0, func(sh *shell, _ invocation) int { return sh.println(sh.tree.Node) }},
		"uname":    {"n", 0, uname},
		"pwd":      {"", 0, func(sh *shell, _ invocation) int { return sh.println(sh.dir) }},

		"cat": {"", 0, cat}, "tee": {"a", 0, tee}, "ls": {"1A", 0, ls}, "grep": {"qvxFE", 1, grep}, "sha256sum": {"", 0, sha256sum},
		"mkdir": {"p", 1, mkdir}, "rm": {"fr", 1, rm}, "mv": {"fT", 2, mv}, "cp": {"fTpP", 2, cp}, "chmod": {"", 2, chmod},
		"readlink": {"f", 1, readlink}, "chown": {"", 2, chown}, "stat": {"Lc", 2, stat}, "head": {"c", 1, head},

		"sleep": {"", 1, sleep}, "kill": {raw, 2, kill},

		"pvesh": {raw, 2, pvesh}, "qm": {raw, 2, qm}, "pct": {raw, 2, pct},
	}
}

var nodeOnly, guestOnly = []string{"pvesh", "qm", "pct"}, []string{"sleep", "kill"}

func programName(command string) string {
	if slices.Contains([]string{"/bin", "/sbin", "/usr/bin", "/usr/sbin"}, path.Dir(command)) {
		return path.Base(command)
	}
	return command
}

func (sh *shell) exec(argv []string) int {
	name := programName(argv[0])
	p, known := programs[name]
	if !known || sh.process != nil && slices.Contains(nodeOnly, name) || sh.process == nil && slices.Contains(guestOnly, name) {
		return sh.fail(statusNotFound, "%s: %s: command not found", sh.args[0], argv[0])
	}
	in := invocation{operands: argv[1:]}
	for p.flags != raw && len(in.operands) > 0 && len(in.operands[0]) > 1 && in.operands[0][0] == '-' {
		option := in.operands[0]
		in.operands = in.operands[1:]
		if option == "--" {
			break
		}
		if strings.Trim(option[1:], p.flags) != "" {
			return sh.fail(statusMisuse, "%s: the simulator does not know the option %s", name, option)
		}
		in.flags += option[1:]
	}
	if len(in.operands) < p.minOperands {
		return sh.fail(statusMisuse, "%s: missing operand", name)
	}
	return p.run(sh, in)
}

func (sh *shell) println(text string) int {
	_, err := fmt.Fprintln(sh.Out, text)
	return statusOf(err == nil)
}

func runShell(sh *shell, in invocation) int {
	sub := sh.subshell()
	sub.args, sub.stopOnError, sub.conditions = []string{"sh"}, in.has('e'), 0
	if in.has('c') && len(in.operands) > 0 {
		if len(in.operands) > 1 {
			sub.args = in.operands[1:]
		}
		return sub.source(in.operands[0])
	}
	if len(in.operands) > 0 {
		sub.args = in.operands
	}
	file := orStdin(in.operands)[0]
	script, err := sh.read(file)
	if err != nil {
		return sh.fail(statusNotFound, "sh: %s: %v", file, err)
	}
	return sub.source(string(script))
}

func sudo(sh *shell, in invocation) int {
	if sh.tree.User != "root" && sh.tree.User != SudoUser {
		return sh.fail(1, "%s is not in the sudoers file.", sh.tree.User)
	}
	sub := sh.subshell()
	sub.tree.User = "root"
	return sub.exec(in.operands)
}

// flock runs its command. It excludes nothing, because the simulated API's locks are not files.
func flock(sh *shell, in invocation) int {
	args := in.operands
	for len(args) > 2 && strings.HasPrefix(args[0], "-") {
		if args[0] == "-w" || args[0] == "-E" {
			args = args[1:]
		}
		args = args[1:]
	}
	if len(args) < 2 {
		return sh.fail(statusMisuse, "flock: missing operand")
	}
	if err := sh.tree.CheckWrite(sh.path(args[0])); err != nil {
		return sh.fail(66, "flock: cannot open lock file %s: %v", args[0], err)
	}
	return sh.subshell().exec(args[1:])
}

func execInPlace(sh *shell, in invocation) int {
	sh.exited = true
	return sh.subshell().exec(in.operands)
}

func exit(sh *shell, in invocation) int {
	sh.exited = true
	if len(in.operands) == 0 {
		return sh.status
	}
	status, err := strconv.ParseUint(in.operands[0], 10, 8)
	if err != nil {
		return sh.fail(statusMisuse, "exit: Illegal number: %s", in.operands[0])
	}
	return int(status)
}

func set(sh *shell, in invocation) int {
	sh.stopOnError = sh.stopOnError || in.has('e')
	if len(in.operands) > 0 {
		sh.args = slices.Concat(sh.args[:1], in.operands)
	}
	return 0
}

func shift(sh *shell, in invocation) int {
	count, err := strconv.Atoi(append(in.operands, "1")[0])
	if err != nil || count < 0 || count >= len(sh.args) {
		return sh.fail(statusMisuse, "shift: can't shift that many")
	}
	sh.args = slices.Concat(sh.args[:1], sh.args[1+count:])
	return 0
}

func cd(sh *shell, in invocation) int {
	if _, err := sh.tree.List(sh.path(in.operands[0])); err != nil {
		return sh.fail(1, "cd: %s: %v", in.operands[0], err)
	}
	sh.dir = path.Clean(sh.path(in.operands[0]))
	return 0
}

func umask(sh *shell, in invocation) int {
	mask, err := strconv.ParseUint(in.operands[0], 8, 9)
	if err != nil {
		return sh.fail(1, "umask: Illegal number: %s", in.operands[0])
	}
	sh.umask = fs.FileMode(mask)
	return 0
}

func echo(sh *shell, in invocation) int {
	if len(in.operands) > 0 && in.operands[0] == "-n" {
		_, err := io.WriteString(sh.Out, strings.Join(in.operands[1:], " "))
		return statusOf(err == nil)
	}
	return sh.println(strings.Join(in.operands, " "))
}

func printf(sh *shell, in invocation) int {
	for args := in.operands[1:]; ; {
		text, used, err := expand.Format(sh.expansion(), in.operands[0], args)
		if err == nil {
			_, err = io.WriteString(sh.Out, text)
		}
		if err != nil {
			return sh.fail(1, "printf: %v", err)
		}
		args = args[used:]
		if used == 0 || len(args) == 0 {
			return 0
		}
	}
}

func id(sh *shell, in invocation) int {
	switch {
	case in.has('n'):
		return sh.println(sh.tree.User)
	case sh.tree.User == "root":
		return sh.println("0")
	}
	return sh.println("1000")
}

func uname(sh *shell, in invocation) int {
	if in.has('n') {
		return sh.println(sh.tree.Node)
	}
	return sh.println("Linux")
}

func bracket(sh *shell, in invocation) int {
	last := len(in.operands) - 1
	if in.operands[last] != "]" {
		return sh.fail(statusMisuse, "[: missing ]")
	}
	return test(sh, invocation{operands: in.operands[:last]})
}

func test(sh *shell, in invocation) int {
	switch args := in.operands; {
	case len(args) < 2:
		return statusOf(len(args) == 1 && args[0] != "")
	case len(args) == 3 && (args[1] == "=" || args[1] == "!="):
		return statusOf((args[0] == args[2]) == (args[1] == "="))
	case args[0] == "!":
		if status := test(sh, invocation{operands: args[1:]}); status != statusMisuse {
			return statusOf(status != 0)
		}
		return statusMisuse
	case len(args) == 2:
		file, err := sh.tree.Stat(sh.path(args[1]))
		exists := err == nil && args[1] != ""
		_, isLink := sh.tree.ReadLink(sh.path(args[1]))
		results := map[string]bool{
			"-n": args[1] != "", "-z": args[1] == "", "-e": exists, "-f": exists && !file.IsDir(), "-d": exists && file.IsDir(),
			"-s": exists && file.Size() > 0, "-x": exists && file.Mode()&0o111 != 0, "-L": isLink,
		}
		if result, known := results[args[0]]; known {
			return statusOf(result)
		}
	}
	return sh.fail(statusMisuse, "test: the simulator does not know the test %q", in.operands)
}
