package nodefs

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

var (
	configFile = regexp.MustCompile(`^/etc/pve/nodes/([^/]+)/(lxc|qemu-server)/([1-9]\d{2,8})\.conf$`)
	rawLine    = regexp.MustCompile(`^(lxc\.[a-z0-9_\-.]+)(?::|\s*=)\s*(.*?)\s*$`)
	// rawKey goes by a key's first part; the server knows whole keys.
	rawKey = regexp.MustCompile(`^lxc\.(apparmor|arch|autodev|cap|cgroup2?|console|devtty|environment|group|hook|idmap|include|init|` +
		`kmsg|limit|log|mount|net|prlimit|pty|rootfs\.mount|seccomp|selinux|signal|start|sysctl|tty|uts)(\.|$)`)
	keyLine = regexp.MustCompile(`^([a-z][a-z0-9_\-]*):\s*(.+?)\s*$`)
	escaped = regexp.MustCompile(`%[0-9A-Fa-f]{2}`)

	folders        = map[string]string{core.LXC: "lxc", core.QEMU: "qemu-server"}
	pendingHeaders = map[string]string{core.LXC: "[pve:pending]", core.QEMU: "[PENDING]"}
)

func configPath(g *core.Guest) string {
	return fmt.Sprintf("%s/nodes/%s/%s/%d.conf", clusterRoot, g.Node, folders[g.Kind], g.VMID)
}

func (t Tree) guestAt(file string) *core.Guest {
	if match := configFile.FindStringSubmatch(file); match != nil {
		vmid, _ := strconv.Atoi(match[3])
		if g := t.Cluster.Guests[vmid]; g != nil && configPath(g) == file {
			return g
		}
	}
	return nil
}

// moveConfig hands a guest to another node if the new path says so, as an administrator does after a node has died.
func (t Tree) moveConfig(g *core.Guest, to string) bool {
	match := configFile.FindStringSubmatch(to)
	if match == nil || match[2] != folders[g.Kind] || match[3] != g.ID() {
		return false
	}
	t.Cluster.MoveGuest(g, match[1])
	return true
}

func (t Tree) putConfig(file, text string) error {
	g := t.guestAt(file)
	if g == nil {
		match := configFile.FindStringSubmatch(file)
		vmid, _ := strconv.Atoi(match[3])
		var err error
		if g, err = t.Cluster.AddGuest(strings.TrimSuffix(match[2], "-server"), vmid, match[1]); err != nil {
			return ErrExist
		}
	}
	parseConfig(g, text)
	return nil
}

func formatConfig(g *core.Guest) []byte {
	text := FormatCurrent(g)
	for _, snapshot := range g.Snapshots {
		text = fmt.Appendf(text, "\n[%s]\n%s", snapshot.Name, FormatCurrent(&core.Guest{Config: snapshot.Config, RawLines: snapshot.RawLines}))
	}
	return text
}

// FormatCurrent writes a guest's configuration file, without its snapshots.
func FormatCurrent(g *core.Guest) []byte {
	var text []byte
	for line := range strings.Lines(g.Config["description"]) {
		text = append(text, '#')
		for _, c := range []byte(strings.TrimSuffix(line, "\n")) {
			if c < ' ' || c > '~' || c == ':' || c == '%' {
				text = fmt.Appendf(text, "%%%02X", c)
			} else {
				text = append(text, c)
			}
		}
		text = append(text, '\n')
	}
	text = appendKeys(text, g.Config)
	for _, line := range g.RawLines {
		text = fmt.Appendf(text, "%s: %s\n", line[0], line[1])
	}
	if len(g.Pending)+len(g.PendingDelete) == 0 {
		return text
	}
	var removals []string
	for _, key := range slices.Sorted(maps.Keys(g.PendingDelete)) {
		if g.PendingDelete[key] {
			key = "!" + key
		}
		removals = append(removals, key)
	}
	pending := params.Values{"delete": strings.Join(removals, ",")}
	maps.Copy(pending, g.Pending)
	return appendKeys(fmt.Appendf(text, "\n%s\n", pendingHeaders[g.Kind]), pending)
}

func appendKeys(text []byte, values params.Values) []byte {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if key != "description" && values[key] != "" {
			text = fmt.Appendf(text, "%s: %s\n", key, values[key])
		}
	}
	return text
}

// parseConfig replaces the guest's configuration. Like the server, it passes over lines that it cannot read,
// and a raw line counts only above the first section. Snapshots stay as they are.
func parseConfig(g *core.Guest, text string) {
	g.Config, g.Pending, g.PendingDelete, g.RawLines = params.Values{}, params.Values{}, map[string]bool{}, nil
	section, description, isMain := g.Config, "", true
	for _, line := range strings.Split(text, "\n") {
		raw, pair := rawLine.FindStringSubmatch(line), keyLine.FindStringSubmatch(line)
		switch {
		case strings.EqualFold(strings.TrimSpace(line), pendingHeaders[g.Kind]):
			section, isMain = g.Pending, false
		case strings.HasPrefix(line, "["):
			section, isMain = params.Values{}, false
		case strings.HasPrefix(line, "#") && isMain:
			description += escaped.ReplaceAllStringFunc(line[1:], unescape) + "\n"
		case raw != nil && isMain && g.Kind == core.LXC:
			if rawKey.MatchString(raw[1]) {
				g.RawLines = append(g.RawLines, [2]string{raw[1], raw[2]})
			}
		case pair != nil:
			section[pair[1]] = pair[2]
		}
	}
	if g.Kind == core.QEMU {
		description = strings.TrimRight(description, " \t\r\n")
	}
	if description != "" {
		g.Config["description"] = description
	}
	for _, key := range params.SplitList(g.Pending.Take("delete")) {
		key, forced := strings.CutPrefix(key, "!")
		g.PendingDelete[key] = forced
	}
}

func unescape(sequence string) string {
	text, _ := url.PathUnescape(sequence)
	return cmp.Or(text, sequence)
}
