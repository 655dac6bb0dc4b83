package lifecycle

import (
	"encoding/json"
	"math/rand"
	"reflect"
	"testing"
	"testing/quick"

	"github.com/pulumi/pulumi-go-provider/infer/types"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/asset"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/mapper"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type everyKind struct {
	ToyArgs
	Number int                 `pulumi:"number"`
	Flag   *bool               `pulumi:"flag,optional"`
	Share  float64             `pulumi:"share"`
	Texts  []string            `pulumi:"texts"`
	Groups map[string][]string `pulumi:"groups,optional"`
}

func TestConversionsAgreeWithPulumisMapper(t *testing.T) {
	random, pulumis := rand.New(rand.NewSource(1)), mapper.New(&mapper.Opts{IgnoreMissing: true}) //nolint:gosec // seeded on purpose
	for range 50 {
		value, ok := quick.Value(reflect.TypeFor[everyKind](), random)
		require.True(t, ok)
		tree := Encode(value.Interface().(everyKind))
		ours, err := json.Marshal(tree)
		require.NoError(t, err)
		var plain map[string]any
		require.NoError(t, json.Unmarshal(ours, &plain))
		encoded, err := pulumis.Encode(value.Interface())
		require.NoError(t, err)
		require.Equal(t, encoded, plain)

		var wanted everyKind
		require.NoError(t, pulumis.Decode(plain, &wanted))
		decoded, err := Decode[everyKind](tree)
		require.NoError(t, err)
		require.Equal(t, wanted, decoded)
	}
}

func TestDecodeNamesAValueOfTheWrongType(t *testing.T) {
	_, err := Decode[ToyArgs](Tree{"parts": Tree{"a": Tree{"size": "big"}}})
	assert.EqualError(t, err, "parts: a: size: expected int, found string")
	_, err = Decode[ToyArgs](Tree{"list": []any{Tree{"first": 1.0}}})
	assert.EqualError(t, err, "list: item 0: first: expected string, found float64")
}

func TestWhatWasGivenEmptyStaysEmpty(t *testing.T) {
	given := Tree{"name": "a", "number": 1.0, "share": 0.5, "texts": []any{}, "list": []any{}, "parts": Tree{}, "groups": Tree{"a": []any{}}}
	value, err := Decode[everyKind](given)
	require.NoError(t, err)
	value.Parts = nil
	assert.Equal(t, given, encodeLike(value, given))
	assert.NotContains(t, encodeLike(value, Tree{}), "list")
}

func TestAnAssetKeepsItsHash(t *testing.T) {
	type upload struct {
		Source *types.AssetOrArchive `pulumi:"source,optional"`
	}
	text, err := asset.FromText("hello")
	require.NoError(t, err)
	value, err := Decode[upload](Tree{"source": property.New(text)})
	require.NoError(t, err)
	assert.Equal(t, text.Hash, value.Source.Asset.Hash)
	assert.True(t, Equal(Tree{"source": property.New(text)}, Encode(value)))
}

func TestAnEmptyValueInAFieldOfAnotherTypeIsLeftOut(t *testing.T) {
	recorded := Tree{"name": "a", "number": []any{}, "colour": Tree{}, "list": Tree{}, "parts": Tree{"a": Tree{"deep": []any{}}}}
	value, err := Decode[ToyArgs](recorded)
	require.NoError(t, err)
	assert.Equal(t, ToyArgs{Name: "a", Parts: map[string]part{"a": {}}}, value)
}
