package pve

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func TestRunReturnsOnlyWhenTheTaskHasEnded(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{TaskDuration: 100 * time.Millisecond})
	require.NoError(t, connect(t, sim).Run(t.Context(), cloneVM(100)))
	config := sim.Get(t, "/nodes/pve1/qemu/100/config", nil)
	assert.Contains(t, config, "scsi0")
	assert.NotContains(t, config, "lock")
}

func TestFailedTaskCarriesItsLogWithoutSecrets(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	sim.Inject(pvesim.Fault{Kind: pvesim.TaskFails, Path: "*/clone", Message: "no space at https://u:hunter2@127.0.0.1/?k=hunter2"})
	call := cloneVM(100)
	call.What = "clone VM 9000 to 100"
	err := connect(t, sim).Run(t.Context(), call)
	require.ErrorContains(t, err, "clone VM 9000 to 100: clone failed: no space")
	assert.NotEmpty(t, asError(err).Log)
	assert.NotContains(t, err.Error(), "hunter2")
	assert.False(t, IsOutcomeUnknown(err))
	assert.Equal(t, 1, count(sim, http.MethodPost, "/clone"))
}

func TestMissingStorageOrTaskIsNotAMissingGuest(t *testing.T) {
	t.Parallel()
	for _, fault := range []pvesim.Fault{
		{Kind: pvesim.TaskFails, Method: http.MethodDelete, Message: "storage 'nas' does not exist"},
		{Kind: pvesim.Respond, Path: "*/status", Count: pvesim.Always, Status: http.StatusBadRequest, Message: "no such task"},
	} {
		sim := withVM(t, pvesim.Options{})
		sim.Inject(fault)
		err := connect(t, sim, impatient).Run(t.Context(), Call{Method: http.MethodDelete, Path: "/nodes/pve1/qemu/100"})
		require.ErrorContains(t, err, fault.Message)
		assert.False(t, IsNotFound(err))
	}
}

func TestTaskWithWarningsSucceedsAndShowsThem(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	sim.Inject(pvesim.Fault{Kind: pvesim.TaskWarns, Path: "*/clone", Message: "thin pool is nearly full"})
	ctx, said := listen(t.Context())
	require.NoError(t, connect(t, sim).Run(ctx, cloneVM(100)))
	assert.Regexp(t, `warning: .* ended with WARNINGS: 1\nWARN: thin pool is nearly full`, said.String())
}

func TestPassingObstaclesAreRetried(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]pvesim.Fault{
		"595":          {Kind: pvesim.NotDelivered},
		"file lock":    {Kind: pvesim.LockTimeout},
		"no worker":    {Kind: pvesim.NoWorker},
		"quorum":       {Kind: pvesim.Respond, Message: "cluster not ready - no quorum?"},
		"guest lock":   {Kind: pvesim.Respond, Message: "VM is locked (backup)"},
		"lock in task": {Kind: pvesim.TaskFails, Message: "cfs-lock 'storage-ceph' error: got lock request timeout"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sim := pvesim.Test(t, pvesim.Options{})
			fault.Path, fault.Count = "*/clone", 2
			sim.Inject(fault)
			patient := func(o *Options) { o.Timeouts.Unreachable = time.Hour }
			require.NoError(t, connect(t, sim, patient).Run(t.Context(), cloneVM(100)))
			assert.True(t, exists(sim, 100))
			assert.Equal(t, 3, count(sim, http.MethodPost, "/clone"))
		})
	}
}

func TestLockThatNeverClearsEndsWithAdvice(t *testing.T) {
	t.Parallel()
	for lock, tries := range map[string]int{"clone": minTries, "suspended": 1} {
		sim := pvesim.Test(t, pvesim.Options{})
		sim.Inject(pvesim.Fault{Kind: pvesim.Respond, Path: "*/clone", Count: pvesim.Always, Message: "VM is locked (" + lock + ")"})
		err := connect(t, sim, func(o *Options) { o.Timeouts.Lock = time.Millisecond }).Run(t.Context(), cloneVM(100))
		require.ErrorContains(t, err, "VM is locked")
		assert.Equal(t, tries > 1, strings.Contains(err.Error(), "qm unlock"))
		assert.Equal(t, tries, count(sim, http.MethodPost, "/clone"))
	}
}

func TestGiveUpStopsARetry(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	sim.Inject(pvesim.Fault{Kind: pvesim.LockTimeout, Path: "*/clone"})
	call := cloneVM(100)
	call.GiveUp = IsTransient
	require.ErrorContains(t, connect(t, sim).Run(t.Context(), call), "got timeout")
	assert.False(t, exists(sim, 100))
}

func TestRepeatableTaskThatTimedOutIsTriedAgain(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	sim.Do(t, http.MethodPost, "/nodes/pve1/qemu", pvesim.Params{"vmid": 100, "scsi0": "local-lvm:2"})
	sim.Inject(pvesim.Fault{Kind: pvesim.TaskFails, Path: "*/resize", Message: "command 'qemu-img resize' failed: got timeout"})
	require.NoError(t, connect(t, sim).Run(t.Context(), Call{
		Method: http.MethodPut, Path: "/nodes/pve1/qemu/100/resize", Params: Params{"disk": "scsi0", "size": "80G"}, Repeatable: true,
	}))
	assert.Contains(t, sim.Get(t, "/nodes/pve1/qemu/100/config", nil)["scsi0"], "size=80G")
}

func TestCancelledWaitSaysThatTheTaskWasAccepted(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{TaskDuration: time.Hour})
	ctx, cancel := context.WithCancel(t.Context())
	call := cloneVM(100)
	call.Accepted = cancel
	err := connect(t, sim).Run(ctx, call)
	require.ErrorIs(t, err, context.Canceled)
	assert.True(t, WasAccepted(err) && IsOutcomeUnknown(err))
}

func TestTaskThatOutlastsItsTimeoutIsLeftRunning(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{TaskDuration: time.Hour})
	call := cloneVM(100)
	call.Timeout = 50 * time.Millisecond
	err := connect(t, sim).Run(t.Context(), call)
	assert.True(t, IsWaitTimeout(err) && WasAccepted(err), err)
	assert.Len(t, sim.List(t, "/nodes/pve1/tasks", pvesim.Params{"source": "active"}), 1)
}

func TestLongTaskShowsItsLogAsProgress(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{TaskDuration: time.Hour})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	ctx, said := listen(ctx)
	said.onLine = func(line string) {
		if strings.HasPrefix(line, "status: copy: ") {
			cancel()
		}
	}
	call := cloneVM(100)
	call.What = "copy"
	assert.ErrorIs(t, connect(t, sim).Run(ctx, call), context.Canceled)
}

func TestTaskIsFollowedThroughFailedPolls(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	polls := sim.Inject(pvesim.Fault{Kind: pvesim.ProxyTimeout, Path: "*/status", Count: 4})
	require.NoError(t, connect(t, sim).Run(t.Context(), createVM("pve2", 100)))
	assert.Equal(t, 4, polls.Hits())
}

func TestTaskOnANodeThatGoesDownIsGivenUp(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{TaskDuration: time.Hour})
	call := createVM("pve2", 100)
	call.Accepted = func() { sim.SetNodeDown("pve2", true) }
	err := connect(t, sim, func(o *Options) { o.Timeouts.TaskSilence = time.Hour }).Run(t.Context(), call)
	require.ErrorContains(t, err, "lost contact with the running task")
	assert.True(t, IsUnreachable(err) && WasAccepted(err))
}

func TestBusyNodeIsPolledWithOneListEvenWithoutSysAudit(t *testing.T) {
	t.Parallel()
	const tasks = 20
	sim := pvesim.Test(t, pvesim.Options{TaskDuration: time.Hour})
	token := sim.NewToken(t, pvesim.Grants{"/vms": {"VM.Allocate"}})
	client := connect(t, sim, func(o *Options) { o.APIToken = token })
	ctx, cancel := context.WithCancel(t.Context())
	var group errgroup.Group
	for i := range tasks {
		group.Go(func() error { return client.Run(ctx, createVM("pve1", 100+i)) })
	}
	listed := func() bool { return count(sim, http.MethodGet, "/tasks") >= 3 }
	require.Eventually(t, func() bool { return client.watching("pve1") == tasks && listed() }, time.Minute, 10*time.Millisecond)
	sim.ClearRequests()
	require.Eventually(t, listed, time.Minute, 10*time.Millisecond)
	assert.Zero(t, count(sim, http.MethodGet, "/status"))
	cancel()
	assert.ErrorIs(t, group.Wait(), context.Canceled)
}

func TestEachOfManyTasksGetsItsOwnResult(t *testing.T) {
	t.Parallel()
	for name, listFault := range map[string]*pvesim.Fault{
		"listed":       nil,
		"list refused": {Kind: pvesim.Respond, Status: http.StatusForbidden, Message: "Permission check failed"},
		"list empty":   {Kind: pvesim.Respond, Status: http.StatusOK, Body: `{"data":[]}`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sim := pvesim.Test(t, pvesim.Options{TaskDuration: 200 * time.Millisecond})
			sim.Inject(pvesim.Fault{Kind: pvesim.TaskFails, Path: "*/clone", Skip: 3, Count: 2})
			if listFault != nil {
				listFault.Path, listFault.Count = "/nodes/pve1/tasks", pvesim.Always
				sim.Inject(*listFault)
			}
			client := connect(t, sim)
			var group errgroup.Group
			for id := 100; id < 108; id++ {
				group.Go(func() error {
					err := client.Run(t.Context(), cloneVM(id))
					assert.Equal(t, err == nil, exists(sim, id), err)
					return err
				})
			}
			assert.Error(t, group.Wait())
		})
	}
}

func uploadOf(size int64, open func() io.Reader) Call {
	return Call{Method: http.MethodPost, Path: "/nodes/pve2/storage/local/upload", Repeatable: true, Upload: &Upload{
		Fields: []Field{{"content", "iso"}}, FileName: "seed.iso", Size: size,
		Open: func() (io.ReadCloser, error) { return io.NopCloser(open()), nil },
	}}
}

func TestUploadIsSentAgainFromItsStart(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	sim.Inject(pvesim.Fault{Kind: pvesim.Refused, Path: "*/upload"})
	content := strings.Repeat("0123456789", 20_000)
	require.NoError(t, connect(t, sim).Run(t.Context(), uploadOf(int64(len(content)), func() io.Reader { return strings.NewReader(content) })))
	stored, _ := sim.StoredFile("pve2", "local:iso/seed.iso")
	assert.Equal(t, content, string(stored.Content))
}

func TestUnreadableUploadFailsAtOnceAndStoresNothing(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	for want, source := range map[string]io.Reader{
		"changed size":  strings.NewReader("short"),
		"disk vanished": iotest.ErrReader(errors.New("disk vanished")),
	} {
		opened := 0
		err := connect(t, sim).Run(t.Context(), uploadOf(100, func() io.Reader { opened++; return source }))
		require.ErrorContains(t, err, want)
		assert.Equal(t, 1, opened)
	}
	_, found := sim.StoredFile("pve2", "local:iso/seed.iso")
	assert.False(t, found)
}
