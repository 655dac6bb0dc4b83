package livetest

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/stretchr/testify/assert"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// cleanUp destroys the scenario's resources. As the provider may be what is broken, plain API calls then
// remove whatever still has the run's name. No failure stops it.
func (l *liveRun) cleanUp() {
	for _, m := range slices.Backward(l.resources) {
		_, err := m.TryDestroy()
		assert.NoError(l, err, "destroying %s %s", m.typeName, m.name)
	}
	for _, base := range l.usedFirewalls {
		l.resetFirewall(base)
	}
	if l.usedIDs > 0 {
		l.removeGuests("qemu")
		l.removeGuests("lxc")
	}
	if len(l.resources) > 0 {
		l.removeVolumes()
	}
	if l.usedBridge {
		l.removeBridge()
	}
	if l.usedSDN {
		l.removeSDN()
	}
	for _, c := range l.usedConfig {
		l.removeConfig(c)
	}
}

// collection is a listing of config objects, and the field that names each.
type collection struct{ path, key string }

var (
	users    = collection{"/access/users", "userid"}
	groups   = collection{"/access/groups", "groupid"}
	roles    = collection{"/access/roles", "roleid"}
	pools    = collection{"/pools", "poolid"}
	haGroups = collection{"/cluster/ha/groups", "group"}
	haRules  = collection{"/cluster/ha/rules", "rule"}

	aliases        = collection{clusterFirewall + "/aliases", "name"}
	ipSets         = collection{clusterFirewall + "/ipset", "name"}
	firewallGroups = collection{clusterFirewall + "/groups", "group"}
	zones          = collection{sdnRoot + "/zones", "zone"}
	vnets          = collection{sdnRoot + "/vnets", "vnet"}
	storages       = collection{"/storage", "storage"}
	backupJobs     = collection{"/cluster/backup", "id"}

	pciMappings       = collection{"/cluster/mapping/pci", "id"}
	usbMappings       = collection{"/cluster/mapping/usb", "id"}
	directoryMappings = collection{"/cluster/mapping/dir", "id"}
	realms            = collection{"/access/domains", "realm"}
	syncJobs          = collection{"/cluster/jobs/realm-sync", "id"}
	metricServers     = collection{"/cluster/metrics/server", "id"}
	gotifyTargets     = collection{"/cluster/notifications/endpoints/gotify", "name"}
	matchers          = collection{"/cluster/notifications/matchers", "name"}
)

func (c collection) at(name string) string { return c.path + pve.Path(name) }

func (l *liveRun) removeConfig(c collection) {
	for _, row := range l.rows(c.path) {
		name := row[c.key]
		if !l.isOwn(name) {
			continue
		}
		// Proxmox deletes neither a set nor a group that has content.
		var params pve.Params
		switch c {
		case ipSets:
			params = pve.Params{"force": true}
		case firewallGroups:
			for range l.rows(c.at(name)) {
				assert.NoError(l, l.write(http.MethodDelete, c.at(name)+"/0", nil))
			}
		}
		l.removeLeftover(name, c.at(name), params)
	}
}

func (l *liveRun) rows(path string) (rows []pve.Values) {
	assert.NoError(l, l.API.Get(context.Background(), path, nil, &rows), "looking for leftovers")
	return rows
}

func (l *liveRun) removeLeftover(what, path string, params pve.Params) {
	l.Errorf("%s was left behind, and is removed by hand", what)
	assert.NoError(l, l.write(http.MethodDelete, path, params))
}

// removeGuests goes by name as well as by id, as someone else may have taken an id since the run began.
func (l *liveRun) removeGuests(kind string) {
	guests := slices.DeleteFunc(l.rows(pve.Path("nodes", l.node, kind)), func(guest pve.Values) bool {
		vmid, _ := strconv.Atoi(guest["vmid"])
		return !l.inRange(vmid) || !strings.HasPrefix(guest["name"], l.prefix)
	})
	// A template can go only after its linked clones.
	slices.SortFunc(guests, func(a, b pve.Values) int { return strings.Compare(a["template"], b["template"]) })
	for _, guest := range guests {
		path := pve.Path("nodes", l.node, kind, guest["vmid"])
		if guest["status"] == "running" {
			assert.NoError(l, l.write(http.MethodPost, path+"/status/stop", nil))
		}
		l.removeLeftover("guest "+guest["vmid"], path, pve.Params{"purge": true})
	}
}

func (l *liveRun) removeVolumes() {
	for _, storage := range l.storageIDs() {
		for _, row := range l.rows(pve.Path("nodes", l.node, "storage", storage, "content")) {
			// A backup has its guest's name in its notes.
			if id := row["volid"]; strings.Contains(id+row["notes"], l.prefix) {
				l.removeLeftover(id, pve.Path("nodes", l.node, "storage", storage, "content", id), nil)
			}
		}
	}
}

// removeBridge reloads the network only if that puts nobody else's staged changes live.
func (l *liveRun) removeBridge() {
	var interfaces []pve.Values
	staged, err := l.read(l.networkPath(), nil, &interfaces)
	if !assert.NoError(l, err) || !strings.Contains(find(interfaces, "iface", l.newBridge)["comments"], l.prefix) {
		return
	}
	l.removeLeftover("bridge "+l.newBridge, l.networkPath(l.newBridge), nil)
	if assert.Empty(l, staged, "the node has staged network changes: review them, and apply or revert them") {
		assert.NoError(l, l.write(http.MethodPut, l.networkPath(), nil))
	}
}
