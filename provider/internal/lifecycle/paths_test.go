package lifecycle

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A Tree reads a misspelt path as "not declared", so these tests hold the paths that the source spells out
// to the inputs in the schema. Code in a resource's package may name the inputs of that package's resources,
// code shared by guests those of a VM or a container, and other code those of any resource.

const (
	anyKey   = "*"
	anyDepth = "**"
)

var (
	treeLookups    = []string{"Get", "Has", "Known", "Sub", "Text", "Texts", "Expand"}
	requestLookups = []string{"Manages", "Dropped", "Changed", "Ignores", "Ignored", "IsSecret", "SecrecyChanged", "Force"}
	patternLookups = []string{"Replace", "Same", "Under", "Expand"}
	// inputsTree matches the names under which a resource's whole inputs go.
	inputsTree = regexp.MustCompile(`^(Inputs|Before|Recorded|Old|New|Now|inputs)$`)
	// partialTree matches the names of trees that may be any object within the inputs.
	partialTree = regexp.MustCompile(`^(in|declared|earlier|now|old|seen|clone|nic|device)$`)
)

type schemaType struct {
	Ref                  string `json:"$ref"`
	AdditionalProperties *schemaType
	Properties           map[string]*schemaType
	InputProperties      map[string]*schemaType
}

type packageSchema struct{ Resources, Types map[string]*schemaType }

func readSchema(t *testing.T) (schema packageSchema) {
	text, err := os.ReadFile("../../../schema.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &schema))
	return schema
}

func (s packageSchema) has(at *schemaType, path Path) bool {
	if named := s.Types[strings.TrimPrefix(at.Ref, "#/types/")]; named != nil {
		at = named
	}
	if len(path) == 0 {
		return true
	}
	if path[0] == anyDepth {
		// A map has every key, and would excuse any typo.
		startsHere := at.AdditionalProperties == nil || len(path) > 1 && path[1] == anyKey
		deeper := append(Path{anyKey}, path...)
		return startsHere && s.has(at, path[1:]) || s.has(at, deeper)
	}
	if at.AdditionalProperties != nil {
		return s.has(at.AdditionalProperties, path[1:])
	}
	for name, field := range at.Properties {
		if (path[0] == name || path[0] == anyKey) && s.has(field, path[1:]) {
			return true
		}
	}
	return false
}

// inputsFor returns the inputs that the code in dir may name.
func (s packageSchema) inputsFor(dir string, files []*ast.File) []*schemaType {
	declared := map[string]bool{}
	// Package ha also checks the ha input of guests.
	if strings.HasPrefix(dir, "guest") || dir == "resources/ha" {
		declared["virtualmachine"], declared["container"] = true, true
	}
	for _, file := range files {
		ast.Inspect(file, func(node ast.Node) bool {
			if spec, ok := node.(*ast.TypeSpec); ok && strings.HasPrefix(dir, "resources/") && spec.Name.IsExported() {
				// HaRule is ha.Rule, and NotificationMatcher is notifications.Matcher.
				name := strings.ToLower(spec.Name.Name)
				declared[name], declared[file.Name.Name+name], declared[strings.TrimSuffix(file.Name.Name, "s")+name] = true, true, true
			}
			return true
		})
	}
	var own, all []*schemaType
	for name, resource := range s.Resources {
		inputs := &schemaType{Properties: resource.InputProperties}
		all = append(all, inputs)
		if declared[strings.ToLower(strings.TrimPrefix(name, "proxmox:index:"))] {
			own = append(own, inputs)
		}
	}
	if len(own) == 0 {
		return all
	}
	return own
}

func lastName(expression ast.Expr) string {
	switch expression := expression.(type) {
	case *ast.Ident:
		return expression.Name
	case *ast.SelectorExpr:
		return expression.Sel.Name
	}
	return ""
}

// pathsIn returns the input paths that a call names. A key that is not a literal stands for any.
func pathsIn(call *ast.CallExpr) (paths []Path) {
	method, ok := call.Fun.(*ast.SelectorExpr)
	if !ok {
		return nil
	}
	name, receiver := method.Sel.Name, lastName(method.X)
	isTreeLookup := slices.Contains(treeLookups, name) && inputsTree.MatchString(receiver)
	// Diff.Changed takes patterns, and the planner's Changed, also on a d, takes keys.
	isPattern := slices.Contains(patternLookups, name) && (isTreeLookup || receiver == "d" || name == "Under")
	isPartial := slices.Contains(treeLookups, name) && partialTree.MatchString(receiver) && name != "Expand"
	if !isTreeLookup && !isPartial && !isPattern && !slices.Contains(requestLookups, name) {
		return nil
	}
	var keys Path
	if isPartial {
		keys = Path{anyDepth}
	}
	for i, argument := range call.Args {
		literal, ok := argument.(*ast.BasicLit)
		switch {
		case ok:
			key, _ := strconv.Unquote(literal.Value)
			keys = append(keys, key)
		case !call.Ellipsis.IsValid() || i < len(call.Args)-1:
			keys = append(keys, anyKey)
		}
	}
	if !isPattern && (name != "Changed" || receiver != "d" || slices.Contains(keys, anyKey)) {
		return []Path{keys}
	}
	for _, pattern := range keys {
		paths = append(paths, strings.Split(pattern, "."))
	}
	return paths
}

func (s packageSchema) badPaths(positions *token.FileSet, dir string, files []*ast.File) (bad []string, checked int) {
	inputs := s.inputsFor(dir, files)
	for _, file := range files {
		ast.Inspect(file, func(node ast.Node) bool {
			call, ok := node.(*ast.CallExpr)
			if !ok {
				return true
			}
			for _, path := range pathsIn(call) {
				checked++
				if !slices.ContainsFunc(inputs, func(root *schemaType) bool { return s.has(root, path) }) {
					bad = append(bad, fmt.Sprintf("%s: %s", positions.Position(call.Pos()), strings.Join(path, ".")))
				}
			}
			return true
		})
	}
	return bad, checked
}

func TestEveryPathInTheSourceIsAnInput(t *testing.T) {
	positions, packages := token.NewFileSet(), map[string][]*ast.File{}
	require.NoError(t, fs.WalkDir(os.DirFS(".."), ".", func(name string, _ fs.DirEntry, err error) error {
		// Package cluster looks into the provider's settings, and package testing into outputs.
		skipped := strings.HasPrefix(name, "cluster/") || strings.HasPrefix(name, "testing/") || strings.HasSuffix(name, "_test.go")
		if err != nil || skipped || !strings.HasSuffix(name, ".go") {
			return err
		}
		file, err := parser.ParseFile(positions, filepath.Join("..", name), nil, parser.SkipObjectResolution)
		dir := filepath.ToSlash(filepath.Dir(name))
		packages[dir] = append(packages[dir], file)
		return err
	}))
	schema, total := readSchema(t), 0
	for dir, files := range packages {
		bad, checked := schema.badPaths(positions, dir, files)
		for _, path := range bad {
			t.Errorf("%s is no input; if it is new, run `make generate`", path)
		}
		total += checked
	}
	t.Log("paths checked:", total)
	assert.Greater(t, total, 100, "the lookups are no longer recognised")
}

func TestMisspeltPathIsCaught(t *testing.T) {
	schema := readSchema(t)
	for lookup, failures := range map[string]int{
		`r.Inputs.Get("clone", "full")`:         0,
		`r.Inputs.Has("hostname")`:              0, // only a container has it
		`r.Dropped("networks", slot, "bridge")`: 0,
		`r.Inputs.Get("clone", "ful")`:          1,
		`r.Before.Text("clone.full")`:           1,
		`r.Dropped("networks", slot, "brige")`:  1,
		`r.Changed("fileName")`:                 1, // no guest has it
		`d.Replace("vmId", "disks.*.sise")`:     1,
		`nic.Text("bridge")`:                    0,
		`nic.Text("brige")`:                     1,
		`c.Path.Under("nod")`:                   1,
	} {
		positions := token.NewFileSet()
		file, err := parser.ParseFile(positions, "guest.go", "package guest\nvar _ = "+lookup, 0)
		require.NoError(t, err)
		bad, _ := schema.badPaths(positions, "guest", []*ast.File{file})
		assert.Len(t, bad, failures, lookup)
	}
}
