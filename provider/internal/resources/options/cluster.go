package options

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// ClusterOptions is the resource of that name.
type ClusterOptions struct {
	section.Resource[ClusterOptionsArgs, ClusterOptionsArgs]
}

// ClusterOptionsArgs are the inputs of ClusterOptions.
type ClusterOptionsArgs struct {
	Description      *string            `pulumi:"description,optional" pve:"description" as:"comment"`
	Keyboard         *string            `pulumi:"keyboard,optional" pve:"keyboard" match:"[a-z]{2}(-[a-z]{2})?"`
	Language         *string            `pulumi:"language,optional" pve:"language" match:"[a-z]{2,3}(_[A-Z]{2})?"`
	Console          *string            `pulumi:"console,optional" pve:"console" match:"applet|vv|html5|xtermjs"`
	EmailFrom        *string            `pulumi:"emailFrom,optional" pve:"email_from"`
	HTTPProxy        *string            `pulumi:"httpProxy,optional" pve:"http_proxy" match:"http://.*" provider:"secret"`
	MACPrefix        *string            `pulumi:"macPrefix,optional" pve:"mac_prefix" default:"BC:24:11" match:"(?i)[0-9a-f]{2}(:[0-9a-f]{2}){0,2}:?"`
	MaxWorkers       *int               `pulumi:"maxWorkers,optional" pve:"max_workers" range:"1.."`
	Migration        *ClusterTransport  `pulumi:"migration,optional" pve:"migration"`
	Replication      *ClusterTransport  `pulumi:"replication,optional" pve:"replication"`
	BandwidthLimits  *ClusterBandwidth  `pulumi:"bandwidthLimits,optional" pve:"bwlimit"`
	LowestVMID       *int               `pulumi:"lowestVmId,optional" pve:"next-id/lower" range:"100..999999999"`
	VMIDLimit        *int               `pulumi:"vmIdLimit,optional" pve:"next-id/upper" range:"100..1000000000"`
	ShutdownPolicy   *string            `pulumi:"haShutdownPolicy,optional" pve:"ha/shutdown_policy" match:"freeze|failover|conditional|migrate"`
	Scheduler        *string            `pulumi:"haScheduler,optional" pve:"crs/ha" match:"basic|static|dynamic"`
	RebalanceOnStart *bool              `pulumi:"haRebalanceOnStart,optional" pve:"crs/ha-rebalance-on-start" default:"0"`
	Tags             *ClusterTagOptions `pulumi:"tags,optional"`
}

// ClusterTransport says how guests' data travels between nodes.
type ClusterTransport struct {
	Type    string  `pulumi:"type" pve:"/type" match:"secure|insecure"`
	Network *string `pulumi:"network,optional" pve:"/network" match:"[0-9a-fA-F.:]+/[0-9]+"`
}

// ClusterBandwidth are the cluster's bandwidth limits.
type ClusterBandwidth struct {
	Default   *int `pulumi:"default,optional" pve:"/default" range:"0.."`
	Clone     *int `pulumi:"clone,optional" pve:"/clone" range:"0.."`
	Migration *int `pulumi:"migration,optional" pve:"/migration" range:"0.."`
	Move      *int `pulumi:"move,optional" pve:"/move" range:"0.."`
	Restore   *int `pulumi:"restore,optional" pve:"/restore" range:"0.."`
}

// ClusterTagOptions say how tags look and who may set them.
type ClusterTagOptions struct {
	CaseSensitive *bool             `pulumi:"caseSensitive,optional" pve:"tag-style/case-sensitive" default:"0"`
	Ordering      *string           `pulumi:"ordering,optional" pve:"tag-style/ordering" match:"config|alphabetical"`
	Shape         *string           `pulumi:"shape,optional" pve:"tag-style/shape" match:"full|circle|dense|none"`
	Colors        map[string]string `pulumi:"colors,optional" pve:"tag-style/color-map" as:"colors"`
	Registered    []string          `pulumi:"registered,optional" pve:"registered-tags" as:"tags"`
	UserAccess    *string           `pulumi:"userAccess,optional" pve:"user-tag-access/user-allow" match:"none|list|existing|free"`
	UserTags      []string          `pulumi:"userTags,optional" pve:"user-tag-access/user-allow-list" as:"tags"`
}

var colors = settings.NewPattern(`[0-9a-fA-F]{6}(:[0-9a-fA-F]{6})?`, "a color", `write "ff0000", or "ff0000:ffffff" with the text's color`)

var clusterDialect = settings.Dialect{
	Codecs: map[string]settings.Codec{
		"tags": settings.List(";", false, settings.Tag.Codec()),
		"colors": settings.Pairs(";",
			func(tag, color string) (string, error) {
				color = strings.ReplaceAll(color, "#", "")
				return tag + ":" + color, cmp.Or(settings.Tag.Check(tag), colors.Check(color))
			},
			func(entry string) (tag, color string) {
				tag, color, _ = strings.Cut(entry, ":")
				return tag, color
			}),
	},
	Formats: map[string]settings.Format{"migration": {DefaultKey: "type"}, "replication": {DefaultKey: "type"}},
}

// Spec implements section.Args.
func (ClusterOptionsArgs) Spec() section.Spec {
	return section.Spec{
		Noun: "cluster's options", Path: "/cluster/options", File: "datacenter.cfg", Store: clusterStore{}, Restores: true,
		Dialect: clusterDialect, Needs: needsOn("/"), ID: "cluster", ExampleID: "cluster",
	}
}

// Annotate describes the resource.
func (c *ClusterOptions) Annotate(a infer.Annotator) {
	a.Describe(c, "The datacenter's options."+restoresNote)
}

// Annotate describes the inputs.
func (c *ClusterOptionsArgs) Annotate(a infer.Annotator) {
	a.Describe(&c.Description, "The datacenter's notes, as Markdown.")
	a.Describe(&c.Keyboard, "The keyboard layout of consoles, such as `de` or `en-us`.")
	a.Describe(&c.Language, "The web interface's language, such as `en` or `pt_BR`.")
	a.Describe(&c.Console, "The console that opens first: `html5`, `xtermjs` or `vv` (SPICE).")
	a.Describe(&c.EmailFrom, "The sender of mail from the nodes.")
	a.Describe(&c.HTTPProxy, "The proxy for the nodes' downloads, as `http://user:password@host:port/`.")
	a.Describe(&c.MACPrefix, "The first one to three bytes of the MAC addresses that Proxmox picks. Proxmox's default: `BC:24:11`.")
	a.Describe(&c.MaxWorkers, "How many guests a node starts or stops at once in a bulk action.")
	a.Describe(&c.Migration, "How migrations travel.")
	a.Describe(&c.Replication, "How replication travels. Proxmox VE 9 only.")
	a.Describe(&c.BandwidthLimits, "The limits of disk operations.")
	a.Describe(&c.LowestVMID, "The lowest id that is picked for a new guest.")
	a.Describe(&c.VMIDLimit, "Picked ids stay below this.")
	a.Describe(&c.ShutdownPolicy, "What HA does with a node's guests when it shuts down: `conditional`, `freeze`, `failover` or `migrate`.")
	a.Describe(&c.Scheduler, "How HA picks a node: `basic`, `static` or, in newer versions, `dynamic`.")
	a.Describe(&c.RebalanceOnStart, "Whether HA picks the node anew when a guest starts.")
	a.Describe(&c.Tags, "How tags look, and who may set them.")
}

// Annotate describes the fields.
func (t *ClusterTransport) Annotate(a infer.Annotator) {
	a.Describe(t, "How guests' data travels between nodes.")
	a.Describe(&t.Type, "`secure` for an SSH tunnel, or `insecure` for none.")
	a.Describe(&t.Network, "The network to use, such as `198.51.100.0/24`.")
}

// Annotate describes the fields.
func (b *ClusterBandwidth) Annotate(a infer.Annotator) {
	a.Describe(b, "The cluster's bandwidth limits, in KiB/s. A storage's own limits take precedence.")
	a.Describe(&b.Default, "The limit of whatever has none of its own.")
	a.Describe(&b.Clone, "The limit of cloning.")
	a.Describe(&b.Migration, "The limit of migrating.")
	a.Describe(&b.Move, "The limit of moving a disk.")
	a.Describe(&b.Restore, "The limit of restoring a backup.")
}

// Annotate describes the fields.
func (t *ClusterTagOptions) Annotate(a infer.Annotator) {
	a.Describe(t, "How tags look, and who may set them.")
	a.Describe(&t.CaseSensitive, "Whether guests' tags keep their case. Otherwise Proxmox stores them in lower case.")
	a.Describe(&t.Ordering, "`alphabetical`, or `config` for the order in which they were given.")
	a.Describe(&t.Shape, "How the tree shows them: `full`, `circle`, `dense` or `none`.")
	a.Describe(&t.Colors, "Each tag's color, such as `ff0000`, or `ff0000:ffffff` with that of its text.")
	a.Describe(&t.Registered, "Tags that take `Sys.Modify` on `/` to set or remove.")
	a.Describe(&t.UserAccess, "Which other tags users may set: `free`, `existing`, `list` or `none`.")
	a.Describe(&t.UserTags, "The tags that `list` and `existing` allow.")
}

// Preview implements section.Previewer.
func (c ClusterOptionsArgs) Preview(_ context.Context, _ *section.Object, check *preflight.Checker) error {
	if c.Replication != nil {
		check.Feature("replication", 9, 0)
	}
	return nil
}

type clusterStore struct{ section.Singleton }

// Update keeps the type beside a network that someone has added, as Proxmox requires one.
func (s clusterStore) Update(ctx context.Context, o *section.Object, live, writes settings.Config) error {
	for _, key := range []string{"migration", "replication"} {
		if writes[key] != "" && propstr.Parse(writes[key], "type")["type"] == "" {
			writes[key] += ",type=secure"
		}
	}
	return s.Singleton.Update(ctx, o, live, writes)
}

func (s clusterStore) Read(ctx context.Context, o *section.Object) (settings.Config, error) {
	live, err := s.Singleton.Read(ctx, o)
	if err != nil {
		return nil, err
	}
	// Without Sys.Audit the answer is nearly empty, and lacks even the prefix that Proxmox otherwise fills in.
	if live["mac_prefix"] == "" {
		return nil, fmt.Errorf("%s: %w without Sys.Audit on /. %s", o, section.ErrHidden, pve.GrantAdvice(o.API.Identity(), "/", "Sys.Audit"))
	}
	if live["mac_prefix"] == o.Table.Default("mac_prefix") {
		delete(live, "mac_prefix")
	}
	live["registered-tags"] = strings.ReplaceAll(live["registered-tags"], "\n", ";")
	return live, nil
}
