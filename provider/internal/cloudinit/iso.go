package cloudinit

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
)

// This file writes an ISO 9660 (ECMA-119) image of one small directory. The Go libraries for it stage files on disk,
// where secrets do not belong, and stamp the time, which would make every build differ.

const (
	sectorSize = 2048

	firstDescriptorSector = 16
	primarySector         = 19 // of each tree: two path tables, then the directory
	jolietSector          = 22
	firstFileSector       = 25

	// Talos 1.12.0 does not look at a device of less than 64 KiB.
	leastSectors = 64
)

// A tree is one of the image's two views of the same files. Only Joliet's can hold names such as "user-data".
type tree struct {
	descriptorType byte
	escape         string
	sector         int
	encode         func(string) []byte
	fileName       func(string) string
}

var trees = []tree{
	{1, "", primarySector, func(s string) []byte { return []byte(s) }, func(s string) string { return strings.ToUpper(s) + ".;1" }},
	{2, "%/E", jolietSector, ucs2, func(s string) string { return s }},
}

func buildISO(label string, files []file) []byte {
	files = slices.SortedFunc(slices.Values(files), func(a, b file) int { return strings.Compare(a.name, b.name) })
	starts, sectors := make([]int, len(files)), firstFileSector
	for i, f := range files {
		starts[i] = sectors
		sectors += (len(f.content) + sectorSize - 1) / sectorSize
	}
	sectors = max(sectors, leastSectors)
	image := make([]byte, sectors*sectorSize)
	at := func(sector int) []byte { return image[sector*sectorSize:] }
	for i, f := range files {
		copy(at(starts[i]), f.content)
	}
	for i, t := range trees {
		t.describe(at(firstDescriptorSector+i), label, sectors)
		copy(at(t.sector), t.pathTable(binary.LittleEndian))
		copy(at(t.sector+1), t.pathTable(binary.BigEndian))
		directory := slices.Concat(t.root(0), t.root(1))
		for i, f := range files {
			directory = append(directory, record(t.encode(t.fileName(f.name)), starts[i], len(f.content), 0)...)
		}
		copy(at(t.sector+2), directory)
	}
	copy(at(firstDescriptorSector+len(trees)), "\xffCD001\x01") // ends the descriptors
	return image
}

// describe fills in a volume descriptor (sections 8.4 and 8.5).
func (t tree) describe(d []byte, label string, sectors int) {
	text := func(from, to int, value string) { copy(d[from:to], t.encode(value+strings.Repeat(" ", to-from))) }
	d[0] = t.descriptorType
	copy(d[1:], "CD001\x01")
	text(8, 40, "") // system
	text(40, 72, label)
	copy(d[80:], bothEndian32(sectors))
	copy(d[88:], t.escape)
	copy(d[120:], bothEndian16(1)) // volumes in the set
	copy(d[124:], bothEndian16(1)) // this volume's number
	copy(d[128:], bothEndian16(sectorSize))
	copy(d[132:], bothEndian32(len(t.pathTable(binary.BigEndian))))
	binary.LittleEndian.PutUint32(d[140:], uint32(t.sector))
	binary.BigEndian.PutUint32(d[148:], uint32(t.sector+1))
	copy(d[156:], t.root(0))
	text(190, 702, "") // set, publisher, preparer, application
	for from := 702; from < 813; from += 37 {
		text(from, from+36, "") // copyright, abstract and bibliography files
	}
	copy(d[813:], bytes.Repeat([]byte("0000000000000000\x00"), 4)) // four dates, none specified
	d[881] = 1                                                     // file structure version
}

// pathTable lists the only directory (section 9.4).
func (t tree) pathTable(order binary.AppendByteOrder) []byte {
	entry := order.AppendUint32([]byte{1, 0}, uint32(t.sector+2))
	return append(order.AppendUint16(entry, 1), 0, 0)
}

// root is the record of the directory itself (name 0) or its parent (name 1).
func (t tree) root(name byte) []byte {
	const isDirectory = 2
	return record([]byte{name}, t.sector+2, sectorSize, isDirectory)
}

// record is a directory record (section 9.1), dated 1 January 2000.
func record(name []byte, sector, size int, flags byte) []byte {
	r := slices.Concat([]byte{0, 0}, bothEndian32(sector), bothEndian32(size), []byte{100, 1, 1, 0, 0, 0, 0},
		[]byte{flags, 0, 0}, bothEndian16(1), []byte{byte(len(name))}, name)
	if len(r)%2 == 1 {
		r = append(r, 0)
	}
	r[0] = byte(len(r))
	return r
}

func bothEndian16(n int) []byte {
	return binary.BigEndian.AppendUint16(binary.LittleEndian.AppendUint16(nil, uint16(n)), uint16(n))
}

func bothEndian32(n int) []byte {
	return binary.BigEndian.AppendUint32(binary.LittleEndian.AppendUint32(nil, uint32(n)), uint32(n))
}

func ucs2(text string) (encoded []byte) {
	for _, r := range text {
		encoded = binary.BigEndian.AppendUint16(encoded, uint16(r))
	}
	return encoded
}
