package pvesim

import (
	"slices"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
)

// WatchDowntime counts, from now on, how many of the named guests are down at each instant, and returns a function that gives the
// highest count so far. A name is up while a guest that has it has been running for BootDelay, so a replacement stands in for its
// predecessor.
func (s *Sim) WatchDowntime(names ...string) (mostDown func() int) {
	var began time.Time
	s.cluster.Do(func() { began = s.cluster.Now() })
	return func() (most int) {
		s.cluster.Do(func() {
			log := *core.Extension[core.PowerLog](s.cluster)
			started := map[*core.Guest]core.PowerEvent{}
			for _, event := range log {
				if started[event.Guest] = event; event.Running || event.At.Before(began) {
					continue
				}
				// Only a stop raises the count.
				down := slices.Clone(names)
				for _, last := range started {
					if last.Running && event.At.Sub(last.At) >= s.cluster.Timing.Boot {
						down = slices.DeleteFunc(down, func(name string) bool { return name == last.Name })
					}
				}
				most = max(most, len(down))
			}
		})
		return most
	}
}
