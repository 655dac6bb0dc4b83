package lxcapi

import (
	"maps"
	"net/netip"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

func list(r *api.Request) (any, error) {
	rows := []map[string]any{}
	for _, g := range r.Cluster.SortedGuests() {
		if g.Kind == core.LXC && g.Node == r.Node.Name && r.Can(acl.GuestPath(g.VMID), "VM.Audit") {
			rows = append(rows, status(r.Cluster, g))
		}
	}
	return rows, nil
}

func showStatus(r *api.Request) (any, error) {
	g, err := r.Guest(core.LXC, r.VMID())
	if err != nil {
		return nil, err
	}
	row := status(r.Cluster, g)
	row["ha"] = r.Cluster.HAStatus(g)
	return row, nil
}

func status(c *core.Cluster, g *core.Guest) map[string]any {
	const firstPID = 20000
	stats := c.CurrentStats(g)
	row := map[string]any{
		"vmid": g.VMID, "type": core.LXC, "name": stats.Name, "status": stats.Status, "uptime": stats.Uptime, "cpus": stats.CPUs,
		"maxmem": stats.MaxMem, "maxdisk": stats.MaxDisk, "maxswap": int64(g.Config.IntOr("swap", defaultMemoryMiB)) << 20,
	}
	if limit, _ := strconv.ParseFloat(g.Config["cpulimit"], 64); limit > 0 && !g.Config.Has("cores") {
		row["cpus"] = limit
	}
	usage := "cpu mem swap disk diskread diskwrite netin netout"
	if g.Running {
		row["pid"] = firstPID + g.VMID
		if root := rootOf(c, g); root != nil && root.Format == "raw" {
			row["maxdisk"] = ext4Capacity(root.Size)
		}
	}
	if g.Running && c.Version.AtLeast(9, 0) {
		usage += " pressurecpusome pressurecpufull pressureiosome pressureiofull pressurememorysome pressurememoryfull"
	}
	for _, key := range strings.Fields(usage) {
		row[key] = 0
	}
	for _, key := range []string{"tags", "lock", "template"} {
		if value := g.Config[key]; value != "" && value != "0" {
			row[key] = typed(key, value)
		}
	}
	return row
}

// typed gives a value as the API answers it. Whole numbers and flags are numbers; cpulimit stays text.
func typed(key, value string) any {
	if key == "cpulimit" {
		return value
	}
	if key != "description" {
		value = params.ReadBack(value)
	}
	return keysOf9[key].Typed(value)
}

// readable leaves out what the caller may not read.
func readable(r *api.Request, config params.Values) map[string]any {
	shown := map[string]any{}
	for key, value := range config {
		if key != "env" || r.Can(acl.GuestPath(r.VMID()), "VM.Config.Options") {
			shown[key] = typed(key, value)
		}
	}
	return shown
}

func showConfig(r *api.Request) (any, error) {
	g, err := r.Guest(core.LXC, r.VMID())
	if err != nil {
		return nil, err
	}
	config, rawLines := g.WithPending(), g.RawLines
	if name := r.Params["snapshot"]; name != "" {
		snapshot, err := g.Snapshot(name)
		if err != nil {
			return nil, err
		}
		config, rawLines = snapshot.Config, snapshot.RawLines
	} else if r.Params.Bool("current") {
		config = g.Config
	}
	shown := readable(r, config)
	shown["digest"] = g.Digest()
	var lines [][2]string
	for _, line := range rawLines {
		lines = append(lines, [2]string{line[0], params.ReadAsBytes(line[1])})
	}
	if len(lines) > 0 {
		shown["lxc"] = lines
	}
	return shown, nil
}

func showPending(r *api.Request) (any, error) {
	g, err := r.Guest(core.LXC, r.VMID())
	if err != nil {
		return nil, err
	}
	current, pending := readable(r, g.Config), readable(r, g.Pending)
	current["digest"] = g.Digest()
	all := maps.Clone(current)
	maps.Copy(all, pending)
	rows := []map[string]any{}
	for _, key := range sortedKeys(all) {
		row := map[string]any{"key": key, "value": current[key], "pending": pending[key]}
		maps.DeleteFunc(row, func(_ string, value any) bool { return value == nil })
		if _, deleted := g.PendingDelete[key]; deleted {
			row["delete"] = 1
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// showInterfaces answers null for a container that is stopped or does not exist.
func showInterfaces(r *api.Request) (any, error) {
	g := running(r)
	if g == nil {
		return nil, nil
	}
	rows := []map[string]any{describeNIC("lo", "00:00:00:00:00:00", []string{"127.0.0.1/8", "::1/128"})}
	script, counters := behaviorOf(r.Cluster, g.VMID).Addresses, countersOf(g)
	for _, key := range slots(g.Config, "net") {
		nic := options(key, g.Config[key])
		addresses := addressesOf(r.Cluster, g, nic)
		if len(rows) == 1 && len(script) > 0 {
			addresses = script[min(counters.addressQueries, len(script)-1)]
		}
		rows = append(rows, describeNIC(nic["name"], strings.ToLower(nic["hwaddr"]), addresses))
	}
	counters.addressQueries++
	return rows, nil
}

func addressesOf(c *core.Cluster, g *core.Guest, nic params.Values) []string {
	if root := rootOf(c, g); root != nil && root.Meta[metaNoNetwork] != "" && !nic.Bool("host-managed") {
		return nil
	}
	leased := c.Since(g.StartedAt) >= c.Timing.Boot && !nic.Bool("link_down")
	var addresses []string
	switch ip := nic["ip"]; {
	case strings.Contains(ip, "/"):
		addresses = append(addresses, ip)
	case ip == "dhcp" && leased:
		addresses = append(addresses, c.AddressOf(nic["hwaddr"])+"/8")
	}
	switch ip := nic["ip6"]; {
	case strings.Contains(ip, "/"):
		addresses = append(addresses, ip)
	case (ip == "dhcp" || ip == "auto") && leased:
		addresses = append(addresses, core.InterfaceAddress("2001:db8::", nic["hwaddr"])+"/64")
	}
	return append(addresses, core.InterfaceAddress("fe80::", nic["hwaddr"])+"/64")
}

// describeNIC keeps only the last address of each family in inet and inet6, as Proxmox does.
func describeNIC(name, mac string, addresses []string) map[string]any {
	row, all := map[string]any{"name": name, "hwaddr": mac, "hardware-address": mac}, []map[string]string{}
	for _, cidr := range addresses {
		address, prefix, _ := strings.Cut(cidr, "/")
		kind := "inet"
		if parsed, _ := netip.ParseAddr(address); parsed.Is6() {
			kind = "inet6"
		}
		row[kind] = cidr
		all = append(all, map[string]string{"ip-address": address, "prefix": prefix, "ip-address-type": kind})
	}
	row["ip-addresses"] = all
	return row
}
