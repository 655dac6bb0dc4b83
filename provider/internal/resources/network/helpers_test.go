package network_test

import (
	"flag"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

// These tests spend their time waiting, so many more of them can run at once than there are cores.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "12"); err != nil {
		panic(err)
	}
	m.Run()
}

type props = providertest.Props

const networkPath = "/nodes/pve1/network"

var with = providertest.With

func newLab(t *testing.T) *providertest.Lab {
	t.Parallel()
	return providertest.NewLab(t, pvesim.Options{})
}

func on(name string, settings props) props {
	return with(props{"node": "pve1", "name": name}, settings)
}

// shown returns an interface of pve1 as the API shows it, or nil.
func shown(l *providertest.Lab, name string) map[string]string {
	for _, row := range l.List(l.T, networkPath, nil) {
		if row["iface"] == name {
			return row
		}
	}
	return nil
}

// live is shown for a node on which nothing is staged.
func live(l *providertest.Lab, name string) map[string]string {
	l.T.Helper()
	require.False(l.T, l.HasStagedNetwork("pve1"), "edits are left staged")
	return shown(l, name)
}

func reloads(l *providertest.Lab) int { return len(l.Reloads("pve1")) }

func stageBridge(l *providertest.Lab, name string, params pvesim.Params) {
	l.Do(l.T, "POST", networkPath, with(props{"iface": name, "type": "bridge"}, params))
}

func stageEdit(l *providertest.Lab, name string, params pvesim.Params) {
	l.Do(l.T, "PUT", networkPath+"/"+name, with(props{"type": shown(l, name)["type"]}, params))
}

func applyByHand(l *providertest.Lab) { l.Do(l.T, "PUT", networkPath, nil) }

func addStanza(l *providertest.Lab, text string) {
	l.SetInterfacesFile("pve1", strings.Replace(l.InterfacesFile("pve1"), "source ", text+"\n\nsource ", 1))
}

func applying(resource *providertest.Resource, inputs props) func() error {
	return func() error {
		_, err := resource.TryApply(inputs)
		return err
	}
}
