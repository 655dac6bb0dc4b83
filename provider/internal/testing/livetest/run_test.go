package livetest

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/rollout"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
)

const stepTimeout = 20 * time.Minute

type props = providertest.Props

var with = providertest.With

// liveRun is what one scenario works with. Whatever it makes is removed when the scenario ends.
type liveRun struct {
	*session
	*testing.T
	stack     *providertest.Stack
	resources []*managed
	usedIDs   int
	// usedBridge says that the scenario may have staged or made the new bridge.
	usedBridge bool
	// usedConfig lists where the scenario may have made config objects.
	usedConfig []collection
	// usedFirewalls lists the firewalls that were empty, and that the scenario may have filled.
	usedFirewalls []string
	usedSDN       bool
}

func newLiveRun(t *testing.T, s *session) *liveRun {
	l := &liveRun{session: s, T: t, stack: providertest.New(t, props{})}
	l.stack.Env = map[string]string{}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		l.stack.Env[name] = value
	}
	t.Cleanup(l.cleanUp)
	return l
}

func (l *liveRun) name(suffix string) string { return l.prefix + "-" + suffix }

// shortName takes one letter.
func (l *liveRun) shortName(suffix string) string { return l.shortPrefix + suffix }

func (l *liveRun) isOwn(name string) bool {
	return strings.HasPrefix(strings.TrimPrefix(name, rollout.PoolPrefix), l.prefix) || strings.HasPrefix(name, l.shortPrefix)
}

func (l *liveRun) nextID() int {
	require.Less(l, l.usedIDs, idsNeeded, "the scenario needs more VMIDs than are known to be free")
	l.usedIDs++
	return l.firstID + l.usedIDs - 1
}

// step says what comes next, and is where an interrupted run stops.
func (l *liveRun) step(what string) {
	l.Helper()
	if l.interrupted.Load() {
		l.Fatal("interrupted")
	}
	l.Log(what)
}

func (l *liveRun) needSetting(value, name, what string) {
	l.Helper()
	if value == "" {
		l.Skipf("set %s%s to %s", variablePrefix, name, what)
	}
}

func (l *liveRun) needSwitch(on bool, name, condition string) {
	l.Helper()
	if !on {
		l.Skipf("%s%s is off; set it to yes if %s", variablePrefix, name, condition)
	}
}

func (l *liveRun) needSSH(why string) {
	l.Helper()
	if !l.HasSSH() {
		l.Skip(why + ": set PROXMOX_VE_SSH_USERNAME")
	}
	// A @pam password login counts as SSH settings, whether or not the node runs an SSH server.
	if _, err := l.SSH.Run(context.Background(), l.node, nil, "true"); err != nil {
		l.Skipf("%s, which fails: %v", why, err)
	}
}

func (l *liveRun) missingPrivileges(path string, privileges ...string) []string {
	var grants map[string]map[string]pve.Bool
	require.NoError(l, l.API.Get(context.Background(), "/access/permissions", pve.Params{"path": path}, &grants))
	return slices.DeleteFunc(slices.Clone(privileges), func(privilege string) bool {
		_, held := grants[path][privilege]
		return held
	})
}

func (l *liveRun) needPrivileges(path string, privileges ...string) {
	l.Helper()
	if missing := l.missingPrivileges(path, privileges...); len(missing) > 0 {
		l.Skipf("the login lacks %s on %s", strings.Join(missing, ", "), path)
	}
}

func (l *liveRun) needContent(storage, contentType string, privileges ...string) {
	l.Helper()
	if !l.storages[storage].Holds(contentType) {
		l.Skipf("storage %s does not hold %s content", storage, contentType)
	}
	l.needPrivileges("/storage/"+storage, privileges...)
}

// needFiles includes the privilege to delete, without which a file could not be cleaned up.
func (l *liveRun) needFiles(contentType string) {
	l.Helper()
	l.needContent(l.fileStorage, contentType, "Datastore.Audit", "Datastore.AllocateTemplate", "Datastore.Allocate")
}

func (l *liveRun) needGuests(contentType string, more ...string) {
	l.Helper()
	l.needContent(l.diskStorage, contentType, "Datastore.Audit", "Datastore.AllocateSpace")
	l.needPrivileges("/sdn/zones/localnetwork/"+l.bridge, "SDN.Use")
	for vmid := l.firstID; vmid < l.firstID+idsNeeded; vmid++ {
		l.needPrivileges("/vms/"+strconv.Itoa(vmid), append(more, "VM.Allocate", "VM.Audit", "VM.PowerMgmt", "VM.Config.CDROM", "VM.Config.CPU",
			"VM.Config.Cloudinit", "VM.Config.Disk", "VM.Config.HWType", "VM.Config.Memory", "VM.Config.Network", "VM.Config.Options")...)
	}
}

// mayFetch reports whether the login may have the node download a URL or hash a file.
func (l *liveRun) mayFetch() bool {
	return len(l.missingPrivileges("/nodes/"+l.node, "Sys.AccessNetwork")) == 0 || len(l.missingPrivileges("/", "Sys.Audit",
		"Sys.Modify")) == 0
}

// provide returns the volume id of an image that the settings name, after uploading a local one.
func (l *liveRun) provide(contentType, source string) string {
	l.Helper()
	if volumeIDPattern.MatchString(source) {
		return source
	}
	l.needFiles(contentType)
	name := filepath.Base(source)
	if stem, isCloudImage := strings.CutSuffix(name, ".img"); isCloudImage {
		name = stem + ".qcow2"
	}
	name = strings.Map(func(r rune) rune {
		if r == '.' || r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' {
			return r
		}
		return '_'
	}, strings.ToLower(name))
	asset, err := resource.NewPathAsset(source)
	require.NoError(l, err)
	return l.create("File", contentType, l.file(contentType, name, props{"source": asset})).Outputs.Text("volumeId")
}

func (l *liveRun) file(contentType, name string, inputs props) props {
	return with(props{"node": l.node, "storage": l.fileStorage, "contentType": contentType, "fileName": l.name(name)}, inputs)
}

// get and list read the cluster without the provider's resources.
func (l *liveRun) get(path string, params pve.Params) (object pve.Values) {
	l.Helper()
	require.NoError(l, l.API.Get(context.Background(), path, params, &object))
	return object
}

func (l *liveRun) list(path string) (rows []pve.Values) {
	l.Helper()
	require.NoError(l, l.API.Get(context.Background(), path, nil, &rows))
	return rows
}

// volume returns a volume's row in its storage's listing, or nil.
func (l *liveRun) volume(volumeID string) pve.Values {
	l.Helper()
	storage, _, _ := strings.Cut(volumeID, ":")
	return find(l.list(pve.Path("nodes", l.node, "storage", storage, "content")), "volid", volumeID)
}

func find(rows []pve.Values, field, value string) pve.Values {
	if i := slices.IndexFunc(rows, func(row pve.Values) bool { return row[field] == value }); i >= 0 {
		return rows[i]
	}
	return nil
}

func (l *liveRun) write(method, path string, params pve.Params) error {
	return l.API.Run(context.Background(), pve.Call{Method: method, Path: path, Params: params, Timeout: stepTimeout})
}

func (l *liveRun) byHand(what, method, path string, params pve.Params) {
	l.Helper()
	l.step(what + " by hand")
	require.NoError(l, l.write(method, path, params))
}

// managed is a resource with the program that it was last given.
type managed struct {
	*providertest.Resource
	run            *liveRun
	typeName, name string
	program        props
}

func (l *liveRun) declare(typeName, name string) *managed {
	m := &managed{Resource: l.stack.Resource(typeName, l.name(name)), run: l, typeName: typeName, name: name}
	m.Timeout = stepTimeout
	l.resources = append(l.resources, m)
	return m
}

func (l *liveRun) create(typeName, name string, program props) *managed {
	l.Helper()
	m := l.declare(typeName, name)
	m.apply("create "+typeName+" "+name, providertest.Create, program)
	return m
}

// update lays changes over the program, and requires them to be made in place.
func (m *managed) update(what string, changes props) *providertest.Result {
	m.run.Helper()
	return m.apply(what, providertest.Update, with(m.program, changes))
}

func (m *managed) apply(what string, action providertest.Action, program props) *providertest.Result {
	m.run.Helper()
	m.run.step(what)
	m.program = program
	result := m.Up(program)
	require.Equal(m.run, action, result.Preview.Action, "the preview")
	require.Equal(m.run, action, result.Action)
	m.RequireSettled(program)
	return result
}

func (m *managed) destroy() {
	m.run.Helper()
	m.run.step("destroy " + m.typeName + " " + m.name)
	m.Destroy()
}

// rebuild is `pulumi up --replace`, with the option that a fixed id needs.
func (m *managed) rebuild() {
	m.run.Helper()
	m.run.step("rebuild " + m.typeName + " " + m.name)
	m.ForceReplace, m.DeleteBeforeReplace = true, true
	result := m.Up(m.program)
	m.ForceReplace = false
	require.Equal(m.run, providertest.Replace, result.Action)
	m.RequireSettled(m.program)
}

// requireKept checks that a delete is refused for the reason, and changes nothing.
func (m *managed) requireKept(reason string) {
	m.run.Helper()
	m.run.step("refuse to delete " + m.typeName + " " + m.name)
	_, err := m.TryDestroy()
	require.ErrorContains(m.run, err, reason)
	m.RequireSettled(m.program)
}

func (m *managed) path(parts ...any) string {
	kind := map[string]string{"VirtualMachine": "qemu", "Container": "lxc"}[m.typeName]
	return pve.Path(append([]any{"nodes", m.run.node, kind, m.ID}, parts...)...)
}

// config is what the guest runs with, without pending changes.
func (m *managed) config() pve.Values {
	return m.run.get(m.path("config"), pve.Params{"current": true})
}

func (m *managed) status() pve.Values { return m.run.get(m.path("status", "current"), nil) }

func (m *managed) setByHand(params pve.Params) {
	m.run.Helper()
	m.run.byHand("change the config", http.MethodPut, m.path("config"), params)
}

func (l *liveRun) requireImportable(objects ...*managed) {
	l.Helper()
	for _, m := range objects {
		l.step("import " + m.typeName + " " + m.name)
		imported := l.stack.Resource(m.typeName, "imported")
		imported.RequireSettled(imported.Import(m.ID))
	}
}

// requireGone checks that the provider knows the cluster's words for an object that is missing.
func (m *managed) requireGone() {
	m.run.Helper()
	m.run.step("refresh " + m.typeName + " " + m.name)
	require.Equal(m.run, providertest.Delete, m.Refresh().Action)
}
