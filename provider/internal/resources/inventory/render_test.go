package inventory

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest"
)

func TestTagsThatBecomeOneGroupAreWarnedOf(t *testing.T) {
	t.Parallel()
	var warnings []string
	result, err := render([]host{
		{Summary: guest.Summary{VMID: 101, Name: "a", Tags: []string{"db-1", "db.1", "Web"}}},
		{Summary: guest.Summary{VMID: 102, Name: "b", Tags: []string{"db-1", "web"}}},
	}, func(warning string) { warnings = append(warnings, warning) })

	require.NoError(t, err)
	assert.Equal(t, map[string][]string{"all": {"a", "b"}, "tag_db_1": {"a", "b"}, "tag_web": {"a", "b"}}, result.Groups)
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], "the group tag_db_1 holds the guests of tag db-1 and of tag db.1")
}
