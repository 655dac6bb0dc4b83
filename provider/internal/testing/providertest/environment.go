package providertest

import (
	"errors"
	"os"
	"strings"
)

// The provider fills the gaps in its config from the environment, where a developer's failover
// endpoints, SSH settings and credentials would lead a test to a real cluster.
var hidden = hideEnvironment()

func hideEnvironment() map[string]string {
	removed := map[string]string{}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if upper := strings.ToUpper(name); strings.HasPrefix(upper, "PROXMOX_VE_") || strings.HasPrefix(upper, "PM_") {
			if err := os.Unsetenv(name); err != nil {
				panic(err)
			}
			removed[name] = value
		}
	}
	return removed
}

// RestoreEnvironment brings back the provider's variables, which importing this package removes.
// It is for tests that are meant to reach a real cluster.
func RestoreEnvironment() (err error) {
	for name, value := range hidden {
		err = errors.Join(err, os.Setenv(name, value))
	}
	return err
}
