// Command pulumi-resource-proxmox is the Proxmox VE plugin for Pulumi, and its companion commands.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"

	p "github.com/pulumi/pulumi-go-provider"
	host "github.com/pulumi/pulumi/sdk/v3/go/pulumi/provider"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/proxmox-native/pulumi-proxmox-native/provider"
	_ "github.com/proxmox-native/pulumi-proxmox-native/provider/cmd/pulumi-resource-proxmox/internal/gctuning"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/adopt"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/doctor"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
)

const program = "pulumi-resource-" + provider.Name

// A command is something that a person runs, as opposed to the engine.
type command struct {
	name    string
	summary string
	run     func(ctx context.Context, args []string, stdout, stderr io.Writer) (status int)
}

var commands = []command{
	{"adopt", "List existing guests, or a Terraform state, for `pulumi import`", adopt.Run},
	{"doctor", "Check the endpoint, TLS, login, privileges, storages and SSH", doctor.Run},
}

// exitStatus ends the program for a command that has already said what went wrong.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func main() {
	err := run(context.Background(), os.Args[1:], os.Stdout, os.Stderr)
	if status, ok := errors.AsType[exitStatus](err); ok {
		os.Exit(int(status))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	// With no argument at all a plugin waits for an engine to attach, as debuggers expect.
	if len(args) == 0 {
		fmt.Fprintf(stderr, "Waiting for Pulumi to attach. For the other commands, run `%s --help`.\n", program)
		return serve(ctx)
	}
	switch args[0] {
	case "help", "--help", "-help", "-h":
		printUsage(stdout)
		return nil
	case "version", "--version", "-version":
		fmt.Fprintln(stdout, provider.Version)
		return nil
	}
	if i := slices.IndexFunc(commands, func(c command) bool { return c.name == args[0] }); i >= 0 {
		ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
		defer stop()
		if status := commands[i].run(ctx, args[1:], stdout, stderr); status != 0 {
			return exitStatus(status)
		}
		return nil
	}
	// The engine passes its logging flags, then its own host:port.
	if strings.Contains(args[len(args)-1], ":") {
		return serve(ctx)
	}
	return fmt.Errorf("unknown command %q: run `%s --help` for the list", args[0], program)
}

func serve(ctx context.Context) error {
	capVerbosity(os.Args)
	plugin, err := provider.New()
	if err != nil {
		return err
	}
	return host.MainContext(ctx, provider.Name, func(engine *host.HostClient) (rpc.ResourceProviderServer, error) {
		server, err := p.RawServer(provider.Name, provider.Version, plugin)(engine)
		return lifecycle.WithAutonaming(cluster.WithProviderID(server)), err
	})
}

// capVerbosity edits the flag that the engine passes on. From level 9 Pulumi's SDK logs every property, secrets included.
func capVerbosity(args []string) {
	const highest = 8
	for i, arg := range args {
		var level int
		if _, err := fmt.Sscanf(arg, "-v=%d", &level); err == nil && level > highest {
			args[i] = fmt.Sprint("-v=", highest)
		}
	}
}

func printUsage(w io.Writer) {
	fmt.Fprintf(w, "The Proxmox VE plugin for Pulumi. Pulumi starts it when a program needs it.\n\n")
	fmt.Fprintf(w, "Usage:\n  %s COMMAND [flags]\n\nCommands:\n", program)
	for _, c := range commands {
		fmt.Fprintf(w, "  %-10s %s\n", c.name, c.summary)
	}
	fmt.Fprintf(w, "  %-10s %s\n", "--version", "Print the version")
	fmt.Fprintf(w, "\nRun `%s COMMAND --help` for a command's flags.\n", program)
}
