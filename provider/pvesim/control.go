package pvesim

import (
	"crypto/rand"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
)

// Grants maps ACL paths to the privileges held there and below.
type Grants map[string][]string

// NewToken makes a user with exactly these privileges, and returns its API token as id=secret.
func (s *Sim) NewToken(t testing.TB, grants Grants) (token string) {
	t.Helper()
	userID, secret := "user-"+strings.ToLower(rand.Text()[:8])+"@pve", uuid.NewString()
	s.addUser(t, userID, grants, func(user *acl.User) { user.Tokens["test"] = &acl.Token{Secret: secret} })
	return userID + "!test=" + secret
}

// User is an account that logs in with a password.
type User struct {
	// ID is name@realm.
	ID       string
	Password string
	// TOTPSecret, in base32, makes a login need a second factor.
	TOTPSecret string
	Grants     Grants
}

// AddUser makes an account, or changes the password and second factor of an existing one.
func (s *Sim) AddUser(t testing.TB, user User) {
	t.Helper()
	s.addUser(t, user.ID, user.Grants, func(u *acl.User) { u.Password, u.TOTPSecret = user.Password, user.TOTPSecret })
}

func (s *Sim) addUser(t testing.TB, id string, grants Grants, configure func(*acl.User)) {
	t.Helper()
	s.cluster.Do(func() {
		db := s.cluster.Access
		if db.Users[id] == nil {
			db.Users[id] = acl.NewUser()
		}
		configure(db.Users[id])
		for path, privileges := range grants {
			for _, privilege := range privileges {
				if !db.IsPrivilege(privilege) {
					t.Fatalf("Proxmox VE %s has no privilege %q", s.cluster.Version, privilege)
				}
			}
			role := "role-" + strings.ToLower(rand.Text()[:8])
			db.Roles[role] = acl.NewSet(privileges...)
			db.Grant(path, acl.Subject{Kind: acl.KindUser, ID: id}, role, true)
		}
	})
}

// ExpireTickets ends every login, as if two hours had passed.
func (s *Sim) ExpireTickets() { s.cluster.Do(func() { api.ExpireTickets(s.cluster) }) }

// SetNodeDown cuts a node off, or brings it back. While it is down its endpoint drops connections, the other
// nodes answer 595 for it, and HA recovers its guests elsewhere. It panics if there is no such node.
func (s *Sim) SetNodeDown(name string, down bool) {
	s.onNode(name, func(node *core.Node) {
		node.Down = down
		s.cluster.RefreshStats()
		s.cluster.HA.Wake()
	})
}

// Upgrade turns an 8.4 cluster into 9.1 in place: privileges change, and HA groups become rules.
func (s *Sim) Upgrade() {
	s.cluster.Do(func() {
		c := s.cluster
		c.Version = releases[V9]
		c.Access.Upgrade(c.Version.Major)
		for _, module := range modules {
			if module.Upgrade != nil {
				module.Upgrade(c)
			}
		}
	})
}

// RefreshStats brings the names and power states in /cluster/resources up to date.
func (s *Sim) RefreshStats() { s.cluster.Do(s.cluster.RefreshStats) }

// SetTaskDuration changes how long later tasks of one type work, or with an empty type, Options.TaskDuration.
func (s *Sim) SetTaskDuration(taskType string, d time.Duration) {
	s.cluster.Do(func() {
		timing := &s.cluster.Timing
		if taskType == "" {
			timing.Task = d
			return
		}
		durations := map[string]time.Duration{}
		maps.Copy(durations, timing.Tasks)
		durations[taskType] = d
		timing.Tasks = durations
	})
}

// Advance lets d pass at once. What is due by then has happened when it returns: tasks end, guests boot, HA acts,
// and logins and a firewall trial run out. Dates, such as a backup's or an account's expiry, keep to the real clock.
func (s *Sim) Advance(d time.Duration) { s.cluster.Advance(max(d, 0)) }

// AwaitTasks returns once no task is running.
func (s *Sim) AwaitTasks() {
	for task := s.runningTask(); task != nil; task = s.runningTask() {
		<-task.Done()
	}
}

func (s *Sim) runningTask() (running *core.Task) {
	s.cluster.Do(func() {
		for _, node := range s.cluster.Nodes {
			for _, task := range node.Tasks {
				if task.Running() {
					running = task
				}
			}
		}
	})
	return running
}

// SetNodeCPU gives a node a processor with that model name and number of threads, which no VM's vCPUs may exceed.
// It panics if there is no such node.
func (s *Sim) SetNodeCPU(name, model string, threads int) {
	s.onNode(name, func(node *core.Node) { node.CPUModel, node.CPUs = model, threads })
}

func (s *Sim) onNode(name string, change func(*core.Node)) {
	s.cluster.Do(func() {
		node := s.cluster.Node(name)
		if node == nil {
			panic(fmt.Sprintf("pvesim: no node %q", name))
		}
		change(node)
	})
}
