package pvesim

import (
	"maps"
	"slices"
	"strconv"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/accessapi"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/hostapi"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/notifyapi"
)

// SetDirectory says what every LDAP and Active Directory server answers. By default that is the users alice and bob and the group
// devs, with alice in it. An empty password accepts any.
func (s *Sim) SetDirectory(password string, users []string, groups map[string][]string) {
	s.cluster.Do(func() {
		*core.Extension[accessapi.Directory](s.cluster) = accessapi.Directory{Password: password, Users: users, Groups: groups}
	})
}

// NotificationEntry returns a notification target or matcher as it is stored, with its secrets. The items of a list are joined by NUL.
func (s *Sim) NotificationEntry(name string) (entry map[string]string) {
	s.cluster.Do(func() { entry = maps.Clone(notifyapi.Notifications(s.cluster)[name]) })
	return entry
}

// InsertRepository puts an enabled entry at the top of one of a node's apt source files.
func (s *Sim) InsertRepository(node, file, uri, suite, component string) {
	s.cluster.Do(func() {
		host := hostapi.StateOf(s.cluster).Hosts[node]
		entry := hostapi.Repository{File: file, URI: uri, Suite: suite, Component: component, Enabled: true}
		host.Repositories = slices.Insert(host.Repositories, 0, entry)
	})
}

// FillZFSPool says how many bytes of data a node's ZFS pool holds.
func (s *Sim) FillZFSPool(node, pool string, bytes int64) {
	s.cluster.Do(func() { hostapi.StateOf(s.cluster).Hosts[node].Pools[pool].Written = bytes })
}

// FillCephPool says how many bytes of data a Ceph pool holds.
func (s *Sim) FillCephPool(pool string, bytes int64) {
	s.cluster.Do(func() { hostapi.StateOf(s.cluster).CephPools[pool]["stored"] = strconv.FormatInt(bytes, 10) })
}
