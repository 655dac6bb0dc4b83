package certificates

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// AcmeAccount is the resource of that name.
type AcmeAccount struct {
	section.Resource[AcmeAccountArgs, AcmeAccountArgs]
}

// AcmeAccountArgs are the inputs of an AcmeAccount.
type AcmeAccountArgs struct {
	Name            string               `pulumi:"name" pve:"name" as:"configID"`
	Contacts        []string             `pulumi:"contacts" pve:"contact" as:"[]string" match:"[^,@]+@[^,@]+(,[^,@]+@[^,@]+)*"`
	DirectoryURL    *string              `pulumi:"directoryUrl,optional" pve:"directory" is:"fixed" match:"https?://\\S+" default:"https://acme-v02.api.letsencrypt.org/directory"`
	AcceptTerms     *bool                `pulumi:"acceptTerms,optional"`
	ExternalAccount *AcmeExternalAccount `pulumi:"externalAccount,optional"`
}

// AcmeExternalAccount binds an ACME account to one that the CA already has.
type AcmeExternalAccount struct {
	KeyID   string `pulumi:"keyId"`
	HMACKey string `pulumi:"hmacKey" provider:"secret"`
}

// Spec implements section.Args.
func (AcmeAccountArgs) Spec() section.Spec {
	return section.Spec{
		Noun: "ACME account", Path: "/cluster/acme/account/{name}", File: "the ACME accounts", Store: accountStore{},
		Missing: []string{"ACME account config file '{name}' does not exist"},
		Advice:  map[string]string{"user != root@pam": rootAdvice},
		Needs:   []section.Need{{Privilege: "root@pam", On: "/", When: "its password; no token will do"}}, ExampleID: "default",
	}
}

const rootAdvice = "Proxmox lets only root@pam manage ACME accounts, logged in with its password; no API token will do, not even root's. " +
	"Give this resource a provider with username root@pam and password"

// Annotate describes the resource.
func (c *AcmeAccount) Annotate(a infer.Annotator) {
	a.Describe(c, "An account with an ACME certificate authority. It needs the provider to log in as root@pam with a password. "+
		"Deleting it deactivates the account at the CA for good.")
}

// Annotate describes the inputs.
func (c *AcmeAccountArgs) Annotate(a infer.Annotator) {
	a.Describe(&c.Name, "The account's name in Proxmox. Changing it replaces the account.")
	a.Describe(&c.Contacts, "The mail addresses at which the CA reaches you.")
	a.Describe(&c.DirectoryURL, "The CA's directory. Changing it replaces the account. Default: Let's Encrypt.")
	a.Describe(&c.AcceptTerms, "Whether you accept the CA's terms of service, if it has any. Used at creation only. Default: false.")
	a.Describe(&c.ExternalAccount, "The credentials that some CAs require. Used at creation only. Default: none.")
}

// Annotate describes the fields.
func (e *AcmeExternalAccount) Annotate(a infer.Annotator) {
	a.Describe(e, "The credentials of external account binding.")
	a.Describe(&e.KeyID, "The key's id.")
	a.Describe(&e.HMACKey, "The key, as the CA gives it.")
}

// Validate implements section.Validator.
func (c AcmeAccountArgs) Validate(v *lifecycle.Validation) {
	if v.Inputs.Known("contacts") && len(c.Contacts) == 0 {
		v.Fail("contacts", "give at least one mail address")
	}
}

// Preview implements section.Previewer.
func (AcmeAccountArgs) Preview(_ context.Context, o *section.Object, _ *preflight.Checker) error {
	if !o.API.IsRoot() {
		return fmt.Errorf("the provider logs in as %s. %s", o.API.Identity(), rootAdvice)
	}
	return nil
}

type accountStore struct{ section.Named }

func (s accountStore) Read(ctx context.Context, o *section.Object) (settings.Config, error) {
	var answer struct {
		Directory string
		Account   struct{ Contact []string }
	}
	if err := o.API.Get(ctx, o.Path(), nil, &answer); o.IsMissing(err) {
		return nil, nil
	} else if pve.IsForbidden(err) {
		return nil, fmt.Errorf("%w\n%s", err, rootAdvice)
	} else if err != nil {
		return nil, err
	}
	live := settings.Config{"directory": answer.Directory}
	live["contact"] = strings.ReplaceAll(strings.Join(answer.Account.Contact, ","), "mailto:", "")
	// Let's Encrypt takes contacts and no longer keeps them.
	if live["contact"] == "" {
		live["contact"] = strings.Join(recordedContacts(lifecycle.Current(ctx)), ",")
	}
	return live, nil
}

func recordedContacts(r *lifecycle.Request) []string {
	if r.Recorded != nil {
		return r.Recorded.Texts("contacts")
	}
	return r.Inputs.Texts("contacts")
}

func (s accountStore) Create(ctx context.Context, o *section.Object, values settings.Config) error {
	inputs, call := lifecycle.Current(ctx).Inputs, s.CreateCall(o, values)
	var meta struct{ TermsOfService string }
	directory := cmp.Or(values["directory"], o.Table.Default("directory"))
	if err := o.API.Get(ctx, "/cluster/acme/meta", pve.Params{"directory": directory}, &meta); err != nil {
		return err
	}
	if meta.TermsOfService != "" {
		if inputs.Get("acceptTerms") != true {
			return fmt.Errorf("acceptTerms: the CA has terms of service, at %s; set this to true to accept them", meta.TermsOfService)
		}
		call.Params["tos_url"] = meta.TermsOfService
	}
	if external := inputs.Sub("externalAccount"); external != nil {
		call.Params["eab-kid"], call.Params["eab-hmac-key"] = external.Text("keyId"), external.Text("hmacKey")
	}
	call.Task = &pve.TaskHint{Node: "localhost", Type: "acmeregister"}
	return o.SendCreate(ctx, call)
}
