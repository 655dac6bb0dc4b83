package container

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/nodessh"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

const (
	// swapScript replaces the file $1, if its hash is still $3, with the input, if that has the hash $4.
	// To cat, a dropped connection looks like the end of the input.
	swapScript = `[ "$(sha256sum < "$1")" = "$3  -" ] || exit 75
cat > "$2" && [ "$(sha256sum < "$2")" = "$4  -" ] && mv -fT -- "$2" "$1" && exit 0
rm -f -- "$2"; exit 1`
	tryAgainStatus = 75
	lockTimeout    = 10 * time.Minute
)

// swapCommand runs under the lock that Proxmox's own writers take.
func swapCommand(lock, file, before, after string) []string {
	hash := func(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
	return []string{
		"flock", "-w", "10", "-E", fmt.Sprint(tryAgainStatus), lock,
		"sh", "-c", swapScript, "sh", file, file + ".tmp." + rand.Text(), hash(before), hash(after),
	}
}

// editConfigFile rewrites the container's config file, and starts over if anyone else has written it meanwhile.
func editConfigFile(ctx context.Context, j *guest.Job, edit func(file string) string) error {
	file, lock := fmt.Sprintf("/etc/pve/lxc/%d.conf", j.VMID), fmt.Sprintf("/run/lock/lxc/pve-config-%d.lock", j.VMID)
	return pve.Await(ctx, pve.Wait{
		What: "a turn to edit the config file of " + j.String(), Timeout: lockTimeout,
		Advice: fmt.Sprintf("If no task is working on it, run `pct unlock %d` on its node.", j.VMID),
		Poll: func(ctx context.Context) (bool, string, error) {
			if err := j.ReadConfig(ctx); err != nil || j.Live["lock"] != "" {
				return false, "lock: " + j.Live["lock"], err
			}
			before, err := j.Cluster.SSH.ReadFile(ctx, j.Node, file)
			if errors.Is(err, fs.ErrNotExist) && j.ReadConfig(ctx) != nil {
				return false, "it has left " + j.Node, nil
			}
			if err != nil {
				return false, "", err
			}
			after := edit(string(before))
			_, err = j.Cluster.SSH.Run(ctx, j.Node, strings.NewReader(after), swapCommand(lock, file, string(before), after)...)
			if exit, failed := errors.AsType[*nodessh.ExitError](err); failed && exit.Status == tryAgainStatus {
				return false, "something else is writing it", nil
			}
			return err == nil, "", err
		},
	})
}
