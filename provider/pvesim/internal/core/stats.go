package core

import (
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

// Stats is what a node last reported about a guest.
type Stats struct {
	Name, Status    string
	Template        bool
	CPUs, Uptime    int
	MaxMem, MaxDisk int64
}

// Stats returns the last report for a VMID, which may be about an earlier guest with that id.
func (c *Cluster) Stats(vmid int) (Stats, bool) {
	stats, ok := c.stats[vmid]
	return stats, ok
}

// RefreshStatsIfDue collects statistics if the interval has passed. It runs before every request.
func (c *Cluster) RefreshStatsIfDue() {
	if c.Since(c.statsAt) >= c.Timing.StatsInterval {
		c.RefreshStats()
	}
}

// RefreshStats collects statistics from the nodes that are up.
func (c *Cluster) RefreshStats() {
	c.statsAt = c.Now()
	for vmid, g := range c.Guests {
		if c.Node(g.Node).Down {
			delete(c.stats, vmid)
		} else {
			c.stats[vmid] = c.CurrentStats(g)
		}
	}
}

// CurrentStats measures a guest now.
func (c *Cluster) CurrentStats(g *Guest) Stats {
	const defaultMemoryMiB = 512
	config := g.Config
	stats := Stats{
		Status: g.Status(), Template: g.IsTemplate(), Uptime: g.Uptime(c.Now()),
		MaxMem: int64(params.Split(config["memory"], "current").IntOr("current", defaultMemoryMiB)) << 20,
	}
	if g.Kind == LXC {
		stats.Name = config.Or("hostname", "CT"+g.ID())
		stats.CPUs = config.IntOr("cores", c.Node(g.Node).CPUs)
		stats.MaxDisk, _ = params.ParseSize(params.Split(config["rootfs"], "volume").Or("size", "4G"))
		return stats
	}
	stats.Name = config.Or("name", "VM "+g.ID())
	stats.CPUs = config.IntOr("vcpus", min(config.IntOr("cores", 1)*config.IntOr("sockets", 1), c.Node(g.Node).CPUs))
	for slot := range strings.SplitSeq(params.Split(config["boot"], "legacy")["order"], ";") {
		drive := params.Split(config[slot], "file")
		if size, ok := params.ParseSize(drive["size"]); ok && drive["media"] != "cdrom" {
			stats.MaxDisk = size
			break
		}
	}
	return stats
}
