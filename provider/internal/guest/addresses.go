package guest

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// NIC is a network device of a guest's config. Its addresses are the static ones, or "".
type NIC struct{ Slot, MAC, IPv4, IPv6 string }

// StaticAddress returns the address of a CIDR, and "" for words such as dhcp.
func StaticAddress(cidr string) string {
	if prefix, err := netip.ParsePrefix(cidr); err == nil {
		return prefix.Addr().String()
	}
	return ""
}

// Interface is what a guest agent or a container reports of one network interface. The traffic
// counters are left out on purpose: some agents report numbers that fit no integer.
type Interface struct {
	Name      pve.String `json:"name"`
	MAC       pve.String `json:"hardware-address"`
	Addresses []struct {
		Address pve.String `json:"ip-address"`
	} `json:"ip-addresses"`

	// Containers before Proxmox 8.4 have only these.
	OldMAC pve.String `json:"hwaddr"`
	Inet   pve.String `json:"inet"`
	Inet6  pve.String `json:"inet6"`
}

// addressesOf returns the usable addresses on the interfaces that have a NIC's MAC. Going by MAC
// rules out the guest's loopback, tunnels and container bridges.
func addressesOf(interfaces []Interface, mac string) (v4, v6 []string) {
	for _, reported := range interfaces {
		if mac == "" || !strings.EqualFold(strings.ReplaceAll(string(cmp.Or(reported.MAC, reported.OldMAC)), "-", ":"), mac) {
			continue
		}
		var texts []pve.String
		for _, entry := range reported.Addresses {
			texts = append(texts, entry.Address)
		}
		for _, text := range append(texts, reported.Inet, reported.Inet6) {
			bare, _, _ := strings.Cut(string(text), "/")
			address, err := netip.ParseAddr(bare)
			address = address.WithZone("").Unmap()
			switch {
			case err != nil, address.IsLinkLocalUnicast(), address.IsUnspecified(), address.IsMulticast():
			case address.Is4():
				v4 = append(v4, address.String())
			default:
				v6 = append(v6, address.String())
			}
		}
	}
	return v4, v6
}

// recordAddresses sets the address outputs. With no report, a running guest's NIC keeps the
// address that was last seen on it.
func (j *Job) recordAddresses(live Config, report []Interface) {
	o := &j.outputs
	macs, v4s, v6s := map[string]string{}, map[string]string{}, map[string]string{}
	first4, first6 := "", ""
	for _, nic := range j.driver.NICs(live) {
		macs[nic.Slot] = nic.MAC
		v4, v6 := addressesOf(report, nic.MAC)
		if report == nil && j.Running && o.MACAddresses[nic.Slot] == nic.MAC {
			v4, v6 = []string{o.IPv4Addresses[nic.Slot]}, []string{o.IPv6Addresses[nic.Slot]}
		}
		v4s[nic.Slot] = cmp.Or(nic.IPv4, stableAddress(v4, o.IPv4Addresses[nic.Slot]))
		v6s[nic.Slot] = cmp.Or(nic.IPv6, stableAddress(v6, o.IPv6Addresses[nic.Slot]))
		if chosen := j.chosenNIC(); chosen == "" || chosen == nic.Slot {
			first4, first6 = cmp.Or(first4, v4s[nic.Slot]), cmp.Or(first6, v6s[nic.Slot])
		}
	}
	for _, bySlot := range []map[string]string{macs, v4s, v6s} {
		maps.DeleteFunc(bySlot, func(_, value string) bool { return value == "" })
	}
	o.MACAddresses, o.IPv4Addresses, o.IPv6Addresses, o.IPv4Address, o.IPv6Address = macs, v4s, v6s, first4, first6
}

// stableAddress prefers the address reported before, so that an added one does not change an output.
func stableAddress(addresses []string, earlier string) string {
	if slices.Contains(addresses, earlier) {
		return earlier
	}
	return cmp.Or(addresses...)
}

func (j *Job) chosenNIC() string { return j.Request.Inputs.Text("waitFor", "network") }

// hasDynamicAddresses reports whether the running guest can report an address that is not in its config.
func (j *Job) hasDynamicAddresses() bool {
	wantsV6 := j.Request.Inputs.Get("waitFor", "ipv6") == true || len(j.outputs.IPv6Addresses) > 0
	return j.Running && j.driver.CanReport(j.Live) && slices.ContainsFunc(j.driver.NICs(j.Live), func(nic NIC) bool {
		return nic.IPv4 == "" || wantsV6 && nic.IPv6 == ""
	})
}

func (j *Job) queryAddresses(ctx context.Context) error {
	report, err := j.driver.Interfaces(ctx, j.Guest)
	if err == nil {
		j.recordAddresses(j.Live, append([]Interface{}, report...))
	}
	return err
}

// readAddresses asks once. A guest that does not answer keeps the addresses last seen.
func (j *Job) readAddresses(ctx context.Context) {
	if !j.hasDynamicAddresses() {
		return
	}
	if err := j.queryAddresses(ctx); err != nil {
		pve.Report(ctx).Debug(fmt.Sprintf("%s did not report its addresses: %v", j, err))
	}
}

// touchesNetwork reports whether a key affects the guest's addresses.
func touchesNetwork(key string) bool {
	return settings.Family(key) == "net" || settings.Family(key) == "ipconfig"
}

// nicOf returns the NIC that such a key belongs to.
func nicOf(key string) string { return "net" + strings.TrimPrefix(key, settings.Family(key)) }

// IsAgentUnavailable reports a guest agent that may yet come up.
func IsAgentUnavailable(err error) bool {
	return pve.Mentions(err, "guest agent is not running", "got timeout")
}

// markAddressesSecret makes secret the outputs that repeat part of a secret address or MAC.
func markAddressesSecret(r *lifecycle.Request) {
	for input, outputs := range map[string][]string{
		"ipv4":       {"ipv4Address", "ipv4Addresses", "sshHostKeys"},
		"ipv6":       {"ipv6Address", "ipv6Addresses", "sshHostKeys"},
		"macAddress": {"macAddresses", "fingerprint"},
	} {
		if slices.ContainsFunc(r.Inputs.Expand("networks.*."+input), func(path lifecycle.Path) bool { return r.IsSecret(path...) }) {
			for _, output := range outputs {
				r.MarkSecret(output)
			}
		}
	}
}
