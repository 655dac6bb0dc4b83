package pve

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

func newHTTPClient(o Options, config *tls.Config, timeouts Timeouts) *http.Client {
	proxy := http.ProxyFromEnvironment
	if o.Proxy != nil {
		proxy = func(r *http.Request) (*url.URL, error) { return o.Proxy(r.URL) }
	}
	return &http.Client{
		Transport: &http.Transport{
			Proxy:               proxy,
			DialContext:         (&net.Dialer{Timeout: timeouts.Connect}).DialContext,
			TLSClientConfig:     config,
			TLSHandshakeTimeout: timeouts.FirstReply,
			// Proxmox closes a connection after 5 idle seconds, and a write must not meet a closing socket.
			IdleConnTimeout:        3 * time.Second,
			MaxIdleConnsPerHost:    128,
			MaxResponseHeaderBytes: 1 << 20,
		},
		// The API never redirects, and following a gateway's redirect would carry the headers elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// tlsConfig applies the strictest setting given: a fingerprint, else a CA, else insecure.
func tlsConfig(o Options) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, ClientSessionCache: tls.NewLRUClientSessionCache(0)}
	pins, err := ParseFingerprints(o.TLSFingerprint)
	if err != nil {
		return nil, err
	}
	if o.CACert != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(o.CACert)) {
			return nil, errors.New("caCert holds no PEM certificate; the cluster's is /etc/pve/pve-root-ca.pem on any node")
		}
	}
	config.InsecureSkipVerify = len(pins) > 0 || o.Insecure && o.CACert == ""
	if len(pins) > 0 {
		config.VerifyConnection = func(state tls.ConnectionState) error {
			if got := Fingerprint(state.PeerCertificates[0]); !slices.Contains(pins, got) {
				return pinMismatchError{got}
			}
			return nil
		}
	}
	return config, nil
}

// Fingerprint is a certificate's SHA-256 as Proxmox shows it.
func Fingerprint(cert *x509.Certificate) string {
	sum := sha256.Sum256(cert.Raw)
	return formatFingerprint(sum[:])
}

func formatFingerprint(sum []byte) string {
	return strings.ReplaceAll(fmt.Sprintf("% X", sum), " ", ":")
}

// ParseFingerprints reads SHA-256 fingerprints separated by commas, in either case, with or without colons.
func ParseFingerprints(text string) ([]string, error) {
	var pins []string
	for part := range strings.SplitSeq(strings.ToLower(text), ",") {
		if strings.TrimSpace(part) == "" {
			continue
		}
		// openssl prints "sha256 Fingerprint=AB:...".
		digits := strings.TrimPrefix(strings.TrimSpace(part[strings.LastIndex(part, "=")+1:]), "sha256:")
		sum, err := hex.DecodeString(strings.ReplaceAll(digits, ":", ""))
		if err != nil || len(sum) != sha256.Size {
			return nil, errors.New("tlsFingerprint must be a SHA-256 fingerprint of 64 hex digits, as `pvenode cert info` shows it; " +
				"separate several with commas")
		}
		pins = append(pins, formatFingerprint(sum))
	}
	return pins, nil
}

type pinMismatchError struct{ got string }

func (e pinMismatchError) Error() string {
	return "its certificate has the SHA-256 fingerprint " + e.got + ", which is not in tlsFingerprint"
}

// explainTLS describes a rejected certificate. The reason is empty for any other error.
func explainTLS(err error) (reason, advice string) {
	if mismatch, ok := errors.AsType[pinMismatchError](err); ok {
		return mismatch.Error(), "If the certificate was renewed, or this is another node, check the fingerprint with " +
			"`pvenode cert info` on the node and add it to tlsFingerprint."
	}
	if rejected, ok := errors.AsType[*tls.CertificateVerificationError](err); ok && len(rejected.UnverifiedCertificates) > 0 {
		return fmt.Sprintf("its TLS certificate is not trusted (%v)", rejected.Err),
			"The certificate's SHA-256 fingerprint is " + Fingerprint(rejected.UnverifiedCertificates[0]) + ". " +
				"If `pvenode cert info` on the node shows the same, set tlsFingerprint to it. " +
				"Or set caCert to the cluster's /etc/pve/pve-root-ca.pem, or set insecure to true to skip verification."
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok || errors.Is(err, http.ErrSchemeMismatch) {
		return "it does not speak TLS", "Check the port in endpoint: Proxmox serves HTTPS on 8006."
	}
	return "", ""
}
