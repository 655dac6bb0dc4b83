package resources_test

import (
	"strings"
	"testing"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
)

// The guests and the firewall have tests of their own.
func TestEveryPublishedSettingHasAnInputOrAReason(t *testing.T) {
	tables := map[string]*settings.Table{}
	for _, resource := range section.Types(resources.All()) {
		tables[resource.Name()] = resource.Table()
	}
	const (
		byType   = "the resource's type decides it"
		protocol = "it is part of the request, and no setting"
		outdated = "a newer setting has taken its place"
		login    = "second factors are set up by hand, where a mistake cannot lock everyone out at once"
		storage  = "a storage is a resource of its own"
		stored   = "the resource's store sends it, from inputs of another shape"
	)
	for _, c := range []struct {
		path, types string
		leftOut     map[string]string
	}{
		{"POST /cluster/mapping/pci", "PciMapping", nil},
		{"POST /cluster/mapping/usb", "UsbMapping", nil},
		{"POST /cluster/mapping/dir", "DirectoryMapping", nil},
		{"/cluster/options", "ClusterOptions", map[string]string{
			"delete": protocol, "migration_unsecure": outdated, "notify": outdated, "u2f": login, "webauthn": login,
			"fencing": "only the default works", "consent-text": "the web interface stores it in an encoding of its own",
			"crs/ha-auto-rebalance": tuning, "crs/ha-auto-rebalance-hold-duration": tuning, "crs/ha-auto-rebalance-margin": tuning,
			"crs/ha-auto-rebalance-method": tuning, "crs/ha-auto-rebalance-threshold": tuning,
		}},
		{"/nodes/{node}/config", "NodeOptions", map[string]string{"delete": protocol, "digest": protocol, "acme": stored, "acmedomain0": stored}},
		{"/nodes/{node}/dns", "NodeDns", map[string]string{"dns1": stored, "dns2": stored, "dns3": stored}},
		{"/nodes/{node}/time", "NodeTimeZone", nil},
		{"POST /nodes/{node}/hosts", "NodeHostsEntry", map[string]string{"data": stored, "digest": protocol}},
		{"POST /nodes/{node}/apt/repositories", "NodeAptRepository", map[string]string{"path": stored, "index": stored, "digest": protocol}},
		{"POST /access/domains", "LdapRealm ActiveDirectoryRealm OpenIdRealm", map[string]string{
			"type": byType, "check-connection": protocol, "secure": outdated, "tfa": login, "sslversion": "the library picks the newest",
			"cert": "client certificates are files on the nodes", "certkey": "client certificates are files on the nodes",
			"sync-defaults-options/full": outdated, "sync-defaults-options/purge": outdated,
		}},
		{"POST /cluster/jobs/realm-sync/{id}", "RealmSyncJob", nil},
		{"POST /nodes/{node}/certificates/custom", "NodeCertificate", map[string]string{"key": stored, "force": protocol, "restart": protocol}},
		{"POST /cluster/acme/account", "AcmeAccount", map[string]string{"tos_url": stored, "eab-kid": stored, "eab-hmac-key": stored}},
		{"POST /cluster/acme/plugins", "AcmeDnsPlugin", map[string]string{"type": byType}},
		{"POST /cluster/notifications/endpoints/smtp", "NotificationSmtpTarget", nil},
		{"POST /cluster/notifications/endpoints/sendmail", "NotificationSendmailTarget", nil},
		{"POST /cluster/notifications/endpoints/gotify", "NotificationGotifyTarget", nil},
		{"POST /cluster/notifications/endpoints/webhook", "NotificationWebhookTarget", nil},
		{"POST /cluster/notifications/matchers", "NotificationMatcher", nil},
		{
			"POST /cluster/metrics/server/{id}", "InfluxDbMetricServer GraphiteMetricServer OpenTelemetryMetricServer",
			map[string]string{"type": byType},
		},
		{"POST /nodes/{node}/disks/zfs", "ZfsPool", map[string]string{"add_storage": storage, "draid-config": stored}},
		{"POST /nodes/{node}/ceph/pool", "CephPool", map[string]string{
			"add_storages": storage, "node": "every node shows the same pools", "erasure-coding": "it makes two pools, a profile and a storage",
		}},
	} {
		t.Run(c.types, func(t *testing.T) {
			var all []*settings.Table
			for _, name := range strings.Fields(c.types) {
				all = append(all, tables[name])
			}
			providertest.RequireCoverage(t, c.path, all[0], c.leftOut, all[1:]...)
		})
	}
}

const tuning = "only the latest releases have it, and it moves guests behind a program's back"
