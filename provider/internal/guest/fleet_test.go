package guest_test

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

const containerTemplate = 9100

// A site is a cluster on a fake clock, so that what is counted does not depend on this machine's speed.
type site struct {
	*pvesim.Sim
	t *testing.T
}

func onSite(t *testing.T, options pvesim.Options, body func(site)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		options.InMemory, options.Latency = true, 20*time.Millisecond
		s := site{pvesim.Test(t, options), t}
		s.StoreFile(t, "pve1", "local:vztmpl/debian-13.tar.zst", []byte("root file system"))
		s.Do(t, http.MethodPost, "/nodes/pve1/lxc", pvesim.Params{
			"vmid": containerTemplate, "ostemplate": "local:vztmpl/debian-13.tar.zst", "rootfs": "local-lvm:2", "unprivileged": 1,
			"net0": "name=eth0,bridge=vmbr0,ip=dhcp", "template": 1,
		})
		s.RefreshStats()
		body(s)
		// Idle connections end.
		time.Sleep(time.Minute)
	})
}

type member struct {
	*providertest.Resource
	program providertest.Props
}

// A fleet is a stack whose commands work on 64 guests at once.
type fleet struct {
	site
	stack   *providertest.Stack
	members []member
}

func (s site) fleet(name string) *fleet {
	stack := providertest.On(s.t, s.Sim)
	stack.Name, stack.Transport = name, s.Transport()
	return &fleet{site: s, stack: stack}
}

// add spreads guests over the nodes, unless the program names one.
func (f *fleet) add(count int, typeName string, program providertest.Props) *fleet {
	for i := range count {
		placed := providertest.With(providertest.Props{"node": f.Nodes()[i%3]}, program)
		f.members = append(f.members, member{f.stack.Resource(typeName, fmt.Sprintf("%s-%d", typeName, len(f.members))), placed})
	}
	return f
}

type verb func(member) (*providertest.Result, error)

func apply(m member) (*providertest.Result, error)   { return m.TryApply(m.program) }
func preview(m member) (*providertest.Result, error) { return m.TryPreview(m.program) }
func refresh(m member) (*providertest.Result, error) { return m.TryRefresh() }
func destroy(m member) (*providertest.Result, error) { return m.TryDestroy() }

// run is one command. It returns the warnings.
func (f *fleet) run(do verb, wanted providertest.Action) string {
	warnings := make([]string, len(f.members))
	f.stack.Run(func() {
		var group errgroup.Group
		group.SetLimit(64)
		for i, m := range f.members {
			group.Go(func() error {
				result, err := do(m)
				if warnings[i] = result.Warnings; err == nil && result.Action != wanted {
					err = fmt.Errorf("guest %s: %s, not %s: %v", m.ID, result.Action, wanted, result.Changes)
				}
				return err
			})
		}
		assert.NoError(f.t, group.Wait())
	})
	return strings.Join(warnings, "")
}

var varying = regexp.MustCompile(`UPID:[^/]+|pve\d|\d{3,}`)

// count runs a command and counts its requests by kind, such as "GET /nodes/*/qemu".
func (f *fleet) count(do verb, wanted providertest.Action) map[string]int {
	f.ClearRequests()
	f.run(do, wanted)
	counts := map[string]int{}
	for _, request := range f.Requests() {
		counts[request.Method+" "+varying.ReplaceAllString(request.Path, "*")]++
	}
	return counts
}

// holdings lists the guests' ids, the volumes that their configs name, and the volumes that exist.
func (s site) holdings() (ids, attached, stored []string) {
	where := func(node, volume string) string {
		if strings.HasPrefix(volume, "ceph:") {
			return volume
		}
		return node + "/" + volume
	}
	for _, g := range s.List(s.t, "/cluster/resources", pvesim.Params{"type": "vm"}) {
		ids = append(ids, g["vmid"])
		for _, value := range s.Get(s.t, "/nodes/"+g["node"]+"/"+g["id"]+"/config", nil) {
			if volume, _, _ := strings.Cut(value, ","); strings.HasPrefix(volume, "ceph:") || strings.HasPrefix(volume, "local-lvm:") {
				attached = append(attached, where(g["node"], volume))
			}
		}
	}
	for _, node := range s.Nodes() {
		for _, storage := range []string{"ceph", "local-lvm"} {
			for _, row := range s.List(s.t, "/nodes/"+node+"/storage/"+storage+"/content", nil) {
				stored = append(stored, where(node, row["volid"]))
			}
		}
	}
	slices.Sort(ids)
	slices.Sort(attached)
	slices.Sort(stored)
	return ids, attached, slices.Compact(stored)
}

func (s site) requireHolds(fleets ...*fleet) {
	s.t.Helper()
	wanted := []string{"9000", fmt.Sprint(containerTemplate)}
	for _, f := range fleets {
		for _, m := range f.members {
			wanted = append(wanted, m.ID)
		}
	}
	ids, attached, stored := s.holdings()
	require.ElementsMatch(s.t, wanted, ids)
	require.Equal(s.t, attached, stored, "a volume is stray or missing")
}

func vmClone(changes providertest.Props) providertest.Props {
	return providertest.With(providertest.Props{"clone": providertest.Props{"name": "ubuntu-template"}, "memory": 3072}, changes)
}

var containerClone = providertest.Props{"clone": providertest.Props{"vmId": containerTemplate}}

func TestRefreshCostsOneRequestPerGuestAndOneForEachAddressAsked(t *testing.T) {
	onSite(t, pvesim.Options{}, func(s site) {
		s.Do(s.t, http.MethodPost, "/pools", pvesim.Params{"poolid": "dev"})
		static := providertest.Props{"networks": providertest.Props{"net0": providertest.Props{"ipv4": "127.9.0.1/8"}}, "pool": "dev"}
		f := s.fleet("a").
			add(9, "VirtualMachine", vmClone(providertest.Props{"started": false})).
			add(6, "VirtualMachine", vmClone(static)).
			add(12, "VirtualMachine", vmClone(nil)).
			add(6, "Container", containerClone)
		f.run(apply, providertest.Create)

		assert.Equal(s.t, map[string]int{
			"GET /nodes/*/qemu/*/pending": 27, "GET /nodes/*/qemu/*/agent/network-get-interfaces": 12,
			"GET /nodes/*/lxc/*/pending": 6, "GET /nodes/*/lxc/*/interfaces": 6,
			"GET /nodes/*/qemu": 3, "GET /nodes/*/lxc": 3, "GET /cluster/resources": 1,
		}, f.count(refresh, providertest.Same))
	})
}

func TestUpWithoutChangesSendsNoRequest(t *testing.T) {
	onSite(t, pvesim.Options{}, func(s site) {
		f := s.fleet("a").add(9, "VirtualMachine", vmClone(nil)).add(3, "Container", containerClone)
		f.run(apply, providertest.Create)
		assert.Empty(s.t, f.count(preview, providertest.Same))
		assert.Empty(s.t, f.count(apply, providertest.Same))
	})
}

func TestStoppedGuestsAreDestroyedWithoutAskingAndEvenIfStartedByHand(t *testing.T) {
	onSite(t, pvesim.Options{}, func(s site) {
		stopped := providertest.Props{"node": "pve1", "started": false}
		f := s.fleet("a").add(3, "VirtualMachine", vmClone(stopped)).add(3, "Container", providertest.With(containerClone, stopped))
		f.run(apply, providertest.Create)
		s.Do(s.t, http.MethodPost, "/nodes/pve1/qemu/"+f.members[0].ID+"/status/start", nil)
		s.Do(s.t, http.MethodPost, "/nodes/pve1/lxc/"+f.members[3].ID+"/status/start", nil)

		assert.Subset(s.t, f.count(destroy, providertest.Delete), map[string]int{
			"GET /nodes/*/qemu/*/status/current": 1, "POST /nodes/*/qemu/*/status/shutdown": 1,
			"GET /nodes/*/lxc/*/status/current": 1, "POST /nodes/*/lxc/*/status/shutdown": 1,
		})
		s.requireHolds()
	})
}

func TestPreviewOfNewGuestsReadsTheSameForAnyNumber(t *testing.T) {
	onSite(t, pvesim.Options{}, func(s site) {
		few := s.fleet("few").add(3, "VirtualMachine", vmClone(nil)).count(preview, providertest.Create)
		many := s.fleet("many").add(90, "VirtualMachine", vmClone(nil)).count(preview, providertest.Create)
		assert.Equal(s.t, few, many)
	})
}

func TestClonesShareTheirLookupsAndTheirPolls(t *testing.T) {
	onSite(t, pvesim.Options{TaskDurations: map[string]time.Duration{"qmclone": 2 * time.Second}}, func(s site) {
		counts := s.fleet("a").add(128, "VirtualMachine", vmClone(providertest.Props{"node": "pve1", "started": false})).
			count(apply, providertest.Create)
		for _, shared := range []string{"GET /cluster/resources", "GET /storage", "GET /nodes/*/qemu"} {
			assert.Equal(s.t, 1, counts[shared], shared)
		}
		polls := counts["GET /nodes/*/tasks"] + counts["GET /nodes/*/tasks/*/status"] + counts["GET /nodes/*/tasks/*/log"]
		assert.Less(s.t, polls, 128, "all the polls together are fewer than one for each task: %v", counts)
	})
}

func TestCloneSeesWhatTheSameRunDidToItsSource(t *testing.T) {
	onSite(t, pvesim.Options{}, func(s site) {
		stack := s.fleet("a").stack
		source, base := stack.Resource("VirtualMachine", "source"), providertest.Props{"node": "pve1", "vmId": 500, "started": false}
		base["disks"] = providertest.Props{"scsi0": providertest.Props{"storage": "local-lvm", "size": "1G"}}
		stack.Run(func() {
			source.Apply(base)
			stack.Resource("VirtualMachine", "full").Apply(providertest.Props{"clone": providertest.Props{"vmId": 500}})
			source.Apply(providertest.With(base, providertest.Props{"template": true}))
			stack.Resource("VirtualMachine", "linked").Apply(providertest.Props{"clone": providertest.Props{"vmId": 500, "full": false}})
		})
	})
}

// contended makes a storage's lock time out for any burst of more than twenty volumes.
var contended = pvesim.Options{
	TaskDuration:  time.Second,
	TaskDurations: map[string]time.Duration{"qmclone": 5 * time.Second, "allocate": 500 * time.Millisecond},
}

func TestTwoStacksOfClonesSurviveContendedStorageLocks(t *testing.T) {
	onSite(t, contended, func(s site) {
		fleets := []*fleet{s.fleet("a"), s.fleet("b")}
		for _, f := range fleets {
			for _, storage := range []string{"local-lvm", "ceph"} {
				f.add(10, "Container", providertest.Props{"clone": providertest.Props{"vmId": containerTemplate, "storage": storage}})
				f.add(50, "VirtualMachine", vmClone(providertest.Props{"clone": providertest.Props{"vmId": 9000, "storage": storage}}))
			}
		}
		both := func(do verb, wanted providertest.Action) {
			var commands sync.WaitGroup
			for _, f := range fleets {
				commands.Go(func() { assert.Empty(s.t, f.run(do, wanted)) })
			}
			commands.Wait()
		}
		both(apply, providertest.Create)
		s.requireHolds(fleets...)
		both(destroy, providertest.Delete)
		s.requireHolds()

		failed := fmt.Sprint(s.List(s.t, "/nodes/pve1/tasks", pvesim.Params{"errors": 1, "limit": 0}))
		assert.Contains(s.t, failed, "pve-storage-local-lvm' - got timeout", "the local lock was not contended")
		assert.Contains(s.t, failed, "got lock request timeout", "the shared lock was not contended")
	})
}

// slowLock holds a storage's lock for longer than two waits for it.
var slowLock = pvesim.Options{TaskDurations: map[string]time.Duration{"qmclone": 10 * time.Second, "allocate": 25 * time.Second}}

func (s site) allocate(vmid int) error {
	return s.Call(http.MethodPost, "/nodes/pve1/storage/local-lvm/content",
		pvesim.Params{"vmid": vmid, "filename": fmt.Sprintf("vm-%d-disk-7", vmid), "size": "1G"}, nil)
}

// strays lists the volumes that no guest has.
func (s site) strays() []string {
	_, attached, stored := s.holdings()
	return slices.DeleteFunc(stored, func(volume string) bool { return slices.Contains(attached, volume) })
}

// cloneAgainstABusyLock lets a clone make its first disk, then neither make its second nor free the first.
func (s site) cloneAgainstABusyLock() *providertest.Result {
	s.Do(s.t, http.MethodPost, "/nodes/pve1/qemu", pvesim.Params{"vmid": 500, "scsi0": "local-lvm:1", "scsi1": "local-lvm:1"})
	time.AfterFunc(27*time.Second, func() { assert.NoError(s.t, s.allocate(700)) })
	return s.fleet("a").stack.Resource("VirtualMachine", "web").Apply(providertest.Props{"vmId": 600, "clone": providertest.Props{"vmId": 500}})
}

func TestVolumeThatAFailedCloneCouldNotFreeIsRemoved(t *testing.T) {
	onSite(t, slowLock, func(s site) {
		assert.Empty(s.t, s.cloneAgainstABusyLock().Warnings)
		assert.Contains(s.t, providertest.Writes(s.Sim), "DELETE /nodes/pve1/storage/local-lvm/content/local-lvm:vm-600-disk-0")
		assert.Equal(s.t, []string{"pve1/local-lvm:vm-700-disk-7"}, s.strays())
	})
}

func TestFailedCloneRemovesNothingIfItsIDHadAVolumeBefore(t *testing.T) {
	onSite(t, slowLock, func(s site) {
		require.NoError(s.t, s.allocate(600))
		assert.Contains(s.t, s.cloneAgainstABusyLock().Warnings, "local-lvm:vm-600-disk-0")
		assert.Contains(s.t, s.strays(), "pve1/local-lvm:vm-600-disk-7")
	})
}

func TestDiskThatADestroyCouldNotFreeIsRemoved(t *testing.T) {
	onSite(t, slowLock, func(s site) {
		f := s.fleet("a").add(1, "VirtualMachine", vmClone(providertest.Props{"vmId": 600, "started": false}))
		f.run(apply, providertest.Create)
		go func() { assert.NoError(s.t, s.allocate(600)) }()
		assert.Empty(s.t, f.run(destroy, providertest.Delete))
		assert.Equal(s.t, []string{"pve1/local-lvm:vm-600-disk-7"}, s.strays())
	})
}

func TestLoginThatCannotRemoveVolumesDestroysSlowlyEnoughToLeaveNone(t *testing.T) {
	onSite(t, contended, func(s site) {
		f := s.fleet("a").add(30, "VirtualMachine", vmClone(providertest.Props{"node": "pve1", "started": false}))
		f.run(apply, providertest.Create)
		f.stack.Config["apiToken"] = s.NewToken(s.t, pvesim.Grants{"/vms": {"VM.Audit", "VM.Allocate"}, "/storage": {"Datastore.AllocateSpace"}})
		assert.Empty(s.t, f.run(destroy, providertest.Delete))
		s.requireHolds()
	})
}
