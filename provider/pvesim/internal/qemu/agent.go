package qemu

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/nodeshell"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

const firstGuestPID = 1000

func agentRoutes(r *api.Router) {
	add := func(method, command, privilege string, specs params.Schema, handle func(actor, vm, params.Values) (any, error)) {
		allow := api.NeedsAny("/vms/{vmid}", slices.Compact([]string{"VM.GuestAgent." + privilege, "VM.GuestAgent.Unrestricted"})...)
		if !r.Version.AtLeast(9, 0) {
			allow = onVM("VM.Monitor")
		}
		r.Add(method+" "+vmPath+"/agent/"+command, api.Route{
			Params: specs, Allow: allow,
			Handle: withVM(func(r *api.Request, v vm) (any, error) {
				if err := inRequest(r).checkAgent(v); err != nil {
					return nil, err
				}
				return handle(inRequest(r), v, r.Params)
			}),
		})
	}
	query := func(method, command string, result func(actor, vm) any) {
		add(method, command, "Audit", nil, func(a actor, v vm, _ params.Values) (any, error) {
			return object{"result": result(a, v)}, nil
		})
	}
	query("POST", "ping", func(actor, vm) any { return object{} })
	query("GET", "network-get-interfaces", actor.networkReply)
	query("GET", "get-host-name", func(_ actor, v vm) any { return object{"host-name": v.system.hostname} })
	add("POST", "exec", "Unrestricted", params.Schema{"command": params.Array().Required(), "input-data": text.MaxLen(65536)}, actor.exec)
	add("GET", "exec-status", "Unrestricted", params.Schema{"pid": integer.Required()}, execStatus)
	read := params.Schema{"file": text.Required()}
	if r.Version.AtLeast(9, 0) {
		read = read.With(params.Schema{"count": integer.Range(1, 16<<20), "decode": flag, "offset": natural})
	}
	write := params.Schema{"file": text.Required(), "content": text.MaxLen(61440).Required(), "encode": flag}
	add("POST", "file-write", "FileWrite", write, actor.writeGuestFile)
	add("GET", "file-read", "FileRead", read, actor.readGuestFile)
}

const agentPingTimeout = 3 * time.Second

func (a actor) checkAgent(v vm) error {
	switch {
	case !v.Config.Has("agent"):
		return core.Errorf("No QEMU guest agent configured")
	case !v.Running:
		return core.Errorf("VM %d is not running", v.VMID)
	case !a.agentAnswers(v):
		// The unanswered ping keeps an API worker busy, though never for longer than guests take to boot.
		if err := a.Sleep(min(agentPingTimeout, a.Cluster.Timing.Boot)); err != nil {
			return err
		}
		return core.Errorf("QEMU guest agent is not running")
	}
	return nil
}

func (a actor) agentAnswers(v vm) bool {
	behavior := a.behavior(v)
	up := a.Cluster.Since(v.system.bootedAt) >= a.Cluster.Timing.Boot+behavior.AgentDelay
	return up && v.system.installed && !v.paused && v.current().AgentEnabled() && !behavior.NoAgent
}

func (a actor) networkReply(v vm) any {
	replies := a.behavior(v).NetworkReplies
	if len(replies) == 0 {
		return a.interfaces(v)
	}
	v.system.replies++
	return json.RawMessage(replies[min(v.system.replies, len(replies))-1])
}

// exec starts cloud-init, or a program of the guest's shell.
func (a actor) exec(v vm, request params.Values) (any, error) {
	argv := request.Array("command")
	stdin, err := asBytes(request["input-data"])
	if err != nil {
		return nil, err
	}
	words := argv
	if program := path.Base(argv[0]); (program == "sh" || program == "bash") && len(argv) == 3 && argv[1] == "-c" {
		words = append(strings.Fields(argv[2]), "", "")
	}
	var process func() object
	switch program := path.Base(words[0]); {
	case program == "cloud-init" && slices.Contains(words, "status") && !a.behavior(v).NoCloudInit:
		process = func() object { return a.cloudInitStatus(v, words) }
	case program == "cat" && len(words) > 1 && a.hasFile(v, words[1]):
		content, _ := a.guestFile(v, words[1])
		process = func() object { return exited(0, "out-data", content) }
	case nodeshell.HasProgram(argv[0]):
		process = a.report(nodeshell.SystemOf(a.Cluster, v.Guest).Run(argv, bytes.NewReader(stdin)))
	default:
		return nil, core.Errorf("Agent error: Guest agent command failed, error was "+
			"'Failed to execute child process \"%s\" (No such file or directory)'", argv[0])
	}
	v.system.processes = append(v.system.processes, process)
	return object{"pid": firstGuestPID + len(v.system.processes) - 1}, nil
}

// asBytes takes each character for a byte, as the server does when it encodes text for the agent.
func asBytes(text string) (data []byte, err error) {
	for _, r := range text {
		if r > 0xff {
			return nil, core.Errorf("Wide character in subroutine entry")
		}
		data = append(data, byte(r))
	}
	return data, nil
}

// report returns the function that describes a process once it has ended. Output is given with a character for each byte.
func (a actor) report(p *nodeshell.Process) func() object {
	started := a.Cluster.Now()
	return func() object {
		if a.Cluster.Since(started) < p.Duration {
			return nil
		}
		result := object{"exited": 1, "exitcode": p.Status}
		if p.Signal != 0 {
			result = object{"exited": 1, "signal": p.Signal}
		}
		for stream, output := range map[string]string{"out": p.Out.String(), "err": p.Err.String()} {
			if output != "" {
				result[stream+"-data"], result[stream+"-truncated"] = params.ReadAsBytes(output), 0
			}
		}
		return result
	}
}

func (a actor) writeGuestFile(v vm, request params.Values) (any, error) {
	data, err := asBytes(request["content"])
	if !request.BoolOr("encode", true) {
		data, err = base64.StdEncoding.DecodeString(request["content"])
	}
	if err != nil {
		return nil, err
	}
	if err := nodeshell.SystemOf(a.Cluster, v.Guest).Files.Write(request["file"], data, 0o644); err != nil {
		return nil, core.Errorf("Agent error: failed to open file '%s' (mode: 'wb'): %v", request["file"], err)
	}
	return nil, nil
}

func (a actor) hasFile(v vm, name string) bool {
	_, exists := a.guestFile(v, name)
	return exists
}

func exited(code int, stream, output string) object {
	return object{"exited": 1, "exitcode": code, stream: output, strings.Replace(stream, "data", "truncated", 1): 0}
}

// execStatus reports on a process. As with a real agent, its end can be read only once, and the refusal lacks the number.
func execStatus(_ actor, v vm, request params.Values) (any, error) {
	processes, i := v.system.processes, request.Int("pid")-firstGuestPID
	if i < 0 || i >= len(processes) || processes[i] == nil {
		return nil, core.Errorf("Agent error: PID ld does not exist")
	}
	result := processes[i]()
	if result == nil {
		return object{"exited": 0}, nil
	}
	processes[i] = nil
	return result, nil
}

func (a actor) readGuestFile(v vm, request params.Values) (any, error) {
	content, exists := a.guestFile(v, request["file"])
	if !exists {
		return nil, core.Errorf("Agent error: failed to open file '%s' (mode: 'r'): No such file or directory", request["file"])
	}
	content = content[min(request.Int("offset"), len(content)):]
	part := content[:min(request.IntOr("count", len(content)), len(content))]
	answer := object{"content": params.ReadAsBytes(part), "bytes-read": len(part)}
	if !request.BoolOr("decode", true) {
		answer["content"] = base64.StdEncoding.EncodeToString([]byte(part))
	}
	if len(part) < len(content) {
		answer["truncated"] = 1
	}
	return answer, nil
}

func (a actor) guestFile(v vm, name string) (content string, exists bool) {
	if written, err := nodeshell.SystemOf(a.Cluster, v.Guest).Files.Read(name); err == nil {
		return string(written), true
	}
	behavior := a.behavior(v)
	content, exists = behavior.Files[name]
	if exists {
		return content, true
	}
	switch state := a.cloudInitState(v); {
	case name == "/etc/hostname":
		return v.system.hostname + "\n", true
	case behavior.NoCloudInit || state == "disabled" || state == "running":
	case name == "/run/cloud-init/result.json", name == "/var/lib/cloud/data/result.json":
		return asJSON(object{"v1": object{"datasource": dataSource, "errors": append([]string{}, behavior.CloudInitErrors...)}}), true
	case name == "/var/lib/cloud/instance/boot-finished":
		return v.system.bootedAt.Format(time.RFC1123Z) + "\n", true
	}
	return "", false
}

const dataSource = "DataSourceNoCloud [seed=/dev/sr0]"

func asJSON(value object) string {
	encoded, _ := json.MarshalIndent(value, "", " ")
	return string(encoded) + "\n"
}

func (a actor) cloudInitState(v vm) string {
	switch behavior := a.behavior(v); {
	case v.system.seed == nil:
		return "disabled"
	case a.Cluster.Since(v.system.bootedAt) < a.Cluster.Timing.Boot+behavior.CloudInitDuration:
		return "running"
	case len(behavior.CloudInitErrors) > 0:
		return "error"
	}
	return "done"
}

// cloudInitStatus returns the result of `cloud-init status`, or nil while it waits.
func (a actor) cloudInitStatus(v vm, argv []string) object {
	given := func(options ...string) bool {
		return slices.ContainsFunc(argv, func(argument string) bool { return slices.Contains(options, argument) })
	}
	state, code := a.cloudInitState(v), 0
	extended, failures, warnings := state, []string{}, object{}
	switch behavior := a.behavior(v); {
	case state == "running" && given("--wait", "-w"):
		return nil
	case state == "error":
		code, extended, failures = 1, "error - done", behavior.CloudInitErrors
	case state == "done" && len(behavior.CloudInitWarnings) > 0:
		code, extended, warnings = 2, "degraded done", object{"WARNING": behavior.CloudInitWarnings}
	}
	output := "status: " + state + "\n"
	switch {
	case given("json", "--format=json"):
		output = asJSON(object{
			"status": state, "extended_status": extended, "detail": dataSource, "errors": failures, "recoverable_errors": warnings,
		})
	case given("--long", "-l"):
		problems, _ := yaml.Marshal(object{"errors": failures, "recoverable_errors": warnings})
		output += fmt.Sprintf("extended_status: %s\ndetail: %s\n%s", extended, dataSource, problems)
	}
	return exited(code, "out-data", output)
}
