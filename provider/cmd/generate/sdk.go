package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path"

	gogen "github.com/pulumi/pulumi/pkg/v3/codegen/go"
	"github.com/pulumi/pulumi/pkg/v3/codegen/nodejs"
	"github.com/pulumi/pulumi/pkg/v3/codegen/python"
	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
)

// tool is named in the header of every generated file.
const tool = "`make generate`"

func renderSDKs(spec schema.PackageSpec, license []byte) (fileSet, error) {
	generators := map[string]func(*schema.Package) (fileSet, error){
		"go":     goSDK,
		"nodejs": nodeSDK,
		"python": pythonSDK,
	}
	files := fileSet{"sdk/nodejs/LICENSE": license, "sdk/python/LICENSE": license}
	for language, generate := range generators {
		// A generator annotates the package that it is given, so each gets its own.
		pkg, err := schema.ImportSpec(spec, nil, schema.NewNullLoader(), schema.ValidationOptions{})
		if err != nil {
			return nil, fmt.Errorf("the schema is invalid: %w", err)
		}
		sdk, err := generate(pkg)
		if err != nil {
			return nil, fmt.Errorf("generating the %s SDK: %w", language, err)
		}
		for name, content := range sdk {
			files[path.Join("sdk", language, name)] = content
		}
	}
	return files, nil
}

func goSDK(pkg *schema.Package) (fileSet, error) {
	return gogen.GeneratePackage(tool, pkg, nil)
}

func pythonSDK(pkg *schema.Package) (fileSet, error) {
	files, err := python.GeneratePackage(tool, pkg, nil, nil)
	if err != nil {
		return nil, err
	}
	// pyproject.toml names a README beside it, which the generator puts inside the package.
	files["README.md"] = []byte(pkg.Description + "\n")
	return files, nil
}

func nodeSDK(pkg *schema.Package) (fileSet, error) {
	files, err := nodejs.GeneratePackage(tool, pkg, nil, nil, false, nil)
	if err != nil {
		return nil, err
	}
	files["package.json"], err = packable(files["package.json"])
	return files, err
}

// packable completes the generated package.json so that `npm pack` yields a working package.
func packable(generated []byte) ([]byte, error) {
	var manifest map[string]any
	if err := json.Unmarshal(generated, &manifest); err != nil {
		return nil, err
	}
	manifest["main"] = "bin/index.js"
	manifest["types"] = "bin/index.d.ts"
	manifest["files"] = []string{"bin"}
	manifest["scripts"] = map[string]string{
		// The compiled SDK reads its version from a package.json in its own directory.
		"build":   `tsc && node -e "fs.copyFileSync('package.json', 'bin/package.json')"`,
		"prepack": "npm run build",
	}

	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "    ")
	err := encoder.Encode(manifest)
	return out.Bytes(), err
}
