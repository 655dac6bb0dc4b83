// Package guest finds, creates, updates and destroys VMs and containers. What differs between the two is behind [Driver].
package guest

import (
	"context"
	"slices"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// Kind describes VMs or containers. Its methods are the operations on guests of that kind.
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

	// CreateParams adds to the parameters of the request that creates a guest. It is not called for a clone.
	CreateParams(j *Job, plan *planner.Plan, params pve.Params) error
	// Check reports what would stop a job, before its first write and in preview. live is the
	// config that the job starts from.
	Check(ctx context.Context, j *Job, live Config) error
	// Preview checks against the cluster what the planner's writes do not show.
	Preview(ctx context.Context, j *Job, checks *preflight.Checker, node string, after Config)
	// CheckMigration records in the plan what keeps a guest with this config from going to the target.
	// It returns why the guest cannot go while it runs, or "".
	CheckMigration(ctx context.Context, j *Job, from *Guest, target string, plan *planner.Plan) (offline string)
	// PrepareMigration prepares the guest for migration.
	PrepareMigration(ctx context.Context, j *Job) error
	// Finish makes the changes that are not config keys, once the config has converged.
	Finish(ctx context.Context, j *Job) error
	// AwaitReady runs the waits that only this kind has.
	AwaitReady(ctx context.Context, j *Job, timeout time.Duration) error
	// Observe updates seen with the live values of the inputs that the table does not map.
	Observe(ctx context.Context, j *Job, seen lifecycle.Tree) error
	// PrepareDestroy detaches and removes the files made for a stopped guest that is about to be destroyed.
	PrepareDestroy(ctx context.Context, j *Job) error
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
	// An error says why that cannot be told, as a clause that follows "it".
	Recognize(fingerprint string, g *Guest, inputs lifecycle.Tree) (bool, error)
	// IsDistinct reports whether Proxmox chooses all that Recognize goes by, so that no other guest has the same.
	IsDistinct(inputs lifecycle.Tree, config Config) bool
	NICs(live Config) []NIC
	// CanReport reports whether a running guest with this config can be asked for its addresses.
	CanReport(live Config) bool
}

// PrivilegeFor returns the privilege under which the table lists the key's family, or "".
func PrivilegeFor(table map[string][]string, key string) string {
	for privilege, families := range table {
		if slices.Contains(families, settings.Family(key)) {
			return privilege
		}
	}
	return ""
}

// NoExtras is embedded by a driver whose guests have no files and no waits of their own.
type NoExtras struct{}

// PrepareDestroy does nothing.
func (NoExtras) PrepareDestroy(context.Context, *Job) error { return nil }

// AwaitReady does nothing.
func (NoExtras) AwaitReady(context.Context, *Job, time.Duration) error { return nil }

// CleanUp does nothing.
func (NoExtras) CleanUp(context.Context, *Job) error { return nil }

// Leftovers is empty.
func (NoExtras) Leftovers() []string { return nil }
