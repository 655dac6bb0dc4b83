package propstr

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// Size is a disk size in bytes.
type Size int64

// Binary units, which Proxmox writes as K, M, G and T.
const (
	KiB Size = 1 << (10 * (iota + 1))
	MiB
	GiB
	TiB
)

const largestSize = 1 << 53

var (
	sizePattern = regexp.MustCompile(`(?i)^(\d+(?:\.\d+)?) ?(?:([KMGT])(?:i?B)?)?$`)
	sizeUnits   = map[string]Size{"K": KiB, "M": MiB, "G": GiB, "T": TiB}
)

// ParseSize reads a size as a program declares it, where a bare number means GiB.
func ParseSize(text string) (Size, error) {
	size, ok := parseSize(text, GiB)
	if !ok || size == 0 {
		return 0, fmt.Errorf(`%q is not a size; write a positive number with K, M, G or T, such as "20G" (a bare number means GiB)`, text)
	}
	return size, nil
}

// ParseLimit is ParseSize for a container's volume, where 0 means no limit. Proxmox cuts such a size
// down to whole MiB, so it is rounded up to them here.
func ParseLimit(text string) (Size, error) {
	if size, ok := parseSize(text, GiB); ok {
		return (size + MiB - 1) / MiB * MiB, nil
	}
	return ParseSize(text)
}

// StoredSize reads a size as Proxmox stores it, where a bare number means bytes. It is 0 if unreadable.
func StoredSize(text string) Size {
	size, _ := parseSize(text, 1)
	return size
}

func parseSize(text string, unit Size) (Size, bool) {
	match := sizePattern.FindStringSubmatch(strings.TrimSpace(text))
	if match == nil {
		return 0, false
	}
	if match[2] != "" {
		unit = sizeUnits[strings.ToUpper(match[2])]
	}
	number, err := strconv.ParseFloat(match[1], 64)
	bytes := math.Ceil(number * float64(unit))
	if err != nil || bytes > largestSize {
		return 0, false
	}
	return Size(bytes), true
}

// String uses the largest exact unit, rounding up to KiB, so that the text means the same to
// Proxmox and to ParseSize.
func (s Size) String() string {
	if s == 0 {
		return "0"
	}
	for _, suffix := range []string{"T", "G", "M"} {
		if unit := sizeUnits[suffix]; s%unit == 0 {
			return fmt.Sprintf("%d%s", s/unit, suffix)
		}
	}
	return fmt.Sprintf("%dK", (s+KiB-1)/KiB)
}

// InGiB spells the size as Proxmox's allocation syntax wants it.
func (s Size) InGiB() string { return strconv.FormatFloat(float64(s)/float64(GiB), 'f', -1, 64) }

// Satisfies reports whether a volume of this size is the wanted one. Storages round up, LVM to
// extents of 4 MiB.
func (s Size) Satisfies(wanted Size) bool {
	const extent = 4 * MiB
	return s >= wanted && s <= (wanted+extent-1)/extent*extent
}
