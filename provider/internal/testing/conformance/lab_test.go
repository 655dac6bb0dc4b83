package conformance_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/internal/example"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

type props = providertest.Props

// lab is a cluster on which all of an example is deployed but its last resource.
type lab struct {
	*providertest.Lab
	spec
	subject *providertest.Resource
	// program is the subject's inputs, with references resolved.
	program props

	outputs map[string]providertest.Values
	watched []request
}

func inLab(t *testing.T, s spec, version pvesim.Version, watched []request, test func(*lab)) {
	run := func(base *providertest.Lab) {
		l := &lab{Lab: base, spec: s, watched: watched, outputs: map[string]providertest.Values{}}
		if s.Root {
			l.LogIn("root@pam", pvesim.RootPassword)
		}
		for _, r := range s.Resources[:len(s.Resources)-1] {
			other := l.Resource(r.TypeName(), r.Name)
			_, err := other.TryApply(l.resolve(r.Properties).(props))
			l.outputs[r.Name] = other.Outputs
			// A version that lacks the subject may lack what it belongs to.
			if err != nil && !s.RunsOn(string(version)) {
				l.outputs[r.Name] = providertest.Values(resource.NewPropertyMapFromMap(r.Properties))
				continue
			}
			require.NoError(l.T, err, r.Name)
		}
		l.subject = l.Resource(s.Type, s.Subject().Name)
		l.program = l.resolve(s.Subject().Properties).(props)
		l.ClearRequests()
		test(l)
	}
	if s.SSH {
		run(providertest.NewLab(t, pvesim.Options{Version: version, InMemory: true}).WithSSH())
		return
	}
	providertest.OnFakeClock(t, pvesim.Options{Version: version}, run)
}

// inOtherStack declares the subject once more, in a stack that knows nothing of the first.
func (l *lab) inOtherStack() *providertest.Resource {
	stack := l.NewStack("other")
	stack.Config = maps.Clone(l.Stack.Config)
	return stack.Resource(l.Type, l.Subject().Name)
}

// byHand returns a copy of the subject. What is done to it changes the cluster, and not the subject's state.
func (l *lab) byHand() *providertest.Resource {
	copied := *l.subject
	return &copied
}

var reference = regexp.MustCompile(`\$\{([\w-]+)\.([^}]+)\}`)

// resolve replaces each ${resource.output} and fn::readFile, which is all of Pulumi YAML that the examples use.
func (l *lab) resolve(value any) any {
	switch value := value.(type) {
	case props:
		if name, reads := value[example.ReadFile].(string); reads {
			files, err := example.Files()
			require.NoError(l.T, err)
			return files[name]
		}
		resolved := props{}
		for key, item := range value {
			resolved[key] = l.resolve(item)
		}
		return resolved
	case []any:
		resolved := make([]any, len(value))
		for i, item := range value {
			resolved[i] = l.resolve(item)
		}
		return resolved
	case string:
		if value != "" && reference.FindString(value) == value {
			return l.output(value)
		}
		return reference.ReplaceAllStringFunc(value, func(text string) string { return fmt.Sprint(l.output(text)) })
	}
	return value
}

func (l *lab) output(text string) any {
	match := reference.FindStringSubmatch(text)
	value := l.outputs[match[1]].Get(match[2])
	require.NotNil(l.T, value, "no earlier resource gives %s", text)
	return value
}

// patched lays set over a program at every depth. A null removes the key.
func (l *lab) patched(program, set props) props {
	result := props{}
	maps.Copy(result, program)
	for key, value := range set {
		switch value := value.(type) {
		case nil:
			delete(result, key)
		case props:
			old, _ := program[key].(props)
			result[key] = l.patched(old, value)
		default:
			result[key] = l.resolve(value)
		}
	}
	return result
}

// requireSettled fails unless a refresh and a preview show nothing, and write nothing.
func (l *lab) requireSettled(r *providertest.Resource, program props) {
	l.T.Helper()
	require.Empty(l.T, withoutLooks(l.WritesDuring(func() { r.RequireSettled(program) })))
}

// withoutLooks drops the POSTs with which a GuestFile looks at its file. The snapshots show whether that has changed.
func withoutLooks(writes []string) []string {
	return slices.DeleteFunc(writes, func(write string) bool { return strings.HasSuffix(write, "/agent/exec") })
}
