package main

import (
	"encoding/json"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/internal/example"
)

func TestExampleIsInTheSchemaAndTheReferenceButInNoSDK(t *testing.T) {
	t.Parallel()
	const program = "resources:\n  crate: {comment: 100%}\n"
	files, err := render(sampleWith(t), []example.Example{{Type: "Box", Program: program}}, nil)
	require.NoError(t, err)

	var published schema.PackageSpec
	require.NoError(t, json.Unmarshal(files["schema.json"], &published))
	assert.Equal(t,
		"A box.\n\n{{% examples %}}\n## Example Usage\n\n{{% example %}}\n```yaml\n"+program+"```\n{{% /example %}}\n{{% /examples %}}",
		published.Resources["proxmox:index:Box"].Description)
	assert.Contains(t, string(files["docs/reference.md"]), "### Box\n\nA box.\n\n```yaml\n"+program+"```\n\n| Input |")

	require.Contains(t, string(files["sdk/nodejs/box.ts"]), "A box.")
	delete(files, "schema.json")
	delete(files, "docs/reference.md")
	for path, content := range files {
		assert.NotContains(t, string(content), "Example Usage", path)
	}
}
