package livetest

import (
	"cmp"
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

var live = flag.Bool("live", false, "run TestLive against the cluster that the environment names")

var scenarios = []struct {
	name string
	run  func(*liveRun)
}{
	{"files", testFiles},
	{"snippet", testSnippet},
	{"download", testDownload},
	{"vm", testVM},
	{"vm-move", testDiskMove},
	{"vm-power", testVMPower},
	{"vm-image", testVMFromImage},
	{"vm-user-data", testUserData},
	{"volume", testVolume},
	{"clone", testClone},
	{"container", testContainer},
	{"container-power", testContainerPower},
	{"container-clone", testContainerClone},
	{"bridge", testBridge},
	{"access", testAccess},
	{"pool", testPool},
	{"ha", testHA},
	{"firewall", testFirewallObjects},
	{"firewall-guest", testGuestFirewall},
	{"firewall-host", testHostFirewall},
	{"sdn", testSDN},
	{"storage", testStorage},
	{"backup-job", testBackupJob},
	{"snapshot", testSnapshot},
	{"restore-vm", testRestoreVM},
	{"restore-container", testRestoreContainer},
	{"mappings", testMappings},
	{"realms", testRealms},
	{"metric-servers", testMetricServers},
	{"notifications", testNotifications},
	{"options", testOptions},
	{"rollout", testRollout},
	{"agent", testAgent},
	{"container-exec", testContainerExec},
	{"import-vm", testImportVM},
	{"import-container", testImportContainer},
}

// session is one run of the suite.
type session struct {
	settings
	*cluster.Cluster
	// prefix is random, and part of the name of everything that the run makes.
	prefix string
	// shortPrefix stands in for it where a name has only 8 or 18 characters.
	shortPrefix string
	storages    map[string]pve.Storage
	interrupted atomic.Bool
}

func TestLive(t *testing.T) {
	if !*live {
		t.Skip("runs under `make test-live`; TestSuitePassesAndLeavesNoTrace runs it against the simulator")
	}
	s := connect(t)
	before, err := takeSnapshot(s.read, s.settings)
	require.NoError(t, err, "reading the cluster")
	s.refuseWhatIsInUse(t, before)
	s.catchSignals()
	t.Logf("testing node %s at %s as %s; VMIDs %d-%d, names %s-* and %s*", s.node, s.API.Endpoint().Host, s.API.Identity(),
		s.firstID, s.lastID, s.prefix, s.shortPrefix)

	var passed, failed, skipped int
	for _, scenario := range scenarios {
		if s.interrupted.Load() {
			t.Error("interrupted")
			break
		}
		t.Run(scenario.name, func(t *testing.T) {
			t.Cleanup(func() {
				switch {
				case t.Failed():
					failed++
				case t.Skipped():
					skipped++
				default:
					passed++
				}
			})
			scenario.run(newLiveRun(t, s))
		})
	}
	t.Logf("%d passed, %d failed, %d skipped", passed, failed, skipped)
	if passed+failed == 0 {
		t.Error("nothing was tested")
	}

	after, err := takeSnapshot(s.read, s.settings)
	require.NoError(t, err, "reading the cluster; look for leftovers named %s-*", s.prefix)
	if differences := before.differences(after); len(differences) > 0 {
		t.Fatalf("the cluster is not as it was before:\n%s", strings.Join(differences, "\n"))
	}
	t.Logf("the cluster is as it was before: %d objects compared", len(before))
}

func connect(t *testing.T) *session {
	settings, err := readSettings()
	if err != nil {
		t.Fatalf("see docs/live-tests.md:\n%v", err)
	}
	c, err := cluster.Open(cluster.Config{}, os.Getenv)
	must(t, err)
	t.Cleanup(c.Close)
	random := strings.ToLower(rand.Text()[:8])
	s := &session{
		settings: settings, Cluster: c, prefix: "pulumi-live-" + random, shortPrefix: "pl" + random[:5], storages: map[string]pve.Storage{},
	}

	nodes, err := c.API.Nodes(t.Context())
	must(t, err)
	if !slices.ContainsFunc(nodes, func(n pve.Node) bool { return n.Name == s.node && n.Online }) {
		t.Fatalf("%sNODE: the cluster has no online node %q", variablePrefix, s.node)
	}
	storages, err := c.API.Storages(t.Context())
	must(t, err)
	for _, storage := range storages {
		if storage.On(s.node) && !storage.Disabled {
			s.storages[storage.ID] = storage
		}
	}
	for _, id := range s.storageIDs() {
		if _, found := s.storages[id]; !found {
			t.Fatalf("node %s has no storage %q, or the login lacks Datastore.Audit on it", s.node, id)
		}
	}
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *session) read(path string, params pve.Params, out any) (staged string, err error) {
	envelope, err := s.API.GetEnvelope(context.Background(), path, params, out)
	return envelope.Changes, err
}

// refuseWhatIsInUse counts a disk, a permission or a backup job without a guest too, as it could go with a test guest of that id.
func (s *session) refuseWhatIsInUse(t *testing.T, before snapshot) {
	var used []string
	for name, object := range before {
		for id := range strings.SplitSeq(cmp.Or(object["vmid"], object["exclude"], strings.TrimPrefix(object["path"], "/vms/")), ",") {
			if vmid, _ := strconv.Atoi(id); s.inRange(vmid) {
				used = append(used, name)
			}
		}
	}
	// Listings hide the guests that the login may not see.
	for vmid := s.firstID; vmid < s.firstID+idsNeeded; vmid++ {
		taken, err := s.API.IDTaken(t.Context(), vmid)
		must(t, err)
		if taken {
			used = append(used, fmt.Sprint("guest ", vmid))
		}
	}
	if slices.Sort(used); len(used) > 0 {
		t.Fatalf("VMIDs %d-%d are in use by %s; set %sVMIDS to a free range", s.firstID, s.lastID, strings.Join(slices.Compact(used), ", "),
			variablePrefix)
	}
	if _, exists := before["interface "+s.newBridge]; exists {
		t.Fatalf("node %s already has %s; set %sNEW_BRIDGE to an unused name", s.node, s.newBridge, variablePrefix)
	}
}

// catchSignals lets the step in flight finish: a cancelled one would leave its task running, to make things after the cleanup.
func (s *session) catchSignals() {
	// Ctrl-C also ends a `tee` that reads the output.
	signal.Ignore(syscall.SIGPIPE)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		for received := range signals {
			if !s.interrupted.Swap(true) {
				fmt.Println("\nfinishing the current step, then cleaning up; press Ctrl-C again to quit without")
			} else if received == os.Interrupt {
				fmt.Printf("\nnot cleaned up: look on node %s and in the datacenter for what is marked %s or %s\n", s.node, s.prefix, s.shortPrefix)
				os.Exit(130)
			}
		}
	}()
}
