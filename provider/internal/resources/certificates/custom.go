package certificates

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"net/http"
	"strings"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/textfile"
)

// NodeCertificate is the resource of that name.
type NodeCertificate struct {
	section.Resource[NodeCertificateArgs, NodeCertificateState]
}

// NodeCertificateArgs are the inputs of a NodeCertificate.
type NodeCertificateArgs struct {
	Node        string  `pulumi:"node" pve:"node" as:"node"`
	Certificate string  `pulumi:"certificate" pve:"certificates" as:"chain"`
	PrivateKey  *string `pulumi:"privateKey,optional" provider:"secret"`
}

// NodeCertificateState are its outputs.
type NodeCertificateState struct {
	NodeCertificateArgs
	Installed
}

// chainCodec drops whatever surrounds the certificates, such as line ends of another system or openssl's notes.
var chainCodec = settings.Codec{
	Multiline: true, Decode: settings.Verbatim.Decode,
	Encode: settings.Text(func(text string) (canonical string, _ error) {
		chain, err := parseChain(textfile.Decode(text))
		for _, certificate := range chain {
			canonical += string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw}))
		}
		return canonical, err
	}).Encode,
}

// Spec implements section.Args.
func (NodeCertificateArgs) Spec() section.Spec {
	return section.Spec{
		Noun: "certificate of node", Path: "/nodes/{node}/certificates/custom", File: "the nodes' certificates", Store: customStore{},
		Dialect: settings.Dialect{Codecs: map[string]settings.Codec{"chain": chainCodec}},
		Needs:   []section.Need{{Privilege: "Sys.Modify", On: "/nodes/{node}"}},
		IfTaken: "Proxmox never gives its key back, so it is not overwritten; `pvenode cert delete` on the node removes it",
		ID:      "{node}", ExampleID: "pve1",
	}
}

// Annotate describes the resource.
func (c *NodeCertificate) Annotate(a infer.Annotator) {
	a.Describe(c, "Your own certificate for a node's web interface and API. The node's proxy is reloaded, and the run that does so "+
		"accepts the new certificate. Deleting it brings back the one from the cluster's CA.")
}

// Annotate describes the inputs.
func (c *NodeCertificateArgs) Annotate(a infer.Annotator) {
	a.Describe(&c.Node, "The node. Changing it replaces the resource.")
	a.Describe(&c.Certificate, "The certificate in PEM form, followed by its intermediates.")
	a.Describe(&c.PrivateKey, "Its key in PEM form, without a passphrase. A node's first certificate needs it. "+
		"Default: the key that the node has.")
}

// Validate implements section.Validator.
func (c NodeCertificateArgs) Validate(v *lifecycle.Validation) {
	chain, err := chainCodec.Encode(c.Certificate)
	if err != nil || c.PrivateKey == nil {
		return
	}
	if _, err := tls.X509KeyPair([]byte(chain), []byte(textfile.Decode(*c.PrivateKey))); err != nil {
		v.Fail("privateKey", "must be the key of the first certificate, in PEM form and without a passphrase (%v)", err)
	}
}

// Preview implements section.Previewer.
func (c NodeCertificateArgs) Preview(ctx context.Context, o *section.Object, check *preflight.Checker) error {
	r := lifecycle.Current(ctx)
	if r.Creating && !r.Inputs.Has("privateKey") {
		check.Fail("privateKey: a node's first certificate needs its key")
	}
	if !r.Changed("certificate") {
		return nil
	}
	r.MarkUnknown("fingerprint", "expiresAt")
	if chain, err := parseChain(textfile.Decode(c.Certificate)); err == nil && check.Enabled() && c.Node != "" {
		if warning := distrustWarning(ctx, o, chain); warning != "" {
			check.Warn("%s", warning)
		}
	}
	return nil
}

// Finish describes the certificate that is now in place.
func (NodeCertificateArgs) Finish(ctx context.Context, o *section.Object) error {
	_, err := readCustom(ctx, o)
	return err
}

type customStore struct{}

func (customStore) Read(ctx context.Context, o *section.Object) (settings.Config, error) {
	custom, err := readCustom(ctx, o)
	if custom.Fingerprint == "" {
		return nil, err
	}
	return settings.Config{"certificates": string(custom.PEM)}, nil
}

func uploadCall(ctx context.Context, o *section.Object, certificates string) (pve.Call, error) {
	chain, err := parseChain(certificates)
	if err != nil {
		return pve.Call{}, err
	}
	o.API.AllowCertificate(pve.Fingerprint(chain[0]))
	params := pve.Params{"certificates": certificates, "restart": true}
	if key := lifecycle.Current(ctx).Inputs.Text("privateKey"); key != "" {
		params["key"] = strings.ReplaceAll(textfile.Decode(key), "\r\n", "\n")
	}
	return pve.Call{Method: http.MethodPost, Path: o.Path(), Params: params}, nil
}

func (customStore) Create(ctx context.Context, o *section.Object, values settings.Config) error {
	call, err := uploadCall(ctx, o, values["certificates"])
	if err != nil {
		return err
	}
	return o.SendCreate(ctx, call)
}

func (customStore) Update(ctx context.Context, o *section.Object, _, writes settings.Config) error {
	call, err := uploadCall(ctx, o, writes["certificates"])
	if err != nil {
		return err
	}
	call.Params["force"] = true
	return o.Step(o.Send(ctx, "replace", call))
}

// Delete leaves a certificate that someone else has put in place of ours.
func (customStore) Delete(ctx context.Context, o *section.Object) error {
	ours, _ := parseChain(textfile.Decode(lifecycle.Current(ctx).Inputs.Text("certificate")))
	recorded := o.Outputs.Text("fingerprint")
	custom, err := readCustom(ctx, o)
	if custom.Fingerprint == "" {
		return err
	}
	if live := string(custom.Fingerprint); live != recorded && (len(ours) == 0 || live != pve.Fingerprint(ours[0])) {
		pve.Report(ctx).Warn(fmt.Sprintf("node %s has another certificate by now, which stays", o.Names["node"]))
		return nil
	}
	return removeCustom(ctx, o)
}
