package section

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// Spec says where a kind of object lives and what it takes to manage one. In its templates, {key} stands for
// the value of the input that is mapped to that Proxmox key.
type Spec struct {
	// Noun names the object in messages.
	Noun string
	// Path is the template of the object's API path, as the API's schema spells it.
	Path string
	// File is the config file that holds the objects. Writes to one file are sent one at a time.
	File string
	// Missing has templates of Proxmox's own words for "this very object does not exist".
	Missing []string
	// Store says how the object is read and written. The default is Named{}.
	Store Store
	// Advice gives the way out for errors that contain a text.
	Advice map[string]string
	// Dialect has the codecs and formats that the inputs' tags name, beyond the shared ones.
	Dialect settings.Dialect

	// ID is the template of the resource's id, and by default the end of Path. A change of an input in it replaces the object.
	ID string
	// ParseID is needed only for an id that its template cannot split.
	ParseID func(id string) settings.Config
	// ExampleID shows the form of an id.
	ExampleID string
	// Recreate makes an update create a missing object, for one that Proxmox deletes by itself.
	Recreate bool
	// IfTaken is added to the advice for a name that is taken.
	IfTaken string
	// Permanent lists the ids of objects that every cluster has. Creating one takes it over, and deleting one leaves it as it is.
	Permanent []string
	// Restores is for a singleton, or for the permanent objects. The resource takes one over with the values that it has, remembers
	// those that it changes, and puts each back when its input is dropped or the resource is deleted.
	Restores bool
	// Unsupported, if set, returns an error for the versions that lack the object.
	Unsupported func(version pve.Version, id string, isNew bool) error
	// Needs lists the login's privileges, for the preview, the doctor command and the reference.
	Needs []Need
	// List gives the ids of the objects, for `adopt`, where following Path from listing to listing does not. Some may be of other types.
	List Lister
	// Terraform names bpg's resource type without its prefix, if that has the same id.
	Terraform string
}

// Need is a privilege that a resource takes.
type Need struct {
	Privilege string
	// On is the template of an ACL path.
	On string
	// When is empty if the privilege is always needed. Otherwise it says when, and the resource's own Preview checks it.
	When string
	// Major, if set, is the only major version of Proxmox VE that asks for it.
	Major int
}

var placeholder = regexp.MustCompile(`\{([\w-]+)\}`)

// fill puts values into a template. An unknown value leaves a gap.
func fill(template string, values settings.Config, escape func(string) string) string {
	return placeholder.ReplaceAllStringFunc(template, func(match string) string { return escape(values[strings.Trim(match, "{}")]) })
}

func verbatim(text string) string { return text }

func escape(name string) string { return pve.Path(name)[1:] }

func (s Spec) store() Store {
	if s.Store == nil {
		return Named{}
	}
	return s.Store
}

func (s Spec) collection() string { return s.Path[:strings.LastIndex(s.Path, "/")] }

func (s Spec) idTemplate() string { return cmp.Or(s.ID, s.Path[len(s.collection())+1:]) }

// idKeys lists the keys that identify an object.
func (s Spec) idKeys() []string {
	var keys []string
	for _, match := range placeholder.FindAllStringSubmatch(s.idTemplate(), -1) {
		keys = append(keys, match[1])
	}
	return keys
}

// namesIn returns the keys that identify an object, as far as inputs or their defaults give them.
func (s Spec) namesIn(table *settings.Table, inputs lifecycle.Tree) settings.Config {
	declared, names := table.Encode(inputs), settings.Config{}
	for _, key := range s.idKeys() {
		if name := cmp.Or(declared[key], table.Default(key)); name != "" {
			names[key] = name
		}
	}
	return names
}

// parseID returns nil if the id does not fit the template.
func (s Spec) parseID(id string) settings.Config {
	if s.ParseID != nil {
		return s.ParseID(id)
	}
	literals := placeholder.Split(s.idTemplate(), -1)
	for i, literal := range literals {
		literals[i] = regexp.QuoteMeta(literal)
	}
	parts := regexp.MustCompile("^" + strings.Join(literals, "(.+)") + "$").FindStringSubmatch(id)
	if parts == nil {
		return nil
	}
	names := settings.Config{}
	for i, key := range s.idKeys() {
		names[key] = parts[i+1]
	}
	return names
}
