package pvesim

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"path"
	"strings"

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

// prepareHost gives the simulator what the recorded host had beyond the preset.
func (r *replay) prepareHost() {
	r.sim.SetDirectory("not-a-secret", []string{"alice", "bob"}, map[string][]string{"devs": {"alice"}})
	switch r.name {
	case "node-dns-hosts-time":
		r.sim.Do(r.t, "PUT", "/nodes/pve/dns", Params{"search": "lab.example"})
	case "node-certificates":
		r.replaceCertificates()
	}
}

// replaceCertificates puts stand-ins in the place of the recorded certificates, whose keys are redacted.
func (r *replay) replaceCertificates() {
	type pair struct{ certificate, key string }
	standIns := map[string]pair{}
	var first pair
	for _, s := range r.steps {
		var params map[string]any
		require.NoError(r.t, json.Unmarshal(s.Params, &params))
		recorded, _ := params["certificates"].(string)
		if block, _ := pem.Decode([]byte(recorded)); block != nil && standIns[recorded] == (pair{}) {
			original, err := x509.ParseCertificate(block.Bytes)
			require.NoError(r.t, err)
			key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
			require.NoError(r.t, err)
			original.PublicKey = key.Public()
			der, err := x509.CreateCertificate(rand.Reader, original, original, key.Public(), key)
			require.NoError(r.t, err)
			keyDER, err := x509.MarshalPKCS8PrivateKey(key)
			require.NoError(r.t, err)
			standIns[recorded] = pair{
				string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
				string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})),
			}
			first = cmp.Or(first, standIns[recorded])
		}
		standIn := cmp.Or(standIns[recorded], first)
		if standIns[recorded] != (pair{}) {
			params["certificates"] = standIn.certificate
		}
		if params["key"] == "<redacted private key>" {
			params["key"] = standIn.key
		}
		if strings.Contains(s.Reason, "key does not match") {
			params["key"] = first.key
		}
		var err error
		s.Params, err = json.Marshal(params)
		require.NoError(r.t, err)
	}
}
