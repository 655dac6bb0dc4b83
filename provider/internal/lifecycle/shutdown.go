package lifecycle

import (
	"context"
	"errors"
	"sync"
	"time"

	p "github.com/pulumi/pulumi-go-provider"
	middleware "github.com/pulumi/pulumi-go-provider/middleware/context"
	"golang.org/x/sync/errgroup"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

const (
	// The engine kills the plugin five seconds after it has asked it to shut down.
	shutdownTimeout = 4 * time.Second
	// Without a limit, a large stack would open a connection for each of its guests at once.
	shutdownWorkers = 64
)

type shutdownKey struct{}

type shutdownTasks struct {
	mu    sync.Mutex
	tasks []func(context.Context) error
}

// AtShutdown has task run when the engine shuts the provider down. That is the only sign that the engine
// has recorded what the calls returned. After a kill the task never runs, and its failure is only logged.
func AtShutdown(ctx context.Context, task func(context.Context) error) {
	s, _ := ctx.Value(shutdownKey{}).(*shutdownTasks)
	// Nobody may be left to record a cancelled call.
	if s == nil || errors.Is(ctx.Err(), context.Canceled) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tasks = append(s.tasks, task)
}

// WithShutdown lets a provider's resources use [AtShutdown].
func WithShutdown(provider p.Provider) p.Provider {
	s, cancelCalls := &shutdownTasks{}, provider.Cancel
	provider = middleware.Wrap(provider, func(ctx context.Context) context.Context { return context.WithValue(ctx, shutdownKey{}, s) })
	provider.Cancel = func(ctx context.Context) error {
		// Ctrl-C also arrives here, so take only the tasks of the calls that ended before it.
		s.mu.Lock()
		tasks := s.tasks
		s.tasks = nil
		s.mu.Unlock()
		err := cancelCalls(ctx)
		runAll(ctx, tasks)
		return err
	}
	return provider
}

func runAll(ctx context.Context, tasks []func(context.Context) error) {
	ctx, cancel := context.WithTimeout(ctx, shutdownTimeout)
	defer cancel()
	var all errgroup.Group
	all.SetLimit(shutdownWorkers)
	for _, task := range tasks {
		all.Go(func() error {
			if err := runGuarded(ctx, task); err != nil {
				pve.Report(ctx).Debug(err.Error())
			}
			return nil
		})
	}
	_ = all.Wait()
}

func runGuarded(ctx context.Context, task func(context.Context) error) (err error) {
	defer pve.Recover(&err)
	return task(ctx)
}
