package provider_test

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

// sample is a resource, and a change that updates it.
type sample struct {
	kind            string
	program, change props
}

var (
	sampleUser = sample{"User", props{"name": "ops@pve"}, props{"comment": "changed"}}
	sampleVM   = sample{"VirtualMachine", props{"node": "pve2", "vmId": 100, "started": false}, props{"memory": 1024}}
	samples    = []sample{
		sampleUser, sampleVM,
		{"Bridge", props{"node": "pve2", "name": "vmbr5"}, props{"comment": "changed"}},
		{"Volume", props{"node": "pve2", "storage": "local-lvm", "size": "1G"}, props{"size": "2G"}},
		{"File", props{"node": "pve2", "storage": "local", "contentType": "iso", "fileName": "a.iso", "content": "a"}, props{"content": "b"}},
	}
)

func (s sample) up(l *providertest.Lab) *providertest.Resource {
	r := l.Resource(s.kind, "it")
	r.Apply(s.program)
	return r
}

func newLab(t *testing.T) *providertest.Lab { return providertest.NewLab(t, pvesim.Options{}) }

func rootCA(l *providertest.Lab) string {
	block, _ := pem.Decode([]byte(l.CACert()))
	return pve.Fingerprint(&x509.Certificate{Raw: block.Bytes})
}

// point sends the stack of one lab to the cluster of another, or back to its own.
func point(l, at *providertest.Lab) { l.Stack.Config = providertest.On(l.T, at.Sim).Config }

func errorOf(_ *providertest.Result, err error) error { return err }

func TestAnotherClusterIsNotWrittenToAndNothingIsForgotten(t *testing.T) {
	t.Parallel()
	for _, s := range samples {
		t.Run(s.kind, func(t *testing.T) {
			t.Parallel()
			dev, twin, empty := newLab(t), newLab(t), newLab(t)
			r, changed := s.up(dev), with(s.program, s.change)
			s.up(twin)
			recorded := *r
			for _, other := range []*providertest.Lab{twin, empty} {
				point(dev, other)
				other.ClearRequests()
				refresh, refreshErr := r.TryRefresh()
				assert.Empty(t, refresh.Warnings)
				for _, err := range []error{refreshErr, errorOf(r.TryPreview(changed)), errorOf(r.TryApply(changed)), errorOf(r.TryDestroy())} {
					require.ErrorContains(t, err, rootCA(dev))
					assert.ErrorContains(t, err, rootCA(other))
				}
				assert.Empty(t, other.Writes())
				assert.Equal(t, recorded, *r)
			}
			point(dev, dev)
			require.NoError(t, dev.RenewCertificate())
			dev.Stack.Config["endpoint"] = dev.NodeEndpoint("pve3")
			dev.SetNodeDown("pve1", true)
			r.RequireSettled(s.program)
			r.Destroy()
		})
	}
}

func TestNewResourcesStayOffAnotherClusterThanTheirStacks(t *testing.T) {
	t.Parallel()
	dev, other := newLab(t), newLab(t)
	old, added := sampleUser.up(dev), dev.Resource("Group", "added")
	point(dev, other)
	other.ClearRequests()
	dev.Stack.Run(func() {
		old.Apply(sampleUser.program)
		assert.Empty(t, other.Requests(), "an unchanged resource costs no request")
		assert.ErrorContains(t, errorOf(added.TryApply(props{"name": "added"})), `"it" of this stack belongs to another cluster`)
	})
	dev.Stack.Run(func() {
		added.Preview(props{"name": "added"})
		assert.ErrorContains(t, errorOf(old.TryPreview(sampleUser.program)), "another cluster", "declared after the new one")
	})
	assert.ErrorContains(t, errorOf(old.TryApply(props{"name": "renamed@pve"})), "another cluster", "a replacement")
	assert.Empty(t, other.Writes())
}

// A guest's create begins before the cluster is known.
func TestNewGuestStaysOffAnotherClusterThatIsSlowToSayWhichItIs(t *testing.T) {
	t.Parallel()
	dev, other := newLab(t), newLab(t)
	old := sampleUser.up(dev)
	point(dev, other)
	other.Inject(pvesim.Fault{Kind: pvesim.NotDelivered, Path: "*/certificates/info", Count: 3})
	other.ClearRequests()
	dev.Stack.Run(func() {
		old.Apply(sampleUser.program)
		added := dev.Resource(sampleVM.kind, "added")
		assert.ErrorContains(t, errorOf(added.TryApply(sampleVM.program)), "another cluster")
		assert.Empty(t, added.ID)
	})
	assert.Empty(t, other.Writes())
}

func TestPartialAndImportedStateKnowTheirCluster(t *testing.T) {
	t.Parallel()
	dev, other := newLab(t), newLab(t)
	dev.Inject(pvesim.Fault{Kind: pvesim.TaskFails, Path: "*/status/start", Count: pvesim.Always})
	partial, imported := dev.Resource("VirtualMachine", "partial"), dev.Resource("User", "imported")
	require.Error(t, errorOf(partial.TryApply(with(sampleVM.program, props{"started": true}))))
	require.True(t, partial.Failed)
	imported.Import("pulumi@pve")
	point(dev, other)
	assert.ErrorContains(t, errorOf(partial.TryDestroy()), "another cluster")
	assert.ErrorContains(t, errorOf(imported.TryDestroy()), "another cluster")
}

func TestOfflinePreviewLeavesTheCheckToTheUpdate(t *testing.T) {
	t.Parallel()
	dev, other := newLab(t), newLab(t)
	r, changed := sampleUser.up(dev), with(sampleUser.program, sampleUser.change)
	point(dev, other)
	dev.Stack.Config["previewChecks"] = false
	r.Preview(changed)
	assert.Empty(t, other.Requests())
	assert.ErrorContains(t, errorOf(r.TryApply(changed)), "another cluster")
}

func TestAdviceAcceptsAReinstalledClusterAndNoOther(t *testing.T) {
	t.Parallel()
	dev, other := newLab(t), newLab(t)
	r, stranger := sampleUser.up(dev), sampleUser.up(other)
	require.NoError(t, dev.SetIdentity("reinstalled"))
	point(dev, dev)
	_, err := r.TryRefresh()
	require.Error(t, err)
	advice := regexp.MustCompile(`(PROXMOX_VE_\w+)=(\S+) pulumi refresh`).FindStringSubmatch(err.Error())
	require.NotNil(t, advice, err)
	dev.Stack.Env = map[string]string{advice[1]: advice[2]}
	other.Stack.Env = dev.Stack.Env

	point(dev, other)
	assert.ErrorContains(t, errorOf(r.TryDestroy()), "another cluster")
	point(other, dev)
	assert.ErrorContains(t, errorOf(stranger.TryDestroy()), "another cluster")
	point(dev, dev)
	assert.Equal(t, providertest.Same, r.Refresh().Action)
	dev.Stack.Env = nil
	r.RequireSettled(sampleUser.program)

	for _, value := range []string{"true", "*", rootCA(dev), "=" + rootCA(dev)} {
		dev.Stack.Config["clusterChange"] = value
		assert.ErrorContains(t, errorOf(r.TryRefresh()), "must be OLD=NEW")
	}
}

func TestOldStateLearnsItsClusterOnlyWhereItsObjectIsFound(t *testing.T) {
	t.Parallel()
	for _, s := range samples {
		t.Run(s.kind, func(t *testing.T) {
			t.Parallel()
			dev, other := newLab(t), newLab(t)
			r := s.up(dev)
			delete(r.Outputs, "__cluster")

			// Nothing can be seen there: the node is down, and the login has no privilege.
			s.up(other)
			token := other.NewToken(t, pvesim.Grants{"/vms": {"VM.Audit"}, "/storage": {"Datastore.Allocate", "Datastore.Audit"}})
			other.SetNodeDown("pve2", true)
			point(dev, other)
			dev.Stack.Config["apiToken"] = token
			_, _ = r.TryRefresh()
			require.NotEmpty(t, r.ID)

			point(dev, dev)
			assert.Empty(t, dev.WritesDuring(func() { r.RequireSettled(s.program) }))
			point(dev, other)
			assert.ErrorContains(t, errorOf(r.TryDestroy()), "another cluster")
		})
	}
}

func TestClusterIsIdentifiedOnceInARun(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	var steps []func() error
	for i := range 10 {
		name := fmt.Sprint("group", i)
		steps = append(steps, func() error { return errorOf(l.Resource("Group", name).TryUp(props{"name": name})) })
	}
	require.NoError(t, l.Stack.Together(steps...))
	asked := 0
	for _, request := range l.Requests() {
		if request.Path == "/nodes/localhost/certificates/info" {
			asked++
		}
	}
	assert.Equal(t, 1, asked)
}

func TestRunDoesNotFailOverToAnotherCluster(t *testing.T) {
	t.Parallel()
	dev, other := newLab(t), newLab(t)
	r, twin := sampleUser.up(dev), sampleUser.up(other)
	dev.Stack.Config = props{
		"endpoint": dev.Endpoint(), "failoverEndpoints": []any{other.Endpoint(), dev.NodeEndpoint("pve2")},
		"username": "root@pam", "password": pvesim.RootPassword, "insecure": true,
	}
	dev.Stack.Run(func() {
		r.Refresh()
		dev.SetNodeDown("pve1", true)
		r.Refresh()
		r.Destroy()
	})
	assert.Error(t, dev.Call(http.MethodGet, "/access/users/ops@pve", nil, nil))
	twin.RequireSettled(sampleUser.program)
}

func TestSSHIsUsedOnlyOnTheNodeThatWasMeant(t *testing.T) {
	t.Parallel()
	dev, other := newLab(t), newLab(t)
	snippet := props{"node": "pve1", "storage": "local", "contentType": "snippets", "fileName": "a.yaml", "content": "a"}
	r := dev.Resource("File", "snippet")

	dev.Stack.WithSSH(other.Sim)
	_, err := r.TryApply(snippet)
	require.ErrorContains(t, err, "is node pve1 of another cluster")
	assert.ErrorContains(t, err, rootCA(dev))
	assert.ErrorContains(t, err, rootCA(other))
	assert.Empty(t, other.Volumes())

	dev.WithSSH()
	dev.Stack.Config["ssh"] = with(dev.Stack.Config["ssh"].(props), props{"nodes": props{"pve1": "pve2:" + sshPort(dev, "pve2")}})
	assert.ErrorContains(t, errorOf(r.TryApply(snippet)), "is node pve2, not pve1")
	assert.Empty(t, dev.Volumes())
}

func sshPort(l *providertest.Lab, node string) string {
	config, err := os.ReadFile(l.Stack.Config["ssh"].(props)["configFile"].(string))
	require.NoError(l.T, err)
	return string(regexp.MustCompile(`(?s)Host ` + node + `.*?Port (\d+)`).FindSubmatch(config)[1])
}

func TestOnlyProxmoxsWordOnTheVeryObjectMeansGone(t *testing.T) {
	t.Parallel()
	const allWords = "no such user ('ops@pve') interface does not exist storage 'local' does not exist storage 'local-lvm' does not exist " +
		"Configuration file 'nodes/pve2/qemu-server/100.conf' does not exist"
	answers := []pvesim.Fault{
		{Status: http.StatusBadRequest, Message: "Bad Request", Body: `{"message":"` + allWords + `"}`},
		{Status: http.StatusInternalServerError, Body: `{"message":"` + allWords + `"}`},
		{Status: http.StatusInternalServerError, Message: allWords, Body: allWords},
		{Status: http.StatusNotFound, Message: allWords},
		{Status: http.StatusNotFound, Body: "<title>interface does not exist, no such user ('ops@pve')</title>"},
		{Status: http.StatusInternalServerError, Message: "dial tcp: lookup pve: no such host"},
		{Status: http.StatusInternalServerError, Message: "Configuration file 'nodes/pve2/qemu-server/9000.conf' does not exist"},
	}
	for _, s := range samples {
		t.Run(s.kind, func(t *testing.T) {
			t.Parallel()
			providertest.OnFakeClock(t, pvesim.Options{}, func(l *providertest.Lab) {
				r := s.up(l)
				l.Stack.Run(func() {
					r.Refresh()
					for _, answer := range answers {
						answer.Kind, answer.Count = pvesim.Respond, pvesim.Always
						l.Inject(answer)
						_, _ = r.TryRefresh()
						require.Error(l.T, errorOf(r.TryDestroy()), "%+v", answer)
						l.ClearFaults()
					}
				})
			})
		})
	}
}

func TestVolumeIsNotGoneBecauseItsPoolIs(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	volume := l.Resource("Volume", "data")
	volume.Apply(props{"node": "pve1", "storage": "local-lvm", "size": "1G"})
	l.Inject(pvesim.Fault{Kind: pvesim.Respond, Path: "*/content", Status: http.StatusOK, Body: `{"data":[]}`, Count: pvesim.Always})
	l.Inject(pvesim.Fault{Kind: pvesim.Respond, Path: "*/content/*", Message: "no such volume group 'pve'", Count: pvesim.Always})
	assert.ErrorContains(t, errorOf(volume.TryRefresh()), "no such volume group")
}
