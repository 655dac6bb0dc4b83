package cluster

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

type membership struct{ addresses pve.Memo[map[string]string] }

// NodeAddresses lists where a node may be reached over SSH, the likeliest first.
func (c *Cluster) NodeAddresses(ctx context.Context, node string) ([]string, error) {
	nodes, err := c.API.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	names := make([]string, len(nodes))
	for i, n := range nodes {
		names[i] = n.Name
	}
	if !slices.Contains(names, node) {
		return nil, fmt.Errorf("node %q does not exist; the cluster has %s", node, strings.Join(names, ", "))
	}
	addresses, err := c.reportedAddresses(ctx, node)
	if err != nil {
		return nil, err
	}
	if len(nodes) == 1 {
		addresses = c.withEndpointHost(addresses)
	}
	if len(addresses) == 0 {
		return []string{node}, nil
	}
	return addresses, nil
}

// withEndpointHost adds the one address that is known to work from here. It goes last where it may be a proxy or a tunnel.
func (c *Cluster) withEndpointHost(addresses []string) []string {
	endpoint := c.API.Endpoint()
	host := endpoint.Hostname()
	if slices.Contains(addresses, host) {
		return []string{host}
	}
	address, err := netip.ParseAddr(host)
	tunnel := host == "localhost" || err == nil && address.IsLoopback()
	if endpoint.Port() == "8006" && endpoint.Path == "" && !tunnel {
		return append([]string{host}, addresses...)
	}
	return append(addresses, host)
}

func (c *Cluster) reportedAddresses(ctx context.Context, node string) ([]string, error) {
	members, err := Local[membership](c).addresses.Get(ctx, time.Hour, c.readMembers)
	if err != nil {
		return nil, err
	}
	if address := members[node]; address != "" {
		return []string{address}, nil
	}
	return c.interfaceAddresses(ctx, node)
}

// readMembers finds nothing without Sys.Audit.
func (c *Cluster) readMembers(ctx context.Context) (map[string]string, error) {
	var rows []pve.Values
	if err := c.API.Get(ctx, "/cluster/status", nil, &rows); err != nil && !pve.IsForbidden(err) {
		return nil, err
	}
	members := map[string]string{}
	for _, row := range rows {
		if row["type"] == "node" {
			members[row["name"]] = row["ip"]
		}
	}
	return members, nil
}

// interfaceAddresses prefers interfaces with a gateway: the others tend to be storage and cluster networks.
func (c *Cluster) interfaceAddresses(ctx context.Context, node string) ([]string, error) {
	var rows []pve.Values
	if err := c.API.Get(ctx, pve.Path("nodes", node, "network"), nil, &rows); err != nil && !pve.IsForbidden(err) {
		return nil, err
	}
	var routed, others []string
	for _, family := range []string{"", "6"} {
		for _, row := range rows {
			address, _, _ := strings.Cut(row["address"+family], "/")
			switch {
			case address == "":
			case row["gateway"+family] != "":
				routed = append(routed, address)
			default:
				others = append(others, address)
			}
		}
	}
	if len(routed) > 0 {
		return routed, nil
	}
	slices.Sort(others)
	return others, nil
}
