package pvesim

import (
	"encoding/json"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
)

// step is one recorded request with its answer.
type step struct {
	As, Method, Path string
	Params           json.RawMessage
	Encoding, Auth   string
	File             *recordedFile
	answer

	Shim, Concurrent string
	NotAwaited       bool    `json:"not_awaited"`
	ThenAwaitAll     bool    `json:"then_await_all_tasks"`
	WaitedBefore     float64 `json:"waited_before_s"`

	index int
}

type recordedFile struct {
	Name, Fixture, Field string
	Size                 int
	FileFirst            bool `json:"file_first"`
}

type answer struct {
	Status int
	Reason string
	Body   map[string]any
	Task   *struct{ ExitStatus string }
}

func (a answer) upid() string {
	if text, _ := a.Body["data"].(string); strings.HasPrefix(text, "UPID:") {
		return text
	}
	return ""
}

func (a answer) failed() bool {
	return a.Status != 200 || (a.Task != nil && a.Task.ExitStatus != "OK")
}

func loadRecordings(t *testing.T) map[string][]*step {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(apiDir(t), "recordings*", "*.json"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	recordings := map[string][]*step{}
	for _, file := range files {
		data, err := os.ReadFile(file)
		require.NoError(t, err)
		var recording struct{ Steps []*step }
		require.NoError(t, json.Unmarshal(data, &recording), file)
		for i, s := range recording.Steps {
			s.index = i
		}
		recordings[strings.TrimSuffix(filepath.Base(file), ".json")] = recording.Steps
	}
	return recordings
}

// The replay runs on a fake clock with a real host's timings, so a 10 s lock timeout costs nothing.
func TestReplay(t *testing.T) {
	t.Parallel()
	for name, steps := range loadRecordings(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) { newReplay(t, name, steps).run() })
		})
	}
}

func TestReplaySkipsAtMostATenthOfTheSteps(t *testing.T) {
	t.Parallel()
	total, skipped := 0, 0
	for name, steps := range loadRecordings(t) {
		total += len(steps)
		for _, skip := range skippedSteps[name] {
			assert.NotEmpty(t, skip.reason, name)
			assert.Less(t, slices.Max(skip.steps), len(steps), name)
			skipped += len(skip.steps)
		}
	}
	t.Logf("%d of %d steps are skipped, wholly or in part", skipped, total)
	assert.LessOrEqual(t, skipped, total/10)
}

type replay struct {
	t       *testing.T
	name    string
	steps   []*step
	sim     *Sim
	client  *replayClient
	varying *varyingValues
	// unawaited holds the steps whose tasks are still to be compared.
	unawaited map[*step]answer
	// pids pairs the recorded processes of a guest with the simulated ones.
	pids map[any]any
}

var usualDurations = map[string]time.Duration{"cleanup": 500 * time.Millisecond}

func newReplay(t *testing.T, name string, steps []*step) *replay {
	sim, err := newSim(Options{
		Preset: PresetRecorded, TaskDuration: 200 * time.Millisecond, BootDelay: 10 * time.Second,
		TaskDurations: usualDurations,
		HADelay:       8 * time.Second, AuthFailureDelay: 3 * time.Second, StatsInterval: 24 * time.Hour,
	})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, sim.Close()) })
	r := &replay{t: t, name: name, steps: steps, sim: sim, varying: newVaryingValues(), unawaited: map[*step]answer{}, pids: map[any]any{}}
	r.client = newReplayClient(t, sim, r.varying)
	r.learnChecksums()
	r.prepareHost()
	return r
}

func (r *replay) run() {
	for rest := r.steps; len(rest) > 0; {
		size := 1
		for size < len(rest) && rest[0].Concurrent != "" && rest[size].Concurrent == rest[0].Concurrent {
			size++
		}
		r.prepare(rest[0])
		r.sendTogether(rest[:size])
		if rest[size-1].ThenAwaitAll {
			r.awaitAll()
		}
		rest = rest[size:]
	}
	r.awaitAll()
}

// prepare recreates the circumstances that the recording notes for a step.
func (r *replay) prepare(s *step) {
	if s.WaitedBefore > 0 {
		time.Sleep(time.Duration(s.WaitedBefore * float64(time.Second)))
		r.sim.RefreshStats()
	}
	var asked struct{ PID float64 }
	if strings.HasSuffix(s.Path, "/exec-status") && json.Unmarshal(s.Params, &asked) == nil && r.pids[asked.PID] != nil {
		s.Params, _ = json.Marshal(map[string]any{"pid": r.pids[asked.PID]})
	}
	if s.NotAwaited {
		r.sim.SetTaskDuration(strings.Split(s.upid(), ":")[5], time.Minute)
	}
	if strings.Contains(s.Shim, "held the real storage lock") {
		r.holdStorageLock("data", 14*time.Second)
	}
	if strings.Contains(s.Shim, "patched to take container snapshots") {
		r.sim.cluster.Do(func() {
			if storage, err := r.sim.cluster.Storage("snapdir"); err == nil {
				storage.SnapshotsRawFiles = true
			}
		})
	}
	synctest.Wait()
}

func (r *replay) holdStorageLock(id string, d time.Duration) {
	c := r.sim.cluster
	c.Do(func() {
		storage, err := c.Storage(id)
		require.NoError(r.t, err)
		unlock, err := c.NewProc(c.Nodes[0], acl.Root).LockStorage(storage)
		require.NoError(r.t, err)
		c.After(d, unlock)
	})
}

// sendTogether sends steps at the same instant. Those that won the recorded race go first, so they win again.
func (r *replay) sendTogether(steps []*step) {
	answers := make([]answer, len(steps))
	var inFlight sync.WaitGroup
	for _, losers := range []bool{false, true} {
		for i, s := range steps {
			if s.failed() == losers {
				request := r.client.request(s)
				inFlight.Go(func() { answers[i] = r.client.send(request) })
				synctest.Wait()
			}
		}
	}
	inFlight.Wait()
	for i, s := range steps {
		r.report(s, r.compareAnswer(s, answers[i]))
		if s.NotAwaited {
			r.unawaited[s] = answers[i]
		} else {
			r.awaitTask(s, answers[i])
		}
	}
}

func (r *replay) awaitAll() {
	for s, got := range r.unawaited {
		r.awaitTask(s, got)
	}
	clear(r.unawaited)
	r.sim.cluster.Do(func() { r.sim.cluster.Timing.Tasks = usualDurations })
}

func (r *replay) awaitTask(s *step, got answer) {
	var task *core.Task
	r.sim.cluster.Do(func() { task = r.sim.cluster.Task(got.upid()) })
	if task == nil {
		return
	}
	<-task.Done()
	if s.Task != nil {
		r.report(s, r.varying.compare("task", s.Task.ExitStatus, task.ExitStatus))
	}
}

func (r *replay) compareAnswer(s *step, got answer) []string {
	if s.Status != got.Status {
		return []string{difference("status", s.answer, got)}
	}
	if recorded, isObject := s.Body["data"].(map[string]any); isObject && strings.HasSuffix(s.Path, "/exec") {
		r.pids[recorded["pid"]] = got.Body["data"].(map[string]any)["pid"]
	}
	want, have := maps.Clone(s.Body), maps.Clone(got.Body)
	// Outside the recording about them, statistics may describe a guest of an earlier scenario.
	if r.name != "cluster-resources-stale" && (s.Path == "/cluster/resources" || strings.HasPrefix(s.Path, "/pools")) {
		dropStatistics(want)
		dropStatistics(have)
	}
	return append(r.varying.compare("reason", s.Reason, got.Reason), r.varying.compare("body", want, have)...)
}

func (r *replay) report(s *step, differences []string) {
	for _, skip := range skippedSteps[r.name] {
		if slices.Contains(skip.steps, s.index) {
			differences = slices.DeleteFunc(differences, func(d string) bool { return strings.Contains(d, skip.only) })
		}
	}
	if len(differences) > 0 {
		path, _ := url.PathUnescape(s.Path)
		params, _ := json.Marshal(s.Params)
		r.t.Errorf("step %d: %s %s %s\n%s", s.index, s.Method, path, params, strings.Join(differences, "\n"))
	}
}
