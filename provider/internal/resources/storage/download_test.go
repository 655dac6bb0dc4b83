package storage_test

import (
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/ulikunitz/xz"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

const imageID = "local:import/noble.qcow2"

func download(url string) Props { return Props{"node": "pve1", "storage": "local", "url": url} }

func pack(t *testing.T, compression, content string) string {
	var packed bytes.Buffer
	var w io.WriteCloser = gzip.NewWriter(&packed)
	var err error
	switch compression {
	case "xz":
		w, err = xz.NewWriter(&packed)
	case "zst":
		w, err = zstd.NewWriter(&packed)
	}
	require.NoError(t, err)
	_, err = io.WriteString(w, content)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return packed.String()
}

func TestPreviewWorksOutTheVolumeIDFromTheURL(t *testing.T) {
	l := newLab(t)
	for _, c := range []struct {
		inputs Props
		want   string
	}{
		{Props{"url": "http://127.0.0.1/noble-amd64.img"}, "import/noble-amd64.qcow2"},
		{Props{"url": "http://127.0.0.1/noble.img", "contentType": "iso"}, "iso/noble.img"},
		{Props{"url": "http://127.0.0.1/v1.9/nocloud-amd64.raw.xz"}, "import/nocloud-amd64.raw"},
		{Props{"url": "http://127.0.0.1/haos.qcow2.xz"}, "import/haos.qcow2"},
		{Props{"url": "http://127.0.0.1/openwrt.img.gz"}, "import/openwrt.raw"},
		{Props{"url": "http://127.0.0.1/OPNsense-dvd.iso.bz2"}, "iso/OPNsense-dvd.iso"},
		{Props{"url": " http://127.0.0.1/My%20Disc+1.ISO?dl=1#x\n"}, "iso/My_Disc_1.ISO"},
		{Props{"url": "http://127.0.0.1/debian_12.7-1_amd64.tar.zst"}, "vztmpl/debian_12.7-1_amd64.tar.zst"},
		{Props{"url": "http://127.0.0.1/alpine.tgz"}, "vztmpl/alpine.tar.gz"},
		{Props{"url": "http://127.0.0.1/get?id=7", "fileName": "win.iso"}, "iso/win.iso"},
		{Props{"url": providertest.Unknown, "fileName": "talos.raw"}, "import/talos.raw"},
		{Props{"ociImage": "docker.io/library/nginx:1.27"}, "vztmpl/nginx_1.27.tar"},
		{Props{"ociImage": "127.0.0.1:5000/app"}, "vztmpl/app_latest.tar"},
	} {
		preview := l.Resource("Download", "image").Preview(with(Props{"node": "pve1", "storage": "local"}, c.inputs))
		assert.Equal(t, "local:"+c.want, preview.Outputs.Get("volumeId"), c.inputs)
	}
	assert.Equal(t, providertest.Unknown,
		l.Resource("Download", "image").Preview(with(download(""), Props{"url": providertest.Unknown})).Outputs.Get("volumeId"))
}

func TestBadDownloadsFailInPreview(t *testing.T) {
	l := newLab(t)
	for want, change := range map[string]Props{
		"starts with http://":         {"url": "ftp://127.0.0.1/a.iso"},
		"does not say what kind":      {"url": "http://127.0.0.1/latest"},
		"is not a checksum":           {"checksum": "sha512:" + sum("")},
		"cannot download snippets":    {"contentType": "snippets"},
		"ends in .qcow2, .raw":        {"contentType": "import", "fileName": "a.img"},
		"give url or ociImage":        {"url": nil},
		"does not go with ociImage":   {"ociImage": "nginx:1"},
		"neither a digest nor creden": {"url": nil, "ociImage": "nginx@sha256:" + sum("")},
	} {
		_, err := l.Resource("Download", "image").TryPreview(with(download("http://127.0.0.1/a.iso"), change))
		assert.ErrorContains(t, err, want)
	}
}

func TestNodeDownloadsAnImageOnceWhateverHappensToItsSize(t *testing.T) {
	l := newLab(t)
	web := serve(t, map[string]string{"noble.img": qcow2("one")})
	image, inputs := l.Resource("Download", "noble"), download(web.URL+"noble.img")
	image.Up(inputs)
	assert.Equal(t, qcow2("one"), l.FileText(imageID))
	assert.Equal(t, []string{"POST /nodes/pve1/storage/local/download-url"}, l.Writes()[recordUploads:])

	web.publish("noble.img", qcow2("a newer release"))
	l.StoreFile(t, "pve1", imageID, []byte(qcow2("grown on the node")))
	outputs := image.Outputs
	image.RequireSettled(inputs)
	assert.Equal(t, outputs, image.Outputs)
	assert.Equal(t, 1, web.downloads())

	assert.Contains(t, image.Destroy().Warnings, "not what this resource stored")
	assert.Equal(t, []string{imageID}, l.VolumesOn("pve1", "local"))
}

func TestWrongChecksumLeavesNothing(t *testing.T) {
	l := newLab(t)
	web := serve(t, map[string]string{"a.iso": "one", "a.raw.xz": pack(t, "xz", "one")})
	for _, name := range []string{"a.iso", "a.raw.xz"} {
		image := l.Resource("Download", name)
		_, err := image.TryUp(with(download(web.URL+name), Props{"checksum": sum("two")}))
		require.ErrorContains(t, err, "checksum mismatch")
		assert.Empty(t, image.ID)
	}
	assert.Empty(t, l.VolumesOn("pve1", "local"))
}

func TestCompressedFilesAreUnpackedByWhoeverCan(t *testing.T) {
	l := newLab(t)
	disk := "boot" + strings.Repeat("\x00", 600<<10) + "data" + strings.Repeat("\x00", 600<<10)
	web := serve(t, map[string]string{})
	for name, endpoint := range map[string]string{
		"a.raw.xz": "upload", "b.raw.gz": "upload", "c.raw.zst": "upload", "d.iso.xz": "upload",
		"e.iso.gz": "download-url", "f.iso.zst": "download-url",
	} {
		packed := pack(t, name[strings.LastIndex(name, ".")+1:], disk)
		web.publish(name, packed)
		l.ClearRequests()
		image := l.Resource("Download", name)
		inputs := with(download(web.URL+name), Props{"checksum": fmt.Sprintf("SHA512:%X  %s\n", sha512.Sum512([]byte(packed)), name)})
		image.Up(inputs)
		assert.Equal(t, sum(disk), sum(l.FileText(image.Outputs.Text("volumeId"))), name)
		assert.Equal(t, []string{"POST /nodes/pve1/storage/local/" + endpoint}, l.Writes()[recordUploads:], name)
		image.RequireSettled(inputs)
	}
}

func TestTruncatedArchiveIsNotStored(t *testing.T) {
	l := newLab(t)
	for _, compression := range []string{"xz", "gz", "zst"} {
		packed := pack(t, compression, strings.Repeat("a disk ", 1000))
		web := serve(t, map[string]string{"a.raw." + compression: packed[:len(packed)-9]})
		_, err := l.Resource("Download", "image").TryUp(download(web.URL + "a.raw." + compression))
		require.Error(t, err, compression)
	}
	assert.Empty(t, l.VolumesOn("pve1", "local"))
}

func TestRawImagePublishedAsImgGetsAdvice(t *testing.T) {
	l := newLab(t)
	web := serve(t, map[string]string{"a.img": "a raw disk"})
	_, err := l.Resource("Download", "image").TryUp(download(web.URL + "a.img"))
	assert.ErrorContains(t, err, "fileName that ends in .raw")
}

func TestExistingFileIsAdoptedOnlyWithItsChecksum(t *testing.T) {
	l := newLab(t)
	packed := pack(t, "xz", qcow2("one"))
	web := serve(t, map[string]string{"noble.img": qcow2("one"), "noble.qcow2.xz": packed})
	l.StoreFile(t, "pve1", imageID, []byte(qcow2("one")))
	image, inputs := l.Resource("Download", "noble"), download(web.URL+"noble.img")

	for _, refused := range []Props{inputs, with(inputs, Props{"checksum": sum("other")})} {
		_, err := image.TryUp(refused)
		require.ErrorContains(t, err, "already exists")
		assert.Empty(t, image.ID)
	}
	image.Up(with(inputs, Props{"checksum": sum(qcow2("one"))}))
	image.Destroy()
	assert.Zero(t, web.downloads())

	image.Up(with(download(web.URL+"noble.qcow2.xz"), Props{"checksum": sum(packed)}))
	image.Destroy()
	assert.Equal(t, qcow2("one"), l.FileText(imageID))

	web.publish("noble.img", qcow2("two"))
	image.Up(with(inputs, Props{"overwrite": true}))
	assert.Equal(t, qcow2("two"), l.FileText(imageID))
	image.Destroy()
	assert.Empty(t, l.VolumesOn("pve1", "local"))
}

func TestTwoDownloadsWithOneNameDoNotOverwriteEachOther(t *testing.T) {
	l := newLab(t)
	web := serve(t, map[string]string{"v1/talos.raw.xz": pack(t, "xz", "v1"), "v2/talos.raw.xz": pack(t, "xz", "v2")})
	images := map[string]*providertest.Resource{"v1": l.Resource("Download", "v1"), "v2": l.Resource("Download", "v2")}
	apply := func(version string) func() error {
		return func() error {
			_, err := images[version].TryApply(download(web.URL + version + "/talos.raw.xz"))
			return err
		}
	}
	require.ErrorContains(t, l.Stack.Together(apply("v1"), apply("v2")), "Choose another fileName")
	assert.NotEmpty(t, images[l.FileText("local:import/talos.raw")].ID)
}

func TestNewURLIsFetchedOnlyIfItMayBeAnotherFile(t *testing.T) {
	l := newLab(t)
	web := serve(t, map[string]string{
		"v1/noble.img": qcow2("one"), "v2/noble.img": qcow2("two"), "mirror/noble.img": qcow2("two"), "plucky.img": qcow2("three"),
	})
	image := l.Resource("Download", "noble")
	image.Up(download(web.URL + "v1/noble.img"))

	_, err := image.TryUp(download(web.URL + "typo/noble.img"))
	require.ErrorContains(t, err, "404")
	assert.Equal(t, qcow2("one"), l.FileText(imageID))

	assert.Equal(t, providertest.Update, image.Up(download(web.URL+"v2/noble.img")).Action)
	assert.Equal(t, qcow2("two"), l.FileText(imageID))

	image.Up(download(strings.Replace(web.URL, "//", "//ops:rotated@", 1) + "v2/noble.img"))
	image.Up(with(download(web.URL+"v2/noble.img"), Props{"checksum": sum(qcow2("two"))}))
	image.Up(with(download(web.URL+"mirror/noble.img"), Props{"checksum": sum(qcow2("two"))}))
	assert.Equal(t, 2, web.downloads())

	assert.Equal(t, providertest.Replace, image.Up(download(web.URL+"plucky.img")).Action)
	assert.Equal(t, []string{"local:import/plucky.qcow2"}, l.VolumesOn("pve1", "local"))
}

func TestInterruptedDownloadIsKeptOnlyForTheSameURL(t *testing.T) {
	l := newLab(t)
	web := serve(t, map[string]string{"v1/noble.img": qcow2("v1"), "v2/noble.img": qcow2("v2")})
	for version, downloads := range map[string]int{"v1": 1, "v2": 2} {
		before, image := web.downloads(), l.Resource("Download", "noble")
		l.Inject(pvesim.Fault{Kind: pvesim.TaskFailsLate, Path: "*/download-url"})
		_, err := image.TryUp(download(web.URL + "v1/noble.img"))
		require.Error(t, err)

		image.Up(download(web.URL + version + "/noble.img"))
		assert.Equal(t, qcow2(version), l.FileText(imageID))
		assert.Equal(t, downloads, web.downloads()-before)
		image.Destroy()
	}
}

func TestRenamedDownloadKeepsItsFile(t *testing.T) {
	l := newLab(t)
	web := serve(t, map[string]string{"noble.img": qcow2("one")})
	old, renamed := l.Resource("Download", "old"), l.Resource("Download", "new")
	inputs := with(download(web.URL+"noble.img"), Props{"checksum": sum(qcow2("one"))})
	old.Up(inputs)
	l.Stack.Run(func() {
		renamed.Up(inputs)
		old.Destroy()
	})
	assert.Equal(t, qcow2("one"), l.FileText(imageID))
	renamed.RequireSettled(inputs)
}

func TestCredentialsInAURLStayOutOfMessagesAndState(t *testing.T) {
	l := newLab(t)
	web := serve(t, map[string]string{"a.iso": "one"})
	base := strings.Replace(web.URL, "//", "//ops:pa55word@", 1)
	for _, local := range []bool{false, true} {
		l.ClearRequests()
		image := l.Resource("Download", "image")
		result, err := image.TryUp(with(download(base+"absent.iso?sig=s1gnature"), Props{"fetchLocally": local}))
		require.ErrorContains(t, err, "404")
		said := err.Error() + result.Messages + result.Preview.Messages
		said += image.Up(with(download(base+"a.iso?sig=s1gnature"), Props{"fetchLocally": local})).Messages
		assert.NotContains(t, said, "pa55word")
		assert.NotContains(t, said, "s1gnature")
		image.Refresh()
		assert.True(t, image.Inputs.IsSecret("url") && image.Outputs.IsSecret("url"))
		assert.False(t, image.Outputs.IsSecret("volumeId"))
		assert.Equal(t, !local, strings.Contains(fmt.Sprintf("%#v", l.Requests()), "pa55word"), "sent to the node")
		image.Destroy()
	}
}

func TestImportedDownloadIsNotFetchedWhenItGainsAURL(t *testing.T) {
	l := newLab(t)
	web := serve(t, map[string]string{"ubuntu.img": qcow2("two")})
	l.StoreFile(t, "pve1", imageID, []byte(qcow2("one")))
	image := l.Resource("Download", "noble")
	image.RequireSettled(image.Import("pve1/" + imageID))

	inputs := download(web.URL + "ubuntu.img")
	assert.Equal(t, providertest.Update, image.Up(inputs).Action)
	image.RequireSettled(inputs)
	assert.Equal(t, qcow2("one"), l.FileText(imageID))
}

func TestOCIImageIsPulledFromProxmox91On(t *testing.T) {
	l := newLab(t, pvesim.Options{Version: pvesim.V8}).WithSSH()
	image, inputs := l.Resource("Download", "nginx"), Props{"node": "pve1", "storage": "local", "ociImage": "127.0.0.1:5000/nginx:1.27"}
	_, err := image.TryPreview(inputs)
	require.ErrorContains(t, err, "9.1 or later")

	l.Upgrade()
	image.Up(inputs)
	assert.Equal(t, []string{"local:vztmpl/nginx_1.27.tar"}, l.VolumesOn("pve1", "local"))
	image.RequireSettled(inputs)
	image.Destroy()
	assert.Empty(t, l.VolumesOn("pve1", "local"))
}

func TestFetchingLocallyNeedsNoPrivilegeOnTheNode(t *testing.T) {
	l := newLab(t)
	l.Stack.Config["apiToken"] = l.NewToken(t, pvesim.Grants{"/storage/local": {"Datastore.Audit", "Datastore.AllocateTemplate"}})
	image, inputs := l.Resource("Download", "image"), download(serve(t, map[string]string{"tools.iso": "one"}).URL+"tools.iso")
	_, err := image.TryPreview(inputs)
	require.ErrorContains(t, err, "Sys.AccessNetwork")

	image.Up(with(inputs, Props{"fetchLocally": true}))
	assert.Equal(t, "one", l.FileText(isoID))
}
