package providertest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
)

// Stack stands in for a Pulumi stack.
type Stack struct {
	// Config is the provider's config. A change counts from the next verb on.
	Config Props
	// Env is all that the provider sees of the environment, so that a developer's PROXMOX_VE_*
	// variables never lead a test to a real cluster.
	Env map[string]string
	// NewProvider builds the provider, for a test of resources that the real one does not have.
	NewProvider func() (p.Provider, error)
	// Name tells stacks apart in their resources' URNs.
	Name string
	// ProviderID is the id of the stack's provider resource.
	ProviderID string
	// Context is given to every call. Cancelling it is what Ctrl-C does.
	Context context.Context
	// Transport, if set, carries the API requests in place of the network.
	Transport http.RoundTripper
	// OnMessage, if set, hears each message of a resource's calls, progress included, as it is sent.
	OnMessage func(message string)
	// OnShutdown, if set, is called when a command has saved its state and is about to shut the provider down.
	OnShutdown func()
	// SkipShutdown ends each command as if it were killed just after its last call.
	SkipShutdown bool

	t      testing.TB
	shared rpc.ResourceProviderServer
}

// New returns a stack whose provider has the given config.
func New(t testing.TB, config Props) *Stack {
	return &Stack{Config: config, Name: "test", NewProvider: provider.New, Context: context.Background(), t: t}
}

// Resource declares a resource of a type such as "VirtualMachine".
func (s *Stack) Resource(typeName, name string) *Resource {
	return &Resource{stack: s, typeName: typeName, name: name}
}

// Run gives all the verbs in body one provider, like the resources of one command.
func (s *Stack) Run(body func()) {
	s.t.Helper()
	server, err := s.provider()
	require.NoError(s.t, err)
	outer := s.shared
	s.shared = server
	defer func() { s.shared = outer }()
	body()
	if outer == nil {
		s.shutDown(server)
	}
}

// shutDown ends a command as the engine does, once the state is saved.
func (s *Stack) shutDown(server rpc.ResourceProviderServer) {
	if s.OnShutdown != nil {
		s.OnShutdown()
	}
	if !s.SkipShutdown {
		_, _ = server.Cancel(s.Context, nil)
	}
}

// Together runs steps at once in one provider and joins their errors.
func (s *Stack) Together(steps ...func() error) error {
	errs := make([]error, len(steps))
	s.Run(func() {
		var group sync.WaitGroup
		for i, step := range steps {
			group.Go(func() { errs[i] = step() })
		}
		group.Wait()
	})
	return errors.Join(errs...)
}

// Invoke calls a function such as "getVersion".
func (s *Stack) Invoke(function string, args Props) (Values, error) {
	server, err := s.provider()
	if err != nil {
		return nil, err
	}
	response, err := server.Invoke(new(Result).listen(s.Context),
		&rpc.InvokeRequest{Tok: token(function), Args: valuesOf(args).marshal()})
	if err != nil {
		return nil, err
	}
	return unmarshal(response.GetReturn()), checkError(response.GetFailures())
}

func (s *Stack) provider() (rpc.ResourceProviderServer, error) {
	if s.shared != nil {
		return s.shared, nil
	}
	built, err := s.NewProvider()
	if err != nil {
		return nil, err
	}
	server, err := p.RawServer(provider.Name, provider.Version, built)(nil)
	if err != nil {
		return nil, err
	}
	ctx := cluster.WithEnvironment(cluster.WithTransport(context.Background(), s.Transport), s.Env)
	ctx = new(Result).listen(ctx)
	checked, err := server.CheckConfig(ctx, &rpc.CheckRequest{
		Urn: s.urn("pulumi:providers:"+provider.Name, "default"), News: valuesOf(s.Config).marshal(),
	})
	if err = errors.Join(err, checkError(checked.GetFailures())); err != nil {
		return nil, err
	}
	_, err = cluster.WithProviderID(server).Configure(ctx, &rpc.ConfigureRequest{
		Id: &s.ProviderID, Args: checked.GetInputs(), AcceptSecrets: true, SendsOldInputs: true, SendsOldInputsToDelete: true,
	})
	return server, err
}

func (s *Stack) urn(typeToken, name string) string {
	return resource.URNPrefix + s.Name + "::project::" + typeToken + "::" + name
}

func token(name string) string { return provider.Name + ":index:" + name }

func checkError(failures []*rpc.CheckFailure) error {
	errs := make([]error, len(failures))
	for i, failure := range failures {
		errs[i] = errors.New(failure.GetReason())
		if failure.GetProperty() != "" {
			errs[i] = fmt.Errorf("%s: %s", failure.GetProperty(), failure.GetReason())
		}
	}
	return errors.Join(errs...)
}

// Action is what the engine does with a resource.
type Action string

// The actions of a preview or an up. A refresh reports Same, Update for drift, or Delete.
const (
	Same    Action = "same"
	Create  Action = "create"
	Update  Action = "update"
	Replace Action = "replace"
	Delete  Action = "delete"
)

// Result is what a verb did and said.
type Result struct {
	Action Action
	// Changes lists the differing paths in order.
	Changes     []string
	DeleteFirst bool
	Outputs     Values
	// Warnings has the warnings and Messages everything, debug log included, a line each.
	Warnings, Messages string
	// Preview is the result of the preview that came before an up.
	Preview *Result

	onMessage func(string)
	lock      sync.Mutex
	finished  bool
}

// Once returns an OnMessage that acts at the first message that matches a pattern. The call that
// sent the message waits for it, so a test can act at an exact point of a run.
func Once(pattern string, act func()) func(string) {
	// Waiting on a sync.Once would stop a fake clock.
	matcher, acted := regexp.MustCompile(pattern), new(atomic.Bool)
	return func(message string) {
		if matcher.MatchString(message) && !acted.Swap(true) {
			act()
		}
	}
}

func (r *Result) listen(ctx context.Context) context.Context {
	return lifecycle.WithLog(ctx, func(severity lifecycle.Severity, message string) {
		if r.onMessage != nil {
			r.onMessage(message)
		}
		r.lock.Lock()
		defer r.lock.Unlock()
		if r.finished {
			return
		}
		r.Messages += message + "\n"
		if severity == lifecycle.Warning {
			r.Warnings += message + "\n"
		}
	})
}

// finish makes the result safe to read. A request that an interrupted call shares with others goes on, and may still log.
func (r *Result) finish() {
	r.lock.Lock()
	defer r.lock.Unlock()
	r.finished = true
}
