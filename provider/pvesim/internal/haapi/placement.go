package haapi

import (
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

// placement picks nodes by the groups and rules of one moment.
type placement struct {
	cluster *core.Cluster
	rules   map[string][]params.Values
	// nodes holds the moves decided in this round.
	nodes map[string]string
}

func newPlacement(c *core.Cluster) *placement {
	p := &placement{cluster: c, rules: map[string][]params.Values{}, nodes: map[string]string{}}
	for _, rule := range c.HA.Rules {
		for _, sid := range rule.List("resources") {
			if !rule.Bool("disable") {
				p.rules[sid] = append(p.rules[sid], rule)
			}
		}
	}
	return p
}

// best returns the node where the guest should run, which is its own if no other is better, or "" if none will do.
func (p *placement) best(g *core.Guest, excluded string) string {
	nodes, strict, failback := p.preference(g.SID())
	best, bestRank := "", 0
	for _, node := range p.cluster.Nodes {
		priority, listed := nodes[node.Name]
		if node.Down || node.Name == excluded || (strict && !listed) || !p.suitsPeers(g.SID(), node.Name) {
			continue
		}
		if node.Name == g.Node && !failback {
			return g.Node
		}
		if !listed {
			priority = -1
		}
		if rank := 2*priority + params.Flag(node.Name == g.Node); best == "" || rank > bestRank {
			best, bestRank = node.Name, rank
		}
	}
	return best
}

func (p *placement) preference(sid string) (nodes map[string]int, strict, failback bool) {
	var config params.Values
	if resource := p.cluster.HA.Resources[sid]; resource != nil {
		config = resource.Config
	}
	if group := p.cluster.HA.Groups[config["group"]]; group != nil {
		return priorities(group), group.Bool("restricted"), !group.Bool("nofailback")
	}
	for _, rule := range p.rules[sid] {
		if rule["type"] == nodeAffinity {
			return priorities(rule), rule.Bool("strict"), config.BoolOr("failback", true)
		}
	}
	return nil, false, true
}

// suitsPeers applies resource affinity. A guest yields to the running members listed before it.
func (p *placement) suitsPeers(sid, node string) bool {
	for _, rule := range p.rules[sid] {
		if rule["type"] != resourceAffinity {
			continue
		}
		for _, peer := range rule.List("resources") {
			if peer == sid {
				break
			}
			if at := p.nodeOf(peer); at != "" && (at == node) != (rule["affinity"] == "positive") {
				return false
			}
		}
	}
	return true
}

func (p *placement) nodeOf(sid string) string {
	g, resource := guestOf(p.cluster, sid), p.cluster.HA.Resources[sid]
	if g == nil || resource == nil || resource.Requested() != stateStarted {
		return ""
	}
	if node, moving := p.nodes[sid]; moving {
		return node
	}
	return g.Node
}
