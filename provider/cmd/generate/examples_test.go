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
	const program = `resources:
  first-box: {type: "proxmox:Box", properties: {node: '100% "sure"', disks: {a.b: {size: 8G, cache: unsafe}}}}
  crate: {type: "proxmox:Box", properties: {node: "beside ${first-box.vmId}"}, options: {protect: true}}
`
	box := example.Example{Type: "Box", Program: program, Resources: []example.Resource{{Name: "crate"}}}
	box.ImportID = "pve1/7"
	files, err := render(sampleWith(t), []example.Example{box}, nil)
	require.NoError(t, err)

	var published schema.PackageSpec
	require.NoError(t, json.Unmarshal(files["schema.json"], &published))
	for _, part := range []string{
		"A box.\n\n{{% examples %}}\n## Example Usage\n\n{{% example %}}\n```typescript\n",
		`const firstBox = new proxmox.Box("first-box", {`, `node: "100% \"sure\""`, "pulumi.interpolate`beside ${firstBox.vmId}`",
		"```python\n", `"cache": proxmox.Cache.UNSAFE`, "```go\n", "pulumi.Protect(true)",
		"```yaml\n" + program + "```\n{{% /example %}}\n{{% /examples %}}",
		"## Import\n\n```sh\npulumi import proxmox:index:Box crate 'pve1/7'\n```",
	} {
		assert.Contains(t, published.Resources["proxmox:index:Box"].Description, part)
	}
	assert.Contains(t, string(files["docs/reference.md"]), "### Box\n\nA box.\n\n```yaml\n"+program+"```\n\nRun against: ")

	require.Contains(t, string(files["sdk/nodejs/box.ts"]), "A box.")
	delete(files, "schema.json")
	delete(files, "docs/reference.md")
	for path, content := range files {
		assert.NotContains(t, string(content), "Example Usage", path)
	}
}

func TestEveryExampleSaysHowToImport(t *testing.T) {
	t.Parallel()
	examples, err := example.Load("../../..")
	require.NoError(t, err)
	for _, e := range examples {
		assert.True(t, importID(e) != "" || e.Skip["import"] != "", "%s.yaml needs the note importId", e.Type)
	}
}
