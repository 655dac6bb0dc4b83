// Package doctor is the command that checks a provider configuration against its cluster.
package doctor

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
)

const usage = `Usage: pulumi-resource-proxmox doctor [--stack NAME] [--ssh]

Checks the endpoint, TLS, login, privileges, storages and SSH, and that all lead to one cluster.
It says how to mend what fails. It changes nothing on the cluster.
The exit status is 1 if a check failed.

  --stack NAME  Use the proxmox:* config of this stack of the project in the current directory.
                As in the provider, the environment (PROXMOX_VE_*) fills in what it leaves out.
  --ssh         Try SSH to the nodes even if no ssh setting is given.
`

// Run is the command. It returns the exit status.
func Run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	return run(ctx, args, os.Getenv, stdout, stderr)
}

func run(ctx context.Context, args []string, getenv func(string) string, stdout, stderr io.Writer) int {
	flags := flag.NewFlagSet("doctor", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	stack, forceSSH := flags.String("stack", "", ""), flags.Bool("ssh", false, "")
	err := flags.Parse(args)
	if err == nil && flags.NArg() > 0 {
		err = fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	switch {
	case errors.Is(err, flag.ErrHelp):
		fmt.Fprint(stdout, usage)
		return 0
	case err != nil:
		fmt.Fprintf(stderr, "error: %v\n\n%s", err, usage)
		return 2
	}
	e := &exam{out: stdout, getenv: getenv}
	e.examine(ctx, *stack, *forceSSH)
	fmt.Fprintf(stdout, "\n%d failed, %d to consider.\n", e.failures, e.warnings)
	return min(e.failures, 1)
}

// exam is one run of the checks.
type exam struct {
	out     io.Writer
	getenv  func(string) string
	config  cluster.Config
	cluster *cluster.Cluster

	failures, warnings int
}

func (e *exam) examine(ctx context.Context, stack string, forceSSH bool) {
	if !e.checkSettings(ctx, stack) {
		return
	}
	defer e.cluster.Close()
	version, ok := e.checkConnection(ctx)
	if !ok {
		return
	}
	e.checkFailover(ctx, e.checkIdentity(ctx))
	online := e.checkNodes(ctx)
	e.checkPrivileges(ctx, version)
	e.checkStorages(ctx, online)
	e.checkSSH(ctx, online, forceSSH)
}

func (e *exam) checkSettings(ctx context.Context, stack string) bool {
	config, err := cluster.StackConfig(ctx, stack)
	if err == nil {
		e.config, err = config.WithEnvironment(e.getenv)
	}
	if err == nil {
		e.cluster, err = cluster.Open(e.config, e.getenv)
	}
	switch {
	case err != nil && stack == "":
		e.fail("settings", "%v\nOnly the environment was read; add --stack NAME to use a stack's config.", err)
	case err != nil:
		e.fail("settings", "%v", err)
	case stack == "":
		e.pass("settings", "from the environment")
	default:
		e.pass("settings", "from stack %s and the environment", stack)
	}
	return err == nil
}

func (e *exam) pass(topic, format string, args ...any) { e.print("ok", topic, format, args) }

// note is for what only some programs need.
func (e *exam) note(topic, format string, args ...any) { e.print("note", topic, format, args) }

func (e *exam) warn(topic, format string, args ...any) {
	e.warnings++
	e.print("WARN", topic, format, args)
}

func (e *exam) fail(topic, format string, args ...any) {
	e.failures++
	e.print("FAIL", topic, format, args)
}

func (e *exam) print(verdict, topic, format string, args []any) {
	lead := fmt.Sprintf("%-5s %-11s ", verdict, topic)
	fmt.Fprintln(e.out, lead+strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", "\n"+strings.Repeat(" ", len(lead))))
}
