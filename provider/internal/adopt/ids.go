package adopt

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	nodeoptions "github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/options"
)

// guestID leaves the node out: the guest may have moved since the state was written.
func guestID(a attributes) string {
	if match := guestIDForm.FindStringSubmatch(string(a.ID)); match != nil {
		return match[1]
	}
	return ""
}

func fileID(a attributes) string {
	if node := cmp.Or(a.NodeName, a.PVENode); node != "" && volumeForm.MatchString(string(a.ID)) {
		return string(node + "/" + a.ID)
	}
	return ""
}

func interfaceID(a attributes) string {
	if node, name, found := strings.Cut(string(a.ID), ":"); found {
		return node + "/" + name
	}
	return ""
}

// subnetID reads Proxmox's name for a subnet, such as lab-192.0.2.0-24.
func subnetID(a attributes) string {
	if parts := strings.Split(string(a.ID), "-"); len(parts) == 3 && a.Vnet != "" {
		return string(a.Vnet) + "/" + parts[1] + "/" + parts[2]
	}
	return ""
}

// plainID drops the prefix that Telmate gives a pool's id.
func plainID(a attributes) string { return strings.TrimPrefix(string(a.ID), "pools/") }

func clusterID(attributes) string { return "cluster" }

func nameID(a attributes) string { return string(a.Name) }

func nodeID(a attributes) string { return string(cmp.Or(a.NodeName, a.Node)) }

func onNode(a attributes, name string) string {
	if nodeID(a) == "" || name == "" {
		return ""
	}
	return nodeID(a) + "/" + name
}

// aclID reads path?subject?role.
func aclID(a attributes) string {
	if strings.Count(string(a.ID), "?") != 2 {
		return ""
	}
	return strings.ReplaceAll(string(a.ID), "?", ":")
}

var (
	cephRelease   = regexp.MustCompile(`^ceph-\w+-(enterprise|no-subscription|test)$`)
	proxmoxSource = regexp.MustCompile(`proxmox\.com/debian(/pve|/ceph-\w+)?/? (?:pve-?)?(enterprise|no-subscription|test)$`)
)

// repositoryID is empty for a repository that is none of Proxmox's.
func repositoryID(a attributes) string {
	name := cephRelease.ReplaceAllString(string(a.Handle), "ceph-$1")
	if match := proxmoxSource.FindStringSubmatch(strings.Join(append(a.URIs, a.Components...), " ")); match != nil {
		if name = match[2]; strings.HasPrefix(match[1], "/ceph") {
			name = "ceph-" + name
		}
	}
	return onNode(a, name)
}

var metricServers = map[pve.String]string{
	"influxdb": "InfluxDbMetricServer", "graphite": "GraphiteMetricServer", "opentelemetry": "OpenTelemetryMetricServer",
}

// inner lists what the blocks of a user, a group or a hosts file become. Each is a resource of its own here.
func (i instance) inner() (found []resource) {
	a := i.attributes
	switch i.shortType() {
	case "user", "group":
		for _, acl := range a.ACL {
			id := fmt.Sprintf("%s:%s:%s", acl.Path, a.ID, acl.Role)
			found = append(found, resource{kind: "Acl", id: id, name: fmt.Sprint(i.readableName(), "-", acl.Role), qualifier: string(acl.Path)})
		}
	case "hosts":
		for _, entry := range a.Entry {
			if address := string(entry.Address); !nodeoptions.IsBuiltInHost(nodeID(a), entry.Hostnames) {
				found = append(found, resource{kind: "NodeHostsEntry", id: onNode(a, address), name: i.readableName() + "-" + address})
			}
		}
	}
	return found
}
