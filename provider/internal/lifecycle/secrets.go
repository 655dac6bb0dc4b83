package lifecycle

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/property"
)

// shortestScrubbed keeps a secret such as "1" from garbling every message.
const shortestScrubbed = 4

// secrets remembers where a request's secrets were and what they say.
type secrets struct {
	paths []Path
	texts []string
}

func (s *secrets) collect(shape *shape, properties property.Map) {
	s.walk(nil, shape, property.New(properties), false)
	// A secret that holds another must be scrubbed first.
	slices.SortFunc(s.texts, func(a, b string) int { return len(b) - len(a) })
}

func (s *secrets) walk(path Path, shape *shape, value property.Value, hidden bool) {
	if !hidden && (value.Secret() || shape != nil && shape.secret || value.IsArray() && value.HasSecrets()) {
		hidden = true
		s.paths = append(s.paths, path)
	}
	switch {
	case value.IsMap():
		for key, child := range value.AsMap().All {
			s.walk(path.Child(key), shape.child(key), child, hidden)
		}
	case value.IsArray():
		for _, item := range value.AsArray().All {
			s.walk(path, nil, item, hidden)
		}
	case hidden && value.IsString() && len(value.AsString()) >= shortestScrubbed:
		s.texts = append(s.texts, value.AsString())
	}
}

func (s *secrets) scrub(message string) string {
	for _, text := range s.texts {
		quoted := strconv.Quote(text)
		for _, form := range []string{text, quoted[1 : len(quoted)-1], url.QueryEscape(text), strings.TrimSpace(text)} {
			if len(form) >= shortestScrubbed {
				message = strings.ReplaceAll(message, form, "[secret]")
			}
		}
	}
	return message
}

// mark returns the tree with a secret mark at each remembered path and each field tagged secret.
func (s *secrets) mark(shape *shape, tree Tree) property.Map {
	return s.markValue(nil, shape, tree).AsMap()
}

func (s *secrets) markValue(path Path, shape *shape, value any) property.Value {
	if shape != nil && shape.secret || slices.ContainsFunc(s.paths, func(p Path) bool { return slices.Equal(p, path) }) {
		return propertyOf(value).WithSecret(true)
	}
	tree, ok := value.(Tree)
	if !ok {
		return propertyOf(value)
	}
	properties := make(map[string]property.Value, len(tree))
	for key, child := range tree {
		properties[key] = s.markValue(path.Child(key), shape.child(key), child)
	}
	return property.New(properties)
}

// spread makes secret each output that is no input and repeats a secret, such as a volume id
// made of a secret file name.
func (s *secrets) spread(inputs *shape, outputs Tree) {
	for key, value := range outputs {
		text, ok := value.(string)
		if ok && inputs.child(key) == nil && slices.ContainsFunc(s.texts, func(secret string) bool { return strings.Contains(text, secret) }) {
			s.paths = append(s.paths, Path{key})
		}
	}
}
