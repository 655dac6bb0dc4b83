package storage_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

// BenchmarkUpload4GiB reports the peak resident memory of this process, which holds the simulator as well as the provider.
func BenchmarkUpload4GiB(b *testing.B) {
	const size = 4 << 30
	path := filepath.Join(b.TempDir(), "large.iso")
	require.NoError(b, os.WriteFile(path, nil, 0o600))
	require.NoError(b, os.Truncate(path, size))
	source, err := resource.NewPathAsset(path)
	require.NoError(b, err)
	sim := pvesim.Test(b, pvesim.Options{})
	file := providertest.On(b, sim).Resource("File", "large")
	before := peakMemory(b)

	b.SetBytes(size)
	for b.Loop() {
		file.Apply(with(iso, Props{"content": nil, "source": source}))
		received, _ := sim.StoredFile("pve1", isoID)
		require.Equal(b, source.Hash, received.SHA256)
		file.Destroy()
	}
	b.ReportMetric(before, "MiB-before")
	b.ReportMetric(peakMemory(b), "MiB-peak")
}

func peakMemory(b *testing.B) (mebibytes float64) {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		b.Skip("peak memory is read from Linux's /proc")
	}
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes float64
	_, err = fmt.Sscan(rest, &kibibytes)
	require.NoError(b, err)
	return kibibytes / 1024
}
