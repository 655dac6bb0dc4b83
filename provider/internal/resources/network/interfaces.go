package network

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// The kinds of interface, as Proxmox calls them.
const (
	kindBridge = "bridge"
	kindBond   = "bond"
	kindVlan   = "vlan"
)

// config describes one interface under Proxmox's keys. An empty value is an absent one.
type config map[string]string

func (s config) kind() string { return s["type"] }

func (s config) active() bool { return s["active"] == "1" }

func (s config) ports() []string { return strings.Fields(s[keyBridgePorts] + " " + s[keyBondPorts]) }

// differing lists the keys that can be written and mean something else in other.
func (s config) differing(other config) []string {
	var keys []string
	for _, at := range writable {
		if !at.Same(s[at.Key], other[at.Key]) {
			keys = append(keys, at.Key)
		}
	}
	return keys
}

// satisfies reports whether the interface exists and has all the wanted values.
func (s config) satisfies(want config) bool {
	return s != nil && !slices.ContainsFunc(s.differing(want), func(key string) bool {
		_, wanted := want[key]
		return wanted
	})
}

var dottedVlan = regexp.MustCompile(`^(.+)\.(\d+)$`)

// interfaces is a node's network, by interface name.
type interfaces map[string]config

func (n interfaces) names() []string { return slices.Sorted(maps.Keys(n)) }

// changedIn lists the interfaces that other adds, removes or sets differently.
func (n interfaces) changedIn(other interfaces) []string {
	all := maps.Clone(n)
	maps.Copy(all, other)
	return slices.DeleteFunc(all.names(), func(name string) bool {
		return n[name].kind() == other[name].kind() && len(n[name].differing(other[name])) == 0
	})
}

// below lists what an interface is built on.
func (n interfaces) below(name string) []string {
	if parts := dottedVlan.FindStringSubmatch(name); parts != nil {
		return []string{parts[1]}
	}
	return append(n[name].ports(), strings.Fields(n[name][keyParent])...)
}

// bottomUp orders names so that each comes after those it is built on.
func (n interfaces) bottomUp(names []string) []string {
	var ordered []string
	seen := map[string]bool{}
	var visit func(string)
	visit = func(name string) {
		if seen[name] {
			return
		}
		seen[name] = true
		for _, lower := range n.below(name) {
			visit(lower)
		}
		if slices.Contains(names, name) {
			ordered = append(ordered, name)
		}
	}
	for _, name := range names {
		visit(name)
	}
	return ordered
}

// holder names the first interface that matches, or "".
func (n interfaces) holder(matches func(name string, s config) bool) string {
	for _, name := range n.names() {
		if matches(name, n[name]) {
			return name
		}
	}
	return ""
}

// reading is a node's network as the API shows it, staged edits included.
type reading struct {
	interfaces interfaces
	// dirty is true while the staged file differs from the installed one, if only in form.
	dirty bool
	// staged names the interfaces that staged edits may have touched.
	staged []string
	// stagedLines holds, for each of those, the lines that may be its own.
	stagedLines map[string][]stagedLine
}

// read lists a node's interfaces. It asks for the named ones singly if the list lacks them,
// because the list hides bridges from a login without SDN privileges.
func read(ctx context.Context, api *pve.Client, node string, names []string) (reading, error) {
	var rows []pve.Values
	envelope, err := api.GetEnvelope(ctx, pve.Path("nodes", node, "network"), nil, &rows)
	if err != nil {
		return reading{}, fmt.Errorf("read the network of %s: %w", node, err)
	}
	found := interfaces{}
	for _, row := range rows {
		found[row["iface"]] = config(row)
	}
	for _, name := range names {
		if found[name] != nil {
			continue
		}
		var row pve.Values
		switch err := api.Get(ctx, pve.Path("nodes", node, "network", name), nil, &row); {
		case err == nil:
			found[name] = config(row)
		case !isMissing(err):
			return reading{}, fmt.Errorf("read interface %s of %s: %w", name, node, err)
		}
	}
	lines := stagedEdits(envelope.Changes, found)
	return reading{interfaces: found, dirty: envelope.Changes != "", staged: slices.Sorted(maps.Keys(lines)), stagedLines: lines}, nil
}

// explains reports whether the edit, had it been staged, would account for all that is staged on its interface.
func (r reading) explains(e edit) bool {
	staged := r.interfaces[e.name]
	if e.remove {
		return staged == nil
	}
	owned := config{}
	maps.Copy(owned, e.want)
	for _, line := range r.stagedLines[e.name] {
		if _, wanted := owned[line.key]; !wanted && line.key != "" {
			owned[line.key] = e.initial[line.key]
			if owned[line.key] == "" {
				return false
			}
		}
	}
	return staged.satisfies(owned)
}

// showsFirstStep reports whether all that is staged on an interface is that it gives up ports or gateways
// that the edit takes from it. That is how a change of several interfaces begins; see [steps].
func (r reading) showsFirstStep(e edit) bool {
	staged, wantedPorts := r.interfaces[e.name], e.want.ports()
	for _, line := range r.stagedLines[e.name] {
		wanted, owned := e.want[line.key]
		switch line.key {
		case "":
		case keyPrimary:
			// It goes with its port.
			if !line.removed || len(common(line.words, staged.ports())) > 0 {
				return false
			}
		case keyBridgePorts, keyBondPorts:
			lacksWanted := line.removed && len(without(common(line.words, wantedPorts), staged.ports())) > 0
			if !owned || lacksWanted || len(without(staged.ports(), wantedPorts)) > 0 {
				return false
			}
		case keyGateway4, keyGateway6:
			if !owned || wanted != "" || !line.removed {
				return false
			}
		default:
			return false
		}
	}
	return staged != nil && slices.ContainsFunc(r.stagedLines[e.name], func(line stagedLine) bool { return line.key != "" })
}

func isMissing(err error) bool { return pve.IsMissing(err, "interface does not exist") }

func common(a, b []string) []string { return without(a, without(a, b)) }

func without(names, unwanted []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(unwanted, name) })
}
