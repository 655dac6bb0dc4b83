package pvesim_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/pquerna/otp/totp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

type httpAnswer struct {
	// status is "200 OK" and the like, or empty if there was no answer.
	status string
	Data   json.RawMessage
}

// overHTTP sends "METHOD /path?query" with one header, such as the one from tokenHeader.
func overHTTP(ctx context.Context, sim *pvesim.Sim, node, header, request string) (answer httpAnswer) {
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(ctx, method, sim.NodeEndpoint(node)+"/api2/json"+path, nil)
	if err != nil {
		panic(err)
	}
	if name, value, given := strings.Cut(header, ": "); given {
		r.Header.Set(name, value)
	}
	client := sim.HTTPClient()
	defer client.CloseIdleConnections()
	response, err := client.Do(r)
	if err != nil {
		return answer
	}
	defer func() { _ = response.Body.Close() }()
	_ = json.NewDecoder(response.Body).Decode(&answer)
	answer.status = response.Status
	return answer
}

func tokenHeader(token string) string { return "Authorization: PVEAPIToken=" + token }

func asAdministrator(t *testing.T, sim *pvesim.Sim, request string) httpAnswer {
	return overHTTP(t.Context(), sim, "pve1", tokenHeader(sim.APIToken()), request)
}

func TestEachFaultHasItsAnswerAndItsEffect(t *testing.T) {
	t.Parallel()
	for kind, want := range map[pvesim.FaultKind]struct {
		status, task string
		created      bool
	}{
		pvesim.Refused:       {"", "", false},
		pvesim.ReplyLost:     {"", "OK", true},
		pvesim.NotDelivered:  {"595 Connection refused", "", false},
		pvesim.ProxyTimeout:  {"596 Connection timed out", "OK", true},
		pvesim.LockTimeout:   {"500 can't lock file '/var/lock/pve-manager/pve-storage-local' - got timeout", "", false},
		pvesim.NoWorker:      {"500 got no worker upid - start worker failed", "", false},
		pvesim.TaskFails:     {"200 OK", "unable to create VM 100 - simulated task failure", false},
		pvesim.TaskFailsLate: {"200 OK", "simulated task failure", true},
		pvesim.TaskWarns:     {"200 OK", "WARNINGS: 1", true},
		pvesim.TicketExpired: {"200 OK", "OK", true},
		pvesim.Respond:       {"500 Internal Server Error", "", false},
		pvesim.Hang:          {"", "", false},
		pvesim.HangAfter:     {"", "OK", true},
	} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			sim := pvesim.Test(t, pvesim.Options{})
			sim.Inject(pvesim.Fault{Kind: kind, Method: "POST", Path: "/nodes/*/qemu"})
			ctx, giveUp := context.WithCancel(t.Context())
			defer giveUp()
			answered := make(chan httpAnswer, 1)
			go func() {
				answered <- overHTTP(ctx, sim, "pve1", tokenHeader(sim.APIToken()), "POST /nodes/pve1/qemu?vmid=100")
			}()
			require.Eventually(t, func() bool { return len(sim.Requests()) == 1 }, time.Minute, time.Millisecond)
			if kind == pvesim.Hang || kind == pvesim.HangAfter {
				assert.Empty(t, answered)
				giveUp()
			}
			assert.Equal(t, want.status, (<-answered).status)

			sim.AwaitTasks()
			assert.Equal(t, want.created, sim.Call("GET", "/nodes/pve1/qemu/100/config", nil, nil) == nil)
			result := ""
			if upid := sim.Requests()[0].Task; upid != "" {
				result = sim.Get(t, "/nodes/pve1/tasks/"+upid+"/status", nil)["exitstatus"]
			}
			assert.Equal(t, want.task, result)
		})
	}
}

func TestFaultsGoByRuleAndCountAndAreLogged(t *testing.T) {
	t.Parallel()
	var log strings.Builder
	sim := pvesim.Test(t, pvesim.Options{Log: &log})
	fault := sim.Inject(pvesim.Fault{Kind: pvesim.Respond, Path: "/ver*", Skip: 1, Count: 2, Status: 502, Body: "<html>"})
	for _, path := range []string{"/version", "/nodes", "/version", "/version", "/version"} {
		sim.Get(t, "/version", nil)
		asAdministrator(t, sim, "GET "+path)
	}
	assert.Equal(t, 2, fault.Hits())
	assert.Len(t, sim.Requests(), 5)
	assert.Equal(t, "GET /version 200\nGET /nodes 200\nGET /version 502\nGET /version 502\nGET /version 200\n", log.String())
}

func TestNodeThatIsDownIsUnreachableAndHARecoversItsGuests(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	sim.Do(t, "POST", "/nodes/pve1/qemu", pvesim.Params{"vmid": 100, "scsi0": "ceph:1"})
	sim.Do(t, "POST", "/cluster/ha/resources", pvesim.Params{"sid": "vm:100"})
	sim.SetNodeDown("pve1", true)

	header := tokenHeader(sim.APIToken())
	assert.Empty(t, overHTTP(t.Context(), sim, "pve1", header, "GET /version").status)
	assert.Equal(t, "595 No route to host", overHTTP(t.Context(), sim, "pve2", header, "GET /nodes/pve1/qemu").status)
	require.Eventually(t, func() bool {
		var status struct{ Status string }
		return sim.Call("GET", "/nodes/pve2/qemu/100/status/current", nil, &status) == nil && status.Status == "running"
	}, time.Minute, time.Millisecond)

	sim.SetNodeDown("pve1", false)
	assert.Equal(t, "200 OK", asAdministrator(t, sim, "GET /nodes/pve1/qemu").status)
}

func TestLoginNeedsItsSecondFactorAndExpires(t *testing.T) {
	t.Parallel()
	const secret = "JBSWY3DPEHPK3PXP"
	sim := pvesim.Test(t, pvesim.Options{})
	sim.AddUser(t, pvesim.User{ID: "al@pve", Password: "a-password", TOTPSecret: secret})
	logIn := func(query string) (ticket string) {
		var data struct{ Ticket string }
		_ = json.Unmarshal(overHTTP(t.Context(), sim, "pve1", "", "POST /access/ticket?username=al@pve&"+query).Data, &data)
		return url.QueryEscape(data.Ticket)
	}
	use := func(ticket string) string {
		return overHTTP(t.Context(), sim, "pve2", "Cookie: PVEAuthCookie="+ticket, "GET /version").status
	}

	challenge := logIn("password=a-password")
	assert.Equal(t, "401 Authentication failed!", use(challenge))
	assert.Empty(t, logIn("password="+challenge))
	assert.Empty(t, logIn("password=totp:wrong&tfa-challenge="+challenge))
	code, err := totp.GenerateCode(secret, time.Now())
	require.NoError(t, err)
	renewed := logIn("password=" + logIn("password=totp:"+code+"&tfa-challenge="+challenge))
	assert.Equal(t, "200 OK", use(renewed))

	sim.Inject(pvesim.Fault{Kind: pvesim.TicketExpired})
	assert.Equal(t, "401 Authentication failed!", use(renewed))
}

func TestPrivilegesResolveAsOnAServer(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	for _, privilege := range []string{"VM.Audit", "VM.Clone", "VM.Console"} {
		sim.Do(t, "POST", "/access/roles", pvesim.Params{"roleid": privilege, "privs": privilege})
	}
	sim.Do(t, "POST", "/access/groups", pvesim.Params{"groupid": "ops"})
	sim.Do(t, "POST", "/access/users", pvesim.Params{"userid": "al@pve", "groups": "ops"})
	sim.Do(t, "POST", "/access/users/al@pve/token/ci", nil)
	sim.Do(t, "POST", "/pools", pvesim.Params{"poolid": "dev"})
	sim.Do(t, "PUT", "/pools", pvesim.Params{"poolid": "dev", "vms": "103,104"})
	for _, grant := range []string{
		"/vms groups ops VM.Audit", "/vms/101 groups ops VM.Clone", "/vms/102 groups ops VM.Clone", "/vms/102 users al@pve VM.Console",
		"/pool/dev users al@pve VM.Console", "/vms/104 users al@pve NoAccess", "/ tokens al@pve!ci VM.Console",
	} {
		f := strings.Fields(grant)
		sim.Do(t, "PUT", "/access/acl", pvesim.Params{"path": f[0], f[1]: f[2], "roles": f[3]})
	}
	for _, c := range []struct{ rule, id, path, want string }{
		{"roles are inherited", "al@pve", "/vms/100", `{"VM.Audit":1}`},
		{"a deeper entry replaces them", "al@pve", "/vms/101", `{"VM.Clone":1}`},
		{"a user's entry beats a group's", "al@pve", "/vms/102", `{"VM.Console":1}`},
		{"a pool's roles are added", "al@pve", "/vms/103", `{"VM.Audit":1,"VM.Console":0}`},
		{"NoAccess wins", "al@pve", "/vms/104", `{}`},
		{"a separated token needs both grants", "al@pve!ci", "/vms/100", `{}`},
		{"a separated token holds what both have", "al@pve!ci", "/vms/102", `{"VM.Console":1}`},
	} {
		assert.JSONEq(t, c.want, sim.Get(t, "/access/permissions", pvesim.Params{"userid": c.id, "path": c.path})[c.path], c.rule)
	}
}

func TestUpgradeChangesVersionAndPrivileges(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{Version: pvesim.V8})
	sim.Do(t, "POST", "/access/roles", pvesim.Params{"roleid": "Old", "privs": "VM.Audit,VM.Monitor"})
	require.Error(t, sim.Call("GET", "/cluster/ha/rules", nil, nil))
	sim.Upgrade()
	assert.Equal(t, "9.1", sim.Get(t, "/version", nil)["release"])
	assert.Equal(t, map[string]string{"VM.Audit": "1"}, sim.Get(t, "/access/roles/Old", nil))
	assert.Empty(t, sim.List(t, "/cluster/ha/rules", nil))
}

func TestBadOptionsSayWhatIsAccepted(t *testing.T) {
	t.Parallel()
	for want, options := range map[string]pvesim.Options{
		"use 8.4 or 9.1":          {Version: "7.4"},
		"default, stock or":       {Preset: "huge"},
		"give a loopback address": {Listen: "8006"},
	} {
		_, err := pvesim.Start(options)
		assert.ErrorContains(t, err, want)
	}
}

func BenchmarkRequestsWithAThousandGuests(b *testing.B) {
	sim := pvesim.Test(b, pvesim.Options{})
	for vmid := 100; vmid < 1100; vmid++ {
		sim.Do(b, "POST", "/nodes/pve1/qemu", pvesim.Params{"vmid": vmid, "scsi0": "ceph:1"})
	}
	sim.RefreshStats()
	for _, path := range []string{"/nodes/pve1/qemu/600/config", "/nodes/pve1/tasks", "/cluster/nextid", "/cluster/resources"} {
		b.Run(fmt.Sprint(strings.Split(path, "/")[1:]), func(b *testing.B) {
			for b.Loop() {
				sim.Do(b, "GET", path, nil)
			}
		})
	}
}
