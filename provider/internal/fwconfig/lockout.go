package fwconfig

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

const (
	apiPort      = 8006
	sshPort      = 22
	corosyncPort = 5405
)

// host is a node's address in the cluster. Its network and interface are zero if they cannot be told.
type host struct {
	name, iface string
	address     netip.Addr
	network     netip.Prefix
	// answers says that it is the node behind the endpoint.
	answers bool
}

// site is the online nodes, and this machine as they see it.
type site struct {
	hosts []host
	// client is zero where the connection goes through a tunnel, or from a private network to a public one.
	client netip.Addr
	// direct says that the endpoint is a node's address in the cluster.
	direct bool
}

func (v *view) site() (s site) {
	api := v.api
	route, _ := pve.Query[pve.Route]{Key: "route", MaxAge: time.Hour, OutdatedBy: []string{"/version"}, Read: api.Probe}.Get(v.ctx, api)
	if !route.Local.IsLoopback() && route.Local.IsPrivate() == route.Remote.IsPrivate() {
		s.client = route.Local
	}
	for _, row := range look[[]pve.Values](v, "/cluster/status") {
		if row["type"] != "node" || row["online"] != "1" {
			continue
		}
		h := host{name: row["name"], answers: row["local"] == "1"}
		h.address, _ = netip.ParseAddr(row["ip"])
		interfaces, _ := sharedRead[[]pve.Values](v.ctx, api, pve.Path("nodes", h.name, "network"), false)
		for _, iface := range interfaces {
			for _, key := range []string{"cidr", "cidr6"} {
				if network, err := netip.ParsePrefix(iface[key]); err == nil && network.Addr() == h.address {
					h.iface, h.network = iface["iface"], network
				}
			}
		}
		s.hosts, s.direct = append(s.hosts, h), s.direct || h.address == route.Remote
	}
	// Any other port is a proxy's or a forwarded one, and the node sees that machine's address.
	if !s.direct && api.Endpoint().Port() != fmt.Sprint(apiPort) {
		s.client = netip.Addr{}
	}
	return s
}

// access is how far a port of a node is open to this machine.
type access int

const (
	refused access = iota
	// localOnly is open to the nodes' own network, in which this machine is not known to be.
	localOnly
	open
)

func (v *view) filters(node string) bool {
	return v.clusterIsOn() && v.options(nodeBase(node))["enable"] != "0"
}

func (v *view) access(s site, h host, port int) (access, verdict) {
	if !v.filters(h.name) {
		return open, verdict{}
	}
	p := packet{direction: "in", protocol: "tcp", port: port, source: s.client}
	if s.direct {
		p.destination, p.iface = h.address, h.iface
	}
	first := v.decide(h.name, p)
	local, overridden := v.network("local_network")
	if !overridden {
		local = h.network
	}
	switch {
	case first.refuses():
		return refused, first
	case first.action == accept, v.options(Cluster)["policy_in"] == accept, v.matchSet("management", s.client) != no,
		local.Contains(s.client), overridden && !s.client.IsValid():
		return open, first
	}
	return localOnly, first
}

// corosync returns the verdict of a rule that stops corosync at a node, if there is one.
func (v *view) corosync(s site, h host) verdict {
	for _, peer := range s.hosts {
		if peer.name == h.name || !v.filters(h.name) {
			continue
		}
		for _, p := range []packet{
			{direction: "in", protocol: "udp", port: corosyncPort, source: peer.address, destination: h.address, iface: h.iface},
			{direction: "out", protocol: "udp", port: corosyncPort, source: h.address, destination: peer.address, iface: h.iface},
		} {
			if first := v.decide(h.name, p); first.refuses() {
				return first
			}
		}
	}
	return verdict{}
}

// remedy says which rule would let this machine in again.
func (s site) remedy(ports []string, cause verdict) string {
	source := "<this machine's address, as the nodes see it>"
	if s.client.IsValid() {
		source = s.client.String()
	}
	rule := fmt.Sprintf(`{direction: "in", action: "ACCEPT", source: %q, protocol: "tcp", destinationPort: %q}`,
		source, strings.Join(ports, ","))
	if cause.refuses() {
		return fmt.Sprintf("The %s in %s comes before Proxmox's own allowances. Put this rule above it: %s", cause.action, cause.rule, rule)
	}
	return "No rule admits this machine, and Proxmox itself admits only the nodes' own network and the IP set \"management\". " +
		"The missing rule is " + rule
}

func corosyncRemedy(cause verdict) string {
	return fmt.Sprintf("the %s in %s would catch corosync, which costs the cluster its quorum and makes HA nodes reboot. "+
		"Above it, accept UDP ports 5404:5405 between the nodes, or leave it to the policy, which spares them", cause.action, cause.rule)
}

// warnOfLockOut warns of what the nodes let through before a change, and no longer after it.
func warnOfLockOut(check *preflight.Checker, before, after *view) {
	if !after.clusterIsOn() {
		return
	}
	s := after.site()
	var nodes, ports []string
	var cause, corosync verdict
	for _, h := range s.hosts {
		for _, port := range []int{apiPort, sshPort} {
			was, _ := before.access(s, h, port)
			if is, first := after.access(s, h, port); is < was {
				nodes, cause = append(nodes, h.name), first
				if !slices.Contains(ports, fmt.Sprint(port)) {
					ports = append(ports, fmt.Sprint(port))
				}
			}
		}
		if first := after.corosync(s, h); first.refuses() && !before.corosync(s, h).refuses() {
			corosync = first
		}
	}
	if before.blind || after.blind {
		return
	}
	if len(nodes) > 0 {
		check.Warn("this may cut this machine off from TCP port %s of %s. %s",
			strings.Join(ports, " and "), strings.Join(slices.Compact(nodes), ", "), s.remedy(ports, cause))
	}
	if corosync.refuses() {
		check.Warn("%s", corosyncRemedy(corosync))
	}
}

// adviseOnLockOut says what to change if the firewall with these options turns out to cut the provider off.
func adviseOnLockOut(ctx context.Context, o *section.Object, options settings.Config) string {
	v := (&view{ctx: ctx, api: o.API}).with(o, change{config: options})
	s := v.site()
	var cause verdict
	corosync := ""
	for _, h := range s.hosts {
		if h.answers {
			_, cause = v.access(s, h, apiPort)
		}
		if first := v.corosync(s, h); first.refuses() {
			corosync = "\nAlso, " + corosyncRemedy(first)
		}
	}
	if cause.action == accept {
		// The rule was only assumed to match, or the address is translated on the way.
		s.client = netip.Addr{}
	}
	return s.remedy([]string{fmt.Sprint(apiPort)}, cause) + corosync
}

// refuseLockOut stops a deletion that would cut the provider off. A deletion has no preview that could warn.
func refuseLockOut(ctx context.Context, o *section.Object, config settings.Config) error {
	before := &view{ctx: ctx, api: o.API}
	after := before.with(o, change{config: config})
	if !after.clusterIsOn() {
		return nil
	}
	s := after.site()
	for _, h := range s.hosts {
		if !h.answers {
			continue
		}
		was, _ := before.access(s, h, apiPort)
		if is, _ := after.access(s, h, apiPort); is < was && !before.blind && !after.blind {
			return fmt.Errorf("%s is not deleted, since the cluster's firewall is on and may then cut this machine off from node %s. "+
				"Have the ClusterFirewall depend on this resource, so that it goes off first, or admit this machine by another rule. "+
				"If it is admitted anyway, empty this resource in an update, and then delete it", o, h.name)
		}
	}
	return nil
}
