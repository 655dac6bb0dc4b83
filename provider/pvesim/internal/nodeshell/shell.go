// Package nodeshell is the shell of a simulated node. It interprets the common part of the POSIX language over
// the node's simulated files, and has no way to run or open anything on the host.
package nodeshell

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/nodefs"
)

const (
	maxDepth = 64

	statusMisuse   = 2
	statusNotFound = 127
)

// Streams are a command's standard input, output and error.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

type shell struct {
	Streams
	ctx    context.Context
	server *api.Server
	tree   nodefs.Tree
	depth  int
	// process is set in a guest, where there is no server.
	process *Process

	args      []string // $0 first
	variables map[string]string
	dir       string
	umask     fs.FileMode
	status    int
	exited    bool
	// stopOnError is set -e, which does not apply while a condition is tested.
	stopOnError bool
	conditions  int
}

// Run interprets a script as a user of a node, and returns its exit status.
func Run(ctx context.Context, server *api.Server, node, user, script string, streams Streams) int {
	tree := nodefs.Tree{Cluster: server.Cluster, Node: node, User: user}
	sh := newShell(ctx, tree, streams)
	sh.server = server
	return sh.source(script)
}

func newShell(ctx context.Context, tree nodefs.Tree, streams Streams) *shell {
	return &shell{
		Streams: streams, ctx: ctx, tree: tree, args: []string{"bash"}, dir: tree.Home(), umask: 0o022,
		variables: map[string]string{"HOME": tree.Home(), "USER": tree.User},
	}
}

func (sh *shell) subshell() *shell {
	sub := *sh
	sub.variables = maps.Clone(sh.variables)
	sub.depth++
	return &sub
}

func (sh *shell) fail(status int, format string, args ...any) int {
	fmt.Fprintf(sh.Err, format+"\n", args...)
	return status
}

// abort ends the script.
func (sh *shell) abort(err error) int {
	sh.exited = true
	return sh.fail(statusMisuse, "%s: %v", sh.args[0], err)
}

func (sh *shell) source(script string) int {
	file, err := syntax.NewParser(syntax.Variant(syntax.LangPOSIX)).Parse(strings.NewReader(script), "")
	if err != nil {
		return sh.abort(err)
	}
	return sh.list(file.Stmts)
}

func (sh *shell) list(statements []*syntax.Stmt) (status int) {
	for _, statement := range statements {
		if sh.exited {
			return sh.status
		}
		status = sh.statement(statement)
	}
	return status
}

func (sh *shell) condition(statements ...*syntax.Stmt) int {
	sh.conditions++
	defer func() { sh.conditions-- }()
	return sh.list(statements)
}

func (sh *shell) statement(s *syntax.Stmt) int {
	switch {
	case sh.ctx.Err() != nil:
		sh.status = sh.abort(sh.ctx.Err())
	case sh.depth > maxDepth || s.Background:
		sh.status = sh.abort(unsupported(s))
	default:
		sh.status = sh.redirected(s.Redirs, func() int { return sh.command(s.Cmd) })
	}
	chain, isChain := s.Cmd.(*syntax.BinaryCmd)
	if s.Negated {
		sh.status = statusOf(sh.status != 0)
	} else if sh.status != 0 && sh.stopOnError && sh.conditions == 0 && (!isChain || chain.Op == syntax.Pipe) {
		sh.exited = true
	}
	return sh.status
}

func statusOf(success bool) int {
	if success {
		return 0
	}
	return 1
}

func unsupported(node syntax.Node) error {
	return fmt.Errorf("the simulator's shell does not support what is at %s", node.Pos())
}

func (sh *shell) command(command syntax.Command) int {
	switch c := command.(type) {
	case nil:
		return 0
	case *syntax.CallExpr:
		return sh.call(c)
	case *syntax.BinaryCmd:
		return sh.chain(c)
	case *syntax.Block:
		return sh.list(c.Stmts)
	case *syntax.Subshell:
		return sh.subshell().list(c.Stmts)
	case *syntax.IfClause:
		for ; c != nil; c = c.Else {
			if sh.condition(c.Cond...) == 0 {
				return sh.list(c.Then)
			}
		}
		return 0
	case *syntax.ForClause:
		return sh.loop(c)
	}
	return sh.abort(unsupported(command))
}

func (sh *shell) chain(c *syntax.BinaryCmd) int {
	if c.Op == syntax.Pipe {
		var pipe bytes.Buffer
		writer, reader := sh.subshell(), sh.subshell()
		writer.Out, reader.In = &pipe, &pipe
		writer.statement(c.X)
		return reader.statement(c.Y)
	}
	if status := sh.condition(c.X); sh.exited || (status == 0) != (c.Op == syntax.AndStmt) {
		return status
	}
	return sh.statement(c.Y)
}

func (sh *shell) loop(c *syntax.ForClause) (status int) {
	words, ok := c.Loop.(*syntax.WordIter)
	if !ok {
		return sh.abort(unsupported(c))
	}
	items, err := expand.Fields(sh.expansion(), words.Items...)
	if err != nil {
		return sh.abort(err)
	}
	if !words.InPos.IsValid() {
		items = sh.args[1:]
	}
	for _, item := range items {
		sh.variables[words.Name.Value] = item
		status = sh.list(c.Do)
	}
	return status
}

func (sh *shell) call(c *syntax.CallExpr) int {
	argv, err := expand.Fields(sh.expansion(), c.Args...)
	if err != nil {
		return sh.abort(err)
	}
	if len(argv) > 0 {
		return sh.exec(argv) // no simulated program reads its environment, so assignments before it have no effect
	}
	status := 0
	for _, assignment := range c.Assigns {
		config := sh.expansion()
		config.CmdSubst = func(w io.Writer, s *syntax.CmdSubst) error {
			status = sh.substitute(w, s)
			return nil
		}
		if sh.variables[assignment.Name.Value], err = expand.Literal(config, assignment.Value); err != nil {
			return sh.abort(err)
		}
	}
	return status
}

func (sh *shell) substitute(w io.Writer, s *syntax.CmdSubst) int {
	sub := sh.subshell()
	sub.Out = w
	return sub.list(s.Stmts)
}

func (sh *shell) expansion() *expand.Config {
	return &expand.Config{
		Env: sh,
		CmdSubst: func(w io.Writer, s *syntax.CmdSubst) error {
			sh.substitute(w, s)
			return nil
		},
		ReadDir2: func(dir string) (entries []fs.DirEntry, err error) {
			files, err := sh.tree.List(sh.path(dir))
			if errors.Is(err, nodefs.ErrNotExist) {
				return nil, fs.ErrNotExist
			}
			for _, file := range files {
				entries = append(entries, fs.FileInfoToDirEntry(file))
			}
			return entries, err
		},
	}
}

// Get implements expand.Environ.
func (sh *shell) Get(name string) expand.Variable {
	value, set := sh.variables[name]
	switch position, err := strconv.Atoi(name); {
	case name == "@" || name == "*":
		return expand.Variable{Set: true, Kind: expand.Indexed, List: sh.args[1:]}
	case name == "#":
		value, set = strconv.Itoa(len(sh.args)-1), true
	case name == "?":
		value, set = strconv.Itoa(sh.status), true
	case name == "$":
		value, set = ownPID, true
	case name == "PWD":
		value, set = sh.dir, true
	case strings.HasPrefix(name, "HOME "): // ~user, which would otherwise be looked up on the host
		value, set = nodefs.Tree{User: strings.TrimPrefix(name, "HOME ")}.Home(), true
	case err == nil && position >= 0 && position < len(sh.args):
		value, set = sh.args[position], true
	}
	if !set {
		return expand.Variable{}
	}
	return expand.Variable{Set: true, Kind: expand.String, Str: value}
}

// Each implements expand.Environ. POSIX has no expansion that lists variables.
func (sh *shell) Each(func(string, expand.Variable) bool) {}

func (sh *shell) path(name string) string {
	if path.IsAbs(name) {
		return name
	}
	return path.Join(sh.dir, name)
}
