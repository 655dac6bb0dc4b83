package options

import (
	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// NodeOptions is the resource of that name.
type NodeOptions struct {
	section.Resource[NodeOptionsArgs, NodeOptionsArgs]
}

// NodeOptionsArgs are the inputs of NodeOptions.
type NodeOptionsArgs struct {
	OnNode
	Description      *string        `pulumi:"description,optional" pve:"description" as:"comment"`
	StartDelay       *int           `pulumi:"startDelay,optional" pve:"startall-onboot-delay" range:"0..300" default:"0"`
	BallooningTarget *int           `pulumi:"ballooningTarget,optional" pve:"ballooning-target" range:"0..100" default:"80"`
	WakeOnLAN        *NodeWakeOnLan `pulumi:"wakeOnLan,optional" pve:"wakeonlan"`
}

// NodeWakeOnLan says how other nodes wake one.
type NodeWakeOnLan struct {
	MACAddress       string  `pulumi:"macAddress" pve:"/mac" as:"mac"`
	Interface        *string `pulumi:"interface,optional" pve:"/bind-interface"`
	BroadcastAddress *string `pulumi:"broadcastAddress,optional" pve:"/broadcast-address" as:"gateway4"`
}

// Spec implements section.Args.
func (NodeOptionsArgs) Spec() section.Spec {
	spec := nodeSpec("options", "config", "/", section.Singleton{})
	spec.Dialect.Formats = map[string]settings.Format{"wakeonlan": {DefaultKey: "mac"}}
	return spec
}

// Annotate describes the resource.
func (n *NodeOptions) Annotate(a infer.Annotator) { a.Describe(n, "A node's options."+restoresNote) }

// Annotate describes the inputs.
func (n *NodeOptionsArgs) Annotate(a infer.Annotator) {
	a.Describe(&n.Description, "The node's notes, as Markdown.")
	a.Describe(&n.StartDelay, "Seconds that the node waits after booting before it starts its guests, up to 300.")
	a.Describe(&n.BallooningTarget, "The share of the node's memory, in percent, that ballooning aims to fill. Proxmox's default: 80.")
	a.Describe(&n.WakeOnLAN, "How other nodes wake this one.")
}

// Annotate describes the fields.
func (w *NodeWakeOnLan) Annotate(a infer.Annotator) {
	a.Describe(w, "How other nodes wake a node.")
	a.Describe(&w.MACAddress, "The address of the NIC that listens.")
	a.Describe(&w.Interface, "The interface from which the sender sends. Default: that of its default route.")
	a.Describe(&w.BroadcastAddress, "The IPv4 address to send to. Default: 255.255.255.255.")
}

// NodeTimeZone is the resource of that name.
type NodeTimeZone struct {
	section.Resource[NodeTimeZoneArgs, NodeTimeZoneArgs]
}

// NodeTimeZoneArgs are the inputs of a NodeTimeZone.
type NodeTimeZoneArgs struct {
	OnNode
	TimeZone string `pulumi:"timeZone" pve:"timezone" match:"[A-Za-z][\\w+-]*(/[\\w+-]+)*"`
}

// Spec implements section.Args.
func (NodeTimeZoneArgs) Spec() section.Spec {
	spec := nodeSpec("time zone", "time", "/nodes/{node}", section.Singleton{})
	spec.Advice = map[string]string{"No such timezone": "`timedatectl list-timezones` on the node gives the names"}
	return spec
}

// Annotate describes the resource.
func (n *NodeTimeZone) Annotate(a infer.Annotator) {
	a.Describe(n, "A node's time zone, in which its jobs are scheduled. Deleting the resource puts back the zone from before.")
}

// Annotate describes the inputs.
func (n *NodeTimeZoneArgs) Annotate(a infer.Annotator) {
	a.Describe(&n.TimeZone, "The zone, such as `Europe/Vienna` or `UTC`.")
}
