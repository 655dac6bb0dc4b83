package adopt

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

const (
	maxStateBytes = 512 << 20
	pullAdvice    = "get the state with `terraform state pull` or `tofu state pull`"
)

// instance is one resource instance of a Terraform state.
type instance struct {
	module, mode, typeName, name string
	key                          json.RawMessage // of count or for_each
	provider                     string
	deposed, tainted             bool
	attributes                   attributes
}

// attributes are all that is read of an instance. None of them is secret.
type attributes struct {
	ID       pve.String `json:"id"`
	NodeName pve.String `json:"node_name"`
	PVENode  pve.String `json:"pve_node"`
	// VMID and ContainerID say that a part of the firewall is a guest's.
	VMID        pve.String `json:"vm_id"`
	ContainerID pve.String `json:"container_id"`
	Vnet        pve.String `json:"vnet"`

	Node, Name, Plugin, Handle, Type pve.String
	URIs, Components                 list[string]
	ACL                              list[struct {
		Path pve.String
		Role pve.String `json:"role_id"`
	}]
	Entry list[struct {
		Address   pve.String
		Hostnames []string
	}]
}

// list is empty where another provider's attribute of the same name has another shape.
type list[T any] []T

func (l *list[T]) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*[]T)(l)) != nil {
		*l = nil
	}
	return nil
}

func (i instance) address() string {
	address := i.typeName + "." + i.name
	if i.mode == "data" {
		address = "data." + address
	}
	if i.module != "" {
		address = i.module + "." + address
	}
	if key := string(i.key); key != "" && key != "null" {
		address += "[" + key + "]"
	}
	return address
}

// stateFile has the fields of a state, of `terraform show -json`, and of the files that get mistaken for them.
type stateFile struct {
	Version   json.RawMessage
	Resources *[]struct {
		Module, Mode, Type, Name, Provider string
		Instances                          []struct {
			IndexKey        json.RawMessage `json:"index_key"`
			Deposed, Status string
			Attributes      attributes
		}
	}
	FormatVersion string `json:"format_version"`
	Values        struct {
		Root shownModule `json:"root_module"`
	}

	Backend, Deployment, Checkpoint, Lineage json.RawMessage
	Encrypted                                json.RawMessage `json:"encrypted_data"`
	Planned                                  json.RawMessage `json:"planned_values"`
}

type shownModule struct {
	Address   string
	Resources []struct {
		Mode, Type, Name string
		Index            json.RawMessage
		Provider         string `json:"provider_name"`
		Deposed          string `json:"deposed_key"`
		Tainted          bool
		Values           attributes
	}
	Children []shownModule `json:"child_modules"`
}

// readState never quotes the file in an error, as a state is full of secrets.
func readState(r io.Reader) ([]instance, error) {
	content, err := readText(r)
	if err != nil {
		return nil, err
	}
	var file stateFile
	if err := decodeState(content, &file); err != nil {
		return nil, err
	}
	version := string(file.Version)
	switch {
	case file.Encrypted != nil:
		return nil, errors.New("it is encrypted by OpenTofu; `tofu state pull` prints it decrypted")
	case file.Deployment != nil || file.Checkpoint != nil:
		return nil, errors.New("it is a Pulumi stack, not a Terraform state; adopt its guests from the live cluster instead")
	case file.Planned != nil:
		return nil, errors.New("it is a plan, not a state; " + pullAdvice)
	case file.Backend != nil:
		return nil, errors.New("it only names the backend that holds the state; " + pullAdvice)
	case file.FormatVersion != "":
		return file.Values.Root.instances(), nil
	case version == "4" && file.Resources != nil:
		return file.instances(), nil
	case file.Lineage != nil && version != "4":
		return nil, errors.New("its format is not version 4, which Terraform 0.12 to 1.x and OpenTofu write; " +
			"`terraform show -json` prints a form that works")
	}
	return nil, errors.New("it is JSON, but not a Terraform state; " + pullAdvice)
}

// readText decodes UTF-8, or the UTF-16 with a byte order mark that PowerShell writes.
func readText(r io.Reader) ([]byte, error) {
	decoded := transform.NewReader(r, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	content, err := io.ReadAll(io.LimitReader(decoded, maxStateBytes+1))
	if len(content) > maxStateBytes {
		return nil, fmt.Errorf("it is larger than %d MiB", maxStateBytes>>20)
	}
	return content, err
}

func decodeState(content []byte, file *stateFile) error {
	decoder := json.NewDecoder(bytes.NewReader(content))
	err := decoder.Decode(file)
	syntax, malformed := errors.AsType[*json.SyntaxError](err)
	switch {
	case errors.Is(err, io.EOF):
		return errors.New("it is empty; with a remote backend, " + pullAdvice)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("it is truncated: the JSON stops before its end; " + pullAdvice)
	case malformed:
		line := 1 + bytes.Count(content[:max(syntax.Offset-1, 0)], []byte("\n"))
		return fmt.Errorf("it is not valid JSON at line %d. A state is uncompressed JSON, in UTF-8 or in UTF-16 with a byte order mark; %s",
			line, pullAdvice)
	case err != nil:
		return errors.New("it is JSON, but not a Terraform state; " + pullAdvice)
	case len(bytes.TrimSpace(content[decoder.InputOffset():])) > 0:
		return errors.New("more text follows the state; was a second one appended to the file?")
	}
	return nil
}

func (f *stateFile) instances() []instance {
	var all []instance
	for _, r := range *f.Resources {
		for _, i := range r.Instances {
			all = append(all, instance{
				module: r.Module, mode: r.Mode, typeName: r.Type, name: r.Name, key: i.IndexKey, provider: r.Provider,
				deposed: i.Deposed != "", tainted: i.Status == "tainted", attributes: i.Attributes,
			})
		}
	}
	return all
}

func (m shownModule) instances() []instance {
	var all []instance
	for _, r := range m.Resources {
		all = append(all, instance{
			module: m.Address, mode: r.Mode, typeName: r.Type, name: r.Name, key: r.Index, provider: r.Provider,
			deposed: r.Deposed != "", tainted: r.Tainted, attributes: r.Values,
		})
	}
	for _, child := range m.Children {
		all = append(all, child.instances()...)
	}
	return all
}

// alias reads the end of module.a.provider["registry.terraform.io/bpg/proxmox"].alias.
func (i instance) alias() string {
	_, rest, _ := strings.Cut(i.provider, `provider["`)
	if _, alias, found := strings.Cut(rest, `"].`); found {
		return alias
	}
	return "default"
}
