package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// The names that Proxmox gives a backup: a file's, and a backup server's.
var archiveOwner = regexp.MustCompile(`:backup/(?:vzdump-\w+-(\d+)-|(?:vm|ct)/(\d+)/)`)

// originalOf is the VMID that a backup was made of, or 0.
func originalOf(archive string) int {
	match := archiveOwner.FindStringSubmatch(archive)
	if match == nil {
		return 0
	}
	vmid, _ := strconv.Atoi(match[1] + match[2])
	return vmid
}

// locateArchive returns a node that can read the backup: home, unless that is "".
func (j *Job) locateArchive(ctx context.Context, archive, home string) (string, error) {
	nodes, err := j.API.Nodes(ctx)
	if err != nil {
		return "", err
	}
	storage := j.Storage(ctx, storageOf(archive))
	if storage.ID == "" {
		return "", fmt.Errorf("restore.volumeId: storage %q does not exist, or %s may not see it", storageOf(archive), j.API.Identity())
	}
	var candidates []string
	for _, node := range nodes {
		if node.Online && storage.On(node.Name) && node.Name != home {
			candidates = append(candidates, node.Name)
		}
	}
	if home != "" && storage.On(home) {
		candidates = slices.Insert(candidates, 0, home)
	}
	var others []string
	for _, node := range candidates {
		backups, err := ListBackups(ctx, j.API, node, storage.ID, originalOf(archive))
		if err != nil {
			return "", err
		}
		found := slices.ContainsFunc(backups, func(b Backup) bool { return string(b.VolID) == archive })
		if found && home != "" && node != home {
			return "", fmt.Errorf("node: %s cannot read %s, which is on node %s; restore it there and change node afterwards", home, archive, node)
		}
		if found {
			return node, nil
		}
		if len(backups) > 0 {
			others = append(others, fmt.Sprintf("%s on node %s", backups[0].VolID, node))
		}
		if storage.Shared {
			break
		}
	}
	return "", fmt.Errorf("restore.volumeId: %w: %s is on no node that is up, or %s lacks VM.Backup on the guest that it was made of. "+
		"The newest that it sees: %s", errNoArchive, archive, j.API.Identity(), cmp.Or(strings.Join(others, ", "), "none"))
}

var errNoArchive = errors.New("nothing to restore")

// readArchive returns the config that a backup holds, without the marks of the guest that it was made of.
func (j *Job) readArchive(ctx context.Context, node, archive string) (Config, error) {
	var text pve.String
	if err := j.API.Get(ctx, pve.Path("nodes", node, "vzdump", "extractconfig"), pve.Params{"volume": archive}, &text); err != nil {
		return nil, fmt.Errorf("reading the config in %s: %w", archive, err)
	}
	config := parseConfigFile(string(text))
	config["description"], _ = cutMarks(config["description"])
	switch isContainer := config["rootfs"] != ""; {
	case isContainer && !j.Container:
		return nil, fmt.Errorf("restore.volumeId: %s is the backup of a container; restore it as a Container", archive)
	case !isContainer && j.Container:
		return nil, fmt.Errorf("restore.volumeId: %s is the backup of a VM; restore it as a VirtualMachine", archive)
	}
	return config, nil
}

// parseConfigFile reads the main section of a guest's config file, where the notes are percent-encoded comments.
func parseConfigFile(text string) Config {
	config := Config{}
	var notes []string
	for line := range strings.SplitSeq(text, "\n") {
		key, value, isSetting := strings.Cut(line, ":")
		switch {
		case strings.HasPrefix(line, "#qmdump#"), strings.HasPrefix(line, "#vzdump#"), strings.HasPrefix(line, "lxc."):
		case strings.HasPrefix(line, "#"):
			decoded, _ := url.PathUnescape(line[1:])
			notes = append(notes, cmp.Or(decoded, line[1:]))
		case isSetting && !strings.HasPrefix(line, "["):
			config[key] = strings.TrimSpace(value)
		}
		if strings.HasPrefix(line, "[") {
			break
		}
	}
	config["description"] = strings.ToValidUTF8(strings.Join(notes, "\n"), "")
	return config
}
