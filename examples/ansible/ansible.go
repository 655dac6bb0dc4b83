package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// A host is the machine that the playbooks configure.
type host struct {
	name, address string
	port          int
	keys          []string // known_hosts lines
	variables     map[string]any
}

// runPlaybooks runs them in order, and stops at the first that fails.
func runPlaybooks(ctx context.Context, h host, playbooks []string) error {
	dir, err := os.MkdirTemp("", "ansible")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	inventory, err := writeInventory(dir, h)
	if err != nil {
		return err
	}

	cmd := exec.CommandContext(ctx, "ansible-playbook", append([]string{"--inventory", inventory}, playbooks...)...)
	// Ansible refuses the non-blocking streams that a parent process may hand down, so it gets a pipe of its own.
	output, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Errorf("configuring %s with ansible-playbook: %w\n%s", h.name, err, output)
	}
	fmt.Print(string(output))
	return nil
}

// writeInventory makes Ansible trust the host's own keys and no others. A rebuilt container needs no `ssh-keygen -R`.
func writeInventory(dir string, h host) (path string, err error) {
	knownHosts := filepath.Join(dir, "known_hosts")
	variables := map[string]any{
		"ansible_host":              h.address,
		"ansible_port":              h.port,
		"ansible_host_key_checking": true,
		"ansible_ssh_common_args": fmt.Sprintf(
			`-o StrictHostKeyChecking=yes -o GlobalKnownHostsFile=/dev/null -o 'UserKnownHostsFile="%s"'`, knownHosts),
	}
	maps.Copy(variables, h.variables)
	inventory, err := json.Marshal(map[string]any{"all": map[string]any{"hosts": map[string]any{h.name: variables}}})
	if err != nil {
		return "", err
	}
	path = filepath.Join(dir, "inventory.json")
	return path, errors.Join(
		os.WriteFile(knownHosts, []byte(strings.Join(h.keys, "\n")+"\n"), 0o600),
		os.WriteFile(path, inventory, 0o600),
	)
}
