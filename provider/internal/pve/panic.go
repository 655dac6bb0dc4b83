package pve

import (
	"fmt"
	"runtime/debug"
)

// Recover, when deferred, turns a panic into an error. A goroutine needs it, as its panic would end the whole provider.
func Recover(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("internal error, which is a bug worth reporting: %v\n%s", cause, debug.Stack())
	}
}
