package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A fileSet maps slash-separated paths to their contents.
type fileSet map[string][]byte

// compare returns the paths under root that differ from the set, and those in sdk/ that it lacks.
func (s fileSet) compare(root string) (outdated, leftover []string, err error) {
	for path, want := range s {
		got, err := os.ReadFile(filepath.Join(root, path))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, nil, err
		}
		if err != nil || !bytes.Equal(got, want) {
			outdated = append(outdated, path)
		}
	}
	slices.Sort(outdated)

	err = fs.WalkDir(os.DirFS(root), "sdk", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return err
		case isBuildOutput(entry.Name()):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case !entry.IsDir():
			if _, generated := s[path]; !generated {
				leftover = append(leftover, path)
			}
		}
		return nil
	})
	return outdated, leftover, err
}

// isBuildOutput recognises what npm and pip leave behind when they install an SDK from a checkout.
func isBuildOutput(name string) bool {
	return slices.Contains([]string{"node_modules", "package-lock.json", "bin", "build", "__pycache__"}, name) ||
		strings.HasSuffix(name, ".egg-info")
}

func (s fileSet) check(root string) error {
	outdated, leftover, err := s.compare(root)
	if err != nil {
		return err
	}
	if stale := slices.Concat(outdated, leftover); len(stale) > 0 {
		return fmt.Errorf("run `make generate`, because these files are stale:\n  %s", strings.Join(stale, "\n  "))
	}
	return nil
}

// write touches only what differs, so that make rebuilds no more than it must.
func (s fileSet) write(root string) error {
	outdated, leftover, err := s.compare(root)
	if err != nil {
		return err
	}
	for _, path := range leftover {
		if err := os.Remove(filepath.Join(root, path)); err != nil {
			return err
		}
	}
	for _, path := range outdated {
		target := filepath.Join(root, path)
		if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(target, s[path], 0o644); err != nil {
			return err
		}
	}
	return nil
}
