package firewall_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

type (
	props  = providertest.Props
	params = pvesim.Params
	lab    = providertest.Lab
)

var with = providertest.With

const (
	cluster = "/cluster/firewall"
	// runner is outside the nodes' own network.
	runner = "203.0.113.7"
)

func inLab(t *testing.T, test func(*testing.T, *lab)) {
	t.Parallel()
	providertest.OnFakeClock(t, pvesim.Options{}, func(l *lab) { test(l.T, l) })
}

func accept(port string) props {
	return props{"direction": "in", "action": "ACCEPT", "protocol": "tcp", "destinationPort": port}
}

func drop(port string) props { return with(accept(port), props{"action": "DROP"}) }

func rules(list ...props) []any {
	all := make([]any, len(list))
	for i, rule := range list {
		all[i] = rule
	}
	return all
}

// listed gives each rule at a path as its action and port.
func listed(l *lab, path string) (lines []string) {
	for _, rule := range l.List(l.T, path, nil) {
		line := strings.TrimSpace(rule["action"] + " " + rule["dport"])
		if rule["enable"] != "1" {
			line += " (off)"
		}
		lines = append(lines, line)
	}
	return lines
}

func column(l *lab, path, key string) (values []string) {
	for _, row := range l.List(l.T, path, nil) {
		values = append(values, row[key])
	}
	return values
}

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// afterEachWrite calls look at every state that the provider takes the cluster through.
func afterEachWrite(l *lab, look func()) {
	next := l.Transport()
	l.Stack.Transport = transport(func(r *http.Request) (*http.Response, error) {
		response, err := next.RoundTrip(r)
		if r.Method != http.MethodGet {
			look()
		}
		return response, err
	})
}
