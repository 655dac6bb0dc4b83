package options

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// AptRepositoryName is one of Proxmox's standard repositories.
type AptRepositoryName string

// Values lists the repositories for the schema.
func (AptRepositoryName) Values() []infer.EnumValue[AptRepositoryName] {
	return lifecycle.Enum[AptRepositoryName]("enterprise", "no-subscription", "test", "ceph-enterprise", "ceph-no-subscription", "ceph-test")
}

// NodeAptRepository is the resource of that name.
type NodeAptRepository struct {
	section.Resource[NodeAptRepositoryArgs, NodeAptRepositoryArgs]
}

// NodeAptRepositoryArgs are the inputs of a NodeAptRepository.
type NodeAptRepositoryArgs struct {
	OnNode
	Name    AptRepositoryName `pulumi:"name" pve:"name"`
	Enabled bool              `pulumi:"enabled" pve:"enabled"`
}

// Spec implements section.Args.
func (NodeAptRepositoryArgs) Spec() section.Spec {
	spec := nodeSpec("repository", "apt/repositories", "/nodes/{node}", aptStore{})
	spec.Noun, spec.ID, spec.ExampleID, spec.List = "apt repository", "{node}/{name}", "pve1/no-subscription", section.OnEachNode(listChanged)
	return spec
}

// Annotate describes the resource.
func (n *NodeAptRepository) Annotate(a infer.Annotator) {
	a.Describe(n, "Turns one of Proxmox's standard repositories on or off, in whichever file and format the node has it. "+
		"Deleting the resource switches it back; Proxmox cannot remove an entry.")
}

// Annotate describes the inputs.
func (n *NodeAptRepositoryArgs) Annotate(a infer.Annotator) {
	a.Describe(&n.Name, "Which repository. Those of Ceph are for the release that the node's sources already name. "+
		"Changing it replaces the resource.")
	a.Describe(&n.Enabled, "Whether apt uses it.")
}

// sources is a node's apt configuration.
type sources struct {
	Digest pve.String
	Files  []struct {
		Path         pve.String
		Repositories []struct {
			URIs, Components []string
			Enabled          pve.Bool
		}
	}
	Standard []struct{ Handle pve.String } `json:"standard-repos"`
}

// aptEntry is a standard repository at its place in a file.
type aptEntry struct {
	name, cephRelease, path string
	index                   int
	enabled                 bool
}

var (
	proxmoxURI = regexp.MustCompile(`^https?://(?:enterprise|download)\.proxmox\.com/debian(?:/pve|/ceph-(\w+))?/?$`)
	cephHandle = regexp.MustCompile(`^ceph-(\w+)-`)
)

func readSources(ctx context.Context, api *pve.Client, node string) (s sources, entries []aptEntry, err error) {
	err = api.Get(ctx, pve.Path("nodes", node, "apt", "repositories"), nil, &s)
	for _, file := range s.Files {
		for index, repository := range file.Repositories {
			match := proxmoxURI.FindStringSubmatch(strings.Join(repository.URIs, " "))
			if match == nil {
				continue
			}
			for _, component := range repository.Components {
				name := strings.TrimPrefix(strings.TrimPrefix(component, "pve"), "-")
				if match[1] != "" {
					name = "ceph-" + name
				}
				entries = append(entries, aptEntry{name, match[1], string(file.Path), index, bool(repository.Enabled)})
			}
		}
	}
	return s, entries, err
}

// listChanged leaves out what is as an installation leaves it: only the enterprise repositories are on.
func listChanged(ctx context.Context, api *pve.Client, node string) (ids []string, err error) {
	_, entries, err := readSources(ctx, api, node)
	for _, entry := range entries {
		if entry.enabled != strings.HasSuffix(entry.name, "enterprise") {
			ids = append(ids, node+"/"+entry.name)
		}
	}
	return ids, err
}

// cephRelease is the one that an enabled entry names, else any entry, else the newest on offer. Releases are named in alphabetical order.
func (s sources) cephRelease(entries []aptEntry) string {
	var enabled, listed, offered string
	for _, entry := range entries {
		if listed = max(listed, entry.cephRelease); entry.enabled {
			enabled = max(enabled, entry.cephRelease)
		}
	}
	for _, standard := range s.Standard {
		if match := cephHandle.FindStringSubmatch(string(standard.Handle)); match != nil {
			offered = max(offered, match[1])
		}
	}
	return cmp.Or(enabled, listed, offered)
}

// aptStore finds entries by what they are. Proxmox addresses them by position, so each write carries the digest of that listing.
type aptStore struct{ section.Singleton }

func (aptStore) Read(ctx context.Context, o *section.Object) (settings.Config, error) {
	_, entries, err := readSources(ctx, o.API, o.Names["node"])
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(entries, func(entry aptEntry) bool { return entry.name == o.Names["name"] && entry.enabled }) {
		return settings.Config{"enabled": "1"}, nil
	}
	return settings.Config{"enabled": "0"}, nil
}

func (aptStore) Update(ctx context.Context, o *section.Object, _, writes settings.Config) error {
	name := o.Names["name"]
	return o.API.Edit(ctx, o.File+" on "+o.Names["node"], func() error {
		s, entries, err := readSources(ctx, o.API, o.Names["node"])
		if err != nil {
			return err
		}
		call := pve.Call{Method: http.MethodPut, Path: o.Path(), Params: pve.Params{"digest": string(s.Digest)}}
		if writes["enabled"] == "1" {
			call.Params["handle"] = strings.Replace(name, "ceph-", "ceph-"+s.cephRelease(entries)+"-", 1)
			return o.Send(ctx, "turn on", call)
		}
		at := slices.IndexFunc(entries, func(entry aptEntry) bool { return entry.name == name && entry.enabled })
		if at < 0 {
			return nil
		}
		call.Method = http.MethodPost
		maps.Copy(call.Params, pve.Params{"path": entries[at].path, "index": entries[at].index, "enabled": false})
		// The repository may be listed again, which the next round finds.
		return cmp.Or(o.Send(ctx, "turn off", call), pve.ErrOutdated)
	})
}
