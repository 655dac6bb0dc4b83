package sequences_test

import (
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strconv"

	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

// stop is a message with which `up` may fail. follow checks that it is true, and does what it says.
type stop struct {
	name    string
	pattern *regexp.Regexp
	follow  func(s *sequence, failed *entry, match []string)
}

var stops = []stop{
	{"guest exists", regexp.MustCompile(`another guest has the id (\d+).*pulumi import`),
		func(s *sequence, failed *entry, match []string) {
			require.True(s.t, s.hasGuest(match[1]), "no guest has that id")
			s.aliasOrImport(failed.of, match[1])
		}},
	{"group exists", regexp.MustCompile(`already exists.*pulumi import \S+ <name> '(.+?)'`),
		func(s *sequence, failed *entry, match []string) {
			require.True(s.t, s.hasGroup(), "there is no such group")
			s.aliasOrImport(failed.of, match[1])
		}},
	{"volume or file exists", regexp.MustCompile(`already exists.*import it with the id "(.+?)"`),
		func(s *sequence, failed *entry, match []string) {
			require.Contains(s.t, s.lab.Volumes(), match[1])
			s.aliasOrImport(failed.of, match[1])
		}},
	{"volume attached", regexp.MustCompile(`(\S+) is attached to guest (\d+) as (\w+),.*detach it there`),
		func(s *sequence, _ *entry, match []string) {
			holder := s.guest(match[2])
			require.Contains(s.t, holder.Config()[match[3]], match[1])
			holder.Set(pvesim.Params{"delete": match[3]})
		}},
	{"not rebuilt", regexp.MustCompile(`(\d+) was neither rebuilt nor destroyed.*with --refresh`),
		func(s *sequence, _ *entry, match []string) {
			require.True(s.t, s.hasGuest(match[1]), "the guest was destroyed")
			s.refreshNext = true
		}},
	{"volume missing", regexp.MustCompile(`volume '(\S+)' does not exist`),
		func(s *sequence, _ *entry, match []string) {
			require.NotContains(s.t, s.lab.Volumes(), "pve1/"+match[1])
			require.True(s.t, s.stale, "nobody has deleted anything")
			s.refreshNext = true
		}},
	{"gone", regexp.MustCompile("(?s)(no longer exists|is gone).*`pulumi (up --)?refresh`"),
		func(s *sequence, _ *entry, _ []string) {
			require.True(s.t, s.stale, "nobody has deleted anything")
			s.refreshNext = true
		}},
}

func (s *sequence) followAdvice(err error) {
	var failure stepError
	require.True(s.t, errors.As(err, &failure), "%v", err)
	for _, known := range stops {
		if match := known.pattern.FindStringSubmatch(err.Error()); match != nil {
			s.count("stop: " + known.name)
			s.advice = err.Error()
			known.follow(s, failure.entry, match)
			return
		}
	}
	require.Fail(s.t, "up stops with no advice that can be followed", "%v", err)
}

var advisesAliases = regexp.MustCompile(`\baliases\b`)

// aliasOrImport takes the advice for a renamed resource if there is any and it applies, and otherwise imports.
func (s *sequence) aliasOrImport(d *declaration, id string) {
	at := slices.IndexFunc(s.state, func(e *entry) bool { return e.of == d && e.ID == id && !e.replaced })
	if at >= 0 && advisesAliases.MatchString(s.advice) {
		s.t.Logf("give %s the alias %s", d.name, s.state[at].name)
		d.aliases = append(d.aliases, s.state[at].name)
		return
	}
	s.t.Logf("import %s as %s", id, d.name)
	s.lab.AwaitTasks()
	imported := s.newEntry(d)
	imported.Import(id)
	s.state = append(s.state, imported)
	delete(s.pendingCreates, d.name)
	if d.typeName == volumeType || at >= 0 {
		imported.data = dataOf(s.lab, imported)
	}
}

func (s *sequence) hasGroup() bool { return s.lab.Call(http.MethodGet, groupPath, nil, nil) == nil }

func (s *sequence) hasGuest(id string) bool {
	vmid, _ := strconv.Atoi(id)
	return s.lab.Guests()[vmid] != ""
}

// guest returns whichever guest has the id, to be read and changed by hand.
func (s *sequence) guest(id string) providertest.Guest {
	for _, row := range s.lab.List(s.t, "/cluster/resources", pvesim.Params{"type": "vm"}) {
		if row["vmid"] != id {
			continue
		}
		found := s.lab.VM("")
		if row["type"] == "lxc" {
			found = s.lab.Container("")
		}
		found.ID = id
		return found
	}
	require.Fail(s.t, "no guest has the id "+id)
	return providertest.Guest{}
}
