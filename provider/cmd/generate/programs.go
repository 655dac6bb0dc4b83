package main

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/blang/semver"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"
	gogen "github.com/pulumi/pulumi/pkg/v3/codegen/go"
	"github.com/pulumi/pulumi/pkg/v3/codegen/hcl2/syntax"
	"github.com/pulumi/pulumi/pkg/v3/codegen/nodejs"
	"github.com/pulumi/pulumi/pkg/v3/codegen/pcl"
	"github.com/pulumi/pulumi/pkg/v3/codegen/python"
	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
	"github.com/zclconf/go-cty/cty"
	"gopkg.in/yaml.v3"

	"github.com/proxmox-native/pulumi-proxmox-native/internal/example"
)

// A language is one that the YAML examples are translated to.
type language struct {
	name, file string
	generate   func(*pcl.Program) (map[string][]byte, hcl.Diagnostics, error)
}

var languages = []language{
	{"typescript", "index.ts", nodejs.GenerateProgram},
	{"python", "__main__.py", python.GenerateProgram},
	{"go", "main.go", goGenerator},
}

// goCache spares each program the analysis of the whole package.
var goCache = gogen.NewCache()

func goGenerator(program *pcl.Program) (map[string][]byte, hcl.Diagnostics, error) {
	files, diagnostics, err := gogen.GenerateProgramWithOptions(program, gogen.GenerateProgramOptions{ExternalCache: goCache})
	for name, text := range files {
		files[name] = fileAsInput.ReplaceAll(text, []byte("pulumi.String($0)"))
	}
	return files, diagnostics, err
}

// fileAsInput is a plain string that the generator gives where an input is needed.
var fileAsInput = regexp.MustCompile(`readFileOrPanic\("[^"]*"\)`)

// programs holds each example's text by resource type and language.
type programs map[string]map[string]string

// translate goes through PCL, the language that Pulumi's program generators read.
func translate(spec schema.PackageSpec, examples []example.Example) (programs, error) {
	translated := programs{}
	for _, e := range examples {
		translated[e.Type] = map[string]string{"yaml": e.Program}
	}
	for _, l := range languages {
		pkg, err := schema.ImportSpec(spec, nil, schema.NewNullLoader(), schema.ValidationOptions{})
		if err != nil {
			return nil, fmt.Errorf("the schema is invalid: %w", err)
		}
		for _, e := range examples {
			if translated[e.Type][l.name], err = l.translate(pkg, e.Program); err != nil {
				return nil, fmt.Errorf("translating the example of %s to %s: %w", e.Type, l.name, err)
			}
		}
	}
	return translated, nil
}

func (l language) translate(pkg *schema.Package, program string) (string, error) {
	source, err := toPCL(program)
	if err != nil {
		return "", err
	}
	parser := syntax.NewParser()
	if err := parser.ParseFile(strings.NewReader(source), "main.pp"); err != nil {
		return "", err
	}
	if parser.Diagnostics.HasErrors() {
		return "", parser.Diagnostics
	}
	bound, diagnostics, err := pcl.BindProgram(parser.Files, onePackage{pkg})
	if err != nil {
		return "", err
	}
	if diagnostics.HasErrors() {
		return "", diagnostics
	}
	files, diagnostics, err := l.generate(bound)
	if diagnostics.HasErrors() {
		return "", diagnostics
	}
	return string(files[l.file]), err
}

// onePackage is a loader that needs no plugin.
type onePackage struct{ pkg *schema.Package }

func (l onePackage) LoadPackage(string, *semver.Version) (*schema.Package, error) { return l.pkg, nil }

func (l onePackage) LoadPackageV2(context.Context, *schema.PackageDescriptor) (*schema.Package, error) {
	return l.pkg, nil
}

// toPCL knows what examples use: resources, options, outputs, ${name.output} and fn::readFile.
func toPCL(program string) (string, error) {
	var document struct{ Resources, Outputs yaml.Node }
	if err := yaml.Unmarshal([]byte(program), &document); err != nil {
		return "", err
	}
	var out strings.Builder
	for name, node := range entries(&document.Resources) {
		var resource struct {
			Type                string
			Properties, Options yaml.Node
		}
		if err := node.Decode(&resource); err != nil {
			return "", err
		}
		token := strings.Replace(resource.Type, ":", ":index:", 1)
		fmt.Fprintf(&out, "resource %s %q {\n__logicalName = %q\n%s", identifier(name), token, name, attributes(&resource.Properties))
		if !resource.Options.IsZero() {
			fmt.Fprintf(&out, "options {\n%s}\n", attributes(&resource.Options))
		}
		out.WriteString("}\n")
	}
	for name, node := range entries(&document.Outputs) {
		fmt.Fprintf(&out, "output %s {\nvalue = %s\n}\n", name, expression(node))
	}
	return out.String(), nil
}

// entries keeps a mapping's order.
func entries(mapping *yaml.Node) func(yield func(string, *yaml.Node) bool) {
	return func(yield func(string, *yaml.Node) bool) {
		for i := 0; i+1 < len(mapping.Content); i += 2 {
			if !yield(mapping.Content[i].Value, mapping.Content[i+1]) {
				return
			}
		}
	}
}

func attributes(mapping *yaml.Node) string {
	var out strings.Builder
	for key, value := range entries(mapping) {
		if !plainKey.MatchString(key) {
			key = quote(key)
		}
		fmt.Fprintf(&out, "%s = %s\n", key, expression(value))
	}
	return out.String()
}

var (
	plainKey      = regexp.MustCompile(`^[a-zA-Z]\w*$`)
	interpolation = regexp.MustCompile(`\$?\$\{([\w-]+)((?:\.\w+)+)\}`)
	wordStart     = regexp.MustCompile(`-\w`)
)

func expression(node *yaml.Node) string {
	switch {
	case node.Kind == yaml.MappingNode && len(node.Content) == 2 && node.Content[0].Value == example.ReadFile:
		return "readFile(" + quote(node.Content[1].Value) + ")"
	case node.Kind == yaml.MappingNode:
		return "{\n" + attributes(node) + "}"
	case node.Kind == yaml.SequenceNode:
		var items []string
		for _, item := range node.Content {
			items = append(items, expression(item))
		}
		return "[" + strings.Join(items, ", ") + "]"
	case node.Tag != "!!str":
		return node.Value
	}
	toPath := func(match string) string {
		parts := interpolation.FindStringSubmatch(match)
		return identifier(parts[1]) + parts[2]
	}
	if node.Value != "" && interpolation.FindString(node.Value) == node.Value {
		return toPath(node.Value)
	}
	// Quoting has doubled the $ of each reference.
	return interpolation.ReplaceAllStringFunc(quote(node.Value), func(match string) string { return "${" + toPath(match) + "}" })
}

func quote(text string) string { return string(hclwrite.TokensForValue(cty.StringVal(text)).Bytes()) }

// identifier turns vendor-data into vendorData.
func identifier(name string) string {
	return wordStart.ReplaceAllStringFunc(name, func(match string) string { return strings.ToUpper(match[1:]) })
}

// files lays the programs out for the type checkers. The Go ones become functions of one package, which is quicker to check.
func (p programs) files() fileSet {
	files := fileSet{}
	for name, text := range p {
		asFunction := strings.NewReplacer("package main", "package examples", "func main()", "func "+name+"()")
		files[name+".ts"], files["example_"+strings.ToLower(name)+".py"] = []byte(text["typescript"]), []byte(text["python"])
		files[strings.ToLower(name)+".go"] = []byte(asFunction.Replace(text["go"]))
	}
	return files
}
