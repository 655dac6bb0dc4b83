package guest

import "errors"

// IsGone reports that a guest no longer exists, as opposed to being unreachable or hidden.
func IsGone(err error) bool { return errors.Is(err, errGone) }
