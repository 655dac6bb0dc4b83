package livetest

import (
	"context"
	"strconv"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

func testFiles(l *liveRun) {
	l.needFiles("iso")
	first, second := strings.Repeat("first\n", 1000), strings.Repeat("second\n", 1000)
	file := l.create("File", "iso", l.file("iso", "test.iso", props{"content": first}))
	id := file.Outputs.Text("volumeId")
	assert.Equal(l, strconv.Itoa(len(first)), l.volume(id)["size"])

	file.update("upload other content", props{"content": second})
	assert.Equal(l, strconv.Itoa(len(second)), l.volume(id)["size"])

	l.step("refuse to overwrite another resource's file of the same size")
	_, err := l.declare("File", "rival").TryUp(with(file.program, props{"content": strings.ToUpper(second)}))
	require.ErrorContains(l, err, "already exists")

	if l.mayFetch() {
		twin := l.create("File", "twin", file.program)
		assert.Equal(l, false, twin.Outputs.Get("owned"), "a file with the same checksum is adopted")
		twin.destroy()
		require.NotNil(l, l.volume(id), "an adopted file outlives its resource")
	} else {
		l.Log("not testing adoption by checksum: the login lacks Sys.AccessNetwork")
	}

	l.step("import the file")
	imported := l.declare("File", "imported")
	imported.RequireSettled(imported.Import(file.ID))

	file.destroy()
	require.NotNil(l, l.volume(id), "the import still stands for the file")
	imported.destroy()
	assert.Nil(l, l.volume(id))
}

func testSnippet(l *liveRun) {
	l.needSSH("snippets need SSH")
	l.needFiles("snippets")
	snippet := l.create("File", "snippet", l.file("snippets", "test.yaml", props{"content": "#cloud-config\nhostname: one\n"}))
	id := snippet.Outputs.Text("volumeId")
	const changed = "#cloud-config\nhostname: 'two $HOME é'\n"
	snippet.update("write other content", props{"content": changed})
	stored, err := l.SSH.ReadFile(context.Background(), l.node,
		l.get(pve.Path("nodes", l.node, "storage", l.fileStorage, "content", id), nil)["path"])
	require.NoError(l, err)
	assert.Equal(l, changed, string(stored))

	snippet.destroy()
	assert.Nil(l, l.volume(id))
}

func testDownload(l *liveRun) {
	l.needSetting(l.url, "URL", "the URL of a small ISO image that the node can fetch")
	l.needFiles("iso")
	if !l.mayFetch() {
		l.Skipf("the login lacks Sys.AccessNetwork on /nodes/%s", l.node)
	}
	program := l.file("iso", "download.iso", props{"url": l.url})
	id := l.fileStorage + ":iso/" + l.name("download.iso")

	l.step("refuse a download with another checksum")
	_, err := l.declare("Download", "corrupt").TryUp(with(program, props{"checksum": strings.Repeat("0", 64)}))
	require.ErrorContains(l, err, "checksum mismatch")
	assert.Nil(l, l.volume(id))

	download := l.create("Download", "iso", program)
	assert.NotNil(l, l.volume(id))
	download.destroy()
	assert.Nil(l, l.volume(id))
}
