package rollout

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// A slot says that one member of a group may be down. It is an empty resource pool: of all that a token can write, only that is
// created atomically, is listed in one request, and outlives both a killed run and a deleted guest.
type slot struct {
	pool, owner, name string
	// guest is a hash of the guest's identity. Its VMID would not do, as another member may get that once it is deleted.
	guest string
}

const (
	// PoolPrefix begins the name of every slot.
	PoolPrefix = "pulumi-rollout-"
	// listAge lets the members that start together share a listing.
	listAge = time.Second
)

var slotComment = regexp.MustCompile(`^Pulumi has taken (.*) down.* \[([0-9a-f]+) ([0-9a-f]+)\]$`)

func (m *Member) comment() string {
	return fmt.Sprintf("Pulumi has taken %s down, and deletes this pool once it is healthy [%s %s]",
		url.PathEscape(m.name()), m.owner(), hash(m.Identity(), 8))
}

func (m *Member) owner() string { return hash(string(m.urn), 8) }

// prefix begins the names of the group's slots. Stacks do not share groups.
func (m *Member) prefix() string { return m.prefixOf(m.groupName) }

func (m *Member) prefixOf(group string) string {
	return PoolPrefix + group + "-" + StackHash(m.urn) + "-"
}

// counts is also true in the group that the member was in, so that renaming a group forgets nobody who is down.
func (m *Member) counts(s slot) bool {
	return strings.HasPrefix(s.pool, m.prefix()) || strings.HasPrefix(s.pool, m.prefixOf(m.FormerGroup))
}

// StackHash tells the stack of a resource from the others on a cluster.
func StackHash(urn resource.URN) string {
	return hash(string(urn.Project())+"/"+string(urn.Stack()), 3)
}

func hash(text string, bytes int) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:bytes])
}

func slotsQuery(api *pve.Client) pve.Query[[]slot] {
	query := pve.Query[[]slot]{Key: "rollout slots", MaxAge: listAge, OutdatedBy: []string{"/pools"}}
	query.Read = func(ctx context.Context) (slots []slot, err error) {
		var pools []pve.Values
		err = api.Get(ctx, "/pools", nil, &pools)
		for _, pool := range pools {
			if !strings.HasPrefix(pool["poolid"], PoolPrefix) {
				continue
			}
			s := slot{pool: pool["poolid"], name: "a member"}
			if match := slotComment.FindStringSubmatch(pool["comment"]); match != nil {
				s.name, _ = url.PathUnescape(match[1])
				s.owner, s.guest = match[2], match[3]
			}
			slots = append(slots, s)
		}
		return slots, err
	}
	return query
}

// ownSlot says that this member is down, in whichever group, or is empty. The guest's identity outlasts a renaming of the resource.
func (m *Member) ownSlot(slots []slot) slot {
	owner, identity := m.owner(), m.Identity()
	guest := hash(identity, 8)
	for _, s := range slots {
		if s.owner == owner || identity != "" && s.guest == guest {
			return s
		}
	}
	return slot{}
}

// updateSlot records the member's present name and guest.
func (m *Member) updateSlot(ctx context.Context) error {
	return m.api.Run(ctx, pve.Call{
		Method: http.MethodPut, Path: "/pools", Params: pve.Params{"poolid": m.pool, "comment": m.comment()},
		What: "record that " + m.name() + " is down", Limits: []pve.Limit{pve.Exclusive(pve.UserConfig)}, Repeatable: true,
	})
}

// tryTake takes a free slot. If there is none, it returns those that are taken.
func (m *Member) tryTake(ctx context.Context) (taken []slot, err error) {
	query := slotsQuery(m.api)
	slots, err := query.Fresh(ctx, m.api)
	if m.pool = m.ownSlot(slots).pool; err != nil || m.pool != "" {
		return nil, err
	}
	taken = slices.DeleteFunc(slices.Clone(slots), func(s slot) bool { return !m.counts(s) })
	if len(taken) >= m.maxUnavailable {
		return taken, nil
	}
	var pool string
	for n := 1; pool == "" || slices.ContainsFunc(taken, func(s slot) bool { return s.pool == pool }); n++ {
		pool = fmt.Sprint(m.prefix(), n)
	}
	err = m.api.Run(ctx, pve.Call{
		Method: http.MethodPost, Path: "/pools", Params: pve.Params{"poolid": pool, "comment": m.comment()},
		What: "record that " + m.name() + " goes down", Limits: []pve.Limit{pve.Exclusive(pve.UserConfig)}, Repeatable: true,
	})
	switch {
	case err == nil:
		m.pool = pool
	case pve.Mentions(err, "already exists"):
		// It is another run's, or our own after a lost reply. The next look tells.
		return taken, nil
	}
	return nil, err
}

func (m *Member) deleteSlot(ctx context.Context) error {
	err := m.api.Run(ctx, pve.Call{
		Method: http.MethodDelete, Path: "/pools", Params: pve.Params{"poolid": m.pool},
		What: "record that " + m.name() + " is up", Limits: []pve.Limit{pve.Exclusive(pve.UserConfig)}, Repeatable: true,
	})
	if pve.IsMissing(err, "pool '"+m.pool+"' does not exist") {
		return nil
	}
	return err
}

// Privileges are those that a rollout needs on [Member.ACLPath].
var Privileges = []string{"Pool.Allocate", "Pool.Audit"}

// ACLPath is that of the group's first slot.
func (m *Member) ACLPath() string { return "/pool/" + m.prefix() + "1" }

// requirePrivileges matters because a listing hides, without a word, the slots that the login may not see.
func (m *Member) requirePrivileges(ctx context.Context) error {
	held, err := m.group.privileges.Get(ctx, time.Hour, func(ctx context.Context) (pve.Values, error) {
		return m.api.Privileges(ctx, m.ACLPath())
	})
	for _, privilege := range Privileges {
		if _, holds := held[privilege]; !holds && err == nil {
			return fmt.Errorf("rollout: who is down is recorded in a pool, and %s lacks %s on /pool\n%s",
				m.api.Identity(), privilege, pve.GrantAdvice(m.api.Identity(), "/pool", privilege))
		}
	}
	return err
}
