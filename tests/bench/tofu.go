package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

const tofuProgram = `
terraform {
  required_providers {
    proxmox = { source = "bpg/proxmox" }
  }
}

resource "proxmox_virtual_environment_vm" "vm" {
  count     = %d
  name      = "vm-${count.index}"
  node_name = %q
  started   = false
  clone { vm_id = %d }
  cpu { cores = %d }
  memory { dedicated = %d }
  disk {
    datastore_id = "local-lvm"
    interface    = "scsi0"
    size         = %d
  }
}
`

// An override needs no `tofu init`, and so no registry.
const tofuSettings = `
provider_installation {
  dev_overrides { "bpg/proxmox" = %q }
}
`

// tofu runs OpenTofu with bpg's provider and local state.
type tofu struct{ trial }

func startTofu(_ context.Context, t trial) (client, error) {
	program := fmt.Appendf(nil, tofuProgram, t.vms, node, templateID, cores, memoryMiB, diskGiB)
	if t.wholeCluster {
		program = fmt.Appendf(program, clusterHCL, rulesPerGuest, objectsOfKind, setEntries)
	}
	return tofu{t}, errors.Join(
		os.Symlink(t.bpg, filepath.Join(t.dir, "terraform-provider-proxmox")),
		os.WriteFile(filepath.Join(t.dir, "main.tf"), program, 0o600),
		os.WriteFile(filepath.Join(t.dir, ".tofurc"), fmt.Appendf(nil, tofuSettings, t.dir), 0o600),
	)
}

func (t tofu) create(ctx context.Context) error  { return t.operate(ctx, "apply") }
func (t tofu) refresh(ctx context.Context) error { return t.operate(ctx, "apply", "-refresh-only") }
func (t tofu) destroy(ctx context.Context) error { return t.operate(ctx, "destroy") }
func (t tofu) Close() error                      { return nil }

func (t tofu) operate(ctx context.Context, operation ...string) error {
	flags := []string{"-auto-approve", "-no-color", "-input=false", fmt.Sprint("-parallelism=", t.parallel)}
	cmd := exec.CommandContext(ctx, t.tofu, append(operation, flags...)...)
	cmd.Dir = t.dir
	// bpg keeps the last id that it used in the temporary directory.
	cmd.Env = []string{"HOME=" + t.dir, "TMPDIR=" + t.dir}
	for name, value := range t.sim.Env() {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("tofu %s: %w\n%s", operation, err, out[max(0, len(out)-4096):])
	}
	return nil
}
