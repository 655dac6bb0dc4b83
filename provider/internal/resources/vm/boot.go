package vm

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// planBoot checks a declared boot order, gives a new VM one, and guards an undeclared one.
func planBoot(in planner.Input, plan *planner.Plan) {
	after := plan.Result(in.Live)
	for _, slot := range in.Now.Texts("bootOrder") {
		touched := in.Creating || in.Changed("bootOrder") || in.Live[slot] != "" || plan.Writes["boot"] != ""
		if after[slot] == "" && touched && len(plan.Undecided) == 0 && !in.Ignored("bootOrder") {
			plan.Fail("bootOrder", "the VM has no device in %s; declare it, or take it out of the order", slot)
		}
	}
	if in.Creating && !guest.IsCopy(in.Now) && !in.Now.Has("bootOrder") && strings.TrimSpace(in.Live["boot"]) == "" {
		if order := defaultBootOrder(after); len(order) > 0 {
			plan.Writes["boot"] = "order=" + strings.Join(order, ";")
		}
	}
	followBootDisks(in, plan)
	keepBoot(in.Live, plan)
}

// followBootDisks keeps in an undeclared boot order the disks that change slot, and those whose pending removal is undone.
func followBootDisks(in planner.Input, plan *planner.Plan) {
	after := plan.Result(in.Live)
	order := bootOrder(in.Live)
	if slices.ContainsFunc(bootOrder(in.Current), func(slot string) bool { return in.Live[slot] == "" && after[slot] != "" }) {
		order = bootOrder(in.Current)
	}
	isDisk := func(config guest.Config) func(string) bool {
		return func(slot string) bool {
			input, _ := holder(slot, config[slot])
			return input == "disks" && config[slot] != ""
		}
	}
	for i, slot := range order {
		for _, other := range plan.Keys() {
			if other != slot && isDisk(in.Live)(slot) && isDrive(other) && fileOf(after[other]) == fileOf(in.Live[slot]) {
				// The running system would not let go of the disk, which would then be attached twice.
				order[i], plan.StopFirst = other, "moving the boot disk to "+other
			}
		}
	}
	if _, written := plan.Writes["boot"]; written || in.Now.Has("bootOrder") {
		return
	}
	if !slices.Equal(order, bootOrder(in.Live)) {
		order = slices.DeleteFunc(order, func(slot string) bool { return after[slot] == "" })
		plan.Writes["boot"] = "order=" + strings.Join(order, ";")
	}
	losesDisks := slices.ContainsFunc(bootOrder(in.Live), isDisk(in.Live)) && !slices.ContainsFunc(order, isDisk(after))
	if losesDisks && len(plan.Undecided) == 0 && slices.ContainsFunc(slices.Collect(maps.Keys(after)), isDisk(after)) {
		plan.Note("no disk is left in the boot order; to boot from another one, declare bootOrder")
	}
}

// bootOrder also reads the legacy syntax, whose letters stand for the boot disk, the CD drives and the NICs.
func bootOrder(config guest.Config) []string {
	options := table.Parse("boot", config["boot"])
	if options["order"] != "" || config["bootdisk"] == "" {
		return propstr.List(options["order"])
	}
	var order []string
	for _, letter := range cmp.Or(options["legacy"], "cdn") {
		for _, slot := range slices.SortedFunc(maps.Keys(config), settings.CompareSlots) {
			input, _ := holder(slot, config[slot])
			if letter == 'c' && slot == config["bootdisk"] || letter == 'd' && input == "cdroms" || letter == 'n' && settings.Family(slot) == "net" {
				order = append(order, slot)
			}
		}
	}
	return order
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
		// Proxmox refuses an order that names a device which is gone.
		if writesBoot && len(plan.Undecided) == 0 {
			plan.Writes["boot"] = plan.Keep["boot"]
		}
	} else if after["bootdisk"] != "" {
		plan.Keep["bootdisk"] = after["bootdisk"]
	}
}
