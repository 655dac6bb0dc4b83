package guest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

const defaultWait = 5 * time.Minute

func (j *Job) waitsFor(what string) bool { return j.Request.Inputs.Get("waitFor", what) == true }

// awaitReady runs the declared waits, if this job started the guest or changed its network or its waits.
func (j *Job) awaitReady(ctx context.Context) error {
	r := j.Request
	networkChanged := false
	for key := range j.Written {
		if touchesNetwork(key) {
			networkChanged = true
			delete(j.outputs.IPv4Addresses, nicOf(key))
			delete(j.outputs.IPv6Addresses, nicOf(key))
		}
	}
	if !j.waitsFor("ssh") {
		j.outputs.SSHHostKeys = nil
	}
	if !j.Running || !j.booted && !networkChanged && !r.Resuming && !r.Changed("waitFor") && !j.wentDown {
		return nil
	}
	if j.Deferred && !j.wentDown || !r.Inputs.Has("waitFor") {
		if !j.booted {
			j.readAddresses(ctx)
		}
		return nil
	}
	return j.runWaits(ctx, j.waitTimeout())
}

func (j *Job) waitTimeout() time.Duration { return j.duration(defaultWait, "waitFor", "timeout") }

func (j *Job) runWaits(ctx context.Context, timeout time.Duration) error {
	if err := j.awaitAddresses(ctx, timeout); err != nil {
		return err
	}
	// Cloud-init makes the host keys, so it comes before SSH.
	if err := j.driver.AwaitReady(ctx, j, timeout); err != nil {
		return err
	}
	return j.awaitServices(ctx, timeout)
}

// missingAddress names what the waits still lack, or is "".
func (j *Job) missingAddress() string {
	o := j.outputs
	switch {
	case j.waitsFor("ipv4") && o.IPv4Address == "":
		return "an IPv4 address"
	case j.waitsFor("ipv6") && o.IPv6Address == "":
		return "an IPv6 address"
	case j.DialsGuest() && o.IPv4Address+o.IPv6Address == "":
		return "an address"
	}
	return ""
}

func (j *Job) awaitAddresses(ctx context.Context, timeout time.Duration) error {
	earlier := j.outputs
	// A DHCP lease may not survive a boot, so only static addresses count until the guest has reported.
	j.recordAddresses(j.Live, []Interface{})
	if j.missingAddress() == "" {
		j.outputs = earlier
		j.recordAddresses(j.Live, nil)
		return nil
	}
	wanted := j.missingAddress()
	if err := j.checkAddressable(j.Live); err != nil {
		return err
	}
	return pve.Await(ctx, pve.Wait{
		What: fmt.Sprintf("%s of %s", wanted, j), Timeout: timeout,
		Advice: j.pick("Check that qemu-guest-agent is installed and running in the guest, and that", "Check that") +
			" its network has DHCP; or declare a static address, or raise waitFor.timeout.",
		Poll: func(ctx context.Context) (bool, string, error) {
			j.outputs.IPv4Addresses, j.outputs.IPv6Addresses = earlier.IPv4Addresses, earlier.IPv6Addresses
			err := j.queryAddresses(ctx)
			if IsAgentUnavailable(err) {
				return false, "the guest agent does not answer", nil
			}
			if pve.IsNotFound(err) && j.HAManaged {
				return false, "HA has moved it", j.locate(ctx, j.readStatus)
			}
			return j.missingAddress() == "", fmt.Sprintf("IPv4 %v, IPv6 %v", slices.Sorted(maps.Values(j.outputs.IPv4Addresses)),
				slices.Sorted(maps.Values(j.outputs.IPv6Addresses))), err
		},
	})
}

// checkAddressable fails a wait for an address that could never end.
func (j *Job) checkAddressable(live Config) error {
	nics, chosen := j.driver.NICs(live), j.chosenNIC()
	switch {
	case len(nics) == 0:
		return fmt.Errorf("waitFor: the %s has no NIC that could get an address; declare one under networks", j.Noun)
	case chosen != "" && !slices.ContainsFunc(nics, func(nic NIC) bool { return nic.Slot == chosen }):
		return fmt.Errorf("waitFor.network: the %s has no %s", j.Noun, chosen)
	case !j.driver.CanReport(live):
		return errors.New("waitFor: only the guest agent can report an address that is not static, and this VM has none; " +
			"set agent.enabled to true, or declare a static address")
	}
	return nil
}
