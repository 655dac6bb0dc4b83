package notifications

import (
	"encoding/json"
	"fmt"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// MetricServer is the inputs that all metric servers share.
type MetricServer struct {
	Name    string `pulumi:"name" pve:"id" as:"configID"`
	Server  string `pulumi:"server" pve:"server" as:"host"`
	Port    int    `pulumi:"port" pve:"port" range:"1..65535"`
	Enabled *bool  `pulumi:"enabled,optional" pve:"disable" as:"disable"`
}

// Annotate describes the inputs.
func (m *MetricServer) Annotate(a infer.Annotator) {
	a.Describe(&m.Name, "The entry's name. Changing it replaces the resource.")
	a.Describe(&m.Server, "The server's name or address.")
	a.Describe(&m.Port, "Its port.")
	a.Describe(&m.Enabled, "Whether the nodes send to it. "+
		"Proxmox tries an enabled server at each change, and an OpenTelemetry one in any case. Default: true.")
}

func metricSpec(kind, exampleID string) section.Spec {
	unreachable := "Proxmox tries the server from the node that serves the API. Check the address"
	if kind != "opentelemetry" {
		unreachable += ", or set enabled to false"
	}
	return section.Spec{
		Noun: "metric server", Path: "/cluster/metrics/server/{id}", File: "status.cfg", Dialect: dialect,
		Store:   section.Named{Fixed: settings.Config{"type": kind}, PostToItem: true, Repeat: []string{"server", "port"}},
		Missing: []string{"status server entry '{id}' does not exist"},
		Advice:  map[string]string{"Can't connect": unreachable, "couldn't create": unreachable},
		Needs:   []section.Need{{Privilege: "Sys.Modify", On: "/"}, {Privilege: "Sys.Audit", On: "/"}}, ExampleID: exampleID,
	}
}

const (
	mtuDescription     = "The largest UDP packet. Default: 1500."
	timeoutDescription = "Seconds that the server has to answer. Default: 1."
	verifyDescription  = "Whether the server's certificate is verified. Default: true."
)

// InfluxDBMetricServer is the InfluxDbMetricServer resource.
type InfluxDBMetricServer struct {
	section.Resource[InfluxDBArgs, InfluxDBArgs]
}

// InfluxDBArgs are the inputs of an InfluxDbMetricServer.
type InfluxDBArgs struct {
	MetricServer
	Protocol          *string `pulumi:"protocol,optional" pve:"influxdbproto" match:"udp|http|https" default:"udp"`
	Organization      *string `pulumi:"organization,optional" pve:"organization" as:"line"`
	Bucket            *string `pulumi:"bucket,optional" pve:"bucket" as:"line"`
	Token             *string `pulumi:"token,optional" pve:"token" is:"writeOnly" provider:"secret"`
	PathPrefix        *string `pulumi:"pathPrefix,optional" pve:"api-path-prefix"`
	VerifyCertificate *bool   `pulumi:"verifyCertificate,optional" pve:"verify-certificate" default:"1"`
	MaxBodySize       *int    `pulumi:"maxBodySize,optional" pve:"max-body-size" range:"1.."`
	MTU               *int    `pulumi:"mtu,optional" pve:"mtu" range:"512..65536"`
	Timeout           *int    `pulumi:"timeout,optional" pve:"timeout" range:"0.."`
}

// Spec implements section.Args.
func (InfluxDBArgs) Spec() section.Spec { return metricSpec("influxdb", "influx") }

// Annotate describes the resource.
func (m *InfluxDBMetricServer) Annotate(a infer.Annotator) {
	a.SetToken("index", "InfluxDbMetricServer")
	a.Describe(m, "Has the nodes send their metrics, and their guests', to InfluxDB.")
}

// Annotate describes the inputs.
func (m *InfluxDBArgs) Annotate(a infer.Annotator) {
	a.Describe(&m.Protocol, "`udp`, `http` or `https`. Default: `udp`.")
	a.Describe(&m.Organization, "The organization, over HTTP. Default: `proxmox`.")
	a.Describe(&m.Bucket, "The bucket or database, over HTTP. Default: `proxmox`.")
	a.Describe(&m.Token, "The access token, over HTTP. It cannot be read back, so it is sent only when it changes.")
	a.Describe(&m.PathPrefix, "The path in front of the API, behind a reverse proxy. Default: none.")
	a.Describe(&m.VerifyCertificate, verifyDescription)
	a.Describe(&m.MaxBodySize, "The largest request, in bytes. Default: 25000000.")
	a.Describe(&m.MTU, mtuDescription)
	a.Describe(&m.Timeout, timeoutDescription)
}

// GraphiteMetricServer is the resource of that name.
type GraphiteMetricServer struct {
	section.Resource[GraphiteArgs, GraphiteArgs]
}

// GraphiteArgs are the inputs of a GraphiteMetricServer.
type GraphiteArgs struct {
	MetricServer
	Protocol *string `pulumi:"protocol,optional" pve:"proto" match:"udp|tcp" default:"udp"`
	Path     *string `pulumi:"path,optional" pve:"path" as:"name"`
	MTU      *int    `pulumi:"mtu,optional" pve:"mtu" range:"512..65536"`
	Timeout  *int    `pulumi:"timeout,optional" pve:"timeout" range:"0.."`
}

// Spec implements section.Args.
func (GraphiteArgs) Spec() section.Spec { return metricSpec("graphite", "graphite") }

// Annotate describes the resource.
func (m *GraphiteMetricServer) Annotate(a infer.Annotator) {
	a.Describe(m, "Has the nodes send their metrics, and their guests', to Graphite.")
}

// Annotate describes the inputs.
func (m *GraphiteArgs) Annotate(a infer.Annotator) {
	a.Describe(&m.Protocol, "`udp` or `tcp`. Default: `udp`.")
	a.Describe(&m.Path, "The root of the metrics' names, such as `proxmox.lab`. Default: `proxmox`.")
	a.Describe(&m.MTU, mtuDescription)
	a.Describe(&m.Timeout, timeoutDescription)
}

// OpenTelemetryMetricServer is the resource of that name.
type OpenTelemetryMetricServer struct {
	section.Resource[OpenTelemetryArgs, OpenTelemetryArgs]
}

// OpenTelemetryArgs are the inputs of an OpenTelemetryMetricServer.
type OpenTelemetryArgs struct {
	MetricServer
	Protocol           *string           `pulumi:"protocol,optional" pve:"otel-protocol" match:"http|https" default:"https"`
	Path               *string           `pulumi:"path,optional" pve:"otel-path" default:"/v1/metrics"`
	Headers            map[string]string `pulumi:"headers,optional" pve:"otel-headers" as:"base64JSON" is:"encoded" provider:"secret"`
	ResourceAttributes map[string]string `pulumi:"resourceAttributes,optional" pve:"otel-resource-attributes" as:"base64JSON"`
	Compression        *string           `pulumi:"compression,optional" pve:"otel-compression" match:"none|gzip" default:"gzip"`
	VerifyCertificate  *bool             `pulumi:"verifyCertificate,optional" pve:"otel-verify-ssl" default:"1"`
	MaxBodySize        *int              `pulumi:"maxBodySize,optional" pve:"otel-max-body-size" range:"1024.."`
	Timeout            *int              `pulumi:"timeout,optional" pve:"otel-timeout" range:"1..10"`
}

// Spec implements section.Args.
func (OpenTelemetryArgs) Spec() section.Spec {
	spec := metricSpec("opentelemetry", "otel")
	spec.Unsupported = func(version pve.Version, _ string, _ bool) error {
		if !version.AtLeast(9, 0) {
			return fmt.Errorf("OpenTelemetry needs Proxmox VE 9, and the cluster runs %s; use InfluxDB or Graphite", version)
		}
		return nil
	}
	return spec
}

// Annotate describes the resource.
func (m *OpenTelemetryMetricServer) Annotate(a infer.Annotator) {
	a.Describe(m, "Has the nodes send their metrics, and their guests', to an OpenTelemetry collector. Proxmox VE 9 only.")
}

// Annotate describes the inputs.
func (m *OpenTelemetryArgs) Annotate(a infer.Annotator) {
	a.Describe(&m.Protocol, "`http` or `https`. Default: `https`.")
	a.Describe(&m.Path, "The path that takes metrics. Default: `/v1/metrics`.")
	a.Describe(&m.Headers, "Headers of each request. Proxmox shows them to anyone with `Sys.Audit` on `/`. Default: none.")
	a.Describe(&m.ResourceAttributes, "Attributes that are added to all metrics. Default: none.")
	a.Describe(&m.Compression, "`gzip` or `none`. Default: `gzip`.")
	a.Describe(&m.VerifyCertificate, verifyDescription)
	a.Describe(&m.MaxBodySize, "The largest request, in bytes. Default: 10000000.")
	a.Describe(&m.Timeout, "Seconds that the server has to answer, up to 10. Default: 5.")
}

// jsonCodec stores a map as JSON in base64.
var jsonCodec = settings.Codec{
	Absent: lifecycle.Tree{},
	Encode: func(value any) (string, error) {
		if tree, _ := value.(lifecycle.Tree); len(tree) == 0 {
			return "", nil
		}
		text, err := json.Marshal(value)
		return toBase64(string(text)), err
	},
	Decode: func(stored string) any {
		var values pve.Values
		if json.Unmarshal([]byte(fromBase64(stored)), &values) != nil {
			return nil
		}
		tree := lifecycle.Tree{}
		for key, value := range values {
			tree[key] = value
		}
		return tree
	},
}
