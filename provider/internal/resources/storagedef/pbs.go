package storagedef

import (
	"context"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
)

// PbsStorage is a datastore of a Proxmox Backup Server.
type PbsStorage struct {
	section.Resource[PbsArgs, PbsState]
}

// PbsArgs are the inputs of a PbsStorage.
type PbsArgs struct {
	Common
	Backups
	Server      string  `pulumi:"server" pve:"server" as:"host" is:"fixed"`
	Port        *int    `pulumi:"port,optional" pve:"port" range:"1..65535" default:"8007" is:"activates"`
	Datastore   string  `pulumi:"datastore" pve:"datastore" as:"required" is:"fixed"`
	Namespace   *string `pulumi:"namespace,optional" pve:"namespace"`
	Username    *string `pulumi:"username,optional" pve:"username" default:"root@pam" is:"activates"`
	Password    *string `pulumi:"password,optional" pve:"password" is:"writeOnly,sticky,activates" provider:"secret"`
	Fingerprint *string `pulumi:"fingerprint,optional" pve:"fingerprint" as:"fingerprint" is:"activates"`

	EncryptionKey         *string `pulumi:"encryptionKey,optional" pve:"encryption-key" as:"key" is:"writeOnly,private" provider:"secret"`
	GenerateEncryptionKey *bool   `pulumi:"generateEncryptionKey,optional" pve:"has-key" as:"flag" is:"private"`
	MasterPublicKey       *string `pulumi:"masterPublicKey,optional" pve:"master-pubkey" as:"publicKey" is:"writeOnly,private"`
	AllowKeyDeletion      *bool   `pulumi:"allowKeyDeletion,optional"`
}

// PbsState are the outputs of a PbsStorage.
type PbsState struct {
	PbsArgs
	GeneratedEncryptionKey *string `pulumi:"generatedEncryptionKey,optional" provider:"secret"`
}

// Spec implements section.Args.
func (PbsArgs) Spec() section.Spec {
	pbs := kind{name: "pbs", defaultContent: "backup", exampleID: "pbs"}
	spec := pbs.spec()
	spec.Store = keyStore{pbs.store()}
	return spec
}

// Annotate describes the resource.
func (s *PbsStorage) Annotate(a infer.Annotator) {
	a.Describe(s, "A storage for backups on a Proxmox Backup Server.\n\nDeleting it deletes no backup, but erases the cluster's copy "+
		"of the encryption key, and so needs `allowKeyDeletion` if there is one. Import it by name.")
}

// Annotate describes the inputs.
func (p *PbsArgs) Annotate(a infer.Annotator) {
	a.Describe(&p.Server, "The server's name or address."+replaces)
	a.Describe(&p.Port, "The server's port. Default: 8007.")
	a.Describe(&p.Datastore, "The datastore."+replaces)
	a.Describe(&p.Namespace, "An existing namespace in the datastore. Changing it moves no backup. Default: the root.")
	a.Describe(&p.Username, "The user or API token, such as `backup@pbs!pve`. Default: `root@pam`.")
	a.Describe(&p.Password, "The password or the token's secret, which a new storage needs. It changes in place and cannot be read back, "+
		"and removing it here leaves it set.")
	a.Describe(&p.Fingerprint, "The SHA-256 fingerprint of the server's certificate, if the nodes do not trust its issuer. Default: none.")
	a.Describe(&p.EncryptionKey, "A key to encrypt backups with: the JSON file of `proxmox-backup-client key create --kdf none`. "+
		"Changing or removing it needs `allowKeyDeletion`. Default: none.")
	a.Describe(&p.GenerateEncryptionKey, "Whether Proxmox makes a key, once, if the storage has none. It is returned as "+
		"`generatedEncryptionKey`. Turning this off needs `allowKeyDeletion`. Default: false.")
	a.Describe(&p.MasterPublicKey, "An RSA public key in PEM form. Each backup then carries a copy of the encryption key, which the "+
		"private key can recover. Default: none.")
	a.Describe(&p.AllowKeyDeletion, "Whether the encryption key may be erased from the cluster, by a change of key or by deleting or "+
		"replacing the storage. Backups cannot be read without their key. For a deletion or replacement, apply this first. Default: false.")
}

// Annotate describes the outputs.
func (p *PbsState) Annotate(a infer.Annotator) {
	a.Describe(&p.GeneratedEncryptionKey, "The key that Proxmox made for `generateEncryptionKey`. Keep a copy outside the cluster "+
		"and this stack. Unset if the storage already had a key.")
}

// Complete implements section.Completer. It clears the mark of a key that never arrived, which a later run must not ask for again.
func (p *PbsState) Complete() {
	if p.GeneratedEncryptionKey != nil && *p.GeneratedEncryptionKey == "" {
		p.GeneratedEncryptionKey = nil
	}
}

// Validate implements section.Validator.
func (p PbsArgs) Validate(v *lifecycle.Validation) {
	p.Common.Validate(v)
	supplied, generated := v.Inputs.Has("encryptionKey"), v.Inputs.Get("generateEncryptionKey") == true
	if supplied && generated {
		v.Fail("generateEncryptionKey", "set either this or encryptionKey")
	}
	if v.Inputs.Has("masterPublicKey") && !supplied && !generated && v.Inputs.Known("generateEncryptionKey") {
		v.Fail("masterPublicKey", "it protects the encryption key, so set encryptionKey or generateEncryptionKey too")
	}
}

// Preview implements section.Previewer.
func (p PbsArgs) Preview(ctx context.Context, o *section.Object, check *preflight.Checker) error {
	r := lifecycle.Current(ctx)
	if r.IsNew() && !r.Inputs.Has("password") {
		return errNoPassword
	}
	if r.Changed("generateEncryptionKey") && o.Outputs.Text(generatedKey) == "" {
		r.MarkUnknown(generatedKey)
	}
	if check.Enabled() {
		previewKey(ctx, o, check)
	}
	return p.Common.Preview(ctx, o, check)
}

// Finish implements section.Finisher. Its errors are partial, so that the state keeps a key that was just made.
func (p PbsArgs) Finish(ctx context.Context, o *section.Object) error {
	err := fetchLostKey(ctx, o)
	if err == nil {
		err = p.Common.Finish(ctx, o)
	}
	return lifecycle.Partial(err)
}
