package inguest

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/vm"
)

const (
	maxOutput      = 64 << 10
	defaultTimeout = 10 * time.Minute
	// shownOutput is how much of its output the error of a failed command quotes.
	shownOutput = 2 << 10
)

// GuestCommand is the resource.
type GuestCommand struct{}

// Annotate describes the resource.
func (r *GuestCommand) Annotate(a infer.Annotator) {
	a.Describe(r, "A command that runs as root in a VM or container, with no network path to it.\n\n"+
		"It runs when the resource is created, when `command`, `stdin` or `triggers` change, and when the guest is rebuilt; "+
		"never in a preview. One that has failed runs again in the next update. One whose outcome is unknown, as after a timeout "+
		"or a killed run, is not repeated: change `triggers` to run it again, or set `assumeSuccess`.")
}

// GuestCommandArgs is a command's inputs.
type GuestCommandArgs struct {
	VMID             int      `pulumi:"vmId"`
	Command          []string `pulumi:"command"`
	Stdin            *string  `pulumi:"stdin,optional"`
	Timeout          *string  `pulumi:"timeout,optional"`
	Triggers         []string `pulumi:"triggers,optional"`
	DeleteCommand    []string `pulumi:"deleteCommand,optional"`
	AllowedExitCodes []int    `pulumi:"allowedExitCodes,optional"`
	AssumeSuccess    *bool    `pulumi:"assumeSuccess,optional"`
}

// Annotate describes the inputs.
func (args *GuestCommandArgs) Annotate(a infer.Annotator) {
	a.Describe(&args.VMID, vmIDDescription+" Changing it replaces the resource.")
	a.Describe(&args.Command, "The program and its arguments, which no shell reads. For a script, write `[\"sh\", \"-c\", script]`. "+
		"Other users of the guest and of a container's node can see arguments, so give secrets as `stdin`.")
	a.Describe(&args.Stdin, "What the command reads, up to 64 KiB. Default: nothing.")
	a.Describe(&args.Timeout, "How long to wait for the command, such as `30s` or `1h`. It is not stopped afterwards. Default: `10m`.")
	a.Describe(&args.Triggers, "Values whose change runs the command again.")
	a.Describe(&args.DeleteCommand, "A command that runs when the resource is deleted, unless the guest is gone. Default: none.")
	a.Describe(&args.AllowedExitCodes, "The exit codes that count as success besides 0.")
	a.Describe(&args.AssumeSuccess, "Take a command whose outcome is unknown to have succeeded, with no output. Default: false.")
}

func (args GuestCommandArgs) timeout() time.Duration {
	if args.Timeout == nil {
		return defaultTimeout
	}
	duration, _ := guest.ParseDuration(*args.Timeout)
	return duration
}

func (args GuestCommandArgs) assumesSuccess() bool {
	return args.AssumeSuccess != nil && *args.AssumeSuccess
}

// GuestCommandState is a command's inputs and outputs.
type GuestCommandState struct {
	GuestCommandArgs
	ExitCode int    `pulumi:"exitCode"`
	Stdout   string `pulumi:"stdout"`
	Stderr   string `pulumi:"stderr"`
}

// Annotate describes the outputs.
func (s *GuestCommandState) Annotate(a infer.Annotator) {
	a.Describe(&s.ExitCode, "The exit code; 128 and the signal's number if a signal ended it. Secret if any input is.")
	a.Describe(&s.Stdout, "The first 64 KiB of the standard output. Secret if any input is.")
	a.Describe(&s.Stderr, "The first 64 KiB of the standard error. Secret if any input is.")
}

// Validate checks the inputs.
func (*GuestCommand) Validate(v *lifecycle.Validation, args GuestCommandArgs) {
	validateVMID(v, args.VMID)
	for input, argv := range map[string][]string{"command": args.Command, "deleteCommand": args.DeleteCommand} {
		switch {
		case !v.Inputs.Has(input) || !v.Inputs.Known(input):
		case len(argv) == 0 || argv[0] == "":
			v.Fail(input, "name a program")
		case len(argv) == 1 && strings.Contains(argv[0], " ") && !strings.Contains(argv[0], `\`):
			v.Fail(input, `no shell reads this; make each argument an item of the list, or write ["sh", "-c", script]`)
		}
	}
	if length := len(v.Inputs.Text("stdin")); length > vm.MaxStdin {
		v.Fail("stdin", "is %d bytes long, and Proxmox passes on at most %d; write more with a GuestFile", length, vm.MaxStdin)
	}
	if text, known := v.Inputs.Get("timeout").(string); known {
		if duration, err := guest.ParseDuration(text); err != nil || duration == 0 {
			v.Fail("timeout", "%q is not a time to wait; write one such as 30s or 1h", text)
		}
	}
}

// Compare refines the diff.
func (*GuestCommand) Compare(d *lifecycle.Diff, state GuestCommandState, args GuestCommandArgs) {
	// In one guest, the old deleteCommand would undo what the new command has done.
	d.DeleteFirst = args.VMID == state.VMID
	compareGuest(d, state.VMID)
}

// Create runs the command.
func (*GuestCommand) Create(
	ctx context.Context, req infer.CreateRequest[GuestCommandArgs],
) (response infer.CreateResponse[GuestCommandState], err error) {
	r := lifecycle.Current(ctx)
	response.ID, response.Output.GuestCommandArgs = fmt.Sprintf("%d/%s", req.Inputs.VMID, r.URN.Name()), req.Inputs
	if hideOutputs(r); req.DryRun {
		return response, preview(ctx, req.Inputs.VMID)
	}
	return response, response.Output.converge(ctx)
}

// Update runs the command if it is due.
func (*GuestCommand) Update(
	ctx context.Context, req infer.UpdateRequest[GuestCommandArgs, GuestCommandState],
) (response infer.UpdateResponse[GuestCommandState], err error) {
	r := lifecycle.Current(ctx)
	response.Output = req.State
	response.Output.GuestCommandArgs = req.Inputs
	if hideOutputs(r); !req.DryRun {
		return response, response.Output.converge(ctx)
	}
	if r.Resuming || !lifecycle.IsKnown(r.Inputs) || req.Inputs.runKey() != r.Memory.Text(runKey) ||
		guest.Replaced(ctx, req.State.VMID, r.Memory.Text(identityKey)) {
		r.MarkUnknown("exitCode", "stdout", "stderr")
	}
	return response, preview(ctx, req.Inputs.VMID)
}

func hideOutputs(r *lifecycle.Request) {
	for _, output := range []string{"exitCode", "stdout", "stderr"} {
		if r.IsSecret() {
			r.MarkSecret(output)
		}
	}
}

// In the memory, runKey tells what has last run, and nonceKey which run of it that was.
const (
	runKey, nonceKey = "run", "nonce"
	pendingOutcome   = "outcome unknown"
)

func (args GuestCommandArgs) runKey() string {
	var stdin string
	if args.Stdin != nil {
		stdin = *args.Stdin
	}
	return hash(fmt.Sprintf("%q %q %q", args.Command, stdin, args.Triggers))
}

func (s *GuestCommandState) converge(ctx context.Context) error {
	r := lifecycle.Current(ctx)
	inside, err := find(ctx, s.VMID)
	if err != nil {
		return err
	}
	if !r.IsNew() && inside.isRecorded(ctx) && s.runKey() == r.Memory.Text(runKey) {
		if r.IsPending(pendingOutcome) && !s.assumesSuccess() {
			return fmt.Errorf("the command was started in %s by an earlier run, and %w. %s", inside, errOutcomeUnknown, unknownAdvice)
		}
		return nil
	}
	if err := inside.awaitReady(ctx); err != nil {
		return err
	}
	nonce := rand.Text()
	p := process{s.Command, r.Inputs.Text("stdin"), s.timeout()}
	ended, err := inside.runOnce(ctx, p, hash(r.Memory.Text(nonceKey)+s.runKey()), nonce)
	if err == nil {
		err = s.checkExit(ctx, inside, ended)
	}
	if err != nil && !errors.Is(err, errOutcomeUnknown) {
		return err
	}
	inside.record(ctx)
	r.Memory[runKey], r.Memory[nonceKey] = s.runKey(), nonce
	s.ExitCode, s.Stdout, s.Stderr = ended.ExitCode, bounded(ended.Stdout), bounded(ended.Stderr)
	inside.unmarkAtShutdown(ctx, nonce)
	switch {
	case err == nil:
		return nil
	case s.assumesSuccess():
		pve.Report(ctx).Warn(fmt.Sprintf("the command is taken to have succeeded in %s, although %v", inside, err))
		return nil
	}
	r.AddPending(pendingOutcome)
	return lifecycle.Partial(fmt.Errorf("the command was started in %s, and %w\n%s", inside, err, unknownAdvice))
}

const unknownAdvice = "It is not repeated by itself. Look in the guest; then change triggers to run it again, or set assumeSuccess to true."

func bounded(output string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(output[:min(len(output), maxOutput)], "\x00", "\uFFFD"), "\uFFFD")
}

// checkExit lets a command that has failed run again.
func (s *GuestCommandState) checkExit(ctx context.Context, inside system, ended vm.Process) error {
	if ended.ExitCode == 0 || slices.Contains(s.AllowedExitCodes, ended.ExitCode) {
		return nil
	}
	output := strings.TrimSpace(cmp.Or(ended.Stderr, ended.Stdout))
	output = bounded(output[max(0, len(output)-shownOutput):])
	if lifecycle.Current(ctx).IsSecret() {
		output = "its output is not shown, as an input is secret"
	}
	failure := fmt.Errorf("the command failed in %s with exit code %d: %s", inside, ended.ExitCode, cmp.Or(output, "it printed nothing"))
	return errors.Join(failure, inside.unmark(ctx, lifecycle.Current(ctx).URN, ""))
}

// Read forgets the command if its guest is gone, so that it runs in the next.
func (*GuestCommand) Read(
	ctx context.Context, req infer.ReadRequest[GuestCommandArgs, GuestCommandState],
) (response infer.ReadResponse[GuestCommandArgs, GuestCommandState], err error) {
	r := lifecycle.Current(ctx)
	if r.Importing {
		return response, errors.New("a command leaves nothing that could be imported")
	}
	s, err := findRecorded(ctx, req.State.VMID)
	switch {
	case isGone(err):
		return response, nil
	case s.Job != nil && s.IsNodeDown(ctx, err):
		r.MarkUnconfirmed()
	case err != nil:
		return response, err
	}
	return infer.ReadResponse[GuestCommandArgs, GuestCommandState](req), nil
}

// Delete runs deleteCommand.
func (*GuestCommand) Delete(ctx context.Context, req infer.DeleteRequest[GuestCommandState]) (response infer.DeleteResponse, err error) {
	state, r := req.State, lifecycle.Current(ctx)
	if len(state.DeleteCommand) == 0 {
		return response, nil
	}
	inside, ready, err := readyToDelete(ctx, state.VMID)
	if !ready {
		return response, err
	}
	nonce := rand.Text()
	p := process{argv: state.DeleteCommand, timeout: state.timeout()}
	ended, err := inside.runOnce(ctx, p, hash(fmt.Sprintf("%s %q", r.Memory.Text(nonceKey), p.argv)), nonce)
	switch {
	case errors.Is(err, errOutcomeUnknown) && !state.assumesSuccess():
		return response, fmt.Errorf("deleteCommand was started in %s, and %w\nIt is not repeated by itself. To run it again, delete %s in "+
			"the guest; to go on without it, run `pulumi state delete '%s'`", inside, err, inside.markPath(r.URN), r.URN)
	case err == nil:
		err = state.checkExit(ctx, inside, ended)
	case errors.Is(err, errOutcomeUnknown):
		err = nil
	}
	if err == nil {
		inside.unmarkAtShutdown(ctx, nonce)
	}
	return response, err
}
