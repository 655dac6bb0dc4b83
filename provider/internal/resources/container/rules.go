package container

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

var table = planner.NewTable[Args](settings.Dialect{Formats: map[string]settings.Format{
	"rootfs": {DefaultKey: "volume"}, "mp": {DefaultKey: "volume"}, "dev": {DefaultKey: "path"}, "startup": {Read: guest.ReadStartup},
}})

var (
	liveKeys = []string{
		"memory", "swap", "cores", "cpulimit", "cpuunits", "net", "hostname", "description", "tags", "onboot", "startup", "protection",
		"hookscript",
	}
	privilegeKeys = map[string][]string{
		"VM.Config.CPU":     {"cores", "cpulimit", "cpuunits"},
		"VM.Config.Memory":  {"memory", "swap"},
		"VM.Config.Disk":    {"rootfs", "mp"},
		"VM.Config.Network": {"net", "nameserver", "searchdomain", "hostname"},
		"VM.Allocate":       {"features"},
	}
)

func isUnprivileged(config guest.Config) bool { return propstr.Bool(config["unprivileged"]) }

// RootOnly knows the keys and values that Proxmox keeps for root@pam.
func (driver) RootOnly(w guest.Write, live guest.Config) bool {
	switch settings.Family(w.Key) {
	case "dev", "hookscript":
		return true
	case "mp":
		return isBind(w.Key, w.New)
	case "features":
		old, now := table.Parse(w.Key, w.Old), table.Parse(w.Key, w.New)
		delete(old, "nesting")
		delete(now, "nesting")
		return !isUnprivileged(live) || !maps.Equal(old, now)
	}
	return false
}

// NeedsRestart follows Proxmox's hot-plug rules. It only informs the preview: the pending list decides.
func (driver) NeedsRestart(w guest.Write, _ guest.Config) bool {
	family := settings.Family(w.Key)
	return !slices.Contains(liveKeys, family) && (w.Old != "" || family != "mp" && family != "dev")
}

// Privileges follows Proxmox's check of each key.
func (driver) Privileges(w guest.Write) []string {
	return []string{cmp.Or(guest.PrivilegeFor(privilegeKeys, w.Key), "VM.Config.Options")}
}

// Fingerprint is the hostname and the MAC addresses: a container has no id of its own.
func (d driver) Fingerprint(live guest.Config) string {
	parts := []string{live["hostname"]}
	for _, nic := range d.NICs(live) {
		parts = append(parts, nic.MAC)
	}
	return strings.Join(parts, " ")
}

// Recognize goes by MAC addresses, and by the hostname only for a container that had none.
func (d driver) Recognize(fingerprint string, g *guest.Guest, inputs lifecycle.Tree) (bool, error) {
	hostname, recorded, _ := strings.Cut(fingerprint, " ")
	macs := strings.Fields(recorded)
	hadMACs := len(macs) > 0
	for _, path := range inputs.Expand("networks.*.macAddress") {
		macs = append(macs, strings.ToUpper(inputs.Text(path...)))
	}
	sameName := g.Name() == hostname || g.Name() != "" && g.Name() == inputs.Text("hostname")
	switch {
	case slices.ContainsFunc(append(d.NICs(g.Live), d.NICs(g.Current)...), func(nic guest.NIC) bool { return slices.Contains(macs, nic.MAC) }):
		return true, nil
	case !sameName:
		return false, nil
	// A NIC that was written into the config file by hand may have no MAC address.
	case !hadMACs && !slices.ContainsFunc(d.NICs(g.Live), func(nic guest.NIC) bool { return nic.MAC != "" }):
		return true, nil
	}
	return false, fmt.Errorf("has the expected hostname but none of the recorded MAC addresses (%s)",
		cmp.Or(strings.TrimSpace(recorded), "it had none"))
}

// IsDistinct is false without a NIC, and with a declared MAC address.
func (d driver) IsDistinct(inputs lifecycle.Tree, config guest.Config) bool {
	return len(d.NICs(config)) > 0 && len(inputs.Expand("networks.*.macAddress")) == 0
}

// NICs reads the network keys.
func (driver) NICs(live guest.Config) []guest.NIC {
	var nics []guest.NIC
	for _, slot := range guest.Slots(live, "net") {
		options := table.Parse(slot, live[slot])
		nics = append(nics, guest.NIC{
			Slot: slot, MAC: strings.ToUpper(options["hwaddr"]), IPv4: guest.StaticAddress(options["ip"]), IPv6: guest.StaticAddress(options["ip6"]),
		})
	}
	return nics
}

// CanReport is always true: the node can inspect the container.
func (driver) CanReport(guest.Config) bool { return true }
