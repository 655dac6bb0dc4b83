package vm_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

const nicMAC = "bc:24:11:00:00:01"

func waiting(waitFor props) props {
	return clone(props{"networks": props{"net0": props{"macAddress": nicMAC}}, "waitFor": waitFor})
}

// reply is an agent's answer in which the NIC has the addresses, among interfaces that must not count.
func reply(addresses ...string) string {
	var entries []string
	for _, address := range addresses {
		entries = append(entries, fmt.Sprintf(`{"ip-address":%q}`, address))
	}
	return `[{"name":"Loopback","ip-addresses":[{"ip-address":"127.0.0.1"},{"ip-address":"::1"}]},
		{"name":"isatap","hardware-address":"00:00:00:00:00:00","ip-addresses":[{"ip-address":"fe80::5efe:192.0.2.43%13"}]},
		{"name":"docker0","hardware-address":"02:42:00:00:00:01","ip-addresses":[{"ip-address":"172.17.0.1"}]},
		{"name":"Ethernet","hardware-address":"` + nicMAC + `","statistics":{"rx-packets":18446744073709550991},
		"ip-addresses":[` + strings.Join(entries, ",") + `]}]`
}

func agentRequests(l *providertest.Lab) int {
	return len(slices.DeleteFunc(l.Requests(), func(r pvesim.Request) bool { return !strings.Contains(r.Path, "/agent/") }))
}

func TestWindowsReplyYieldsTheAddressOnTheFirstPoll(t *testing.T) {
	l := newLab(t)
	l.SetVMBehavior(pvesim.AllVMs, pvesim.VMBehavior{NetworkReplies: []string{reply("fe80::1%13", "192.0.2.43")}})
	vm := up(l, waiting(props{"ipv4": true}))
	assert.Equal(t, "192.0.2.43", vm.Outputs.Text("ipv4Address"))
	assert.Empty(t, vm.Outputs.Text("ipv6Address"))
	assert.Equal(t, 1, agentRequests(l))
}

func TestWaitOutlastsLinkLocalAndIPv6Addresses(t *testing.T) {
	l := newLab(t)
	l.SetVMBehavior(pvesim.AllVMs, pvesim.VMBehavior{AgentDelay: 50 * time.Millisecond, NetworkReplies: []string{
		reply("fe80::1", "169.254.1.1"), reply("fe80::1", "2001:db8::40"), reply("fe80::1", "2001:db8::40", "192.0.2.40"),
	}})
	vm := up(l, waiting(props{"ipv4": true}))
	assert.Equal(t, props{"net0": "192.0.2.40"}, vm.Outputs.Get("ipv4Addresses"))
	assert.Equal(t, "2001:db8::40", vm.Outputs.Text("ipv6Address"))
}

func TestMissingAgentHoldsUpOnlyAWaitThatWasAskedFor(t *testing.T) {
	t.Parallel()
	providertest.OnFakeClock(t, pvesim.Options{}, func(l *providertest.Lab) {
		t := l.T
		l.SetVMBehavior(pvesim.AllVMs, pvesim.VMBehavior{NoAgent: true})
		l.VM("plain").Up(clone(nil))
		assert.Zero(t, agentRequests(l))

		vm := l.VM("web")
		result, err := vm.TryUp(waiting(props{"ipv4": true, "timeout": "200ms"}))
		require.ErrorContains(t, err, "timed out after 200ms waiting for an IPv4 address")
		require.ErrorContains(t, err, "qemu-guest-agent")
		assert.Contains(t, result.Messages, "waiting for an IPv4 address")
		require.NotEmpty(t, vm.ID)

		l.ClearRequests()
		vm.Refresh()
		vm.Preview(waiting(props{"ipv4": true}))
		assert.Equal(t, 1, agentRequests(l))
	})
}

func TestMissingAgentPrivilegeEndsTheWaitAtOnce(t *testing.T) {
	onBothVersions(t, func(t *testing.T, l *providertest.Lab) {
		l.Stack.Config["apiToken"] = l.NewToken(t, pvesim.Grants{"/": {
			"VM.Allocate", "VM.Audit", "VM.Clone", "VM.Config.Network", "VM.Config.Options", "VM.PowerMgmt", "Datastore.AllocateSpace", "SDN.Use",
		}})
		privilege := map[pvesim.Version]string{pvesim.V8: "VM.Monitor", pvesim.V9: "VM.GuestAgent.Audit"}[l.Version()]
		vm := l.VM("web")
		result, err := vm.TryUp(waiting(props{"ipv4": true}))
		assert.Contains(t, result.Preview.Warnings, privilege)
		require.ErrorContains(t, err, privilege)
		require.ErrorContains(t, err, "/vms/"+vm.ID)
		assert.Equal(t, map[int]string{vm.VMID(): "pve1"}, l.Guests())
		assert.Equal(t, 1, agentRequests(l))
	})
}

func TestSecretAddressStaysSecretInTheOutputs(t *testing.T) {
	l := newLab(t)
	vm := up(l, clone(props{"networks": props{"net0": props{"ipv4": providertest.Secret("192.0.2.7/24")}}}))
	vm.Refresh()
	for _, path := range []string{"networks.net0.ipv4", "ipv4Address", "ipv4Addresses.net0"} {
		assert.True(t, vm.Outputs.IsSecret(path), path)
	}
	assert.False(t, vm.Outputs.IsSecret("macAddresses"))
}

func TestWaitThatCouldNeverEndFailsAtOnce(t *testing.T) {
	l := newLab(t)
	_, err := l.VM("web").TryUp(blank(props{"waitFor": props{"ipv4": true}}))
	assert.ErrorContains(t, err, "set agent.enabled to true")
}

func TestWaitForCloudInitShowsItsErrors(t *testing.T) {
	l := newLab(t)
	l.SetVMBehavior(pvesim.AllVMs, pvesim.VMBehavior{
		CloudInitDuration: 50 * time.Millisecond, CloudInitErrors: []string{"package nginz not found"},
	})
	vm := l.VM("web")
	_, err := vm.TryUp(waiting(props{"cloudInit": true}))
	require.ErrorContains(t, err, "package nginz not found")

	l.SetVMBehavior(pvesim.AllVMs, pvesim.VMBehavior{CloudInitWarnings: []string{"deprecated key"}})
	assert.Contains(t, vm.Up(waiting(props{"cloudInit": true})).Warnings, "finished with warnings")
}
