package conformance_test

import (
	"fmt"
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

// testMadeSecret makes one value after another secret. After one up, the state must not have it in clear.
func testMadeSecret(l *lab) {
	l.subject.Apply(l.program)
	original := l.snapshot()
	var walk func(prefix string, object props)
	walk = func(prefix string, object props) {
		for _, key := range inputsOf(object) {
			path := fmt.Sprintf("%s[%q]", prefix, key)
			if inner, isObject := object[key].(props); isObject {
				walk(path, inner)
				continue
			}
			object[key] = providertest.Secret(object[key])
			assert.NotEqual(l.T, providertest.Replace, l.subject.Apply(l.program).Action, path)
			assert.True(l.T, l.subject.Outputs.IsSecret(path), "the output %s is in clear", path)
		}
	}
	walk("", l.program)
	l.requireCluster(original, "with secret inputs")
	l.requireSettled(l.subject, l.program)
}

// testWeakToken uses a token that may look at guests and storages, and do nothing else. Forbidden never counts as done, or as deleted.
func testWeakToken(l *lab) {
	strong := l.Stack.Config["apiToken"]
	weak := providertest.Secret(l.NewToken(l.T, pvesim.Grants{"/vms": {"VM.Audit"}, "/storage": {"Datastore.Audit"}}))
	empty := l.snapshot()

	l.Stack.Config["apiToken"] = weak
	preview, err := l.subject.TryPreview(l.program)
	assert.Contains(l.T, fmt.Sprint(err, preview.Warnings), l.Privilege, "the preview must name the missing privilege")
	_, err = l.subject.TryApply(l.program)
	require.Error(l.T, err)
	assert.Empty(l.T, l.subject.ID)
	l.requireCluster(empty, "after a forbidden create")

	l.Stack.Config["apiToken"] = strong
	l.subject.Apply(l.program)
	original := l.snapshot()

	l.Stack.Config["apiToken"] = weak
	refreshed, err := l.subject.TryRefresh()
	if l.RefreshNeeds == "" {
		assert.NoError(l.T, err)
	} else {
		assert.ErrorContains(l.T, err, l.RefreshNeeds)
	}
	assert.Equal(l.T, providertest.Same, refreshed.Action)
	if first := slices.IndexFunc(l.Changes, isInPlace); first >= 0 {
		_, err = l.byHand().TryApply(l.patched(l.program, l.Changes[first].Set))
		require.Error(l.T, err)
	}
	_, err = l.subject.TryDestroy()
	require.Error(l.T, err)

	l.Stack.Config["apiToken"] = strong
	l.requireCluster(original, "after a forbidden update and destroy")
	l.requireSettled(l.subject, l.program)
}
