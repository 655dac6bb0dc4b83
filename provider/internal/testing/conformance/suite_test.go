package conformance_test

import (
	"maps"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/internal/example"
	"github.com/proxmox-native/pulumi-proxmox-native/provider"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func TestMain(m *testing.M) {
	// The cases keep almost nothing alive, so at the default pace a quarter of their time goes to collecting garbage.
	debug.SetGCPercent(800)
	m.Run()
}

// spec is an example with the schema of its type.
type spec struct {
	example.Example
	schema schema.ResourceSpec
}

func loadSpecs(t *testing.T) []spec {
	examples, err := example.Load("../../../..")
	require.NoError(t, err)
	built, err := provider.New()
	require.NoError(t, err)
	published, err := p.GetSchema(t.Context(), provider.Name, provider.Version, built)
	require.NoError(t, err)

	var specs []spec
	var tokens []string
	for _, e := range examples {
		token := provider.Name + ":index:" + e.Type
		tokens = append(tokens, token)
		specs = append(specs, spec{e, published.Resources[token]})
	}
	require.ElementsMatch(t, slices.Collect(maps.Keys(published.Resources)), tokens, "each resource type needs a file in %s", example.Dir)
	return specs
}

// isNeeded reports whether the example is invalid without an input.
func (s spec) isNeeded(input string) bool {
	return slices.Contains(s.schema.RequiredInputs, input) || slices.Contains(s.Needs, input)
}

func (s spec) isWriteOnly(input string) bool { return slices.Contains(s.WriteOnly, input) }

// isKept reports whether the cluster keeps an input's value when the program drops it.
func (s spec) isKept(input string) bool {
	return s.isWriteOnly(input) || slices.Contains(s.Keeps, input)
}

// hasRemoval reports whether one of the changes does nothing but remove an input, and so states the outcome.
func (s spec) hasRemoval(input string) bool {
	return slices.ContainsFunc(s.Changes, func(change example.Change) bool { return reflect.DeepEqual(change.Set, props{input: nil}) })
}

func inputsOf(program props) []string { return slices.Sorted(maps.Keys(program)) }

func isInPlace(change example.Change) bool { return !change.Replaces && change.Refused == "" }

// testCase runs in a lab of its own, which holds what the example's resource depends on.
type testCase struct {
	name string
	run  func(*lab)
}

func (s spec) cases() []testCase {
	cases := []testCase{
		{"create", testCreate},
		{"unknown inputs", testUnknownInputs},
		{"deleted by hand", testDeletedByHand},
		{"name taken", testNameTaken},
		{"import", testImport},
		{"import trim update", testImportTrimUpdate},
		{"made secret", testMadeSecret},
		{"weak token", testWeakToken},
	}
	for _, change := range s.Changes {
		add := func(verb string, test func(*lab, example.Change)) {
			cases = append(cases, testCase{verb + " " + strings.Join(inputsOf(change.Set), " "), func(l *lab) { test(l, change) }})
		}
		if change.Refused != "" {
			add("refuse", testRefusedChange)
			continue
		}
		add("change", testChange)
		if isInPlace(change) && !slices.ContainsFunc(inputsOf(change.Set), s.isWriteOnly) {
			add("drift", testDrift)
		}
	}
	for _, input := range inputsOf(s.Subject().Properties) {
		if !s.isNeeded(input) && !s.hasRemoval(input) {
			cases = append(cases, testCase{"remove " + input, func(l *lab) { testRemove(l, input) }})
		}
	}
	return cases
}

func TestConformance(t *testing.T) {
	t.Parallel()
	for _, s := range loadSpecs(t) {
		for _, version := range []pvesim.Version{pvesim.V8, pvesim.V9} {
			t.Run(s.Type+"/"+string(version), func(t *testing.T) {
				t.Parallel()
				if !s.RunsOn(string(version)) {
					inLab(t, s, version, nil, testUnsupported)
					return
				}
				var watched []request
				inLab(t, s, version, nil, func(l *lab) { watched = l.findWatched() })
				for _, c := range s.cases() {
					t.Run(c.name, func(t *testing.T) {
						if reason := s.Skip[c.name]; reason != "" {
							t.Skip(reason)
						}
						t.Parallel()
						inLab(t, s, version, watched, c.run)
					})
				}
			})
		}
	}
}

func TestExamplesAreComplete(t *testing.T) {
	t.Parallel()
	for _, s := range loadSpecs(t) {
		t.Run(s.Type, func(t *testing.T) {
			assert.NotEmpty(t, s.Privilege, "privilege")
			assert.NotEmpty(t, s.Stored, "stored")
			assert.Contains(t, example.TestBeds, s.TestedOn, "testedOn")
			assert.Contains(t, []string{"", "8.4", "9.1"}, s.Only, "only")
			assert.Contains(t, []string{"", destroyRefused, destroyKept}, s.DestroyTrimmed, "destroyTrimmed")
			inputs := slices.Collect(maps.Keys(s.schema.InputProperties))
			assert.Subset(t, inputs, slices.Concat(s.Needs, s.WriteOnly, s.Keeps))

			var changed []string
			for _, change := range s.Changes {
				changed = append(changed, inputsOf(change.Set)...)
				assert.True(t, change.Stored != nil || change.Refused != "", "the change %v says nothing of its outcome", change.Set)
			}
			assert.NotEmpty(t, changed, "changes")
			if !s.SomeInputs {
				assert.Subset(t, changed, inputs, "each input needs a change")
			}
			for name := range s.Skip {
				assert.True(t, slices.ContainsFunc(s.cases(), func(c testCase) bool { return c.name == name }), "no case is called %q", name)
			}
		})
	}
}
