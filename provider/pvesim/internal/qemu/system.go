package qemu

import (
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/qemuconf"
)

const (
	// largestEmptyImage is the most that an image file without a system in it takes.
	largestEmptyImage = 1 << 20
	// recordedGuestAddress is what the system in the recorded preset's image gives its first card.
	recordedGuestAddress = "192.0.2.50/24"
)

// system is the operating system inside a running VM.
type system struct {
	installed bool
	bootedAt  time.Time
	hostname  string
	// seed is what cloud-init read, if anything, and static holds the addresses that it set, by MAC.
	seed   *Seed
	static map[string][]netip.Prefix
	// replies counts the answers given about the network.
	replies   int
	processes []func() (result object)
}

func (a actor) boot(v vm) {
	v.boots++
	v.system = system{installed: a.hasSystem(v), bootedAt: a.Cluster.Now(), hostname: "guest", seed: a.findSeed(v)}
	if seed := v.system.seed; seed != nil && a.Cluster.Preset != core.PresetRecorded {
		v.system.hostname, _ = v.current().Hostname(v.VMID)
		v.system.static = staticAddresses(seed.NetworkData)
		if seed == v.generated && seed.NetworkData == a.networkData(v) {
			v.system.static = configuredAddresses(v.current())
		}
	}
}

// hasSystem reports whether the VM has something to boot. Only the recorded preset knows what its images contain;
// elsewhere every VM is taken to have a system, as if someone had installed one.
func (a actor) hasSystem(v vm) bool {
	if a.Cluster.Preset != core.PresetRecorded {
		return true
	}
	drive, _ := v.current().BootDisk()
	volume, _ := a.volume(drive.File)
	return volume != nil && written(volume) > largestEmptyImage
}

func macOf(nic string) string { return strings.ToLower(qemuconf.ParseNIC(nic)["macaddr"]) }

func parsePrefixes(texts ...string) (prefixes []netip.Prefix) {
	for _, text := range texts {
		if prefix, err := netip.ParsePrefix(text); err == nil {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes
}

func configuredAddresses(config qemuconf.Config) map[string][]netip.Prefix {
	static := map[string][]netip.Prefix{}
	for _, slot := range config.Slots("net") {
		addresses := config.IPConfig(slot)
		static[macOf(config[slot])] = parsePrefixes(addresses["ip"], addresses["ip6"])
	}
	return static
}

// staticAddresses reads the addresses that a network-config of version 1 or 2 gives to cards matched by MAC.
func staticAddresses(networkData string) map[string][]netip.Prefix {
	var document struct {
		Config []struct {
			MAC     string `yaml:"mac_address"`
			Subnets []struct{ Address, Netmask string }
		}
		Ethernets map[string]struct {
			Match     struct{ Macaddress string }
			Addresses []string
		}
	}
	// Whatever does not fit is left out, as by a guest that falls back on DHCP.
	_ = yaml.Unmarshal([]byte(networkData), &document)
	static := map[string][]netip.Prefix{}
	for _, card := range document.Config {
		for _, subnet := range card.Subnets {
			if mask := net.ParseIP(subnet.Netmask); mask != nil {
				bits, _ := net.IPMask(mask.To4()).Size()
				subnet.Address += "/" + strconv.Itoa(bits)
			}
			mac := strings.ToLower(card.MAC)
			static[mac] = append(static[mac], parsePrefixes(subnet.Address)...)
		}
	}
	for _, card := range document.Ethernets {
		static[strings.ToLower(card.Match.Macaddress)] = parsePrefixes(card.Addresses...)
	}
	return static
}

// interfaces is the agent's report on the guest's network.
func (a actor) interfaces(v vm) []object {
	list := []object{describeInterface("lo", "00:00:00:00:00:00", parsePrefixes("127.0.0.1/8", "::1/128"))}
	for i, slot := range v.current().Slots("net") {
		mac := macOf(v.Config[slot])
		addresses := slices.Clone(v.system.static[mac])
		switch {
		case a.Cluster.Preset == core.PresetRecorded && i == 0:
			addresses = parsePrefixes(recordedGuestAddress, core.InterfaceAddress("fe80::", mac)+"/64")
		case a.Cluster.Preset == core.PresetRecorded, qemuconf.ParseNIC(v.Config[slot])["link_down"] == "1":
		default:
			if !slices.ContainsFunc(addresses, func(prefix netip.Prefix) bool { return prefix.Addr().Is4() }) {
				addresses = append(parsePrefixes(a.Cluster.AddressOf(mac)+"/16"), addresses...)
			}
			addresses = append(addresses, parsePrefixes(core.InterfaceAddress("fe80::", mac)+"/64")...)
		}
		list = append(list, describeInterface("eth"+qemuconf.Index(slot), mac, addresses))
	}
	return list
}

func describeInterface(name, mac string, addresses []netip.Prefix) object {
	counters := object{}
	for counter := range strings.FieldsSeq("bytes dropped errs packets") {
		counters["rx-"+counter], counters["tx-"+counter] = 0, 0
	}
	entry := object{"name": name, "hardware-address": mac, "statistics": counters}
	var list []object
	for _, prefix := range addresses {
		family := "ipv6"
		if prefix.Addr().Is4() {
			family = "ipv4"
		}
		list = append(list, object{"ip-address": prefix.Addr().String(), "ip-address-type": family, "prefix": prefix.Bits()})
		entry["ip-addresses"] = list
	}
	return entry
}
