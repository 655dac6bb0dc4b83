package inguest_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

func TestFileIsWrittenKeptAndRemoved(t *testing.T) {
	inBothKinds(t, func(t *testing.T, l *lab) {
		const content = "Grüße, 世界: $(id) `id` 100%\n"
		program := props{"vmId": vmid, "path": "/etc/my app/it's; $x", "content": content, "mode": "640", "owner": "ops"}
		const path = `'/etc/my app/it'\''s; $x'`
		file := l.Resource("GuestFile", "config")
		file.Preview(program)
		assert.Empty(t, l.GuestCommands(t, vmid))
		file.Up(program)
		assert.Equal(t, content+"640 ops\n", l.run("cat "+path+"; stat -c '%a %U' "+path))
		file.RequireSettled(with(program, props{"mode": "0640", "content": "\uFEFF" + strings.ReplaceAll(content, "\n", "\r\n")}))

		for change, drifts := range map[string]string{"echo edited | tee": "content", "chmod 666": "mode", "chown root": "owner"} {
			l.run(change + " " + path)
			file.Refresh()
			assert.Equal(t, []string{drifts}, file.Up(program).Changes)
			assert.Equal(t, content+"640 ops\n", l.run("cat "+path+"; stat -c '%a %U' "+path))
		}

		l.rebuild(file, program)
		assert.Equal(t, content, l.run("cat "+path))
		file.Destroy()
		assert.Empty(t, l.run("ls -A '/etc/my app'; ls -A /var/lib/pulumi-proxmox"))
	})
}

func TestFileThatWasThereKeepsItsOwnerAndComesBack(t *testing.T) {
	inBothKinds(t, func(t *testing.T, l *lab) {
		l.run("mkdir -p /home/ops; echo theirs > /home/ops/keys; chown ops:ops /home/ops/keys; chmod 600 /home/ops/keys")
		file := l.Resource("GuestFile", "keys")
		for _, content := range []string{"first\n", "second\n"} {
			file.Up(props{"vmId": vmid, "path": "/home/ops/keys", "content": content})
			assert.Equal(t, content+"600 ops ops\n", l.run("cat /home/ops/keys; stat -c '%a %U %G' /home/ops/keys"))
		}
		imported := l.Resource("GuestFile", "imported")
		imported.Import("200:/home/ops/keys")
		assert.True(t, imported.Inputs.IsSecret("content"), "only its owner may read it")
		file.Destroy()
		assert.Equal(t, "theirs\n600 ops ops\n", l.run("cat /home/ops/keys; stat -c '%a %U %G' /home/ops/keys"))
	})
}

func TestSecondResourceForOneFileIsRefused(t *testing.T) {
	inVM(t, func(t *testing.T, l *lab) {
		program := props{"vmId": vmid, "path": "/etc/motd", "content": "first\n"}
		l.Stack.Run(func() {
			l.Resource("GuestFile", "first").Up(program)
			l.Resource("GuestFile", "second").RequireRefused(with(program, props{"content": "second\n"}), `"first" writes this file`)
			l.Resource("GuestFile", "other").Up(with(program, props{"path": "/etc/issue"}))
		})
		assert.Equal(t, "first\n", l.run("cat /etc/motd"))
	})
}

func TestSecretFileIsPrivate(t *testing.T) {
	inVM(t, func(t *testing.T, l *lab) {
		file := l.Resource("GuestFile", "token")
		result := file.Up(props{"vmId": vmid, "path": "/etc/token", "content": providertest.Secret("hunter2")})
		assert.Equal(t, "600\n", l.run("stat -c %a /etc/token"))
		assert.True(t, file.Outputs.IsSecret("sha256"))
		assert.NotContains(t, result.Messages+fmt.Sprint(l.GuestCommands(t, vmid)), "hunter2")
	})
}

func TestLargeFileIsWrittenWholeOrNotAtAll(t *testing.T) {
	inVM(t, func(t *testing.T, l *lab) {
		file, old := l.Resource("GuestFile", "list"), "old"
		program := func(content string) props { return props{"vmId": vmid, "path": "/srv/list", "content": content} }
		file.Up(program(old))
		file.RequireRefused(program(strings.Repeat("x", 1<<20+1)), "at most 1048576")
		for _, kind := range []pvesim.FaultKind{pvesim.Respond, pvesim.ReplyLost} {
			for skip := range 8 {
				content := fmt.Sprint(kind, skip, strings.Repeat("é", 70_000))
				l.Inject(pvesim.Fault{Kind: kind, Path: "*/agent/exec*", Skip: skip, Message: "broken"})
				if _, err := file.TryApply(program(content)); err != nil {
					require.Equal(t, pvesim.Respond, kind, err)
					require.True(t, slices.Contains([]string{old, content}, l.run("cat /srv/list")))
					file.Apply(program(content))
				}
				l.ClearFaults()
				require.True(t, content == l.run("cat /srv/list"))
				require.Equal(t, "list\n", l.run("ls -A /srv"))
				old = content
			}
		}
	})
}

func TestFileInAStoppedOrDeletedGuest(t *testing.T) {
	inBothKinds(t, func(t *testing.T, l *lab) {
		file := l.Resource("GuestFile", "motd")
		file.Up(props{"vmId": vmid, "path": "/etc/motd", "content": "hello"})
		l.guest.Apply(with(l.program, props{"started": false}))
		assert.Contains(t, file.Refresh().Warnings, "keeps its recorded state")
		_, err := file.TryDestroy()
		require.ErrorContains(t, err, "deletedWith")

		l.guest.Destroy()
		l.guest.Apply(l.program)
		l.run("mkdir -p /etc; echo theirs > /etc/motd")
		file.Destroy()
		assert.Equal(t, "theirs\n", l.run("cat /etc/motd"))
	})
}
