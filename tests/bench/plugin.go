package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"
)

const (
	pluginName = "pulumi-resource-proxmox"
	vmType     = "proxmox:index:VirtualMachine"
	urnPrefix  = "urn:pulumi:dev::bench::"
)

var vmInputs = map[string]any{
	"node": node, "clone": map[string]any{"vmId": templateID}, "started": false,
	"cpu": map[string]any{"cores": cores}, "memory": memoryMiB,
	"disks": map[string]any{"scsi0": map[string]any{"size": fmt.Sprint(diskGiB, "G")}},
}

// plugin makes the engine's calls on the real plugin process. As with the engine, each command has a
// process of its own; each is started beforehand, so that only its work is timed.
type plugin struct {
	trial
	creator, reader, destroyer *process
	resources                  []resource
}

type resource struct {
	id              string
	inputs, outputs *structpb.Struct
}

func startPlugin(ctx context.Context, t trial) (client, error) { return newPlugin(ctx, t) }

func newPlugin(ctx context.Context, t trial) (_ *plugin, err error) {
	p := &plugin{trial: t, resources: make([]resource, t.vms)}
	for _, role := range []**process{&p.creator, &p.reader, &p.destroyer} {
		if *role, err = t.startProcess(ctx); err != nil {
			return nil, errors.Join(err, p.Close())
		}
	}
	return p, nil
}

func urn(i int) string { return urnPrefix + vmType + "::" + vmName(i) }

func (p *plugin) create(ctx context.Context) error {
	declared, err := structpb.NewStruct(vmInputs)
	if err != nil {
		return err
	}
	err = p.forEach(ctx, func(ctx context.Context, i int) error {
		checked, err := p.creator.Check(ctx, &rpc.CheckRequest{Urn: urn(i), News: declared})
		if err != nil || len(checked.Failures) > 0 {
			return errors.Join(err, fmt.Errorf("checking %s: %v", vmName(i), checked.GetFailures()))
		}
		made, err := p.creator.Create(ctx, &rpc.CreateRequest{Urn: urn(i), Properties: checked.Inputs})
		p.resources[i] = resource{made.GetId(), checked.Inputs, made.GetProperties()}
		return err
	})
	if err != nil {
		return err
	}
	// The provider removes its marks when the engine shuts it down, which is part of the work.
	_, err = p.creator.Cancel(ctx, &emptypb.Empty{})
	return err
}

func (p *plugin) refresh(ctx context.Context) error {
	return p.forEach(ctx, func(ctx context.Context, i int) error {
		r := p.resources[i]
		read, err := p.reader.Read(ctx, &rpc.ReadRequest{Urn: urn(i), Id: r.id, Inputs: r.inputs, Properties: r.outputs})
		if err == nil && read.Id != r.id {
			err = fmt.Errorf("refresh lost %s", vmName(i))
		}
		return err
	})
}

func (p *plugin) destroy(ctx context.Context) error {
	return p.forEach(ctx, func(ctx context.Context, i int) error {
		r := p.resources[i]
		_, err := p.destroyer.Delete(ctx, &rpc.DeleteRequest{Urn: urn(i), Id: r.id, OldInputs: r.inputs, Properties: r.outputs})
		return err
	})
}

func (p *plugin) Close() error {
	for _, running := range []*process{p.creator, p.reader, p.destroyer} {
		if running != nil {
			running.stop()
		}
	}
	return nil
}

// A process is a configured plugin.
type process struct {
	rpc.ResourceProviderClient
	cmd        *exec.Cmd
	engine     *grpc.Server
	connection *grpc.ClientConn
}

type deafEngine struct{ rpc.UnimplementedEngineServer }

func (deafEngine) Log(context.Context, *rpc.LogRequest) (*emptypb.Empty, error) {
	return &emptypb.Empty{}, nil
}

func (t trial) startProcess(ctx context.Context) (*process, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &process{engine: grpc.NewServer(), cmd: exec.CommandContext(ctx, filepath.Join(t.bin, pluginName), listener.Addr().String())}
	rpc.RegisterEngineServer(p.engine, deafEngine{})
	go func() { _ = p.engine.Serve(listener) }()
	p.cmd.Env, p.cmd.Stderr = []string{"HOME=" + t.dir}, os.Stderr
	if err = p.connect(); err == nil {
		err = p.configure(ctx, map[string]any{"endpoint": t.sim.Endpoint(), "apiToken": t.sim.APIToken(), "caCert": t.sim.CACert()})
	}
	if err != nil {
		p.stop()
		return nil, fmt.Errorf("starting the plugin: %w", err)
	}
	return p, nil
}

func (p *process) connect() error {
	stdout, err := p.cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := p.cmd.Start(); err != nil {
		return err
	}
	port, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		return err
	}
	p.connection, err = grpc.NewClient("127.0.0.1:"+strings.TrimSpace(port), grpc.WithTransportCredentials(insecure.NewCredentials()))
	p.ResourceProviderClient = rpc.NewResourceProviderClient(p.connection)
	return err
}

func (p *process) configure(ctx context.Context, config map[string]any) error {
	args, err := structpb.NewStruct(config)
	if err == nil {
		_, err = p.Configure(ctx, &rpc.ConfigureRequest{Args: args, AcceptSecrets: true, SendsOldInputs: true, SendsOldInputsToDelete: true})
	}
	return err
}

func (p *process) stop() {
	if p.connection != nil {
		_ = p.connection.Close()
	}
	if p.cmd.Process != nil && p.cmd.ProcessState == nil {
		_ = p.cmd.Process.Kill()
		_ = p.cmd.Wait()
	}
	p.engine.Stop()
}

// usage ends the process, and returns its CPU time and its peak memory.
func (p *process) usage() (cpu time.Duration, peak string) {
	// The peak that wait4 reports would include this program's own memory at the time of the fork.
	peak = "unknown"
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var kib int
	if _, err := fmt.Sscan(line, &kib); err == nil {
		peak = fmt.Sprintf("%d MiB", kib>>10)
	}
	p.stop()
	return p.cmd.ProcessState.UserTime() + p.cmd.ProcessState.SystemTime(), peak
}
