package params

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

var (
	integerText = regexp.MustCompile(`^[+-]?\d+$`)
	numberText  = regexp.MustCompile(`^[+-]?(\d+\.\d+|\d+\.|\.\d+|\d+)([eE][+-]?\d+)?$`)
)

// Raw holds parameters as they arrived: each a string, a []string, a JSON boolean, a JSON object, or nil.
type Raw map[string]any

// Validate returns the values, and a message for each parameter that the schema refuses.
func (s Schema) Validate(raw Raw) (Values, map[string]string) {
	values, problems := make(Values, len(raw)), map[string]string{}
	for name, value := range raw {
		spec, known := s[name]
		if !known {
			problems[name] = "property is not defined in schema and the schema does not allow additional properties"
			continue
		}
		if value == nil {
			continue
		}
		text, problem := spec.flatten(value)
		if problem == "" {
			problem = spec.Problem(name, text)
		}
		if problem != "" {
			problems[name] = problem
		}
		if spec.requires != "" && raw[spec.requires] == nil {
			problems[spec.requires] = fmt.Sprintf("missing property required by '%s'", name)
		}
		values[name] = text
	}
	for name, spec := range s {
		if spec.required && raw[name] == nil {
			problems[name] = "property is missing and it is not optional"
		}
	}
	return values, problems
}

func (s Spec) flatten(value any) (text, problem string) {
	switch v := value.(type) {
	case string:
		return v, ""
	case []string:
		if s.list || s.kind == "array" {
			return strings.Join(v, "\x00"), ""
		}
		return "", s.typeProblem("ARRAY")
	case bool:
		if s.kind == "boolean" {
			return strconv.Itoa(Flag(v)), ""
		}
		return "", s.typeProblem("JSON::PP::Boolean")
	}
	return "", s.typeProblem("HASH")
}

func (s Spec) typeProblem(got string) string {
	return fmt.Sprintf("type check ('%s') failed - got %s", s.kind, got)
}

// Problem returns the server's complaint about the value of the named parameter, or "" if it is valid.
func (s Spec) Problem(name, text string) string {
	if !s.hasType(text) {
		return s.typeProblem("'" + text + "'")
	}
	if err := s.checkFormat(name, text); err != nil {
		return "invalid format - " + err.Error() + "\n"
	}
	length := utf8.RuneCountInString(text)
	switch {
	case s.pattern != nil && !s.pattern.MatchString(text):
		return "value does not match the regex pattern"
	case s.maxLen > 0 && length > s.maxLen:
		return fmt.Sprintf("value may only be %d characters long", s.maxLen)
	case length < s.minLen:
		return fmt.Sprintf("value must be at least %d characters long", s.minLen)
	case s.enum != nil && !slices.Contains(s.enum, text):
		return fmt.Sprintf("value '%s' does not have a value in the enumeration '%s'", text, strings.Join(s.enum, ", "))
	}
	return s.rangeProblem(text)
}

func (s Spec) hasType(text string) bool {
	switch s.kind {
	case "integer":
		return integerText.MatchString(text)
	case "number":
		return numberText.MatchString(text)
	case "boolean":
		return text == "0" || text == "1"
	}
	return true
}

func (s Spec) checkFormat(name, text string) error {
	if s.props != nil {
		if _, err := s.props.parse(name+".", text); err != nil {
			return err
		}
	}
	if s.check == nil {
		return nil
	}
	if !s.list {
		return s.check(text)
	}
	for _, item := range SplitList(text) {
		if err := s.check(item); err != nil {
			return err
		}
	}
	return nil
}

func (s Spec) rangeProblem(text string) string {
	if s.min == nil && s.max == nil {
		return ""
	}
	n, err := strconv.ParseFloat(text, 64)
	switch {
	case err != nil:
		return ""
	case s.max != nil && n > *s.max:
		return "value must have a maximum value of " + strconv.FormatFloat(*s.max, 'f', -1, 64)
	case s.min != nil && n < *s.min:
		return "value must have a minimum value of " + strconv.FormatFloat(*s.min, 'f', -1, 64)
	}
	return ""
}
