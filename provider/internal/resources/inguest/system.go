// Package inguest manages files and runs commands inside guests, with no network path to them: through the guest agent in a VM,
// and through `pct exec` on the node for a container.
package inguest

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/nodessh"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/container"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/vm"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

const (
	// stateDir is where the provider keeps its own files in a guest.
	stateDir = "/var/lib/pulumi-proxmox"
	// identityKey is, in the memory, what tells the guest from others that have had its VMID.
	identityKey = "guest"

	agentTimeout   = 5 * time.Minute
	scriptTimeout  = time.Minute
	scriptAttempts = 3

	vmIDDescription = "The id of the VM or container. A VM needs the guest agent, and the login VM.GuestAgent.Unrestricted " +
		"(VM.Monitor on Proxmox VE 8). A container needs SSH to its node."
)

var (
	errOutcomeUnknown = errors.New("its outcome is unknown")
	errStopped        = errors.New("is not running")
	errAnother        = errors.New("is not the guest that this resource was applied to")
)

// Resources lists the package's resources.
func Resources() []infer.InferredResource {
	return []infer.InferredResource{lifecycle.Resource(&GuestFile{}), lifecycle.Resource(&GuestCommand{})}
}

// system is the inside of one guest.
type system struct{ *guest.Job }

func find(ctx context.Context, vmid int) (system, error) {
	j, err := guest.Find(ctx, vmid, vm.Finder(), container.Finder())
	return system{j}, err
}

// findRecorded finds the very guest that the resource was applied to.
func findRecorded(ctx context.Context, vmid int) (system, error) {
	s, err := find(ctx, vmid)
	if err == nil && !s.isRecorded(ctx) {
		err = fmt.Errorf("%s %w", s, errAnother)
	}
	return s, err
}

func isGone(err error) bool { return guest.IsGone(err) || errors.Is(err, errAnother) }

func (s system) isRecorded(ctx context.Context) bool {
	return s.Is(lifecycle.Current(ctx).Memory.Text(identityKey))
}

func (s system) record(ctx context.Context) {
	lifecycle.Current(ctx).Memory[identityKey] = s.Identity()
}

func (s system) isContainer() bool { return s.Type() == container.Finder().Type() }

func (s system) isWindows() bool { return strings.HasPrefix(s.Live["ostype"], "w") }

func (s system) requireRunning(ctx context.Context) error {
	running, err := s.IsRunning(ctx)
	if err == nil && !running {
		err = fmt.Errorf("%s %w", s, errStopped)
	}
	return err
}

// awaitReady waits for the agent of a VM that has only just been started.
func (s system) awaitReady(ctx context.Context) error {
	if err := s.requireRunning(ctx); err != nil || s.isContainer() {
		return err
	}
	return vm.AwaitAgent(ctx, s.Guest, agentTimeout)
}

// readyToDelete returns false if the guest is gone, and with it all that the resource did.
func readyToDelete(ctx context.Context, vmid int) (s system, ready bool, err error) {
	if s, err = findRecorded(ctx, vmid); err == nil {
		err = s.awaitReady(ctx)
	}
	switch {
	case isGone(err):
		return s, false, nil
	case errors.Is(err, errStopped):
		err = fmt.Errorf("%w; start it, or if it is deleted too, name it in this resource's deletedWith option", err)
	}
	return s, err == nil, err
}

// process is a program to run as root.
type process struct {
	argv    []string
	stdin   string
	timeout time.Duration
}

// run starts the process at most once. An error that is not errOutcomeUnknown means that it has not run.
func (s system) run(ctx context.Context, p process) (vm.Process, error) {
	if s.isContainer() {
		return s.runInContainer(ctx, p)
	}
	pid, err := vm.StartProcess(ctx, s.Guest, p.argv, p.stdin, false)
	// The agent may yet act on a call that the node has given up on.
	if pve.IsOutcomeUnknown(err) || pve.Mentions(err, "guest-exec' failed") {
		return vm.Process{}, fmt.Errorf("%w: %w", errOutcomeUnknown, err)
	} else if err != nil {
		return vm.Process{}, err
	}
	var ended *vm.Process
	err = pve.Await(ctx, pve.Wait{
		What: "a program in " + s.String() + " to end", Advice: "It may still be running.", Timeout: p.timeout,
		Poll: func(ctx context.Context) (done bool, _ string, err error) {
			if ended, err = vm.ReadProcess(ctx, s.Guest, pid); guest.IsAgentUnavailable(err) {
				return false, "the guest agent does not answer", nil
			}
			return ended != nil, "", err
		},
	})
	if err != nil {
		return vm.Process{}, fmt.Errorf("%w: %w", errOutcomeUnknown, err)
	}
	return *ended, nil
}

func (s system) runInContainer(ctx context.Context, p process) (ended vm.Process, err error) {
	ctx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	capture := nodessh.Capture{Stdin: strings.NewReader(p.stdin), Limit: maxFileSize + 1, Stderr: &ended.Stderr}
	stdout, err := s.Cluster.SSH.Capture(ctx, s.Node, capture, append([]string{"pct", "exec", strconv.Itoa(s.VMID), "--"}, p.argv...)...)
	ended.Stdout = string(stdout)
	exit, failed := errors.AsType[*nodessh.ExitError](err)
	switch {
	case failed:
		ended.ExitCode, err = exit.Status, nil
	case errors.Is(err, context.DeadlineExceeded):
		err = fmt.Errorf("%w: it has not ended within %s, and may still be running", errOutcomeUnknown, p.timeout)
	case errors.Is(err, nodessh.ErrConnectionLost) || errors.Is(err, context.Canceled):
		err = fmt.Errorf("%w: %w", errOutcomeUnknown, err)
	case err != nil && !s.Cluster.HasSSH():
		err = fmt.Errorf("%w\n%s", err, sshAdvice)
	}
	return ended, err
}

const sshAdvice = "Proxmox has no API for the inside of a container, so it is reached over SSH to the node, and the provider has no ssh " +
	"settings: set proxmox:ssh or PROXMOX_VE_SSH_USERNAME."

// scriptError is one of our own scripts that ran and failed.
type scriptError struct{ vm.Process }

func (e scriptError) Error() string {
	return fmt.Sprintf("exit code %d: %s", e.ExitCode, strings.TrimSpace(e.Stderr))
}

func exitedWith(err error, code int) bool {
	failure, ok := errors.AsType[scriptError](err)
	return ok && failure.ExitCode == code
}

// scriptOnce runs a constant script. Users' text reaches it only as arguments and input.
func (s system) scriptOnce(ctx context.Context, source, stdin string, args ...string) (stdout string, err error) {
	ended, err := s.run(ctx, process{append([]string{"/bin/sh", "-c", source, "sh"}, args...), stdin, scriptTimeout})
	if err == nil && ended.ExitCode != 0 {
		err = scriptError{ended}
	}
	return ended.Stdout, err
}

// script is for a script that can be repeated.
func (s system) script(ctx context.Context, source string, args ...string) (stdout string, err error) {
	err = untilKnown(ctx, func() (err error) {
		stdout, err = s.scriptOnce(ctx, source, "", args...)
		return err
	})
	return stdout, err
}

func untilKnown(ctx context.Context, attempt func() error) (err error) {
	for range scriptAttempts {
		if err = attempt(); !errors.Is(err, errOutcomeUnknown) || ctx.Err() != nil {
			break
		}
	}
	return err
}

// statePath names a file of the provider's own. With the VMID in it, a clone takes nothing over from its template.
func (s system) statePath(kind, key string) string {
	return fmt.Sprintf("%s/%s-%d-%s", stateDir, kind, s.VMID, hash(key)[:32])
}

func hash(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func validateVMID(v *lifecycle.Validation, vmid int) {
	if err := settings.CheckVMID(vmid); err != nil && v.Inputs.Known("vmId") {
		v.Fail("vmId", "%v", err)
	}
}

// compareGuest notices a guest that is rebuilt under its id, which changes no input.
func compareGuest(d *lifecycle.Diff, vmid int) {
	d.Replace("vmId")
	if guest.Replaced(d.Context, vmid, d.Memory.Text(identityKey)) {
		d.Force("vmId")
	}
}

// preview checks the way into a guest that exists. One that does not may be made by this run.
func preview(ctx context.Context, vmid int) error {
	c, err := cluster.From(ctx)
	if err != nil || !c.PreviewChecks || vmid == 0 {
		return err
	}
	checks := preflight.New(ctx, c)
	guests, _ := c.API.Guests(ctx)
	at := slices.IndexFunc(guests, func(g pve.Guest) bool { return g.VMID == vmid })
	switch {
	case at < 0:
	case guests[at].Type != container.Finder().Type():
		privilege := "VM.GuestAgent.Unrestricted"
		if version, err := c.API.Version(ctx); err == nil {
			privilege = version.AgentPrivilege(privilege)
		}
		checks.GuestPrivilege(vmid, "", "run programs through the guest agent", privilege)
	case !c.HasSSH():
		checks.Warn("%s Without settings it tries your ssh agent, keys and config.", sshAdvice)
	}
	return checks.Err()
}
