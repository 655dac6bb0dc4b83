package pvesim

import (
	"bytes"
	"crypto"
	"encoding/hex"
	"encoding/json"
	"path"
	"strings"

	"github.com/stretchr/testify/require"
)

// fixture returns the simulator's stand-in for a file that the recorder uploaded or served.
func fixture(sim *Sim, name string, size int) (data []byte) {
	sim.cluster.Do(func() {
		for _, volume := range sim.cluster.Storages[0].Volumes(sim.cluster.Nodes[0].Name) {
			if path.Base(volume.Name) == name {
				data = volume.Data
			}
		}
	})
	switch {
	case data != nil:
		return data
	case strings.HasSuffix(name, ".txt"):
		return bytes.Repeat([]byte("x"), size)
	}
	return make([]byte, size)
}

// learnChecksums pairs each checksum that the server accepted with that of the stand-in for the same file.
func (r *replay) learnChecksums() {
	hashes := map[string]crypto.Hash{"md5": crypto.MD5, "sha1": crypto.SHA1, "sha256": crypto.SHA256, "sha512": crypto.SHA512}
	for _, s := range r.steps {
		if s.failed() || !bytes.Contains(s.Params, []byte("checksum-algorithm")) {
			continue
		}
		var params struct {
			URL, Checksum string
			Algorithm     string `json:"checksum-algorithm"`
		}
		require.NoError(r.t, json.Unmarshal(s.Params, &params))
		file := recordedFile{Fixture: path.Base(params.URL)}
		if s.File != nil {
			file = *s.File
		}
		if _, known := r.varying.actual[params.Checksum]; !known {
			hash := hashes[params.Algorithm].New()
			hash.Write(fixture(r.sim, file.Fixture, file.Size))
			r.varying.actual[params.Checksum] = hex.EncodeToString(hash.Sum(nil))
		}
	}
}
