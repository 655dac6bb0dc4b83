// Package gctuning makes the collector run less often. The plugin's heap is small and short-lived, so with the default
// both its start and a burst of calls spend a fifth of their time collecting.
//
// It is a package of its own so that it takes effect before Pulumi's packages are initialised.
package gctuning

import (
	"os"
	"runtime/debug"
)

func init() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400)
	}
}
