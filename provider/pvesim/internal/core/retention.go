package core

import (
	"fmt"
	"slices"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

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

// periods are the options of a retention in the order in which they apply, with what makes two times the same period.
var periods = []struct {
	option string
	of     func(time.Time) string
}{
	{"keep-last", func(t time.Time) string { return t.Format(time.DateTime) }},
	{"keep-hourly", func(t time.Time) string { return t.Format("2006-01-02 15") }},
	{"keep-daily", func(t time.Time) string { return t.Format(time.DateOnly) }},
	{"keep-weekly", func(t time.Time) string { return fmt.Sprint(t.ISOWeek()) }},
	{"keep-monthly", func(t time.Time) string { return t.Format("2006-01") }},
	{"keep-yearly", func(t time.Time) string { return t.Format("2006") }},
}

// RetentionLimit is the most backups of a guest that a retention keeps, or 0 if it keeps all.
func RetentionLimit(keep params.Values) (limit int) {
	for _, period := range periods {
		limit += keep.Int(period.option)
	}
	return limit
}

// Expired returns the backups that a retention does not keep. They must be newest first. Protected ones stay, and do not count.
func Expired(backups []*Volume, keep params.Values) []*Volume {
	if RetentionLimit(keep) == 0 {
		return nil
	}
	byGuest := map[string][]*Volume{}
	for _, v := range backups {
		if guest := fmt.Sprint(v.Backup.Kind, v.Backup.VMID); !v.Backup.Protected {
			byGuest[guest] = append(byGuest[guest], v)
		}
	}
	kept := map[*Volume]bool{}
	for _, group := range byGuest {
		markKept(group, keep, kept)
	}
	return slices.DeleteFunc(slices.Clone(backups), func(v *Volume) bool { return kept[v] || v.Backup.Protected })
}

// markKept keeps the newest backup of each period. A period that an earlier option has covered does not count again.
func markKept(group []*Volume, keep params.Values, kept map[*Volume]bool) {
	for _, period := range periods {
		covered, chosen := map[string]bool{}, map[string]bool{}
		for _, v := range group {
			covered[period.of(v.Created)] = covered[period.of(v.Created)] || kept[v]
		}
		for _, v := range group {
			name := period.of(v.Created)
			if _, decided := kept[v]; decided || covered[name] {
				continue
			}
			if !chosen[name] && len(chosen) >= keep.Int(period.option) {
				break
			}
			kept[v], chosen[name] = !chosen[name], true
		}
	}
}
