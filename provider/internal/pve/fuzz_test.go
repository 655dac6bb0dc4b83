package pve

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzReply(f *testing.F) {
	f.Add(200, `{"data":{"vmid":"100","cores":2.0,"template":true,"tags":null,"lxc":[["a","b"]]},"total":"1"}`)
	f.Add(400, `{"data":null,"errors":{"vmid":"invalid format\n"},"message":"Parameter verification failed.\n"}`)
	f.Add(403, `{"data":null,"message":"Permission check failed (/vms/100, |)"}`)
	f.Add(502, `<html><title>Bad gateway</title>`)
	f.Add(595, ``)
	f.Add(200, `[]`)
	c, err := New(Options{Endpoint: "127.0.0.1", APIToken: "ci@pve!test=secret-value"})
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, status int, body string) {
		req := request{method: http.MethodPost, path: "/nodes/pve1/qemu"}
		rep, err := c.interpret(c.endpoints[0], req, &http.Response{StatusCode: status}, []byte(body))
		if err != nil {
			require.NotContains(t, err.Error(), "secret-value")
			require.False(t, IsOutcomeUnknown(err) && (IsNotFound(err) || IsIDConflict(err)))
			return
		}
		require.Equal(t, http.StatusOK, status)
		var lenient struct {
			VMID     Int
			Cores    Float
			Template Bool
			Tags     String
		}
		for _, out := range []any{&lenient, &Values{}, &[]Values{}} {
			if err := rep.decode(req, out); err != nil {
				require.ErrorContains(t, err, req.path)
			}
		}
	})
}

func FuzzFingerprints(f *testing.F) {
	f.Add("sha256 Fingerprint=" + formatFingerprint(make([]byte, 32)) + ", ")
	f.Add("AB:CD")
	f.Fuzz(func(t *testing.T, text string) {
		pins, _ := ParseFingerprints(text)
		for _, pin := range pins {
			require.Regexp(t, `^([0-9A-F]{2}:){31}[0-9A-F]{2}$`, pin)
		}
	})
}
