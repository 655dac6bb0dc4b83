package sdnapi

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/networkapi"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

// Behavior is what goes wrong with SDN on a node. The public type explains the fields.
type Behavior struct {
	NoDnsmasq    bool
	FailingVnets map[string]string
	ReloadDelay  time.Duration
}

// Node is one node's side of SDN.
type Node struct {
	Behavior Behavior
	// version is that of the running configuration from which the node last wrote its interfaces, and generated holds those vnets.
	version   int
	generated map[string]core.Vnet
	// failed holds the messages of the vnets that the last reload was told to fail.
	failed map[string]string
}

// NodeOf returns a node's side of SDN, or nil if there is no such node.
func NodeOf(c *core.Cluster, node string) *Node { return stateOf(c).nodes[node] }

// Applies counts the times that the staged configuration was committed.
func Applies(c *core.Cluster) int { return stateOf(c).version }

func applyRoute(r *api.Router) {
	var accepted params.Schema
	if hasLock(r.Version) {
		accepted = params.Schema{"lock-token": text, "release-lock": flag}
	}
	commit := locked("could not commit SDN config", func(r *api.Request) error {
		r.Cluster.SDN.Running = copyOf(r.Cluster.SDN.Staged)
		stateOf(r.Cluster).version++
		releaseIfAsked(r)
		return nil
	})
	r.Add("PUT "+root, api.Route{Params: accepted, Allow: mayApply, Handle: func(r *api.Request) (any, error) {
		if _, err := commit(r); err != nil {
			return nil, err
		}
		return r.Fork("reloadnetworkall", "", reloadAll), nil
	}})
}

// reloadAll reloads each node in turn. One that fails or is down leaves only a line in the log.
func reloadAll(t *core.Task) error {
	if err := t.Work(); err != nil {
		return err
	}
	c := t.Cluster
	for _, node := range c.Nodes {
		t.Logf("%s: reloading network config", node.Name)
		asRoot := c.NewProc(node, acl.Root)
		switch delay := NodeOf(c, node.Name).Behavior.ReloadDelay; {
		case node.Down:
			t.Logf("ssh: connect to host %s port 22: No route to host", node.Address)
			t.Logf("command 'pvesh set /nodes/%s/network' failed: exit code 255", node.Name)
		case delay > 0:
			c.After(delay, func() { networkapi.Reload(asRoot) })
		default:
			reload := c.Task(string(networkapi.Reload(asRoot)))
			if _, err := t.WaitFor(reload.Done(), 24*time.Hour); err != nil {
				return err
			}
			if !reload.Succeeded() {
				t.Logf("%s", reload.ExitStatus)
			}
		}
	}
	return nil
}

// generate is the part of any network reload that comes before ifreload. It returns the vnets to bring up.
func (n *Node) generate(t *core.Task) (map[string]core.Vnet, error) {
	running := t.Cluster.SDN.Running
	n.version, n.generated, n.failed = stateOf(t.Cluster).version, map[string]core.Vnet{}, map[string]string{}
	for _, id := range idsOf(running.Vnets) {
		zone := zoneOf(running, id)
		if !core.ZoneCovers(zone, t.Node.Name) {
			continue
		}
		err := checkUplink(t.Proc, zone)
		if message, fails := n.Behavior.FailingVnets[id]; fails {
			n.failed[id], err = message, errors.New(cmp.Or(message, "can't generate vnet"))
		}
		if err != nil {
			t.Logf("zone %s : vnet %s : %v", running.Vnets[id]["zone"], id, err)
			continue
		}
		n.generated[id] = core.Vnet{MTU: mtuOf(t.Proc, zone), VlanAware: running.Vnets[id].Bool("vlanaware")}
	}
	// A zone with DHCP needs the package on every node, also those that the zone leaves out.
	if n.Behavior.NoDnsmasq && len(idsWith(running.Zones, "dhcp", "dnsmasq")) > 0 {
		t.Warnf("please install the 'dnsmasq' package in order to use the DHCP feature!\n\n")
		return nil, core.Errorf("Could not run before_regenerate for DHCP plugin dnsmasq cannot reload with missing 'dnsmasq' package ")
	}
	return n.generated, nil
}

// checkUplink fails if the node lacks the bridge, or the place in a fabric, that the zone is built on.
func checkUplink(p *core.Proc, zone params.Values) error {
	running := p.Cluster.SDN.Running
	if zone.Has("bridge") && !p.Cluster.BridgeUp(p.Node.Name, zone["bridge"]) {
		return diedAt("Network/SDN/Zones/Plugin", 323, "can't find bridge %s", zone["bridge"])
	}
	fabric := cmp.Or(zone["fabric"], running.Controllers[zone["controller"]]["fabric"])
	if fabric != "" && !running.FabricNodes[fabricNodeID(fabric, p.Node.Name)].Has("ip") {
		return fmt.Errorf("node %s requires an IP in the fabric %s to configure the zone", p.Node.Name, fabric)
	}
	return nil
}

func mtuOf(p *core.Proc, zone params.Values) int {
	const ethernet, vxlanHeader = 1500, 50
	if isOverlay(zone) {
		return zone.IntOr("mtu", ethernet-vxlanHeader)
	}
	uplink, _ := networkapi.HostOf(p.Cluster, p.Node.Name).MTU(zone["bridge"])
	return zone.IntOr("mtu", cmp.Or(uplink, ethernet))
}
