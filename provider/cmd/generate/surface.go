package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
)

const (
	releasedFile   = "provider/cmd/generate/released.txt"
	releasedHeader = "# Every released name with its type; ! marks what is required. `make generate` only adds to it.\n"

	requiredMark = "!"
	inputType    = "input"
)

// A surface maps each name that a program can depend on to its type:
//
//	Pool.in       input      a set of fields that programs write; "output" if they only read it
//	Pool.in.name  string!    a field
//	Cache=none    enum:None  a value, with the name of its constant
type surface map[string]string

func surfaceOf(spec schema.PackageSpec) surface {
	s := surface{}
	written := map[string]bool{}
	for _, m := range membersOf(spec) {
		s.add(m.name+".in", inputType, m.inputs)
		s.add(m.name+".out", "output", m.outputs)
		markReachable(spec, m.inputs, written)
	}
	for token, t := range spec.Types {
		name := shortName(token)
		switch {
		case len(t.Enum) > 0:
			s[name] = t.Type
			for _, value := range t.Enum {
				s[fmt.Sprintf("%s=%v", name, value.Value)] = "enum:" + value.Name
			}
		case written[token]:
			s.add(name, inputType, fieldsOf(&t.ObjectTypeSpec))
		default:
			s.add(name, "output", fieldsOf(&t.ObjectTypeSpec))
		}
	}
	return s
}

func (s surface) add(owner, role string, f fields) {
	s[owner] = role
	for name, property := range f.properties {
		kind := typeName(property.TypeSpec, func(name string) string { return name })
		if f.requires(name) {
			kind += requiredMark
		}
		s[owner+"."+name] = kind
	}
}

func markReachable(spec schema.PackageSpec, f fields, seen map[string]bool) {
	for _, property := range f.properties {
		if token, ours := referencedToken(property.TypeSpec); ours && !seen[token] {
			seen[token] = true
			t := spec.Types[token]
			markReachable(spec, fieldsOf(&t.ObjectTypeSpec), seen)
		}
	}
}

// breaks lists what would stop a program written against released from working.
func (s surface) breaks(released surface) []string {
	var found []string
	for name, was := range sorted(released) {
		switch now, exists := s[name]; {
		case !exists:
			found = append(found, name+" is gone")
		case now != was && !isRelaxation(name, was, now):
			found = append(found, fmt.Sprintf("%s was %s and is now %s", name, was, now))
		}
	}
	for name, kind := range sorted(s) {
		_, known := released[name]
		if !known && strings.HasSuffix(kind, requiredMark) && released[ownerOf(name)] == inputType {
			found = append(found, name+" is a new required input")
		}
	}
	return found
}

// isRelaxation allows an output type to become an input too, and a top-level input to become
// optional. A nested field cannot, because its Go output type would become a pointer.
func isRelaxation(name, was, now string) bool {
	return was == "output" && now == inputType ||
		was == now+requiredMark && strings.HasSuffix(ownerOf(name), ".in")
}

func ownerOf(field string) string {
	return field[:max(0, strings.LastIndex(field, "."))]
}

func (s surface) text() []byte {
	out := bytes.NewBufferString(releasedHeader)
	for name, kind := range sorted(s) {
		fmt.Fprintf(out, "%s\t%s\n", name, kind)
	}
	return out.Bytes()
}

// readSurface reads what text wrote. A missing file is an empty surface.
func readSurface(path string) (surface, error) {
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	s := surface{}
	for line := range strings.Lines(string(content)) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		name, kind, ok := strings.Cut(strings.TrimSpace(line), "\t")
		if !ok {
			return nil, fmt.Errorf("%s: %q is not a name, a tab and a type", path, line)
		}
		s[name] = kind
	}
	return s, nil
}
