package compat

import (
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/proxmox-native/pulumi-proxmox-native/internal/example"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
	"github.com/proxmox-native/pulumi-proxmox-native/tests/engine"
)

func asRoot(t *testing.T, sim *pvesim.Sim) *engine.Stack {
	stack := newStack(t, sim, "")
	// ACME accounts need this login.
	delete(stack.Sandbox.Env, "PROXMOX_VE_API_TOKEN")
	stack.Sandbox.Env["PROXMOX_VE_USERNAME"], stack.Sandbox.Env["PROXMOX_VE_PASSWORD"] = "root@pam", pvesim.RootPassword
	return stack
}

type importFile struct {
	Resources []struct{ Type, Name, ID string }
}

func adoptAll(t *testing.T, stack *engine.Stack) (found importFile, remarks string) {
	output, err := stack.Sandbox.Run(t.Context(), filepath.Join(engine.Root(), "bin", "pulumi-resource-proxmox"),
		"adopt", "--all", "--out", "import.json")
	require.NoError(t, err)
	return readJSON[importFile](t, stack.Sandbox.Dir(), "import.json"), output.Text
}

func TestAdoptedClusterDeploysToAnEmptyOneAlike(t *testing.T) {
	t.Parallel()
	// The fixture's plain API calls make one of everything.
	fixture := readJSON[cluster](t, "testdata", "v"+currentSchema(t).Version, "pve-9.1", clusterFile)
	original := fixture.restore(t)
	stack := asRoot(t, original)
	found, remarks := adoptAll(t, stack)
	assert.Contains(t, remarks, "the token of NotificationGotifyTarget phone")
	left := currentSchema(t).Resources
	for _, r := range found.Resources {
		delete(left, r.Type)
	}
	assert.ElementsMatch(t, []string{"HaGroup", "NetworkLayout", "GuestFile", "GuestCommand"},
		strings.Fields(strings.ReplaceAll(strings.Join(slices.Collect(maps.Keys(left)), " "), "proxmox:index:", "")))

	stack.Pulumi("import", "--yes", "--skip-preview", "--file", "import.json", "--out", "imported.yaml")
	printed := readText(t, stack.Sandbox.Dir(), "imported.yaml")
	stack.SetProgram(printed)
	assert.Empty(t, stack.Preview().Steps)
	assert.Empty(t, writesTo(t, original))
	reads := original.Requests()

	empty := pvesim.Test(t, pvesim.Options{})
	// The bridge with a node's own address is left to the installation, and this node's lies on a bond.
	for _, c := range fixture.Calls {
		if strings.HasPrefix(c.Path, "/nodes/pve2/network") {
			empty.Do(t, c.Method, c.Path, c.Params)
		}
	}
	second := asRoot(t, empty)
	installed, _ := adoptAll(t, second)
	second.SetProgram(forAnotherCluster(t, printed, found, installed))
	second.Up("--parallel", "1")

	empty.RefreshStats()
	compared := map[string]bool{}
	for _, read := range reads {
		if key := fmt.Sprint(read.Path, read.Params); read.Method == http.MethodGet && !compared[key] && !transient.MatchString(read.Path) {
			compared[key] = true
			want, got := answerTo(t, original, read), answerTo(t, empty, read)
			// A new VM gets these unless it declares otherwise.
			got = slices.DeleteFunc(got, func(line string) bool {
				return (line == ".scsihw=virtio-scsi-single" || line == ".serial0=socket") && !slices.Contains(want, line)
			})
			assert.Equal(t, want, got, key)
		}
	}
	assert.Greater(t, len(compared), len(found.Resources))
}

// forAnotherCluster makes the edits that the manual lists: it drops what the installation brings, adds what no import can know,
// and has each resource wait for the one before it.
func forAnotherCluster(t *testing.T, printed string, found, installed importFile) string {
	var p program
	require.NoError(t, yaml.Unmarshal([]byte(printed), &p))
	files, err := example.Files()
	require.NoError(t, err)
	missing := map[string]map[string]any{
		"Container":                 {"osTemplate": "local:vztmpl/debian-13-standard_amd64.tar.zst"},
		"NodeCertificate":           {"privateKey": files["pve3.key"]},
		"AcmeAccount":               {"acceptTerms": true},
		"NotificationGotifyTarget":  {"token": "secret"},
		"NotificationWebhookTarget": {"secrets": map[string]any{"hook": "secret"}},
		"PbsStorage":                {"password": "secret"},
	}
	var previous string
	volumes := map[string]string{}
	for _, spec := range found.Resources {
		r := p.Resources[spec.Name]
		isInstalled := slices.ContainsFunc(installed.Resources, func(other struct{ Type, Name, ID string }) bool {
			return other.Type == spec.Type && other.ID == spec.ID
		})
		if isInstalled && !strings.HasPrefix(r.TypeName(), "Node") {
			delete(p.Resources, spec.Name)
			continue
		}
		maps.Copy(r.Properties, missing[r.TypeName()])
		switch _, volumeID, _ := strings.Cut(spec.ID, "/"); r.TypeName() {
		case "Download":
			r.Properties["url"] = fmt.Sprint("https://images.invalid/", r.Properties["fileName"])
		case "Pool":
			delete(r.Properties, "vmIds")
		case "VirtualMachine":
			ha, _ := r.Properties["ha"].(map[string]any)
			delete(ha, "group")
		case "Volume":
			volumes[volumeID] = "${" + spec.Name + ".volumeId}"
		}
		if previous != "" {
			r.Options["dependsOn"] = []string{"${" + previous + "}"}
		}
		previous = spec.Name
	}
	text, err := yaml.Marshal(p)
	require.NoError(t, err)
	edited := string(text)
	for volumeID, reference := range volumes {
		edited = strings.ReplaceAll(edited, volumeID, reference)
	}
	return edited
}

var (
	// transient matches activity and usage, and the listings of volumes, whose content is not copied.
	transient = regexp.MustCompile(`/(status|agent|tasks|interfaces|permissions|nextid|content)(/|$)|` +
		`^/nodes(/\w+/(storage|qemu|lxc))?$|/resources$|/9000/`)
	transientKeys = strings.Fields(".digest .meta .ctime .snaptime .uptime .order .fingerprint .pem .notafter .notbefore")
	// unadopted matches what a program cannot carry over, or spells in another way.
	unadopted = regexp.MustCompile(strings.Join([]string{
		`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`,      // made by chance
		`(?s)^\.description=<!-- Pulumi id.*`,            // how the provider knows a container with a declared MAC address
		`^\.(mdev=0|cores=1|memory=512)$`,                // defaults
		`^\.cipassword=.*|^\.ide2=.*cloudinit.*`,         // not read back: a password, and the ISO made from userData
		`base-\d+-disk-\d+/`,                             // a linked clone gets a disk of its own
		`vm-999999999-[\w-]+|\.iso,media=cdrom,size=\w+`, // a Volume's name, and the size of a stand-in download
	}, "|"))
)

// answerTo lists an answer's values with their keys, in order.
func answerTo(t *testing.T, sim *pvesim.Sim, read pvesim.Request) (lines []string) {
	params := pvesim.Params{}
	for name := range read.Params {
		params[name] = read.Params.Get(name)
	}
	var answer any
	if err := sim.Call(http.MethodGet, read.Path, params, &answer); err != nil {
		return nil
	}
	var walk func(prefix string, value any)
	walk = func(prefix string, value any) {
		switch value := value.(type) {
		case map[string]any:
			if key, isRow := value["key"].(string); isRow {
				walk(prefix+"."+key, value["value"])
				return
			}
			for key, item := range value {
				walk(prefix+"."+key, item)
			}
		case []any:
			for _, item := range value {
				walk(prefix, item)
			}
		default:
			line := strings.Replace(fmt.Sprint(prefix, "=", value), "agent=enabled=", "agent=", 1)
			key, text, kept := strings.Cut(unadopted.ReplaceAllString(line, ""), "=")
			if kept && !slices.Contains(transientKeys, filepath.Ext(key)) {
				lines = append(lines, key+"="+strings.Join(slices.Sorted(strings.SplitSeq(text, ",")), ","))
			}
		}
	}
	walk("", answer)
	slices.Sort(lines)
	return lines
}
