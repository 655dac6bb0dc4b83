package preflight

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

type warnings struct {
	pve.Reporter
	text strings.Builder
}

func (w *warnings) Warn(message string) { w.text.WriteString(message + "\n") }

func open(t *testing.T, sim *pvesim.Sim, config cluster.Config) *cluster.Cluster {
	c, err := cluster.Open(config, func(name string) string { return sim.Env()[name] })
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}

func holding(t *testing.T, sim *pvesim.Sim, grants pvesim.Grants) *cluster.Cluster {
	return open(t, sim, cluster.Config{APIToken: sim.NewToken(t, grants)})
}

func preview(t *testing.T, c *cluster.Cluster, checks func(*Checker)) (warned string, err error) {
	said := &warnings{Reporter: pve.Report(t.Context())}
	checker := New(pve.WithReporter(t.Context(), said), c)
	checks(checker)
	err = checker.Err()
	return said.text.String(), err
}

func requireClean(t *testing.T, c *cluster.Cluster, checks func(*Checker)) {
	t.Helper()
	warned, err := preview(t, c, checks)
	require.NoError(t, err)
	require.Empty(t, warned)
}

func guest(vmid int) func(*Checker) {
	return func(c *Checker) {
		c.Node("pve2")
		c.Storage("pve2", "local-lvm", "images")
		c.Bridge("pve2", "vmbr0")
		c.BridgeUse("vmbr0", 40)
		c.CloneSource("qemu", 0, "ubuntu-template")
		c.FreeID(vmid)
		c.Feature("disk import", 8, 4)
		c.GuestPrivilege(vmid, "", "create the VM", "VM.Allocate")
		c.AnyPrivilege("/storage/local", "attach the ISO", "Datastore.Audit", "Datastore.AllocateSpace")
	}
}

func TestValidGuestPassesInSilence(t *testing.T) {
	t.Parallel()
	for _, version := range []pvesim.Version{pvesim.V8, pvesim.V9} {
		sim := pvesim.Test(t, pvesim.Options{Version: version})
		requireClean(t, holding(t, sim, pvesim.Grants{"/": {"VM.Allocate", "VM.Audit", "Datastore.AllocateSpace", "SDN.Use"}}), guest(100))
		requireClean(t, open(t, sim, cluster.Config{Username: "root@pam", Password: pvesim.RootPassword}), guest(100))
	}
}

func TestMissingNodeOrStorageIsAnErrorThatListsTheOthers(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{Version: pvesim.V8})
	sim.Do(t, http.MethodPut, "/storage/ceph", pvesim.Params{"nodes": "pve1"})
	_, err := preview(t, open(t, sim, cluster.Config{}), func(c *Checker) {
		c.Node("pve9")
		c.Storage("pve1", "lvm", "images")
		c.Storage("pve2", "ceph", "images")
		c.Feature("OCI images", 9, 1)
		c.RootOnly("hookscript", true)
	})
	require.ErrorContains(t, err, `node "pve9" does not exist; the cluster has pve1, pve2, pve3`)
	assert.ErrorContains(t, err, `storage "lvm" does not exist; there are: ceph, local, local-lvm`)
	assert.ErrorContains(t, err, `storage "ceph" is not available on node pve2`)
	assert.ErrorContains(t, err, "9.1 or later is needed for OCI images")
	assert.ErrorContains(t, err, "only root@pam to set hookscript")
}

func TestWhatTheRunMayCreateIsAWarningUntilItIsAnnounced(t *testing.T) {
	t.Parallel()
	c := open(t, pvesim.Test(t, pvesim.Options{}), cluster.Config{})
	checks := func(c *Checker) {
		c.Bridge("pve1", "vmbr5")
		c.Storage("pve1", "local", "rootdir")
		c.Pool("dev")
		c.CloneSource("qemu", 0, "golden")
	}
	warned, err := preview(t, c, checks)
	require.NoError(t, err)
	for _, want := range []string{"which has: vmbr0", "does not hold rootdir", `pool "dev"`, "ubuntu-template (9000)"} {
		assert.Contains(t, warned, want)
	}

	Expect(c, Bridge, "pve1/")
	Expect(c, Content, "local/rootdir")
	Expect(c, Pool, "dev")
	Expect(c, Template, "golden")
	requireClean(t, c, checks)
	warned, _ = preview(t, c, func(c *Checker) { c.Bridge("pve2", "vmbr5") })
	assert.Contains(t, warned, "vmbr5")
}

func TestTakenIDHiddenStorageAndOfflineNodeOnlyWarn(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	sim.SetNodeDown("pve3", true)
	warned, err := preview(t, holding(t, sim, pvesim.Grants{"/vms": {"VM.Audit"}}), func(c *Checker) {
		c.FreeID(9000)
		c.Storage("pve1", "ceph", "images")
		c.Bridge("pve3", "vmbr0")
		c.Pool("hidden")
	})
	require.NoError(t, err)
	assert.Regexp(t, `^VMID 9000 is taken by ubuntu-template.*\n.*may not see it.*\nnode pve3 is offline\n$`, warned)
}

func TestMissingPrivilegesAreAnErrorWithPathAndPveumLine(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	// The entry on /storage/ceph replaces what / would pass down.
	c := holding(t, sim, pvesim.Grants{"/": {"VM.Audit", "Datastore.AllocateSpace"}, "/storage/ceph": {"Datastore.Audit"}})
	checks := func(c *Checker) {
		c.GuestPrivilege(120, "", "create the VM", "VM.Allocate")
		c.GuestPrivilege(120, "", "start it", "VM.PowerMgmt")
		c.Privilege("/storage/ceph", "Datastore.AllocateSpace", "allocate scsi0")
		c.Privilege("/storage/local", "Datastore.AllocateSpace", "allocate scsi1")
	}
	_, err := preview(t, c, checks)
	require.ErrorContains(t, err, "lacks VM.Allocate (to create the VM), VM.PowerMgmt (to start it) on /vms/120")
	assert.ErrorContains(t, err, "--privs VM.Allocate,VM.PowerMgmt")
	assert.ErrorContains(t, err, "pveum acl modify /storage/ceph")
	assert.NotContains(t, err.Error(), "scsi1")

	Expect(c, "/access/roles", "")
	_, err = preview(t, c, checks)
	require.Error(t, err, "a role that is previewed first changes no verdict")
}

func TestLoginThatMayGrantItselfPrivilegesIsOnlyWarned(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	for _, privilege := range []string{"Permissions.Modify", "Sys.Modify", "User.Modify"} {
		c := holding(t, sim, pvesim.Grants{"/": {privilege}})
		warned, err := preview(t, c, func(c *Checker) { c.GuestPrivilege(0, "", "create the VM", "VM.Allocate") })
		require.NoError(t, err)
		assert.Contains(t, warned, "lacks VM.Allocate")
	}
}

func TestSeparatedTokenWithoutACLIsCalledThat(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	var token struct{ Value string }
	require.NoError(t, sim.Call(http.MethodPost, "/access/users/pulumi@pve/token/bare", nil, &token))
	_, err := preview(t, open(t, sim, cluster.Config{APIToken: "pulumi@pve!bare=" + token.Value}), guest(100))
	require.ErrorContains(t, err, "privilege-separated token")
	assert.ErrorContains(t, err, "pveum user token modify pulumi@pve bare --privsep 0")
}

func TestPoolGrantsCoverTheirGuestsAndUnknownsNeverFail(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	sim.Do(t, http.MethodPost, "/pools", pvesim.Params{"poolid": "dev"})
	sim.Do(t, http.MethodPut, "/pools", pvesim.Params{"poolid": "dev", "vms": "9000", "storage": "ceph"})
	c := holding(t, sim, pvesim.Grants{"/pool/dev": {"VM.Allocate", "VM.Clone", "Datastore.AllocateSpace"}})
	requireClean(t, c, func(c *Checker) {
		c.GuestPrivilege(0, "dev", "create the VM", "VM.Allocate")
		c.GuestPrivilege(9000, "", "clone it", "VM.Clone")
		c.Privilege("/storage/ceph", "Datastore.AllocateSpace", "allocate scsi0")
		c.Privilege("/storage/", "Datastore.Allocate", "use a storage that is not known yet")
		c.Node("")
		c.Storage("", "", "images")
	})

	warned, err := preview(t, c, func(c *Checker) { c.GuestPrivilege(0, "", "create the VM", "VM.Allocate") })
	require.NoError(t, err)
	assert.Contains(t, warned, "only on /pool/dev")

	_, err = preview(t, c, func(c *Checker) { c.GuestPrivilege(120, "prod", "create the VM", "VM.Allocate") })
	assert.ErrorContains(t, err, "on /pool/prod")
}

func TestEntryThatDoesNotPropagateHidesNothingInherited(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	sim.Do(t, http.MethodPut, "/access/acl", pvesim.Params{"path": "/vms", "roles": "PVEAuditor", "users": "pulumi@pve", "propagate": 0})
	requireClean(t, open(t, sim, cluster.Config{}), guest(100))
}

func TestRequestsDoNotGrowWithTheNumberOfGuests(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	requests := func(guests int) int {
		c := holding(t, sim, pvesim.Grants{"/": {"VM.Audit", "SDN.Use"}})
		sim.ClearRequests()
		var group errgroup.Group
		for i := range guests {
			group.Go(func() error {
				_, err := preview(t, c, guest(100+i))
				return err
			})
		}
		require.ErrorContains(t, group.Wait(), "VM.Allocate")
		return len(sim.Requests())
	}
	assert.Equal(t, requests(1), requests(200))
}

func TestUnreachableClusterFailsThePreviewUnlessChecksAreOff(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	sim.SetNodeDown("pve1", true)
	_, err := preview(t, open(t, sim, cluster.Config{}), guest(100))
	require.ErrorContains(t, err, "set previewChecks to false")
	assert.Equal(t, 1, strings.Count(err.Error(), "cannot reach"))

	sim.SetNodeDown("pve1", false)
	sim.ClearRequests()
	requireClean(t, open(t, sim, cluster.Config{PreviewChecks: new(false)}), guest(9000))
	assert.Empty(t, sim.Requests())
}
