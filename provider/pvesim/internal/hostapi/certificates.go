package hostapi

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net/netip"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/pki"
)

var pemText = params.Format(params.Matching(`(?s)\s*-----BEGIN .*-----\s*`, "not a valid PEM-formatted string."))

func certificateRoutes(r *api.Router) {
	const route = "/nodes/{node}/certificates"
	r.Add("GET "+route+"/info", api.Route{Handle: listCertificates})
	r.Add("POST "+route+"/custom", api.Route{
		Params: params.Schema{"certificates": pemText.Required(), "key": pemText, "force": params.Bool(), "restart": params.Bool()},
		Allow:  modifyNode, Handle: uploadCertificate,
	})
	r.Add("DELETE "+route+"/custom", api.Route{
		Params: params.Schema{"restart": params.Bool()}, Allow: modifyNode,
		Handle: func(r *api.Request) (any, error) {
			install(r.Node, nil, r.Params.Bool("restart"))
			return nil, nil
		},
	})
}

func install(node *core.Node, certificate *tls.Certificate, restart bool) {
	node.Custom = certificate
	if restart {
		node.Served = certificate
		node.ProxyStarts++
	}
}

func uploadCertificate(r *api.Request) (any, error) {
	key, old := []byte(r.Params["key"]), r.Node.Custom
	switch {
	case old == nil && len(key) == 0:
		return nil, core.BadParam("key", "Attempted to upload custom certificate without (existing) key.")
	case old != nil && !r.Params.Bool("force"):
		return nil, core.Errorf("Custom certificate file exists but force flag is not set.")
	case len(key) == 0:
		der, err := x509.MarshalPKCS8PrivateKey(old.PrivateKey)
		if err != nil {
			return nil, err
		}
		key = pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})
	}
	certificate, err := tls.X509KeyPair([]byte(r.Params["certificates"]), key)
	if err != nil {
		return nil, core.Errorf("Setting certificate files failed - 1: key does not match the certificate (chain) ()")
	}
	install(r.Node, &certificate, r.Params.Bool("restart"))
	return customInfo(&certificate), nil
}

func listCertificates(r *api.Request) (any, error) {
	own := r.Cluster.Certificates
	list := []object{certificateInfo("pve-root-ca.pem", own.Root), certificateInfo("pve-ssl.pem", own.Web.Leaf)}
	if r.Node.Custom != nil {
		list = append(list, customInfo(r.Node.Custom))
	}
	return list, nil
}

func customInfo(certificate *tls.Certificate) object {
	info, chain := certificateInfo("pveproxy-ssl.pem", certificate.Leaf), ""
	for _, der := range certificate.Certificate {
		chain += pki.PEM(&x509.Certificate{Raw: der})
	}
	info["pem"] = chain
	return info
}

var keyTypes = map[x509.PublicKeyAlgorithm]string{x509.Ed25519: "ED25519", x509.ECDSA: "id-ecPublicKey", x509.RSA: "rsaEncryption"}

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
	spelt := "/CN=" + name.CommonName
	for _, unit := range name.OrganizationalUnit {
		spelt += "/OU=" + unit
	}
	for _, organization := range name.Organization {
		spelt += "/O=" + organization
	}
	return spelt
}
