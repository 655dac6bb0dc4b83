package sequences_test

import (
	"fmt"
	"math/rand/v2"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
)

type props = providertest.Props

const (
	vmType        = "VirtualMachine"
	containerType = "Container"
	volumeType    = "Volume"
	fileType      = "File"
	groupType     = "Group"

	osTemplate = "local:vztmpl/debian-12-standard_12.7-1_amd64.tar.zst"
	fileID     = "local:iso/tools.iso"
	groupPath  = "/access/groups/ops"
)

// declaration is one resource of the program.
type declaration struct {
	typeName string
	// role stays the same when the resource is renamed.
	role, name string
	aliases    []string
	fixed      props
	// revision rises with each edit, so that no edit goes back to what the state has.
	revision    int
	node        string
	holdsVolume bool
}

func (d *declaration) isGuest() bool { return d.typeName == vmType || d.typeName == containerType }

func (d *declaration) text() string { return fmt.Sprint("revision ", d.revision) }

func (d *declaration) memory() int { return 1024 + 64*d.revision }

func (d *declaration) inputs(volumeID any) props {
	disk := props{"storage": "local-lvm", "size": fmt.Sprint(1+d.revision, "G")}
	edited := props{"node": d.node, "started": true, "memory": d.memory()}
	switch d.typeName {
	case vmType:
		disks := props{"scsi0": disk}
		if d.holdsVolume {
			disks["scsi1"] = props{"volumeId": volumeID}
		}
		edited["disks"], edited["cloudInit"] = disks, props{"userData": "#cloud-config\n# " + d.text() + "\n"}
	case containerType:
		edited["rootfs"], edited["osTemplate"] = disk, osTemplate
	case volumeType:
		edited = props{"node": "pve1", "storage": "ceph", "size": "1G"}
	case fileType:
		edited = props{"node": "pve1", "storage": "local", "contentType": "iso", "fileName": "tools.iso", "content": d.text()}
	case groupType:
		edited = props{"name": "ops", "comment": d.text()}
	}
	return providertest.With(edited, d.fixed)
}

// newProgram declares a volume, a VM that holds it, two more guests, a file and a group, in an order that the engine could take.
func newProgram(random *rand.Rand) []*declaration {
	program := []*declaration{
		{typeName: fileType, role: "file"},
		{typeName: groupType, role: "group"},
		newGuest(random, vmType, "db", 1),
		newGuest(random, containerType, "cache", 2),
		newGuest(random, pick(random, vmType, containerType), "web", 3),
	}
	program[2].holdsVolume = true
	random.Shuffle(len(program), func(i, j int) { program[i], program[j] = program[j], program[i] })
	program = append([]*declaration{{typeName: volumeType, role: "data"}}, program...)
	for _, d := range program {
		d.name, d.node = d.role, "pve1"
	}
	return program
}

// newGuest may pin the id, and may declare the values that would otherwise tell the guest from its successor.
func newGuest(random *rand.Rand, typeName, role string, number int) *declaration {
	nic := props{"bridge": "vmbr0"}
	fixed := props{"networks": props{"net0": nic}}
	if random.IntN(3) == 0 {
		fixed["vmId"] = 200 + number
	}
	if random.IntN(3) == 0 {
		nic["macAddress"] = fmt.Sprintf("BC:24:11:FF:00:%02d", number)
		if typeName == vmType {
			fixed["smbios"] = props{"uuid": fmt.Sprintf("11111111-2222-3333-4444-%012d", number)}
		}
	}
	return &declaration{typeName: typeName, role: role, fixed: fixed}
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }
