package notifications

import (
	"fmt"
	"strings"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// Matcher is the NotificationMatcher resource.
type Matcher struct {
	section.Resource[MatcherArgs, MatcherArgs]
}

// MatcherArgs are the inputs of a NotificationMatcher.
type MatcherArgs struct {
	Entry
	Targets    []string            `pulumi:"targets,optional" pve:"target" is:"array,unordered" as:"configID"`
	Severities []string            `pulumi:"severities,optional" pve:"match-severity" as:"[]severity"`
	Fields     []NotificationField `pulumi:"fields,optional" pve:"match-field" is:"array" as:"fields"`
	Times      []string            `pulumi:"times,optional" pve:"match-calendar" is:"array"`
	Mode       *string             `pulumi:"mode,optional" pve:"mode" match:"all|any" default:"all"`
	Invert     *bool               `pulumi:"invert,optional" pve:"invert-match" default:"0"`
}

// NotificationField is a condition on a field of a notification.
type NotificationField struct {
	Name   string   `pulumi:"name"`
	Values []string `pulumi:"values,optional"`
	Regex  *string  `pulumi:"regex,optional"`
}

// Spec implements section.Args.
func (MatcherArgs) Spec() section.Spec {
	return spec("matcher", "matchers", "matcher", "failures", "default-matcher")
}

// Annotate describes the resource.
func (m *Matcher) Annotate(a infer.Annotator) {
	a.SetToken("index", "NotificationMatcher")
	a.Describe(m, "Routes notifications to targets. With the name `default-matcher` it changes the built-in matcher, "+
		"which gets its earlier values back when the resource is deleted.")
}

// Annotate describes the inputs.
func (m *MatcherArgs) Annotate(a infer.Annotator) {
	a.Describe(&m.Targets, "The names of the targets that get what matches.")
	a.Describe(&m.Severities, "One condition: the severity is one of `info`, `notice`, `warning`, `error` or `unknown`. Default: any.")
	a.Describe(&m.Fields, "Conditions on fields, such as `type` or `hostname`. Default: none.")
	a.Describe(&m.Times, "Conditions on the time, such as `mon..fri 8:00-17:00`. Default: none.")
	a.Describe(&m.Mode, "Whether `all` conditions must hold, or `any`. Default: `all`.")
	a.Describe(&m.Invert, "Whether the result is inverted. Default: false.")
}

// Annotate describes the fields.
func (f *NotificationField) Annotate(a infer.Annotator) {
	a.Describe(f, "A condition on a field of a notification. It has either `values` or `regex`.")
	a.Describe(&f.Name, "The field, such as `type`, `hostname` or `job-id`.")
	a.Describe(&f.Values, "The field must be one of these.")
	a.Describe(&f.Regex, "The field must match this regular expression.")
}

var fieldCodec = settings.Codec{
	Encode: func(value any) (string, error) {
		field, _ := value.(lifecycle.Tree)
		name, values := field.Text("name"), field.Texts("values")
		switch {
		case field.Has("regex") == (len(values) > 0):
			return "", fmt.Errorf("the field %q needs either values or regex", name)
		case field.Has("regex"):
			return "regex:" + name + "=" + field.Text("regex"), pairName.Check(name)
		case strings.Contains(strings.Join(values, ""), ","):
			return "", fmt.Errorf("a value of the field %q has a comma, which would split it; use regex", name)
		}
		return "exact:" + name + "=" + strings.Join(values, ","), pairName.Check(name)
	},
	Decode: func(stored string) any {
		kind, condition, _ := strings.Cut(stored, ":")
		name, text, _ := strings.Cut(condition, "=")
		if kind == "regex" {
			return lifecycle.Tree{"name": name, "regex": text}
		}
		return lifecycle.Tree{"name": name, "values": lifecycle.List(strings.Split(text, ","))}
	},
}
