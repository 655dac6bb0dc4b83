package certificates

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// AcmeCertificate is the resource of that name.
type AcmeCertificate struct {
	section.Resource[AcmeCertificateArgs, AcmeCertificateState]
}

// AcmeCertificateArgs are the inputs of an AcmeCertificate.
type AcmeCertificateArgs struct {
	Node    string       `pulumi:"node" pve:"node" as:"node"`
	Account *string      `pulumi:"account,optional" pve:"account" as:"configID" default:"default"`
	Domains []AcmeDomain `pulumi:"domains" pve:"domains"`
}

// AcmeDomain is a name in a certificate, and how it is proved.
type AcmeDomain struct {
	Name   string  `pulumi:"name" pve:"/domain" as:"name"`
	Plugin *string `pulumi:"plugin,optional" pve:"/plugin" as:"configID"`
	Alias  *string `pulumi:"alias,optional" pve:"/alias"`
}

// AcmeCertificateState are its outputs.
type AcmeCertificateState struct {
	AcmeCertificateArgs
	Installed
}

const (
	domainSlots = 6
	// pendingOrder outlives a failed order, after which the inputs no longer differ.
	pendingOrder = "order"
)

// Spec implements section.Args.
func (AcmeCertificateArgs) Spec() section.Spec {
	return section.Spec{
		Noun: "ACME certificate of node", Path: "/nodes/{node}/config", File: "the nodes' config", Store: domainStore{},
		Needs: []section.Need{
			{Privilege: "Sys.Modify", On: "/"}, {Privilege: "Sys.Audit", On: "/"}, {Privilege: "Sys.Modify", On: "/nodes/{node}"},
		},
		Advice: map[string]string{"not found!": "Pass the AcmeDnsPlugin's `name` output, so that it is made first"},
		ID:     "{node}", ExampleID: "pve1",
	}
}

// Annotate describes the resource.
func (c *AcmeCertificate) Annotate(a infer.Annotator) {
	a.Describe(c, "A node's certificate from an ACME certificate authority. It is ordered when the account or the set of names changes, "+
		"and Proxmox renews it. Deleting it brings back the one from the cluster's CA, and revokes nothing.")
}

// Annotate describes the inputs.
func (c *AcmeCertificateArgs) Annotate(a infer.Annotator) {
	a.Describe(&c.Node, "The node. Changing it replaces the resource.")
	a.Describe(&c.Account, "The `AcmeAccount` that orders it. Default: the one named `default`.")
	a.Describe(&c.Domains, "The names in the certificate, up to six.")
}

// Annotate describes the fields.
func (d *AcmeDomain) Annotate(a infer.Annotator) {
	a.Describe(d, "A name in a certificate, and how it is proved.")
	a.Describe(&d.Name, "The DNS name.")
	a.Describe(&d.Plugin, "The `AcmeDnsPlugin` that answers the challenge. Default: the node answers on port 80.")
	a.Describe(&d.Alias, "The domain to which the challenge's record is delegated. Default: none.")
}

// Validate implements section.Validator.
func (c AcmeCertificateArgs) Validate(v *lifecycle.Validation) {
	if v.Inputs.Known("domains") && (len(c.Domains) == 0 || len(c.Domains) > domainSlots) {
		v.Fail("domains", "give 1 to %d domains", domainSlots)
	}
}

// covers reports whether a certificate has exactly the names in a stored list of domains.
func covers(certificate pve.NodeCertificate, domains string) bool {
	var has, wants []string
	for _, name := range certificate.SAN {
		has = append(has, strings.ToLower(string(name)))
	}
	for entry := range strings.SplitSeq(domains, "\n") {
		wants = append(wants, strings.ToLower(propstr.Parse(entry, "")["domain"]))
	}
	return lifecycle.SameSet(lifecycle.List(has), lifecycle.List(wants))
}

// needsOrder also says whether the node has a custom certificate.
func needsOrder(ctx context.Context, o *section.Object) (needed, exists bool, err error) {
	r := lifecycle.Current(ctx)
	custom, err := readCustom(ctx, o)
	return r.IsPending(pendingOrder) || !covers(custom, o.Table.Encode(r.Inputs)["domains"]), custom.Fingerprint != "", err
}

// Preview implements section.Previewer.
func (c AcmeCertificateArgs) Preview(ctx context.Context, o *section.Object, check *preflight.Checker) error {
	r := lifecycle.Current(ctx)
	if !check.Enabled() || c.Node == "" {
		r.MarkUnknown("fingerprint", "expiresAt")
		return nil
	}
	if needed, _, _ := needsOrder(ctx, o); !needed && !r.Changed("account") {
		return nil
	}
	r.MarkUnknown("fingerprint", "expiresAt")
	if setting := o.API.TrustSetting(); setting != "" && isReliedOn(ctx, o) {
		check.Warn("node %s gets a new certificate, and another at each renewal, which the provider's %s will stop matching. "+
			"This run goes on. For the next, set endpoint to a name in the certificate, and drop tlsFingerprint; "+
			"set caCert only for a private CA, to its root", c.Node, setting)
	}
	return nil
}

// Finish orders the certificate.
func (AcmeCertificateArgs) Finish(ctx context.Context, o *section.Object) error {
	needed, exists, err := needsOrder(ctx, o)
	if err != nil || !needed {
		return err
	}
	node, before := o.Names["node"], o.Outputs.Text("fingerprint")
	defer o.API.WatchCertificate(ctx, node)()
	err = o.API.Run(ctx, pve.Call{
		Method: http.MethodPost, Path: pve.Path("nodes", node, "certificates", "acme", "certificate"), Params: pve.Params{"force": exists},
		What: "order the " + o.String(), Task: &pve.TaskHint{Node: node, Type: "acmenewcert"},
		Done: func(ctx context.Context) (bool, error) {
			custom, err := readCustom(ctx, o)
			return custom.Fingerprint != "" && string(custom.Fingerprint) != before, err
		},
	})
	if err == nil {
		lifecycle.Current(ctx).ClearPending(pendingOrder)
		_, err = readCustom(ctx, o)
	}
	return lifecycle.Partial(err)
}

// domainStore keeps the domains in the node's config, which has a key for each.
type domainStore struct{ section.Named }

func slot(i int) string { return fmt.Sprint("acmedomain", i) }

func (s domainStore) Read(ctx context.Context, o *section.Object) (settings.Config, error) {
	live, err := s.Named.Read(ctx, o)
	if err != nil {
		return nil, err
	}
	acme := propstr.Parse(live["acme"], "")
	var domains []string
	// The older form lists the domains that the node proves itself.
	for _, name := range propstr.List(acme["domains"]) {
		domains = append(domains, "domain="+name)
	}
	for i := range domainSlots {
		if entry := live[slot(i)]; entry != "" {
			domains = append(domains, propstr.Parse(entry, "domain").Format(""))
		}
	}
	if len(domains) == 0 {
		return nil, nil
	}
	live["account"], live["domains"] = acme["account"], strings.Join(domains, "\n")
	if o.Writing {
		return live, nil
	}
	custom, err := readCustom(ctx, o)
	// A certificate that is gone, or has other names, is drift.
	if !covers(custom, live["domains"]) && !lifecycle.Current(ctx).Imported {
		live["domains"] = ""
	}
	return live, err
}

func (s domainStore) Create(ctx context.Context, o *section.Object, values settings.Config) error {
	if custom, err := readCustom(ctx, o); err != nil {
		return err
	} else if custom.Fingerprint != "" {
		return fmt.Errorf("node %s has an uploaded certificate, whose key an order would overwrite. Remove it first: "+
			"delete its NodeCertificate in a run of its own, or run `pvenode cert delete` on the node", o.Names["node"])
	}
	return o.SendCreate(ctx, s.write(o, settings.Config{}, values))
}

func (s domainStore) Update(ctx context.Context, o *section.Object, live, writes settings.Config) error {
	if _, changed := writes["account"]; changed {
		lifecycle.Current(ctx).AddPending(pendingOrder)
	}
	values := maps.Clone(live)
	maps.Copy(values, writes)
	return o.Step(o.Send(ctx, "update", s.write(o, live, values)))
}

func (s domainStore) write(o *section.Object, live, values settings.Config) pve.Call {
	writes, domains := settings.Config{"acme": ""}, append(strings.Split(values["domains"], "\n"), make([]string, domainSlots)...)
	if values["account"] != "" {
		writes["acme"] = "account=" + values["account"]
	}
	for i := range domainSlots {
		writes[slot(i)] = domains[i]
	}
	return s.UpdateCall(o, live, writes)
}

// Delete leaves a certificate that has other names, as someone else has put that there.
func (s domainStore) Delete(ctx context.Context, o *section.Object) error {
	live, err := s.Read(ctx, o)
	if live == nil {
		return err
	}
	custom, err := readCustom(ctx, o)
	if err == nil && covers(custom, live["domains"]) {
		err = removeCustom(ctx, o)
	}
	if err != nil {
		return err
	}
	return o.Send(ctx, "delete", s.write(o, settings.Config{}, settings.Config{}))
}
