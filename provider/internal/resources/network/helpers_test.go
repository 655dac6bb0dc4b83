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

// lab is a simulated cluster and a stack on it.
type lab struct {
	*providertest.Stack
	t   *testing.T
	sim *pvesim.Sim
}

func newLab(t *testing.T) lab {
	t.Parallel()
	return labOn(t, pvesim.Options{})
}

func labOn(t *testing.T, options pvesim.Options) lab {
	sim := pvesim.Test(t, options)
	return lab{Stack: providertest.On(t, sim), t: t, sim: sim}
}

func on(name string, settings props) props {
	return with(props{"node": "pve1", "name": name}, settings)
}

// shown returns an interface of pve1 as the API shows it, or nil.
func (l lab) shown(name string) map[string]string {
	for _, row := range l.sim.List(l.t, networkPath, nil) {
		if row["iface"] == name {
			return row
		}
	}
	return nil
}

// live is shown for a node on which nothing is staged.
func (l lab) live(name string) map[string]string {
	l.t.Helper()
	require.False(l.t, l.sim.HasStagedNetwork("pve1"), "edits are left staged")
	return l.shown(name)
}

func (l lab) reloads() int { return len(l.sim.Reloads("pve1")) }

func (l lab) stageBridge(name string, params pvesim.Params) {
	l.sim.Do(l.t, "POST", networkPath, with(props{"iface": name, "type": "bridge"}, params))
}

func (l lab) stageEdit(name string, params pvesim.Params) {
	l.sim.Do(l.t, "PUT", networkPath+"/"+name, with(props{"type": l.shown(name)["type"]}, params))
}

func (l lab) applyByHand() { l.sim.Do(l.t, "PUT", networkPath, nil) }

func (l lab) addStanza(text string) {
	l.sim.SetInterfacesFile("pve1", strings.Replace(l.sim.InterfacesFile("pve1"), "source ", text+"\n\nsource ", 1))
}

func (l lab) writes() []string { return providertest.Writes(l.sim) }

func applying(resource *providertest.Resource, inputs props) func() error {
	return func() error {
		_, err := resource.TryApply(inputs)
		return err
	}
}
