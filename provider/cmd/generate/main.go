// Command generate writes everything that derives from the provider's source: schema.json, the
// SDKs, the resource reference and the list of released names. Run it from the repository's root.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"strings"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"

	"github.com/proxmox-native/pulumi-proxmox-native/internal/example"
	"github.com/proxmox-native/pulumi-proxmox-native/provider"
)

func main() {
	check := flag.Bool("check", false, "write nothing; fail if a generated file is stale")
	programDir := flag.String("programs", "", "write only the translated examples, into this `directory`, for the type checkers")
	flag.Parse()
	if err := run(context.Background(), *check, *programDir); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, check bool, programDir string) error {
	license, err := os.ReadFile("LICENSE")
	if err != nil {
		return fmt.Errorf("run this from the repository's root: %w", err)
	}
	spec, err := providerSchema(ctx)
	if err != nil {
		return err
	}
	examples, err := example.Load(".")
	if err != nil {
		return err
	}
	if programDir != "" {
		translated, err := translate(spec, examples)
		if err != nil {
			return err
		}
		return translated.files().write(programDir)
	}
	files, err := render(spec, examples, license)
	if err != nil {
		return err
	}

	released, err := readSurface(releasedFile)
	if err != nil {
		return err
	}
	current := surfaceOf(spec)
	var incompatible error
	if breaks := current.breaks(released); len(breaks) > 0 {
		incompatible = fmt.Errorf("the schema breaks what %s promises:\n  %s", releasedFile, strings.Join(breaks, "\n  "))
	} else {
		files[releasedFile] = current.text()
	}

	if check {
		return errors.Join(files.check("."), incompatible)
	}
	return errors.Join(files.write("."), incompatible)
}

func providerSchema(ctx context.Context) (schema.PackageSpec, error) {
	plugin, err := provider.New()
	if err != nil {
		return schema.PackageSpec{}, err
	}
	spec, err := p.GetSchema(ctx, provider.Name, provider.Version, plugin)
	describeEnums(spec)
	return spec, err
}

func render(spec schema.PackageSpec, examples []example.Example, license []byte) (fileSet, error) {
	translated, err := translate(spec, examples)
	if err != nil {
		return nil, err
	}
	encoded, err := json.MarshalIndent(withSections(spec, examples, translated.registrySections), "", "  ")
	if err != nil {
		return nil, err
	}
	sdks, err := renderSDKs(spec, license)
	if err != nil {
		return nil, err
	}
	overview, err := renderOverview(spec, translated["VirtualMachine"])
	if err != nil {
		return nil, err
	}
	files := fileSet{
		"docs/_index.md":    overview,
		"schema.json":       append(encoded, '\n'),
		"docs/reference.md": renderReference(withSections(spec, examples, referenceSections)),
	}
	maps.Copy(files, sdks)
	return files, nil
}
