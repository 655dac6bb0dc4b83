package storage

import (
	"bytes"
	"context"
	"fmt"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// record is a small number that is kept on a storage, where every process can see it. Zero is no record.
//
// The API has no notes for a file and cannot read one, but it uploads files and tells their size. So a record is a
// hidden file of that many sectors. Proxmox does not list hidden files, and reaches them by name.
type record struct{ storageFile }

const (
	sectorSize = 512
	recordText = "Pulumi's Proxmox provider counts the users of a file or disk by the size of this file.\n"
)

var recordEndings = map[FileType]string{ISO: ".iso", Template: ".tar.gz", Import: ".raw"}

// recordBeside returns the record of that name in the file's directory.
func recordBeside(s storageFile, name string) record {
	s.location = fileAt(s.node, s.storage(), s.contentType(), ".pulumi-"+name+recordEndings[s.contentType()])
	return record{s}
}

func (r record) read(ctx context.Context) (int, error) {
	found, err := r.lookUp(ctx, r.API)
	if found == nil {
		return 0, err
	}
	return int(found.Size / sectorSize), nil
}

func (r record) write(ctx context.Context, number int) error {
	content := bytes.Repeat([]byte("\n"), number*sectorSize)
	copy(content, recordText)
	switch {
	case number == 0:
		return DeleteVolume(ctx, r.API, r.node, r.volumeID)
	case r.contentType() == Snippets:
		return r.withSSHAdvice(r.SSH.WriteFile(ctx, r.node, r.filePath(), bytes.NewReader(content), 0o644))
	}
	return r.upload(ctx, r.API, blobOf(content))
}

// change writes the record if its number differs.
func (r record) change(ctx context.Context, from, to int) error {
	if from == to {
		return nil
	}
	pve.Report(ctx).Debug(fmt.Sprintf("record %s goes from %d to %d", r.location, from, to))
	return r.write(ctx, to)
}
