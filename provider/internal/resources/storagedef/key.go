package storagedef

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

const (
	// keyOption takes a key, or generate, and reads back as the key's fingerprint.
	keyOption = "encryption-key"
	generate  = "autogen"
	// hasKey is no option of Proxmox's. It stands for generateEncryptionKey, which any key fulfils.
	hasKey = "has-key"
	// generatedKey is the output.
	generatedKey = "generatedEncryptionKey"
)

var errNoPassword = errors.New("password: a new backup server storage needs one")

type keyFile struct{ Data, Fingerprint string }

func parseKey(text string) (key keyFile) {
	_ = json.Unmarshal([]byte(text), &key) // other text has no fields
	return key
}

// checkKey joins the lines of a key file.
func checkKey(text string) (string, error) {
	var line bytes.Buffer
	if parseKey(text).Data == "" || json.Compact(&line, []byte(text)) != nil {
		return "", errors.New("it must be the whole JSON file of a key, as `proxmox-backup-client key create --kdf none` writes it")
	}
	return line.String(), nil
}

var publicKeyCodec = settings.Text(func(text string) (string, error) {
	if block, _ := pem.Decode([]byte(text)); block == nil || !strings.HasSuffix(block.Type, "PUBLIC KEY") {
		return "", errors.New("it must be a public key in PEM form, as `proxmox-backup-client key create-master-key` writes it")
	}
	return base64.StdEncoding.EncodeToString([]byte(text)), nil
})

func keyLoss(name string) string {
	return fmt.Sprintf("erases the encryption key of storage %q from the cluster, and its backups cannot be read without that key", name)
}

func errKeyKept(action, name string) error {
	return fmt.Errorf("%s %s. Keep a copy of the key, which is in %s on any node; then set allowKeyDeletion to true "+
		"and run `pulumi up` first", action, keyLoss(name), keyPath(name))
}

func keyPath(name string) string { return "/etc/pve/priv/storage/" + name + ".enc" }

// planKey turns the writes for both key inputs into the one option that Proxmox has, and reports whether they erase a key.
func planKey(r *lifecycle.Request, o *section.Object, live, writes settings.Config) (erases bool) {
	_, suppliedChanges := writes[keyOption]
	_, generatedChanges := writes[hasKey]
	delete(writes, keyOption)
	delete(writes, hasKey)
	if !suppliedChanges && !generatedChanges {
		return false
	}
	wanted, held := o.Table.Encode(r.Inputs)[keyOption], live[keyOption]
	if r.Inputs.Get("generateEncryptionKey") == true {
		// A key is made once. If it was taken off the storage, the same one goes back.
		wanted = cmp.Or(o.Outputs.Text(generatedKey), generate)
	}
	keepsKey := held != "" && (wanted == generate || held == parseKey(wanted).Fingerprint)
	if keepsKey || held == "" && wanted == "" {
		return false
	}
	writes[keyOption] = wanted
	return held != ""
}

// previewKey says what becomes of a key that a change or a replacement would erase.
func previewKey(ctx context.Context, o *section.Object, check *preflight.Checker) {
	r := lifecycle.Current(ctx)
	action, name, inputs := "this change", o.ID(), r.Inputs
	if r.IsNew() {
		action, name, inputs = "replacing it", o.Replaced.Text("name"), o.Replaced
	}
	live := readByName(ctx, o, name)
	if live[keyOption] == "" || !r.Inputs.Known("encryptionKey") || !r.Inputs.Known("generateEncryptionKey") {
		return
	}
	in := settings.InputOf(r)
	in.Live = live
	switch {
	case !r.IsNew() && !planKey(r, o, live, o.Table.Plan(in).Writes):
	case inputs.Get("allowKeyDeletion") == true || !inputs.Known("allowKeyDeletion"):
		check.Warn("%s %s", action, keyLoss(name))
	default:
		check.Fail("%v", errKeyKept(action, name))
	}
}

// keyStore keeps the key that Proxmox makes, and erases none without consent.
type keyStore struct{ store }

func (s keyStore) Create(ctx context.Context, o *section.Object, values settings.Config) error {
	if values["password"] == "" {
		return errNoPassword
	}
	planKey(lifecycle.Current(ctx), o, nil, values)
	return sendKeeping(ctx, o, s.CreateCall(o, values), o.SendCreate)
}

func (s keyStore) Update(ctx context.Context, o *section.Object, live, writes settings.Config) error {
	r := lifecycle.Current(ctx)
	if planKey(r, o, live, writes) && r.Inputs.Get("allowKeyDeletion") != true {
		return errKeyKept("this change", o.ID())
	}
	if len(writes) == 0 {
		return nil
	}
	ResolveRetention(r.Inputs, writes)
	return s.put(ctx, o, live, writes)
}

func (s keyStore) put(ctx context.Context, o *section.Object, live, writes settings.Config) error {
	send := func(ctx context.Context, call pve.Call) error { return o.Send(ctx, "update", call) }
	return sendKeeping(ctx, o, s.UpdateCall(o, live, writes), send)
}

func (s keyStore) Delete(ctx context.Context, o *section.Object) error {
	live, err := s.Read(ctx, o)
	if err != nil {
		return err
	}
	if live[keyOption] != "" && lifecycle.Current(ctx).Inputs.Get("allowKeyDeletion") != true {
		return errKeyKept("deleting it", o.ID())
	}
	return s.store.Delete(ctx, o)
}

// sendKeeping sends a write, and puts a key that it generates into the outputs.
func sendKeeping(ctx context.Context, o *section.Object, call pve.Call, send func(context.Context, pve.Call) error) error {
	if call.Params[keyOption] != generate {
		return send(ctx, call)
	}
	var reply struct{ Config pve.Values }
	call.Out = &reply
	// Empty, unlike unset, says that a key was asked for and has not arrived.
	o.Outputs[generatedKey] = ""
	err := send(ctx, call)
	if key := reply.Config[keyOption]; key != "" {
		o.API.Redact(key, parseKey(key).Data)
		o.Outputs[generatedKey] = key
	}
	return err
}

// fetchLostKey has the key made again while the replies that hold it get lost. No backup can have used it yet,
// which a later run could not know: that run leaves the key as it is.
func fetchLostKey(ctx context.Context, o *section.Object) error {
	const maxTries = 3
	s := o.Store.(keyStore)
	for try := 0; o.Outputs[generatedKey] == ""; try++ {
		if try == maxTries {
			return fmt.Errorf("the replies that held the new encryption key were lost; copy it from %s on any node", keyPath(o.ID()))
		}
		err := o.API.Edit(ctx, o.File, func() error {
			live, err := s.Read(ctx, o)
			if err != nil {
				return err
			}
			// With the digest, a request that arrives late cannot replace the key of a later one.
			return s.put(ctx, o, live, settings.Config{keyOption: generate})
		})
		if err != nil {
			return err
		}
	}
	return nil
}
