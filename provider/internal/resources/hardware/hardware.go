// Package hardware has the mappings that name a device or a directory on each node, and the functions that list devices.
package hardware

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// Resources lists the package's resources.
func Resources() []infer.InferredResource {
	return []infer.InferredResource{section.Register(&PciMapping{}), section.Register(&UsbMapping{}), section.Register(&DirectoryMapping{})}
}

// Functions lists the package's functions.
func Functions() []infer.InferredFunction {
	return []infer.InferredFunction{infer.Function(&GetPciDevices{}), infer.Function(&GetUsbDevices{})}
}

// Mapping is the inputs that all mappings share.
type Mapping struct {
	Name    string  `pulumi:"name" pve:"id" as:"configID"`
	Comment *string `pulumi:"comment,optional" pve:"description" as:"line"`
}

// Annotate describes the inputs.
func (m *Mapping) Annotate(a infer.Annotator) {
	a.Describe(&m.Name, "The name by which VMs use the mapping. Changing it replaces the mapping.")
	a.Describe(&m.Comment, "A note. Default: none.")
}

var (
	pciAddress = `([a-f0-9]{4,}:)?[a-f0-9]{2}:[a-f0-9]{2}(\.[a-f0-9])?`
	pciPath    = settings.NewPattern(pciAddress+`(;`+pciAddress+`)*`, "a PCI address", `write "0000:03:00" for a card, or "0000:03:00.0"`)
	deviceID   = settings.NewPattern(`[0-9a-f]{4}:[0-9a-f]{4}`, "a device's id", `write vendor:device in hex, such as "10de:2204"`)
)

var dialect = settings.Dialect{Codecs: map[string]settings.Codec{
	"deviceID": settings.Text(func(text string) (string, error) { return strings.ToLower(text), deviceID.Check(strings.ToLower(text)) }),
	"usbPort":  settings.NewPattern(`\d+-\d+(\.\d+)*`, "a USB port", `write bus-port, such as "2-1" or "2-1.4.3"`).Codec(),
	// lspci leaves out the domain.
	"pciPath": settings.Text(func(text string) (string, error) {
		addresses := strings.Split(strings.ToLower(text), ";")
		for i, address := range addresses {
			if strings.Count(address, ":") == 1 {
				addresses[i] = "0000:" + address
			}
		}
		return strings.Join(addresses, ";"), pciPath.Check(strings.ToLower(text))
	}),
}}

// completer adds to an entry what Proxmox compares when a VM starts. writes is the rest of the request.
type completer func(ctx context.Context, api *pve.Client, entry propstr.Options, writes settings.Config) error

func spec(kind, noun, exampleID string, complete completer, needs ...section.Need) section.Spec {
	return section.Spec{
		Noun: noun, Path: "/cluster/mapping/" + kind + "/{id}", File: kind + " mappings", Dialect: dialect,
		Store: store{section.Named{Listed: true, Repeat: []string{"map"}}, complete}, Missing: []string{"mapping '{id}' not found"},
		Needs:     append([]section.Need{{Privilege: "Mapping.Modify", On: "/mapping/" + kind}}, needs...),
		ExampleID: exampleID,
	}
}

type store struct {
	section.Named
	complete completer
}

func (s store) Create(ctx context.Context, o *section.Object, values settings.Config) error {
	if err := s.completeAll(ctx, o, nil, values); err != nil {
		return err
	}
	return s.Named.Create(ctx, o, values)
}

func (s store) Update(ctx context.Context, o *section.Object, live, writes settings.Config) error {
	if err := s.completeAll(ctx, o, live, writes); err != nil {
		return err
	}
	return s.Named.Update(ctx, o, live, writes)
}

func (s store) completeAll(ctx context.Context, o *section.Object, live, writes settings.Config) error {
	if s.complete == nil || writes["map"] == "" {
		return nil
	}
	entries := strings.Split(writes["map"], "\n")
	for i, text := range entries {
		entry := propstr.Parse(text, "")
		err := s.complete(ctx, o.API, entry, writes)
		if pve.IsUnreachable(err) && keepLearned(entry, live["map"]) {
			err = nil
		}
		if err != nil {
			return fmt.Errorf("devices: %w", err)
		}
		entries[i] = entry.Format("")
	}
	writes["map"] = strings.Join(entries, "\n")
	return nil
}

// keepLearned completes an entry from the stored one, so that a node that is down does not stop edits for the others.
func keepLearned(entry propstr.Options, stored string) bool {
	for text := range strings.SplitSeq(stored, "\n") {
		if old := propstr.Parse(text, ""); old["node"] == entry["node"] && old["path"] == entry["path"] {
			delete(old, "description")
			maps.Copy(old, entry)
			maps.Copy(entry, old)
			return true
		}
	}
	return false
}

// previewEntries reports the entries that could not be completed.
func previewEntries(ctx context.Context, o *section.Object, check *preflight.Checker) error {
	r, complete := lifecycle.Current(ctx), o.Store.(store).complete
	entries := o.Table.Encode(r.Inputs)["map"]
	if !check.Enabled() || entries == "" || !r.Changed("devices") {
		return nil
	}
	for text := range strings.SplitSeq(entries, "\n") {
		entry := propstr.Parse(text, "")
		if !check.Node(entry["node"]) {
			continue
		}
		if err := complete(ctx, o.API, entry, settings.Config{}); errors.Is(err, errNoDevice) {
			check.Fail("devices: %v", err)
		} else if err != nil {
			check.Warn("devices: %v", err)
		}
	}
	return nil
}

var errNoDevice = errors.New("has no such device")

func validateEntries(v *lifecycle.Validation, input string, onePerNode bool) {
	entries, isKnown := v.Inputs.Get(input).([]any)
	if isKnown && len(entries) == 0 {
		v.Fail(input, "a mapping needs at least one entry")
	}
	seen := map[string]bool{}
	for _, entry := range entries {
		tree, _ := entry.(lifecycle.Tree)
		if node := tree.Text("node"); onePerNode && node != "" && seen[node] {
			v.Fail(input, "node %s is listed twice, and this kind of mapping takes one entry for each node", node)
		}
		seen[tree.Text("node")] = true
	}
}

// listDevices reads a node's devices of a kind, pci or usb, once for all mappings.
func listDevices(ctx context.Context, api *pve.Client, node, kind string, params pve.Params) ([]pve.Values, error) {
	return api.RowsQuery(pve.Path("nodes", node, "hardware", kind), params, time.Minute, "/nodes").Get(ctx, api)
}

// idOf joins two of a listing's numbers, such as 0x10de and 0x2204.
func idOf(vendor, device string) string {
	if vendor == "" || device == "" {
		return ""
	}
	return strings.TrimPrefix(vendor, "0x") + ":" + strings.TrimPrefix(device, "0x")
}

// NodeArgs are the arguments of the functions that list a node's devices.
type NodeArgs struct {
	Node string `pulumi:"node"`
}

// Annotate describes the arguments.
func (n *NodeArgs) Annotate(a infer.Annotator) { a.Describe(&n.Node, "The node to ask.") }
