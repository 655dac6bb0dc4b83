package conformance_test

import (
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/internal/example"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
)

func testCreate(l *lab) {
	empty := l.snapshot()
	require.False(l.T, contains(l.read(request{path: l.Path}), l.Stored), "stored must not be true before the resource exists")
	preview := l.subject.Preview(l.program)
	assert.Equal(l.T, providertest.Create, preview.Action)
	assert.Equal(l.T, l.Warns == "", preview.Warnings == "", preview.Warnings)
	assert.Contains(l.T, preview.Warnings, l.Warns)
	assert.Empty(l.T, l.Writes())

	l.outputs[l.Subject().Name] = l.subject.Apply(l.program).Outputs
	l.requireStored(l.Path, l.Stored)
	l.resolve(l.Outputs)
	if l.ImportID != "" {
		assert.Equal(l.T, l.subject.ID, l.ImportID, "the note importId")
	}
	l.requireSettled(l.subject, l.program)

	l.subject.Destroy()
	l.requireCluster(empty, "after a destroy")
}

func testUnsupported(l *lab) {
	_, err := l.subject.TryPreview(l.program)
	require.ErrorContains(l.T, err, "Proxmox VE")
	_, err = l.subject.TryApply(l.program)
	require.ErrorContains(l.T, err, "Proxmox VE")
	assert.Empty(l.T, l.subject.ID)
	assert.Empty(l.T, l.Writes())
}

func testUnknownInputs(l *lab) {
	unknown := props{}
	for input := range l.program {
		unknown[input] = providertest.Unknown
	}
	assert.Equal(l.T, providertest.Create, l.subject.Preview(unknown).Action)
	l.subject.Apply(l.program)
	assert.Equal(l.T, providertest.Update, l.subject.Preview(unknown).Action)
}

// testChange makes a change and takes it back, which removes the inputs that it added.
func testChange(l *lab, change example.Change) {
	l.subject.Apply(l.program)
	original, changed := l.snapshot(), l.patched(l.program, change.Set)
	action := providertest.Update
	if change.Replaces {
		action = providertest.Replace
	}

	result := l.subject.Up(changed)
	assert.Equal(l.T, action, result.Preview.Action)
	assert.Equal(l.T, action, result.Action)
	l.requireChanged(change)
	require.NotEqual(l.T, original, l.snapshot(), "the change has no effect")
	l.requireSettled(l.subject, changed)

	if change.OneWay {
		l.requireRefused(l.program, "")
		return
	}
	assert.Equal(l.T, action, l.subject.Apply(l.program).Action)
	l.requireAlike(original, "after the change is taken back")
}

func testRefusedChange(l *lab, change example.Change) {
	l.subject.Apply(l.program)
	l.requireRefused(l.patched(l.program, change.Set), change.Refused)
	l.requireSettled(l.subject, l.program)
}

func (l *lab) requireRefused(program props, text string) {
	before := l.snapshot()
	_, err := l.subject.TryPreview(program)
	require.ErrorContains(l.T, err, text)
	_, err = l.subject.TryApply(program)
	require.ErrorContains(l.T, err, text)
	l.requireCluster(before, "after a refused change")
}

// testRemove requires the same cluster as if the program had never had the input.
func testRemove(l *lab, input string) {
	without := l.patched(l.program, props{input: nil})
	var want snapshot
	if !l.isKept(input) {
		l.subject.Apply(without)
		want = l.snapshot()
		l.subject.Destroy()
	}
	l.subject.Apply(l.program)
	if l.isKept(input) {
		want = l.snapshot()
	}

	l.subject.Up(without)
	l.requireAlike(want, "without "+input)
	l.requireSettled(l.subject, without)
}

// testDrift makes a change behind the stack's back. It is repaired if the program declares the input, and left alone if not.
func testDrift(l *lab, change example.Change) {
	l.subject.Apply(l.program)
	original := l.snapshot()
	l.byHand().Apply(l.patched(l.program, change.Set))
	l.requireChanged(change)
	drifted := l.snapshot()

	if !declares(l.program, change.Set) {
		assert.Equal(l.T, providertest.Same, l.subject.Refresh().Action)
		assert.Equal(l.T, providertest.Same, l.subject.Apply(l.program).Action)
		l.requireCluster(drifted, "after an up that does not declare the input")
		return
	}
	assert.Equal(l.T, providertest.Update, l.subject.Refresh().Action)
	if change.OneWay {
		l.requireRefused(l.program, "")
		return
	}
	repair := l.subject.Apply(l.program)
	assert.Equal(l.T, providertest.Update, repair.Action)
	for _, path := range repair.Changes {
		assert.Contains(l.T, inputsOf(change.Set), topLevel(path), "%s has not drifted", path)
	}
	l.requireAlike(original, "after the repair")
}

// declares reports whether a program has any of the values that set changes.
func declares(program, set props) bool {
	for key, value := range set {
		inner, isObject := value.(props)
		declared, exists := program[key]
		if outer, _ := declared.(props); exists && (!isObject || declares(outer, inner)) {
			return true
		}
	}
	return false
}

func topLevel(path string) string {
	return strings.FieldsFunc(path, func(r rune) bool { return r == '.' || r == '[' })[0]
}

func testDeletedByHand(l *lab) {
	empty := l.snapshot()
	l.subject.Apply(l.program)
	original := l.snapshot()
	l.byHand().Destroy()
	l.requireCluster(empty, "after the deletion")

	assert.NotEqual(l.T, providertest.Same, l.subject.Refresh().Action)
	l.subject.Up(l.program)
	l.requireAlike(original, "after a refresh and an up")

	l.byHand().Destroy()
	l.subject.Destroy()
	l.requireCluster(empty, "after a destroy without a refresh")
}
