package pvesim

import (
	"bytes"
	"crypto"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"path"

	"github.com/stretchr/testify/require"
)

// fixture returns a stand-in, of the same size and format, for a file that the recorder uploaded.
func fixture(name string, size int) []byte {
	data := make([]byte, size)
	if extension := path.Ext(name); extension == ".qcow2" || extension == ".img" {
		copy(data, "QFI\xfb\x00\x00\x00\x03")
		binary.BigEndian.PutUint64(data[24:], 64<<20)
	}
	return data
}

// learnChecksums pairs each checksum that the server accepted for an upload with that of its stand-in.
func (r *replay) learnChecksums() {
	hashes := map[string]crypto.Hash{"md5": crypto.MD5, "sha1": crypto.SHA1, "sha256": crypto.SHA256, "sha512": crypto.SHA512}
	for _, s := range r.steps {
		if s.failed() || s.File == nil || !bytes.Contains(s.Params, []byte("checksum-algorithm")) {
			continue
		}
		var params struct {
			Checksum  string
			Algorithm string `json:"checksum-algorithm"`
		}
		require.NoError(r.t, json.Unmarshal(s.Params, &params))
		if _, known := r.varying.actual[params.Checksum]; !known {
			hash := hashes[params.Algorithm].New()
			hash.Write(fixture(s.File.Fixture, s.File.Size))
			r.varying.actual[params.Checksum] = hex.EncodeToString(hash.Sum(nil))
		}
	}
}
