package firewall_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

var admitRunner = with(accept("22,8006"), props{"source": runner})

func TestRunnerIsAdmittedAtEveryStepFromCreateToDestroy(t *testing.T) {
	inLab(t, func(t *testing.T, l *lab) {
		l.SetClientAddress(runner)
		afterEachWrite(l, func() { assert.True(t, l.FirewallAdmits("pve1", runner, 8006)) })
		firewall, program := l.Resource("ClusterFirewall", "cluster"), props{"enabled": true, "inputPolicy": "DROP", "rules": rules(admitRunner)}

		assert.Empty(t, firewall.Up(program).Preview.Warnings)
		time.Sleep(2 * time.Minute)
		assert.False(t, l.FirewallAdmits("pve1", "203.0.113.8", 8006), "the trial was confirmed")
		firewall.RequireSettled(program)

		firewall.Destroy()
		assert.True(t, l.FirewallAdmits("pve1", "203.0.113.8", 8006))
		assert.Empty(t, listed(l, cluster+"/rules"))
	})
}

func TestFirewallThatShutsTheRunnerOutLapsesAndNamesTheRule(t *testing.T) {
	inLab(t, func(t *testing.T, l *lab) {
		l.SetClientAddress(runner)
		firewall, program := l.Resource("ClusterFirewall", "cluster"), props{"enabled": true, "rules": rules(accept("443"))}
		assert.Contains(t, firewall.Preview(program).Warnings, "off from TCP port 8006 and 22")

		_, err := firewall.TryApply(program)
		require.ErrorContains(t, err, "goes off again within a minute")
		require.ErrorContains(t, err, `destinationPort: "8006"`)
		time.Sleep(time.Minute)
		require.True(t, l.FirewallAdmits("pve1", runner, 8006))

		program["rules"] = rules(accept("443"), admitRunner)
		firewall.Up(program)
		firewall.RequireSettled(program)
		assert.Equal(t, "1", l.Get(t, cluster+"/options", nil)["enable"])
	})
}

func TestTrialThatWasNotConfirmedIsNotTakenForOn(t *testing.T) {
	inLab(t, func(t *testing.T, l *lab) {
		firewall, program := l.Resource("ClusterFirewall", "cluster"), props{"enabled": true}
		l.Inject(pvesim.Fault{Kind: pvesim.Respond, Status: http.StatusBadRequest, Method: http.MethodPut, Skip: 1})
		_, err := firewall.TryApply(program)
		require.ErrorContains(t, err, "not confirmed")

		firewall.Refresh()
		firewall.Up(program)
		time.Sleep(2 * time.Minute)
		assert.False(t, l.FirewallAdmits("pve1", runner, 8006))
	})
}

func TestPreviewWarnsOfAnEditThatCutsOffTheProviderOrCorosync(t *testing.T) {
	inLab(t, func(t *testing.T, l *lab) {
		firewall, program := l.Resource("ClusterFirewall", "cluster"), props{"enabled": true, "rules": rules(admitRunner)}
		firewall.Up(program)
		warnings := func(list ...props) string {
			return firewall.Preview(with(program, props{"rules": rules(list...)})).Warnings
		}

		assert.Empty(t, warnings(admitRunner, drop("23")))
		assert.Contains(t, warnings(accept("443")), "may cut this machine off")
		assert.Contains(t, warnings(drop("8006"), admitRunner), "The DROP in rules[0] of the cluster")
		assert.Contains(t, warnings(admitRunner, props{"direction": "in", "action": "DROP"}), "would catch corosync")
	})
}
