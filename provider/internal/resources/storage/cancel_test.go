package storage_test

import (
	"context"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
)

// cancelMidUpload applies inputs through a relay that passes on the first MiB of an upload, then stalls and cancels the run.
func cancelMidUpload(t *testing.T, l *providertest.Lab, file *providertest.Resource, inputs Props) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	returned := make(chan struct{})
	defer close(returned)
	relay := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("tcp", strings.TrimPrefix(l.Endpoint(), "https://"))
		if err != nil {
			return
		}
		defer server.Close()
		go func() { _, _ = io.Copy(client, server) }()
		if _, err := io.CopyN(server, client, 1<<20); err == nil {
			cancel()
			<-returned
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()

	l.Stack.Context, l.Stack.Config["endpoint"] = ctx, "https://"+listener.Addr().String()
	_, err = file.TryApply(inputs)
	l.Stack.Context, l.Stack.Config["endpoint"] = t.Context(), l.Endpoint()
	require.Error(t, err)
	require.Error(t, ctx.Err(), "the run failed before its upload: %v", err)
}

func largeISO(t *testing.T, fill string) (inputs Props, sha256 string) {
	content := strings.Repeat(fill, 32<<20)
	return with(iso, Props{"content": nil, "source": fileAsset(t, content)}), sum(content)
}

func storedSum(l *providertest.Lab) string {
	file, _ := l.StoredFile("pve1", isoID)
	return file.SHA256
}

func TestUploadCancelledHalfwayLeavesNoFileAndIsRepeated(t *testing.T) {
	l := newLab(t)
	file := l.Resource("File", "file")
	inputs, want := largeISO(t, "a")
	cancelMidUpload(t, l, file, inputs)
	assert.Empty(t, l.VolumesOn("pve1", "local"))

	file.Refresh()
	file.Up(inputs)
	assert.Equal(t, want, storedSum(l))
	file.RequireSettled(inputs)
	file.Destroy()
	assert.Empty(t, l.VolumesOn("pve1", "local"))
}

func TestUpdateCancelledHalfwayKeepsTheOldFileUntilItIsRepeated(t *testing.T) {
	l := newLab(t)
	file := l.Resource("File", "file")
	old, oldSum := largeISO(t, "a")
	file.Up(old)
	// The size stays the same, so it cannot tell the two apart.
	inputs, want := largeISO(t, "b")
	cancelMidUpload(t, l, file, inputs)
	assert.Equal(t, oldSum, storedSum(l))

	file.Refresh()
	assert.Equal(t, providertest.Update, file.Up(inputs).Action)
	assert.Equal(t, want, storedSum(l))
	file.RequireSettled(inputs)
}

func TestUploadCancelledHalfwayHasNoClaimToALaterFileOfThatName(t *testing.T) {
	l := newLab(t)
	file := l.Resource("File", "file")
	inputs, _ := largeISO(t, "a")
	cancelMidUpload(t, l, file, inputs)

	l.StoreFile(t, "pve1", isoID, []byte("someone else's"))
	_, err := file.TryUp(inputs)
	require.ErrorContains(t, err, "already exists")
	file.Destroy()
	assert.Equal(t, "someone else's", l.FileText(isoID))
}
