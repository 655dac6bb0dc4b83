package conformance_test

import (
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
)

// What a destroy does with an imported resource whose program has been trimmed, if it does not delete it.
const (
	destroyRefused = "refused"
	destroyKept    = "kept"
)

// testNameTaken requires that a second stack neither changes nor deletes what the first has made.
func testNameTaken(l *lab) {
	l.subject.Apply(l.program)
	theirs := l.snapshot()

	second := l.inOtherStack()
	if l.Adopts {
		second.Up(l.program)
	} else {
		assert.NotEmpty(l.T, second.Preview(l.program).Warnings)
		_, err := second.TryApply(l.program)
		require.ErrorContains(l.T, err, "import")
		assert.ErrorContains(l.T, err, l.subject.ID, "the error must give the id to import")
		assert.Empty(l.T, second.ID)
	}
	l.requireCluster(theirs, "after another stack's up")
	second.Destroy()
	l.requireCluster(theirs, "after another stack's destroy")
}

func testImport(l *lab) {
	l.subject.Apply(l.program)
	id, original := l.subject.ID, l.snapshot()

	l.ClearRequests()
	imported := l.inOtherStack()
	printed := imported.Import(id)
	assert.Equal(l.T, providertest.Same, imported.Preview(printed).Action)
	assert.Empty(l.T, withoutLooks(l.Writes()))
	l.requireSettled(imported, printed)

	// The example describes the same object as the program that the import prints.
	imported.Import(id)
	result := imported.Up(l.program)
	assert.NotEqual(l.T, providertest.Replace, result.Action)
	for _, path := range result.Changes {
		assert.Contains(l.T, l.WriteOnly, topLevel(path), "the import misses %s", path)
	}
	l.requireCluster(original, "after the import")
	l.requireSettled(imported, l.program)

	l.subject.Destroy()
	if _, err := l.inOtherStack().TryImport(id); err == nil && !l.Permanent {
		l.T.Error("what does not exist was imported")
	}
}

// testImportTrimUpdate cuts an imported program down to the inputs that it needs, and then makes the example's first change.
// Nothing is refreshed in between, so the outputs still hold all that the import read.
func testImportTrimUpdate(l *lab) {
	empty := l.snapshot()
	l.subject.Apply(l.program)
	original := l.snapshot()

	imported := l.inOtherStack()
	trimmed := imported.Import(l.subject.ID)
	for input := range trimmed {
		if !l.isNeeded(input) {
			delete(trimmed, input)
		}
	}
	for _, input := range l.Needs {
		trimmed[input] = l.program[input]
	}
	assert.NotEqual(l.T, providertest.Replace, imported.Up(trimmed).Action)
	l.requireCluster(original, "after trimming")

	if first := slices.IndexFunc(l.Changes, isInPlace); first >= 0 {
		change := l.Changes[first]
		assert.Equal(l.T, providertest.Update, imported.Up(l.patched(trimmed, change.Set)).Action)
		l.requireChanged(change)
		got := l.snapshot()
		// The stack that declares everything shows what the change alone does.
		l.subject.Refresh()
		l.subject.Apply(l.patched(l.program, change.Set))
		l.requireEqual(l.snapshot(), got, "after an update of the trimmed program")
	}

	updated := l.snapshot()
	switch l.DestroyTrimmed {
	case destroyRefused:
		_, err := imported.TryDestroy()
		require.Error(l.T, err)
		l.requireCluster(updated, "after a refused destroy")
	case destroyKept:
		imported.Destroy()
		l.requireCluster(original, "after a destroy that keeps what was imported")
	default:
		imported.Destroy()
		// The first stack still has its entry, and so the hidden files that count it.
		left := slices.DeleteFunc(l.snapshot(), func(line string) bool { return strings.Contains(line, "/.pulumi-") })
		l.requireEqual(empty, left, "after a destroy of the trimmed program")
	}
}
