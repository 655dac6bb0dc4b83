// Package formdata reads an upload as strictly as pveproxy does, which is far stricter than the multipart standard:
// it takes three known fields in a fixed order, and then the file.
package formdata

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
)

// window is as far as pveproxy looks ahead.
const window = 64 << 10

var (
	// ErrNotMultipart is answered by closing the connection.
	ErrNotMultipart = errors.New("not a multipart form")
	// ErrDisorder is a field that is unknown or out of order. It is answered by a bare 400.
	ErrDisorder = errors.New("a field is unknown or out of order")
	// ErrIncomplete is a form whose file does not begin or does not end.
	ErrIncomplete = errors.New("upload failed")

	fieldOrder    = []string{"content", "checksum-algorithm", "checksum"}
	boundaryParam = regexp.MustCompile(`^multipart/form-data\s*[;,](?:.*[;,])?\s*boundary\s*=\s*([^\s;,]+)`)
	fileHeader    = regexp.MustCompile(`^Content-Disposition: form-data; name="([^"]*)"; filename="([^"]+)"`)
	blankLine     = regexp.MustCompile(`\r?\n\r?\n`)
)

// Open returns the form's fields, with the file's name under "filename", and the file's content.
func Open(contentType string, body io.Reader) (map[string]string, io.Reader, error) {
	match := boundaryParam.FindStringSubmatch(contentType)
	if match == nil {
		return nil, nil, ErrNotMultipart
	}
	// Quotes count as part of the boundary, so a quoted one is never found.
	boundary := "--" + match[1]
	buffered := bufio.NewReaderSize(body, window)
	head, _ := buffered.Peek(window)
	starts := partStarts(head, boundary)
	fields := map[string]string{}
	for _, name := range fieldOrder {
		for i := 0; i+1 < len(starts); i++ {
			header, value := split(head[starts[i]:starts[i+1]])
			if !strings.Contains(header, `Content-Disposition: form-data; name="`+name+`"`) {
				continue
			}
			if i > 0 {
				return nil, nil, ErrDisorder
			}
			fields[name] = strings.TrimSpace(value[:max(0, strings.LastIndex(value, boundary))])
			starts = starts[1:]
			break
		}
	}
	offset, err := findFile(head, starts, fields)
	if err != nil {
		return nil, nil, err
	}
	if _, err := buffered.Discard(offset); err != nil {
		return nil, nil, err
	}
	return fields, &fileReader{form: buffered, end: []byte(boundary + "--")}, nil
}

func partStarts(head []byte, boundary string) []int {
	var starts []int
	for _, at := range regexp.MustCompile(regexp.QuoteMeta(strings.ToValidUTF8(boundary, "?"))+`\r?\n`).FindAllIndex(head, -1) {
		starts = append(starts, at[1])
	}
	return starts
}

func split(part []byte) (header, value string) {
	at := blankLine.FindIndex(part)
	if at == nil {
		return "", ""
	}
	return string(part[:at[0]]), string(part[at[1]:])
}

// findFile notes the file's name and returns where its content begins.
func findFile(head []byte, starts []int, fields map[string]string) (int, error) {
	for i, start := range starts {
		header, rest := split(head[start:])
		match := fileHeader.FindStringSubmatch(header)
		switch {
		case match == nil:
			continue
		case i > 0:
			return 0, ErrDisorder
		case match[1] != "filename":
			return 0, fmt.Errorf("wrong field name '%s' for file upload, expected 'filename'", match[1])
		}
		fields["filename"] = strings.TrimSpace(match[2])
		return len(head) - len(rest), nil
	}
	return 0, ErrIncomplete
}

// fileReader yields everything up to the form's closing delimiter, so a field behind the file becomes part of it.
type fileReader struct {
	form  *bufio.Reader
	end   []byte
	clear int // buffered bytes that are known to be content
	last  bool
}

func (r *fileReader) Read(p []byte) (int, error) {
	if r.clear == 0 && !r.last {
		ahead, err := r.form.Peek(window)
		if at := bytes.Index(ahead, r.end); at >= 0 {
			r.clear, r.last = len(trimLineEnd(ahead[:at])), true
		} else if err != nil {
			return 0, ErrIncomplete
		} else {
			r.clear = len(ahead) - len(r.end) - len("\r\n")
		}
	}
	if r.clear == 0 {
		return 0, io.EOF
	}
	n, err := r.form.Read(p[:min(len(p), r.clear)])
	r.clear -= n
	return n, err
}

func trimLineEnd(content []byte) []byte {
	if line, cut := bytes.CutSuffix(content, []byte("\n")); cut {
		return bytes.TrimSuffix(line, []byte("\r"))
	}
	return content
}
