package tests

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
	"github.com/proxmox-native/pulumi-proxmox-native/tests/engine"
)

// manual returns the text of each page by its path.
func manual(t *testing.T) map[string]string {
	t.Helper()
	pages := map[string]string{}
	for _, pattern := range []string{"README.md", "docs/*.md", "examples/README.md", "examples/*/README.md"} {
		paths, err := filepath.Glob(filepath.Join(engine.Root(), pattern))
		require.NoError(t, err)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			pages[path] = string(text)
		}
	}
	return pages
}

func manualPage(t *testing.T, name string) string {
	t.Helper()
	return manual(t)[filepath.Join(engine.Root(), "docs", name)]
}

func codeBlocks(page, language string) []string {
	var blocks []string
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(page, -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

// snippetPrelude declares what the manual's fragments take from the program around them.
const snippetPrelude = `import * as pulumi from "@pulumi/pulumi";
import * as proxmox from "pulumi-proxmox-native";
declare const imageUrl: string, templateUrl: string, checksum: string, text: string, sshKey: string;
declare const primary: proxmox.VirtualMachine, replica: proxmox.VirtualMachine;
`

func TestTypeScriptInTheManualCompiles(t *testing.T) {
	t.Parallel()
	modules := engine.Linked(t, "node_modules")
	engine.Make(t, "sdks")
	stack := engine.Empty(t, nil)
	write := func(name, text string) {
		require.NoError(t, os.WriteFile(filepath.Join(stack.Sandbox.Dir(), name), []byte(text), 0o600))
	}
	for path, page := range manual(t) {
		for i, block := range codeBlocks(page, "ts") {
			if !strings.HasPrefix(block, "import ") {
				block = snippetPrelude + block
			}
			write(fmt.Sprintf("%s-%s-%d.ts", filepath.Base(filepath.Dir(path)), filepath.Base(path), i), block)
		}
	}
	write("tsconfig.json", fmt.Sprintf(`{"extends": %q, "include": ["*.ts"]}`, filepath.Join(engine.Root(), "tools", "tsconfig.json")))
	_, err := stack.Sandbox.Run(t.Context(), filepath.Join(modules, ".bin", "tsc"), "--project", ".")
	require.NoError(t, err)
}

func TestGettingStartedDeploysOnAFreshInstallationWithItsRole(t *testing.T) {
	t.Parallel()
	page := manualPage(t, "getting-started.md")
	role := regexp.MustCompile(`(?s)--privs "(.*?)"`).FindStringSubmatch(page)[1]
	sim := pvesim.Test(t, pvesim.Options{Preset: pvesim.PresetStock})
	env := sim.Env()
	env["PROXMOX_VE_API_TOKEN"] = sim.NewToken(t, pvesim.Grants{"/": strings.Fields(strings.ReplaceAll(role, `\`, ""))})

	_, program, _ := strings.Cut(codeBlocks(page, "yaml")[0], "runtime: yaml\n")
	stack := engine.YAML(t, env, program)
	stack.SetConfig(map[string]any{
		"node": "pve", "imageUrl": "https://images.example.com/noble.img",
		"sshKey": "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIKqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqq",
	})
	stack.Preview()
	stack.Up()
	assert.Regexp(t, `^127\.`, stack.Outputs()["address"])
	assert.Contains(t, sim.VMCloudInit(t, 100).VendorData, "qemu-guest-agent")
	stack.Destroy()
	assert.Empty(t, guestIDs(t, sim))
}

func TestGoTestInTheSimulatorsPagePasses(t *testing.T) {
	t.Parallel()
	project := engine.Example(t, nil, "quickstart/go").Sandbox
	test := codeBlocks(manualPage(t, "simulator.md"), "go")[0]
	require.NoError(t, os.WriteFile(filepath.Join(project.Dir(), "main_test.go"), []byte(test), 0o600))
	output, err := project.Run(t.Context(), engine.Tool(t, "go"), "test", "-v", "-vet=off", ".")
	require.NoError(t, err)
	assert.Contains(t, output.Text, "--- PASS: TestWebServerSurvivesALostReply")
}

func TestManualLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	pages := manual(t)
	for path, page := range pages {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`).FindAllStringSubmatch(page, -1) {
			target := path
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			_, err := os.Stat(target)
			if assert.NoError(t, err, "%s in %s", link[0], path) && link[2] != "" {
				heading := `(?im)^#+ \W*` + strings.ReplaceAll(link[2], "-", `\W+`) + `\W*$`
				assert.True(t, regexp.MustCompile(heading).MatchString(pages[target]), "%s in %s", link[0], path)
			}
		}
	}
}

func TestTroubleshootingQuotesMessagesThatExist(t *testing.T) {
	t.Parallel()
	var source strings.Builder
	tree := os.DirFS(filepath.Join(engine.Root(), "provider"))
	require.NoError(t, fs.WalkDir(tree, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		text, err := fs.ReadFile(tree, path)
		source.Write(text)
		return err
	}))
	quotes := regexp.MustCompile("(?m)^\\| `([^`]+)` \\|").FindAllStringSubmatch(manualPage(t, "troubleshooting.md"), -1)
	require.NotEmpty(t, quotes)
	for _, quote := range quotes {
		assert.True(t, strings.Contains(source.String(), quote[1]), "no message says %q", quote[1])
	}
}
