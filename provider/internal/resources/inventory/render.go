package inventory

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest"
)

// A host is a guest in the inventory.
type host struct {
	guest.Summary
	kind, address string
	gone          bool
}

// variables holds no free text such as the guest's notes, because Ansible would run it as a template.
type variables struct {
	Address string   `json:"ansible_host,omitempty"`
	VMID    int      `json:"proxmox_vmid"`
	Type    string   `json:"proxmox_type"`
	Node    string   `json:"proxmox_node"`
	Status  string   `json:"proxmox_status"`
	Pool    string   `json:"proxmox_pool"`
	Tags    []string `json:"proxmox_tags"`
}

// A group is in the form that Ansible's YAML plugin reads.
type group struct {
	Hosts    map[string]any   `json:"hosts"`
	Children map[string]group `json:"children,omitempty"`
}

var (
	// Proxmox lists a guest without a name as "VM 100".
	hostName       = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9.-]*$`)
	notInGroupName = regexp.MustCompile(`[^A-Za-z0-9_]`)
	// A guest named localhost would receive the plays that are meant for the control machine.
	reservedNames = []string{"all", "ungrouped", "localhost", "127.0.0.1"}
)

func render(hosts []host, warn func(string)) (Result, error) {
	result := Result{Addresses: map[string]string{}, Groups: map[string][]string{"all": hostNames(hosts)}}
	all := group{Hosts: map[string]any{}, Children: map[string]group{}}
	sources := map[string][]string{}
	for i, h := range hosts {
		name := result.Groups["all"][i]
		all.Hosts[name] = variables{h.address, h.VMID, h.kind, h.Node, h.Status, h.Pool, h.Tags}
		if h.address != "" {
			result.Addresses[name] = h.address
		}
		for _, source := range h.groups() {
			groupName := notInGroupName.ReplaceAllString(source, "_")
			sources[groupName] = appendNew(sources[groupName], source)
			result.Groups[groupName] = appendNew(result.Groups[groupName], name)
		}
	}
	for _, groupName := range slices.Sorted(maps.Keys(sources)) {
		members := map[string]any{}
		for _, name := range result.Groups[groupName] {
			members[name] = struct{}{}
		}
		all.Children[groupName] = group{Hosts: members}
		if merged := sources[groupName]; len(merged) > 1 {
			warn(fmt.Sprintf("the group %s holds the guests of %s, as Ansible forbids the characters that tell them apart; "+
				"rename one to separate them",
				groupName, strings.Join(merged, " and of ")))
		}
	}
	text, err := json.MarshalIndent(map[string]group{"all": all}, "", "  ")
	result.Inventory = string(text) + "\n"
	return result, err
}

// groups names the host's pool and tags, as in "tag web". Proxmox ignores the case of tags.
func (h host) groups() []string {
	var groups []string
	for _, tag := range h.Tags {
		groups = append(groups, "tag "+strings.ToLower(tag))
	}
	if h.Pool != "" {
		groups = append(groups, "pool "+h.Pool)
	}
	return groups
}

// hostNames makes the names unique. No guest's own name has an underscore.
func hostNames(hosts []host) []string {
	uses := map[string]int{}
	for _, h := range hosts {
		uses[h.Name]++
	}
	names := make([]string, len(hosts))
	for i, h := range hosts {
		switch {
		case !hostName.MatchString(h.Name):
			names[i] = fmt.Sprintf("%s_%d", h.kind, h.VMID)
		case uses[h.Name] > 1 || slices.Contains(reservedNames, h.Name):
			names[i] = fmt.Sprintf("%s_%d", h.Name, h.VMID)
		default:
			names[i] = h.Name
		}
	}
	return names
}

func appendNew(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
