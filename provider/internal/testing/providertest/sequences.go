package providertest

import (
	"errors"
	"flag"
	"fmt"
	"net/http"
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

	usual string
}

// Storage draws a directory, LVM-thin, ZFS or Ceph storage. A sequence mostly keeps to one, as a snapshot forbids moves.
func (s Step) Storage() string {
	if rapid.IntRange(0, 3).Draw(s.T, "stays") > 0 {
		return s.usual
	}
	return sequenceStorages.Draw(s.T, "storage")
}

var sequenceStorages = rapid.SampledFrom([]string{"tank", "files", "local-lvm", "ceph"})

// CheckSequences applies random sequences of programs to a guest of the given type, and takes and deletes snapshots
// in between. Only a snapshot may make a preview fail, and an update whose preview was clean must succeed. After each,
// a refresh and a preview must show nothing.
//
// begin starts a sequence and returns two functions:
// next draws the next program, and verify checks the cluster against it.
//
// The seed is fixed; -rapid.seed and -rapid.checks try others.
func CheckSequences(t *testing.T, typeName string, begin func(Step) (next func() Props, verify func(Props))) {
	t.Helper()
	var refusals, updatesWithSnapshots int
	rapid.Check(t, func(rt *rapid.T) {
		lab := NewLab(t, pvesim.Options{Version: rapid.SampledFrom([]pvesim.Version{pvesim.V9, pvesim.V8}).Draw(rt, "version")})
		resource := lab.Resource(typeName, "subject")
		lab.AddStorage(t, pvesim.Storage{ID: "tank", Type: pvesim.StorageZFS})
		lab.AddStorage(t, pvesim.Storage{ID: "files", Type: pvesim.StorageDirectory, Options: map[string]string{"format": "qcow2"}})
		next, verify := begin(Step{T: rt, Lab: lab, Resource: resource, usual: sequenceStorages.Draw(rt, "usual storage")})
		var snapshots []string
		for step := range rapid.IntRange(3, 7).Draw(rt, "steps") {
			if step > 0 {
				snapshots = changeSnapshots(rt, Guest{resource, lab}, snapshots, fmt.Sprint("step", step))
			}
			program := next()
			rt.Logf("program: %v", program)
			preview, err := resource.TryPreview(program)
			if err != nil && len(snapshots) > 0 {
				require.ErrorContains(rt, err, "delete snapshot")
				refusals++
				continue
			}
			require.NoError(rt, err)
			applied, err := resource.TryApply(program)
			require.NoError(rt, err, "the preview was clean")
			applied.Preview = preview
			if len(snapshots) > 0 {
				updatesWithSnapshots++
			}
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
	t.Logf("under snapshots, %d updates were made and %d refused", updatesWithSnapshots, refusals)
	require.Positive(t, updatesWithSnapshots)
	require.Positive(t, refusals)
}

// changeSnapshots may take a snapshot or delete all, and returns those that the guest then has.
func changeSnapshots(t *rapid.T, g Guest, snapshots []string, name string) []string {
	switch rapid.SampledFrom([]string{"take", "keep", "delete"}).Draw(t, "snapshots") {
	case "take":
		// Not every volume can have one.
		if g.Lab.Call(http.MethodPost, g.Path("/snapshot"), pvesim.Params{"snapname": name}, nil) == nil {
			return append(snapshots, name)
		}
	case "delete":
		for _, taken := range snapshots {
			require.NoError(t, g.Lab.Call(http.MethodDelete, g.Path("/snapshot/"+taken), nil, nil))
		}
		return nil
	}
	return snapshots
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
