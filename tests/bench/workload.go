package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

// Every client makes the same VMs: stopped full clones, each reconfigured and grown.
const (
	node       = "pve1"
	templateID = 9000
	cores      = 3
	memoryMiB  = 3072
	diskGiB    = 10
	// The bare client counts up from 100, and must not reach the template.
	mostVMs = 8000
	latency = 20 * time.Millisecond
)

func vmName(i int) string { return fmt.Sprintf("vm-%d", i) }

// A pace is how long the cluster's tasks take.
type pace struct {
	name                  string
	clone, destroy, other time.Duration
	// allocate is how long each volume holds the storage's lock.
	allocate time.Duration
}

var (
	short     = pace{name: "short", clone: 500 * time.Millisecond, destroy: 200 * time.Millisecond, other: 100 * time.Millisecond}
	realistic = pace{name: "realistic", clone: 5 * time.Second, destroy: 2 * time.Second, other: time.Second, allocate: 10 * time.Millisecond}
	// Tasks of whole seconds end just as a client that polls once a second looks. These end between two looks.
	uneven = pace{
		name: "uneven", clone: 5500 * time.Millisecond, destroy: 2500 * time.Millisecond,
		other: 1500 * time.Millisecond, allocate: realistic.allocate,
	}
	paces = []pace{short, realistic, uneven}
)

// A client manages the VMs of one run.
type client interface {
	create(context.Context) error
	destroy(context.Context) error
	io.Closer
}

// A trial is one client's run against a simulator of its own.
type trial struct {
	options
	sim *pvesim.Sim
	vms int
	dir string
	// log has the simulator's requests, and the start and end of each step.
	log io.Writer
	// plugin, if set, takes the place of the one in bin.
	plugin string
}

type starter func(context.Context, trial) (client, error)

type cost struct {
	took     time.Duration
	requests int
}

type outcome struct{ create, refresh, destroy cost }

func (o options) withTrial(p pace, vms int, body func(trial) error) (err error) {
	simulated := pvesim.Options{
		Latency: latency, TaskDuration: p.other,
		TaskDurations: map[string]time.Duration{"qmclone": p.clone, "qmdestroy": p.destroy, "allocate": p.allocate},
	}
	trace := io.Discard
	if o.trace {
		trace = stamped{time.Now()}
		simulated.Log = trace
	}
	sim, err := pvesim.Start(simulated)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "pulumi-proxmox-bench-")
	defer func() { err = errors.Join(err, sim.Close(), os.RemoveAll(dir)) }()
	if err != nil {
		return err
	}
	return body(trial{options: o, sim: sim, vms: vms, dir: dir, log: trace})
}

type stamped struct{ began time.Time }

func (s stamped) Write(line []byte) (int, error) {
	_, err := fmt.Fprintf(os.Stderr, "%8.3f %s", time.Since(s.began).Seconds(), line)
	return len(line), err
}

// measure times a step, then checks that it has left the cluster with that many finished VMs.
func (t trial) measure(ctx context.Context, step func(context.Context) error, vms int) (cost, error) {
	t.sim.ClearRequests()
	fmt.Fprintln(t.log, "step begins")
	began := time.Now()
	if err := step(ctx); err != nil {
		return cost{}, err
	}
	spent := cost{time.Since(began), len(t.sim.Requests())}
	fmt.Fprintln(t.log, "step ends")
	return spent, t.verify(vms)
}

func (t trial) verify(wanted int) error {
	var guests []struct {
		VMID, CPUs      int
		MaxMem, MaxDisk int64
		Status          string
	}
	if t.wholeCluster {
		if err := t.verifyCluster(wanted > 0); err != nil {
			return err
		}
	}
	if err := t.sim.Call(http.MethodGet, "/nodes/"+node+"/qemu", nil, &guests); err != nil {
		return err
	}
	for _, g := range guests {
		if g.VMID != templateID && (g.CPUs != cores || g.MaxMem != memoryMiB<<20 || g.MaxDisk != diskGiB<<30 || g.Status != "stopped") {
			return fmt.Errorf("a VM is not as declared: %+v", g)
		}
		var rules []any
		if err := t.sim.Call(http.MethodGet, vmPath(g.VMID)+"/firewall/rules", nil, &rules); err != nil ||
			t.wholeCluster && g.VMID != templateID && len(rules) != rulesPerGuest {
			return errors.Join(err, fmt.Errorf("VM %d has %d rules", g.VMID, len(rules)))
		}
	}
	if found := len(guests) - 1; found != wanted {
		return fmt.Errorf("the cluster has %d VMs, not %d", found, wanted)
	}
	return nil
}

func (o options) runOnce(ctx context.Context, p pace, vms int, start starter) (result outcome, err error) {
	err = o.withTrial(p, vms, func(t trial) (err error) {
		c, err := start(ctx, t)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, c.Close()) }()
		if result.create, err = t.measure(ctx, c.create, vms); err == nil && o.wholeCluster {
			result.refresh, err = t.measure(ctx, c.(refresher).refresh, vms)
		}
		if err == nil {
			result.destroy, err = t.measure(ctx, c.destroy, 0)
		}
		return err
	})
	return result, err
}

// race gives each client's median. They take turns, so that a busy spell of the machine hits them all.
func (o options) race(ctx context.Context, p pace, vms int, clients ...starter) ([]outcome, error) {
	creates, refreshes, destroys := make([][]cost, len(clients)), make([][]cost, len(clients)), make([][]cost, len(clients))
	for range o.runs {
		for i, start := range clients {
			result, err := o.runOnce(ctx, p, vms, start)
			if err != nil {
				return nil, fmt.Errorf("%d VMs with %s tasks: %w", vms, p.name, err)
			}
			creates[i], destroys[i] = append(creates[i], result.create), append(destroys[i], result.destroy)
			refreshes[i] = append(refreshes[i], result.refresh)
		}
	}
	medians := make([]outcome, len(clients))
	for i := range clients {
		medians[i] = outcome{median(creates[i]), median(refreshes[i]), median(destroys[i])}
	}
	return medians, nil
}

func median(costs []cost) cost {
	slices.SortFunc(costs, func(a, b cost) int { return cmp.Compare(a.took, b.took) })
	return costs[len(costs)/2]
}

// forEach works on the trial's VMs, as many at once as its parallelism allows.
func (t trial) forEach(ctx context.Context, work func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(t.parallel)
	for i := range t.vms {
		group.Go(func() error { return work(ctx, i) })
	}
	return group.Wait()
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.2f s", d.Seconds()) }

func (c cost) String() string { return fmt.Sprintf("%s (%d)", seconds(c.took), c.requests) }

func ratio[T int | time.Duration](a, b T) string { return fmt.Sprintf("%.2f", float64(a)/float64(b)) }

func printHeading(title string, columns ...any) {
	fmt.Printf("\n%s\n\n", title)
	printRow(columns...)
	fmt.Println(strings.Repeat("|---", len(columns)) + "|")
}

func printRow(cells ...any) {
	for _, cell := range cells {
		fmt.Printf("| %v ", cell)
	}
	fmt.Println("|")
}
