// Package guest is the life of a VM or container: finding it, making it, converging it on what a
// program declares, and destroying it. What differs between the two is behind [Driver].
package guest

import (
	"context"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// Kind describes VMs or containers.
type Kind struct {
	// Noun is "VM" or "container", for messages.
	Noun string
	// Container selects the container API.
	Container bool
	Table     *planner.Table
	// CreationOnly lists the inputs, as path patterns, that only a new guest can honour.
	CreationOnly []string
}

// Type is the kind's name in the API.
func (k *Kind) Type() string { return k.pick("qemu", "lxc") }

// nameKey is both the input and the config key that name a guest.
func (k *Kind) nameKey() string { return k.pick("name", "hostname") }

func (k *Kind) taskType(verb string) string { return k.pick("qm", "vz") + verb }

func (k *Kind) pick(forVM, forContainer string) string {
	if k.Container {
		return forContainer
	}
	return forVM
}

// Config is a guest's config, by key.
type Config = map[string]string

// Write is one key's change. An empty New deletes it.
type Write struct{ Key, Old, New string }

// Driver is what VMs and containers do differently. One serves a single call.
type Driver interface {
	Rules

	// Birth adds to the parameters that create a guest that is no clone.
	Birth(j *Job, plan *planner.Plan, params pve.Params) error
	// Check reports what would stop a job, before its first write and in preview. live is the
	// config that the job starts from.
	Check(ctx context.Context, j *Job, live Config) error
	// Preview checks against the cluster what the planner's writes do not show.
	Preview(ctx context.Context, j *Job, checks *preflight.Checker, node string, after Config)
	// Depart readies the guest for migration.
	Depart(ctx context.Context, j *Job) error
	// Finish does what lies outside the config, once the config has converged.
	Finish(ctx context.Context, j *Job) error
	// AwaitReady waits for what only this kind can wait for.
	AwaitReady(ctx context.Context, j *Job, timeout time.Duration) error
	// Observe corrects seen for the inputs that the table does not map.
	Observe(ctx context.Context, j *Job, seen lifecycle.Tree) error
	// Release takes out of a stopped guest what was made for it, ahead of its destruction.
	Release(ctx context.Context, j *Job) error
	// CleanUp removes what was made for the guest and is no longer in its config.
	CleanUp(ctx context.Context, j *Job) error
	// Leftovers names what CleanUp would remove.
	Leftovers() []string
	// Interfaces asks a running guest for its network interfaces.
	Interfaces(ctx context.Context, g *Guest) ([]Interface, error)
}

// Rules is the part of a Driver that does no I/O.
type Rules interface {
	// Refine adds to a plan what the table cannot express.
	Refine(in planner.Input, plan *planner.Plan)
	// RootOnly reports whether only root@pam's password login may make the write.
	RootOnly(w Write, live Config) bool
	// NeedsRestart predicts whether a running guest leaves the write pending.
	NeedsRestart(w Write, live Config) bool
	// Privileges lists privileges on the guest of which the write needs one.
	Privileges(w Write) []string
	Fingerprint(live Config) string
	// Recognize reports whether a guest is the one that has the fingerprint. inputs may declare
	// an identity that an interrupted update has already written.
	Recognize(fingerprint string, g *Guest, inputs lifecycle.Tree) (bool, error)
	NICs(live Config) []NIC
	// CanReport reports whether a running guest with this config can be asked for its addresses.
	CanReport(live Config) bool
}

// NoExtras is embedded by a driver whose guests have no files and no waits of their own.
type NoExtras struct{}

// Release does nothing.
func (NoExtras) Release(context.Context, *Job) error { return nil }

// AwaitReady does nothing.
func (NoExtras) AwaitReady(context.Context, *Job, time.Duration) error { return nil }

// CleanUp does nothing.
func (NoExtras) CleanUp(context.Context, *Job) error { return nil }

// Leftovers is empty.
func (NoExtras) Leftovers() []string { return nil }
