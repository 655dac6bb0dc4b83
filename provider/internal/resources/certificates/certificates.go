// Package certificates has the certificates of the nodes' web proxies, and what ACME needs to order them.
package certificates

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
)

// Resources lists the package's resources.
func Resources() []infer.InferredResource {
	return []infer.InferredResource{
		section.Register(&NodeCertificate{}), section.Register(&AcmeAccount{}), section.Register(&AcmeDNSPlugin{}),
		section.Register(&AcmeCertificate{}),
	}
}

// Installed is the outputs that describe a node's certificate.
type Installed struct {
	Fingerprint string `pulumi:"fingerprint"`
	ExpiresAt   string `pulumi:"expiresAt"`
}

// Annotate describes the outputs.
func (i *Installed) Annotate(a infer.Annotator) {
	a.Describe(&i.Fingerprint, "The certificate's SHA-256 fingerprint, as the provider's `tlsFingerprint` takes it.")
	a.Describe(&i.ExpiresAt, "When it expires, in RFC 3339 form.")
}

// readCustom returns the node's custom certificate, which is zero if there is none, and describes it in the outputs.
func readCustom(ctx context.Context, o *section.Object) (pve.NodeCertificate, error) {
	all, err := o.API.NodeCertificates(ctx, o.Names["node"])
	custom := all.File(pve.CustomCertificate)
	if custom.Fingerprint != "" {
		o.Outputs["fingerprint"] = string(custom.Fingerprint)
		o.Outputs["expiresAt"] = time.Unix(int64(custom.NotAfter), 0).UTC().Format(time.RFC3339)
	}
	return custom, err
}

func parseChain(text string) (chain []*x509.Certificate, err error) {
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			return nil, errors.New("holds something other than certificates, such as the key, which goes in privateKey")
		}
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, err
		}
		chain = append(chain, certificate)
	}
	if len(chain) == 0 {
		return nil, errors.New("holds no certificate in PEM form; give the text that starts with -----BEGIN CERTIFICATE-----, not a path")
	}
	return chain, nil
}

// isReliedOn reports whether the provider's connections depend on the certificate that the node has now.
func isReliedOn(ctx context.Context, o *section.Object) bool {
	all, err := o.API.NodeCertificates(ctx, o.Names["node"])
	if err != nil {
		return false
	}
	chain, err := parseChain(string(cmp.Or(all.File(pve.CustomCertificate).PEM, all.File(pve.OwnCertificate).PEM)))
	if err != nil {
		return false
	}
	return chain[0].Equal(o.API.Certificate()) || o.API.TrustSetting() == "tlsFingerprint" && o.API.Verify(chain) == nil
}

// distrustWarning says what later runs need once the node shows the chain, or is empty.
func distrustWarning(ctx context.Context, o *section.Object, chain []*x509.Certificate) string {
	if o.API.Verify(chain) == nil || !isReliedOn(ctx, o) {
		return ""
	}
	return fmt.Sprintf("node %s gets a certificate that the provider's %s does not accept. This run goes on, as it knows the certificate. "+
		"For the next, add %s to tlsFingerprint, or set caCert to its issuer",
		o.Names["node"], cmp.Or(o.API.TrustSetting(), "verification"), pve.Fingerprint(chain[0]))
}

// removeCustom takes the node back to the certificate from the cluster's CA.
func removeCustom(ctx context.Context, o *section.Object) error {
	all, err := o.API.NodeCertificates(ctx, o.Names["node"])
	if err != nil {
		return err
	}
	if own, err := parseChain(string(all.File(pve.OwnCertificate).PEM)); err == nil {
		if warning := distrustWarning(ctx, o, own); warning != "" {
			pve.Report(ctx).Warn(warning)
		}
		o.API.AllowCertificate(pve.Fingerprint(own[0]))
	}
	path := pve.Path("nodes", o.Names["node"], "certificates", "custom")
	return o.Send(ctx, "remove", pve.Call{Method: http.MethodDelete, Path: path, Params: pve.Params{"restart": true}})
}
