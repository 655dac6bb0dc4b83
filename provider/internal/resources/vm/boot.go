package vm

import (
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
)

// planBoot checks a declared boot order, gives a new VM one, and guards an undeclared one.
func planBoot(in planner.Input, plan *planner.Plan) {
	after := plan.Result(in.Live)
	for _, slot := range in.Now.Texts("bootOrder") {
		if after[slot] == "" && len(plan.Undecided) == 0 && !in.Ignored("bootOrder") {
			plan.Fail("bootOrder", "the VM has no device in %s; declare it, or take it out of the order", slot)
		}
	}
	if in.Creating && !in.Now.Has("clone") && !in.Now.Has("bootOrder") && strings.TrimSpace(in.Live["boot"]) == "" {
		if order := defaultBootOrder(after); len(order) > 0 {
			plan.Writes["boot"] = "order=" + strings.Join(order, ";")
		}
	}
	keepBoot(in.Live, plan)
}

// defaultBootOrder tries the disk first, so that an installer runs only while the disk is empty.
func defaultBootOrder(config guest.Config) []string {
	var disks, cdroms []string
	for _, bus := range []string{"scsi", "virtio", "sata", "ide"} {
		for _, slot := range guest.Slots(config, bus) {
			switch input, _ := holder(slot, config[slot]); input {
			case "disks":
				disks = append(disks, slot)
			case "cdroms":
				cdroms = append(cdroms, slot)
			}
		}
	}
	// An imported image is the system, whichever bus it is on.
	if at := slices.IndexFunc(disks, func(slot string) bool { return table.Parse(slot, config[slot])["import-from"] != "" }); at > 0 {
		disks = disks[at:]
	}
	nics := guest.Slots(config, "net")
	return slices.Concat(disks[:min(len(disks), 1)], cdroms, nics[:min(len(nics), 1)])
}

// keepBoot undoes side effects: Proxmox rewrites the boot order when a device in it is removed, and
// appends any CD drive that is written, thereby throwing away an order in the legacy syntax.
func keepBoot(live guest.Config, plan *planner.Plan) {
	writesCD := slices.ContainsFunc(plan.Keys(), func(key string) bool {
		return isDrive(key) && table.Parse(key, plan.Writes[key])["media"] == "cdrom"
	})
	after := plan.Result(live)
	_, writesBoot := plan.Writes["boot"]
	if !writesCD && !writesBoot || after["boot"] != "" && strings.TrimSpace(after["boot"]) == "" {
		return
	}
	plan.Keep["boot"] = after["boot"]
	if order := table.Parse("boot", after["boot"])["order"]; order != "" {
		remaining := slices.DeleteFunc(propstr.List(order), func(slot string) bool { return after[slot] == "" })
		plan.Keep["boot"] = "order=" + strings.Join(remaining, ";")
		if len(remaining) == 0 {
			delete(plan.Keep, "boot")
		}
	} else if after["bootdisk"] != "" {
		plan.Keep["bootdisk"] = after["bootdisk"]
	}
}
