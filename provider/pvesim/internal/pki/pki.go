// Package pki makes a cluster's root CA and the web certificate that it signs.
package pki

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"strings"
	"time"

	"github.com/google/uuid"
)

// Certificates is never changed once it is made.
type Certificates struct {
	// Identity is the text that Root is derived from.
	Identity string
	Root     *x509.Certificate
	// Web serves all nodes.
	Web tls.Certificate
}

// New returns the root CA of an identity, which is the same each time, and a new web certificate.
func New(identity string, nodes []string) (*Certificates, error) {
	// Ed25519 signs without randomness, so the identity decides every byte of the root certificate.
	seed := sha256.Sum256([]byte(identity))
	rootKey := ed25519.NewKeyFromSeed(seed[:])
	template := &x509.Certificate{
		Subject: pkix.Name{
			CommonName:         "Proxmox Virtual Environment",
			OrganizationalUnit: []string{uuid.NewSHA1(uuid.Nil, seed[:]).String()},
			Organization:       []string{"PVE Cluster Manager CA"},
		},
		SerialNumber: big.NewInt(1),
		// The clock of testing/synctest starts in 2000.
		NotBefore: time.Date(1999, 1, 1, 0, 0, 0, 0, time.UTC), NotAfter: time.Date(2099, 1, 1, 0, 0, 0, 0, time.UTC),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	root, err := sign(template, template, rootKey.Public(), rootKey)
	if err != nil {
		return nil, err
	}
	webKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	web, err := sign(&x509.Certificate{
		Subject: pkix.Name{
			CommonName: nodes[0], OrganizationalUnit: []string{"PVE Cluster Node"}, Organization: []string{"Proxmox Virtual Environment"},
		},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(2, 0, 0),
		DNSNames: append([]string{"localhost"}, nodes...), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, root, webKey.Public(), rootKey)
	if err != nil {
		return nil, err
	}
	return &Certificates{
		Identity: identity, Root: root,
		Web: tls.Certificate{Certificate: [][]byte{web.Raw}, PrivateKey: webKey, Leaf: web},
	}, nil
}

func sign(template, issuer *x509.Certificate, publicKey any, issuerKey ed25519.PrivateKey) (*x509.Certificate, error) {
	der, err := x509.CreateCertificate(rand.Reader, template, issuer, publicKey, issuerKey)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}

// PEM is a certificate as its file holds it.
func PEM(certificate *x509.Certificate) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw}))
}

// Fingerprint is a certificate's SHA-256, as Proxmox shows it.
func Fingerprint(certificate *x509.Certificate) string {
	return strings.ReplaceAll(fmt.Sprintf("% X", sha256.Sum256(certificate.Raw)), " ", ":")
}

// Issue returns a certificate for DNS names from a CA that nobody trusts.
func Issue(names []string) (*tls.Certificate, error) {
	public, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	leaf, err := sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: names[0]}, DNSNames: names, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(0, 0, 90),
	}, &x509.Certificate{Subject: pkix.Name{CommonName: "Simulated CA"}}, public, key)
	if err != nil {
		return nil, err
	}
	return &tls.Certificate{Certificate: [][]byte{leaf.Raw}, PrivateKey: key, Leaf: leaf}, nil
}
