package storage_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

// bzip2Disk returns a disk and its packed form: two streams, as pbzip2 writes them. Go has no bzip2 writer.
func bzip2Disk(t *testing.T) (disk, packed string) {
	streams, err := base64.StdEncoding.DecodeString("QlpoOTFBWSZTWfP6GdIAEtRBgMAAEgCEAAAIIAAwwAKVDJsSkb1VQVnM12JSPi7kinChIef0M6RC" +
		"Wmg5MUFZJlNZ1c4cAAAS1UGAwAAmAAQAAAggADDAApUMmxKR3qqgrc32ciUj4u5IpwoSGrnDgAA=")
	require.NoError(t, err)
	zeros := strings.Repeat("\x00", 600<<10)
	return "boot" + zeros + "data" + zeros, string(streams)
}

func TestBzip2IsUnpackedByWhoeverCan(t *testing.T) {
	l := newLab(t)
	disk, packed := bzip2Disk(t)
	web := serve(t, map[string]string{"a.img.bz2": packed, "b.iso.bz2": packed, "c.tar.bz2": packed})
	for name, want := range map[string]struct{ volumeID, endpoint, content string }{
		"a.img.bz2": {"local:import/a.raw", "upload", disk},
		"b.iso.bz2": {"local:iso/b.iso", "download-url", disk},
		"c.tar.bz2": {"local:vztmpl/c.tar.bz2", "download-url", packed},
	} {
		l.ClearRequests()
		image, inputs := l.Resource("Download", name), with(download(web.URL+name), Props{"checksum": sum(packed)})
		image.Up(inputs)
		assert.Equal(t, sum(want.content), sum(l.FileText(want.volumeID)), name)
		assert.Equal(t, []string{"POST /nodes/pve1/storage/local/" + want.endpoint}, l.Writes()[recordUploads:], name)
		image.RequireSettled(inputs)
	}
}

func TestDamagedBzip2IsNotStored(t *testing.T) {
	l := newLab(t)
	_, packed := bzip2Disk(t)
	for want, content := range map[string]string{
		"unexpected EOF":    packed[:len(packed)-9],
		"checksum mismatch": packed[:10] + "\x00" + packed[11:],
		"bad magic":         "<html>Please log in</html>",
	} {
		_, err := l.Resource("Download", "image").TryUp(download(serve(t, map[string]string{"a.raw.bz2": content}).URL + "a.raw.bz2"))
		assert.ErrorContains(t, err, want)
	}
	assert.Empty(t, l.VolumesOn("pve1", "local"))
}

func TestPreviewSaysThatAnOldNodeCannotUnpackBzip2(t *testing.T) {
	l := newLab(t)
	l.Inject(pvesim.Fault{
		Kind: pvesim.Respond, Path: "/version", Status: 200, Body: `{"data":{"version":"8.2.4","release":"8.2"}}`, Count: pvesim.Always,
	})
	image, inputs := l.Resource("Download", "image"), download("http://127.0.0.1/a.iso.bz2")
	_, err := image.TryPreview(inputs)
	require.ErrorContains(t, err, "8.3 or later is needed for unpacking bz2")
	image.Preview(with(inputs, Props{"fetchLocally": true}))
}
