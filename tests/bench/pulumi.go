package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"path/filepath"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/proxmox-native/pulumi-proxmox-native/tests/internal/sandbox"
)

// stack runs a YAML program with the real CLI and a file backend.
type stack struct {
	*sandbox.Sandbox
	flags []string
}

func startStack(flags ...string) starter {
	return func(ctx context.Context, t trial) (client, error) { return newStack(ctx, t, flags...) }
}

func newStack(ctx context.Context, t trial, flags ...string) (*stack, error) {
	box, err := sandbox.New(t.dir, filepath.Join(t.bin, "pulumi"))
	if err != nil {
		return nil, err
	}
	maps.Copy(box.Env, t.sim.Env())
	binary := cmp.Or(t.plugin, filepath.Join(t.bin, pluginName))
	version, err := box.Run(ctx, binary, "--version")
	if err != nil {
		return nil, err
	}
	resources := map[string]any{}
	for i := range t.vms {
		resources[vmName(i)] = map[string]any{"type": vmType, "properties": vmInputs}
	}
	if t.wholeCluster {
		resources = clusterResources()
	}
	program, err := yaml.Marshal(map[string]any{"name": "bench", "runtime": "yaml", "resources": resources})
	err = errors.Join(err, box.WriteProject(string(program)),
		box.Expose(filepath.Join(t.bin, "pulumi-language-yaml")), box.LinkPlugin(binary, strings.TrimSpace(version.Stdout)))
	if err != nil {
		return nil, err
	}
	return &stack{box, append([]string{"--yes", "--parallel", strconv.Itoa(t.parallel)}, flags...)}, box.InitStack(ctx)
}

func (s *stack) create(ctx context.Context) error  { return s.operate(ctx, "up") }
func (s *stack) refresh(ctx context.Context) error { return s.operate(ctx, "refresh") }
func (s *stack) destroy(ctx context.Context) error { return s.operate(ctx, "destroy") }
func (s *stack) Close() error                      { return nil }

func (s *stack) preview(ctx context.Context) error {
	_, err := s.Pulumi(ctx, "preview", "--expect-no-changes")
	return err
}

func (s *stack) operate(ctx context.Context, operation string) error {
	_, err := s.Pulumi(ctx, append([]string{operation}, s.flags...)...)
	return err
}

// bytesPerGuest is the mean size of a VM's entry in the state, as JSON without white space.
func (s *stack) bytesPerGuest() (int, error) {
	resources, err := s.Resources()
	total, guests := 0, 0
	for _, r := range resources {
		if r.Type == vmType {
			text, encodeErr := json.Marshal(r)
			total, guests, err = total+len(text), guests+1, errors.Join(err, encodeErr)
		}
	}
	return total / max(guests, 1), err
}
