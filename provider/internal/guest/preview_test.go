package guest_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func guestPrivileges() []string {
	return []string{
		"VM.Allocate", "VM.Audit", "VM.Clone", "VM.PowerMgmt", "VM.Migrate", "VM.Config.CPU",
		"VM.Config.Memory", "VM.Config.Disk", "VM.Config.Network",
		"VM.Config.Options", "VM.Config.HWType", "VM.Config.CDROM", "VM.Config.Cloudinit", "Datastore.AllocateSpace", "SDN.Use",
	}
}

func (s *subject) cloneOf(source props) props {
	return props{"node": "pve1", "clone": source}
}

func TestPreviewFailsOnWhatNoResourceCanMake(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		assert.Contains(t, s.RequireRefused(s.program(props{"node": "pve9"})), `node "pve9" does not exist; the cluster has pve1, pve2, pve3`)
		assert.Contains(t, s.RequireRefused(s.program(s.diskOn("tank"))), `storage "tank" does not exist; there are: ceph, local, local-lvm`)
		assert.Contains(t, s.RequireRefused(s.program(props{"hookScript": "local:snippets/hook.sh"})), "hookScript: Proxmox lets only root@pam")
		newer := byKind(s, props{"allowKsm": false}, props{"entrypoint": "/app"})
		assert.Contains(t, s.RequireRefused(s.program(newer)), "this cluster runs 8.4")

		s.Up(s.program())
		assert.Contains(t, s.RequireRefused(s.program(props{"node": "pve9"})), `node "pve9" does not exist`)
		assert.Contains(t, s.RequireRefused(s.program(s.diskOn("tank"))), `storage "tank" does not exist`)
	}, pvesim.V8)
}

func TestPreviewOfACloneNamesWhatItsSourceAndItsCDNeed(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	program := props{"clone": props{"vmId": 9000, "full": false}, "cdroms": props{"ide0": props{}}, "allowKsm": false}
	for _, missing := range []string{"Datastore.AllocateSpace", "SDN.Use", "VM.Config.Disk", "VM.Config.Memory"} {
		held := slices.DeleteFunc(append(guestPrivileges(), "Datastore.Audit"), func(privilege string) bool { return privilege == missing })
		stack := providertest.On(t, sim)
		stack.Config["apiToken"] = providertest.Secret(sim.NewToken(t, pvesim.Grants{"/": held}))
		_, err := stack.Resource("VirtualMachine", "web").TryPreview(program)
		assert.ErrorContains(t, err, "lacks "+missing)
	}
}

func TestPreviewFailsOnAMigrationToANodeWithoutTheStorage(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		s.Lab.Do(t, "POST", "/storage", pvesim.Params{
			"storage": "only-here", "type": "zfspool", "pool": "tank", "nodes": "pve1", "content": "images,rootdir",
		})
		s.Lab.Do(t, "POST", "/nodes/pve1/network", pvesim.Params{"iface": "vmbr5", "type": "bridge", "autostart": 1})
		s.Lab.Do(t, "PUT", "/nodes/pve1/network", nil)
		s.Up(s.program(s.diskOn("only-here"), props{"networks": nicOn("vmbr5")}))
		assert.Contains(t, s.RequireRefused(s.program(s.diskOn("only-here"), props{"node": "pve2"})),
			`storage "only-here" is not available on node pve2`)
		assert.Contains(t, s.Preview(s.program(props{"node": "pve2", "networks": nicOn("vmbr5")})).Warnings,
			`bridge "vmbr5" does not exist on node pve2`)
		s.Up(s.program(s.diskOn("only-here")))
		s.Up(s.program(props{"node": "pve2"}))
		assert.Equal(t, "pve2 running ", s.state())
	})
}

func TestPreviewWarnsOfWhatTheRunCouldStillMake(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		s.Lab.Do(t, "POST", "/pools", pvesim.Params{"poolid": "prod"})
		for want, program := range map[string]props{
			`bridge "vmbr5" does not exist on node pve1, which has: vmbr0`: s.program(props{"networks": nicOn("vmbr5")}),
			`pool "dev" does not exist; there are: prod`:                   s.program(props{"pool": "dev"}),
			`storage "local" does not hold`:                                s.program(s.diskOn("local")),
			"VMID 9000 is taken by ubuntu-template":                        s.program(props{"vmId": 9000}),
			`no guest "golden" to clone`:                                   s.cloneOf(props{"name": "golden"}),
		} {
			assert.Contains(t, s.Preview(program).Warnings, want)
		}
		assert.Contains(t, s.Preview(s.cloneOf(props{"vmId": 77777})).Warnings, byKind(s, "ubuntu-template (9000)", "templates are: none"))
		assert.Empty(t, s.Preview(s.program()).Warnings)
	})
}

func TestPreviewWarnsOfAMissingFileAndListsTheOthers(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		s.Lab.StoreFile(t, "pve1", "local:iso/debian.iso", make([]byte, 4096))
		uses := func(id string) props {
			return s.program(byKind(s, props{"cdroms": props{"ide2": props{"volumeId": id}}}, props{"osTemplate": id}))
		}
		name, present := byKind(s, "new.iso", "new.tar.zst"), byKind(s, "local:iso/debian.iso", osTemplate)
		missing := byKind(s, "local:iso/", "local:vztmpl/") + name
		warnings := s.Preview(uses(missing)).Warnings
		assert.Contains(t, warnings, missing+" does not exist on node pve1")
		assert.Contains(t, warnings, present)
		assert.Empty(t, s.Preview(uses(present)).Warnings)
		s.Lab.Stack.Run(func() {
			s.Lab.Resource("Download", "file").Preview(props{"node": "pve1", "storage": "local", "url": "https://files.example.test/" + name})
			assert.Empty(t, s.Preview(uses(missing)).Warnings)
		})
	})
}

func TestPreviewIsSilentOnWhatTheRunMakes(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		run := []struct {
			*providertest.Resource
			program props
		}{
			{s.Lab.Resource("Bridge", "lan"), props{"node": "pve1", "name": "vmbr5"}},
			{s.Lab.Resource("Pool", "dev"), props{"name": "dev"}},
			{s.Lab.Resource("StorageContent", "disks"), props{"storage": "local", "contentType": byKind(s, "images", "rootdir")}},
			{
				s.Lab.Resource(s.kind, "golden"),
				s.program(s.diskOn("local"), props{"vmId": 900, "template": true, "networks": nicOn("vmbr5"), "pool": "dev"}),
			},
			{s.Resource, s.cloneOf(props{"name": "golden", "storage": "local"})},
			{s.Lab.Resource(s.kind, "by-id"), s.cloneOf(props{"vmId": 900})},
		}
		s.Lab.Stack.Run(func() {
			for _, r := range run {
				assert.Empty(t, r.Preview(r.program).Warnings, "%v", r.program)
			}
		})
		s.Lab.Stack.Run(func() {
			for _, r := range run {
				r.Apply(r.program)
			}
		})
		assert.Equal(t, "pve1 running ", s.state())
	})
}

func TestPreviewNamesEachMissingPrivilegeThatTheUpdateWouldHit(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		for _, missing := range guestPrivileges() {
			var held []string
			for _, privilege := range guestPrivileges() {
				if privilege != missing {
					held = append(held, privilege)
				}
			}
			s.Lab.Stack.Config["apiToken"] = s.Lab.NewToken(t, pvesim.Grants{"/": held})
			guest := s.Lab.Resource(s.kind, "without "+missing)
			program := s.program(props{"memory": 1024, "cpu": props{"cores": 2}})
			_, foreseen := guest.TryPreview(program)
			_, actual := guest.TryApply(program)
			require.Equal(t, actual != nil, foreseen != nil, "without %s: the preview said %v, the update %v", missing, foreseen, actual)
			if foreseen != nil {
				assert.Regexp(t, `(?s)lacks .*`+missing+`.* on /.*pveum`, foreseen.Error())
			}
		}
	})
}

func TestPreviewCallsAPrivilegeSeparatedTokenWithNoACLThat(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		token := s.Lab.Resource("ApiToken", "bare")
		token.Up(props{"user": "root@pam", "name": "bare"})
		s.Lab.Stack.Config["apiToken"] = token.Outputs.Text("value")
		for _, program := range []props{s.program(), s.cloneOf(props{"vmId": 9000})} {
			assert.Contains(t, s.RequireRefused(program), "privilege-separated token")
		}
	})
}

func TestPrivilegeThatTheRunGrantsIsOnlyAWarning(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		token := s.Lab.NewToken(t, pvesim.Grants{"/": {"Permissions.Modify", "Sys.Audit", "Datastore.Audit"}})
		user, _, _ := strings.Cut(token, "!")
		s.Lab.Stack.Config["apiToken"] = token
		assert.Contains(t, s.Preview(s.program()).Warnings, "unless this run grants it first")
		s.Lab.Stack.Run(func() {
			s.Lab.Resource("Acl", "own").Apply(props{"path": "/", "role": "PVEAdmin", "user": user})
			s.Apply(s.program())
		})
	})
}

func TestTokenThatMayNotLookIsNotBlocked(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		s.Lab.Do(t, "POST", "/pools", pvesim.Params{"poolid": "dev"})
		s.Lab.Stack.Config["apiToken"] = s.Lab.NewToken(t, pvesim.Grants{
			"/pool/dev": guestPrivileges(), "/storage/ceph": {"Datastore.AllocateSpace"}, "/storage/local": {"Datastore.Audit"},
			"/sdn/zones/localnetwork/vmbr0": {"SDN.Use"},
		})
		s.Preview(s.program(props{"pool": providertest.Unknown}))
		program := s.program(props{"pool": "dev", "vmId": 150, "tags": []any{"a"}})
		assert.Empty(t, s.Up(program).Preview.Warnings)
		s.RequireSettled(program)
	}, pvesim.V8, pvesim.V9)
}

func TestPreviewChecksCanBeTurnedOff(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		own := byKind(s, props{"cloudInit": props{"userData": "#cloud-config\n"}}, props{"lxcConfig": []any{"lxc.cap.drop: sys_time"}})
		s.Up(s.program(byKind(s, own, nil)))
		s.Lab.Stack.Config["previewChecks"] = false
		// Nothing listens there, so a preview that used SSH would fail.
		s.Lab.Stack.Config["ssh"] = props{"username": "root", "configFile": "none", "nodes": props{"pve1": "127.0.0.1:1"}}
		s.Lab.ClearRequests()
		everything := s.program(own, underHA(nil), props{"node": "pve9", "pool": "dev"})
		assert.Equal(t, providertest.Update, s.Preview(everything).Action)
		s.Lab.Resource(s.kind, "new").Preview(everything)
		s.Lab.Resource(s.kind, "clone").Preview(s.cloneOf(props{"name": "golden"}))
		assert.Empty(t, s.Lab.Requests())
	})
}

func TestPreviewReadsDoNotGrowWithTheNumberOfNewGuests(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		s.Lab.Resource(s.kind, "golden").Up(s.program(props{"template": true}))
		s.Lab.RefreshStats()
		s.Lab.Stack.Config["apiToken"] = s.Lab.NewToken(t, pvesim.Grants{
			"/": append(guestPrivileges(), "Sys.Audit", "Sys.Console", "Pool.Audit"),
		})
		readsFor := func(guests int) int {
			s.Lab.ClearRequests()
			var previews []func() error
			for i := range guests {
				program := []props{s.program(), s.cloneOf(props{"name": "golden"}), s.cloneOf(props{"name": "missing"})}[i%3]
				program = providertest.With(program, props{"vmId": 200 + i, "pool": "dev", "ha": props{}})
				previews = append(previews, func() error {
					_, err := s.Lab.Resource(s.kind, fmt.Sprint("guest", i)).TryPreview(program)
					return err
				})
			}
			require.NoError(t, s.Lab.Stack.Together(previews...))
			assert.Empty(t, s.Lab.Writes())
			return len(s.Lab.Requests())
		}
		assert.Equal(t, readsFor(3), readsFor(24))
	})
}

func TestTakenIDPointsARenamedResourceToAliases(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		s.Up(s.program(props{"vmId": 200}))
		result, err := s.Lab.Resource(s.kind, "renamed").TryUp(s.program(props{"vmId": 200}))
		assert.Contains(t, result.Preview.Warnings, "aliases")
		assert.ErrorContains(t, err, "aliases")
	})
}

func TestPreviewKnowsTheNodesHardware(t *testing.T) {
	onVM(t, func(t *testing.T, s *subject) {
		s.RequireRefused(s.program(props{"cpu": props{"type": "hots"}}), `no CPU type "hots"`, `"host"`)
		for want, change := range map[string]props{
			"cannot start a VM with 64":         {"cpu": props{"cores": 32, "sockets": 2}},
			`pci mapping "nope" does not exist`: {"pciDevices": props{"hostpci0": props{"mapping": "nope"}}},
		} {
			s.RequireRefused(s.program(change), want)
			assert.Contains(t, s.Preview(s.program(change, props{"started": false})).Warnings, want)
		}

		s.Up(s.program(props{"started": false}))
		s.Set(pvesim.Params{"sockets": 4, "cores": 16})
		assert.Empty(t, s.Preview(s.program(props{"started": false, "description": "untouched"})).Warnings)
		s.RequireRefused(s.program(props{"started": true}), "cannot start a VM with 64")
	})
}

func TestPreviewWarnsOfAFileOnAnotherNodeAndOfAMissingRole(t *testing.T) {
	onVM(t, func(t *testing.T, s *subject) {
		s.Lab.Stack.Run(func() {
			s.Lab.Resource("Download", "image").Preview(props{"node": "pve1", "storage": "local", "url": "https://files.example.test/os.qcow2"})
			disk := s.mainDisk(props{"storage": "ceph", "importFrom": "local:import/os.qcow2"})
			assert.Contains(t, s.Preview(s.program(disk, props{"node": "pve2"})).Warnings, "it is put on pve1")
		})
		const snippet = "local:snippets/user.yaml"
		s.Lab.StoreFile(t, "pve1", snippet, []byte("#cloud-config\n"))
		program := s.program(props{"cloudInit": props{"userDataVolumeId": snippet}})
		assert.Empty(t, s.Up(program).Preview.Warnings)
		assert.Contains(t, s.Preview(providertest.With(program, props{"node": "pve2"})).Warnings, snippet+" does not exist on node pve2")

		grant := s.Lab.Resource("Acl", "grant").Preview(props{"path": "/vms", "role": "PVEVMUsr", "user": "pulumi@pve"})
		assert.Contains(t, grant.Warnings, `role "PVEVMUsr" does not exist; the nearest is "PVEVMUser"`)
	})
}

func TestPrivilegeVerdictIsTheSameWhateverWasPreviewedBefore(t *testing.T) {
	onVM(t, func(t *testing.T, s *subject) {
		s.Lab.Stack.Config["apiToken"] = s.Lab.NewToken(t, pvesim.Grants{"/": {"Sys.Audit", "Datastore.Audit"}})
		s.Lab.Stack.Run(func() {
			_, _ = s.Lab.Resource("Group", "ops").TryPreview(props{"name": "ops"})
			s.RequireRefused(s.program(), "lacks VM.Allocate")
		})
	})
}

func TestGrantsByVLANAreEnoughForTrunks(t *testing.T) {
	onVM(t, func(t *testing.T, s *subject) {
		const bridge = "/sdn/zones/localnetwork/vmbr0/"
		s.Lab.Stack.Config["apiToken"] = s.Lab.NewToken(t, pvesim.Grants{
			"/vms": guestPrivileges(), "/storage/ceph": {"Datastore.AllocateSpace"}, "/storage/local-lvm": {"Datastore.Audit"},
			bridge + "10": {"SDN.Use"}, bridge + "20": {"SDN.Use"},
		})
		program := func(trunks ...any) props {
			return s.program(props{
				"networks": props{"net0": props{"bridge": "vmbr0", "trunks": trunks}}, "cloudInit": props{"storage": "local-lvm"},
			})
		}
		s.RequireRefused(program("10", "30"), bridge+"30")
		s.Up(program("10", "20"))
	})
}

func TestNumberForFreeTextIsWarnedOf(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		assert.Contains(t, s.Preview(s.program(props{"tags": []any{24.10}})).Warnings, "tags: a number was given for text")
		assert.Empty(t, s.Preview(s.program(s.mainDisk(props{"storage": "ceph", "size": 2}), props{"shutdownTimeout": 90})).Warnings)
	})
}
