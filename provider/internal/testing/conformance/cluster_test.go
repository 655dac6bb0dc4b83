package conformance_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/internal/example"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

// request is a GET whose answer is part of a snapshot.
type request struct {
	path   string
	params pvesim.Params
}

var (
	// transientPath matches what reports on activity or on the login, and holds no configuration.
	transientPath = regexp.MustCompile(`/(tasks|status|agent|interfaces|permissions|nextid|version|query-url-metadata)(/|$)|` +
		`/pending$|^/nodes$|^/nodes/\w+/sdn/|^/cluster/resources$`)
	// transientKeys are times, counters and checksums, which differ between two clusters that are configured alike.
	transientKeys = []string{"digest", "meta", "ctime", "snaptime", "used", "order", "priority", "time", "localtime"}
	onlyGuestID   = regexp.MustCompile(`^<!-- Pulumi id[^>]*>\s*$`)
	// random matches MAC addresses and UUIDs.
	random = regexp.MustCompile(`(?i)\b([0-9a-f]{2}:){5}[0-9a-f]{2}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
)

// findWatched runs the example once to learn where on the cluster it has an effect: at the paths that
// the example names, and at those that the provider reads or writes.
func (l *lab) findWatched() []request {
	l.subject.Up(l.program)
	l.subject.Refresh()
	l.subject.Destroy()
	watched := map[string]request{l.Path: {path: l.Path}}
	for _, change := range l.Changes {
		path := cmp.Or(change.Path, l.Path)
		watched[path] = request{path: path}
	}
	for _, logged := range l.Requests() {
		r := request{logged.Path, pvesim.Params{}}
		if logged.Method == http.MethodGet {
			for name := range logged.Params {
				r.params[name] = logged.Params.Get(name)
			}
		}
		if !transientPath.MatchString(r.path) {
			watched[r.String()] = r
		}
	}
	return slices.Collect(maps.Values(watched))
}

func (r request) String() string {
	if len(r.params) == 0 {
		return r.path
	}
	return fmt.Sprint(r.path, " ", r.params)
}

// read asks the simulator itself, as root. It returns nil for what does not exist.
// A file in a storage's listing gains the keys sha256 and text.
func (l *lab) read(r request) any {
	l.AwaitTasks()
	if path, query, found := strings.Cut(r.path, "?"); found {
		name, value, _ := strings.Cut(query, "=")
		r = request{path, pvesim.Params{name: value}}
	}
	var raw json.RawMessage
	if l.Call(http.MethodGet, r.path, r.params, &raw) != nil || raw == nil {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	var answer any
	require.NoError(l.T, decoder.Decode(&answer))
	if rows, isList := answer.([]any); isList && strings.HasSuffix(r.path, "/content") {
		for _, row := range rows {
			volume := row.(props)
			if file, isFile := l.StoredFile(strings.Split(r.path, "/")[2], volume["volid"].(string)); isFile {
				volume["sha256"], volume["text"] = file.SHA256, string(file.Content)
			}
		}
	}
	return answer
}

// snapshot is the watched configuration, a sorted line for each key of an object and each row of a list.
type snapshot []string

func (l *lab) snapshot() snapshot {
	var lines snapshot
	for _, r := range l.watched {
		switch answer := withoutTransient(l.read(r)).(type) {
		case props:
			lines = append(lines, r.String()+" exists")
			for key, value := range answer {
				lines = append(lines, fmt.Sprintf("%s %s=%v", r, key, value))
			}
		case []any:
			for _, row := range answer {
				lines = append(lines, fmt.Sprintf("%s has %v", r, row))
			}
		}
	}
	slices.Sort(lines)
	return lines
}

func withoutTransient(value any) any {
	switch value := value.(type) {
	case props:
		for key, item := range value {
			if isTransient(value, key) {
				delete(value, key)
			} else {
				value[key] = withoutTransient(item)
			}
		}
		// Proxmox lists a storage's content types in any order.
		if types, isText := value["content"].(string); isText {
			value["content"] = slices.Sorted(strings.SplitSeq(types, ","))
		}
	case []any:
		for i, item := range value {
			value[i] = withoutTransient(item)
		}
	}
	return value
}

func isTransient(object props, key string) bool {
	switch {
	case object["status"] != nil && object["contact"] == nil && object["handle"] == nil:
		// A row of statistics, of which only the subject and its state count.
		return !slices.Contains([]string{"id", "vmid", "storage", "status"}, key)
	case object["type"] == "eth":
		// A NIC that has been a port stays up, and starts at boot for good.
		return key == "active" || key == "autostart"
	case object["issuer"] == "/CN=Simulated CA":
		// Each order gives another certificate.
		return key != "san" && key != "issuer"
	case key == "description":
		// A container that is created without a NIC gets an id in its notes, and one that loses its NICs does not.
		return onlyGuestID.MatchString(fmt.Sprint(object[key]))
	}
	return slices.Contains(transientKeys, key)
}

// anonymous hides the random values, so that two objects made from one program compare equal.
func (s snapshot) anonymous() snapshot {
	lines := make(snapshot, len(s))
	for i, line := range s {
		lines[i] = random.ReplaceAllString(line, "*")
	}
	return lines
}

func (s snapshot) without(other snapshot) []string {
	return slices.DeleteFunc(slices.Clone(s), func(line string) bool { return slices.Contains(other, line) })
}

func (l *lab) requireEqual(want, got snapshot, when string) {
	l.T.Helper()
	if lost, gained := want.without(got), got.without(want); len(lost)+len(gained) > 0 {
		l.T.Fatalf("%s, the cluster lacks:\n  %s\nand has in excess:\n  %s", when, strings.Join(lost, "\n  "), strings.Join(gained, "\n  "))
	}
}

// requireCluster fails unless the cluster is as in an earlier snapshot.
func (l *lab) requireCluster(want snapshot, when string) {
	l.T.Helper()
	l.requireEqual(want, l.snapshot(), when)
}

// requireAlike is requireCluster where something may have been made anew.
func (l *lab) requireAlike(want snapshot, when string) {
	l.T.Helper()
	l.requireEqual(want.anonymous(), l.snapshot().anonymous(), when)
}

// requireStored fails unless the answer at a path has what the example says that Proxmox stores.
func (l *lab) requireStored(path string, want any) {
	l.T.Helper()
	got := l.read(request{path: path})
	require.True(l.T, got != nil && contains(got, want), "%s should have %v, but has %v", path, want, got)
}

func (l *lab) requireChanged(change example.Change) {
	l.T.Helper()
	l.requireStored(cmp.Or(change.Path, l.Path), change.Stored)
}

// contains reports whether got has all of want: its keys, its items, or the parts of its text between commas.
// A null stands for a missing key, and an empty list for an empty one.
func contains(got, want any) bool {
	if items, isList := want.([]any); isList {
		if rows, _ := got.([]any); len(items) == 0 {
			return len(rows) == 0
		}
		return !slices.ContainsFunc(items, func(item any) bool { return !contains(got, item) })
	}
	if want == nil || got == nil {
		return want == got
	}
	if rows, isList := got.([]any); isList {
		return slices.ContainsFunc(rows, func(row any) bool { return contains(row, want) })
	}
	if keys, isObject := want.(props); isObject {
		object, _ := got.(props)
		for key, value := range keys {
			if !contains(object[key], value) {
				return false
			}
		}
		return true
	}
	// Proxmox ends some texts with a line break.
	parts := strings.Split(strings.TrimSuffix(fmt.Sprint(got), "\n"), ",")
	return !slices.ContainsFunc(strings.Split(fmt.Sprint(want), ","), func(part string) bool { return !slices.Contains(parts, part) })
}
