package section_test

import (
	"strings"
	"testing"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi-go-provider/infer"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

type props = providertest.Props

// Directory has what no released resource has together: a digest, a delete parameter, a fixed option and a nested answer.
type Directory struct {
	section.Resource[DirectoryArgs, DirectoryArgs]
}

type DirectoryArgs struct {
	Name    string   `pulumi:"name"             pve:"storage" as:"storage"`
	Path    string   `pulumi:"path"             pve:"path"    is:"fixed"`
	Nodes   []string `pulumi:"nodes,optional"   pve:"nodes"   as:"[]node"`
	Enabled *bool    `pulumi:"enabled,optional" pve:"disable" as:"disable"`
	ISODir  *string  `pulumi:"isoDir,optional"  pve:"content-dirs/iso"`
}

func (DirectoryArgs) Spec() section.Spec {
	return section.Spec{
		Noun: "storage", Path: "/storage/{storage}", File: "storage.cfg", ExampleID: "backups",
		Store:   section.Named{Fixed: map[string]string{"type": "dir"}},
		Missing: []string{"storage '{storage}' does not exist"},
	}
}

func (*Directory) Annotate(a infer.Annotator) { a.SetToken("index", "Directory") }

func newLab(t *testing.T) *providertest.Lab {
	t.Parallel()
	l := providertest.NewLab(t, pvesim.Options{})
	l.Stack.NewProvider = func() (p.Provider, error) {
		options := infer.Options{Config: infer.Config(&cluster.Config{}), Resources: []infer.InferredResource{section.Register(&Directory{})}}
		return cluster.Wrap(infer.Provider(options)), nil
	}
	return l
}

var bare = props{"name": "extra", "path": "/srv/extra"}

func TestDroppedKeysAreDeletedAndUndeclaredOptionsStay(t *testing.T) {
	l := newLab(t)
	dir := l.Resource("Directory", "it")
	full := providertest.With(bare, props{"nodes": []any{"pve2", "pve1"}, "enabled": false, "isoDir": "discs"})
	dir.Up(full)
	assert.Subset(t, l.Get(t, "/storage/extra", nil), map[string]string{"type": "dir", "path": "/srv/extra", "disable": "1"})
	l.Do(t, "PUT", "/storage/extra", pvesim.Params{"content-dirs": "iso=discs,backup=dumps"})
	dir.RequireSettled(full)

	dir.Up(bare)
	live := l.Get(t, "/storage/extra", nil)
	assert.NotContains(t, live, "nodes")
	assert.NotContains(t, live, "disable")
	assert.Contains(t, live["content-dirs"], "dumps")
	assert.NotContains(t, live["content-dirs"], "discs")
}

func TestEditStartsOverWhenSomeoneElseWritesFirst(t *testing.T) {
	l := newLab(t)
	dir := l.Resource("Directory", "it")
	dir.Up(bare)
	reads := 0
	l.Stack.OnMessage = func(message string) {
		// The second read is the one whose digest is sent.
		if strings.Contains(message, "GET /storage/extra") {
			reads++
			if reads == 2 {
				l.Do(t, "PUT", "/storage/extra", pvesim.Params{"content-dirs": "backup=dumps"})
			}
		}
	}
	dir.Apply(providertest.With(bare, props{"isoDir": "discs"}))
	assert.Equal(t, 3, reads)
	assert.Regexp(t, "dumps.*discs", l.Get(t, "/storage/extra", nil)["content-dirs"])
}

func TestEditsOfOneFileDoNotOutdateEachOther(t *testing.T) {
	l := newLab(t)
	var edits []func() error
	for _, name := range strings.Fields("aa bb cc dd ee ff") {
		dir, inputs := l.Resource("Directory", name), props{"name": name, "path": "/srv/" + name}
		dir.Apply(inputs)
		edits = append(edits, func() error {
			_, err := dir.TryApply(providertest.With(inputs, props{"enabled": false}))
			return err
		})
	}
	assert.Len(t, l.WritesDuring(func() { require.NoError(t, l.Stack.Together(edits...)) }), len(edits))
}

func TestFixedOptionReplacesAndIsNeverUpdated(t *testing.T) {
	l := newLab(t)
	dir := l.Resource("Directory", "it")
	dir.Up(bare)
	moved := props{"name": "extra", "path": "/srv/other"}
	result := dir.Up(moved)
	assert.Equal(t, providertest.Replace, result.Action)
	assert.True(t, result.DeleteFirst)
	assert.Equal(t, "/srv/other", l.Get(t, "/storage/extra", nil)["path"])

	l.Do(t, "DELETE", "/storage/extra", nil)
	l.Do(t, "POST", "/storage", pvesim.Params{"storage": "extra", "type": "dir", "path": "/srv/theirs"})
	_, err := dir.TryApply(providertest.With(moved, props{"enabled": false}))
	require.ErrorContains(t, err, `path: Proxmox cannot change it from "/srv/theirs"`)
	assert.NotContains(t, l.Get(t, "/storage/extra", nil), "disable")
}

func TestOnlyTheEndpointsOwnWordsMeanMissing(t *testing.T) {
	l := newLab(t)
	dir := l.Resource("Directory", "it")
	dir.Up(bare)
	l.Inject(pvesim.Fault{Kind: pvesim.Respond, Path: "/storage/extra", Message: "storage 'other' does not exist", Count: pvesim.Always})
	_, err := dir.TryRefresh()
	require.Error(t, err)
	_, err = dir.TryDestroy()
	require.Error(t, err)

	l.ClearFaults()
	l.Do(t, "DELETE", "/storage/extra", nil)
	_, err = dir.TryApply(providertest.With(bare, props{"enabled": false}))
	require.ErrorContains(t, err, "pulumi up --refresh")
	assert.Equal(t, providertest.Delete, dir.Destroy().Action)
}

func TestReplacingWhatWasRemovedByHandKeepsTheNewObject(t *testing.T) {
	t.Parallel()
	l := providertest.NewLab(t, pvesim.Options{})
	for resourceType, c := range map[string]struct {
		inputs props
		path   string
	}{
		"Group":  {props{"name": "ops"}, "/access/groups/ops"},
		"Bridge": {props{"node": "pve1", "name": "vmbr5"}, "/nodes/pve1/network/vmbr5"},
	} {
		resource := l.Resource(resourceType, "it")
		resource.Up(c.inputs)
		l.Do(t, "DELETE", c.path, nil)
		l.Do(t, "PUT", "/nodes/pve1/network", nil)
		resource.ForceReplace = true
		resource.Up(c.inputs)
		assert.NoError(t, l.Call("GET", c.path, nil, nil), resourceType)
	}
}

func TestMalformedImportIDIsRefusedWithoutBeingQuoted(t *testing.T) {
	t.Parallel()
	l := providertest.NewLab(t, pvesim.Options{})
	for _, resourceType := range section.Types(resources.All()) {
		for _, id := range []string{"a@pve!ci=planted secret", "/vms:a@pve!ci=planted:Role", "../planted/../../x"} {
			_, err := l.Resource(resourceType.Name(), "it").TryImport(id)
			require.ErrorContains(t, err, "such as "+resourceType.Spec().ExampleID)
			assert.NotContains(t, err.Error(), "planted")
		}
	}
	assert.Empty(t, l.Writes())
}

func TestRenameWithoutAnAliasDeletesNothing(t *testing.T) {
	l := newLab(t)
	program := props{"name": "backups", "path": "/srv/backups"}
	old, renamed := l.Resource("Directory", "old"), l.Resource("Directory", "renamed")
	old.Up(program)
	l.Stack.Run(func() {
		_, err := renamed.TryApply(program)
		require.ErrorContains(t, err, "already exists")
		_, err = old.TryDestroy()
		require.ErrorContains(t, err, "give it the aliases option")
	})

	imported := renamed.Import("backups")
	l.Stack.Run(func() {
		renamed.Apply(imported)
		old.Destroy()
	})
	renamed.RequireSettled(imported)
	renamed.Destroy()
	_, err := renamed.TryImport("backups")
	require.ErrorContains(t, err, "does not exist")
}
