package vm

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// Interfaces asks the guest agent.
func (*driver) Interfaces(ctx context.Context, g *guest.Guest) ([]guest.Interface, error) {
	var reply struct{ Result []guest.Interface }
	err := g.API.Get(ctx, g.Path("agent", "network-get-interfaces"), nil, &reply)
	return reply.Result, err
}

// previewAgent warns of a wait that the login may not make. It is not an error: the VM is still made.
func previewAgent(j *guest.Job, checks *preflight.Checker, nics []guest.NIC) {
	r := j.Request
	version, known := checks.Version()
	if !known || !r.Changed("waitFor") || r.Inputs.Has("pool") {
		return
	}
	needs := func(why, privilege string) {
		privilege = version.AgentPrivilege(privilege)
		path := strings.TrimSuffix(fmt.Sprintf("/vms/%d", j.VMID), "/0")
		if !checks.Holds(path, privilege, "VM.GuestAgent.Unrestricted") {
			checks.Warn("waiting for %s will fail, as %s lacks %s on %s\n%s",
				why, j.API.Identity(), privilege, path, pve.GrantAdvice(j.API.Identity(), path, privilege))
		}
	}
	static := slices.ContainsFunc(nics, func(nic guest.NIC) bool { return nic.IPv4 != "" })
	if r.Inputs.Get("waitFor", "agent") == true {
		needs("the guest agent", "VM.GuestAgent.Audit")
	} else if !static && (r.Inputs.Get("waitFor", "ipv4") == true || j.DialsGuest()) {
		needs("an address", "VM.GuestAgent.Audit")
	}
	if r.Inputs.Get("waitFor", "cloudInit") == true {
		needs("cloud-init", "VM.GuestAgent.Unrestricted")
	}
}

var cloudInitStatus = regexp.MustCompile(`(?m)^status: (.+)$`)

// AwaitReady waits for the agent, and for cloud-init by running its status command through the agent.
func (d *driver) AwaitReady(ctx context.Context, j *guest.Job, timeout time.Duration) error {
	if j.Request.Inputs.Get("waitFor", "agent") == true {
		if err := AwaitAgent(ctx, j.Guest, timeout); err != nil {
			return fmt.Errorf("waitFor.agent: %w", err)
		}
	}
	if j.Request.Inputs.Get("waitFor", "cloudInit") != true {
		return nil
	}
	if !d.CanReport(j.Live) {
		return errors.New("waitFor.cloudInit: only the guest agent can tell when cloud-init has finished; set agent.enabled to true")
	}
	probe := statusProbe{Guest: j.Guest}
	return pve.Await(ctx, pve.Wait{
		What: "cloud-init to finish in " + j.String(), Timeout: timeout, Poll: probe.poll,
		Advice: "Check that qemu-guest-agent runs in the guest and read /var/log/cloud-init-output.log there; or raise waitFor.timeout.",
	})
}

// statusProbe runs `cloud-init status` again and again. Its --wait would not survive a reboot of the guest.
type statusProbe struct {
	*guest.Guest
	pid int
}

func (p *statusProbe) poll(ctx context.Context) (done bool, seen string, err error) {
	output, exitCode, finished, err := p.run(ctx)
	if guest.IsAgentUnavailable(err) || pve.Mentions(err, "PID", "pid") {
		p.pid = 0
		return false, "the guest agent does not answer", nil
	}
	if err != nil || !finished {
		return false, "", err
	}
	status := ""
	if match := cloudInitStatus.FindStringSubmatch(output); match != nil {
		status = strings.TrimSpace(match[1])
	}
	switch {
	case status == "running", status == "not run", status == "not started", strings.Contains(output, "error - running"):
		return false, "status: " + status, nil
	case status != "done" && status != "degraded done":
		return false, "", fmt.Errorf("cloud-init did not succeed:\n%s", output)
	case exitCode != 0:
		pve.Report(ctx).Warn("cloud-init finished with warnings:\n" + output)
	}
	return true, "", nil
}

func (p *statusProbe) run(ctx context.Context) (output string, exitCode int, finished bool, err error) {
	if p.pid == 0 {
		if p.pid, err = StartProcess(ctx, p.Guest, []string{"cloud-init", "status", "--long"}, "", true); err != nil {
			return "", 0, false, err
		}
	}
	ended, err := ReadProcess(ctx, p.Guest, p.pid)
	if ended == nil {
		return "", 0, false, err
	}
	p.pid = 0
	return strings.TrimSpace(ended.Stdout + "\n" + ended.Stderr), ended.ExitCode, true, nil
}
