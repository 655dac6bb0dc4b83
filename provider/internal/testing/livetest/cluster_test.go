package livetest

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
)

// plainObject is a config object that affects nothing while it exists.
type plainObject struct {
	typeName        string
	in              collection
	program, change props
	stored, changed pve.Values
}

// roundTrip creates, changes and imports the object, and makes it again after a deletion by hand.
func (l *liveRun) roundTrip(o plainObject) *managed {
	l.Helper()
	if !slices.Contains(l.usedConfig, o.in) {
		l.usedConfig = append(l.usedConfig, o.in)
	}
	name := l.name(fmt.Sprint(len(l.resources)))
	m := l.create(o.typeName, o.typeName, with(o.program, props{"name": name}))
	path := o.in.at(name)
	assert.Subset(l, l.get(path, nil), o.stored)
	m.update("change "+o.typeName, o.change)
	assert.Subset(l, l.get(path, nil), o.changed)
	l.requireImportable(m)
	l.byHand("delete "+o.typeName, http.MethodDelete, path, nil)
	m.requireGone()
	m.apply("make "+o.typeName+" again", providertest.Create, m.program)
	return m
}

func (l *liveRun) atLeast(major, minor int) bool {
	version, err := l.API.Version(context.Background())
	require.NoError(l, err)
	return version.AtLeast(major, minor)
}

var oddComment = props{"comment": oddText}

func testMappings(l *liveRun) {
	l.needPrivileges("/mapping", "Mapping.Audit", "Mapping.Modify")
	l.needPrivileges("/", "Sys.Audit", "Sys.Modify")
	described := pve.Values{"description": oddText}
	l.roundTrip(plainObject{
		typeName: "UsbMapping", in: usbMappings, change: oddComment, changed: described,
		program: props{"devices": []any{props{"node": l.node, "deviceId": "ffff:0001"}}},
	})
	if l.atLeast(8, 4) {
		l.roundTrip(plainObject{
			typeName: "DirectoryMapping", in: directoryMappings, change: oddComment, changed: described,
			program: props{"directories": []any{props{"node": l.node, "path": "/tmp"}}},
		})
	}
	l.step("list the node's PCI devices")
	found, err := l.stack.Invoke("getPciDevices", props{"node": l.node})
	require.NoError(l, err)
	if path := found.Text("devices[0].path"); path != "" {
		l.roundTrip(plainObject{
			typeName: "PciMapping", in: pciMappings, change: oddComment, changed: described,
			program: props{"devices": []any{props{"node": l.node, "path": path}}},
		})
	}
}

// testRealms makes realms whose servers do not exist, so that nobody can log in through them.
func testRealms(l *liveRun) {
	l.needPrivileges("/access/realm", "Realm.Allocate", "Realm.AllocateUser")
	l.needPrivileges("/access/groups", "User.Modify")
	l.needPrivileges("/", "Sys.Audit")
	commented := pve.Values{"comment": oddText}
	l.usedConfig = []collection{syncJobs}
	ldap := l.roundTrip(plainObject{
		typeName: "LdapRealm", in: realms, change: oddComment, changed: commented, stored: pve.Values{"mode": "ldaps", "user_attr": "uid"},
		program: props{
			"server": "ldap.invalid", "mode": "ldaps", "baseDn": "dc=invalid", "usernameAttribute": "uid", "bindDn": "cn=live,dc=invalid",
			"bindPassword": providertest.Secret(rand.Text()),
		},
	})
	l.roundTrip(plainObject{
		typeName: "RealmSyncJob", in: syncJobs, program: props{"realm": ldap.ID, "schedule": "03:00", "scope": "both", "enabled": false},
		stored: pve.Values{"enabled": "0", "scope": "both"}, change: props{"schedule": "04:00"}, changed: pve.Values{"schedule": "04:00"},
	})
	l.roundTrip(plainObject{
		typeName: "ActiveDirectoryRealm", in: realms, program: props{"server": "dc.invalid", "domain": "corp.invalid"},
		stored: pve.Values{"domain": "corp.invalid"}, change: oddComment, changed: commented,
	})
	l.roundTrip(plainObject{
		typeName: "OpenIdRealm", in: realms, stored: pve.Values{"client-id": "live"}, change: oddComment, changed: commented,
		program: props{"issuerUrl": "https://login.invalid", "clientId": "live", "clientSecret": providertest.Secret(rand.Text())},
	})
}

// testMetricServers keeps them disabled, so that nothing is sent. Proxmox would try an OpenTelemetry server even so.
func testMetricServers(l *liveRun) {
	l.needPrivileges("/", "Sys.Audit", "Sys.Modify")
	for _, typeName := range []string{"GraphiteMetricServer", "InfluxDbMetricServer"} {
		l.roundTrip(plainObject{
			typeName: typeName, in: metricServers, program: props{"server": "127.0.0.1", "port": 2003, "enabled": false},
			stored: pve.Values{"disable": "1"}, change: props{"port": 2004}, changed: pve.Values{"port": "2004", "disable": "1"},
		})
	}
}

// testNotifications keeps its matcher disabled, so that nothing is sent.
func testNotifications(l *liveRun) {
	l.needPrivileges("/mapping/notifications", "Mapping.Audit", "Mapping.Modify")
	l.needPrivileges("/", "Sys.Audit", "Sys.Modify")
	l.usedConfig = []collection{matchers}
	commented := pve.Values{"comment": oddText}
	target := l.roundTrip(plainObject{
		typeName: "NotificationGotifyTarget", in: gotifyTargets, change: oddComment, changed: commented,
		program: props{"url": "https://gotify.invalid", "token": providertest.Secret(rand.Text())},
	})
	l.roundTrip(plainObject{
		typeName: "NotificationMatcher", in: matchers, stored: pve.Values{"disable": "1"}, change: oddComment, changed: commented,
		program: props{"targets": []any{target.ID}, "severities": []any{"error"}, "enabled": false},
	})
}

// testOptions relies on the provider to put the earlier values back, and checks that it does.
func testOptions(l *liveRun) {
	l.needSwitch(l.options, "OPTIONS", "the notes of the cluster and the node, and the node's DNS settings and hosts file, may be changed")
	l.needPrivileges("/", "Sys.Audit", "Sys.Modify")
	node := pve.Path("nodes", l.node)
	for _, o := range []struct {
		typeName, path, key string
		program             props
	}{
		{"ClusterOptions", "/cluster/options", "description", props{"description": l.prefix + ": " + oddText}},
		{"NodeOptions", node + "/config", "description", props{"node": l.node, "description": l.prefix + ": " + oddText}},
		{"NodeDns", node + "/dns", "search", props{"node": l.node, "searchDomain": l.prefix + ".invalid"}},
		{"NodeHostsEntry", node + "/hosts", "data", props{"node": l.node, "address": "192.0.2.254", "names": []any{l.prefix}}},
	} {
		before := l.get(o.path, nil)
		// Proxmox cannot take a search domain away again.
		if o.typeName == "NodeDns" && before[o.key] == "" {
			continue
		}
		m := l.create(o.typeName, o.typeName, o.program)
		assert.Contains(l, l.get(o.path, nil)[o.key], l.prefix)
		l.requireImportable(m)
		m.destroy()
		assert.Equal(l, before, l.get(o.path, nil))
	}
}
