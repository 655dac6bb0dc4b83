package options

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// NodeHostsEntry is the resource of that name.
type NodeHostsEntry struct {
	section.Resource[NodeHostsEntryArgs, NodeHostsEntryArgs]
}

// NodeHostsEntryArgs are the inputs of a NodeHostsEntry.
type NodeHostsEntryArgs struct {
	OnNode
	Address string   `pulumi:"address" pve:"address" as:"address"`
	Names   []string `pulumi:"names" pve:"names" as:"domains"`
}

// Spec implements section.Args.
func (NodeHostsEntryArgs) Spec() section.Spec {
	return section.Spec{
		Noun: "hosts entry", Path: "/nodes/{node}/hosts", File: "the nodes' hosts", Store: hostsStore{},
		Needs: []section.Need{{Privilege: "Sys.Modify", On: "/nodes/{node}"}, {Privilege: "Sys.Audit", On: "/"}},
		ID:    "{node}/{address}", ExampleID: "pve1/192.0.2.20", List: section.OnEachNode(listHostsEntries),
	}
}

// Annotate describes the resource.
func (n *NodeHostsEntry) Annotate(a infer.Annotator) {
	a.Describe(n, "One line of a node's /etc/hosts. The other lines stay as they are. The node's own name is never taken out.")
}

// Annotate describes the inputs.
func (n *NodeHostsEntryArgs) Annotate(a infer.Annotator) {
	a.Describe(&n.Address, "The IP address. Changing it replaces the entry.")
	a.Describe(&n.Names, "Its names, the canonical one first.")
}

// Validate implements section.Validator.
func (n NodeHostsEntryArgs) Validate(v *lifecycle.Validation) {
	if v.Inputs.Known("names") && len(n.Names) == 0 {
		v.Fail("names", "give at least one name")
	}
}

// hostsLine is a line of the file. One that is blank or a comment has no address.
type hostsLine struct {
	address, comment string
	names            []string
}

func parseHostsLine(text string) hostsLine {
	entry, _, _ := strings.Cut(text, "#")
	fields := strings.Fields(entry)
	if len(fields) == 0 {
		return hostsLine{}
	}
	address, _ := netip.ParseAddr(fields[0])
	return hostsLine{address: address.String(), names: fields[1:], comment: text[len(entry):]}
}

// IsBuiltInHost reports whether a line with these names is one that the installation of a node writes.
func IsBuiltInHost(node string, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return name == node || name == "localhost" || strings.HasPrefix(name, "ip6-") })
}

func listHostsEntries(ctx context.Context, api *pve.Client, node string) (ids []string, err error) {
	var file pve.Values
	err = api.Get(ctx, pve.Path("nodes", node, "hosts"), nil, &file)
	for text := range strings.Lines(file["data"]) {
		if line := parseHostsLine(text); len(line.names) > 0 && !IsBuiltInHost(node, line.names) {
			ids = append(ids, node+"/"+line.address)
		}
	}
	return ids, err
}

// hostsStore edits the first line that has the address. Each write replaces the file, so each carries its digest.
type hostsStore struct{}

func readHosts(ctx context.Context, o *section.Object) (lines []string, at int, digest string, err error) {
	var file pve.Values
	err = o.API.Get(ctx, o.Path(), nil, &file)
	lines = strings.Split(strings.TrimSuffix(file["data"], "\n"), "\n")
	at = slices.IndexFunc(lines, func(text string) bool { return parseHostsLine(text).address == o.Names["address"] })
	return lines, at, file["digest"], err
}

func (hostsStore) Read(ctx context.Context, o *section.Object) (settings.Config, error) {
	lines, at, _, err := readHosts(ctx, o)
	if err != nil || at < 0 {
		return nil, err
	}
	return settings.Config{"names": strings.Join(parseHostsLine(lines[at]).names, " ")}, nil
}

func (s hostsStore) Create(ctx context.Context, o *section.Object, values settings.Config) error {
	return s.write(ctx, o, values["names"])
}

func (s hostsStore) Update(ctx context.Context, o *section.Object, _, writes settings.Config) error {
	return s.write(ctx, o, writes["names"])
}

func (s hostsStore) Delete(ctx context.Context, o *section.Object) error { return s.write(ctx, o, "") }

// write removes the line if there are no names.
func (hostsStore) write(ctx context.Context, o *section.Object, names string) error {
	node := o.Names["node"]
	return o.API.Edit(ctx, o.File+" on "+node, func() error {
		lines, at, digest, err := readHosts(ctx, o)
		if err != nil || at < 0 && names == "" {
			return err
		}
		if at < 0 {
			at, lines = len(lines), append(lines, "")
		}
		old := parseHostsLine(lines[at])
		lines[at] = strings.TrimSpace(o.Names["address"] + " " + names + " " + old.comment)
		switch isOwn := slices.Contains(old.names, node); {
		case isOwn && names == "":
			pve.Report(ctx).Warn(fmt.Sprintf("%s stays, as the node finds its own address through it", o))
			return nil
		case isOwn && !slices.Contains(strings.Fields(names), node):
			return fmt.Errorf("names: the node finds its own address through this line, so it must keep the name %s", node)
		case names == "":
			lines = slices.Delete(lines, at, at+1)
		}
		params := pve.Params{"data": strings.Join(lines, "\n") + "\n", "digest": digest}
		err = o.Send(ctx, "write", pve.Call{Method: http.MethodPost, Path: o.Path(), Params: params})
		if pve.IsDigestMismatch(err) {
			return err
		}
		return o.Step(err)
	})
}
