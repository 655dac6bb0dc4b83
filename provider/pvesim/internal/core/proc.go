package core

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
)

// ErrInterrupted ends the waits of a task that was stopped.
var ErrInterrupted = errors.New("received interrupt")

// Proc is a running handler or task: who acts, and on which node.
type Proc struct {
	Cluster *Cluster
	Node    *Node
	// User is user@realm, or user@realm!name for a token.
	User string
	// TaskFault is applied to the next task that this process starts.
	TaskFault TaskFault

	ctx context.Context
}

// NewProc returns a process that acts as user on node.
func (c *Cluster) NewProc(node *Node, user string) *Proc {
	return &Proc{Cluster: c, Node: node, User: user, ctx: c.ctx}
}

// Context ends when the task is stopped or the simulator closes.
func (p *Proc) Context() context.Context { return p.ctx }

// Unlocked runs fn without the cluster's mutex, for real I/O. Fn must not touch the cluster.
func (p *Proc) Unlocked(fn func()) {
	p.Cluster.mutex.Unlock()
	defer p.Cluster.mutex.Lock()
	fn()
}

// Sleep lets others run for a while. It returns ErrInterrupted if the task is stopped.
func (p *Proc) Sleep(d time.Duration) error {
	_, err := p.WaitFor(nil, d)
	return err
}

// WaitFor lets others run until event fires or the timeout passes, and reports whether it fired.
func (p *Proc) WaitFor(event <-chan struct{}, timeout time.Duration) (fired bool, err error) {
	if timeout > 0 {
		due, end := p.Cluster.beginWait(timeout, event, p.ctx.Done())
		defer end()
		p.Unlocked(func() {
			select {
			case <-event:
				fired = true
			case <-due:
			case <-p.ctx.Done():
			}
		})
	}
	if p.ctx.Err() != nil {
		return fired, ErrInterrupted
	}
	return fired, nil
}

// IsRoot reports whether the caller is root@pam itself. A token of root@pam is not.
func (p *Proc) IsRoot() bool { return p.User == acl.Root }

// Can reports whether the caller holds any of the privileges on the path.
func (p *Proc) Can(path string, privileges ...string) bool {
	return slices.ContainsFunc(privileges, func(privilege string) bool {
		return p.Cluster.Access.Can(p.User, path, privilege)
	})
}

// Require returns status 403 unless the caller holds all the privileges on the path.
func (p *Proc) Require(path string, privileges ...string) error {
	for _, privilege := range privileges {
		if !p.Can(path, privilege) {
			return Forbidden(path + ", " + privilege)
		}
	}
	return nil
}

// RequireAny returns status 403 unless the caller holds one of the privileges on the path.
func (p *Proc) RequireAny(path string, privileges ...string) error {
	if p.Can(path, privileges...) {
		return nil
	}
	return Forbidden(path + ", " + strings.Join(privileges, "|"))
}

// RequireOnGuest is Require on a guest, satisfied also by the pool, if any, that the guest is about to join.
func (p *Proc) RequireOnGuest(vmid int, pool string, privileges ...string) error {
	if pool != "" && p.Require("/pool/"+pool, privileges...) == nil {
		return nil
	}
	return p.Require(acl.GuestPath(vmid), privileges...)
}

// RequirePool returns status 403 if a pool is named and does not exist.
func (p *Proc) RequirePool(pool string) error {
	if pool != "" && p.Cluster.Access.Pools[pool] == nil {
		return Forbidden("pool '" + pool + "' does not exist")
	}
	return nil
}
