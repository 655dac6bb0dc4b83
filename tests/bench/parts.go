package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
)

func compareWithBare(ctx context.Context, o options) error {
	printHeading(fmt.Sprintf("The provider and a bare client, %d at once: time (requests)", o.parallel),
		"Tasks", "VMs", "Create: bare", "provider", "ratio", "Destroy: bare", "provider", "ratio")
	for _, p := range o.paces {
		for _, vms := range o.sizes {
			results, err := o.race(ctx, p, vms, startBare, startPlugin)
			if err != nil {
				return err
			}
			base, ours := results[0], results[1]
			printRow(p.name, vms, base.create, ours.create, ratio(ours.create.took, base.create.took),
				base.destroy, ours.destroy, ratio(ours.destroy.took, base.destroy.took))
		}
	}
	return nil
}

func compareWithTofu(ctx context.Context, o options) error {
	clients := []starter{startStack()}
	columns := []any{"Tasks", "VMs", "`pulumi up`", "`pulumi destroy`"}
	if o.tofu != "" {
		clients = append(clients, startTofu)
		columns = []any{"Tasks", "VMs", "`tofu apply`", "`pulumi up`", "ratio", "`tofu destroy`", "`pulumi destroy`", "ratio"}
	}
	printHeading(fmt.Sprintf("Whole commands with their preview or plan, %d at once: time (requests)", o.parallel), columns...)
	for _, p := range o.paces {
		for _, vms := range o.sizes {
			results, err := o.race(ctx, p, vms, clients...)
			if err != nil {
				return err
			}
			ours := results[0]
			if o.tofu == "" {
				printRow(p.name, vms, ours.create, ours.destroy)
				continue
			}
			peer := results[1]
			printRow(p.name, vms, peer.create, ours.create, ratio(ours.create.took, peer.create.took),
				peer.destroy, ours.destroy, ratio(ours.destroy.took, peer.destroy.took))
		}
	}
	return nil
}

// previewsPerRun makes up for the noise in so short a command.
const previewsPerRun = 5

func compareWithEarlier(ctx context.Context, o options) error {
	if o.earlier == "" {
		return nil
	}
	printHeading("A preview of an unchanged stack: time (requests)", "VMs", "Earlier plugin", "This one", "ratio")
	for _, vms := range o.sizes {
		err := o.withTrial(short, vms, func(earlier trial) error {
			earlier.plugin = o.earlier
			return o.withTrial(short, vms, func(current trial) error { return racePreviews(ctx, earlier, current) })
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func racePreviews(ctx context.Context, trials ...trial) error {
	stacks, costs := make([]*stack, len(trials)), make([][]cost, len(trials))
	for i, t := range trials {
		var err error
		if stacks[i], err = newStack(ctx, t); err == nil {
			err = stacks[i].create(ctx)
		}
		if err != nil {
			return err
		}
	}
	for range trials[0].runs * previewsPerRun {
		for i, t := range trials {
			spent, err := t.measure(ctx, stacks[i].preview, t.vms)
			if err != nil {
				return err
			}
			costs[i] = append(costs[i], spent)
		}
	}
	earlier, current := median(costs[0]), median(costs[1])
	printRow(trials[0].vms, earlier, current, ratio(current.took, earlier.took))
	return nil
}

func measureScale(ctx context.Context, o options) error {
	printHeading(fmt.Sprintf("The plugin's process with short tasks, %d at once", o.parallel),
		"Operation", "VMs", "Time", "CPU time", "ratio", "Requests", "ratio", "Peak memory")
	type load struct {
		cpu      time.Duration
		requests int
	}
	smallest := map[string]load{}
	for _, vms := range o.sizes {
		err := o.withTrial(short, vms, func(t trial) (err error) {
			p, err := newPlugin(ctx, t)
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, p.Close()) }()
			for _, step := range []struct {
				name    string
				run     func(context.Context) error
				process *process
				leaves  int
			}{{"create", p.create, p.creator, vms}, {"refresh", p.refresh, p.reader, vms}, {"destroy", p.destroy, p.destroyer, 0}} {
				spent, err := t.measure(ctx, step.run, step.leaves)
				if err != nil {
					return err
				}
				cpu, peak := step.process.usage()
				if _, known := smallest[step.name]; !known {
					smallest[step.name] = load{cpu, spent.requests}
				}
				base := smallest[step.name]
				printRow(step.name, vms, seconds(spent.took), seconds(cpu), ratio(cpu, base.cpu),
					spent.requests, ratio(spent.requests, base.requests), peak)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// engineSettings are tried one at a time.
var engineSettings = []struct {
	name     string
	env      string
	flags    []string
	parallel int
}{
	{name: "none"},
	{name: "`--parallel 8`", parallel: 8},
	{name: "`--skip-preview`", flags: []string{"--skip-preview"}},
	{name: "`PULUMI_SKIP_CHECKPOINTS=true`", env: "PULUMI_SKIP_CHECKPOINTS"},
	{name: "`PULUMI_PARALLEL_DIFF=true`", env: "PULUMI_PARALLEL_DIFF"},
}

func compareEngineSettings(ctx context.Context, o options) error {
	printHeading(fmt.Sprintf("Engine settings with short tasks, %d at once unless stated: time (requests)", o.parallel),
		"Setting", "VMs", "`pulumi up`", "again, unchanged", "State per VM")
	for _, vms := range o.sizes {
		for _, setting := range engineSettings {
			err := o.withTrial(short, vms, func(t trial) error {
				t.parallel = cmp.Or(setting.parallel, t.parallel)
				s, err := newStack(ctx, t, setting.flags...)
				if err != nil {
					return err
				}
				if setting.env != "" {
					s.Env[setting.env] = "true"
				}
				first, err := t.measure(ctx, s.create, vms)
				if err != nil {
					return err
				}
				again, err := t.measure(ctx, s.create, vms)
				if err != nil {
					return err
				}
				size, err := s.bytesPerGuest()
				printRow(setting.name, vms, first, again, fmt.Sprint(size, " bytes"))
				return err
			})
			if err != nil {
				return fmt.Errorf("%s: %w", setting.name, err)
			}
		}
	}
	return nil
}
