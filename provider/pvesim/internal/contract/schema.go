// Package contract checks requests against an API schema as Proxmox publishes it with its API viewer.
//
// It is a second opinion on the simulator's own parameter specs, so it does not use them.
package contract

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
)

// Schema is the API of one release.
type Schema struct{ root node }

type node struct {
	Text     string
	Children []*node
	Info     map[string]struct {
		Parameters struct {
			AdditionalProperties *json.Number
			Properties           map[string]*property
		}
	}
}

type property struct {
	Type, Description, Pattern, Requires, Alias, KeyAlias string

	Optional             json.Number
	DefaultKey           json.Number `json:"default_key"`
	Minimum, Maximum     json.Number
	MinLength, MaxLength json.Number
	Enum                 []any
	Format               format
	Items                *property
	InstanceTypes        []string `json:"instance-types"`
	// TypeProperty names the parameter whose value InstanceTypes lists, if that is not type.
	TypeProperty string `json:"type-property"`
	OneOf        []*property
}

// format is the name of a format, or the keys of a property string.
type format struct {
	name string
	keys map[string]*property
}

func (f *format) UnmarshalJSON(data []byte) error {
	if data[0] == '{' {
		return json.Unmarshal(data, &f.keys)
	}
	return json.Unmarshal(data, &f.name)
}

var loaded sync.Map

// Load reads a schema file, once for the whole process.
func Load(file string) (*Schema, error) {
	load, _ := loaded.LoadOrStore(file, sync.OnceValues(func() (*Schema, error) { return read(file) }))
	return load.(func() (*Schema, error))()
}

func read(file string) (*Schema, error) {
	data, err := os.ReadFile(file) //nolint:gosec // The test's own setting names the file.
	if err != nil {
		return nil, err
	}
	schema := &Schema{}
	if err := json.Unmarshal(data, &schema.root.Children); err != nil {
		return nil, fmt.Errorf("reading %s: %w", file, err)
	}
	return schema, nil
}

// find returns the node for a path, and the parameters in that path.
func (s *Schema) find(path string) (*node, map[string]any) {
	at, inPath := &s.root, map[string]any{}
	parts := strings.Split(strings.Trim(path, "/"), "/")
	for i, part := range parts {
		at = at.child(part)
		if at == nil {
			return nil, nil
		}
		// Only a volume id and an IP set's entry may hold slashes.
		if at.Text == "{volume}" || at.Text == "{cidr}" {
			inPath[strings.Trim(at.Text, "{}")] = strings.Join(parts[i:], "/")
			break
		}
		if at.isVariable() {
			inPath[strings.Trim(at.Text, "{}")] = part
		}
	}
	return at, inPath
}

func (n *node) isVariable() bool { return strings.HasPrefix(n.Text, "{") }

func (n *node) child(name string) (variable *node) {
	for _, child := range n.Children {
		if child.Text == name {
			return child
		}
		if child.isVariable() {
			variable = child
		}
	}
	return variable
}
