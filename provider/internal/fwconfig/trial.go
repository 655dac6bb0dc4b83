package fwconfig

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// With enable=2 Proxmox stores the time, and counts the cluster's firewall as on for the next 60 seconds. enable=1 confirms it.
const (
	trialValue = "2"
	// Each node takes up the change within 10 seconds, and corosync needs a few more to notice that it is cut off.
	trialSettles = 15 * time.Second
	trialTimeout = 30 * time.Second
)

func isOnTrial(options settings.Config) bool {
	value, _ := strconv.Atoi(options["enable"])
	return value > 1
}

// enableOnTrial turns the cluster's firewall on, for good only if a new connection still gets through once all nodes filter.
func (s Options) enableOnTrial(ctx context.Context, o *section.Object, live, options settings.Config) error {
	// Afterwards the cluster may be out of reach.
	advice := adviseOnLockOut(ctx, o, (&settings.Plan{Writes: options}).Result(live))
	trial := maps.Clone(options)
	trial["enable"] = trialValue
	err := s.Singleton.Update(ctx, o, live, trial)
	if err != nil && !pve.IsOutcomeUnknown(err) && !pve.IsUnreachable(err) {
		return err
	}
	if err == nil {
		err = awaitAdmission(ctx, o.API)
	}
	if err == nil {
		err = confirm(ctx, o)
	}
	if err == nil {
		return nil
	}
	// The cause is not wrapped, since a stale digest in it would start another trial.
	return errors.New("the cluster's firewall was on trial and is not confirmed, so it goes off again within a minute: " +
		err.Error() + "\n" + advice)
}

func awaitAdmission(ctx context.Context, api *pve.Client) error {
	began := time.Now()
	return pve.Await(ctx, pve.Wait{
		What: "a new connection to pass the firewall once all nodes have applied it", Timeout: trialTimeout,
		Poll: func(ctx context.Context) (bool, string, error) {
			if time.Since(began) < trialSettles {
				return false, "", nil
			}
			_, err := api.Probe(ctx)
			return err == nil, "no new connection gets through", nil
		},
	})
}

// confirm sends the trial's digest. A write that waits for a lost quorum would otherwise go through once the trial has lapsed.
func confirm(ctx context.Context, o *section.Object) error {
	var options pve.Values
	read := func(ctx context.Context) (bool, error) {
		err := o.API.Get(ctx, o.Path(), nil, &options)
		return options["enable"] == "1", err
	}
	if confirmed, err := read(ctx); confirmed || err != nil {
		return err
	}
	if !isOnTrial(options) {
		return fmt.Errorf("%s was turned off meanwhile", o)
	}
	return o.API.Run(ctx, pve.Call{
		Method: http.MethodPut, Path: o.Path(), Params: pve.Params{"enable": 1, "digest": options["digest"]},
		What: "confirm " + o.String(), Done: read, Limits: []pve.Limit{pve.Exclusive(o.File)},
	})
}
