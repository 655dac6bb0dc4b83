package lifecycle

import (
	"context"
	"errors"
	"testing"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi-go-provider/infer"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type colour string

func (colour) Values() []infer.EnumValue[colour] { return Enum[colour]("red", "green") }

type deep struct {
	First  *string `pulumi:"first,optional"`
	Second *string `pulumi:"second,optional"`
	Key    *string `pulumi:"key,optional" provider:"secret"`
}

type part struct {
	Size *int  `pulumi:"size,optional"`
	Deep *deep `pulumi:"deep,optional"`
}

// ToyArgs is exported because infer skips embedded structs that are not.
type ToyArgs struct {
	Name   string          `pulumi:"name"`
	Number *int            `pulumi:"number,optional"`
	Colour *colour         `pulumi:"colour,optional"`
	Parts  map[string]part `pulumi:"parts,optional"`
	List   []deep          `pulumi:"list,optional"`
}

type toyState struct {
	ToyArgs
	Number int    `pulumi:"number"`
	Label  string `pulumi:"label"`
}

type toy struct {
	onUpdate func(*Request) error
}

func (*toy) Annotate(infer.Annotator)               { /* nothing to describe */ }
func (*toy) Validate(*Validation, ToyArgs)          { /* the shape is enough */ }
func (*toy) Compare(d *Diff, _ toyState, _ ToyArgs) { d.Replace("name") }

func (*toy) Create(_ context.Context, req infer.CreateRequest[ToyArgs]) (infer.CreateResponse[toyState], error) {
	state := toyState{ToyArgs: req.Inputs}
	if !req.DryRun {
		state.Number, state.Label = 7, "made of "+req.Inputs.Name
	}
	return infer.CreateResponse[toyState]{ID: "id", Output: state}, nil
}

func (t *toy) Update(ctx context.Context, req infer.UpdateRequest[ToyArgs, toyState]) (infer.UpdateResponse[toyState], error) {
	req.State.ToyArgs = req.Inputs
	return infer.UpdateResponse[toyState]{Output: req.State}, t.onUpdate(Current(ctx))
}

func (*toy) Read(_ context.Context, req infer.ReadRequest[ToyArgs, toyState]) (infer.ReadResponse[ToyArgs, toyState], error) {
	return infer.ReadResponse[ToyArgs, toyState](req), nil
}

func (*toy) Delete(context.Context, infer.DeleteRequest[toyState]) (infer.DeleteResponse, error) {
	panic("broken")
}

const toyURN = "urn:pulumi:stack::project::pkg:index:Toy::toy"

func quiet() context.Context { return WithLog(context.Background(), func(Severity, string) {}) }

func declared(tree Tree) property.Map { return tree.properties().Set(declaredKey, property.New(true)) }

func secret(text string) property.Value { return property.New(text).WithSecret(true) }

func TestCheckNamesEveryBadPropertyByPath(t *testing.T) {
	checked, err := Resource(&toy{}).Check(quiet(), p.CheckRequest{Urn: toyURN, Inputs: Tree{
		"colour": "blue", "numbr": 1.0, "parts": Tree{"a": Tree{"size": 1.5}, "b": Tree{"size": secret("hunter22")}},
	}.properties()})
	require.NoError(t, err)
	assert.Equal(t, []p.CheckFailure{
		{Property: "colour", Reason: `"blue" is not accepted; use one of red, green`},
		{Property: "numbr", Reason: `there is no such property; did you mean "number"?`},
		{Reason: "parts.a.size: expected a whole number, got 1.5"},
		{Reason: `parts.b.size: expected a whole number, got "[secret]"`},
		{Reason: "name: this property is required"},
	}, checked.Failures)
}

func TestSecretMarksStayOnTheirOwnFieldAtAnyDepth(t *testing.T) {
	inputs := Tree{"name": secret("hidden"), "parts": Tree{"a": Tree{"deep": Tree{"first": secret("one"), "second": "two", "key": "three"}}}}
	created, err := Resource(&toy{}).Create(quiet(), p.CreateRequest{Urn: toyURN, Properties: inputs.properties()})
	require.NoError(t, err)
	fields := created.Properties.Get("parts").AsMap().Get("a").AsMap().Get("deep").AsMap()
	assert.True(t, fields.Get("first").Secret())
	assert.False(t, fields.Get("second").Secret())
	assert.True(t, fields.Get("key").Secret(), "tagged secret")
	assert.True(t, created.Properties.Get("label").Secret(), "repeats a secret")
	assert.InDelta(t, 7, created.Properties.Get("number").AsNumber(), 0)
}

func TestCreatePreviewKnowsInputsButNotOutputs(t *testing.T) {
	inputs := Tree{"name": "a", "parts": Tree{"a": Tree{"size": Unknown{}}}}
	created, err := Resource(&toy{}).Create(quiet(), p.CreateRequest{Urn: toyURN, Properties: inputs.properties(), DryRun: true})
	require.NoError(t, err)
	assert.Equal(t, Tree{"name": "a", "parts": inputs["parts"], "number": Unknown{}, "label": Unknown{}}, treeOf(created.Properties))
}

func TestDiffReportsLeaves(t *testing.T) {
	old := Tree{"name": "a", "colour": "red", "parts": Tree{"a": Tree{"size": 1.0}}}
	for name, c := range map[string]struct {
		old  property.Map
		now  Tree
		want map[string]p.DiffKind
	}{
		"nested": {declared(old), Tree{"name": "b", "parts": Tree{"a": Tree{"size": 2.0}, "b": Tree{}}},
			map[string]p.DiffKind{"name": p.UpdateReplace, "colour": p.Delete, "parts.a.size": p.Update, "parts.b": p.Add}},
		"unknown": {declared(old), Tree{"name": Unknown{}, "colour": "red", "parts": Unknown{}},
			map[string]p.DiffKind{"name": p.Update, "parts": p.Update}},
		"after an import":  {old.properties(), Tree{"name": "a"}, map[string]p.DiffKind{}},
		"an empty map too": {declared(Tree{"name": "a"}), Tree{"name": "a", "parts": Tree{}}, map[string]p.DiffKind{}},
	} {
		diff, err := Resource(&toy{}).Diff(quiet(), p.DiffRequest{Urn: toyURN, OldInputs: c.old, Inputs: declared(c.now)})
		require.NoError(t, err)
		got := map[string]p.DiffKind{}
		for path, change := range diff.DetailedDiff {
			got[path] = change.Kind
		}
		assert.Equal(t, c.want, got, name)
	}
}

func TestPartialFailureIsLoggedAndLeavesTheEngineNoReasonsToWrap(t *testing.T) {
	var logged []string
	ctx := WithLog(context.Background(), func(severity Severity, message string) { logged = append(logged, string(severity)+": "+message) })
	resource, now := Resource(&toy{onUpdate: func(*Request) error { return Partial(errors.New("halfway")) }}), declared(Tree{"name": "a"})
	failed, err := resource.Update(ctx, p.UpdateRequest{Urn: toyURN, OldInputs: now, Inputs: now})
	require.Error(t, err)
	assert.Equal(t, []string{"error: halfway"}, logged)
	assert.Empty(t, failed.PartialState.Reasons)
}

func TestUnfinishedWorkOutlivesARefresh(t *testing.T) {
	hooks := &toy{onUpdate: func(r *Request) error { r.AddPending("start"); return Partial(errors.New("halfway")) }}
	resource, now := Resource(hooks), declared(Tree{"name": "a"})
	failed, err := resource.Update(quiet(), p.UpdateRequest{Urn: toyURN, OldInputs: declared(Tree{"name": "a", "colour": "red"}), Inputs: now})
	require.EqualError(t, err, "halfway")
	require.NotNil(t, failed.PartialState)

	read, err := resource.Read(quiet(), p.ReadRequest{ID: "id", Urn: toyURN, Inputs: now, Properties: failed.Properties})
	require.NoError(t, err)
	diff, err := resource.Diff(quiet(), p.DiffRequest{Urn: toyURN, State: read.Properties, OldInputs: read.Inputs, Inputs: now})
	require.NoError(t, err)
	assert.True(t, diff.HasChanges)

	hooks.onUpdate = func(r *Request) error {
		assert.True(t, r.Dropped("colour"))
		assert.True(t, r.IsPending("start"))
		assert.False(t, r.Changed("name"))
		return nil
	}
	done, err := resource.Update(quiet(), p.UpdateRequest{Urn: toyURN, State: read.Properties, OldInputs: read.Inputs, Inputs: now})
	require.NoError(t, err)
	assert.Nil(t, unfinishedIn(treeOf(done.Properties)))
}

func TestPanicFailsOneCall(t *testing.T) {
	assert.ErrorContains(t, Resource(&toy{}).Delete(quiet(), p.DeleteRequest{Urn: toyURN}), "bug worth reporting: broken")
}
