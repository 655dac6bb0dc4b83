package section

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// Ordered is an object's list of rules, of which the first that matches decides.
//
// Proxmox cannot replace such a list. POST puts a rule on top, PUT and DELETE go by position and take the list's digest,
// and each state in between can be live. Ordered writes in an order in which every state decides as the old or the new list does.
type Ordered struct {
	Object *Object
	// Path is the list's API path.
	Path string
	// Key is equal for two rules that mean the same. A rule's "enable" is "0" or "1".
	Key func(rule settings.Config) string
	// Idle says that nothing is filtered by the list yet, so an empty one can be filled with one write for each rule.
	Idle bool
}

// Replace makes the list equal to want. A rule that stays is at most moved.
func (l Ordered) Replace(ctx context.Context, want []settings.Config) error {
	return l.edit(ctx, want, true)
}

// Extend does the first half of Replace, after which the list has the rules of both. That is the one moment at which
// the verdict for what no rule matches can change safely.
func (l Ordered) Extend(ctx context.Context, want []settings.Config) error {
	return l.edit(ctx, want, false)
}

func (l Ordered) edit(ctx context.Context, want []settings.Config, remove bool) error {
	return l.Object.API.Edit(ctx, "the rules of "+l.Object.String(), func() error {
		e := &listEdit{Ordered: l}
		if err := e.read(ctx); err != nil {
			return err
		}
		if l.Idle && len(e.live) == 0 && len(want) > 0 {
			if err := e.fill(ctx, want); err != nil {
				return err
			}
		}
		steps, removals := planOrder(e.live, l.keys(want))
		if remove {
			steps = append(steps, removals...)
		}
		for _, step := range steps {
			var err error
			switch {
			case step.from == nowhere:
				err = e.insert(ctx, want, step)
			case step.to == nowhere:
				err = e.write(ctx, http.MethodDelete, step.from, pve.Params{}, slices.Delete(slices.Clone(e.live), step.from, step.from+1))
			default:
				err = e.move(ctx, step.from, step.to)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (l Ordered) keys(rules []settings.Config) []string {
	keys := make([]string, len(rules))
	for i, rule := range rules {
		keys[i] = l.Key(rule)
	}
	return keys
}

// listEdit is a list as last read.
type listEdit struct {
	Ordered
	live   []string
	digest string
}

func (e *listEdit) read(ctx context.Context) error {
	var rules []pve.Values
	if err := e.Object.API.Get(ctx, e.Path, nil, &rules); err != nil {
		return err
	}
	e.live = make([]string, len(rules))
	for i, rule := range rules {
		e.live[i], e.digest = e.Key(rule), rule["digest"]
	}
	return nil
}

func (e *listEdit) fill(ctx context.Context, want []settings.Config) error {
	for i, rule := range slices.Backward(want) {
		if err := e.post(ctx, rule, i); err != nil {
			return err
		}
	}
	return e.read(ctx)
}

// post may be repeated after a lost reply. The second copy changes no verdict, and goes once the list is planned again.
func (e *listEdit) post(ctx context.Context, rule settings.Config, index int) error {
	call := pve.Call{Method: http.MethodPost, Path: e.Path, Params: pve.Params{}}
	for key, value := range rule {
		call.Params[key] = value
	}
	return e.Object.Step(e.Object.Send(ctx, fmt.Sprintf("add rules[%d] to", index), call))
}

// insert keeps a new rule disabled until it is in its place.
func (e *listEdit) insert(ctx context.Context, want []settings.Config, step listStep) error {
	rule, before := want[step.wanted], e.live
	posted := maps.Clone(rule)
	if step.to > 0 {
		posted["enable"] = "0"
	}
	if err := e.post(ctx, posted, step.wanted); err != nil {
		return err
	}
	err := e.expect(ctx, slices.Concat([]string{e.Key(posted)}, before))
	switch {
	case err != nil && e.live != nil && slices.Equal(e.live, before):
		return fmt.Errorf("rules[%d]: Proxmox accepted the rule but did not keep it, as happens to one that mixes IPv4 and IPv6; "+
			"check the aliases that it names", step.wanted)
	case err != nil && len(e.live) > 0 && slices.Equal(e.live[1:], before):
		return fmt.Errorf("rules[%d]: Proxmox stored the rule differently, at the top of the list; write it as it is there", step.wanted)
	case err != nil || step.to == 0:
		return err
	}
	if err := e.move(ctx, 0, step.to+1); err != nil || rule["enable"] == "0" {
		return err
	}
	return e.write(ctx, http.MethodPut, step.to, pve.Params{"enable": 1}, slices.Insert(slices.Clone(before), step.to, e.Key(rule)))
}

func (e *listEdit) move(ctx context.Context, from, to int) error {
	after := slices.Insert(slices.Clone(e.live), to, e.live[from])
	old := from
	if to <= from {
		old++
	}
	return e.write(ctx, http.MethodPut, from, pve.Params{"moveto": to}, slices.Delete(after, old, old+1))
}

// write is safe to repeat, since the digest is stale once it has taken effect.
func (e *listEdit) write(ctx context.Context, method string, position int, params pve.Params, after []string) error {
	params["digest"] = e.digest
	call := pve.Call{Method: method, Path: e.Path + pve.Path(position), Params: params}
	if err := e.Object.Step(e.Object.Send(ctx, "edit the rules of", call)); err != nil {
		return err
	}
	return e.expect(ctx, after)
}

// expect reads the next digest, and has the edit start over unless the list is as planned. A failed read leaves live nil.
func (e *listEdit) expect(ctx context.Context, planned []string) error {
	e.live = nil
	if err := e.read(ctx); err != nil {
		return err
	}
	if !slices.Equal(e.live, planned) {
		return pve.ErrOutdated
	}
	return nil
}
