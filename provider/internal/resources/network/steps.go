package network

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// step is one request that edits the staged file. from is nil to create, and to is nil to delete.
type step struct {
	name     string
	from, to config
}

// steps leads from one network to another. Proxmox checks the whole file after each request, so
// interfaces first let go of what another may take, and are then built from the bottom up.
func steps(from, to interfaces) []step {
	changed := from.changedIn(to)
	from = maps.Clone(from)
	var list []step
	for _, name := range changed {
		if len(changed) == 1 || from[name] == nil || to[name] == nil {
			continue
		}
		if kept := from[name].sharedWith(to[name]); len(from[name].differing(kept)) > 0 {
			list = append(list, step{name, from[name], kept})
			from[name] = kept
		}
	}
	for _, name := range slices.Backward(from.bottomUp(changed)) {
		if to[name] == nil {
			list = append(list, step{name: name, from: from[name]})
		}
	}
	for _, name := range to.bottomUp(changed) {
		if to[name] != nil && (from[name] == nil || len(from[name].differing(to[name])) > 0) {
			list = append(list, step{name, from[name], to[name]})
		}
	}
	return list
}

// sharedWith returns the interface without the ports and gateways that it is about to lose.
func (s config) sharedWith(next config) config {
	kept := maps.Clone(s)
	for _, key := range []string{keyBridgePorts, keyBondPorts} {
		ports := strings.Fields(s[key])
		kept[key] = strings.Join(common(ports, next.ports()), " ")
	}
	for _, key := range []string{keyGateway4, keyGateway6} {
		if next[key] == "" {
			delete(kept, key)
		}
	}
	kept.dropOrphans()
	return kept
}

func (s step) call(api *pve.Client, node string) pve.Call {
	path := pve.Path("nodes", node, "network", s.name)
	exists := func(ctx context.Context) (bool, error) {
		err := api.Get(ctx, path, nil, nil)
		if isMissing(err) {
			return false, nil
		}
		return err == nil, err
	}
	switch {
	case s.to == nil:
		gone := func(ctx context.Context) (bool, error) {
			found, err := exists(ctx)
			return !found, err
		}
		return pve.Call{Method: http.MethodDelete, Path: path, Done: gone, What: fmt.Sprintf("delete %s on %s", s.name, node)}
	case s.from == nil:
		params := s.params()
		params["iface"] = s.name
		return pve.Call{
			Method: http.MethodPost, Path: pve.Path("nodes", node, "network"), Params: params, Done: exists,
			What: fmt.Sprintf("create %s on %s", s.name, node),
		}
	}
	return pve.Call{
		Method: http.MethodPut, Path: path, Params: s.params(), Repeatable: true,
		What: fmt.Sprintf("update %s on %s", s.name, node),
	}
}

// params always repeats the addresses, as Proxmox drops those that a request leaves out.
func (s step) params() pve.Params {
	params := pve.Params{"type": s.to.kind()}
	changed := s.from.differing(s.to)
	var dropped []string
	for _, at := range writable {
		switch value, differs := s.to[at.Key], slices.Contains(changed, at.Key); {
		case value != "" && (differs || at.Key == keyIPv4 || at.Key == keyIPv6):
			params[at.Key] = value
		case differs:
			dropped = append(dropped, at.Key)
		}
	}
	if len(dropped) > 0 {
		params["delete"] = strings.Join(dropped, ",")
	}
	return params
}

// refusal is Proxmox's verdict on one interface, which says nothing about the others.
type refusal struct {
	name string
	err  error
}

func (r *refusal) Error() string { return r.err.Error() + advice(r.err) }
func (r *refusal) Unwrap() error { return r.err }

func advice(err error) string {
	switch {
	case pve.Mentions(err, " is lower than "):
		return "\nAn interface's MTU cannot exceed that of what it is built on. " +
			"Set a physical port's MTU on the node, under System > Network."
	case pve.Mentions(err, "wrong interface type on slave", "unable to find bridge port", "unable to find parent"):
		return "\nPorts and parents must exist for as long as they are used. " +
			"Refer to a managed one by its name output, so that Pulumi keeps that order."
	}
	return ""
}

// stage carries out steps until interrupted returns true. A step that is refused gets another try
// after the others, since a change of MTU must go up the stack when it grows and down when it shrinks.
func stage(ctx context.Context, api *pve.Client, node string, list []step, interrupted func() bool) error {
	for len(list) > 0 {
		var postponed []step
		var first error
		for _, s := range list {
			if interrupted() {
				return context.Canceled
			}
			err := api.Run(ctx, s.call(api, node))
			answer, _ := errors.AsType[*pve.Error](err)
			switch {
			case err == nil || s.to == nil && isMissing(err):
			case answer == nil || pve.IsOutcomeUnknown(err) || pve.IsTransient(err) || pve.IsForbidden(err):
				return err
			case !pve.Mentions(err, " is lower than ", "ip address can't be set"):
				return &refusal{s.name, err}
			default:
				postponed = append(postponed, s)
				if first == nil {
					first = &refusal{s.name, err}
				}
			}
		}
		if len(postponed) == len(list) {
			return first
		}
		list = postponed
	}
	return nil
}
