package core

import "github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"

// Retention is the prune-backups option of a storage, a job or a single backup.
var Retention = params.Props(params.Schema{
	"keep-all": params.Bool(), "keep-last": params.Int().Min(0), "keep-hourly": params.Int().Min(0), "keep-daily": params.Int().Min(0),
	"keep-weekly": params.Int().Min(0), "keep-monthly": params.Int().Min(0), "keep-yearly": params.Int().Min(0),
}).Check(checkRetention)

func checkRetention(text string) error {
	keep := params.Split(text, "")
	if keep.Bool("keep-all") && len(keep) > 1 {
		return Errorf("keep-all cannot be set together with other options.")
	}
	return nil
}
