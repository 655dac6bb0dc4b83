package pvesim

import (
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/hostapi"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/lxcapi"
)

// AllContainers stands for every container that has no behavior of its own.
const AllContainers = lxcapi.Everyone

// ContainerBehavior is how the system inside a container acts. The zero value starts, gets its addresses and shuts down.
type ContainerBehavior struct {
	// IgnoresShutdown lets every shutdown run into its timeout.
	IgnoresShutdown bool
	// StartFailure, if set, fails every start with this line in the task's log.
	StartFailure string
	// Addresses scripts what the first NIC has, in CIDR notation: one entry for each query since the start.
	// The last entry then stays.
	Addresses [][]string
}

// SetContainerBehavior applies to the container with that VMID, which need not exist yet, or to [AllContainers].
func (s *Sim) SetContainerBehavior(vmid int, behavior ContainerBehavior) {
	s.cluster.Do(func() {
		host := core.Extension[lxcapi.Host](s.cluster)
		if host.Behaviors == nil {
			host.Behaviors = map[int]lxcapi.Behavior{}
		}
		host.Behaviors[vmid] = lxcapi.Behavior(behavior)
	})
}

// SetMissingHostPaths names the directories and devices that the nodes lack, for bind mounts and passthrough.
func (s *Sim) SetMissingHostPaths(paths ...string) {
	s.cluster.Do(func() { hostapi.StateOf(s.cluster).MissingPaths = paths })
}

// ContainerFacts is what the API does not tell about a container.
type ContainerFacts struct {
	// Boots counts its starts.
	Boots int
	// OSTemplate, Password and SSHKeys are what its root file system was made with. A clone has its source's.
	OSTemplate, Password, SSHKeys string
}

// InspectContainer looks inside a container. The result is zero if there is none with that VMID.
func (s *Sim) InspectContainer(vmid int) (facts ContainerFacts) {
	s.cluster.Do(func() {
		if g := s.cluster.Guests[vmid]; g != nil && g.Kind == core.LXC {
			facts.Boots = lxcapi.Boots(g)
			facts.OSTemplate, facts.Password, facts.SSHKeys = lxcapi.Contents(s.cluster, g)
		}
	})
	return facts
}
