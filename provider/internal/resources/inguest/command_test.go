package inguest_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

// counting adds a line to /log each time that it runs.
func counting(script string) props {
	return props{"vmId": vmid, "command": []any{"sh", "-c", "echo ran >> /log; " + script}}
}

func (l *lab) runs() int { return strings.Count(l.run("cat /log || true"), "\n") }

func TestCommandRunsWhenItIsDue(t *testing.T) {
	inBothKinds(t, func(t *testing.T, l *lab) {
		program := with(counting("cat; echo warning >&2; exit 3"), props{
			"stdin": "Grüße, 世界", "allowedExitCodes": []any{3}, "triggers": []any{"1"}, "deleteCommand": []any{"tee", "/it's; $gone"},
		})
		command := l.Resource("GuestCommand", "join")
		command.Preview(program)
		assert.Empty(t, l.GuestCommands(t, vmid))
		command.Up(program)
		assert.Equal(t, []any{3, "Grüße, 世界", "warning\n"},
			[]any{command.Outputs.Get("exitCode"), command.Outputs.Get("stdout"), command.Outputs.Get("stderr")})
		command.RequireSettled(program)

		program["timeout"] = "1h"
		command.Up(program)
		assert.Equal(t, 1, l.runs())
		assert.Equal(t, "Grüße, 世界", command.Outputs.Get("stdout"))
		program["triggers"] = []any{"2"}
		command.Up(program)
		assert.Equal(t, 2, l.runs())

		l.rebuild(command, program)
		assert.Equal(t, 1, l.runs())
		command.RequireSettled(program)
		command.Destroy()
		assert.Empty(t, l.run(`cat '/it'\''s; $gone'; ls -A /var/lib/pulumi-proxmox`))
	})
}

func TestFailedCommandRunsAgain(t *testing.T) {
	inBothKinds(t, func(t *testing.T, l *lab) {
		command, program := l.Resource("GuestCommand", "join"), counting("cat /ready")
		_, err := command.TryUp(program)
		require.ErrorContains(t, err, "exit code 1: cat: /ready")
		l.run("echo yes > /ready")
		command.Up(program)
		assert.Equal(t, 2, l.runs())
	})
}

func TestOutputIsBoundedAndSecretIfAnyInputIs(t *testing.T) {
	inBothKinds(t, func(t *testing.T, l *lab) {
		command := l.Resource("GuestCommand", "join")
		secret := props{"stdin": providertest.Secret(strings.Repeat("hunter2 ", 8000))}
		_, err := command.TryUp(with(counting("head -c 7; exit 1"), secret))
		require.Error(t, err)
		assert.NotContains(t, err.Error(), "hunter2")

		command.Up(with(counting("cat > /copy; cat /copy /copy"), secret))
		command.Refresh()
		assert.Len(t, command.Outputs.Text("stdout"), 64<<10)
		for _, output := range []string{"stdout", "stderr", "exitCode"} {
			assert.True(t, command.Outputs.IsSecret(output), output)
		}
	})
}

func TestCommandOfUnknownOutcomeIsNotRepeated(t *testing.T) {
	t.Parallel()
	causes := map[string]func(*lab, *providertest.Resource, props){
		"timeout": func(_ *lab, _ *providertest.Resource, program props) { program["timeout"] = "1s" },
		"lost start": func(l *lab, _ *providertest.Resource, _ props) {
			l.Inject(pvesim.Fault{Kind: pvesim.ReplyLost, Path: "*/agent/exec", Skip: 1})
		},
		"killed run": func(l *lab, command *providertest.Resource, program props) {
			unrecorded := *command
			l.Stack.SkipShutdown = true
			unrecorded.Apply(program)
			l.Stack.SkipShutdown = false
		},
	}
	for name, cause := range causes {
		t.Run(name, func(t *testing.T) {
			inVM(t, func(t *testing.T, l *lab) {
				command, program := l.Resource("GuestCommand", "join"), counting("sleep 5")
				cause(l, command, program)
				for range 3 {
					_, err := command.TryUp(program)
					require.ErrorContains(t, err, "outcome is unknown")
					command.Refresh()
				}
				assert.Equal(t, 1, l.runs())

				settled := *command
				settled.Up(with(program, props{"assumeSuccess": true}))
				assert.Equal(t, 1, l.runs())
				command.Up(with(program, props{"triggers": []any{"again"}, "timeout": "1m"}))
				assert.Equal(t, 2, l.runs())
			})
		})
	}
}

func TestMarkOfARecordedRunHoldsNothingUp(t *testing.T) {
	inVM(t, func(t *testing.T, l *lab) {
		l.Stack.SkipShutdown = true
		command := l.Resource("GuestCommand", "join")
		for _, trigger := range []string{"a", "b", "a"} {
			command.Up(with(counting(""), props{"triggers": []any{trigger}}))
		}
		assert.Equal(t, 3, l.runs())
	})
}
