package inguest

import (
	"context"
	"errors"
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/vm"
)

// A killed run records nothing in the stack. So a command leaves a mark in the guest before it starts, which stays until the
// engine has recorded the outcome. The mark holds a key, which says what is run, and a nonce, which says by which call.
const (
	markScript = `if [ -e "$2" ] && grep -qxF -- "$3" "$2" && ! grep -qxF -- "$4" "$2"; then exit 45; fi
umask 077 && mkdir -p -- "$1" && printf '%s\n' "$3" "$4" > "$2"`
	unmarkScript = `if [ -e "$1" ] && grep -qF -- "$2" "$1"; then rm -f -- "$1"; fi`
	markedStatus = 45
)

func (s system) markPath(urn resource.URN) string { return s.statePath("command", string(urn)) }

// runOnce runs the process unless an earlier call may have.
func (s system) runOnce(ctx context.Context, p process, key, nonce string) (vm.Process, error) {
	urn := lifecycle.Current(ctx).URN
	if err := s.mark(ctx, urn, key, nonce); err != nil {
		return vm.Process{}, err
	}
	ended, err := s.run(ctx, p)
	if err != nil && !errors.Is(err, errOutcomeUnknown) {
		err = errors.Join(err, s.unmark(ctx, urn, nonce))
	}
	return ended, err
}

func (s system) mark(ctx context.Context, urn resource.URN, key, nonce string) error {
	if s.isWindows() {
		return nil
	}
	_, err := s.script(ctx, markScript, stateDir, s.markPath(urn), key, nonce)
	switch {
	case exitedWith(err, markedStatus):
		return fmt.Errorf("%w, as that run was interrupted", errOutcomeUnknown)
	case errors.As(err, new(scriptError)) || pve.Mentions(err, "Failed to execute child process"):
		pve.Report(ctx).Warn(fmt.Sprintf("if this run is killed, the next repeats the command, as %s cannot be written in %s: %v",
			stateDir, s, err))
		return nil
	case errors.Is(err, errOutcomeUnknown):
		// It is the mark that is in doubt, and not the command.
		return errors.Join(fmt.Errorf("the command was not started, as %s does not answer: %s", s, err.Error()), s.unmark(ctx, urn, nonce))
	}
	return err
}

// unmark removes the mark if it has the nonce; with "", in any case.
func (s system) unmark(ctx context.Context, urn resource.URN, nonce string) error {
	if s.isWindows() {
		return nil
	}
	_, err := s.script(ctx, unmarkScript, s.markPath(urn), nonce)
	if err != nil && (pve.IsTransient(err) || errors.Is(err, errOutcomeUnknown)) {
		return fmt.Errorf("the next run may take the command for interrupted, as its mark stays in the guest: %s", err.Error())
	}
	return nil
}

func (s system) unmarkAtShutdown(ctx context.Context, nonce string) {
	urn := lifecycle.Current(ctx).URN
	lifecycle.AtShutdown(ctx, func(ctx context.Context) error { return s.unmark(ctx, urn, nonce) })
}
