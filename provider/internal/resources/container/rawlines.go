package container

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// Raw lxc.* lines cannot be set through the API or pct: only editing the config file sets them.

const idMapKey = "lxc.idmap"

var rawLinePattern = regexp.MustCompile(`^\s*(lxc\.[a-z0-9_.-]+)\s*[:=]\s*([^\r\n\x00]*?)\s*$`)

// canonicalLine is "" for a line that is not a raw line.
func canonicalLine(line string) string {
	match := rawLinePattern.FindStringSubmatch(line)
	switch {
	case match == nil:
		return ""
	case match[1] == idMapKey:
		match[2] = strings.Join(strings.Fields(match[2]), " ")
	}
	return strings.TrimSpace(match[1] + ": " + match[2])
}

func idMapLine(entry any) string {
	m, _ := entry.(lifecycle.Tree)
	return fmt.Sprintf("%s: %s %.0f %.0f %.0f", idMapKey, strings.TrimSuffix(m.Text("type"), "id"), m["containerId"], m["hostId"], m["count"])
}

func rawLines(inputs lifecycle.Tree) []string {
	var lines []string
	idMaps, _ := inputs["idMaps"].([]any)
	for _, entry := range idMaps {
		lines = append(lines, idMapLine(entry))
	}
	for _, line := range inputs.Texts("lxcConfig") {
		lines = append(lines, canonicalLine(line))
	}
	return lines
}

func validateRawLines(v *lifecycle.Validation) {
	for _, line := range v.Inputs.Texts("lxcConfig") {
		if canonicalLine(line) == "" {
			v.Fail("lxcConfig", `%q is not a raw line; write one line such as "lxc.cgroup2.devices.allow: c 10:200 rwm"`, line)
		} else if strings.HasPrefix(canonicalLine(line), "lxc.environment.runtime:") {
			v.Fail("lxcConfig", "Proxmox keeps lxc.environment.runtime as a setting of its own; declare the variable under environment")
		}
	}
	idMaps, _ := v.Inputs["idMaps"].([]any)
	for i, entry := range idMaps {
		m, _ := entry.(lifecycle.Tree)
		for field, least := range map[string]float64{"containerId": 0, "hostId": 0, "count": 1} {
			if number, known := m[field].(float64); known && number < least {
				v.Fail(fmt.Sprintf("idMaps[%d].%s", i, field), "%v is too small; the least is %v", number, least)
			}
		}
	}
}

// removalStep is the pending step for removing a line. It holds the line's hash, as pending steps are stored in clear.
func removalStep(line string) string {
	return fmt.Sprintf("remove line %.8x", sha256.Sum256([]byte(line)))
}

func managedLines(r *lifecycle.Request, inputs lifecycle.Tree) []string {
	managed := lifecycle.Tree{}
	for _, input := range []string{"idMaps", "lxcConfig"} {
		if !r.Ignores(input) {
			managed.Set(lifecycle.Path{input}, inputs[input])
		}
	}
	return rawLines(managed)
}

// rawEdit is what the declaration asks of the raw lines.
type rawEdit struct {
	request *lifecycle.Request
	wanted  []string
}

func (e rawEdit) owns(line string) bool {
	return line != "" && (slices.Contains(e.wanted, line) || e.request.IsPending(removalStep(line)))
}

// isDone minds the order of lines only within an input that has changed.
func (e rawEdit) isDone(live []string) bool {
	r := e.request
	if slices.ContainsFunc(live, func(line string) bool { return e.owns(line) && !slices.Contains(e.wanted, line) }) {
		return false
	}
	for _, input := range []string{"idMaps", "lxcConfig"} {
		wanted := managedLines(r, lifecycle.Tree{input: r.Inputs[input]})
		present := slices.DeleteFunc(slices.Clone(live), func(line string) bool { return !slices.Contains(wanted, line) })
		missing := slices.ContainsFunc(wanted, func(line string) bool { return !slices.Contains(live, line) })
		if missing || r.Changed(input) && !slices.Equal(wanted, present) {
			return false
		}
	}
	return true
}

// planRawLines returns nil if the container has the lines that it should.
func planRawLines(ctx context.Context, j *guest.Job) (*rawEdit, error) {
	r := j.Request
	edit := &rawEdit{request: r, wanted: managedLines(r, r.Inputs)}
	if len(edit.wanted) == 0 && !r.Before.Has("idMaps") && !r.Before.Has("lxcConfig") {
		return nil, nil
	}
	var live []string
	var err error
	if j.Live != nil {
		live, err = liveLines(ctx, j)
	}
	if err != nil || edit.isDone(live) {
		return nil, err
	}
	if !j.Cluster.HasSSH() {
		return nil, errNeedsSSH
	}
	return edit, nil
}

func checkRawLines(ctx context.Context, j *guest.Job) error {
	r := j.Request
	if !r.Imported {
		wanted := managedLines(r, r.Inputs)
		for _, line := range managedLines(r, r.Recorded) {
			if !slices.Contains(wanted, line) {
				r.AddPending(removalStep(line))
			}
		}
	}
	changes := !r.Inputs.Known("idMaps") || !r.Inputs.Known("lxcConfig")
	if changes && !j.Cluster.HasSSH() {
		return errNeedsSSH
	}
	edit, err := planRawLines(ctx, j)
	if (changes || edit != nil) && j.Running {
		j.NoteRestart(ctx, "idMaps, lxcConfig")
		r.MarkUnknown("pendingChanges")
	}
	return err
}

var errNeedsSSH = errors.New("idMaps, lxcConfig: Proxmox's API cannot set raw lxc lines, " +
	"so the provider edits the config file on the node; " +
	"configure the provider's ssh, or log in as root@pam with its password")

// liveLines takes a request of its own: the pending list leaves them out.
func liveLines(ctx context.Context, j *guest.Job) ([]string, error) {
	var config struct{ LXC [][]pve.String }
	err := j.API.Get(ctx, j.Path("config"), nil, &config)
	var lines []string
	for _, pair := range config.LXC {
		if len(pair) == 2 {
			lines = append(lines, canonicalLine(pve.FromBytes(string(pair[0]+": "+pair[1]))))
		}
	}
	return lines, err
}

func convergeRawLines(ctx context.Context, j *guest.Job) error {
	edit, err := planRawLines(ctx, j)
	if edit == nil {
		return err
	}
	if j.Running {
		j.Request.AddPending(guest.PendingRestart)
	}
	earlier, err := liveLines(ctx, j)
	if err != nil {
		return err
	}
	if err := editConfigFile(ctx, j, func(file string) string { return replaceLines(file, edit.owns, edit.wanted) }); err != nil {
		return err
	}
	earlier = slices.DeleteFunc(earlier, func(line string) bool { return !edit.owns(line) })
	j.OnUndo(func(ctx context.Context) error {
		return editConfigFile(ctx, j, func(file string) string { return replaceLines(file, edit.owns, earlier) })
	})
	if err := errors.Join(rejectUnreadLines(ctx, j, edit.wanted), j.ReadConfig(ctx)); err != nil {
		return err
	}
	if j.Running && !j.AllowsRestart() {
		j.Pending = append(j.Pending, "lxc")
		j.Written["lxc"] = true
	}
	return nil
}

// rejectUnreadLines removes the lines that Proxmox ignores, which would otherwise show as drift for ever.
func rejectUnreadLines(ctx context.Context, j *guest.Job, written []string) error {
	live, err := liveLines(ctx, j)
	unread := slices.DeleteFunc(slices.Clone(written), func(line string) bool { return slices.Contains(live, line) })
	if err != nil || len(unread) == 0 {
		return err
	}
	var keys []string
	for _, line := range unread {
		key, _, _ := strings.Cut(line, ":")
		keys = append(keys, key)
	}
	return errors.Join(
		fmt.Errorf("lxcConfig: Proxmox does not accept %s in a container's config; check the spelling", strings.Join(keys, ", ")),
		editConfigFile(ctx, j, func(file string) string {
			return replaceLines(file, func(line string) bool { return slices.Contains(unread, line) }, nil)
		}))
}

// replaceLines edits the file's main section, which ends where pending changes or snapshots begin.
func replaceLines(file string, owned func(string) bool, wanted []string) string {
	lines := strings.Split(strings.TrimRight(file, "\n"), "\n")
	end := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "[") })
	if end < 0 {
		end = len(lines)
	}
	main := slices.DeleteFunc(slices.Clone(lines[:end]), func(line string) bool { return line == "" || owned(canonicalLine(line)) })
	main = append(main, wanted...)
	if end < len(lines) {
		main = append(main, "")
	}
	return strings.Join(append(main, lines[end:]...), "\n") + "\n"
}

func observeRawLines(ctx context.Context, j *guest.Job, seen lifecycle.Tree) error {
	if !j.Request.Imported && len(rawLines(seen)) == 0 {
		return nil
	}
	live, err := liveLines(ctx, j)
	if err != nil {
		return err
	}
	if j.Request.Imported {
		importRawLines(live, seen)
		return nil
	}
	lineOf := map[string]func(any) string{"idMaps": idMapLine, "lxcConfig": func(line any) string { return canonicalLine(fmt.Sprint(line)) }}
	for input, line := range lineOf {
		if declared, ok := seen[input].([]any); ok {
			seen[input] = slices.DeleteFunc(slices.Clone(declared), func(entry any) bool { return !slices.Contains(live, line(entry)) })
		}
	}
	return nil
}

func importRawLines(live []string, seen lifecycle.Tree) {
	for _, line := range live {
		var letter string
		var inside, outside, count float64
		input, entry := "lxcConfig", any(line)
		_, err := fmt.Sscanf(line, idMapKey+": %s %f %f %f", &letter, &inside, &outside, &count)
		if err == nil && (letter == "u" || letter == "g") {
			input, entry = "idMaps", lifecycle.Tree{"type": letter + "id", "containerId": inside, "hostId": outside, "count": count}
		}
		list, _ := seen[input].([]any)
		seen[input] = append(list, entry)
	}
}
