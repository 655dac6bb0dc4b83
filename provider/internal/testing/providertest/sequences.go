package providertest

import (
	"errors"
	"flag"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

// Step is one run of a random sequence.
type Step struct {
	*rapid.T
	Lab      *Lab
	Resource *Resource
}

// CheckSequences applies random sequences of programs to a resource of the given type. After each,
// a refresh and a preview must show nothing. begin starts a sequence and returns two functions:
// next draws the next program, and verify checks the cluster against it.
//
// The seed is fixed; -rapid.seed and -rapid.checks try others.
func CheckSequences(t *testing.T, typeName string, begin func(Step) (next func() Props, verify func(Props))) {
	t.Helper()
	rapid.Check(t, func(rt *rapid.T) {
		lab := NewLab(t, pvesim.Options{Version: rapid.SampledFrom([]pvesim.Version{pvesim.V9, pvesim.V8}).Draw(rt, "version")})
		resource := lab.Resource(typeName, "subject")
		next, verify := begin(Step{T: rt, Lab: lab, Resource: resource})
		for range rapid.IntRange(2, 6).Draw(rt, "steps") {
			program := next()
			rt.Logf("program: %v", program)
			applied, err := resource.TryUp(program)
			require.NoError(rt, err)
			require.NotEqual(rt, Replace, applied.Action)
			verify(program)
			requireForeseen(rt, applied)
			refreshed, err := resource.TryRefresh()
			require.NoError(rt, err)
			require.Equal(rt, Same, refreshed.Action, "drift: %v", refreshed.Changes)
			previewed, err := resource.TryPreview(program)
			require.NoError(rt, err)
			require.Equal(rt, Same, previewed.Action, "changes: %v", previewed.Changes)
		}
		_, err := resource.TryDestroy()
		require.NoError(rt, err)
	})
}

// requireForeseen checks that what a preview claimed to know came true.
func requireForeseen(t require.TestingT, applied *Result) {
	for name, value := range applied.Preview.Outputs {
		if !value.ContainsUnknowns() {
			require.Equal(t, plain(value), plain(applied.Outputs[name]), "the preview of output %s", name)
		}
	}
}

// SeedSequences is called by the TestMain of a package that uses CheckSequences.
func SeedSequences() error {
	return errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "20"), flag.Set("rapid.nofailfile", "true"))
}
