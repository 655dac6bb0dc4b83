// Command pvesim serves a simulated Proxmox VE cluster on loopback until it is interrupted.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "pvesim:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) (err error) {
	options, logFile, err := parseFlags(args, stderr)
	if err != nil {
		return err
	}
	if logFile != "" {
		// Appending lets a reader truncate the file between two counts.
		file, openErr := os.OpenFile(logFile, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o600) //nolint:gosec // The user names it.
		if openErr != nil {
			return openErr
		}
		defer func() { err = errors.Join(err, file.Close()) }()
		options.Log = file
	}
	sim, err := pvesim.Start(options.Options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, sim.Close()) }()
	env := sim.Env()
	if !options.noSSH {
		sshEnv, err := sim.SSHEnv()
		if err != nil {
			return err
		}
		maps.Copy(env, sshEnv)
	}
	control, url, err := serveControl(sim)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, control.Close()) }()
	env["PVESIM_CONTROL"] = url
	if options.json {
		err = json.NewEncoder(stdout).Encode(env)
	} else {
		_, err = io.WriteString(stdout, exports(env))
	}
	if err != nil {
		return err
	}
	_, _ = fmt.Fprintf(stderr, "Simulating Proxmox VE %s on %s. Press Ctrl-C to stop.\n", sim.Version(), strings.Join(sim.Nodes(), ", "))
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Minute):
			// Nothing here reads the requests kept in memory.
			sim.ClearRequests()
		}
	}
}

type settings struct {
	pvesim.Options
	noSSH, json bool
}

func parseFlags(args []string, stderr io.Writer) (o settings, logFile string, err error) {
	flags := flag.NewFlagSet("pvesim", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.StringVar(&o.Listen, "listen", "127.0.0.1:0", "loopback `address` of the first node; port 0 picks a free one")
	flags.StringVar(&o.Identity, "identity", "", "simulators with the same `text` count as the same cluster (default: unlike any other)")
	flags.StringVar((*string)(&o.Version), "pve", string(pvesim.V9), "Proxmox VE `version`: 8.4 or 9.1")
	flags.StringVar((*string)(&o.Preset), "preset", string(pvesim.PresetDefault), "starting `state`: default, stock or recorded")
	flags.StringVar(&logFile, "log", "", "write a line for each request (method, path, status) to this `file`")
	flags.BoolVar(&o.noSSH, "no-ssh", false, "serve no SSH, as for a user who has only an API token")
	flags.BoolVar(&o.json, "json", false, "print the variables as one line of JSON")
	flags.DurationVar(&o.Latency, "latency", 0, "delay added to every request")
	flags.DurationVar(&o.BootDelay, "boot-delay", time.Second, "time from a guest's start until its agent answers")
	flags.DurationVar(&o.HADelay, "ha-delay", 2*time.Second, "time that HA takes to act")
	flags.DurationVar(&o.AuthFailureDelay, "auth-failure-delay", 3*time.Second, "delay of every 401")
	flags.DurationVar(&o.LockTimeout, "lock-timeout", 10*time.Second, "how long a lock is waited for")
	flags.DurationVar(&o.StatsInterval, "stats-interval", 10*time.Second, "how stale /cluster/resources can be")
	flags.DurationVar(&o.TicketLifetime, "ticket-lifetime", 2*time.Hour, "how long a login lasts")
	o.TaskDuration, o.TaskDurations = 100*time.Millisecond, map[string]time.Duration{}
	flags.Func("task-duration", "how long tasks work, as `[type=]duration` such as 2s or qmclone=30s; repeatable (default 100ms)",
		func(value string) error { return setTaskDuration(&o.Options, value) })
	if err := flags.Parse(args); err != nil {
		return o, "", err
	}
	if flags.NArg() > 0 {
		return o, "", fmt.Errorf("unexpected argument %q: see pvesim --help", flags.Arg(0))
	}
	return o, logFile, nil
}

func setTaskDuration(o *pvesim.Options, value string) (err error) {
	if taskType, text, typed := strings.Cut(value, "="); typed {
		o.TaskDurations[taskType], err = time.ParseDuration(text)
	} else {
		o.TaskDuration, err = time.ParseDuration(value)
	}
	return err
}

var shellSafe = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// exports writes the variables as shell commands, quoting only where a shell needs it.
func exports(env map[string]string) string {
	var lines strings.Builder
	for _, name := range slices.Sorted(maps.Keys(env)) {
		value := env[name]
		if !shellSafe.MatchString(value) {
			value = "'" + strings.ReplaceAll(value, "'", `'\''`) + "'"
		}
		fmt.Fprintf(&lines, "export %s=%s\n", name, value)
	}
	return lines.String()
}
