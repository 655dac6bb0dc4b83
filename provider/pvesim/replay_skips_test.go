package pvesim

// skip exempts steps of a recording, counted from 0, from the comparison. They are still sent.
type skip struct {
	steps []int
	// only, if set, exempts just the differences that contain it.
	only   string
	reason string
}

const (
	labVersion = "the recorded host ran 9.2, and the simulator reports 9.1"
)

var skippedSteps = map[string][]skip{
	"storage-content":    {{[]int{4}, "body.data.total", "the capacity is that of the recorded host's disk"}},
	"auth-bad-token":     {{[]int{0}, "body.data.", labVersion}},
	"auth-privsep-token": {{[]int{2}, "body.data.", labVersion}},
	"auth-ticket-csrf":   {{[]int{4}, "body.data.", labVersion}},
	"vm-start-failures": {
		{[]int{11}, "body.", "the recorded host still listed the failed start as running, and counted tasks of earlier scenarios"},
	},
	"cluster-resources-stale": {
		{[]int{5, 8}, "[lxc/4200]", "the recorded statistics happened to be taken while the container was half made"},
		{[]int{15}, "[node/pve].hastate", "the recorded host's HA manager was still active from an earlier scenario"},
	},
}
