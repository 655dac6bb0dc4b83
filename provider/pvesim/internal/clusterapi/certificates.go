package clusterapi

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net/netip"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/pki"
)

var keyTypes = map[x509.PublicKeyAlgorithm]string{x509.Ed25519: "ED25519", x509.ECDSA: "id-ecPublicKey"}

func listCertificates(r *api.Request) (any, error) {
	certificates := r.Cluster.Certificates
	return []object{certificateInfo("pve-root-ca.pem", certificates.Root), certificateInfo("pve-ssl.pem", certificates.Web.Leaf)}, nil
}

func certificateInfo(filename string, certificate *x509.Certificate) object {
	names := []string{}
	for _, ip := range certificate.IPAddresses {
		address, _ := netip.AddrFromSlice(ip)
		names = append(names, address.StringExpanded())
	}
	return object{
		"filename": filename, "pem": pki.PEM(certificate), "fingerprint": pki.Fingerprint(certificate),
		"subject": distinguishedName(certificate.Subject), "issuer": distinguishedName(certificate.Issuer),
		"notbefore": certificate.NotBefore.Unix(), "notafter": certificate.NotAfter.Unix(),
		"san":             append(names, certificate.DNSNames...),
		"public-key-type": keyTypes[certificate.PublicKeyAlgorithm], "public-key-bits": 256,
	}
}

func distinguishedName(name pkix.Name) string {
	return fmt.Sprintf("/CN=%s/OU=%s/O=%s", name.CommonName, name.OrganizationalUnit[0], name.Organization[0])
}
