package resources_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func TestRefreshCostsOneRequestForEachCollection(t *testing.T) {
	t.Parallel()
	type props = providertest.Props
	providertest.OnFakeClock(t, pvesim.Options{}, func(l *providertest.Lab) {
		l.Resource("SdnSimpleZone", "zone").Apply(props{"name": "zone"})
		l.Resource("LdapRealm", "realm").Apply(props{"name": "corp", "server": "127.0.0.1", "baseDn": "dc=a", "usernameAttribute": "uid"})
		var all []*providertest.Resource
		for i, name := range []string{"one", "two", "three"} {
			vmid := 100 + i
			l.VM(name).Apply(props{"vmId": vmid, "node": "pve1", "started": false, "ha": props{"state": "stopped"}})
			for _, object := range []struct {
				typeName string
				inputs   props
			}{
				{"Group", props{"comment": "a"}},
				{"User", props{"name": name + "@pve", "groups": []any{name}}},
				{"ApiToken", props{"user": "one@pve"}},
				{"Role", props{"privileges": []any{"VM.Audit", "Sys.Audit"}}},
				{"Acl", props{"name": nil, "path": "/", "role": name, "group": name}},
				{"DirectoryStorage", props{"path": "/srv/" + name, "retention": props{"keepLast": 3}}},
				{"BackupJob", props{"schedule": "02:00", "storage": "local", "all": true}},
				{"HaRule", props{"vmIds": []any{vmid}, "nodes": props{"pve1": 1}}},
				{"FirewallAlias", props{"cidr": "192.0.2.0/24"}},
				{"SdnVnet", props{"zone": "zone"}},
				{"UsbMapping", props{"devices": []any{props{"node": "pve1", "deviceId": "10c4:ea60"}}}},
				{"RealmSyncJob", props{"realm": "corp", "schedule": "03:00", "scope": "both"}},
				{"AcmeDnsPlugin", props{"api": "cf", "credentials": props{"CF_Token": "a"}}},
				{"NotificationSendmailTarget", props{"name": "mail-" + name, "recipients": []any{"a@example.com"}}},
				{"NotificationMatcher", props{"targets": []any{"mail-" + name}}},
			} {
				r := l.Resource(object.typeName, name)
				r.Apply(providertest.With(props{"name": name}, object.inputs))
				all = append(all, r)
			}
		}

		l.ClearRequests()
		l.Stack.Run(func() {
			for _, r := range all {
				assert.Equal(l.T, providertest.Same, r.Refresh().Action, r.ID)
			}
		})
		var paths []string
		for _, request := range l.Requests() {
			paths = append(paths, request.Path)
		}
		assert.ElementsMatch(l.T, strings.Fields(`/nodes/localhost/certificates/info /version /access/groups /access/users
			/access/users/one@pve/token /access/roles /access/acl /storage /cluster/backup /cluster/ha/rules /cluster/firewall/aliases
			/cluster/sdn/vnets /cluster/mapping/usb /cluster/jobs/realm-sync /cluster/acme/plugins
			/cluster/notifications/endpoints/sendmail /cluster/notifications/matchers`), paths)
	})
}
