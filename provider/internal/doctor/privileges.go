package doctor

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
)

// need is what one kind of work takes.
type need struct {
	to, path   string
	privileges string
	essential  bool // to any program that has a guest
}

func needs(version pve.Version) []need {
	return append([]need{
		{"manage guests", "/vms", "VM.Allocate VM.Audit VM.PowerMgmt VM.Config.CPU VM.Config.Memory VM.Config.Disk " +
			"VM.Config.Network VM.Config.Options", true},
		{"allocate disks", "/storage", "Datastore.AllocateSpace", true},
		{"use bridges", "/sdn/zones/localnetwork", "SDN.Use", true},
		{"set up VM hardware and cloud-init", "/vms", "VM.Config.HWType VM.Config.CDROM VM.Config.Cloudinit", false},
		{"clone", "/vms", "VM.Clone", false},
		{"take snapshots", "/vms", "VM.Snapshot", false},
		{"back up and restore", "/vms", "VM.Backup", false},
		{"migrate", "/vms", "VM.Migrate", false},
		{"read addresses from the guest agent", "/vms", version.AgentPrivilege("VM.GuestAgent.Audit"), false},
		{"run commands and write files in VMs", "/vms", version.AgentPrivilege("VM.GuestAgent.Unrestricted"), false},
		{"roll changes through a group", "/pool", "Pool.Allocate Pool.Audit", false},
		{"upload and delete files", "/storage", "Datastore.AllocateTemplate Datastore.Allocate", false},
		{"download images", "/nodes", "Sys.AccessNetwork", false},
		{"manage node networks", "/nodes", "Sys.Audit Sys.Modify", false},
	}, sectionNeeds(version)...)
}

// sectionNeeds gathers the needs of the resources that have a spec, by the ACL path above their objects.
func sectionNeeds(version pve.Version) []need {
	var found []need
	for _, t := range section.Types(resources.All()) {
		for _, n := range t.Spec().Needs {
			if n.Major != 0 && n.Major != version.Major || n.Privilege == "root@pam" {
				continue
			}
			above, _, _ := strings.Cut(n.On, "{")
			next := need{to: "manage " + t.Name() + " resources", path: path.Clean("/" + above), privileges: n.Privilege}
			if i := slices.IndexFunc(found, func(n need) bool { return n.to == next.to }); i < 0 {
				found = append(found, next)
			} else if found[i].path == next.path {
				found[i].privileges += " " + next.privileges
			} else {
				next.to += " under " + next.path
				found = append(found, next)
			}
		}
	}
	return found
}

func (e *exam) checkPrivileges(ctx context.Context, version pve.Version) {
	api := e.cluster.API
	if api.IsRoot() {
		e.pass("privileges", "root@pam holds them all")
		return
	}
	var grants preflight.Grants
	if err := api.Get(ctx, "/access/permissions", nil, &grants); err != nil {
		e.fail("privileges", "%v", err)
		return
	}
	if len(grants) == 0 {
		e.fail("privileges", "%s", preflight.NoGrantsAdvice(api.Identity()))
		return
	}
	for _, n := range needs(version) {
		// Proxmox still takes the privileges that downloads needed before 8.2.
		if n.privileges == "Sys.AccessNetwork" && grants.Holds("/", "Sys.Audit") && grants.Holds("/", "Sys.Modify") {
			n.privileges = ""
		}
		switch missing, only := n.against(grants); {
		case len(missing) > 0 && n.essential:
			e.fail("privileges", "cannot %s: lacks %s on %s. %s", n.to, strings.Join(missing, ", "), n.path,
				pve.GrantAdvice(api.Identity(), n.path, strings.Join(missing, ",")))
		case len(missing) > 0:
			e.note("privileges", "cannot %s; to allow it: pveum role modify <role> --append 1 --privs %s", n.to, strings.Join(missing, ","))
		case len(only) > 0:
			e.pass("privileges", "may %s, on %s only", n.to, strings.Join(only, ", "))
		default:
			e.pass("privileges", "may %s", n.to)
		}
	}
}

// against lists the privileges that are held nowhere, and the paths to which the others are confined.
func (n need) against(grants preflight.Grants) (missing, only []string) {
	for privilege := range strings.FieldsSeq(n.privileges) {
		if grants.Holds(n.path, privilege) {
			continue
		}
		var narrower []string
		switch n.path {
		case "/vms", "/storage":
			narrower = append(grants.Below("/pool", privilege), grants.Below(n.path+"/", privilege)...)
		case "/sdn/zones/localnetwork":
			narrower = grants.Below("/sdn/zones/", privilege)
		case "/":
		default:
			narrower = grants.Below(n.path+"/", privilege)
		}
		if len(narrower) == 0 {
			missing = append(missing, privilege)
		}
		only = append(only, narrower...)
	}
	const most = 8
	slices.Sort(only)
	only = slices.Compact(only)
	if len(only) > most {
		only = append(only[:most], "...")
	}
	return missing, only
}
