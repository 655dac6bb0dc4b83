// Package pvesim simulates a Proxmox VE cluster on loopback, for testing programs that use its API.
//
// It has real authentication and privileges, asynchronous tasks, locks and pending changes, and it can be told
// to fail. Use [Test] in a Go test and [Start] elsewhere. All methods are safe for concurrent use.
package pvesim

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"sync"
	"testing"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
)

// Sim is a running simulator.
type Sim struct {
	cluster   *core.Cluster
	server    *api.Server
	endpoints map[string]string
	pipes     map[string]*pipeListener
	token     string
	// env and closers are added to only while the simulator starts.
	env     map[string]string
	closers []io.Closer
	closing sync.Once
	ssh     sshService

	mutex    sync.Mutex
	log      io.Writer
	requests []Request
	inspect  func(api.Exchange)
}

// Start runs a simulator until Close is called.
func Start(options Options) (*Sim, error) {
	s, err := newSim(options)
	if err != nil {
		return nil, err
	}
	if err := s.start(options); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// newSim returns a seeded simulator that does not listen yet.
func newSim(options Options) (*Sim, error) {
	cluster, err := options.newCluster()
	if err != nil {
		return nil, err
	}
	s := &Sim{
		cluster: cluster, log: options.Log, endpoints: map[string]string{}, env: map[string]string{},
		token: defaultTokenID + "=" + cluster.Access.Token(defaultTokenID).Secret,
	}
	s.server = api.NewServer(cluster, routesOf, s.record)
	s.closers = append(s.closers, &s.ssh)
	if err := s.SetIdentity(options.Identity); err != nil {
		return nil, err
	}
	cluster.Do(func() { err = setUp(cluster) })
	return s, err
}

func (s *Sim) start(options Options) error {
	if options.InMemory {
		s.listenInMemory()
	} else if err := s.listen(options.Listen); err != nil {
		return err
	}
	s.env["PROXMOX_VE_ENDPOINT"] = s.Endpoint()
	s.env["PROXMOX_VE_API_TOKEN"] = s.token
	s.env["PROXMOX_VE_INSECURE"] = "true"
	return nil
}

func setUp(c *core.Cluster) error {
	for _, module := range modules {
		if module.Setup == nil {
			continue
		}
		if err := module.Setup(c); err != nil {
			return fmt.Errorf("setting up preset %s: %w", c.Preset, err)
		}
	}
	c.RefreshStats()
	return nil
}

// Test runs a simulator until the test ends.
//
// If the environment variable PROXMOX_API_DIR names a directory with Proxmox's published API schemas
// (schema-8.4.json and schema-9.1.json), any request that breaks the schema fails the test.
func Test(t testing.TB, options Options) *Sim {
	t.Helper()
	s, err := Start(options)
	if err != nil {
		t.Fatalf("starting the Proxmox VE simulator: %v", err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Errorf("closing the Proxmox VE simulator: %v", err)
		}
	})
	if dir := os.Getenv(apiDirVariable); dir != "" {
		s.enforceContract(t, dir)
	}
	return s
}

// Close stops the simulator and interrupts its tasks.
func (s *Sim) Close() (err error) {
	s.closing.Do(func() {
		for _, closer := range s.closers {
			err = errors.Join(err, closer.Close())
		}
		s.cluster.Close()
	})
	return err
}

// Endpoint is the URL of the first node, such as https://127.0.0.1:40123.
func (s *Sim) Endpoint() string { return s.endpoints[s.cluster.Nodes[0].Name] }

// NodeEndpoint is the URL of one node, or "" if there is no such node. Every node serves the whole API.
func (s *Sim) NodeEndpoint(node string) string { return s.endpoints[node] }

// Nodes lists the names of the nodes.
func (s *Sim) Nodes() []string {
	names := make([]string, len(s.cluster.Nodes))
	for i, node := range s.cluster.Nodes {
		names[i] = node.Name
	}
	return names
}

// APIToken is an administrator's token, pulumi@pve!ci=<secret>.
func (s *Sim) APIToken() string { return s.token }

// Env returns the environment variables that point the provider at the simulator.
func (s *Sim) Env() map[string]string { return maps.Clone(s.env) }

// Version is the release that the simulator runs now.
func (s *Sim) Version() (version Version) {
	s.cluster.Do(func() { version = Version(s.cluster.Version.String()) })
	return version
}
