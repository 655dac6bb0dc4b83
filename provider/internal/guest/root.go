package guest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/nodessh"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

const lockTimeout = 10 * time.Minute

// rootKeys lists the planned keys that only root@pam's password login may write.
func (j *Job) rootKeys(plan *planner.Plan, live Config) []string {
	after := j.configAfter(plan, live)
	return slices.DeleteFunc(plan.Keys(), func(key string) bool {
		return !j.driver.RootOnly(Write{Key: key, Old: live[key], New: plan.Writes[key]}, after)
	})
}

func (j *Job) configAfter(plan *planner.Plan, live Config) Config {
	after := plan.Result(live)
	if j.Container && len(live) == 0 && j.Request.Inputs.Get("unprivileged") != false {
		after["unprivileged"] = "1"
	}
	return after
}

// IsRootOnly reports whether a key of a new guest's plan must wait until it can be set as root.
func (j *Job) IsRootOnly(plan *planner.Plan, key string) bool {
	return !j.API.IsRoot() && slices.Contains(j.rootKeys(plan, nil), key)
}

func (j *Job) checkRoot(plan *planner.Plan, live Config) error {
	if j.API.IsRoot() || j.Cluster.HasSSH() {
		return nil
	}
	var inputs []string
	advice := ""
	for _, key := range j.rootKeys(plan, live) {
		if family := settings.Family(key); family == "hostpci" || family == "usb" {
			advice = ". A token can use a PCI or USB device through a resource mapping: give mapping instead of host"
		}
		inputs = append(inputs, j.Table.Describe(key, j.rootOnlyValue(key, plan, live), j.Request.Inputs))
	}
	if len(inputs) == 0 {
		return nil
	}
	return fmt.Errorf("%s: Proxmox lets only root@pam's password login change this; no API token can, not even root's. "+
		"Either log in with the username root@pam and its password, or keep the token and configure ssh, "+
		"so that the provider applies it on the node%s", strings.Join(inputs, ", "), advice)
}

// rootOnlyValue is a key's planned value. Of a container's features, it keeps only those that need root.
func (j *Job) rootOnlyValue(key string, plan *planner.Plan, live Config) string {
	if key != "features" {
		return plan.Writes[key]
	}
	rootOnly, before := j.Table.Parse(key, plan.Writes[key]), j.Table.Parse(key, live[key])
	maps.DeleteFunc(rootOnly, func(option, value string) bool {
		return before[option] == value || !j.driver.RootOnly(Write{Key: key, New: option + "=" + value}, j.configAfter(plan, live))
	})
	return rootOnly.Format("")
}

// writeAsRoot makes the config call on the node itself, where it runs as root@pam.
func (j *Job) writeAsRoot(ctx context.Context, params pve.Params) error {
	argv := []string{"pvesh", "set", j.Path("config")}
	for _, key := range slices.Sorted(maps.Keys(params)) {
		argv = append(argv, fmt.Sprintf("--%s=%v", key, params[key]))
	}
	what := fmt.Sprintf("root-only settings of %s to be applied over SSH", j)
	return pve.Await(ctx, pve.Wait{What: what, Timeout: lockTimeout, Advice: "Another task holds the guest.",
		Poll: func(ctx context.Context) (bool, string, error) {
			_, err := j.Cluster.SSH.Run(ctx, j.Node, nil, argv...)
			// Report it as an API error, so that a lock, a stale digest or a moved guest is handled as usual.
			if exit, failed := errors.AsType[*nodessh.ExitError](err); failed && exit.Stderr != "" {
				err = &pve.Error{Method: "pvesh set", Path: j.Path("config"), Reason: strings.TrimSpace(exit.Stderr)}
			}
			return err == nil, "", err
		},
	})
}
