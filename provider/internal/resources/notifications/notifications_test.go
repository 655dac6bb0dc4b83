package notifications_test

import (
	"encoding/base64"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

type props = providertest.Props

func TestWebhookIsPlainTextAndTheBuiltInMatcherIsPutBack(t *testing.T) {
	providertest.OnBothVersions(t, pvesim.Options{}, func(t *testing.T, l *providertest.Lab) {
		encoded := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
		l.Do(t, "PUT", "/cluster/notifications/matchers/default-matcher", pvesim.Params{"comment": "Edited by hand"})
		before := l.NotificationEntry("default-matcher")
		hook, matcher, builtIn := l.Resource("NotificationWebhookTarget", "hook"), l.Resource("NotificationMatcher", "all"),
			l.Resource("NotificationMatcher", "built-in")
		program := props{
			"name": "hook", "url": "https://chat.example.com", "method": "post", "body": "{\"text\": \"€\"}\n",
			"headers": props{"Authorization": "Bearer {{ secrets.token }}"}, "secrets": props{"token": "hunter2-hook"},
		}
		hook.Up(program)
		matcher.Up(props{"name": "all", "targets": []any{"hook"}})
		builtIn.Up(props{"name": "default-matcher", "enabled": false})
		assert.Subset(t, l.NotificationEntry("default-matcher"), props{"disable": "1", "target": "mail-to-root"})

		program["body"] = "{}"
		assert.True(t, hook.Up(program).Outputs.IsSecret("secrets"))
		hook.RequireSettled(program)
		assert.Subset(t, l.NotificationEntry("hook"), props{
			"body": encoded("{}"), "secret": "name=token,value=" + encoded("hunter2-hook"),
			"header": "name=Authorization,value=" + encoded("Bearer {{ secrets.token }}"),
		})

		l.Inject(pvesim.Fault{Kind: pvesim.Respond, Method: "PUT", Path: "*/hook", Message: "refused " + encoded("hunter3-hook")})
		_, err := hook.TryApply(providertest.With(program, props{"secrets": props{"token": "hunter3-hook"}}))
		require.ErrorContains(t, err, "refused [secret]")

		_, err = hook.TryDestroy()
		require.ErrorContains(t, err, "Take the target out of that matcher first")
		for _, r := range []*providertest.Resource{matcher, hook, builtIn} {
			r.Destroy()
		}
		assert.Nil(t, l.NotificationEntry("hook"))
		assert.Equal(t, before, l.NotificationEntry("default-matcher"))
	})
}

func TestMetricServerThatIsDownCanBeDeclaredDisabled(t *testing.T) {
	l := providertest.NewLab(t, pvesim.Options{})
	server := l.Resource("InfluxDbMetricServer", "influx")
	program := props{"name": "influx", "server": "127.0.0.1", "port": 9, "protocol": "http"}
	_, err := server.TryUp(program)
	require.ErrorContains(t, err, "set enabled to false")
	server.Up(providertest.With(program, props{"enabled": false}))

	// Another type that has taken the name is not this resource's to delete.
	l.Do(t, "DELETE", "/cluster/metrics/server/influx", nil)
	l.Do(t, "POST", "/cluster/metrics/server/influx", pvesim.Params{"type": "graphite", "server": "127.0.0.1", "port": 2003})
	server.Destroy()
	assert.Equal(t, "graphite", l.Get(t, "/cluster/metrics/server/influx", nil)["type"])
}
