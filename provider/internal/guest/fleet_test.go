package guest_test

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

const containerTemplate = 9100

// withTemplates runs a test on a fake clock, so that what is counted does not depend on this machine's speed.
// The cluster has a container template besides its VM template.
func withTemplates(t *testing.T, options pvesim.Options, test func(*providertest.Lab)) {
	t.Parallel()
	options.Latency = 20 * time.Millisecond
	providertest.OnFakeClock(t, options, func(l *providertest.Lab) {
		l.StoreFixture(osTemplate, []byte("root file system"))
		l.Do(l.T, http.MethodPost, "/nodes/pve1/lxc", pvesim.Params{
			"vmid": containerTemplate, "ostemplate": osTemplate, "rootfs": "local-lvm:2", "unprivileged": 1,
			"net0": "name=eth0,bridge=vmbr0,ip=dhcp", "template": 1,
		})
		l.RefreshStats()
		test(l)
	})
}

type member struct {
	*providertest.Resource
	program providertest.Props
}

// A fleet is a stack whose commands work on 64 guests at once.
type fleet struct {
	*providertest.Lab
	stack   *providertest.Stack
	members []member
}

func newFleet(l *providertest.Lab, name string) *fleet {
	return &fleet{Lab: l, stack: l.NewStack(name)}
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
				warnings[i] = result.Warnings
				if err == nil && result.Action != wanted {
					err = fmt.Errorf("guest %s: %s, not %s: %v", m.ID, result.Action, wanted, result.Changes)
				}
				return err
			})
		}
		assert.NoError(f.T, group.Wait())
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

// guestsAndVolumes lists the guests' ids, the volumes that their configs name, and the volumes that exist.
func guestsAndVolumes(l *providertest.Lab) (ids, attached, stored []string) {
	where := func(node, volume string) string {
		if strings.HasPrefix(volume, "ceph:") {
			return volume
		}
		return node + "/" + volume
	}
	for _, g := range l.List(l.T, "/cluster/resources", pvesim.Params{"type": "vm"}) {
		ids = append(ids, g["vmid"])
		for _, value := range l.Get(l.T, "/nodes/"+g["node"]+"/"+g["id"]+"/config", nil) {
			if volume, _, _ := strings.Cut(value, ","); strings.HasPrefix(volume, "ceph:") || strings.HasPrefix(volume, "local-lvm:") {
				attached = append(attached, where(g["node"], volume))
			}
		}
	}
	for _, node := range l.Nodes() {
		for _, storage := range []string{"ceph", "local-lvm"} {
			for _, row := range l.List(l.T, "/nodes/"+node+"/storage/"+storage+"/content", nil) {
				stored = append(stored, where(node, row["volid"]))
			}
		}
	}
	slices.Sort(ids)
	slices.Sort(attached)
	slices.Sort(stored)
	return ids, attached, slices.Compact(stored)
}

func requireHolds(l *providertest.Lab, fleets ...*fleet) {
	l.T.Helper()
	wanted := []string{"9000", fmt.Sprint(containerTemplate)}
	for _, f := range fleets {
		for _, m := range f.members {
			wanted = append(wanted, m.ID)
		}
	}
	ids, attached, stored := guestsAndVolumes(l)
	require.ElementsMatch(l.T, wanted, ids)
	require.Equal(l.T, attached, stored, "a volume is stray or missing")
}

func vmClone(changes providertest.Props) providertest.Props {
	return providertest.With(providertest.Props{"clone": providertest.Props{"name": "ubuntu-template"}, "memory": 3072}, changes)
}

var containerClone = providertest.Props{"clone": providertest.Props{"vmId": containerTemplate}}

func TestRefreshCostsOneRequestPerGuestAndOneForEachAddressAsked(t *testing.T) {
	withTemplates(t, pvesim.Options{}, func(l *providertest.Lab) {
		l.Do(l.T, http.MethodPost, "/pools", pvesim.Params{"poolid": "dev"})
		static := providertest.Props{"networks": providertest.Props{"net0": providertest.Props{"ipv4": "127.9.0.1/8"}}, "pool": "dev"}
		f := newFleet(l, "a").
			add(9, "VirtualMachine", vmClone(providertest.Props{"started": false})).
			add(6, "VirtualMachine", vmClone(static)).
			add(12, "VirtualMachine", vmClone(nil)).
			add(6, "Container", containerClone)
		f.run(apply, providertest.Create)

		assert.Equal(l.T, map[string]int{
			"GET /nodes/*/qemu/*/pending": 27, "GET /nodes/*/qemu/*/agent/network-get-interfaces": 12,
			"GET /nodes/*/lxc/*/pending": 6, "GET /nodes/*/lxc/*/interfaces": 6,
			"GET /nodes/*/qemu": 3, "GET /nodes/*/lxc": 3, "GET /cluster/resources": 1, "GET /nodes/localhost/certificates/info": 1,
		}, f.count(refresh, providertest.Same))
	})
}

func TestUpWithoutChangesSendsNoRequest(t *testing.T) {
	withTemplates(t, pvesim.Options{}, func(l *providertest.Lab) {
		f := newFleet(l, "a").add(9, "VirtualMachine", vmClone(nil)).add(3, "Container", containerClone)
		f.run(apply, providertest.Create)
		assert.Empty(l.T, f.count(preview, providertest.Same))
		assert.Empty(l.T, f.count(apply, providertest.Same))
	})
}

func TestStoppedGuestsAreDestroyedWithoutAskingAndEvenIfStartedByHand(t *testing.T) {
	withTemplates(t, pvesim.Options{}, func(l *providertest.Lab) {
		stopped := providertest.Props{"node": "pve1", "started": false}
		f := newFleet(l, "a").add(3, "VirtualMachine", vmClone(stopped)).add(3, "Container", providertest.With(containerClone, stopped))
		f.run(apply, providertest.Create)
		l.Do(l.T, http.MethodPost, "/nodes/pve1/qemu/"+f.members[0].ID+"/status/start", nil)
		l.Do(l.T, http.MethodPost, "/nodes/pve1/lxc/"+f.members[3].ID+"/status/start", nil)

		assert.Subset(l.T, f.count(destroy, providertest.Delete), map[string]int{
			"GET /nodes/*/qemu/*/status/current": 1, "POST /nodes/*/qemu/*/status/shutdown": 1,
			"GET /nodes/*/lxc/*/status/current": 1, "POST /nodes/*/lxc/*/status/shutdown": 1,
		})
		requireHolds(l)
	})
}

func TestPreviewOfNewGuestsReadsTheSameForAnyNumber(t *testing.T) {
	withTemplates(t, pvesim.Options{}, func(l *providertest.Lab) {
		few := newFleet(l, "few").add(3, "VirtualMachine", vmClone(nil)).count(preview, providertest.Create)
		many := newFleet(l, "many").add(90, "VirtualMachine", vmClone(nil)).count(preview, providertest.Create)
		assert.Equal(l.T, few, many)
	})
}

func TestClonesShareTheirLookupsAndTheirPolls(t *testing.T) {
	withTemplates(t, pvesim.Options{TaskDurations: map[string]time.Duration{"qmclone": 2 * time.Second}}, func(l *providertest.Lab) {
		counts := newFleet(l, "a").add(128, "VirtualMachine", vmClone(providertest.Props{"node": "pve1", "started": false})).
			count(apply, providertest.Create)
		for _, shared := range []string{"GET /cluster/resources", "GET /storage", "GET /nodes/*/qemu"} {
			assert.Equal(l.T, 1, counts[shared], shared)
		}
		polls := counts["GET /nodes/*/tasks"] + counts["GET /nodes/*/tasks/*/status"] + counts["GET /nodes/*/tasks/*/log"]
		assert.Less(l.T, polls, 128, "all the polls together are fewer than one for each task: %v", counts)
	})
}

func TestFleetGoesAroundGuestsInTheBlockThatItPicks(t *testing.T) {
	withTemplates(t, pvesim.Options{}, func(l *providertest.Lab) {
		l.Do(l.T, http.MethodPut, "/cluster/options", pvesim.Params{"next-id": "lower=1000,upper=2000"})
		for id := 1101; id < 2000; id += 100 {
			l.Do(l.T, http.MethodPost, "/nodes/pve2/qemu", pvesim.Params{"vmid": id, "name": "stranger"})
		}
		strangers := l.Guests()
		f := newFleet(l, "a").add(20, "VirtualMachine", vmClone(providertest.Props{"node": "pve1", "started": false}))
		assert.Empty(l.T, f.run(apply, providertest.Create))
		assert.Len(l.T, l.Guests(), len(strangers)+20)
		f.run(destroy, providertest.Delete)
		assert.Equal(l.T, strangers, l.Guests())
	})
}

func TestIDThatTheProgramPinsGoesToNoOtherGuestOnceItIsKnown(t *testing.T) {
	withTemplates(t, pvesim.Options{}, func(l *providertest.Lab) {
		free := providertest.Props{"node": "pve1", "started": false}
		l.Stack.Run(func() {
			_, err := l.VM("later").TryPreview(providertest.With(free, providertest.Props{"vmId": 100, "memory": -1}))
			require.Error(l.T, err, "so that it is only checked")
			web := l.VM("web")
			web.Apply(free)
			assert.Equal(l.T, "101", web.ID)
			_, err = l.VM("too-late").TryApply(providertest.With(free, providertest.Props{"vmId": 101}))
			assert.ErrorContains(l.T, err, `this run had already given the id 101 to "web"`)
		})
	})
}

func TestCloneSeesWhatTheSameRunDidToItsSource(t *testing.T) {
	withTemplates(t, pvesim.Options{}, func(l *providertest.Lab) {
		stack := newFleet(l, "a").stack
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
	withTemplates(t, contended, func(l *providertest.Lab) {
		fleets := []*fleet{newFleet(l, "a"), newFleet(l, "b")}
		for _, f := range fleets {
			for _, storage := range []string{"local-lvm", "ceph"} {
				f.add(10, "Container", providertest.Props{"clone": providertest.Props{"vmId": containerTemplate, "storage": storage}})
				f.add(50, "VirtualMachine", vmClone(providertest.Props{"clone": providertest.Props{"vmId": 9000, "storage": storage}}))
			}
		}
		both := func(do verb, wanted providertest.Action) {
			var commands sync.WaitGroup
			for _, f := range fleets {
				commands.Go(func() { assert.Empty(l.T, f.run(do, wanted)) })
			}
			commands.Wait()
		}
		both(apply, providertest.Create)
		requireHolds(l, fleets...)
		both(destroy, providertest.Delete)
		requireHolds(l)

		failed := fmt.Sprint(l.List(l.T, "/nodes/pve1/tasks", pvesim.Params{"errors": 1, "limit": 0}))
		assert.Contains(l.T, failed, "pve-storage-local-lvm' - got timeout", "the local lock was not contended")
		assert.Contains(l.T, failed, "got lock request timeout", "the shared lock was not contended")
	})
}

// slowLock holds a storage's lock for longer than two waits for it.
var slowLock = pvesim.Options{TaskDurations: map[string]time.Duration{"qmclone": 10 * time.Second, "allocate": 25 * time.Second}}

func allocate(l *providertest.Lab, vmid int) error {
	return l.Call(http.MethodPost, "/nodes/pve1/storage/local-lvm/content",
		pvesim.Params{"vmid": vmid, "filename": fmt.Sprintf("vm-%d-disk-7", vmid), "size": "1G"}, nil)
}

// strays lists the volumes that no guest has.
func strays(l *providertest.Lab) []string {
	_, attached, stored := guestsAndVolumes(l)
	return slices.DeleteFunc(stored, func(volume string) bool { return slices.Contains(attached, volume) })
}

// cloneAgainstABusyLock lets a clone make its first disk, then neither make its second nor free the first.
func cloneAgainstABusyLock(l *providertest.Lab) *providertest.Result {
	l.Do(l.T, http.MethodPost, "/nodes/pve1/qemu", pvesim.Params{"vmid": 500, "scsi0": "local-lvm:1", "scsi1": "local-lvm:1"})
	time.AfterFunc(27*time.Second, func() { assert.NoError(l.T, allocate(l, 700)) })
	return l.Resource("VirtualMachine", "web").Apply(providertest.Props{"vmId": 600, "clone": providertest.Props{"vmId": 500}})
}

func TestVolumeThatAFailedCloneCouldNotFreeIsRemoved(t *testing.T) {
	withTemplates(t, slowLock, func(l *providertest.Lab) {
		assert.Empty(l.T, cloneAgainstABusyLock(l).Warnings)
		assert.Contains(l.T, l.Writes(), "DELETE /nodes/pve1/storage/local-lvm/content/local-lvm:vm-600-disk-0")
		assert.Equal(l.T, []string{"pve1/local-lvm:vm-700-disk-7"}, strays(l))
	})
}

func TestFailedCloneRemovesNothingIfItsIDHadAVolumeBefore(t *testing.T) {
	withTemplates(t, slowLock, func(l *providertest.Lab) {
		l.Stack.Run(func() {
			// The volume comes after the run has listed the disks, or its id would be refused.
			l.Resource("VirtualMachine", "first").Apply(providertest.Props{"node": "pve1", "started": false})
			require.NoError(l.T, allocate(l, 600))
			assert.Contains(l.T, cloneAgainstABusyLock(l).Warnings, "local-lvm:vm-600-disk-0")
		})
		assert.Contains(l.T, strays(l), "pve1/local-lvm:vm-600-disk-7")
	})
}

func TestDiskThatADestroyCouldNotFreeIsRemoved(t *testing.T) {
	withTemplates(t, slowLock, func(l *providertest.Lab) {
		f := newFleet(l, "a").add(1, "VirtualMachine", vmClone(providertest.Props{"vmId": 600, "started": false}))
		f.run(apply, providertest.Create)
		go func() { assert.NoError(l.T, allocate(l, 600)) }()
		assert.Empty(l.T, f.run(destroy, providertest.Delete))
		assert.Equal(l.T, []string{"pve1/local-lvm:vm-600-disk-7"}, strays(l))
	})
}

func TestLoginThatCannotRemoveVolumesDestroysSlowlyEnoughToLeaveNone(t *testing.T) {
	withTemplates(t, contended, func(l *providertest.Lab) {
		f := newFleet(l, "a").add(30, "VirtualMachine", vmClone(providertest.Props{"node": "pve1", "started": false}))
		f.run(apply, providertest.Create)
		f.stack.Config["apiToken"] = l.NewToken(l.T, pvesim.Grants{"/vms": {"VM.Audit", "VM.Allocate"}, "/storage": {"Datastore.AllocateSpace"}})
		assert.Empty(l.T, f.run(destroy, providertest.Delete))
		requireHolds(l)
	})
}
