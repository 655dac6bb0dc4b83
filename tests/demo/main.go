// Command demo runs the root Pulumi project against a simulator of its own: preview, up, the
// outputs, destroy. `make demo` builds what it needs and runs it from the repository's root.
package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
	"github.com/proxmox-native/pulumi-proxmox-native/tests/internal/sandbox"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) (err error) {
	sim, err := pvesim.Start(pvesim.Options{TaskDuration: 200 * time.Millisecond, BootDelay: time.Second})
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "pulumi-proxmox-demo-")
	defer func() { err = errors.Join(err, sim.Close(), os.RemoveAll(scratch)) }()
	if err != nil {
		return err
	}
	fmt.Printf("A simulated Proxmox VE %s cluster listens at %s.\nCompiling examples/quickstart/go.\n", sim.Version(), sim.Endpoint())

	box, err := prepare(ctx, scratch, sim)
	if err != nil {
		return err
	}
	for _, operation := range []string{"preview", "up", "stack output", "destroy"} {
		fmt.Printf("\n$ pulumi %s\n", operation)
		if err := perform(ctx, box, operation); err != nil {
			return err
		}
	}
	fmt.Println("\nDone. README.md shows how to run the same program on your own cluster.")
	return nil
}

func prepare(ctx context.Context, scratch string, sim *pvesim.Sim) (*sandbox.Sandbox, error) {
	checkout, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	pulumi, err := exec.LookPath(filepath.Join(checkout, "bin", "pulumi"))
	if err != nil {
		if pulumi, err = exec.LookPath("pulumi"); err != nil {
			return nil, err
		}
	}
	box, err := sandbox.New(scratch, pulumi)
	if err != nil {
		return nil, err
	}
	ssh, err := sim.SSHEnv()
	if err != nil {
		return nil, err
	}
	maps.Copy(box.Env, sim.Env())
	maps.Copy(box.Env, ssh)
	box.Progress = os.Stdout
	if err := box.CopyProject(checkout); err != nil {
		return nil, err
	}
	if err := box.LinkSDK(ctx, checkout); err != nil {
		return nil, err
	}
	return box, box.InitStack(ctx)
}

func perform(ctx context.Context, box *sandbox.Sandbox, operation string) error {
	if operation == "stack output" {
		out, err := box.Pulumi(ctx, "stack", "output")
		fmt.Print(out.Stdout)
		return err
	}
	_, err := box.Operate(ctx, operation)
	return err
}
