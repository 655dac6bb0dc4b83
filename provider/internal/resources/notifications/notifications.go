// Package notifications has what the cluster reports to: notification targets, the matchers that route to them, and metric servers.
package notifications

import (
	"encoding/base64"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// Resources lists the package's resources.
func Resources() []infer.InferredResource {
	return []infer.InferredResource{
		section.Register(&SMTPTarget{}), section.Register(&SendmailTarget{}), section.Register(&GotifyTarget{}),
		section.Register(&WebhookTarget{}), section.Register(&Matcher{}),
		section.Register(&InfluxDBMetricServer{}), section.Register(&GraphiteMetricServer{}), section.Register(&OpenTelemetryMetricServer{}),
	}
}

// Entry is the inputs that targets and matchers share.
type Entry struct {
	Name    string  `pulumi:"name" pve:"name" as:"configID"`
	Enabled *bool   `pulumi:"enabled,optional" pve:"disable" as:"disable"`
	Comment *string `pulumi:"comment,optional" pve:"comment" as:"line"`
}

// Annotate describes the inputs.
func (e *Entry) Annotate(a infer.Annotator) {
	a.Describe(&e.Name, "A name that no other target or matcher has. Changing it replaces the resource.")
	a.Describe(&e.Enabled, "Whether it is used. Default: true.")
	a.Describe(&e.Comment, "A note. Default: none.")
}

func toBase64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func fromBase64(stored string) string {
	text, _ := base64.StdEncoding.DecodeString(stored)
	return string(text)
}

var pairName = settings.NewPattern(`[\w.-]+`, "a valid name", "use letters, digits, dots, - and _")

var dialect = settings.Dialect{Codecs: map[string]settings.Codec{
	"base64": {
		Encode: settings.Text(func(text string) (string, error) { return toBase64(text), nil }).Encode,
		Decode: func(stored string) any { return fromBase64(stored) },
	},
	"base64Pairs": settings.Pairs("\n",
		func(name, value string) (string, error) {
			return "name=" + name + ",value=" + toBase64(value), pairName.Check(name)
		},
		func(entry string) (name, value string) {
			pair := propstr.Parse(entry, "")
			return pair["name"], fromBase64(pair["value"])
		}),
	"base64JSON": jsonCodec, "fields": settings.Array(fieldCodec),
	"severity": settings.NewPattern(`info|notice|warning|error|unknown`, "a severity", "use info, notice, warning, error or unknown").Codec(),
}}

func spec(noun, path, missing, exampleID string, builtIn ...string) section.Spec {
	return section.Spec{
		Noun: noun, Path: "/cluster/notifications/" + path + "/{name}", File: "notifications.cfg", Dialect: dialect,
		Store: section.Named{Listed: true, DeleteIsArray: true}, Missing: []string{missing + " '{name}' not found"},
		Advice: map[string]string{
			"referenced by":  "Take the target out of that matcher first. A matcher that is given the target's `name` output is updated in time",
			"does not exist": "Pass the target's `name` output, so that it is made first",
		},
		Needs:     []section.Need{{Privilege: "Mapping.Modify", On: "/mapping/notifications"}},
		Permanent: builtIn, Restores: true, ExampleID: exampleID,
	}
}

func targetSpec(kind, exampleID string, builtIn ...string) section.Spec {
	s := spec("notification target", "endpoints/"+kind, "endpoint", exampleID, builtIn...)
	s.Needs = append(s.Needs, section.Need{Privilege: "Sys.AccessNetwork", On: "/", When: "or both Sys.Audit and Sys.Modify"})
	return s
}
