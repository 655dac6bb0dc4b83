package fwconfig

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

const parallelReads = 8

// mayDelete refuses to delete a set, alias or group that is still named. Proxmox would delete it, and skip the rule from then on.
func mayDelete(ctx context.Context, o *section.Object) (exists bool, err error) {
	if live, err := o.Read(ctx); live == nil {
		return false, err
	}
	s := &search{ctx: ctx, api: o.API, kind: kindOf(o), name: strings.ToLower(o.ID())}
	base := path.Dir(path.Dir(o.Path()))
	if base == Cluster {
		err = s.everywhere()
	} else {
		err = s.inFirewall(base, "the guest", "guest")
	}
	if err != nil {
		return true, fmt.Errorf("looking for what names %s: %w", o, err)
	}
	if len(s.found) > 0 {
		return true, errInUse(o.String(), s.found)
	}
	if len(s.unread) > 0 {
		pve.Report(ctx).Warn(fmt.Sprintf("%s may still be named in what could not be read: %s", o, some(s.unread)))
	}
	// Proxmox's own allowances use these two.
	if base == Cluster && (s.kind == Sets && s.name == "management" || s.kind == Aliases && s.name == "local_network") {
		return true, refuseLockOut(ctx, o, nil)
	}
	return true, nil
}

func errInUse(what string, users []string) error {
	return fmt.Errorf("%s is not deleted, since a rule that names it would silently stop matching. First take it out of %s", what, some(users))
}

func some(places []string) string {
	const most = 10
	places = slices.Compact(slices.Sorted(slices.Values(places)))
	if len(places) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(places[:most], ", "), len(places)-most)
	}
	return strings.Join(places, ", ")
}

// search looks for the rules and entries that name one object. Its reads are shared with the other deletions of the run.
type search struct {
	ctx  context.Context
	api  *pve.Client
	kind Kind
	name string

	mu            sync.Mutex
	found, unread []string
}

func (s *search) everywhere() error {
	nodes, err := s.api.Nodes(s.ctx)
	if err != nil {
		return err
	}
	guests, err := s.api.FreshGuests(s.ctx)
	if err != nil {
		return err
	}
	groups, groupsErr := s.read(Cluster+"/groups", "the groups")
	vnets, vnetsErr := s.read("/cluster/sdn/vnets", "the vnets")
	var all errgroup.Group
	all.SetLimit(parallelReads)
	run := func(look func() error) {
		all.Go(func() (err error) {
			defer pve.Recover(&err)
			return look()
		})
	}
	run(func() error { return s.inFirewall(Cluster, "the cluster", "dc") })
	for _, group := range groups {
		run(func() error { return s.inRules(objectPath(Cluster, Groups, group["group"]), "group "+group["group"]) })
	}
	for _, vnet := range vnets {
		run(func() error {
			return s.inRules(pve.Path("cluster", "sdn", "vnets", vnet["vnet"], "firewall", "rules"), "vnet "+vnet["vnet"])
		})
	}
	online := ""
	for _, node := range nodes {
		if !node.Online {
			s.note(&s.unread, "node "+node.Name)
			continue
		}
		online = node.Name
		run(func() error { return s.inRules(nodeBase(node.Name)+"/rules", "node "+node.Name) })
	}
	for _, guest := range guests {
		// Any node answers for a guest's firewall.
		node := guest.Node
		if slices.ContainsFunc(nodes, func(n pve.Node) bool { return n.Name == node && !n.Online }) {
			node = online
		}
		run(func() error {
			return s.inFirewall(pve.Path("nodes", node, guest.Type, guest.VMID, "firewall"), fmt.Sprint("guest ", guest.VMID), "dc")
		})
	}
	return cmp.Or(all.Wait(), groupsErr, vnetsErr)
}

// inFirewall looks through the rules and sets of the cluster or a guest. scope is that of the object.
func (s *search) inFirewall(base, owner, scope string) error {
	rules, err := s.read(base+"/rules", owner)
	if err != nil {
		return err
	}
	lists := map[string][]pve.Values{"the rules of " + owner: rules}
	if s.kind == Aliases {
		sets, err := s.read(base+"/ipset", owner)
		if err != nil {
			return err
		}
		for _, set := range sets {
			if lists["IP set "+set["name"]+" of "+owner], err = s.read(objectPath(base, Sets, set["name"]), owner); err != nil {
				return err
			}
		}
	}
	for place, items := range lists {
		named := s.isNamedIn(items, scope)
		if !named && s.isNamedIn(items, "") {
			// A guest's own object hides the cluster's.
			own := (&view{ctx: s.ctx, api: s.api}).names(base, s.kind)
			named = base == Cluster || scope == "guest" || !slices.Contains(own, s.name)
		}
		if named {
			s.note(&s.found, place)
		}
	}
	return nil
}

func (s *search) inRules(path, owner string) error {
	rules, err := s.read(path, owner)
	if s.isNamedIn(rules, "dc") || s.isNamedIn(rules, "") {
		s.note(&s.found, "the rules of "+owner)
	}
	return err
}

func (s *search) isNamedIn(items []pve.Values, scope string) bool {
	return slices.ContainsFunc(items, func(item pve.Values) bool { return names(item, reference{s.kind, scope, s.name}) })
}

func names(item settings.Config, ref reference) bool { return slices.Contains(referencesIn(item), ref) }

// read passes over what the login may not see.
func (s *search) read(path, owner string) ([]pve.Values, error) {
	rows, err := sharedRead[[]pve.Values](s.ctx, s.api, path, false)
	switch {
	case pve.IsForbidden(err):
		s.note(&s.unread, owner)
	case !isMissing(err):
		return rows, err
	}
	return nil, nil
}

func (s *search) note(list *[]string, place string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	*list = append(*list, place)
}
