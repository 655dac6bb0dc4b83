package guest

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/fwconfig"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/guestha"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/rollout"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// Validate checks the inputs that VMs and containers share, and all that the table maps.
func (k *Kind) Validate(v *lifecycle.Validation) {
	k.Table.Validate(v)
	in := v.Inputs
	for _, path := range []lifecycle.Path{{"vmId"}, {"clone", "vmId"}} {
		if id, known := in.Get(path...).(float64); known {
			if err := settings.CheckVMID(int(id)); err != nil {
				v.Fail(path.String(), "%v", err)
			}
		}
	}
	for _, path := range []lifecycle.Path{{"shutdownTimeout"}, {"waitFor", "timeout"}} {
		if text, known := in.Get(path...).(string); known {
			if _, err := ParseDuration(text); err != nil {
				v.Fail(path.String(), `%q is not a duration; write one such as "90s" or "10m"`, text)
			}
		}
	}
	if pool := in.Text("pool"); pool != "" && !settings.PoolName.Match(pool) {
		v.Fail("pool", "%v", settings.PoolName.Check(pool))
	}
	if v.Context != nil {
		trackDeclaration(v)
	}
	k.applyAutonaming(v)
	validateClone(v)
	validateRestore(v)
	validateBackup(v)
	validateNetworks(v)
	validatePower(v)
	validateWaits(v)
	validatePlacement(v)
	rollout.Validate(v)
	guestha.Validate(v)
	fwconfig.ValidateGuest(v)
}

// ParseDuration takes a bare number as seconds.
func ParseDuration(text string) (time.Duration, error) {
	if _, err := strconv.Atoi(text); err == nil {
		text += "s"
	}
	duration, err := time.ParseDuration(text)
	if err == nil && duration < 0 {
		err = errors.New("negative duration")
	}
	return duration, err
}

func validateClone(v *lifecycle.Validation) {
	clone := v.Inputs.Sub("clone")
	if clone == nil {
		return
	}
	if clone.Has("vmId") == clone.Has("name") || clone["name"] == "" {
		v.Fail("clone", "give either vmId or name, to say what is cloned")
	}
	if target, known := clone["storage"].(string); known {
		if err := settings.StorageID.Check(target); err != nil {
			v.Fail("clone.storage", "%v", err)
		}
	}
	if clone.Has("storage") && clone["full"] == false {
		v.Fail("clone.storage", "a linked clone stays on its template's storage; remove this, or make a full clone")
	}
}

func validateNetworks(v *lifecycle.Validation) {
	networks := v.Inputs.Sub("networks")
	for _, slot := range networks.Keys() {
		nic := networks.Sub(slot)
		for _, version := range []string{"4", "6"} {
			if nic.Has("gateway"+version) && nic.Known("ipv"+version) && !strings.Contains(nic.Text("ipv"+version), "/") {
				v.Fail("networks."+slot+".gateway"+version, "a gateway needs a static address in ipv%s; with DHCP, leave it out", version)
			}
		}
	}
}

func validatePower(v *lifecycle.Validation) {
	in := v.Inputs
	started, declared := in.Get("started").(bool)
	if wanted := haPower(in); declared && wanted != unchanged && started != (wanted == running) {
		v.Fail("started", "contradicts ha.state, which is %s; remove one of them", in.Text("ha", "state"))
	}
	if in.Get("template") == true && (started || in.Has("ha")) {
		v.Fail("template", "a template never runs; remove started and ha")
	}
}

// Compare decides what the changes of a guest's inputs mean.
func (k *Kind) Compare(d *lifecycle.Diff, state Outputs) {
	k.track(d, state)
	k.Table.Compare(d)
	compareTagCase(d)
	fwconfig.CompareGuest(d)
	d.Same("vmId", func(_, now any) bool { return now == nil || now == float64(state.VMID) })
	d.Replace("vmId")
	d.Same("node", func(old, now any) bool { return now == nil || old == nil && now == state.CurrentNode })
	d.Same("template", func(old, now any) bool { return old != true && now != true })
	// A guest whose conversion failed may still be an ordinary one, with data. Update looks.
	mayBeUnconverted := slices.ContainsFunc(d.Uncertain, func(path lifecycle.Path) bool { return path.Under("template") })
	if d.Old.Get("template") == true && !mayBeUnconverted {
		d.Replace("template")
	}
	if d.Imported {
		d.Drop(func(c lifecycle.Change) bool { return c.Path.Under(k.CreationOnly...) })
		d.Drop(func(c lifecycle.Change) bool { return c.Path.Under("allowRestart", "shutdownTimeout") })
		d.Same("started", func(_, now any) bool { return now == (state.Status == "running") })
	}
	d.DeleteFirst = conflictsWithOld(d.Old, d.New, state)
}

// conflictsWithOld reports whether a replacement needs an id, address, volume or device that the old guest still has.
func conflictsWithOld(old, now lifecycle.Tree, state Outputs) bool {
	if id := now.Get("vmId"); id == float64(state.VMID) || !now.Known("vmId") {
		return true
	}
	exclusive := []string{
		"networks.*.macAddress", "networks.*.ipv4", "networks.*.ipv6", "disks.*.volumeId", "mounts.*.volumeId", "disks.*.hostPath",
	}
	for _, pattern := range exclusive {
		for _, path := range now.Expand(pattern) {
			automatic := slices.Contains([]string{"dhcp", "auto", "manual"}, strings.ToLower(now.Text(path...)))
			if !automatic {
				return true
			}
		}
	}
	return len(old.Sub("pciDevices")) > 0 && len(now.Sub("pciDevices")) > 0
}
