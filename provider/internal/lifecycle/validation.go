package lifecycle

import (
	"context"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/agext/levenshtein"
	p "github.com/pulumi/pulumi-go-provider"
)

// Validation collects what is wrong with a resource's inputs.
type Validation struct {
	// Context is that of the engine's Check, and else nil. It reaches the provider's state; Validate must not use it for requests.
	Context context.Context
	// Inputs tells declared, absent and unknown properties apart.
	Inputs   Tree
	failures []p.CheckFailure
	secret   []Path
	config   *ConfigRules // set when the inputs are the provider's settings
	// recorded is the old inputs, and unquoted lists the free texts that arrived as numbers.
	recorded Tree
	autoName string
	unquoted []string
	// binary lists the inputs that may hold NUL characters.
	binary []string
}

// Exists reports whether the state has the resource. The engine checks a replacement a second time, as if it did not.
func (v *Validation) Exists() bool { return len(v.recorded) > 0 }

// MarkSecret makes an input secret although the program did not, such as a URL with a password.
func (v *Validation) MarkSecret(path ...string) { v.secret = append(v.secret, path) }

// Fail records a fault of the property at path, such as "disks.scsi0.size".
func (v *Validation) Fail(path, format string, args ...any) {
	v.failures = append(v.failures, p.CheckFailure{Property: path, Reason: fmt.Sprintf(format, args...)})
}

// conform checks value against its shape. It returns the value with scalars converted where
// that loses nothing, since YAML and stack config mix up numbers and strings.
func (v *Validation) conform(path Path, s *shape, value any) any {
	if _, unknown := value.(Unknown); unknown || s.kind == reflect.Interface {
		return value
	}
	switch s.kind {
	case reflect.Struct, reflect.Map:
		if tree, ok := value.(Tree); ok {
			return v.conformTree(path, s, tree)
		}
	case reflect.Slice:
		if list, ok := value.([]any); ok {
			for i, item := range list {
				list[i] = v.conform(path, s.elem, item)
			}
			return list
		}
	default:
		if number, isNumber := value.(float64); isNumber && s.kind == reflect.String && s.enum == nil && !s.numeric && v.config == nil {
			return v.textOf(path, number)
		}
		toScalar := convert
		if v.config != nil {
			toScalar = convertSetting
		}
		if scalar, ok := toScalar(s.kind, value); ok {
			if s.enum != nil && !slices.Contains(s.enum, scalar) {
				v.Fail(path.String(), "%s is not accepted; use one of %s", describe(value), listValues(s.enum))
			}
			return scalar
		}
	}
	if v.config != nil {
		v.Fail(path.String(), "%s", v.config.wrongType(path, s.kind))
		return nil
	}
	v.Fail(path.String(), "expected %s, got %s", kindNames[s.kind], describe(value))
	return value
}

// textOf takes a number for free text. YAML has dropped its spelling by then: 022 arrives as 18, and 16.10 as 16.1.
func (v *Validation) textOf(path Path, number float64) string {
	// The YAML that an import prints has hexadecimal text unquoted.
	for _, recorded := range append(v.recorded.Texts(path...), v.recorded.Text(path...)) {
		if exact, err := strconv.ParseUint(recorded, 0, 64); err == nil && strings.HasPrefix(recorded, "0x") && float64(exact) == number {
			return recorded
		}
	}
	if !slices.Contains(v.unquoted, path.String()) {
		v.unquoted = append(v.unquoted, path.String())
	}
	return strconv.FormatFloat(number, 'f', -1, 64)
}

// report words the failures for the engine. It looks up the value of the property that a failure names among
// the top-level inputs only, and prints {<nil>} for any other.
func (v *Validation) report() []p.CheckFailure {
	for i, failure := range v.failures {
		if failure.Property != "" && v.Inputs[failure.Property] == nil {
			v.failures[i] = p.CheckFailure{Reason: failure.Property + ": " + failure.Reason}
		}
	}
	return v.failures
}

// Prune takes out of imported inputs what validate refuses, so that an odd value stays on the cluster and blocks nothing.
func Prune(inputs Tree, validate func(*Validation)) {
	v := &Validation{Inputs: inputs}
	validate(v)
	for _, failure := range v.failures {
		for _, path := range parseIgnored([]string{failure.Property}) {
			if len(path) > 0 {
				inputs.Set(path, nil)
			}
		}
	}
}

func (v *Validation) conformTree(path Path, s *shape, tree Tree) Tree {
	for _, key := range tree.Keys() {
		child, at := s.child(key), path.Child(key)
		switch {
		case child != nil:
			tree.Set(Path{key}, v.conform(at, child, tree[key]))
		case v.config == nil:
			v.Fail(at.String(), "there is no such property; %s", suggest(key, s.names()))
		case v.config.UnknownKey != nil:
			v.Fail(strings.Join(at, "."), "%s", v.config.UnknownKey(at, s.names()))
		default:
			delete(tree, key)
		}
	}
	for _, key := range s.names() {
		if !s.fields[key].optional && tree[key] == nil {
			v.Fail(path.Child(key).String(), "this property is required")
		}
	}
	return tree
}

var kindNames = map[reflect.Kind]string{
	reflect.String: "a string", reflect.Bool: "true or false", reflect.Int: "a whole number",
	reflect.Float64: "a number", reflect.Slice: "a list", reflect.Map: "a map", reflect.Struct: "an object",
}

// From here on, a float64 cannot hold every whole number.
const firstInexactNumber = 1 << 53

func convert(kind reflect.Kind, value any) (any, bool) {
	switch value := value.(type) {
	case bool:
		return value, kind == reflect.Bool
	case float64:
		if kind == reflect.String {
			return strconv.FormatFloat(value, 'f', -1, 64), true
		}
		exact := math.Abs(value) < firstInexactNumber
		return value, exact && (kind == reflect.Float64 || kind == reflect.Int && value == math.Trunc(value))
	case string:
		switch kind {
		case reflect.String:
			return value, true
		case reflect.Bool:
			return value == "true", value == "true" || value == "false"
		}
		if number, err := strconv.ParseFloat(value, 64); err == nil {
			return convert(kind, number)
		}
	}
	return nil, false
}

func describe(value any) string {
	switch value := value.(type) {
	case string:
		return strconv.Quote(value)
	case float64, bool:
		return fmt.Sprint(value)
	case []any:
		return "a list"
	case nil:
		return "null"
	}
	return "an object"
}

func listValues(values []any) string {
	names := make([]string, len(values))
	for i, value := range values {
		names[i] = fmt.Sprint(value)
	}
	return strings.Join(names, ", ")
}

func suggest(key string, names []string) string {
	if nearest := Nearest(key, names); nearest != "" {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return "accepted here: " + strings.Join(names, ", ")
}

// Nearest returns the name of which key may be a misspelling, or "".
func Nearest(key string, names []string) string {
	nearest, least := "", 3
	for _, name := range names {
		distance := levenshtein.Distance(strings.ToLower(key), strings.ToLower(name), nil)
		if distance < least {
			nearest, least = name, distance
		}
	}
	return nearest
}
