package certificates

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// AcmeDNSPlugin is the AcmeDnsPlugin resource.
type AcmeDNSPlugin struct {
	section.Resource[AcmeDNSPluginArgs, AcmeDNSPluginArgs]
}

// AcmeDNSPluginArgs are the inputs of an AcmeDnsPlugin.
type AcmeDNSPluginArgs struct {
	Name            string            `pulumi:"name" pve:"id" as:"configID"`
	API             string            `pulumi:"api" pve:"api" match:"\\w+"`
	Credentials     map[string]string `pulumi:"credentials,optional" pve:"data" as:"variables" provider:"secret"`
	ValidationDelay *int              `pulumi:"validationDelay,optional" pve:"validation-delay" range:"0..172800" default:"30"`
	Nodes           []string          `pulumi:"nodes,optional" pve:"nodes" as:"[]node"`
	Enabled         *bool             `pulumi:"enabled,optional" pve:"disable" as:"disable"`
}

var variableName = settings.NewPattern(`[A-Za-z_]\w*`, "a variable's name", "use the name that acme.sh gives, such as CF_Token")

var variablesCodec = settings.Pairs("\n",
	func(name, value string) (string, error) {
		// A secret that was read from a file ends with a line break.
		if value = strings.TrimSpace(value); strings.ContainsAny(value, "\r\n") {
			return "", fmt.Errorf("the value of %s must be one line", name)
		}
		return name + "=" + value, variableName.Check(name)
	},
	func(line string) (name, value string) {
		name, value, _ = strings.Cut(strings.TrimSpace(line), "=")
		return name, value
	})

// Spec implements section.Args.
func (AcmeDNSPluginArgs) Spec() section.Spec {
	const plugins = "/cluster/acme/plugins"
	return section.Spec{
		Noun: "ACME plugin", Path: plugins + "/{id}", File: "plugins.cfg", Missing: []string{"ACME plugin '{id}' not defined"},
		Store:   pluginStore{section.Named{Listed: true, ListKey: "plugin", Fixed: settings.Config{"type": "dns"}}},
		Dialect: settings.Dialect{Codecs: map[string]settings.Codec{"variables": variablesCodec}},
		Needs:   []section.Need{{Privilege: "Sys.Modify", On: "/"}}, ExampleID: "cloudflare",
		List: section.FromRows(plugins, func(plugin pve.Values) string { return plugin["plugin"] }),
	}
}

// Annotate describes the resource.
func (p *AcmeDNSPlugin) Annotate(a infer.Annotator) {
	a.SetToken("index", "AcmeDnsPlugin")
	a.Describe(p, "Answers ACME challenges through a DNS provider's API.")
}

// Annotate describes the inputs.
func (p *AcmeDNSPluginArgs) Annotate(a infer.Annotator) {
	a.Describe(&p.Name, "The plugin's name. Changing it replaces the plugin.")
	a.Describe(&p.API, "The DNS provider, as acme.sh calls it without `dns_`: `cf`, `aws`, `hetzner` and so on.")
	a.Describe(&p.Credentials, "The provider's variables, such as `CF_Token`. Proxmox shows them to anyone with `Sys.Modify` on `/`.")
	a.Describe(&p.ValidationDelay, "Seconds to wait for the record to spread. Default: 30.")
	a.Describe(&p.Nodes, "The nodes that may use it. Default: all.")
	a.Describe(&p.Enabled, "Whether it can be used. Default: true.")
}

// pluginStore sends the data as base64. Proxmox gives it back in clear.
type pluginStore struct{ section.Named }

func encodeData(o *section.Object, values settings.Config) settings.Config {
	if data := values["data"]; data != "" {
		values["data"] = base64.StdEncoding.EncodeToString([]byte(data + "\n"))
		o.API.Redact(values["data"])
	}
	return values
}

func (s pluginStore) Create(ctx context.Context, o *section.Object, values settings.Config) error {
	return s.Named.Create(ctx, o, encodeData(o, values))
}

func (s pluginStore) Update(ctx context.Context, o *section.Object, live, writes settings.Config) error {
	return s.Named.Update(ctx, o, live, encodeData(o, writes))
}
