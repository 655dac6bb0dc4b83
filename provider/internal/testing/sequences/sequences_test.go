package sequences_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first sequence")
	sequences = flag.Uint64("sequences", 14, "how many sequences to run")
	events    = flag.Int("events", 8, "how many events a sequence has")
)

func TestUpConvergesAfterAnySequence(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(1000))
	counts := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*sequences; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			options := pvesim.Options{Version: pick(random, pvesim.V8, pvesim.V9), TaskDuration: 300 * time.Millisecond, InMemory: true}
			providertest.OnFakeClock(t, options, func(lab *providertest.Lab) {
				s := &sequence{engine: newEngine(lab, newProgram(random)), t: lab.T, random: random, options: options, counts: counts}
				s.play()
			})
		})
	}
	t.Log(counts)
}

// sequence is what a user does with one stack.
type sequence struct {
	*engine
	t       *testing.T
	random  *rand.Rand
	options pvesim.Options
	counts  map[string]int

	otherCluster  *providertest.Lab
	renames       int
	advice        string
	refreshNext   bool
	removedByHand []string
}

func newEngine(lab *providertest.Lab, program []*declaration) *engine {
	lab.StoreFixture(osTemplate, []byte("root file system"))
	return &engine{lab: lab, program: program, pendingCreates: map[string]bool{}}
}

func (s *sequence) count(what string) { s.counts[what]++ }

func (s *sequence) play() {
	for _, d := range s.program {
		s.t.Logf("%s %s %v", d.typeName, d.name, d.fixed)
	}
	_ = s.perform("up", command{up: true, accident: s.maybeAccident(30)})
	// Faults add up only if they hit the same resource, so most events go to one.
	favourite := pick(s.random, s.program...)
	for range *events {
		s.event(pick(s.random, favourite, favourite, pick(s.random, s.program...)))
	}
	s.converge()
	s.requireSettledAndDestroyed()
}

func (s *sequence) event(d *declaration) {
	up := command{up: true, preview: s.random.IntN(3) == 0, refresh: s.random.IntN(5) == 0, accident: s.maybeAccident(8)}
	switch pick(s.random, "edit", "edit", "rename", "rename", "replace", "replace", "replace", "refresh", "delete", "elsewhere", "up") {
	case "edit":
		s.edit(d)
		_ = s.perform("up", up)
	case "rename":
		s.rename(d)
		_ = s.perform("up", up)
	case "replace":
		up.replace, up.deleteFirst = d, s.random.IntN(2) == 0
		s.replace(up)
	case "refresh":
		_ = s.perform("refresh", command{refresh: true, accident: s.maybeAccident(0)})
	case "delete":
		s.deleteByHand(d)
	case "elsewhere":
		s.runElsewhere(d)
	case "up":
		s.converge()
	}
}

func (s *sequence) maybeAccident(maxWrites int) *accident {
	if s.random.IntN(5) < 2 {
		return nil
	}
	writes := s.random.IntN(maxWrites + 1)
	if s.random.IntN(2) == 0 {
		writes /= 2
	}
	return &accident{kills: s.random.IntN(3) > 0, writes: writes, requests: pick(s.random, 0, 0, 1, 2, 3, 5, 8, 1000, 1000)}
}

// perform runs a command. It may fail, but must lose no data.
func (s *sequence) perform(what string, c command) error {
	s.t.Logf("%s (preview %t, refresh %t, accident %v)", what, c.preview, c.refresh, c.accident)
	err := s.execute(c)
	s.count("commands")
	if err == errKilled { //nolint:errorlint // the engine's own error, which is never wrapped
		s.count("kills")
	}
	// The next command may come while tasks still run, and before the cluster's listing has caught up.
	time.Sleep(pick(s.random, 100*time.Millisecond, time.Second, time.Minute))
	s.requireDataKept()
	return err
}

func (s *sequence) edit(d *declaration) {
	d.revision++
	if d.isGuest() && s.random.IntN(4) == 0 {
		d.node = "pve2"
	}
	s.t.Logf("edit %s: revision %d on %s", d.name, d.revision, d.node)
}

func (s *sequence) rename(d *declaration) {
	s.renames++
	name := fmt.Sprint(d.role, s.renames)
	switch how := pick(s.random, "alias", "plain", "plain", "back"); {
	case how == "alias":
		d.aliases = append([]string{d.name}, d.aliases...)
	case how == "back" && d.name != d.role:
		name, d.aliases = d.role, nil
	default:
		d.aliases = nil
	}
	s.t.Logf("rename %s to %s, aliases %v", d.name, name, d.aliases)
	d.name = name
}

func (s *sequence) replace(c command) {
	var before []pvesim.DataID
	if old := s.current(c.replace); old != nil {
		before = old.data
	}
	what := fmt.Sprintf("up --replace %s, deleteBeforeReplace %t", c.replace.name, c.deleteFirst)
	err := s.perform(what, c)
	if err != nil && s.random.IntN(2) == 0 {
		c.accident = s.maybeAccident(8)
		err = s.perform(what, c)
	}
	if err == nil && len(before) > 0 {
		s.count("rebuilds")
		require.NotEqual(s.t, before, s.current(c.replace).data, "the replacement succeeded and rebuilt nothing")
	}
}

func (s *sequence) deleteByHand(d *declaration) {
	e := s.current(d)
	s.lab.AwaitTasks()
	switch {
	case e == nil:
		return
	case d.isGuest() && s.hasGuest(e.ID):
		s.guest(e.ID).RemoveByHand()
		s.removedByHand = append(s.removedByHand, e.ID)
	case d.typeName == groupType && s.hasGroup():
		s.lab.Do(s.t, http.MethodDelete, groupPath, nil)
	case slices.Contains(s.lab.Volumes(), e.ID):
		s.detachByHand(e.Outputs.Text("volumeId"))
		s.deleteVolume(e.ID)
	default:
		return
	}
	s.t.Logf("delete %s (%s) by hand", d.name, e.ID)
	s.count("deletions by hand")
	s.stale = true
	for _, other := range s.state {
		if other.ID == e.ID {
			other.data = nil
		}
	}
}

func (s *sequence) detachByHand(volumeID string) {
	for vmid := range s.lab.Guests() {
		if guest := s.guest(fmt.Sprint(vmid)); strings.HasPrefix(guest.Config()["scsi1"], volumeID+",") {
			guest.Set(pvesim.Params{"delete": "scsi1"})
		}
	}
}

// runElsewhere points a command at a cluster where a stack of the same name has made the same resources.
func (s *sequence) runElsewhere(d *declaration) {
	s.edit(d)
	// The provider sees the state only in the calls for recorded resources, and a preview makes none for those that go.
	if !slices.ContainsFunc(s.program, func(d *declaration) bool { return s.current(d) != nil }) {
		return
	}
	if s.otherCluster == nil {
		s.otherCluster = providertest.NewLab(s.t, s.options)
		s.t.Log("fill the other cluster")
		require.NoError(s.t, newEngine(s.otherCluster, s.program).execute(command{up: true}))
	}
	s.edit(d)
	c := pick(s.random, command{up: true, preview: true}, command{up: true, refresh: true}, command{refresh: true}, command{destroy: true})
	c.cluster = s.otherCluster
	recorded, stale := len(s.state), s.stale
	writes := s.otherCluster.WritesDuring(func() {
		if err := s.perform(fmt.Sprintf("on the wrong cluster: up %t, destroy %t", c.up, c.destroy), c); err != nil || !c.preview {
			require.ErrorContains(s.t, err, "belongs to another cluster")
			s.count("wrong cluster refused")
		}
	})
	s.stale = stale
	require.Empty(s.t, writes, "written to the wrong cluster")
	require.Len(s.t, s.state, recorded, "forgotten on the wrong cluster")
}

// converge runs a plain up, and does what each stop advises. It refreshes unasked only to find what was deleted.
func (s *sequence) converge() {
	const attempts = 10
	for range attempts {
		c := command{up: true, preview: s.random.IntN(2) == 0, refresh: s.refreshNext}
		s.refreshNext = false
		switch err := s.perform("plain up", c); {
		case err != nil:
			s.followAdvice(err)
		case s.stale:
			s.refreshNext = true
		default:
			s.requireConverged()
			return
		}
	}
	require.Fail(s.t, "following the advice does not converge")
}
