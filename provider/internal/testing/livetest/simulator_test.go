package livetest

import (
	"bufio"
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

// simulatedRun runs the suite as `make test-live` does, in a process whose whole environment is env.
type simulatedRun struct {
	*providertest.Lab
	env   map[string]string
	place settings
}

// newSimulatedRun starts a simulator with a running VM and a file that the suite must not touch.
func newSimulatedRun(t *testing.T, options pvesim.Options) *simulatedRun {
	t.Parallel()
	// This also shortens the wait for a VM that ignores its shutdown.
	options.LockTimeout = time.Second
	l := providertest.NewLab(t, options)
	place := settings{node: l.Nodes()[0], diskStorage: "local-lvm", secondStorage: "ceph", fileStorage: "local"}
	switch options.Preset {
	case pvesim.PresetRecorded:
		place.diskStorage, place.secondStorage = "data", "data2"
	case pvesim.PresetStock:
		place.secondStorage = ""
	}
	l.Do(t, http.MethodPost, "/nodes/"+place.node+"/qemu", pvesim.Params{
		"vmid": 9899, "kvm": 0, "scsi0": place.diskStorage + ":1", "start": 1,
	})
	l.StoreFile(t, place.node, "local:iso/bystander.iso", []byte("an image"))

	r := &simulatedRun{Lab: l, env: l.Env(), place: place}
	r.env["HOME"], r.env["USERPROFILE"], r.env["GORACE"] = t.TempDir(), t.TempDir(), "atexit_sleep_ms=0"
	r.set("CONFIRM", "yes", "NODE", place.node, "VMIDS", "9900-9909", "DISK_STORAGE", place.diskStorage, "SECOND_STORAGE", place.secondStorage)
	return r
}

func (r *simulatedRun) set(namesAndValues ...string) {
	for i := 0; i < len(namesAndValues); i += 2 {
		r.env[variablePrefix+namesAndValues[i]] = namesAndValues[i+1]
	}
}

// setOptionalSettings gives the suite all that it can use.
func (r *simulatedRun) setOptionalSettings() {
	image := append(providertest.Qcow2(32<<20), make([]byte, 2<<20)...)
	dir := r.T.TempDir()
	for name, content := range map[string][]byte{
		"Cloud Image.img": image, "debian.tar.gz": []byte("a template"), "tiny.iso": []byte("an image"),
	} {
		require.NoError(r.T, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	web := httptest.NewServer(http.FileServer(http.Dir(dir)))
	r.T.Cleanup(web.Close)
	r.set("IMAGE", filepath.Join(dir, "Cloud Image.img"), "TEMPLATE", filepath.Join(dir, "debian.tar.gz"),
		"URL", web.URL+"/tiny.iso", "AGENT", "yes", "NEW_BRIDGE", "vmbr99", "HA", "yes", "SDN", "yes", "OPTIONS", "yes", "DIRECTORY", "/srv")
	ssh, err := r.SSHEnv()
	require.NoError(r.T, err)
	maps.Copy(r.env, ssh)
}

func (r *simulatedRun) command(args ...string) *exec.Cmd {
	self, err := os.Executable()
	require.NoError(r.T, err)
	cmd := exec.CommandContext(r.T.Context(), self, append([]string{"-test.v"}, args...)...)
	for name, value := range r.env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd
}

func only(scenarios string) []string {
	return []string{"-live", "-test.run", "^TestLive$/(" + scenarios + ")"}
}

func (r *simulatedRun) run(scenarios string) (output string, passed bool) {
	text, err := r.command(only(scenarios)...).CombinedOutput()
	r.T.Log(string(text))
	return string(text), err == nil
}

// runUntil calls act when the suite first prints each of the cues, in turn.
func (r *simulatedRun) runUntil(scenarios string, act func(cue string, suite *os.Process), cues ...string) (output string, passed bool) {
	cmd := r.command(only(scenarios)...)
	stdout, err := cmd.StdoutPipe()
	require.NoError(r.T, err)
	require.NoError(r.T, cmd.Start())
	var text bytes.Buffer
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		fmt.Fprintln(&text, lines.Text())
		if len(cues) > 0 && strings.Contains(lines.Text(), cues[0]) {
			act(cues[0], cmd.Process)
			cues = cues[1:]
		}
	}
	err = cmd.Wait()
	r.T.Log(text.String())
	require.Empty(r.T, cues, "the suite never printed this")
	return text.String(), err == nil
}

// snapshot reads the simulator as root, without the provider's client.
func (r *simulatedRun) snapshot() snapshot {
	r.AwaitTasks()
	objects, err := takeSnapshot(func(path string, params pve.Params, out any) (string, error) {
		return "", r.Call(http.MethodGet, path, pvesim.Params(params), out)
	}, r.place)
	require.NoError(r.T, err)
	assert.False(r.T, r.HasStagedNetwork(r.place.node))
	return objects
}

// ownTarget matches a write to a guest in the range, to the new bridge, or to a file with the run's name or of a guest in the range,
// or to one of the hidden files in which the provider counts who manages a file.
var ownTarget = regexp.MustCompile(`^\w+ /nodes/\w+/(vzdump .*vmid=990\d.*|(qemu|lxc)(/990\d(/.*)? .*| .*vmid=990\d.*)|` +
	`network(/vmbr99 .*| .*iface=vmbr99.*| )|` +
	`storage/[\w-]+/.*(pulumi-live-\w{8}|-990\d-|\.pulumi-[0-9a-f]{20}).*)$`)

// ownConfig matches a write to a config object with the run's name, to HA's settings for a guest in the range,
// or to the SDN as a whole, or to the options that the suite puts back.
var ownConfig = regexp.MustCompile(`^\w+ /((access|pools|storage|cluster/\w+).*` +
	`(pulumi-live-\w{8}|\bpl\w{5}[gvz]\b|vm(:|%3A|-)990\d)|(cluster/(sdn(/lock)?|options)|nodes/\w+/(config|dns|hosts)) )`)

func (r *simulatedRun) assertOnlyOwnWrites() {
	for _, request := range r.Requests() {
		line := request.Method + " " + request.Path + " " + request.Params.Encode()
		if request.Method != http.MethodGet && request.Path != "/access/ticket" && !ownConfig.MatchString(line) {
			assert.Regexp(r.T, ownTarget, line)
			assert.Regexp(r.T, `^(990\d)?$`, request.Params.Get("newid"))
		}
	}
}

func TestSuitePassesAndLeavesNoTrace(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]pvesim.Options{
		"cluster": {}, "version 8": {Version: pvesim.V8}, "no KVM": {Preset: pvesim.PresetRecorded},
	} {
		t.Run(name, func(t *testing.T) {
			r := newSimulatedRun(t, options)
			r.setOptionalSettings()
			if options.Preset == pvesim.PresetRecorded {
				r.set("KVM", "no", "TEMPLATE", "local:vztmpl/tiny.tar.gz")
			}
			before := r.snapshot()
			output, passed := r.run("")
			require.True(t, passed)
			assert.Contains(t, output, fmt.Sprintf("%d passed, 0 failed, 1 skipped", len(scenarios)-1))
			assert.Contains(t, output, "_FIREWALL is off")
			assert.NotContains(t, output, ": not ")
			assert.Empty(t, before.differences(r.snapshot()))
			r.assertOnlyOwnWrites()
		})
	}
}

// The firewall's trial takes 15 seconds, so it runs once and beside the rest.
func TestHostFirewallPassesAndLeavesNoTrace(t *testing.T) {
	r := newSimulatedRun(t, pvesim.Options{})
	r.set("FIREWALL", "yes")
	before := r.snapshot()
	output, passed := r.run("firewall-host")
	require.True(t, passed)
	assert.Contains(t, output, "1 passed")
	assert.Empty(t, before.differences(r.snapshot()))
}

func TestSomeoneElsesFirewallAndStagedSDNAreLeftAlone(t *testing.T) {
	r := newSimulatedRun(t, pvesim.Options{})
	r.set("FIREWALL", "yes", "SDN", "yes")
	r.Do(t, http.MethodPost, "/cluster/firewall/rules", pvesim.Params{"type": "in", "action": "DROP"})
	r.Do(t, http.MethodPost, "/cluster/sdn/zones", pvesim.Params{"type": "simple", "zone": "theirs"})
	output, _ := r.run("firewall-host|sdn")
	assert.Contains(t, output, "/cluster/firewall has options or rules")
	assert.Contains(t, output, "staged changes live: [theirs]")
	assert.Empty(t, r.Writes())
}

func TestWhatTheSettingsDoNotAllowIsSkippedWithAReason(t *testing.T) {
	r := newSimulatedRun(t, pvesim.Options{Preset: pvesim.PresetStock})
	r.set("RUN_VMS", "no", "RUN_CONTAINERS", "no")
	output, passed := r.run("")
	require.True(t, passed)
	for _, reason := range []string{
		"snippets need SSH", "_URL to", "_SECOND_STORAGE to", "_RUN_VMS is off", "_IMAGE to",
		"_TEMPLATE to", "_RUN_CONTAINERS is off", "_NEW_BRIDGE to", "_HA is off", "_FIREWALL is off", "_SDN is off", "_DIRECTORY to",
		"_OPTIONS is off",
	} {
		assert.Contains(t, output, reason)
	}
	for _, write := range r.Writes() {
		assert.NotRegexp(t, "/status/start|/network|/sdn|/cluster/firewall/(options|rules)", write)
	}
}

func TestLoginThatCanOnlyReadTestsNothingAndFails(t *testing.T) {
	r := newSimulatedRun(t, pvesim.Options{})
	r.setOptionalSettings()
	r.env["PROXMOX_VE_API_TOKEN"] = r.NewToken(t, pvesim.Grants{"/storage": {"Datastore.Audit"}})
	output, passed := r.run("")
	assert.False(t, passed)
	assert.Contains(t, output, "the login lacks Datastore.AllocateSpace on /storage/local-lvm")
	assert.Contains(t, output, fmt.Sprintf("0 passed, 0 failed, %d skipped", len(scenarios)))
	assert.Empty(t, r.Writes())
}

func TestSomeoneElsesStagedNetworkChangesStayStaged(t *testing.T) {
	r := newSimulatedRun(t, pvesim.Options{})
	r.set("NEW_BRIDGE", "vmbr99")
	r.Do(t, http.MethodPost, "/nodes/pve1/network", pvesim.Params{"iface": "vmbr7", "type": "bridge"})
	output, _ := r.run("bridge")
	assert.Contains(t, output, "has staged network changes")
	assert.Empty(t, r.Writes())
}

func TestEnvironmentAloneNeverReachesTheCluster(t *testing.T) {
	r := newSimulatedRun(t, pvesim.Options{})
	r.env["GOFLAGS"] = "-live"
	output, err := r.command("-test.run", "^TestLive$").CombinedOutput()
	require.NoError(t, err)
	assert.Contains(t, string(output), "--- SKIP: TestLive")
	assert.Empty(t, r.Requests())
}

func TestBadSettingsAreRefusedBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	for want, setting := range map[string][]string{
		"CONFIRM must be yes":             {"CONFIRM", ""},
		"VMIDS must be a range":           {"VMIDS", "9900-9901"},
		"KMV is not a setting":            {"KMV", "no"},
		"IMAGE must be a file":            {"IMAGE", "absent.qcow2"},
		`no online node "pve9"`:           {"NODE", "pve9"},
		`no storage "tank"`:               {"DISK_STORAGE", "tank"},
		"already has vmbr0":               {"NEW_BRIDGE", "vmbr0"},
		"in use by guest 9899":            {"VMIDS", "9800-9909"},
		"by permission /vms/666":          {"VMIDS", "600-699"},
		"by backup job nightly":           {"VMIDS", "500-599"},
		"by volume local-lvm:vm-777-disk": {"VMIDS", "700-799"},
	} {
		t.Run(want, func(t *testing.T) {
			r := newSimulatedRun(t, pvesim.Options{})
			r.Do(t, http.MethodPost, "/nodes/pve1/storage/local-lvm/content", pvesim.Params{"vmid": 777, "filename": "vm-777-disk-0", "size": "4M"})
			r.Do(t, http.MethodPut, "/access/acl", pvesim.Params{"path": "/vms/666", "roles": "PVEAuditor", "users": "pulumi@pve"})
			r.Do(t, http.MethodPost, "/cluster/backup", pvesim.Params{"id": "nightly", "vmid": "100,555", "schedule": "02:00", "storage": "local"})
			r.set(setting...)
			output, passed := r.run("")
			assert.False(t, passed)
			assert.Contains(t, output, want)
			assert.Empty(t, r.Writes())
		})
	}
}

func TestGuestThatTheLoginCannotSeeStillBlocksItsID(t *testing.T) {
	r := newSimulatedRun(t, pvesim.Options{})
	r.env["PROXMOX_VE_API_TOKEN"] = r.NewToken(t, pvesim.Grants{"/storage": {"Datastore.Audit"}})
	r.set("VMIDS", "9899-9909")
	output, _ := r.run("")
	assert.Contains(t, output, "in use by guest 9899")
}

func TestFailedScenarioIsCleanedUp(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		scenario string
		fault    pvesim.Fault
	}{
		"start fails":        {"vm-power", pvesim.Fault{Kind: pvesim.TaskFails, Path: "*/status/start"}},
		"one clone fails":    {"^clone", pvesim.Fault{Kind: pvesim.TaskFails, Path: "*/resize"}},
		"guest is not freed": {"vm-move", pvesim.Fault{Kind: pvesim.Respond, Method: "DELETE", Path: "*/qemu/*"}},
		"file is not freed":  {"^container$", pvesim.Fault{Kind: pvesim.Respond, Method: "DELETE", Path: "*/content/*"}},
		"import fails":       {"import-vm", pvesim.Fault{Kind: pvesim.Respond, Status: 400, Method: "GET", Path: "*/qemu/9900/config"}},
		"role stays":         {"access", pvesim.Fault{Kind: pvesim.Respond, Status: 400, Method: "DELETE", Path: "/access/roles/*", Count: 2}},
		"group stays":        {"firewall-guest", pvesim.Fault{Kind: pvesim.Respond, Status: 400, Method: "DELETE", Path: "*/groups/*"}},
		"set stays":          {"^firewall$", pvesim.Fault{Kind: pvesim.Respond, Status: 400, Method: "DELETE", Path: "*/ipset/*", Count: 2}},
		"subnet stays":       {"sdn", pvesim.Fault{Kind: pvesim.Respond, Status: 400, Method: "DELETE", Path: "*/subnets/*", Count: 2}},
		"backup stays":       {"restore-vm", pvesim.Fault{Kind: pvesim.Respond, Status: 400, Method: "GET", Path: "*/vzdump/extractconfig"}},
		"bridge stays":       {"bridge", pvesim.Fault{Kind: pvesim.Respond, Method: "DELETE", Path: "*/network/vmbr99", Count: 2}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newSimulatedRun(t, pvesim.Options{})
			r.setOptionalSettings()
			before, fault := r.snapshot(), r.Inject(c.fault)
			output, passed := r.run(c.scenario)
			assert.False(t, passed)
			assert.Positive(t, fault.Hits())
			assert.Contains(t, output, "the cluster is as it was before")
			assert.Empty(t, before.differences(r.snapshot()))
		})
	}
}

// hold makes the suite wait at a request, by refusing it in a way that is retried, until the fault is removed.
func (r *simulatedRun) hold(method, path string) *pvesim.Injection {
	return r.Inject(pvesim.Fault{Kind: pvesim.LockTimeout, Method: method, Path: path, Count: pvesim.Always})
}

func awaitHit(t *testing.T, fault *pvesim.Injection) {
	require.Eventually(t, func() bool { return fault.Hits() > 0 }, 5*time.Minute, 5*time.Millisecond)
}

func TestCtrlCInTheMiddleOfCloningCleansUp(t *testing.T) {
	r := newSimulatedRun(t, pvesim.Options{})
	before, held := r.snapshot(), r.hold("PUT", "*/resize")
	output, passed := r.runUntil("^clone|import-vm", func(cue string, suite *os.Process) {
		if cue == "cleaning up" {
			held.Remove()
			return
		}
		awaitHit(t, held)
		require.NoError(t, suite.Signal(os.Interrupt))
	}, "several times at once", "cleaning up")
	assert.False(t, passed)
	assert.NotContains(t, output, "import-vm")
	assert.NotContains(t, output, "left behind")
	assert.Empty(t, before.differences(r.snapshot()))
}

func TestSecondCtrlCQuitsAndSaysWhatToLookFor(t *testing.T) {
	r := newSimulatedRun(t, pvesim.Options{})
	held := r.hold("POST", "*/qemu")
	output, passed := r.runUntil("^vm$", func(_ string, suite *os.Process) {
		awaitHit(t, held)
		require.NoError(t, suite.Signal(os.Interrupt))
	}, "create VirtualMachine", "cleaning up")
	assert.False(t, passed)
	assert.Regexp(t, `not cleaned up: .* marked pulumi-live-\w{8}`, output)
}

func TestChangesByOthersAreReportedAndLeftAlone(t *testing.T) {
	r := newSimulatedRun(t, pvesim.Options{})
	held := r.hold("POST", "*/qemu")
	output, passed := r.runUntil("vm-move", func(string, *os.Process) {
		r.Do(t, http.MethodPost, "/nodes/pve1/qemu", pvesim.Params{"vmid": 9900, "name": "stranger", "scsi0": "local-lvm:1"})
		r.Do(t, http.MethodPut, "/nodes/pve1/qemu/9899/config", pvesim.Params{"onboot": 1})
		r.Do(t, http.MethodDelete, "/nodes/pve1/storage/local/content/local:iso/bystander.iso", nil)
		held.Remove()
	}, "create VirtualMachine")
	assert.False(t, passed)
	for _, difference := range []string{"guest 9900 is new", "guest 9899 changed", "volume local:iso/bystander.iso is gone"} {
		assert.Contains(t, output, difference)
	}
	assert.Equal(t, "stranger", r.Get(t, "/nodes/pve1/qemu/9900/config", nil)["name"])
}
