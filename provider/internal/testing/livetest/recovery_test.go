package livetest

import (
	"net/http"
	"strconv"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
)

func (l *liveRun) needBackups() {
	l.Helper()
	l.needContent(l.fileStorage, "backup", "Datastore.Audit", "Datastore.AllocateSpace", "Datastore.Allocate")
}

func (l *liveRun) invoke(function string, args props) providertest.Values {
	l.Helper()
	l.step("call " + function)
	result, err := l.stack.Invoke(function, args)
	require.NoError(l, err)
	return result
}

// testBackupJob makes a job that is disabled, so that it never runs.
func testBackupJob(l *liveRun) {
	l.needGuests("images", "VM.Backup")
	l.needBackups()
	l.needPrivileges("/", "Sys.Audit", "Sys.Modify")
	l.usedConfig = []collection{backupJobs}

	vm := l.create("VirtualMachine", "vm", l.vm("vm", nil))
	job := l.create("BackupJob", "job", props{
		"name": l.name("job"), "enabled": false, "schedule": "sun 01:00", "storage": l.fileStorage, "vmIds": []any{vm.vmID()},
		"comment": oddText, "mode": "stop", "retention": props{"keepDaily": 7, "keepMonthly": 6}, "notesTemplate": "{{guestname}}\nlive",
	})
	path := backupJobs.at(job.ID)
	assert.Subset(l, l.get(path, nil), pve.Values{"enabled": "0", "schedule": "sun 01:00", "vmid": vm.ID, "comment": oddText, "mode": "stop"})

	vm.rebuild()
	assert.Equal(l, vm.ID, l.get(path, nil)["vmid"], "a purge would have deleted the job")
	job.RequireSettled(job.program)
	l.requireImportable(job)

	job.update("change the schedule and drop settings", props{"schedule": "02:30", "comment": nil, "retention": nil, "notesTemplate": nil})
	changed := l.get(path, nil)
	assert.Subset(l, changed, pve.Values{"enabled": "0", "schedule": "02:30"})
	assert.Empty(l, changed["comment"]+changed["prune-backups"]+changed["notes-template"])

	l.byHand("delete the job", http.MethodDelete, path, nil)
	job.requireGone()
	job.apply("make the job again", providertest.Create, job.program)
}

func testSnapshot(l *liveRun) {
	l.needGuests("images", "VM.Snapshot")
	disk := l.disk("64M")
	if l.storages[l.diskStorage].Type == "dir" {
		disk["format"] = "qcow2"
	}
	vm := l.create("VirtualMachine", "vm", l.vm("vm", props{"disks": props{"scsi0": disk}}))
	if l.get(vm.path("feature"), pve.Params{"feature": "snapshot"})["hasFeature"] != "1" {
		l.Skipf("storage %s cannot take snapshots", l.diskStorage)
	}

	first := l.create("Snapshot", "first", props{"vmId": vm.vmID(), "name": "first", "description": oddText})
	vm.update("change the VM", props{"memory": 192})
	second := l.create("Snapshot", "second", props{"vmId": vm.vmID(), "name": "second"})
	assert.Equal(l, "128", l.get(vm.path("snapshot", "first", "config"), nil)["memory"])
	listed := l.invoke("getSnapshots", props{"vmId": vm.vmID()})
	assert.Len(l, listed.Get("snapshots"), 2)
	assert.Equal(l, "first", listed.Text("snapshots[0].parent"), "the newest comes first")
	assert.Equal(l, oddText, listed.Text("snapshots[1].description"))

	first.update("change the description", props{"description": "two\nlines"})
	assert.Contains(l, find(l.list(vm.path("snapshot")), "name", "first")["description"], "two\nlines")
	l.requireImportable(first, second)

	l.byHand("delete a snapshot", http.MethodDelete, vm.path("snapshot", "second"), nil)
	second.requireGone()
	first.destroy()
	assert.Equal(l, []string{"current"}, l.column(vm.path("snapshot"), "name"))
	assert.Equal(l, "192", vm.config()["memory"], "nothing is rolled back")
	vm.RequireSettled(vm.program)
}

func testRestoreVM(l *liveRun) {
	l.needGuests("images", "VM.Backup")
	l.needBackups()
	l.deleteAndRestore("VirtualMachine", l.vm("lost", nil), "name", "scsi0")
}

func testRestoreContainer(l *liveRun) {
	l.needBackups()
	l.deleteAndRestore("Container", l.container("lost", l.osTemplate("VM.Backup"), nil), "hostname", "rootfs")
}

// deleteAndRestore gets a guest back under its own id, then makes a copy beside it.
func (l *liveRun) deleteAndRestore(typeName string, program props, nameInput, slot string) {
	lost := l.create(typeName, "lost", with(program, props{"backupBeforeDelete": props{"storage": l.fileStorage}}))
	// The program does not declare this, so it can only come back from the backup.
	lost.setByHand(pve.Params{"description": "only in the backup"})
	vmid := lost.vmID()
	lost.destroyGuest()

	found := l.invoke("getBackups", props{"vmId": vmid, "storage": l.fileStorage, "node": l.node})
	require.Len(l, found.Get("backups"), 1)
	archive := found.Text("backups[0].volumeId")
	assert.Equal(l, strconv.Itoa(vmid), l.volume(archive)["vmid"])
	assert.Contains(l, found.Text("backups[0].notes"), l.name("lost"))

	program = with(program, props{"osTemplate": nil, "restore": props{"volumeId": archive}})
	restored := l.create(typeName, "restored", with(program, props{"memory": 192}))
	config := restored.config()
	assert.Equal(l, "192", config["memory"])
	assert.Contains(l, config["description"], "only in the backup")
	assert.NotNil(l, l.volume(volumeIn(config[slot])))

	beside := l.create(typeName, "copy", with(program, props{"vmId": l.nextID(), nameInput: l.name("copy")}))
	assert.NotContains(l, beside.config()["net0"], restored.Outputs.Text("macAddresses.net0"))
	restored.RequireSettled(restored.program)

	l.byHand("delete the backup", http.MethodDelete, pve.Path("nodes", l.node, "storage", l.fileStorage, "content", archive), nil)
	beside.RequireSettled(beside.program)
}
