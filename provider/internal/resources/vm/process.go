package vm

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// MaxStdin is the most bytes that the API passes to a process.
const MaxStdin = 64 << 10

// agentCallsAtOnce leaves a node one of its three API workers. A call holds its worker for seconds if the agent is silent.
const agentCallsAtOnce = 2

// inAgentSlot runs one call to a VM's agent.
func inAgentSlot(ctx context.Context, g *guest.Guest, call func() error) error {
	unlock, err := g.API.Lock(ctx, fmt.Sprintf("the guest agents on %s (%d)", g.Node, g.VMID%agentCallsAtOnce))
	if err != nil {
		return err
	}
	defer unlock()
	return call()
}

// PingAgent fails unless a VM's agent answers now.
func PingAgent(ctx context.Context, g *guest.Guest) error {
	if !new(driver).CanReport(g.Live) {
		return fmt.Errorf("%s has no guest agent; set agent.enabled to true, and install qemu-guest-agent in it", g)
	}
	return inAgentSlot(ctx, g, func() error {
		return g.API.Run(ctx, pve.Call{
			Method: http.MethodPost, Path: g.Path("agent", "ping"), What: "reach the guest agent of " + g.String(), Repeatable: true,
			GiveUp: guest.IsAgentUnavailable,
		})
	})
}

// AwaitAgent waits until a VM's agent answers.
func AwaitAgent(ctx context.Context, g *guest.Guest, timeout time.Duration) error {
	return pve.Await(ctx, pve.Wait{
		What: "the guest agent of " + g.String(), Timeout: timeout,
		Advice: "Check that qemu-guest-agent is installed and running in the guest; or raise the timeout.",
		Poll: func(ctx context.Context) (bool, string, error) {
			err := PingAgent(ctx, g)
			if guest.IsAgentUnavailable(err) {
				return false, "it does not answer", nil
			}
			return err == nil, "", err
		},
	})
}

// StartProcess starts a program in a VM through its agent. Only a repeatable one is started again after a lost answer.
func StartProcess(ctx context.Context, g *guest.Guest, argv []string, stdin string, repeatable bool) (pid int, err error) {
	command := make([]string, len(argv))
	for i, argument := range argv {
		command[i] = pve.AsBytes(argument)
	}
	params := pve.Params{"command": command}
	if stdin != "" {
		params["input-data"] = pve.AsBytes(stdin)
	}
	var started struct{ PID pve.Int }
	err = inAgentSlot(ctx, g, func() error {
		return g.API.Run(ctx, pve.Call{
			Method: http.MethodPost, Path: g.Path("agent", "exec"), Params: params, Out: &started,
			What: "start a program in " + g.String(), Repeatable: repeatable,
		})
	})
	return int(started.PID), err
}

// Process is a program that has ended. One that a signal ended has the code 128 and that signal, as in a shell.
type Process struct {
	ExitCode       int
	Stdout, Stderr string
}

// ReadProcess returns nil while the process runs. The agent tells of its end only once.
func ReadProcess(ctx context.Context, g *guest.Guest, pid int) (*Process, error) {
	var status struct {
		Exited           pve.Bool
		ExitCode, Signal pve.Int
		Out              pve.String `json:"out-data"`
		Err              pve.String `json:"err-data"`
	}
	err := inAgentSlot(ctx, g, func() error { return g.API.Get(ctx, g.Path("agent", "exec-status"), pve.Params{"pid": pid}, &status) })
	if err != nil || !status.Exited {
		return nil, err
	}
	if status.Signal != 0 {
		status.ExitCode = 128 + status.Signal
	}
	return &Process{int(status.ExitCode), pve.FromBytes(string(status.Out)), pve.FromBytes(string(status.Err))}, nil
}
