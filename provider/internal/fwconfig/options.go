package fwconfig

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// Cluster is the API path of the cluster's firewall. Nodes, vnets and guests each have one that is laid out alike.
const Cluster = "/cluster/firewall"

// Options is the store of a firewall's options and its rules. The spec's path is that of the options.
type Options struct {
	section.Singleton
	// Idle says that the firewall has nothing to filter yet.
	Idle bool
}

// baseOf returns the path of the firewall that has the options.
func baseOf(options *section.Object) string { return path.Dir(options.Path()) }

// Read implements section.Store.
func (s Options) Read(ctx context.Context, o *section.Object) (settings.Config, error) {
	var live settings.Config
	var rules string
	var rulesErr error
	err := pve.Parallel(
		func() (err error) { live, err = s.Singleton.Read(ctx, o); return err },
		func() error { rules, rulesErr = readList(ctx, o, baseOf(o)+"/rules", rulesCodec); return nil },
	)
	if live == nil {
		return nil, err
	}
	if err := cmp.Or(err, rulesErr); err != nil {
		return nil, err
	}
	if isOnTrial(live) {
		live["enable"] = "0"
	}
	live[rulesKey] = rules
	return live, nil
}

// Update implements section.Store. Rules go in before the firewall goes on, and it goes off before they go.
func (s Options) Update(ctx context.Context, o *section.Object, live, writes settings.Config) error {
	options := maps.Clone(writes)
	delete(options, rulesKey)
	wasOn, isOn := isEnabled(o, live), isEnabled(o, (&settings.Plan{Writes: writes}).Result(live))
	writeOptions := func() error {
		switch {
		case len(options) == 0:
			return nil
		case isOn && !wasOn && baseOf(o) == Cluster:
			return s.enableOnTrial(ctx, o, live, options)
		}
		return s.Singleton.Update(ctx, o, live, options)
	}
	if _, changes := writes[rulesKey]; !changes {
		return writeOptions()
	}
	list, rules := section.Ordered{Object: o, Path: baseOf(o) + "/rules", Key: ruleKey, Idle: s.Idle}, itemsOf(writes[rulesKey])
	replace := func() error { return list.Replace(ctx, rules) }
	switch {
	case !wasOn || len(options) == 0:
		return inOrder(replace, writeOptions)
	case !isOn:
		return inOrder(writeOptions, replace)
	}
	// A policy is a last rule that matches everything, so it changes between the additions and the removals.
	return inOrder(func() error { return list.Extend(ctx, rules) }, writeOptions, replace)
}

// Delete implements section.Store.
func (s Options) Delete(ctx context.Context, o *section.Object) error {
	return o.Edit(ctx, func(live settings.Config) (settings.Config, error) {
		writes := section.Removal(ctx, o, live)
		if len(writes) == 0 {
			return writes, nil
		}
		return writes, refuseLockOut(ctx, o, (&settings.Plan{Writes: writes}).Result(live))
	})
}

func inOrder(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func isEnabled(o *section.Object, options settings.Config) bool {
	return cmp.Or(options["enable"], o.Table.Default("enable")) == "1"
}

// readList returns a list of rules or entries as one setting. A refresh warns of the items that Proxmox skips.
func readList(ctx context.Context, o *section.Object, path string, codec settings.Codec) (string, error) {
	var items []pve.Values
	if err := o.API.Get(ctx, path, nil, &items); err != nil {
		return "", err
	}
	lines := make([]string, len(items))
	for i, item := range items {
		lines[i] = lineOf(item)
		if item["errors"] != "" && !o.Writing {
			pve.Report(ctx).Warn(fmt.Sprintf("Proxmox skips item %d of %s: %s", i, o, item["errors"]))
		}
	}
	list := strings.Join(lines, "\n")
	if lifecycle.Current(ctx).Importing {
		if _, err := codec.Encode(codec.Decode(list)); err != nil {
			pve.Report(ctx).Warn(fmt.Sprintf("the list of %s is not imported, and stays as it is: %v", o, err))
		}
	}
	return list, nil
}
