package nodefs

import (
	"fmt"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/pki"
)

// clusterFiles are made from the cluster's state when they are read.
var clusterFiles = map[string]func(Tree) string{
	clusterRoot + "/pve-root-ca.pem": func(t Tree) string { return pki.PEM(t.Cluster.Certificates.Root) },
	clusterRoot + "/.members":        members,
}

// members names the node, and on a cluster of several nodes, all of them.
func members(t Tree) string {
	nodes := t.Cluster.Nodes
	if len(nodes) == 1 {
		return fmt.Sprintf("{\n\"nodename\": %q,\n\"version\": 0\n}\n", t.Node)
	}
	var lines []string
	for i, node := range nodes {
		lines = append(lines, fmt.Sprintf(`  %q: { "id": %d, "online": %d, "ip": %q}`, node.Name, i+1, params.Flag(!node.Down), node.Address))
	}
	const layout = `{
"nodename": %[1]q,
"version": %[2]d,
"cluster": { "name": %[3]q, "version": %[2]d, "nodes": %[2]d, "quorate": %[4]d },
"nodelist": {
%[5]s
  }
}
`
	return fmt.Sprintf(layout, t.Node, len(nodes), core.Name, params.Flag(t.Cluster.Quorate()), strings.Join(lines, ",\n"))
}
