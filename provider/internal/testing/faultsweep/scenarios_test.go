package faultsweep_test

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

// scenario is a resource to create, update and delete.
type scenario struct {
	name, resourceType string
	program            props
	// shows are parts of facts that the cluster must gain; see [snapshot].
	shows   []string
	updates []update

	version       pvesim.Version
	prepare       func(*lab)
	needsPassword bool
	// usesSockets keeps a scenario off the fake clock.
	usesSockets bool
	// touches is where the cluster may change.
	touches    area
	moreFaults []fault
	// beforeUpdate makes by hand what an update needs, and afterUpdate undoes it so that the resource can be deleted.
	beforeUpdate func(*lab, *providertest.Resource)
	afterUpdate  func(*lab)
	// check looks at what a snapshot cannot show.
	check func(*lab, *providertest.Resource)
}

// update is a change to a scenario's program.
type update struct {
	name    string
	changes props
	shows   []string
}

func (s *scenario) isGuest() bool {
	return s.resourceType == "VirtualMachine" || s.resourceType == "Container"
}

// scenarios covers each mechanism once. A resource type needs one only if it has behaviour of its own.
func scenarios() []*scenario {
	return slices.Concat(
		touching(guestArea|storageArea|poolArea|haArea, vmScenarios()),
		touching(guestArea|storageArea, containerScenarios()),
		touching(guestArea|storageArea, storageScenarios()),
		touching(networkArea, networkScenarios()),
		touching(accessArea|poolArea|guestArea, accessScenarios()),
		touching(haArea, haScenarios()),
		touching(firewallArea, firewallScenarios()),
		touching(sdnArea|networkArea, sdnScenarios()),
	)
}

func touching(areas area, group []*scenario) []*scenario {
	for _, s := range group {
		s.touches = areas
	}
	return group
}

const (
	image      = "local:import/noble.qcow2"
	osTemplate = "local:vztmpl/debian-12-standard_12.7-1_amd64.tar.zst"
)

func sum(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

func disk(storage, size string) props { return props{"storage": storage, "size": size} }

func storeOSTemplate(l *lab) { l.StoreFile(l.T, "pve1", osTemplate, []byte("root file system")) }

var (
	clonedVM = props{
		"node": "pve1", "clone": props{"name": "ubuntu-template"}, "started": true, "description": "Front end",
		"disks":     props{"scsi0": props{"size": "8G"}, "scsi1": disk("local-lvm", "2G")},
		"networks":  props{"net0": props{"bridge": "vmbr0", "ipv4": "dhcp"}},
		"cloudInit": props{"userData": "#cloud-config\ntimezone: UTC\n"}, "waitFor": props{"ipv4": true},
	}
	container = props{
		"node": "pve1", "osTemplate": osTemplate, "started": true, "rootfs": disk("local-lvm", "4G"),
		"mounts":   props{"mp0": with(disk("local-lvm", "2G"), props{"path": "/data"})},
		"networks": props{"net0": props{"bridge": "vmbr0", "ipv4": "dhcp"}}, "waitFor": props{"ipv4": true},
	}
)

func vmScenarios() []*scenario {
	system := props{"storage": "local-lvm", "size": "4G", "importFrom": image}
	return []*scenario{{
		name: "cloned-vm", resourceType: "VirtualMachine", program: clonedVM,
		shows: []string{"qemu/100 is running on pve1", "size=8G", "timezone: UTC", "description=Front end"},
		updates: []update{
			{
				"restart", props{"cpu": props{"cores": 4}, "cloudInit": props{"userData": "#cloud-config\ntimezone: CET\n"}},
				[]string{"cores=4", "timezone: CET"},
			},
			{"migrate", props{"node": "pve2"}, []string{"is running on pve2", "pve2 has local:iso/pulumi-cloudinit-100"}},
		},
	}, {
		name: "vm-from-image", resourceType: "VirtualMachine", version: pvesim.V8,
		prepare: func(l *lab) {
			l.StoreFile(l.T, "pve1", image, providertest.Qcow2(2<<30))
			l.Do(l.T, "POST", "/pools", params{"poolid": "dev"})
		},
		program: props{
			"node": "pve1", "vmId": 120, "started": true, "cloudInit": props{"user": "ops"},
			"disks": props{"scsi0": system, "scsi1": disk("local-lvm", "2G")},
		},
		shows: []string{"qemu/120 is running on pve1", "size=4G", "ciuser=ops"},
		updates: []update{
			{
				"allocate-and-grow", props{"disks": props{"scsi0": system, "scsi1": disk("local-lvm", "3G"), "scsi2": disk("ceph", "1G")}},
				[]string{"scsi2=ceph:", "size=3G"},
			},
			{"move", props{"disks": props{"scsi0": system, "scsi1": disk("ceph", "2G")}}, []string{"scsi1=ceph:"}},
			{"detach", props{"disks": props{"scsi0": system}, "pool": "dev"}, []string{"unused0=local-lvm:", `in pool "dev"`}},
			{"template", props{"started": nil, "template": true}, []string{"template=1", "base-120"}},
		},
	}, {
		name: "clone-to-other-node", resourceType: "VirtualMachine", version: pvesim.V8,
		program: props{"node": "pve2", "clone": props{"vmId": 9000}, "started": false},
		shows:   []string{"qemu/100 is stopped on pve2"},
	}, {
		name: "ha-vm", resourceType: "VirtualMachine",
		program: props{
			"node": "pve1", "disks": props{"scsi0": disk("ceph", "2G")}, "ha": props{"state": "started", "nodes": props{"pve1": 2, "pve2": 1}},
		},
		shows:   []string{"qemu/100 is running", "sid:vm:100", "type:node-affinity"},
		updates: []update{{"leave-ha", props{"ha": nil, "memory": 1024, "started": true}, []string{"memory=1024"}}},
	}}
}

func containerScenarios() []*scenario {
	mount := func(storage, size, path string) props { return with(disk(storage, size), props{"path": path}) }
	return []*scenario{{
		name: "container", resourceType: "Container", prepare: storeOSTemplate, program: container,
		shows: []string{"lxc/100 is running on pve1", "mp=/data"},
		updates: []update{
			{
				"allocate-and-grow",
				props{"mounts": props{"mp0": mount("local-lvm", "3G", "/data"), "mp1": mount("local-lvm", "1G", "/logs")}},
				[]string{"size=3G", "mp=/logs"},
			},
			{"move", props{"mounts": props{"mp0": mount("ceph", "2G", "/data")}}, []string{"mp0=ceph:"}},
			{"detach", props{"mounts": nil}, []string{"unused0=local-lvm:"}},
			{"migrate", props{"node": "pve2"}, []string{"is running on pve2"}},
		},
	}, {
		name: "cloned-container", resourceType: "Container", version: pvesim.V8,
		prepare: func(l *lab) {
			storeOSTemplate(l)
			l.Do(l.T, "POST", "/nodes/pve1/lxc", params{
				"vmid": 800, "ostemplate": osTemplate, "rootfs": "local-lvm:2", "unprivileged": 1, "net0": "name=eth0,bridge=vmbr0", "template": 1,
			})
		},
		program: props{"clone": props{"vmId": 800}, "memory": 1024, "template": true},
		shows:   []string{"lxc/100 template=1", "memory=1024"},
	}}
}

func storageScenarios() []*scenario {
	file := func(contentType, name string) *scenario {
		return &scenario{
			name: contentType + "-file", resourceType: "File",
			program: props{"node": "pve1", "storage": "local", "contentType": contentType, "fileName": name, "content": "one"},
			shows:   []string{name + " with sum " + sum("one")},
			updates: []update{{"rewrite", props{"content": "two"}, []string{name + " with sum " + sum("two")}}},
		}
	}
	upload, snippet := file("iso", "tools.iso"), file("snippets", "web.yaml")
	upload.moreFaults = faultsOnEachMethod()
	snippet.usesSockets, snippet.prepare = true, func(l *lab) { l.WithSSH() }
	const vmConfig = "/nodes/pve1/qemu/200/config"
	return []*scenario{upload, snippet, {
		name: "download", resourceType: "Download", moreFaults: faultsOnEachMethod(),
		program: props{"node": "pve1", "storage": "local", "url": "https://images.example.test/v1/tools.iso"},
		shows:   []string{"pve1 has local:iso/tools.iso"},
		updates: []update{
			{"other-url", props{"url": "https://images.example.test/v2/tools.iso"}, []string{"pve1 has local:iso/tools.iso"}},
			{"other-checksum", props{"checksum": sum("two")}, []string{sum("two")}},
		},
	}, {
		name: "oci-image", resourceType: "Download",
		program: props{"node": "pve1", "storage": "local", "ociImage": "registry.example.test/library/nginx:1.27"},
		shows:   []string{"pve1 has local:vztmpl/"},
	}, {
		name: "volume", resourceType: "Volume", moreFaults: faultsOnEachMethod(),
		prepare: func(l *lab) { addGuests(l, 200) },
		program: props{"node": "pve1", "storage": "local-lvm", "size": "2G"},
		shows:   []string{"of 2147483648 bytes"},
		updates: []update{{"grow", props{"size": "3G"}, []string{"of 3221225472 bytes", "size=3G"}}},
		// Proxmox grows a disk only through a guest.
		beforeUpdate: func(l *lab, r *providertest.Resource) {
			l.Do(l.T, "PUT", vmConfig, params{"scsi1": r.Outputs.Text("volumeId")})
		},
		afterUpdate: func(l *lab) { l.Do(l.T, "PUT", vmConfig, params{"delete": "scsi1"}) },
	}, {
		name: "storage-content", resourceType: "StorageContent", moreFaults: faultsOnEachMethod(),
		prepare: func(l *lab) { l.Do(l.T, "PUT", "/storage/local", params{"content": "iso,vztmpl"}) },
		program: props{"storage": "local", "contentType": "snippets"},
		shows:   []string{"local holds [iso snippets vztmpl]"},
	}}
}

func networkScenarios() []*scenario {
	return []*scenario{{
		name: "Bridge", resourceType: "Bridge",
		program: props{"node": "pve1", "name": "vmbr5", "ports": []any{"eno2"}},
		shows:   []string{"bridge-ports eno2"},
		updates: []update{{"update", props{"vlanAware": true, "comment": "Changed"}, []string{"bridge-vlan-aware yes"}}},
	}, {
		name: "NetworkLayout", resourceType: "NetworkLayout",
		program: props{
			"node": "pve1", "bonds": props{"bond0": props{"ports": []any{"eno2", "eno3"}, "mode": "active-backup"}},
			"bridges": props{"vmbr5": props{"ports": []any{"bond0"}}},
		},
		shows:   []string{"bridge-ports bond0"},
		updates: []update{{"swap", props{"bridges": props{"vmbr6": props{"ports": []any{"bond0"}}}}, []string{"iface vmbr6"}}},
	}, {
		// It takes over the bridge that carries the API, and gives it back when it is deleted.
		name: "management-bridge", resourceType: "NetworkLayout",
		program: props{
			"node": "pve1", "bonds": props{"bond0": props{"ports": []any{"eno1", "eno2"}, "mode": "802.3ad"}},
			"bridges": props{"vmbr0": props{"ports": []any{"bond0"}}},
		},
		shows: []string{"bridge-ports bond0", "bond-slaves eno1 eno2"},
		check: func(l *lab, _ *providertest.Resource) {
			for _, network := range l.Reloads("pve1") {
				require.NotEmpty(l.T, network["vmbr0"]["bridge_ports"], "a half-finished layout went live")
			}
		},
	}}
}

func addGuests(l *lab, ids ...int) {
	for _, id := range ids {
		l.Do(l.T, "POST", "/nodes/pve1/qemu", params{"vmid": id, "scsi0": "ceph:1"})
	}
}

func accessScenarios() []*scenario {
	people := func(l *lab) {
		l.Do(l.T, "POST", "/access/groups", params{"groupid": "ops"})
		l.Do(l.T, "POST", "/access/users", params{"userid": "robot@pve"})
	}
	object := func(resourceType string, program, changes props, made, changed string) *scenario {
		return &scenario{
			name: resourceType, resourceType: resourceType, prepare: people, program: program, shows: []string{made},
			updates: []update{{"update", changes, []string{changed}}},
		}
	}
	pool := object("Pool", props{
		"name": "dev", "vmIds": []any{200}, "storages": []any{"ceph"},
	}, props{"vmIds": []any{201}, "comment": "Changed"},
		"pool dev has [qemu/200 storage/", "pool dev has [qemu/201 storage/")
	pool.prepare = func(l *lab) { addGuests(l, 200, 201) }
	user := object("User", props{"name": "app@pve", "password": "first-password"}, props{
		"password": "second-password", "groups": []any{"ops"},
	},
		"userid:app@pve", "groups:ops")
	user.needsPassword, user.check = true, func(l *lab, r *providertest.Resource) {
		l.requireAccepted(r, props{"username": "app@pve", "password": r.Inputs.Text("password")})
	}
	token := object("ApiToken", props{"user": "robot@pve", "name": "app"}, props{"comment": "Changed"}, `"tokenid":"app"`, "Changed")
	token.check = func(l *lab, r *providertest.Resource) {
		if l.imported {
			require.Empty(l.T, r.Outputs.Text("value"), "Proxmox shows a secret only once")
			return
		}
		l.requireAccepted(r, props{"apiToken": r.Outputs.Text("value")})
	}
	return []*scenario{
		pool, user, token,
		object("Group", props{"name": "dev"}, props{"comment": "Changed"}, "groupid:dev", "comment:Changed"),
		object("Acl", props{"path": "/vms", "role": "PVEAuditor", "group": "ops"}, props{"propagate": false}, "ugid:ops", "propagate:0"),
	}
}

// requireAccepted tries the credentials of a resource, unless it has been deleted.
func (l *lab) requireAccepted(r *providertest.Resource, login props) {
	if r.ID == "" {
		return
	}
	stack := providertest.New(l.T, with(login, props{"endpoint": l.Endpoint()}))
	stack.Transport = l.Transport()
	_, err := stack.Invoke("getVersion", nil)
	require.NoError(l.T, err, "the credentials in the state do not work")
}

func haScenarios() []*scenario {
	return []*scenario{{
		name: "HaGroup", resourceType: "HaGroup", version: pvesim.V8,
		program: props{"name": "front", "nodes": props{"pve1": 2, "pve2": 1}}, shows: []string{"group:front"},
		updates: []update{{"update", props{"strict": true}, []string{"restricted:1"}}},
	}, {
		name: "HaRule", resourceType: "HaRule",
		prepare: func(l *lab) {
			addGuests(l, 200, 201)
			l.Do(l.T, "POST", "/cluster/ha/resources", params{"sid": "vm:200", "state": "stopped"})
			l.Do(l.T, "POST", "/cluster/ha/resources", params{"sid": "vm:201", "state": "stopped"})
		},
		program: props{"name": "front", "vmIds": []any{200}, "nodes": props{"pve1": 1}}, shows: []string{"rule:front"},
		updates: []update{{"update", props{"vmIds": []any{200, 201}}, []string{"vm:201"}}},
	}}
}

func firewallScenarios() []*scenario {
	rule := func(action, port string) props {
		return props{"direction": "in", "action": action, "protocol": "tcp", "destinationPort": port}
	}
	first := []any{rule("ACCEPT", "80"), rule("DROP", "1:1000")}
	reordered := props{"rules": []any{rule("DROP", "1:1000"), rule("ACCEPT", "2443")}}
	return []*scenario{{
		name: "FirewallGroup", resourceType: "FirewallGroup", program: props{"name": "web", "rules": first},
		shows: []string{"dport:80", "dport:1:1000"}, updates: []update{{"edit", reordered, []string{"dport:2443"}}},
	}, {
		name: "FirewallIpSet", resourceType: "FirewallIpSet", program: props{"name": "bots", "entries": []any{props{"cidr": "192.0.2.0/24"}}},
		shows:   []string{"cidr:192.0.2.0/24"},
		updates: []update{{"edit", props{"entries": []any{props{"cidr": "192.0.2.7"}}, "comment": "Changed"}, []string{"cidr:192.0.2.7"}}},
	}, {
		name: "ClusterFirewall", resourceType: "ClusterFirewall", program: props{"enabled": true, "rules": first[:1]},
		shows: []string{"on=true", "dport:80"}, updates: []update{{"edit", with(reordered, props{"inputPolicy": "REJECT"}), []string{"REJECT"}}},
	}}
}

func sdnScenarios() (all []*scenario) {
	for _, version := range []pvesim.Version{pvesim.V8, pvesim.V9} {
		all = append(all, &scenario{
			name: "SdnVnet-" + string(version), resourceType: "SdnVnet", version: version,
			prepare: func(l *lab) {
				l.Do(l.T, "POST", "/cluster/sdn/zones", params{"zone": "lab", "type": "simple"})
				l.Do(l.T, "PUT", "/cluster/sdn", nil)
			},
			// A killed run leaves the lock behind.
			program: props{"name": "labnet", "zone": "lab", "breakLock": true}, shows: []string{"runs the vnets [labnet]"},
			updates: []update{{"update", props{"alias": "Changed"}, []string{"alias:Changed"}}},
		})
	}
	// What 8 lacks is the lock and the rollback, which a create and a delete show.
	all[0].updates = nil
	return all
}
