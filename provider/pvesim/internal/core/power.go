package core

import (
	"cmp"
	"time"
)

// PowerEvent is the start or the stop of a guest.
type PowerEvent struct {
	At      time.Time
	Guest   *Guest
	Name    string
	Running bool
}

// PowerLog lists the events in order.
type PowerLog []PowerEvent

// Name is a VM's name or a container's hostname.
func (g *Guest) Name() string { return cmp.Or(g.Config["name"], g.Config["hostname"]) }

// SetRunning starts or stops a guest.
func (c *Cluster) SetRunning(g *Guest, running bool) {
	if g.Running = running; running {
		g.StartedAt = c.Now()
	}
	log := Extension[PowerLog](c)
	*log = append(*log, PowerEvent{c.Now(), g, g.Name(), running})
}
