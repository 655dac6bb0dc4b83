package livetest

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
)

const (
	variablePrefix = "PROXMOX_LIVE_"
	// idsNeeded is the most that one scenario uses. Scenarios run one after another.
	idsNeeded = 4
)

var volumeIDPattern = regexp.MustCompile(`^[a-zA-Z][\w.-]+:(import|vztmpl)/[^/]+$`)

type settings struct {
	node, diskStorage, secondStorage, fileStorage string
	bridge, newBridge, directory                  string
	firstID, lastID                               int
	// image and template are local paths or volume ids.
	image, template, url               string
	kvm, runVMs, runCTs, withAgent, ha bool
	firewall, sdn, options             bool
}

// reader collects every problem, so that one run names them all.
type reader struct {
	known    map[string]bool
	problems []error
}

func readSettings() (settings, error) {
	r := &reader{known: map[string]bool{}}
	if r.text("CONFIRM") != "yes" {
		r.fail("CONFIRM", "must be yes, as these tests create and delete guests, files and accounts on the cluster")
	}
	s := settings{
		node:          r.required("NODE", "the node to test on"),
		diskStorage:   r.required("DISK_STORAGE", "a storage for guests' disks"),
		secondStorage: r.text("SECOND_STORAGE"),
		fileStorage:   cmp.Or(r.text("FILE_STORAGE"), "local"),
		bridge:        cmp.Or(r.text("BRIDGE"), "vmbr0"),
		newBridge:     r.text("NEW_BRIDGE"),
		image:         r.file("IMAGE"),
		template:      r.file("TEMPLATE"),
		url:           r.text("URL"),
		kvm:           r.flag("KVM", true),
		runVMs:        r.flag("RUN_VMS", true),
		runCTs:        r.flag("RUN_CONTAINERS", true),
		ha:            r.flag("HA", false),
		firewall:      r.flag("FIREWALL", false),
		sdn:           r.flag("SDN", false),
		options:       r.flag("OPTIONS", false),
		directory:     r.text("DIRECTORY"),
		withAgent:     r.flag("AGENT", false),
	}
	s.firstID, s.lastID = r.idRange("VMIDS")
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if suffix, ours := strings.CutPrefix(name, variablePrefix); ours && !r.known[suffix] {
			r.fail(suffix, "is not a setting")
		}
	}
	return s, errors.Join(r.problems...)
}

func (s settings) inRange(vmid int) bool { return s.firstID <= vmid && vmid <= s.lastID }

func (r *reader) fail(name, problem string) {
	r.problems = append(r.problems, fmt.Errorf("%s%s %s", variablePrefix, name, problem))
}

func (r *reader) text(name string) string {
	r.known[name] = true
	return strings.TrimSpace(os.Getenv(variablePrefix + name))
}

func (r *reader) required(name, what string) string {
	value := r.text(name)
	if value == "" {
		r.fail(name, "must name "+what)
	}
	return value
}

func (r *reader) flag(name string, otherwise bool) bool {
	switch strings.ToLower(r.text(name)) {
	case "":
		return otherwise
	case "yes", "true", "1":
		return true
	case "no", "false", "0":
		return false
	}
	r.fail(name, "must be yes or no")
	return otherwise
}

func (r *reader) file(name string) string {
	value := r.text(name)
	if value != "" && !volumeIDPattern.MatchString(value) {
		if info, err := os.Stat(value); err != nil || info.IsDir() {
			r.fail(name, fmt.Sprintf("must be a file on this machine or a volume id, and %q is neither", value))
		}
	}
	return value
}

func (r *reader) idRange(name string) (first, last int) {
	from, to, _ := strings.Cut(r.text(name), "-")
	first, firstErr := strconv.Atoi(from)
	last, lastErr := strconv.Atoi(to)
	if firstErr != nil || lastErr != nil || first < 100 || last > 999_999_999 || last-first+1 < idsNeeded {
		r.fail(name, fmt.Sprintf("must be a range of at least %d unused VMIDs, such as 9900-9909", idsNeeded))
	}
	return first, last
}
