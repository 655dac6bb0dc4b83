package lifecycle

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestBatchKeepsEveryLineInOrderAndOnlyTheLatestStatus(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sent []string
		b := &batch{log: func(severity Severity, message string) { sent = append(sent, string(severity)+": "+message) }}
		b.add(Debug, "one")
		b.add(Status, "queued")
		b.add(Debug, "two")
		b.add(Status, "cloning")
		time.Sleep(2 * batchEvery)
		b.add(Debug, "three")
		b.add(Warning, "careful")
		b.add(Debug, "four")
		b.add(Status, "too late")
		b.close()
		b.add(Debug, "from a shared read")
		time.Sleep(2 * batchEvery)

		assert.Equal(t, []string{
			"debug: one\ntwo", "status: cloning", "debug: three", "warning: careful", "debug: four", "debug: from a shared read",
		}, sent)
	})
}

func TestBatchWipesTheStatusOfAFinishedCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var shown []string
		b := &batch{log: func(_ Severity, message string) { shown = append(shown, message) }}
		b.add(Status, "cloning")
		time.Sleep(2 * batchEvery)
		b.close()

		assert.Equal(t, []string{"cloning", ""}, shown)
	})
}
