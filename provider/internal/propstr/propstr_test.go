package propstr

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOptionsKeepWhatTheyDoNotUnderstand(t *testing.T) {
	options := Parse("local:vm-1-disk-0,size=4G,future=a=b", "file")
	assert.Equal(t, Options{"file": "local:vm-1-disk-0", "size": "4G", "future": "a=b"}, options)
	assert.Equal(t, "local:vm-1-disk-0,future=a=b,size=4G", options.Format("file"))
}

func TestSizes(t *testing.T) {
	for text, want := range map[string]string{
		"20": "20G", "20G": "20G", " 20 GiB": "20G", "20gb": "20G", "0.5": "512M", "1024G": "1T", "1536M": "1536M", "7K": "7K",
	} {
		size, err := ParseSize(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, size.String(), text)
	}
	for _, text := range []string{"", "0", "-1G", "+5G", "1,5G", "20X", "G", "1e3", "99999999999T"} {
		_, err := ParseSize(text)
		assert.ErrorContains(t, err, "is not a size", text)
	}
	assert.Equal(t, 4*MiB, StoredSize("4194304"))
	assert.True(t, (12 * MiB).Satisfies(9*MiB))
	assert.False(t, (GiB + MiB).Satisfies(GiB))
}

func FuzzPropertyString(f *testing.F) {
	for _, seed := range []string{"", "virtio=BC:24:11:00:00:01,bridge=vmbr0", "a,b", "=,,x=", "file=a=b", "file= 0", " ,\n"} {
		f.Add(seed, "value")
	}
	f.Fuzz(func(t *testing.T, text, value string) {
		options := Parse(text, "file")
		if IsValue(value) {
			options["added"] = value
		}
		assert.Equal(t, options, Parse(options.Format("file"), "file"))
	})
}

func FuzzSize(f *testing.F) {
	for _, seed := range []string{"20", "1.5T", "0.0001K", "8191T", "x"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		size, err := ParseSize(text)
		if err != nil {
			return
		}
		again, err := ParseSize(size.String())
		require.NoError(t, err)
		assert.Equal(t, again, StoredSize(size.String()))
		assert.True(t, again.Satisfies(size))
	})
}
