package nodeshell

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/nodefs"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

const (
	ownPID       = "4242"
	statusSignal = 128
)

// System is the inside of a guest: its own files, and the programs of a node's shell without Proxmox's.
// It has its own mutex, so the cluster's may be held or not.
type System struct {
	Files nodefs.Tree

	mutex    sync.Mutex
	commands [][]string
}

type systems map[*core.Guest]*System

// SystemOf returns a guest's system. The caller holds the cluster's mutex.
func SystemOf(c *core.Cluster, g *core.Guest) *System {
	all := core.Extension[systems](c)
	if *all == nil {
		*all = systems{}
	}
	if (*all)[g] == nil {
		(*all)[g] = &System{Files: nodefs.Tree{Cluster: core.New(c.Version, c.Preset, core.Timing{}), User: "root"}}
	}
	return (*all)[g]
}

// Process is a command that has run. Its effects are immediate, and only its end takes Duration.
type Process struct {
	Status, Signal int
	Out, Err       bytes.Buffer
	Duration       time.Duration
}

// HasProgram reports whether a guest can run a command.
func HasProgram(command string) bool {
	_, known := programs[programName(command)]
	return known && !slices.Contains(nodeOnly, programName(command))
}

// Run runs a command as root.
func (s *System) Run(argv []string, stdin io.Reader) *Process {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.commands = append(s.commands, argv)
	p := &Process{}
	sh := newShell(context.Background(), s.Files, Streams{In: stdin, Out: &p.Out, Err: &p.Err})
	sh.process = p
	p.Status = sh.exec(argv)
	return p
}

// Commands lists what has been run.
func (s *System) Commands() [][]string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.commands)
}

func seconds(text string) time.Duration {
	n, _ := strconv.ParseFloat(text, 64)
	return time.Duration(n * float64(time.Second))
}

func sleep(sh *shell, in invocation) int {
	sh.process.Duration += seconds(in.operands[0])
	return 0
}

// kill can only end the shell that calls it.
func kill(sh *shell, in invocation) int {
	signal, err := strconv.Atoi(strings.TrimPrefix(in.operands[0], "-"))
	if err != nil || in.operands[1] != ownPID {
		return sh.fail(1, "kill: (%s): No such process", in.operands[1])
	}
	sh.process.Signal, sh.exited = signal, true
	return statusSignal + signal
}

// execInContainer is `pct exec VMID -- command`.
func (sh *shell) execInContainer(vmid string, argv []string) int {
	if sh.tree.User != "root" {
		return sh.fail(statusDied, "please run as root")
	}
	c, id := sh.server.Cluster, params.Values{"vmid": vmid}.Int("vmid")
	var system *System
	var err error
	c.Do(func() {
		var g *core.Guest
		if g, err = c.NewProc(c.Node(sh.tree.Node), acl.Root).Guest(core.LXC, id); err == nil && !g.Running {
			err = fmt.Errorf("container '%d' not running!", id) //nolint:staticcheck // the tool's words
		} else if err == nil {
			system = SystemOf(c, g)
		}
	})
	if err != nil || len(argv) < 2 || argv[0] != "--" {
		return sh.fail(statusDied, "%v", cmp.Or(err, errors.New("missing command")))
	}
	p := system.Run(argv[1:], sh.In)
	select {
	case <-time.After(p.Duration):
	case <-sh.ctx.Done():
	}
	_, _ = p.Out.WriteTo(sh.Out)
	_, _ = p.Err.WriteTo(sh.Err)
	return p.Status
}
