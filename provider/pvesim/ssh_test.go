package pvesim_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/internal/testtool"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func inShell(t *testing.T, sim *pvesim.Sim, node, script string) string {
	t.Helper()
	out, err := sim.Shell(node, script)
	require.NoError(t, err, script)
	return out
}

func TestShellAgreesWithARealOne(t *testing.T) {
	t.Parallel()
	sh := testtool.Find(t, "/bin/dash", "dash")
	for _, script := range []string{
		`x='a  b'; printf '[%s]' $x "$x" "${y:-none}" 'it'\''s' \\ "$(echo in)"`,
		`sh -c 'for a; do echo "<$a>"; done; shift; echo $# "$0"' name '' 'b c'`,
		`false && echo no || echo yes; ! true; echo $?; (exit 3); echo $?`,
		`set -e; false || true; if false; then echo a; elif [ a != b ]; then echo b; fi; false; echo unreached`,
		`mkdir -p d/e && echo 1 > d/a && echo 2 >> d/a && cp d/a d/e && mv d/a d/.b && ls d && ls -A d && cat d/*/a`,
		`echo x > f; mkdir d; mv -fT f d 2>/dev/null; echo $?; rm d; echo $?; rm -r d; rm -f d; ls`,
		"cat > f <<END\na $((1+2))\nb\nEND\ngrep -v '^b' < f | tee g; sha256sum g; sha256sum < g",
		`echo x > missing/f; echo rest; cat missing; [ -e missing ] || exit 44`,
		`: > f; [ -x f ]; echo $?; chmod 0755 -- f; [ -x f ]; echo $?; [ -s f ]; echo $?; exec echo last; echo unreached`,
		`v=$(false) || echo failed; no-such-program`,
	} {
		script = "(" + script + "\n); echo status $?"
		reference := exec.Command(sh, "-c", script)
		reference.Dir, reference.Env = t.TempDir(), testtool.Env()
		want, err := reference.Output()
		require.NoError(t, err)
		assert.Equal(t, string(want), inShell(t, pvesim.Test(t, pvesim.Options{}), "pve1", script), script)
	}
}

func TestShellSeesNothingOfTheHost(t *testing.T) {
	t.Parallel()
	sim, dir := pvesim.Test(t, pvesim.Options{}), t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "real"), []byte("#!/bin/sh\n"), 0o700))
	for _, script := range []string{"cat " + dir + "/real", dir + "/real", "ls " + dir, `x='sh -c "$x"'; sh -c "$x"`} {
		_, err := sim.Shell("pve1", script)
		assert.Error(t, err, script)
	}
	inShell(t, sim, "pve1", "mkdir -p "+dir+" && echo x > "+dir+"/simulated")
	assert.NoFileExists(t, filepath.Join(dir, "simulated"))
}

func TestGuestConfigFileIsTheGuest(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	const file, path = "/etc/pve/qemu-server/200.conf", "/nodes/pve1/qemu/200/config"
	sim.Do(t, "POST", "/nodes/pve1/qemu", pvesim.Params{"vmid": 200, "cores": 1, "description": "a: 100%\n\nü"})
	sim.Do(t, "POST", "/nodes/pve1/qemu/200/status/start", nil)
	sim.Do(t, "PUT", path, pvesim.Params{"cores": 2})
	before := sim.Get(t, path, nil)
	assert.Contains(t, inShell(t, sim, "pve1", "cat "+file), "\n[PENDING]\ncores: 2\n")

	inShell(t, sim, "pve1", "cp "+file+" /tmp/copy && mv /tmp/copy "+file)
	assert.Equal(t, before, sim.Get(t, path, nil))
	inShell(t, sim, "pve1", "{ echo 'onboot: 1'; cat "+file+"; } > /tmp/copy && mv /tmp/copy "+file)
	assert.Equal(t, "1", sim.Get(t, path, nil)["onboot"])

	_, err := sim.Shell("pve2", "cat "+file)
	assert.ErrorContains(t, err, "No such file")
	_, err = sim.Shell("pve1", "chmod 644 "+file)
	assert.ErrorContains(t, err, "Operation not permitted")
}

func TestProxmoxToolsActAsRoot(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	const path = "/nodes/pve1/qemu/200/config"
	inShell(t, sim, "pve1", "pvesh create /nodes/pve1/qemu --vmid 200 && qm set 200 --affinity 0-1 -onboot 1")
	inShell(t, sim, "pve2", "pvesh set "+path+" '--args=-cpu a=b' --delete=onboot")
	config := sim.Get(t, path, nil)
	assert.Equal(t, []string{"0-1", "-cpu a=b", ""}, []string{config["affinity"], config["args"], config["onboot"]})

	for script, want := range map[string]string{
		"qm set 200 --cores=many":        "400 Parameter verification failed.\ncores:",
		"pvesh set " + path + " --args=": "requires an argument",
		"pvesh get /nothing":             "No 'get' handler",
		"qm start 200; qm start 200":     "already running",
	} {
		_, err := sim.Shell("pve1", script)
		assert.ErrorContains(t, err, want)
	}
	assert.Contains(t, inShell(t, sim, "pve1", "pvesh create /nodes/pve1/qemu/200/status/start"), "UPID:", "pvesh hides a failed task")
}

func TestOpenSSHClientsReachTheNodes(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	env, err := sim.SSHEnv()
	require.NoError(t, err)
	config := env["PROXMOX_VE_SSH_CONFIG_FILE"]
	run := func(program, input string, args ...string) (string, error) {
		cmd := exec.Command(testtool.Find(t, program, "openssh-client"), append([]string{"-F", config}, args...)...)
		cmd.Stdin = strings.NewReader(input)
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	local := filepath.Join(t.TempDir(), "a")
	require.NoError(t, os.WriteFile(local, []byte("#cloud-config\n"), 0o600))
	out, err := run("/usr/bin/sftp", "cd /var/lib/vz/snippets\nput "+local+"\nrename a b\nls\nget b "+local+".back\n", "-b", "-", "pve2")
	require.NoError(t, err, out)
	back, _ := os.ReadFile(local + ".back")
	assert.Equal(t, "#cloud-config\n", string(back))
	listing := sim.List(t, "/nodes/pve2/storage/local/content", pvesim.Params{"content": "snippets"})
	require.Len(t, listing, 1)
	assert.Equal(t, "local:snippets/b", listing[0]["volid"])

	out, err = run("/usr/bin/ssh", "", "ops@pve2", "rm /var/lib/vz/snippets/b; sudo -n rm /var/lib/vz/snippets/b")
	require.NoError(t, err, out)
	assert.Contains(t, out, "Permission denied")
	assert.Empty(t, sim.List(t, "/nodes/pve2/storage/local/content", pvesim.Params{"content": "snippets"}))
	_, err = run("/usr/bin/ssh", "", "stranger@pve2", "true")
	assert.Error(t, err)

	require.NoError(t, sim.Close())
	assert.NoDirExists(t, filepath.Dir(config))
}

func TestRawContainerLinesShowInTheAPIAndSurviveUpdates(t *testing.T) {
	t.Parallel()
	sim := pvesim.Test(t, pvesim.Options{})
	const path = "/nodes/pve1/lxc/200/config"
	inShell(t, sim, "pve1", `echo archive > /var/lib/vz/template/cache/debian-13.tar.zst`)
	sim.Do(t, "POST", "/nodes/pve1/lxc", pvesim.Params{
		"vmid": 200, "ostemplate": "local:vztmpl/debian-13.tar.zst", "rootfs": "local-lvm:1", "description": "a: b",
	})
	before := sim.Get(t, path, nil)
	inShell(t, sim, "pve1", `echo 'lxc.idmap = u 0 100000 65536' >> /etc/pve/lxc/200.conf`)
	assert.NotEqual(t, before["digest"], sim.Get(t, path, nil)["digest"])

	inShell(t, sim, "pve1", "pct set 200 --features keyctl=1")
	after := sim.Get(t, path, nil)
	assert.JSONEq(t, `[["lxc.idmap", "u 0 100000 65536"]]`, after["lxc"])
	assert.Equal(t, "keyctl=1", after["features"])
	assert.Equal(t, before["description"], after["description"])
}
