package providertest

import (
	"time"

	"github.com/stretchr/testify/require"
)

// Resource is one resource of a stack, with its state and options.
type Resource struct {
	ID              string
	Inputs, Outputs Values
	// Failed is true after a partial failure, until an update or a refresh.
	Failed bool

	IgnoreChanges       []string
	ReplaceOnChanges    []string
	DeleteBeforeReplace bool
	// ForceReplace is the CLI's --replace.
	ForceReplace bool
	Timeout      time.Duration

	stack          *Stack
	typeName, name string
}

// Up previews and applies inputs.
func (r *Resource) Up(inputs Props) *Result {
	r.stack.t.Helper()
	return r.must(r.TryUp(inputs))
}

// TryUp is Up returning the error. After a failed preview the result is the preview's.
func (r *Resource) TryUp(inputs Props) (*Result, error) {
	preview, err := r.TryPreview(inputs)
	if err != nil {
		return preview, err
	}
	result, err := r.TryApply(inputs)
	result.Preview = preview
	return result, err
}

// Preview says what Up would do.
func (r *Resource) Preview(inputs Props) *Result {
	r.stack.t.Helper()
	return r.must(r.TryPreview(inputs))
}

// TryPreview is Preview returning the error.
func (r *Resource) TryPreview(inputs Props) (*Result, error) {
	scratch := *r
	return scratch.perform(func(s *step) error { s.preview = true; return s.deploy(valuesOf(inputs)) })
}

// RequireRefused fails the test unless the preview fails with an error that has all the texts. It returns the error's message.
func (r *Resource) RequireRefused(inputs Props, texts ...string) string {
	t := r.stack.t
	t.Helper()
	_, err := r.TryPreview(inputs)
	require.Error(t, err)
	for _, text := range texts {
		require.ErrorContains(t, err, text)
	}
	return err.Error()
}

// Apply is Up with --skip-preview.
func (r *Resource) Apply(inputs Props) *Result {
	r.stack.t.Helper()
	return r.must(r.TryApply(inputs))
}

// TryApply is Apply returning the error.
func (r *Resource) TryApply(inputs Props) (*Result, error) {
	return r.perform(func(s *step) error { return s.deploy(valuesOf(inputs)) })
}

// Refresh reads the resource into its state.
func (r *Resource) Refresh() *Result {
	r.stack.t.Helper()
	return r.must(r.TryRefresh())
}

// TryRefresh is Refresh returning the error.
func (r *Resource) TryRefresh() (*Result, error) { return r.perform((*step).refresh) }

// Import adopts what has the given id and returns the program that `pulumi import` would print.
func (r *Resource) Import(id string) Props {
	r.stack.t.Helper()
	r.must(r.TryImport(id))
	program := Props{}
	for key, value := range r.Inputs {
		program[string(key)] = plain(value)
	}
	return program
}

// TryImport is Import returning the error.
func (r *Resource) TryImport(id string) (*Result, error) {
	return r.perform(func(s *step) error { return s.adopt(id) })
}

// Destroy deletes the resource if the state has it.
func (r *Resource) Destroy() *Result {
	r.stack.t.Helper()
	return r.must(r.TryDestroy())
}

// TryDestroy is Destroy returning the error.
func (r *Resource) TryDestroy() (*Result, error) { return r.perform((*step).destroy) }

// RequireSettled fails the test unless a refresh finds no drift and inputs then change nothing.
func (r *Resource) RequireSettled(inputs Props) {
	t := r.stack.t
	t.Helper()
	refreshed := r.Refresh()
	require.Equal(t, Same, refreshed.Action, "refresh of %s found drift: %v", r.name, refreshed.Changes)
	previewed := r.Preview(inputs)
	require.Equal(t, Same, previewed.Action, "preview of %s found changes: %v", r.name, previewed.Changes)
}

func (r *Resource) must(result *Result, err error) *Result {
	r.stack.t.Helper()
	require.NoError(r.stack.t, err, "%s %s", r.typeName, r.name)
	return result
}
