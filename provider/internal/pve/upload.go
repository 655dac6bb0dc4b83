package pve

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"strings"
	"time"
)

// Field is a form field of an upload.
type Field struct{ Name, Value string }

// Upload is a file that is streamed as a multipart form.
type Upload struct {
	Fields   []Field // sent in this order, before the file
	FileName string
	Size     int64
	Open     func() (io.ReadCloser, error) // called for each try
}

// sourceError is a failure on this side of an upload, which no retry mends.
type sourceError struct{ error }

func (e sourceError) Unwrap() error { return e.error }

// attach makes the upload the request's body. Proxmox takes no chunked encoding, so the length is computed first.
func (u *Upload) attach(req *http.Request, progress func()) error {
	var frame bytes.Buffer
	form := multipart.NewWriter(&frame)
	var err error
	for _, field := range u.Fields {
		err = errors.Join(err, form.WriteField(field.Name, field.Value))
	}
	_, fileErr := form.CreateFormFile("filename", u.FileName)
	head := frame.Len()
	if err := errors.Join(err, fileErr, form.Close()); err != nil {
		return err
	}
	file, err := u.Open()
	if err != nil {
		return err
	}
	content := &uploadReader{upload: u, file: file, progress: progress, reporter: Report(req.Context()), reported: time.Now()}
	req.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(frame.Bytes()[:head]), content, strings.NewReader(frame.String()[head:])), file}
	req.ContentLength = int64(frame.Len()) + u.Size
	req.Header.Set("Content-Type", form.FormDataContentType())
	return nil
}

type uploadReader struct {
	upload   *Upload
	file     io.Reader
	sent     int64
	progress func()
	reporter Reporter
	reported time.Time
}

func (r *uploadReader) Read(p []byte) (int, error) {
	n, err := r.file.Read(p)
	r.sent += int64(n)
	name, size, ended := r.upload.FileName, r.upload.Size, errors.Is(err, io.EOF)
	switch {
	case r.sent > size || ended && r.sent < size:
		return 0, sourceError{fmt.Errorf("%s changed size during its upload: %d bytes were expected", name, size)}
	case err != nil && !ended:
		return 0, sourceError{fmt.Errorf("reading %s: %w", name, err)}
	}
	r.progress()
	if size > 0 && time.Since(r.reported) > time.Second {
		r.reported = time.Now()
		r.reporter.Status(fmt.Sprintf("uploading %s: %d of %d MiB (%d%%)", name, r.sent>>20, size>>20, 100*r.sent/size))
	}
	return n, err
}
