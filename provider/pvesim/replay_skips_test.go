package pvesim

// skip exempts steps of a recording, counted from 0, from the comparison. They are still sent.
type skip struct {
	steps []int
	// only, if set, exempts just the differences that contain it.
	only   string
	reason string
}

const (
	labVersion   = "the recorded host ran 9.2, and the simulator reports 9.1"
	labCapacity  = "the capacity is that of the recorded host's disk"
	noNextRun    = "schedules are checked, but their next run is not worked out"
	archiveSize  = "archives have a nominal size"
	noRoute      = "the route is not simulated"
	earlierTasks = "the recorded host counted tasks of earlier scenarios"
)

var skippedSteps = map[string][]skip{
	"backup-job-guests": {{[]int{16, 20}, "next-run", noNextRun}},
	"mapping-pci-usb": {
		{[]int{11}, "option 'map'", "the refusal is worded as on other endpoints"},
	},
	"realm-ldap-ad": {{[]int{13}, "option 'base_dn'", "the refusal is worded as on other endpoints"}},
	"realm-sync": {
		{[]int{13}, "LAB SHIM", "the recorded wording is that of a stand-in for Proxmox's parser"}, {[]int{14}, "next-run", noNextRun},
	},
	"agent-exec-files": {
		{[]int{10}, "", "the recorded agent never answered for a missing program; the simulator refuses it at once, as other agents do"},
	},
	"backup-job-lifecycle": {{[]int{7, 24}, "next-run", noNextRun}},
	"backup-job-validation": {
		{[]int{23}, "next-run", noNextRun}, {[]int{24}, "", noNextRun},
		{[]int{6, 7}, "LAB SHIM", "the recorded wording is that of a stand-in for Proxmox's parser"},
	},
	"backup-privileges":       {{[]int{27}, "next-run", noNextRun}},
	"backup-vm-restore":       {{[]int{6, 7, 10, 23}, ".size", archiveSize}},
	"backup-ct-restore-prune": {{[]int{3, 16}, ".size", archiveSize}},
	"fw-rules-fields":         {{[]int{25}, ".descr", "macros are described by their ports, not in Proxmox's words"}},
	"sdn-apply-side-effects":  {{[]int{8, 14}, "body.total", earlierTasks}},
	"sdn-ipam-dhcp":           {{[]int{6}, "body.total", earlierTasks}},
	"sdn-pending-apply":       {{[]int{8}, "", noRoute}, {[]int{10}, "body.total", earlierTasks}},
	"storage-content":         {{[]int{4}, "body.data.total", labCapacity}},
	"storagedef-block":        {{[]int{2}, "body.data.total", labCapacity}},
	"storagedef-dir":          {{[]int{5}, "body.data.total", labCapacity}},
	"node-certificates":       {{[]int{15}, "body.data.", labVersion}},
	"auth-bad-token":          {{[]int{0}, "body.data.", labVersion}},
	"auth-privsep-token":      {{[]int{2}, "body.data.", labVersion}},
	"auth-ticket-csrf":        {{[]int{4}, "body.data.", labVersion}},
	"vm-start-failures": {
		{[]int{11}, "body.", "the recorded host still listed the failed start as running, and counted tasks of earlier scenarios"},
	},
	"cluster-resources-stale": {
		{[]int{5, 8}, "[lxc/4200]", "the recorded statistics happened to be taken while the container was half made"},
		{[]int{15}, "[node/pve].hastate", "the recorded host's HA manager was still active from an earlier scenario"},
	},
}
