package firewallapi

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

// state holds the files that are not a guest's.
type state struct{ files map[fileID]*core.Firewall }

// fileID is a kind of scope with the node's name, the VMID or the vnet.
type fileID struct{ kind, name string }

// file is a firewall file as Proxmox reads it. Its maps are copies, but the rules and entries in them are shared.
type file struct {
	core.Firewall
	fileID
	cluster *core.Cluster
	// datacenter is the cluster's file, which may be this one.
	datacenter *core.Firewall
	// group is the security group whose rules a request is about, if any.
	group string
}

// load reads a file. What Proxmox cannot read is left out, and so is lost at the next save.
func load(c *core.Cluster, kind, name string) *file {
	f := &file{fileID: fileID{kind, name}, cluster: c}
	stored := f.stored(c)
	f.Firewall = core.Firewall{
		Options: copyOf(stored.Options), Aliases: copyOf(stored.Aliases), Groups: copyOf(stored.Groups), Sets: copyOf(stored.Sets),
	}
	f.datacenter = &f.Firewall
	if kind != inCluster {
		f.datacenter = fileID{kind: inCluster}.stored(c)
	}
	f.Rules = f.names(kind).readable(stored.Rules)
	for name, group := range f.Groups {
		f.Groups[name] = core.FirewallList{Comment: group.Comment, Items: f.names(inGroup).readable(group.Items)}
	}
	if started := f.Options.Int("enable"); started > 1 && c.Now().Unix()-int64(started) > trialSeconds {
		f.Options["enable"] = "0"
	}
	return f
}

func (id fileID) vmid() (vmid int, isGuest bool) {
	vmid, _ = strconv.Atoi(id.name)
	return vmid, id.kind == inVM || id.kind == inContainer
}

func (id fileID) stored(c *core.Cluster) *core.Firewall {
	stored := core.Extension[state](c).files[id]
	if vmid, isGuest := id.vmid(); isGuest {
		stored = c.GuestFirewall(vmid)
	}
	if stored == nil {
		return &core.Firewall{}
	}
	return stored
}

func (f *file) save() {
	if vmid, isGuest := f.vmid(); isGuest {
		f.cluster.SetGuestFirewall(vmid, &f.Firewall)
		return
	}
	all := core.Extension[state](f.cluster)
	if all.files == nil {
		all.files = map[fileID]*core.Firewall{}
	}
	all.files[f.fileID] = &f.Firewall
}

// copyOf is maps.Clone, but never nil.
func copyOf[M ~map[string]V, V any](original M) M {
	copied := make(M, len(original))
	maps.Copy(copied, original)
	return copied
}

// isSet reports whether Perl takes the text as true. Proxmox does not save a field that is not.
func isSet(text string) bool { return text != "" && text != "0" }

// savedComment gives a comment as it returns from the file.
func savedComment(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	if line = strings.TrimSpace(line); isSet(line) {
		return line
	}
	return ""
}

func withComment(item params.Values, comment string) params.Values {
	if comment = savedComment(comment); comment != "" {
		item["comment"] = comment
	}
	return item
}

type object = map[string]any

var numericFields = []string{"enable", "ipversion", "nomatch"}

func describe(item params.Values) object {
	described := make(object, len(item)+2)
	for key, value := range item {
		described[key] = value
		if slices.Contains(numericFields, key) {
			described[key] = item.Int(key)
		}
	}
	return described
}

// describeAll repeats the digest of the list on each item, so an empty list shows none.
func describeAll(items []params.Values) []object {
	list, digest := make([]object, len(items)), core.Digest(items)
	for i, item := range items {
		list[i] = describe(item)
		list[i]["digest"] = digest
	}
	return list
}

// checkDigest compares the request's digest, if it has one, with that of the options or the list.
func checkDigest(r *api.Request, content any) error {
	if sent := r.Params["digest"]; isSet(sent) && sent != core.Digest(content) {
		return core.Errorf("detected modified configuration - file changed by other user? Try again.")
	}
	return nil
}
