package networkapi

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/netconf"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

// Module is the node network API.
var Module = api.Module{Routes: routes, Setup: setup}

func routes(r *api.Router) {
	const path = "/nodes/{node}/network"
	audit, modify := api.Needs("/nodes/{node}", "Sys.Audit"), api.Needs("/nodes/{node}", "Sys.Modify")
	name := params.Schema{"iface": params.Format(params.Iface).MinLen(2).MaxLen(20).Required()}
	types := strings.Fields("bridge bond eth alias vlan fabric OVSBridge OVSBond OVSPort OVSIntPort vnet")
	reloading := params.Schema{"regenerate-frr": params.Bool()}
	filters := []string{"any_bridge", "any_local_bridge", "include_sdn"}
	if !r.Version.AtLeast(9, 0) {
		types, reloading, filters = slices.DeleteFunc(types, func(t string) bool { return t == "fabric" }), nil, filters[:2]
	}
	settings := interfaceParams.With(name, params.Schema{"type": params.Enum(slices.Concat(types, []string{"unknown"})...).Required()})

	r.Add("GET "+path, api.Route{Params: params.Schema{"type": params.Enum(slices.Concat(types, filters)...)}, Handle: list})
	r.Add("POST "+path, api.Route{Params: settings, Allow: modify, Handle: editing(create)})
	r.Add("PUT "+path, api.Route{Params: reloading, Allow: modify, Handle: reload})
	r.Add("DELETE "+path, api.Route{Allow: modify, Handle: revert})
	r.Add("GET "+path+"/{iface}", api.Route{Params: name, Allow: audit, Handle: show})
	r.Add("PUT "+path+"/{iface}", api.Route{
		Params: settings.With(params.Schema{"delete": params.ListOf(params.ConfigID)}), Allow: modify, Handle: editing(update),
	})
	r.Add("DELETE "+path+"/{iface}", api.Route{Params: name, Allow: modify, Handle: editing(remove)})

	server := params.Format(params.IP)
	r.Add("GET /nodes/{node}/dns", api.Route{Allow: audit, Handle: func(r *api.Request) (any, error) { return hostFor(r).dns, nil }})
	r.Add("PUT /nodes/{node}/dns", api.Route{
		Params: params.Schema{"search": params.String().Required(), "dns1": server, "dns2": server, "dns3": server},
		Allow:  modify,
		Handle: func(r *api.Request) (any, error) {
			// The file has no gaps between its servers, and only its first search domain is read.
			search, _, _ := strings.Cut(r.Params["search"], " ")
			dns := map[string]string{"search": search}
			for i, server := range strings.Fields(r.Params["dns1"] + " " + r.Params["dns2"] + " " + r.Params["dns3"]) {
				dns[fmt.Sprint("dns", i+1)] = server
			}
			hostFor(r).dns = dns
			return nil, nil
		},
	})
}

var interfaceParams = params.Schema{
	"address":  params.Format(params.IPv4).Requires("netmask"),
	"netmask":  params.Format(checkNetmask).Requires("address"),
	"address6": params.Format(params.IPv6).Requires("netmask6"),
	"netmask6": params.Int().Range(0, 128).Requires("address6"),
	"cidr":     params.Format(params.CIDRv4), "cidr6": params.Format(params.CIDRv6),
	"gateway": params.Format(params.IPv4), "gateway6": params.Format(params.IPv6),
	"comments": params.String(), "comments6": params.String(),
	"autostart": params.Bool(), "mtu": params.Int().Range(1280, 65520),

	"bridge_ports": params.ListOf(params.Iface), "bridge_vlan_aware": params.Bool(), "bridge_vids": params.ListOf(checkVlanRange),

	"slaves": params.ListOf(params.Iface), "bond-primary": params.Format(params.Iface),
	"bond_xmit_hash_policy": params.Enum("layer2", "layer2+3", "layer3+4"),
	"bond_mode": params.Enum("balance-rr", "active-backup", "balance-xor", "broadcast", "802.3ad",
		"balance-tlb", "balance-alb", "balance-slb", "lacp-balance-slb", "lacp-balance-tcp"),

	"vlan-id": params.Int().Range(1, 4094), "vlan-raw-device": params.Format(params.Iface),

	"ovs_bonds": params.ListOf(params.Iface), "ovs_ports": params.ListOf(params.Iface), "ovs_bridge": params.Format(params.Iface),
	"ovs_options": params.String().MaxLen(1024), "ovs_tag": params.Int().Range(1, 4094),
}

func checkNetmask(text string) error {
	if bits, err := strconv.Atoi(text); err == nil && bits >= 0 && bits <= 32 {
		return nil
	}
	if _, size := net.IPMask(net.ParseIP(text).To4()).Size(); size == 0 {
		return errors.New("value does not look like a valid IP netmask")
	}
	return nil
}

func checkVlanRange(text string) error {
	previous := 0
	for _, bound := range strings.SplitN(text, "-", 2) {
		switch id, err := strconv.Atoi(bound); {
		case err != nil:
			return fmt.Errorf("invalid VLAN configuration '%s'", text)
		case id < 2 || id > 4094:
			return fmt.Errorf("invalid VLAN tag '%d'", id)
		case id <= previous:
			return fmt.Errorf("VLAN range must go from lower to higher tag '%s'", text)
		default:
			previous = id
		}
	}
	return nil
}

func hostFor(r *api.Request) *Host { return HostOf(r.Cluster, r.Node.Name) }

func list(r *api.Request) (any, error) {
	host, filter := hostFor(r), r.Params["type"]
	if host.HasStaged() {
		changes, err := netconf.Diff(host.installed, *host.staged, time.Now())
		if err != nil {
			return nil, err
		}
		r.Envelope["changes"] = changes
	}
	file, rows := host.shown(), []map[string]any{}
	for _, name := range file.Names() {
		iface := file.Interfaces[name]
		isBridge := iface.Type() == "bridge"
		wanted := filter == "" || filter == "include_sdn" || filter == iface.Type() || isBridge && strings.HasPrefix(filter, "any_")
		if name != "lo" && wanted && (!isBridge || seesBridge(r, core.LocalZone, name)) {
			row := host.describe(name, iface)
			row["iface"] = name
			rows = append(rows, row)
		}
	}
	if filter == "any_bridge" || filter == "include_sdn" || filter == "vnet" {
		rows = withVnets(r, rows)
	}
	return rows, nil
}

// withVnets adds the running vnets of the node's zones. They count as active whether or not the node has brought them up.
func withVnets(r *api.Request, rows []map[string]any) []map[string]any {
	running := r.Cluster.SDN.Running
	for _, id := range slices.Sorted(maps.Keys(running.Vnets)) {
		vnet := running.Vnets[id]
		zone := running.Zones[vnet["zone"]]
		if !core.ZoneCovers(zone, r.Node.Name) || !seesBridge(r, vnet["zone"], id) {
			continue
		}
		row := map[string]any{
			"iface": id, "type": "vnet", "active": "1", "comments": nil,
			"ipam": params.Flag(zone.Has("ipam")), "vlanaware": params.Flag(vnet.Bool("vlanaware")),
		}
		if vnet.Has("alias") {
			row["comments"] = vnet["alias"]
		}
		rows = append(slices.DeleteFunc(rows, func(other map[string]any) bool { return other["iface"] == id }), row)
	}
	return rows
}

// seesBridge is also true for a caller with rights on just one of the bridge's VLANs.
func seesBridge(r *api.Request, zone, bridge string) bool {
	path := "/sdn/zones/" + zone + "/" + bridge
	if r.Can(path, "SDN.Audit", "SDN.Use") {
		return true
	}
	for granted := range r.Cluster.Access.ACL {
		if strings.HasPrefix(granted, path+"/") && r.Can(granted, "SDN.Audit", "SDN.Use") {
			return true
		}
	}
	return false
}

func show(r *api.Request) (any, error) {
	host, name := hostFor(r), r.Params["iface"]
	iface := host.shown().Interfaces[name]
	if iface == nil {
		return nil, errNoInterface
	}
	return host.describe(name, iface), nil
}

func (h *Host) describe(name string, iface *netconf.Interface) map[string]any {
	row := map[string]any{"families": iface.Families}
	for key, value := range iface.Settings {
		row[key] = value
		if key == "autostart" || key == "exists" || key == "bridge_vlan_aware" {
			row[key] = 1
		}
	}
	for suffix, lines := range iface.Options {
		row["options"+suffix] = lines
	}
	if iface.Priority > 0 {
		row["priority"] = iface.Priority
	}
	if _, up := h.up[name]; up {
		row["active"] = 1
	}
	return row
}

func revert(r *api.Request) (any, error) {
	hostFor(r).staged = nil
	return nil, nil
}

func reload(r *api.Request) (any, error) { return Reload(r.Proc), nil }

// Reload starts the task that makes a node's staged interfaces and the running SDN configuration live.
func Reload(p *core.Proc) core.UPID {
	host := HostOf(p.Cluster, p.Node.Name)
	return p.Fork("srvreload", "networking", func(t *core.Task) error {
		// The file is installed before ifreload tries it, and stays installed whatever comes of that.
		if host.staged != nil {
			host.installed, host.staged = *host.staged, nil
		}
		vnets, err := host.GenerateVnets(t)
		if err != nil {
			return err
		}
		var fault ReloadFault
		if len(host.NextReloads) > 0 {
			fault, host.NextReloads = host.NextReloads[0], host.NextReloads[1:]
		}
		if fault.Outage > 0 {
			t.Node.Down = true
			t.Cluster.After(fault.Outage, func() { t.Node.Down = false })
		}
		if err := t.Work(); err != nil {
			return err
		}
		if fault.Failure != "" {
			t.Logf("%s", fault.Failure)
			return errors.New("command 'ifreload -a' failed: exit code 1")
		}
		host.bringUp()
		t.Node.Vnets = vnets
		host.Reloads = append(host.Reloads, host.installed)
		return nil
	})
}
