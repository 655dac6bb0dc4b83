package livetest

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
)

func testRollout(l *liveRun) {
	l.needRunningVMs()
	l.needGuests("images", "VM.Snapshot")
	l.needPrivileges("/pool", "Pool.Allocate", "Pool.Audit")
	l.usedConfig = []collection{pools}
	var members []*managed
	for _, name := range []string{"a", "b"} {
		members = append(members, l.create("VirtualMachine", name, l.vm(name, props{
			"started": true, "node": nil, "placement": props{"nodes": []any{l.node}, "spread": l.prefix}, "rollout": props{"group": l.prefix},
		})))
	}

	l.step("restart both in one run")
	var steps []func() error
	for _, m := range members {
		m.program = with(m.program, props{"memory": 192})
		steps = append(steps, func() error {
			_, err := m.TryApply(m.program)
			return err
		})
	}
	require.NoError(l, l.stack.Together(steps...))

	// The node's tasks are the witness. Their process ids rise, where their times are only in seconds.
	var tasks []pve.Values
	require.NoError(l, l.API.Get(context.Background(), pve.Path("nodes", l.node, "tasks"), pve.Params{"source": "all"}, &tasks))
	tasks = slices.DeleteFunc(tasks, func(task pve.Values) bool {
		return task["id"] != members[0].ID && task["id"] != members[1].ID || task["type"] != "qmstart" && task["type"] != "qmshutdown"
	})
	slices.SortStableFunc(tasks, func(a, b pve.Values) int {
		return cmp.Or(cmp.Compare(b["starttime"], a["starttime"]), cmp.Compare(fmt.Sprintf("%9s", b["pid"]), fmt.Sprintf("%9s", a["pid"])))
	})
	require.GreaterOrEqual(l, len(tasks), 4)
	assert.Equal(l, tasks[0]["id"], tasks[1]["id"], "the second VM went down before the first was up")
	assert.Equal(l, tasks[2]["id"], tasks[3]["id"])
	for _, m := range members {
		assert.Equal(l, "192", m.config()["memory"])
		m.RequireSettled(m.program)
	}
}

func testAgent(l *liveRun) {
	l.needRunningVMs()
	l.needSetting(l.image, "IMAGE", "a disk image")
	l.needSwitch(l.withAgent, "AGENT", "the image starts the guest agent")
	l.needGuests("images", map[bool]string{true: "VM.GuestAgent.Unrestricted", false: "VM.Monitor"}[l.atLeast(9, 0)])
	vm := l.create("VirtualMachine", "vm", l.vm("vm", props{
		"memory": 512, "disks": props{"scsi0": props{"storage": l.diskStorage, "importFrom": l.provide("import", l.image)}},
		"agent": props{"enabled": true}, "started": true, "waitFor": props{"agent": true, "timeout": "10m"},
	}))
	l.workInside(vm)
	assert.Equal(l, "ran\n", l.get(vm.path("agent", "file-read"), pve.Params{"file": "/tmp/log"})["content"])
}

func testContainerExec(l *liveRun) {
	l.needSwitch(l.runCTs, "RUN_CONTAINERS", "containers may be started")
	l.needSSH("the inside of a container needs SSH")
	l.workInside(l.create("Container", "ct", l.container("ct", l.osTemplate(), props{"started": true})))
}

func (l *liveRun) workInside(guest *managed) {
	const path = "/tmp/it's a $file"
	// This takes several chunks, which split its characters.
	content := strings.Repeat(oddText+" 世界\n", 3000)
	vmid := guest.Outputs.Get("vmId")
	file := l.create("GuestFile", "file", props{"vmId": vmid, "path": path, "content": content, "mode": "0664"})
	l.requireImportable(file)
	command := l.create("GuestCommand", "command", props{
		"vmId": vmid, "command": []any{"sh", "-c", `echo ran >> /tmp/log; cat; sha256sum < "$1" >&2; echo changed > "$1"; exit 3`, "sh", path},
		"stdin": oddText + " 世界", "allowedExitCodes": []any{3},
	})
	assert.Equal(l, oddText+" 世界", command.Outputs.Text("stdout"))
	assert.Equal(l, fmt.Sprintf("%x  -\n", sha256.Sum256([]byte(content))), command.Outputs.Text("stderr"))
	assert.EqualValues(l, 3, command.Outputs.Get("exitCode"))

	l.step("refresh the file that the command has changed")
	require.Equal(l, providertest.Update, file.Refresh().Action)
	file.apply("write it again", providertest.Update, file.program)
	file.destroy()
	l.create("GuestCommand", "gone", props{"vmId": vmid, "command": []any{"sh", "-c", `[ ! -e "$1" ]`, "sh", path}})
}
