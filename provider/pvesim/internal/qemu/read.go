package qemu

import (
	"maps"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/qemuconf"
)

const maskedPassword = "**********"

// reader answers with configuration values, typed as the server types them.
type reader struct{ specs params.Schema }

func readRoutes(r *api.Router, config params.Schema) {
	read, audit := reader{config}, onVM("VM.Audit")
	r.Add("GET /nodes/{node}/qemu", api.Route{Params: params.Schema{"full": flag}, Handle: list})
	r.Add("GET "+vmPath, index(`config cloudinit pending status unlink vncproxy termproxy migrate resize move rrd rrddata
		monitor agent snapshot spiceproxy sendkey firewall mtunnel remote_migrate`))
	r.Add("GET "+vmPath+"/status", index("current start stop reset shutdown suspend reboot"))
	r.Add("GET "+vmPath+"/status/current", api.Route{Allow: audit, Handle: withVM(currentStatus)})
	r.Add("GET "+vmPath+"/pending", api.Route{Allow: audit, Handle: withVM(read.pending)})
	r.Add("GET "+vmPath+"/config", api.Route{
		Params: params.Schema{"current": flag, "snapshot": snapshotName}, Allow: audit, Handle: withVM(read.config),
	})
}

func withVM(handle func(*api.Request, vm) (any, error)) api.Handler {
	return func(r *api.Request) (any, error) {
		v, err := inRequest(r).vm(r.VMID())
		if err != nil {
			return nil, err
		}
		return handle(r, v)
	}
}

func index(names string) api.Route {
	return api.Route{Handle: func(*api.Request) (any, error) {
		var entries []object
		for name := range strings.FieldsSeq(names) {
			entries = append(entries, object{"subdir": name})
		}
		return entries, nil
	}}
}

func (read reader) value(key, value string) any {
	switch key {
	case "cipassword":
		return maskedPassword
	case "cpulimit", "migrate_downtime", "description":
		return value
	}
	return read.specs[key].Typed(params.ReadBack(value))
}

func (read reader) config(r *api.Request, v vm) (any, error) {
	config := v.WithPending()
	switch name := r.Params["snapshot"]; {
	case name != "" && r.Params.Bool("current"):
		const problem = "cannot use 'snapshot' parameter with 'current'"
		return nil, core.BadParams(map[string]string{"snapshot": problem, "current": problem})
	case name != "":
		taken, err := v.Snapshot(name)
		if err != nil {
			return nil, err
		}
		config = taken.Config
	case r.Params.Bool("current"):
		config = v.Config
	}
	answer := read.values(config)
	answer["digest"] = v.Digest()
	return answer, nil
}

func (read reader) values(config params.Values) object {
	answer := object{}
	for key, value := range config {
		answer[key] = read.value(key, value)
	}
	return answer
}

func (read reader) pending(_ *api.Request, v vm) (any, error) {
	keys := maps.Clone(v.current())
	maps.Copy(keys, v.Pending)
	entries := []object{{"key": "digest", "value": v.Digest()}}
	for _, key := range keys.Keys() {
		entry := object{"key": key}
		if value, set := v.Config[key]; set {
			entry["value"] = read.value(key, value)
		}
		if value, set := v.Pending[key]; set {
			entry["pending"] = read.value(key, value)
		}
		if forced, deleted := v.PendingDelete[key]; deleted {
			entry["delete"] = 1 + params.Flag(forced)
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func list(r *api.Request) (any, error) {
	entries := []object{}
	for _, g := range r.Cluster.SortedGuests() {
		if g.Kind == core.QEMU && g.Node == r.Node.Name && r.Can(acl.GuestPath(g.VMID), "VM.Audit") {
			entries = append(entries, summary(r.Cluster, asVM(g), r.Params.Bool("full")))
		}
	}
	return entries, nil
}

func currentStatus(r *api.Request, v vm) (any, error) {
	status := summary(r.Cluster, v, true)
	status["ha"] = r.Cluster.HAStatus(v.Guest)
	if v.current().AgentEnabled() {
		status["agent"] = 1
	}
	if v.Config.Has("vga") {
		display := params.Split(v.Config["vga"], "type")
		status["clipboard"] = nil
		if display.Has("clipboard") {
			status["clipboard"] = display["clipboard"]
		}
		if strings.HasPrefix(display["type"], "qxl") || strings.HasPrefix(display["type"], "virtio") {
			status["spice"] = 1
		}
	}
	return status, nil
}

func summary(c *core.Cluster, v vm, full bool) object {
	stats, config := c.CurrentStats(v.Guest), v.current()
	status := object{
		"vmid": v.VMID, "name": stats.Name, "status": stats.Status, "uptime": stats.Uptime,
		"cpus": stats.CPUs, "maxmem": stats.MaxMem, "maxdisk": stats.MaxDisk,
	}
	for _, gauge := range gauges(c.Version, v.Running) {
		status[gauge] = 0
	}
	for _, key := range []string{"lock", "tags"} {
		if config.Has(key) {
			status[key] = config[key]
		}
	}
	if balloon := config.Int("balloon", 0); balloon > 0 {
		status["balloon_min"], status["shares"] = int64(balloon)<<20, config.Int("shares", 1000)
	}
	if stats.Template {
		status["template"] = 1
	}
	if len(config.Slots("serial")) > 0 {
		status["serial"] = 1
	}
	if v.Running {
		status["pid"] = v.pid
	}
	if full {
		addMonitorStatus(status, v)
	}
	return status
}

// gauges names the usage figures of a status. The simulator's VMs use nothing.
func gauges(version core.Version, running bool) []string {
	names := "cpu disk mem netin netout"
	switch {
	case !version.AtLeast(9, 0):
		names += " diskread diskwrite"
	case running:
		names += " memhost pressurecpufull pressurecpusome pressureiofull pressureiosome pressurememoryfull pressurememorysome"
	default:
		names += " memhost"
	}
	return strings.Fields(names)
}

func addMonitorStatus(status object, v vm) {
	status["qmpstatus"] = v.Status()
	if v.paused {
		status["qmpstatus"] = "paused"
	}
	taps := object{}
	for _, slot := range v.current().Slots("net") {
		taps["tap"+v.ID()+"i"+qemuconf.Index(slot)] = object{"netin": 0, "netout": 0}
	}
	if v.Running && len(taps) > 0 {
		status["nics"] = taps
	}
}
