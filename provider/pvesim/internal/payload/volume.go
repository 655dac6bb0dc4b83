package payload

import (
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
)

const sumPrefix = "sum:"

// OfVolume describes a file on a storage.
func OfVolume(v *core.Volume) *File {
	if int64(len(v.Data)) == v.Size {
		return Of(v.Data)
	}
	file := &File{Size: v.Size, Format: v.Meta["format"], Simulated: v.Meta["simulated"] == "true", Sums: map[string]string{}}
	file.VirtualSize, _ = strconv.ParseInt(v.Meta[core.VirtualSize], 10, 64)
	for key, value := range v.Meta {
		if algorithm, isSum := strings.CutPrefix(key, sumPrefix); isSum {
			file.Sums[algorithm] = value
		}
	}
	return file
}

// Store puts the file on a storage under a name such as iso/x.iso, replacing any file of that name.
func (f *File) Store(s *core.Storage, node, name string) (*core.Volume, error) {
	v, err := s.PutFile(node, name, f.Bytes)
	if err != nil {
		return nil, err
	}
	v.Size = f.Size
	v.Meta["format"] = f.Format
	v.Meta[core.VirtualSize] = strconv.FormatInt(f.SizeAs(f.Format), 10)
	v.Meta["simulated"] = strconv.FormatBool(f.Simulated)
	if f.Image != "" {
		v.Meta["image"] = f.Image
	}
	for algorithm, sum := range f.Sums {
		v.Meta[sumPrefix+algorithm] = sum
	}
	return v, nil
}

// SizeAs is the size of the disk that the file holds when it is opened in a format. Any file opens as raw.
func (f *File) SizeAs(format string) int64 {
	if format == "raw" || format != f.Format {
		return Sectors(f.Size)
	}
	return f.VirtualSize
}
