package guest

import (
	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/fwconfig"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/guestha"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/rollout"
)

// Common is the inputs that VMs and containers share.
type Common struct {
	Node            *string           `pulumi:"node,optional"`
	Placement       *Placement        `pulumi:"placement,optional"`
	VMID            *int              `pulumi:"vmId,optional"`
	Clone           *Clone            `pulumi:"clone,optional"`
	Restore         *Restore          `pulumi:"restore,optional"`
	Description     *string           `pulumi:"description,optional" pve:"description" as:"description"`
	Tags            []string          `pulumi:"tags,optional" pve:"tags" as:"tags"`
	Pool            *string           `pulumi:"pool,optional"`
	OnBoot          *bool             `pulumi:"onBoot,optional" pve:"onboot" default:"0"`
	Startup         *Startup          `pulumi:"startup,optional" pve:"startup"`
	Started         *bool             `pulumi:"started,optional"`
	Template        *bool             `pulumi:"template,optional"`
	Protection      *bool             `pulumi:"protection,optional" pve:"protection" default:"0"`
	HookScript      *string           `pulumi:"hookScript,optional" pve:"hookscript" as:"volume"`
	HA              *guestha.Settings `pulumi:"ha,optional" pve:"-"`
	Firewall        *fwconfig.Guest   `pulumi:"firewall,optional" pve:"-"`
	Rollout         *rollout.Settings `pulumi:"rollout,optional"`
	AllowRestart    *bool             `pulumi:"allowRestart,optional"`
	ShutdownTimeout *string           `pulumi:"shutdownTimeout,optional" number:"ok"`

	BackupBeforeDelete *FinalBackup      `pulumi:"backupBeforeDelete,optional"`
	ExtraConfig        map[string]string `pulumi:"extraConfig,optional"`
}

// Annotate describes the fields.
func (c *Common) Annotate(a infer.Annotator) {
	a.Describe(&c.Node, "The node to create the guest on. Changing it migrates the guest; a move made by HA or by hand is not drift. "+
		"Default: the node of the clone's source or of the backup, else the first online node.")
	a.Describe(&c.Placement, "Has the node chosen, in place of node. Default: see node.")
	a.Describe(&c.Rollout, "Limits how many guests of a group are restarted, moved with downtime or replaced at once. Default: no limit.")
	a.Describe(&c.VMID, "The guest's id, from 100 to 999999999. Declaring another id replaces the guest. Default: a free id.")
	a.Describe(&c.Clone, "Makes the guest a copy of a template or another guest. What the program does not declare is inherited. "+
		"Used at creation only.")
	a.Describe(&c.Restore, "Makes the guest from a backup, with its own UUID and MAC addresses. "+
		"What the program does not declare is inherited. It never overwrites a guest. Used at creation only.")
	a.Describe(&c.BackupBeforeDelete, "Stops the guest and backs it up before it is destroyed or replaced. "+
		"If that fails, nothing is deleted. Default: no backup.")
	a.Describe(&c.Description, "Notes shown in the web interface, as Markdown, up to 8 KiB. Default: none.")
	a.Describe(&c.Tags, "The guest's tags. Their order does not matter, nor does their case unless the cluster's options say so. "+
		"Default: none.")
	a.Describe(&c.Pool, "The resource pool that the guest belongs to. Default: none.")
	a.Describe(&c.OnBoot, "Whether the guest starts when its node boots. Default: false.")
	a.Describe(&c.Startup, "The guest's place in its node's start and shutdown sequence. Default: after all guests that have an order.")
	a.Describe(&c.Started, "Whether the guest runs. Default: a new guest is started, and its power state is then left alone.")
	a.Describe(&c.Template, "Whether the guest is converted to a template. Turning a template back into a guest replaces it. Default: false.")
	a.Describe(&c.Protection, "Whether Proxmox refuses to destroy the guest or remove its disks. Default: false.")
	a.Describe(&c.HookScript, "Volume id of a snippet that the node runs around start and stop. Needs root@pam or SSH. Default: none.")
	a.Describe(&c.HA, "Puts the guest under the high-availability manager. Default: not managed.")
	a.Describe(&c.Firewall, "The guest's firewall, which is in place before its first start. Default: it is left as it is, or as inherited.")
	a.Describe(&c.AllowRestart, "Whether an update may restart the guest, once, to apply what cannot change while it runs. "+
		"If false, pendingChanges lists what waits. Default: true.")
	a.Describe(&c.ShutdownTimeout, "How long a clean shutdown may take before the guest is stopped hard, as a duration such as \"90s\". "+
		"Default: 3m, and 30s when destroying.")
	a.Describe(&c.ExtraConfig, "Config keys that this provider has no input for, in Proxmox's own syntax. Default: none.")
}

// Clone is the guest that a new one is copied from.
type Clone struct {
	VMID     *int    `pulumi:"vmId,optional"`
	Name     *string `pulumi:"name,optional"`
	Full     *bool   `pulumi:"full,optional"`
	Storage  *string `pulumi:"storage,optional"`
	Snapshot *string `pulumi:"snapshot,optional"`
}

// Annotate describes the fields.
func (c *Clone) Annotate(a infer.Annotator) {
	a.SetToken("index", "GuestClone")
	a.Describe(c, "The guest that a new one is copied from.")
	a.Describe(&c.VMID, "The source's id. Give this or name.")
	a.Describe(&c.Name, "The source's name; a template is preferred over other guests of that name. Give this or vmId.")
	a.Describe(&c.Full, "Whether the disks are copied. A linked clone shares them with its template and stays on that storage. Default: true.")
	a.Describe(&c.Storage, "Where a full clone's disks go. Default: the storage that the declared disks name, else the source's.")
	a.Describe(&c.Snapshot, "The snapshot to copy. Default: the source's current state.")
}

// Startup is a guest's place in its node's start and shutdown sequence.
type Startup struct {
	Order       *int `pulumi:"order,optional" pve:"/order" range:"0.."`
	UpDelay     *int `pulumi:"upDelay,optional" pve:"/up" range:"0.."`
	DownTimeout *int `pulumi:"downTimeout,optional" pve:"/down" range:"0.."`
}

// Annotate describes the fields.
func (s *Startup) Annotate(a infer.Annotator) {
	a.SetToken("index", "GuestStartup")
	a.Describe(s, "A guest's place in its node's start and shutdown sequence.")
	a.Describe(&s.Order, "Guests start in ascending and stop in descending order. Default: last.")
	a.Describe(&s.UpDelay, "Seconds to wait before starting the next guest. Default: 0.")
	a.Describe(&s.DownTimeout, "Seconds that the node gives this guest to shut down. Default: 180.")
}

// WaitFor is what must be true before a started guest counts as ready.
type WaitFor struct {
	IPv4    *bool   `pulumi:"ipv4,optional"`
	IPv6    *bool   `pulumi:"ipv6,optional"`
	Network *string `pulumi:"network,optional"`
	SSH     *bool   `pulumi:"ssh,optional"`
	SSHPort *int    `pulumi:"sshPort,optional"`
	Timeout *string `pulumi:"timeout,optional" number:"ok"`

	TCPPort      *int    `pulumi:"tcpPort,optional"`
	HTTPURL      *string `pulumi:"httpUrl,optional"`
	HTTPInsecure *bool   `pulumi:"httpInsecure,optional"`
}

// Annotate describes the fields.
func (w *WaitFor) Annotate(a infer.Annotator) {
	a.SetToken("index", "GuestWaitFor")
	a.Describe(w, "What must be true before a started guest counts as ready.")
	a.Describe(&w.IPv4, "Wait for an IPv4 address on one of the guest's NICs. A VM needs a static address or the guest agent. Default: false.")
	a.Describe(&w.IPv6, "Wait for an IPv6 address, other than link-local, on one of the guest's NICs. Default: false.")
	a.Describe(&w.Network, "The NIC, such as \"net1\", whose address is awaited and reported in ipv4Address and ipv6Address. "+
		"Default: the first that has one.")
	a.Describe(&w.SSH, "Wait until the guest's SSH server completes a handshake with this machine, and report its keys in sshHostKeys. "+
		"Default: false.")
	a.Describe(&w.SSHPort, "The port of the guest's SSH server. Default: 22.")
	a.Describe(&w.TCPPort, "Wait until this machine can connect to this port of the guest. Default: none.")
	a.Describe(&w.HTTPURL, "Wait until a GET of this URL from this machine has a status below 400. "+
		"`{address}` in it stands for the guest's address. No proxy is used, and no redirect followed. Default: none.")
	a.Describe(&w.HTTPInsecure, "Accept any TLS certificate at httpUrl. Default: false.")
	a.Describe(&w.Timeout, "How long each wait may take, as a duration such as \"90s\". Default: 5m.")
}
