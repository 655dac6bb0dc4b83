// Package example reads examples/resources, which has one program for each resource type. The generator,
// the conformance suite and the compatibility fixtures all start from it. Its README describes the format.
package example

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// Dir is where the examples are, from the repository's root.
const Dir = "examples/resources"

// TestBeds gives the meaning of each value of the note testedOn.
var TestBeds = map[string]string{
	"daemons":    "Proxmox's own daemons, and the simulator",
	"recordings": "the simulator, which replays recordings of Proxmox's own daemons for these endpoints",
	"simulator":  "only the simulator, which follows Proxmox's schema and source",
}

// Example is the file of one resource type.
type Example struct {
	// Type is the resource type, such as "Pool".
	Type string
	// Program is the text that users see.
	Program string
	// Resources are those of the program, in order. The last is of the example's type, and may use the others.
	Resources []Resource
	// Outputs are the program's outputs.
	Outputs map[string]any
	Notes
}

// Resource is a resource of a program.
type Resource struct {
	Name       string         `yaml:"-"`
	Type       string         `yaml:"type"`
	Properties map[string]any `yaml:"properties"`
	Options    map[string]any `yaml:"options,omitempty"`
}

// TypeName is the resource's type without the package.
func (r Resource) TypeName() string { return strings.TrimPrefix(r.Type, "proxmox:") }

// Notes are what the tests need beyond the program.
type Notes struct {
	Only           string            `yaml:"only"`
	Warns          string            `yaml:"warns"`
	SSH            bool              `yaml:"ssh"`
	Root           bool              `yaml:"root"`
	Permanent      bool              `yaml:"permanent"`
	TestedOn       string            `yaml:"testedOn"`
	ImportID       string            `yaml:"importId"`
	Privilege      string            `yaml:"privilege"`
	RefreshNeeds   string            `yaml:"refreshNeeds"`
	Path           string            `yaml:"path"`
	Stored         any               `yaml:"stored"`
	Needs          []string          `yaml:"needs"`
	WriteOnly      []string          `yaml:"writeOnly"`
	Keeps          []string          `yaml:"keeps"`
	SomeInputs     bool              `yaml:"someInputs"`
	Adopts         bool              `yaml:"adopts"`
	DestroyTrimmed string            `yaml:"destroyTrimmed"`
	Changes        []Change          `yaml:"changes"`
	Skip           map[string]string `yaml:"skip"`
}

// Change is an edit of the example's last resource, and its outcome.
type Change struct {
	Set      map[string]any `yaml:"set"`
	Replaces bool           `yaml:"replaces"`
	OneWay   bool           `yaml:"oneWay"`
	Refused  string         `yaml:"refused"`
	Path     string         `yaml:"path"`
	Stored   any            `yaml:"stored"`
}

// Subject is the resource that the example is about.
func (e Example) Subject() Resource { return e.Resources[len(e.Resources)-1] }

// RunsOn reports whether a version of Proxmox VE, such as "8.4", has the resource.
func (e Example) RunsOn(version string) bool { return e.Only == "" || e.Only == version }

// Load reads the examples of the repository at root, sorted by type.
func Load(root string) ([]Example, error) {
	dir := filepath.Join(root, Dir)
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var examples []Example
	for _, entry := range entries {
		typeName, isExample := strings.CutSuffix(entry.Name(), ".yaml")
		if !isExample {
			continue
		}
		text, err := os.ReadFile(filepath.Join(dir, entry.Name())) //nolint:gosec // a file of this repository
		if err != nil {
			return nil, err
		}
		e, err := parse(typeName, string(text))
		if err != nil {
			return nil, fmt.Errorf("%s/%s: %w", Dir, entry.Name(), err)
		}
		examples = append(examples, e)
	}
	return examples, nil
}

func parse(typeName, text string) (Example, error) {
	program, notes, found := strings.Cut(text, "\n---\n")
	if !found {
		return Example{}, errors.New("the notes for the tests are missing; put them after a line with ---")
	}
	e := Example{Type: typeName, Program: program + "\n"}
	var document struct {
		Resources yaml.Node      `yaml:"resources"`
		Outputs   map[string]any `yaml:"outputs"`
	}
	if err := errors.Join(decode(e.Program, &document), decode(notes, &e.Notes)); err != nil {
		return Example{}, err
	}
	e.Outputs = document.Outputs
	// A mapping's content alternates between keys and values, and keeps their order.
	for pair := range slices.Chunk(document.Resources.Content, 2) {
		resource := Resource{Name: pair[0].Value}
		if err := pair[len(pair)-1].Decode(&resource); err != nil {
			return Example{}, err
		}
		e.Resources = append(e.Resources, resource)
	}
	if len(e.Resources) == 0 || e.Subject().TypeName() != typeName {
		return Example{}, fmt.Errorf("the last resource must have the type proxmox:%s", typeName)
	}
	return e, nil
}

// decode refuses unknown keys, so that a misspelt note cannot turn a check off.
func decode(text string, into any) error {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	decoder.KnownFields(true)
	return decoder.Decode(into)
}
