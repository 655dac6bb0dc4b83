package providertest

import (
	"encoding/binary"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

// TemplateID is the VM template that the simulator's default preset comes with.
const TemplateID = 9000

// Lab is a simulated cluster and a stack on it.
type Lab struct {
	*pvesim.Sim
	T     *testing.T
	Stack *Stack

	inMemory bool
	fixtures []string
}

// NewLab starts a simulator that runs until the test ends. Its stack has the administrator's token and no SSH.
func NewLab(t *testing.T, options pvesim.Options) *Lab {
	t.Helper()
	l := &Lab{Sim: pvesim.Test(t, options), T: t, inMemory: options.InMemory}
	l.Stack = l.NewStack("test")
	return l
}

// OnFakeClock runs a test in a lab where waiting takes no time. SSH and other sockets do not work in it,
// and a goroutine that never ends fails the test.
func OnFakeClock(t *testing.T, options pvesim.Options, test func(*Lab)) {
	t.Helper()
	options.InMemory = true
	synctest.Test(t, func(t *testing.T) {
		l := NewLab(t, options)
		// Lets idle connections and abandoned waits end.
		defer time.Sleep(10 * time.Minute)
		test(l)
	})
}

// OnBothVersions runs a test in parallel on Proxmox VE 8 and 9.
func OnBothVersions(t *testing.T, options pvesim.Options, test func(*testing.T, *Lab)) {
	t.Parallel()
	for _, version := range []pvesim.Version{pvesim.V8, pvesim.V9} {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			options := options
			options.Version = version
			test(t, NewLab(t, options))
		})
	}
}

// NewStack returns another stack on the same cluster.
func (l *Lab) NewStack(name string) *Stack {
	stack := On(l.T, l.Sim)
	stack.Name = name
	if l.inMemory {
		// The transport does no TLS checks, so reading the certificate for each verb would only cost time.
		delete(stack.Config, "caCert")
		stack.Transport = l.Transport()
	}
	return stack
}

// Resource declares a resource of the lab's stack.
func (l *Lab) Resource(typeName, name string) *Resource { return l.Stack.Resource(typeName, name) }

// WithSSH lets the lab's stack log in to the nodes as root.
func (l *Lab) WithSSH() *Lab {
	l.Stack.WithSSH(l.Sim)
	return l
}

// LogIn makes the lab's stack use a password in place of its token.
func (l *Lab) LogIn(username, password string) {
	l.Stack.Config = With(l.Stack.Config, Props{"apiToken": nil, "username": username, "password": Secret(password)})
}

// StoreFixture puts a file on every node. [Lab.Volumes] leaves it out.
func (l *Lab) StoreFixture(volumeID string, content []byte) {
	l.T.Helper()
	for _, node := range l.Nodes() {
		l.StoreFile(l.T, node, volumeID, content)
	}
	l.fixtures = append(l.fixtures, volumeID)
}

// Guests returns the node of each VM and container but the preset's template, by VMID.
func (l *Lab) Guests() map[int]string {
	l.T.Helper()
	nodes := map[int]string{}
	for _, row := range l.List(l.T, "/cluster/resources", pvesim.Params{"type": "vm"}) {
		id, err := strconv.Atoi(row["vmid"])
		require.NoError(l.T, err)
		if id != TemplateID {
			nodes[id] = row["node"]
		}
	}
	return nodes
}

// Volumes lists the disks and files of all storages as "node/volumeID". A shared storage counts for the first node only.
func (l *Lab) Volumes() (found []string) {
	l.T.Helper()
	for i, node := range l.Nodes() {
		for _, storage := range l.List(l.T, "/nodes/"+node+"/storage", nil) {
			if storage["enabled"] != "1" || storage["shared"] == "1" && i > 0 {
				continue
			}
			for _, id := range l.VolumesOn(node, storage["storage"]) {
				found = append(found, node+"/"+id)
			}
		}
	}
	return found
}

// VolumesOn lists the volume ids of one storage, without the fixtures and the disks of the preset's template.
func (l *Lab) VolumesOn(node, storage string) (ids []string) {
	l.T.Helper()
	for _, row := range l.List(l.T, "/nodes/"+node+"/storage/"+storage+"/content", nil) {
		if row["vmid"] != strconv.Itoa(TemplateID) && !slices.Contains(l.fixtures, row["volid"]) {
			ids = append(ids, row["volid"])
		}
	}
	return ids
}

// FileText returns the content of a file on the first node, which must have it.
func (l *Lab) FileText(volumeID string) string {
	l.T.Helper()
	file, found := l.StoredFile(l.Nodes()[0], volumeID)
	require.True(l.T, found, "%s is missing", volumeID)
	return string(file.Content)
}

// RunOn runs a shell script as root on a node, and returns its output.
func (l *Lab) RunOn(node, script string) string {
	l.T.Helper()
	output, err := l.Shell(node, script)
	require.NoError(l.T, err)
	return output
}

// RequireKept fails the test unless some volume still holds the data.
func (l *Lab) RequireKept(data pvesim.DataID) {
	l.T.Helper()
	_, found := l.FindData(data)
	require.True(l.T, found, "the data of a disk is lost")
}

// Writes lists the logged requests that are no reads, as "METHOD path".
func (l *Lab) Writes() []string { return Writes(l.Sim) }

// WritesDuring lists the writes that action causes.
func (l *Lab) WritesDuring(action func()) []string {
	l.ClearRequests()
	action()
	return l.Writes()
}

// Qcow2 returns the header of a disk image with the given virtual size.
func Qcow2(size uint64) []byte {
	const clusterBitsAt, sizeAt = 23, 24
	header := make([]byte, 512)
	copy(header, "QFI\xfb\x00\x00\x00\x03")
	header[clusterBitsAt] = 16
	binary.BigEndian.PutUint64(header[sizeAt:], size)
	return header
}
