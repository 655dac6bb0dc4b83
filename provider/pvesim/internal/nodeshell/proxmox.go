package nodeshell

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

// statusDied is how a Perl program ends on an error.
const statusDied = 255

var pveshMethods = map[string]string{
	"get": http.MethodGet, "set": http.MethodPut, "create": http.MethodPost, "delete": http.MethodDelete,
}

// pvesh prints JSON whatever output format is asked for. Like the real one, it succeeds even if the task that it started fails.
func pvesh(sh *shell, in invocation) int {
	method, known := pveshMethods[in.operands[0]]
	if !known {
		return sh.fail(statusDied, "ERROR: unknown command 'pvesh %s'", in.operands[0])
	}
	path := strings.Replace("/"+strings.Trim(in.operands[1], "/"), "/nodes/localhost/", "/nodes/"+sh.tree.Node+"/", 1)
	data, _, err := sh.callAPI(method, path, in.operands[2:])
	if failure, ok := errors.AsType[*core.Error](err); ok && failure.Status == http.StatusNotImplemented {
		return sh.fail(1, "No '%s' handler defined for '%s'", in.operands[0], in.operands[1])
	}
	if err != nil {
		return sh.fail(statusDied, "%v", err)
	}
	if text := string(data); text != "" && text != "null" {
		return sh.println(text)
	}
	return 0
}

func qm(sh *shell, in invocation) int { return sh.guestTool("qm", core.QEMU, in.operands) }
func pct(sh *shell, in invocation) int {
	if in.operands[0] == "exec" {
		return sh.execInContainer(in.operands[1], in.operands[2:])
	}
	return sh.guestTool("pct", core.LXC, in.operands)
}

var guestCommands = map[string]struct{ method, path string }{
	"set": {http.MethodPut, "/config"}, "config": {http.MethodGet, "/config"}, "status": {http.MethodGet, "/status/current"},
	"start": {http.MethodPost, "/status/start"}, "stop": {http.MethodPost, "/status/stop"},
	"shutdown": {http.MethodPost, "/status/shutdown"}, "reboot": {http.MethodPost, "/status/reboot"},
	"destroy": {http.MethodDelete, ""},
}

func (sh *shell) guestTool(tool, kind string, args []string) int {
	command, known := guestCommands[args[0]]
	if !known {
		return sh.fail(statusDied, "ERROR: the simulator does not know '%s %s'", tool, args[0])
	}
	if err := params.VMID(args[1]); err != nil {
		return sh.fail(statusDied, "%v", core.BadParam("vmid", "%v", err))
	}
	path := fmt.Sprintf("/nodes/%s/%s/%s%s", sh.tree.Node, kind, args[1], command.path)
	data, taskFailed, err := sh.callAPI(command.method, path, args[2:])
	switch {
	case err != nil:
		return sh.fail(statusDied, "%v", err)
	case taskFailed:
		return statusDied
	case command.method != http.MethodGet:
		return 0
	}
	var values map[string]json.RawMessage
	if err := json.Unmarshal(data, &values); err != nil {
		return sh.fail(statusDied, "%v", err)
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		text := string(values[key])
		_ = json.Unmarshal(values[key], &text) // anything but a string stays as it is
		if (args[0] == "config" && key != "digest") || key == "status" {
			sh.println(key + ": " + text)
		}
	}
	return 0
}

// callAPI acts as root@pam, and waits for any task, printing its log.
func (sh *shell) callAPI(method, path string, options []string) (data json.RawMessage, taskFailed bool, err error) {
	if sh.tree.User != "root" {
		return nil, false, errors.New("please run as root")
	}
	parameters, err := parseOptions(options)
	if err != nil {
		return nil, false, err
	}
	delete(parameters, "output-format")
	c := sh.server.Cluster
	result, err := sh.server.Direct(api.Call{Via: c.Node(sh.tree.Node), User: acl.Root, Method: method, Path: path, Params: parameters})
	if err != nil {
		return nil, false, err
	}
	if task := result.Task; task != nil {
		select {
		case <-task.Done():
		case <-sh.ctx.Done():
			return nil, false, sh.ctx.Err()
		}
		for _, line := range task.Log[:len(task.Log)-1] {
			sh.println(line)
		}
		taskFailed = !task.Succeeded()
		if taskFailed {
			fmt.Fprintln(sh.Err, task.ExitStatus)
		}
	}
	var envelope struct{ Data json.RawMessage }
	err = json.Unmarshal(result.Body, &envelope)
	return envelope.Data, taskFailed, err
}

// parseOptions reads --key=value, --key value, and a bare --key as true. A repeated key makes a list.
func parseOptions(args []string) (params.Raw, error) {
	lists := map[string][]string{}
	for i := 0; i < len(args); i++ {
		if !strings.HasPrefix(args[i], "-") {
			return nil, errors.New("400 too many arguments")
		}
		key, value, joined := strings.Cut(strings.TrimLeft(args[i], "-"), "=")
		switch {
		case joined && value == "":
			return nil, fmt.Errorf("400 unable to parse option: Option %s requires an argument", key)
		case joined:
		case i+1 < len(args) && !looksLikeOption(args[i+1]):
			i++
			value = args[i]
		default:
			value = "1"
		}
		lists[key] = append(lists[key], value)
	}
	parameters := params.Raw{}
	for key, values := range lists {
		parameters[key] = values
		if len(values) == 1 {
			parameters[key] = values[0]
		}
	}
	return parameters, nil
}

var optionPattern = params.Anchored(`--[a-z][\w-]*(?s:=.*)?`)

func looksLikeOption(arg string) bool { return optionPattern.MatchString(arg) }
