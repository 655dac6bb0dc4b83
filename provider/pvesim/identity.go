package pvesim

import (
	"cmp"
	"crypto/rand"
	"crypto/tls"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/pki"
)

// Identity is the text that the cluster's root CA is derived from. See [Options.Identity].
func (s *Sim) Identity() string { return s.certificates().Identity }

// SetIdentity gives the cluster the root CA of another identity and a new web certificate, as a reinstallation or
// joining another cluster does. An empty identity is unlike any other. Guests, users and all else stay.
func (s *Sim) SetIdentity(identity string) error {
	certificates, err := pki.New(cmp.Or(identity, rand.Text()), s.Nodes())
	if err != nil {
		return err
	}
	s.cluster.Do(func() { s.cluster.Certificates = certificates })
	return nil
}

// RenewCertificate replaces the web certificate for new connections. TLSFingerprint changes, and CACert does not.
func (s *Sim) RenewCertificate() error { return s.SetIdentity(s.Identity()) }

// CACert is the cluster's root CA in PEM. It signed the nodes' certificate.
func (s *Sim) CACert() string { return pki.PEM(s.certificates().Root) }

// TLSFingerprint is the SHA-256 of the nodes' certificate, as Proxmox shows it.
func (s *Sim) TLSFingerprint() string { return pki.Fingerprint(s.certificates().Web.Leaf) }

func (s *Sim) certificates() (certificates *pki.Certificates) {
	s.cluster.Do(func() { certificates = s.cluster.Certificates })
	return certificates
}

func (s *Sim) webCertificate(node *core.Node) (certificate *tls.Certificate) {
	s.cluster.Do(func() { certificate = s.cluster.WebCertificate(node) })
	return certificate
}
