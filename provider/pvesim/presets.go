package pvesim

import (
	"fmt"

	"github.com/google/uuid"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
)

const (
	defaultUser    = "pulumi@pve"
	defaultTokenID = defaultUser + "!ci"
)

// presets make the nodes and storages. Guests, files and interfaces come from each module's Setup.
var presets = map[Preset]func(*core.Cluster){
	PresetDefault: func(c *core.Cluster) {
		for i := 1; i <= 3; i++ {
			c.Nodes = append(c.Nodes, newNode(fmt.Sprintf("pve%d", i), fmt.Sprintf("127.0.0.%d", i)))
		}
		c.Storages = []*core.Storage{
			directory("local", "/var/lib/vz", "iso", "vztmpl", "backup", "import", "snippets"),
			localLVM(),
			{
				ID: "ceph", Type: core.RBD, Content: []string{"images", "rootdir"}, Shared: true,
				Options: map[string]string{"pool": "ceph", "krbd": "0"}, Capacity: 64 << 40,
			},
		}
	},
	PresetStock: func(c *core.Cluster) {
		c.Nodes = []*core.Node{newNode("pve", "127.0.0.1")}
		c.Storages = []*core.Storage{directory("local", "/var/lib/vz", "iso", "vztmpl", "backup"), localLVM()}
	},
	PresetRecorded: func(c *core.Cluster) {
		c.Nodes = []*core.Node{{Name: "pve", Address: "192.0.2.10", CPUs: 2, Memory: 24 << 30, NoKVM: true}}
		c.Storages = []*core.Storage{
			directory("local", "/var/lib/vz", "iso", "vztmpl", "backup", "import", "snippets"),
			directory("data", "/srv/data", "images", "rootdir"),
			directory("data2", "/srv/data2", "images", "rootdir"),
		}
		c.Access.Users[acl.Root].Tokens["full"] = &acl.Token{Secret: uuid.NewString()}
	},
}

func newNode(name, address string) *core.Node {
	return &core.Node{Name: name, Address: address, CPUs: 32, Memory: 256 << 30}
}

func directory(id, path string, content ...string) *core.Storage {
	return &core.Storage{ID: id, Type: core.Dir, Path: path, Content: content, Capacity: 256 << 30}
}

func localLVM() *core.Storage {
	return &core.Storage{
		ID: "local-lvm", Type: core.LVMThin, Content: []string{"images", "rootdir"},
		Options: map[string]string{"vgname": "pve", "thinpool": "data"}, Capacity: 16 << 40,
	}
}

func seedAccounts(c *core.Cluster) {
	c.Access.Users[acl.Root].Password = RootPassword
	user := acl.NewUser()
	_, name := acl.SplitToken(defaultTokenID)
	user.Tokens[name] = &acl.Token{Secret: uuid.NewString()}
	c.Access.Users[defaultUser] = user
	c.Access.Grant("/", acl.Subject{Kind: acl.KindUser, ID: defaultUser}, acl.Administrator, true)
}
