package storage_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

var faultKinds = []pvesim.FaultKind{
	pvesim.Refused, pvesim.ReplyLost, pvesim.NotDelivered, pvesim.ProxyTimeout, pvesim.LockTimeout, pvesim.NoWorker, pvesim.TaskFails, pvesim.TaskFailsLate,
}

func TestAFailedWriteIsMadeGoodByTheNextRun(t *testing.T) {
	t.Parallel()
	web := serve(t, map[string]string{"v1/tools.iso": "one", "v2/tools.iso": "two"})
	holdsText := func(t *testing.T, sim *pvesim.Sim, text string) { assert.Equal(t, text, stored(t, sim, isoID)) }
	onStock := Props{"node": "pve"}
	for typeName, c := range map[string]struct {
		versions map[string]Props
		verify   func(*testing.T, *pvesim.Sim, string)
	}{
		"File":     {map[string]Props{"one": with(iso, Props{"content": "one"}), "two": with(iso, Props{"content": "two"})}, holdsText},
		"Download": {map[string]Props{"one": download(web.URL + "v1/tools.iso"), "two": download(web.URL + "v2/tools.iso")}, holdsText},
		"Volume": {map[string]Props{"one": dataDisk}, func(t *testing.T, sim *pvesim.Sim, _ string) {
			assert.Len(t, volumes(t, sim, "pve", "local-lvm"), 1)
		}},
		"StorageContent": {map[string]Props{"one": snippetsOn}, func(t *testing.T, sim *pvesim.Sim, _ string) {
			assert.Contains(t, contentTypes(t, sim), "snippets")
		}},
	} {
		for _, kind := range faultKinds {
			for _, refresh := range []bool{false, true} {
				t.Run(fmt.Sprintf("%s/%s/refresh=%t", typeName, kind, refresh), func(t *testing.T) {
					t.Parallel()
					sim := pvesim.Test(t, stock)
					r := providertest.On(t, sim).Resource(typeName, "it")
					failOnce := func(verb func() (*providertest.Result, error)) {
						sim.Inject(pvesim.Fault{Kind: kind, Method: "POST"})
						sim.Inject(pvesim.Fault{Kind: kind, Method: "PUT"})
						sim.Inject(pvesim.Fault{Kind: kind, Method: "DELETE"})
						_, err := verb()
						sim.ClearFaults()
						if err != nil {
							if refresh {
								r.Refresh()
							}
							_, err = verb()
						}
						require.NoError(t, err)
					}
					for _, version := range []string{"one", "two"} {
						if inputs := c.versions[version]; inputs != nil {
							if inputs["node"] != nil {
								inputs = with(inputs, onStock)
							}
							failOnce(func() (*providertest.Result, error) { return r.TryApply(inputs) })
							c.verify(t, sim, version)
							r.RequireSettled(inputs)
						}
					}
					failOnce(r.TryDestroy)
					assert.Empty(t, append(volumes(t, sim, "pve", "local"), volumes(t, sim, "pve", "local-lvm")...))
					assert.ElementsMatch(t, stockTypes, contentTypes(t, sim))
				})
			}
		}
	}
}
