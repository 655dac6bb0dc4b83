package recovery_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

type (
	props  = providertest.Props
	params = pvesim.Params
)

var with = providertest.With

const osTemplate = "local:vztmpl/debian-13-standard_13.1-2_amd64.tar.zst"

// subject is a VM or container with a system volume and a data volume. Its cluster has the shared storage nas and the server pbs.
type subject struct {
	providertest.Guest
	t        *testing.T
	kind     string
	program  props
	sys, dat string // the volumes' slots
}

func disk(storage, size string) props { return props{"storage": storage, "size": size} }

func onKind(t *testing.T, kind string, test func(*subject)) {
	providertest.OnFakeClock(t, pvesim.Options{}, func(l *providertest.Lab) {
		l.StoreFixture(osTemplate, make([]byte, 4096))
		l.AddStorage(l.T, pvesim.Storage{ID: "nas", Type: pvesim.StorageNFS, Content: []string{"backup"}})
		l.AddStorage(l.T, pvesim.Storage{ID: "pbs", Type: pvesim.StoragePBS})
		s := &subject{Guest: providertest.Guest{Resource: l.Resource(kind, "db"), Lab: l}, t: l.T, kind: kind, sys: "scsi0", dat: "scsi1"}
		s.program = props{"node": "pve1", "vmId": 300, "networks": props{"net0": props{"bridge": "vmbr0"}}}
		if s.IsContainer() {
			s.sys, s.dat = "rootfs", "mp0"
			s.program["osTemplate"], s.program["rootfs"] = osTemplate, disk("local-lvm", "4G")
		}
		s.program = s.withData(with(disk("local-lvm", "2G"), props{"backup": true}))
		test(s)
	})
}

func onBothKinds(t *testing.T, test func(*subject)) {
	t.Parallel()
	for _, kind := range []string{"VirtualMachine", "Container"} {
		t.Run(kind, func(t *testing.T) { onKind(t, kind, test) })
	}
}

// withData is the program with another data volume.
func (s *subject) withData(volume props) props {
	if s.IsContainer() {
		return with(s.program, props{"mounts": props{"mp0": with(volume, props{"path": "/data"})}})
	}
	return with(s.program, props{"disks": props{"scsi0": disk("local-lvm", "4G"), "scsi1": volume}})
}

func (s *subject) another(name string) providertest.Guest {
	return providertest.Guest{Resource: s.Lab.Resource(s.kind, name), Lab: s.Lab}
}

// restoring is a program with the backup in place of its origin.
func restoring(program props, archive string) props {
	return with(program, props{"osTemplate": nil, "restore": props{"volumeId": archive}})
}

// backups returns what getBackups says of the guest's id.
func (s *subject) backups() (all []props) {
	result, err := s.Lab.Stack.Invoke("getBackups", props{"vmId": 300})
	require.NoError(s.t, err)
	for _, backup := range result.Get("backups").([]any) {
		all = append(all, backup.(props))
	}
	return all
}

func (s *subject) newestBackup() string {
	backups := s.backups()
	require.NotEmpty(s.t, backups)
	return backups[0]["volumeId"].(string)
}

func (s *subject) snapshots() (names []string) {
	for _, row := range s.Lab.List(s.t, s.Path("/snapshot"), nil) {
		if row["name"] != "current" {
			names = append(names, row["name"])
		}
	}
	return names
}

func (s *subject) byHand(method, path string, values params) {
	s.Lab.Do(s.t, method, s.Path(path), values)
}

func (s *subject) takeByHand(name string) {
	s.byHand(http.MethodPost, "/snapshot", params{"snapname": name})
}

// interrupt presses Ctrl-C a minute into a verb, which must then fail promptly. It returns the error.
func (s *subject) interrupt(verb func() (*providertest.Result, error)) (*providertest.Result, error) {
	ctx, cancel := context.WithCancel(context.Background())
	s.Lab.Stack.Context = ctx
	time.AfterFunc(time.Minute, cancel)
	began := time.Now()
	result, err := verb()
	require.Error(s.t, err)
	require.Less(s.t, time.Since(began), time.Minute+5*time.Second)
	s.Lab.Stack.Context = context.Background()
	s.Lab.ClearRequests()
	return result, err
}

// slowDown makes the guest's tasks of one kind, such as "restore", take two minutes.
func (s *subject) slowDown(verb string) {
	s.Lab.SetTaskDuration("qm"+verb, 2*time.Minute)
	s.Lab.SetTaskDuration("vz"+verb, 2*time.Minute)
}
