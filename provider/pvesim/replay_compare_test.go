package pvesim

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

var (
	// identifier matches values that differ between runs, but must be used consistently within one.
	identifier = regexp.MustCompile(`UPID:[^:\s]+(?::[0-9A-F]{8,9}){3}|(?i:\b[0-9a-f]{2}(?::[0-9a-f]{2}){5}\b)|` +
		`[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b[0-9a-f]{32,128}\b|\d{4}_\d\d_\d\d-\d\d_\d\d_\d\d`)
	// noise matches values that differ between runs and mean nothing later.
	noise = regexp.MustCompile(`ctime=\d+|fe80::[0-9a-f:]+|creation-qemu=[\d.]+|\$5\$[^\s"]+|\.tmp(?:_dwnl|_dcom)?\.\d+|pveupload-\w+|` +
		`[A-Z][a-z]{2} [A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d \d{4}|` +
		`(?m:^(?:---|\+\+\+) .*$)|files failed - \d+`)
	// sourceLine is where Perl says that it died.
	sourceLine = regexp.MustCompile(` at /usr/share/perl5/\S+ line \d+\.`)
	// varyingKey matches times, process ids, usage figures and secrets.
	varyingKey = regexp.MustCompile(`^(?:pid|pstart|starttime|endtime|ctime|snaptime|timestamp|time|localtime|uptime|` +
		`cpu|mem|memhost|swap|disk|` +
		`netin|netout|diskread|diskwrite|pressure.*|used|used_fraction|avail|statistics|ssl_fingerprint|ticket|CSRFPreventionToken|repoid)$`)
	unorderedList = regexp.MustCompile(`\.(?:content|privs|groups|users|resources)$`)
	unusedKey     = regexp.MustCompile(`^unused\d+$`)
)

// varyingValues pairs the recording's identifiers with the simulator's.
type varyingValues struct{ actual map[string]string }

func newVaryingValues() *varyingValues { return &varyingValues{actual: map[string]string{}} }

// substitute puts in the simulator's identifiers. One that no answer has shown is the client's own choice.
func (v *varyingValues) substitute(text string) string {
	return identifier.ReplaceAllStringFunc(text, func(recorded string) string {
		if _, known := v.actual[recorded]; !known {
			v.actual[recorded] = recorded
		}
		return v.actual[recorded]
	})
}

// compare lists the differences that a client could rely on. Null counts as absent, and a number as its text.
func (v *varyingValues) compare(at string, want, got any) []string {
	wantObject, isObject := want.(map[string]any)
	if gotObject, ok := got.(map[string]any); ok && isObject {
		return v.compareObjects(at, sortUnused(wantObject), sortUnused(gotObject))
	}
	wantList, isList := want.([]any)
	if gotList, ok := got.([]any); ok && isList {
		return v.compareLists(at, wantList, gotList)
	}
	if (want == nil) != (got == nil) || isObject || isList || !v.sameText(scalar(at, want), scalar(at, got)) {
		return []string{difference(at, want, got)}
	}
	return nil
}

func (v *varyingValues) compareObjects(at string, want, got map[string]any) (differences []string) {
	keys := map[string]any{}
	maps.Copy(keys, want)
	maps.Copy(keys, got)
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if !varies(key, want, got) {
			differences = append(differences, v.compare(at+"."+key, want[key], got[key])...)
		}
	}
	return differences
}

func varies(key string, want, got map[string]any) bool {
	// A guest's configuration has keys named like usage figures.
	if (key == "cpu" || key == "swap") && (want["digest"] != nil || got["digest"] != nil) {
		return false
	}
	// Each host makes its own certificates, and an uploaded one is a stand-in with another key.
	if file := want["filename"]; want["pem"] != nil && key != "filename" {
		return file != "pveproxy-ssl.pem" || key == "pem" || key == "fingerprint"
	}
	hardware := want["type"] == "node" || want["type"] == "storage" || want["storage"] != nil
	return varyingKey.MatchString(key) || want[key] == "<redacted>" ||
		(hardware && (key == "maxmem" || key == "maxdisk" || key == "total"))
}

// compareLists ignores order: each recorded item is paired with the closest one left.
func (v *varyingValues) compareLists(at string, want, got []any) (differences []string) {
	left := slices.Clone(got)
	var unmatched []any
	for _, item := range want {
		if i := slices.IndexFunc(left, func(other any) bool { return v.distance(item, other) == 0 }); i >= 0 {
			v.compare(at, item, left[i])
			left = slices.Delete(left, i, i+1)
		} else {
			unmatched = append(unmatched, item)
		}
	}
	for _, item := range unmatched {
		if len(left) == 0 {
			differences = append(differences, difference(at+label(item), item, nil))
			continue
		}
		closest := 0
		for i := range left {
			if v.distance(item, left[i]) < v.distance(item, left[closest]) {
				closest = i
			}
		}
		differences = append(differences, v.compare(at+label(item), item, left[closest])...)
		left = slices.Delete(left, closest, closest+1)
	}
	for _, item := range left {
		differences = append(differences, difference(at+label(item), nil, item))
	}
	return differences
}

func (v *varyingValues) distance(want, got any) int {
	trial := &varyingValues{actual: maps.Clone(v.actual)}
	return len(trial.compare("", want, got))
}

func label(item any) string {
	object, _ := item.(map[string]any)
	for _, key := range []string{"id", "volid", "key", "iface", "roleid", "storage", "vmid", "name"} {
		if object[key] != nil {
			return fmt.Sprintf("[%v]", object[key])
		}
	}
	return "[]"
}

func (v *varyingValues) sameText(want, got string) bool {
	if identifier.ReplaceAllString(want, "#") != identifier.ReplaceAllString(got, "#") {
		return false
	}
	actual := identifier.FindAllString(got, -1)
	for i, recorded := range identifier.FindAllString(want, -1) {
		if earlier, known := v.actual[recorded]; known {
			if earlier != actual[i] {
				return false
			}
			continue
		}
		// A MAC, UUID, task or backup that is new in the recording must be new here too.
		if strings.ContainsAny(recorded, ":-") && recorded != actual[i] && slices.Contains(slices.Collect(maps.Values(v.actual)), actual[i]) {
			return false
		}
		v.actual[recorded] = actual[i]
	}
	return true
}

func scalar(at string, value any) string {
	if n, isNumber := value.(float64); isNumber {
		return strconv.FormatFloat(n, 'f', -1, 64)
	}
	text := noise.ReplaceAllString(sourceLine.ReplaceAllString(fmt.Sprint(value), ""), "~")
	if unorderedList.MatchString(at) {
		return strings.Join(slices.Sorted(strings.SplitSeq(text, ",")), ",")
	}
	return strings.TrimRight(text, "\n") + trailingNewlines(at, text)
}

// trailingNewlines keeps the line ends of values, and drops those of error messages.
func trailingNewlines(at, text string) string {
	if at == "body.message" || strings.HasPrefix(at, "body.errors") {
		return ""
	}
	return text[len(strings.TrimRight(text, "\n")):]
}

// sortUnused hides which unusedN a volume got.
func sortUnused(object map[string]any) map[string]any {
	var keys, volumes []string
	for key, value := range object {
		if unusedKey.MatchString(key) {
			keys, volumes = append(keys, key), append(volumes, fmt.Sprint(value))
		}
	}
	slices.Sort(keys)
	slices.Sort(volumes)
	sorted := maps.Clone(object)
	for i, key := range keys {
		sorted[key] = volumes[i]
	}
	return sorted
}

func dropStatistics(value any) {
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			dropStatistics(item)
		}
	case map[string]any:
		for key, item := range v {
			if v["vmid"] != nil && slices.Contains([]string{"name", "status", "template", "maxcpu", "maxmem", "maxdisk"}, key) {
				delete(v, key)
			}
			dropStatistics(item)
		}
	}
}

func difference(at string, want, got any) string {
	wantText, _ := json.Marshal(want)
	gotText, _ := json.Marshal(got)
	return fmt.Sprintf("%s: recorded %.400s, simulated %.400s", at, wantText, gotText)
}

func TestReplayComparisonNoticesWhatAClientWould(t *testing.T) {
	t.Parallel()
	const macA, macB, macC = `"BC:24:11:00:00:0A"`, `"BC:24:11:00:00:0B"`, `"BC:24:11:00:00:0C"`
	for _, c := range []struct {
		want, got string
		same      bool
	}{
		{`{"cores":2,"pid":1}`, `{"cores":"2","pid":7}`, true},
		{`[1,2]`, `[2,1]`, true},
		{`{"a":` + macA + `}`, `{"a":` + macB + `}`, true},
		{`{"cores":2}`, `{"cores":3}`, false},
		{`{"cores":2}`, `{}`, false},
		{`{}`, `{"cores":2}`, false},
		{`[1,2]`, `[1,2,2]`, false},
		{`{"description":"a\n"}`, `{"description":"a"}`, false},
		{`{"digest":"d","cpu":"host"}`, `{"digest":"d","cpu":"kvm64"}`, false},
		{`{"a":` + macA + `,"b":` + macA + `}`, `{"a":` + macB + `,"b":` + macC + `}`, false},
		{`{"a":` + macA + `,"b":` + macB + `}`, `{"a":` + macC + `,"b":` + macC + `}`, false},
	} {
		var want, got any
		assert.NoError(t, json.Unmarshal([]byte(c.want), &want))
		assert.NoError(t, json.Unmarshal([]byte(c.got), &got))
		assert.Equal(t, c.same, len(newVaryingValues().compare("body", want, got)) == 0, "%s and %s", c.want, c.got)
	}
}
