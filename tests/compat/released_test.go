package compat

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// releasedSums has the checksum of every file of a released version, as sha256sum prints it.
const releasedSums = "testdata/released.sha256"

func isReleased(t *testing.T, version string) bool {
	return strings.Contains(readText(t, releasedSums), "  "+version+"/")
}

func TestReleasedFixturesAreUnchanged(t *testing.T) {
	t.Parallel()
	current := "v" + currentSchema(t).Version
	var found []string
	for _, file := range glob(t, "testdata/v*/*/*") {
		name := strings.TrimPrefix(filepath.ToSlash(file), "testdata/")
		version, _, _ := strings.Cut(name, "/")
		if version != current || isReleased(t, version) {
			found = append(found, fmt.Sprintf("%x  %s", sha256.Sum256([]byte(readText(t, file))), name))
		}
	}
	listed := strings.Split(strings.TrimSpace(readText(t, releasedSums)), "\n")
	assert.ElementsMatch(t, listed, found, "the fixtures of every earlier version must be listed in %s, and never change", releasedSums)
}
