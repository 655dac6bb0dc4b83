package guest

import (
	"context"
	"errors"
	"fmt"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/ha"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

func (g *Guest) serviceID() string { return fmt.Sprintf("%s:%d", g.pick("vm", "ct"), g.VMID) }

func haSettings(inputs lifecycle.Tree) (*ha.Settings, error) {
	if !inputs.Has("ha") {
		return nil, nil
	}
	settings, err := lifecycle.Decode[ha.Settings](inputs.Sub("ha"))
	return &settings, err
}

func (j *Job) convergeHA(ctx context.Context) error {
	r := j.Request
	if !r.Manages("ha") && !r.Dropped("ha") {
		return nil
	}
	earlier, declared := r.Before.Clone(), r.Inputs.Clone()
	for _, field := range declared.Sub("ha").Keys() {
		if r.Ignores("ha", field) {
			earlier.Set(lifecycle.Path{"ha", field}, nil)
			declared.Set(lifecycle.Path{"ha", field}, nil)
		}
	}
	// HA starts what it is given, unless told otherwise.
	if declared.Has("ha") && !declared.Has("ha", "state") && (!j.HAManaged || j.wantedPower() != unchanged) {
		on := j.wantedPower() == running || j.Running && j.wantedPower() == unchanged
		declared.Set(lifecycle.Path{"ha", "state"}, map[bool]string{true: "started", false: "stopped"}[on])
	}
	before, beforeErr := haSettings(earlier)
	now, err := haSettings(declared)
	if err = errors.Join(beforeErr, err); err != nil {
		return err
	}
	if err := ha.Converge(ctx, j.API, j.serviceID(), before, now); err != nil {
		return err
	}
	j.HAManaged = now != nil && declared.Text("ha", "state") != "ignored"
	return nil
}

func (j *Job) observeHA(ctx context.Context, seen lifecycle.Tree) error {
	var declared *ha.Settings
	var err error
	if !j.Request.Imported {
		if declared, err = haSettings(seen); declared == nil || err != nil {
			return err
		}
	}
	live, err := ha.Read(ctx, j.API, j.serviceID(), declared)
	if pve.IsForbidden(err) {
		return nil
	}
	if err != nil {
		return err
	}
	if delete(seen, "ha"); live != nil {
		seen["ha"], err = lifecycle.Encode(live)
	}
	return err
}
