package lifecycle

import (
	"context"
	"testing"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestChangeOfSecrecyIsAnUpdateAndNoChangeOfValue(t *testing.T) {
	plain, hidden := declared(Tree{"name": "value"}), declared(Tree{"name": secret("value")})
	for name, c := range map[string]struct{ old, state, now property.Map }{
		"becomes secret":          {plain, plain, hidden},
		"stops being secret":      {hidden, hidden, plain},
		"was left in the outputs": {hidden, plain, hidden},
	} {
		resource := Resource(&toy{onUpdate: func(r *Request) error {
			assert.True(t, r.SecrecyChanged("name"), name)
			assert.False(t, r.Changed("name"), name)
			return nil
		}})
		diff, err := resource.Diff(quiet(), p.DiffRequest{Urn: toyURN, OldInputs: c.old, State: c.state, Inputs: c.now})
		require.NoError(t, err)
		assert.Equal(t, map[string]p.PropertyDiff{"name": {Kind: p.Update, InputDiff: true}}, diff.DetailedDiff, name)

		updated, err := resource.Update(quiet(), p.UpdateRequest{Urn: toyURN, OldInputs: c.old, State: c.state, Inputs: c.now})
		require.NoError(t, err)
		assert.Equal(t, c.now.Get("name"), updated.Properties.Get("name"), name)
		diff, err = resource.Diff(quiet(), p.DiffRequest{Urn: toyURN, OldInputs: c.now, State: updated.Properties, Inputs: c.now})
		require.NoError(t, err)
		assert.False(t, diff.HasChanges, name)
	}
}

func TestSecretMarksHoldInsideLists(t *testing.T) {
	inputs := Tree{"name": "a", "list": []any{Tree{"first": secret("one"), "second": "two", "key": "three"}}}
	checked, err := Resource(&toy{}).Check(quiet(), p.CheckRequest{Urn: toyURN, Inputs: inputs.properties()})
	require.NoError(t, err)
	created, err := Resource(&toy{}).Create(quiet(), p.CreateRequest{Urn: toyURN, Properties: checked.Inputs})
	require.NoError(t, err)
	want := propertyOf([]any{Tree{"first": secret("one"), "second": "two", "key": secret("three")}})
	assert.Equal(t, want, checked.Inputs.Get("list"))
	assert.Equal(t, want, created.Properties.Get("list"))
}

func TestOutputThatRepeatsASecretIsSecretAtAnyDepth(t *testing.T) {
	inputs := Tree{"name": secret("hush"), "plain": "hush too"}.properties()
	s := secretsIn(nil, inputs)
	outputs := Tree{"plain": "hush too", "ids": Tree{"a": "x/hush", "b": "other"}, "rows": []any{Tree{"id": "hush.iso"}}}
	s.markDerived(treeOf(inputs), outputs)
	want := Tree{"plain": "hush too", "ids": Tree{"a": secret("x/hush"), "b": "other"}, "rows": []any{Tree{"id": secret("hush.iso")}}}
	assert.Equal(t, want.properties(), s.mark(nil, outputs))
}

func TestSecretInAnIDIsWarnedOf(t *testing.T) {
	for name, warnings := range map[string]int{"id": 1, "other": 0} {
		var log []string
		ctx := WithLog(context.Background(), func(_ Severity, message string) { log = append(log, message) })
		_, err := Resource(&toy{}).Create(ctx, p.CreateRequest{Urn: toyURN, Properties: Tree{"name": secret(name)}.properties()})
		require.NoError(t, err)
		assert.Len(t, log, warnings, name)
	}
}
