package sequences_test

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"
)

func (s *sequence) requireDataKept() {
	for _, e := range s.state {
		for _, data := range e.data {
			_, found := s.lab.FindData(data)
			require.True(s.t, found, "the data of %s is lost", e.name)
		}
	}
}

// requireConverged holds the cluster to the program, with one object for each resource and nothing else.
func (s *sequence) requireConverged() {
	s.lab.AwaitTasks()
	s.requireDataKept()
	require.Len(s.t, s.state, len(s.program))
	volume := s.current(s.program[0])
	wanted := []string{volume.ID, "pve1/" + fileID}
	var guests []string
	for _, d := range s.program {
		e := s.current(d)
		if len(e.data) > 0 {
			require.Equal(s.t, e.data, dataOf(s.lab, e), "%s has another disk than before", d.name)
		}
		switch d.typeName {
		case fileType:
			require.Equal(s.t, d.text(), s.lab.FileText(fileID))
		case groupType:
			require.Equal(s.t, d.text(), s.lab.Get(s.t, groupPath, nil)["comment"])
		case vmType, containerType:
			require.NotContains(s.t, guests, e.ID, "two resources stand for one guest")
			guests = append(guests, e.ID)
			wanted = append(wanted, s.requireGuest(e, volume.Outputs.Text("volumeId"))...)
		}
	}
	s.removeNamedLeftovers(guests, wanted)
	require.Len(s.t, s.lab.Guests(), len(guests), "a guest is doubled or untracked: %v", s.lab.Guests())
	require.ElementsMatch(s.t, wanted, s.lab.Volumes(), "a disk or file is missing or untracked")
}

// requireGuest returns the guest's own disk and seed ISO.
func (s *sequence) requireGuest(e *entry, volumeID string) (volumes []string) {
	d, guest := e.of, s.guest(e.ID)
	config := guest.CurrentConfig()
	require.Equal(s.t, d.node, guest.Node(), d.name)
	require.Equal(s.t, "running", guest.Status(), d.name)
	require.Equal(s.t, strconv.Itoa(d.memory()), config["memory"], d.name)
	require.Contains(s.t, config["scsi0"]+config["rootfs"], fmt.Sprintf("size=%dG", 1+d.revision), d.name)
	if d.holdsVolume {
		require.Contains(s.t, config["scsi1"], volumeID, d.name)
	}
	if d.typeName == vmType {
		require.Contains(s.t, s.lab.VMCloudInit(s.t, guest.VMID()).UserData, d.text(), d.name)
	}
	for key, value := range config {
		id, _, _ := strings.Cut(value, ",")
		if key == "scsi0" || key == "rootfs" || strings.HasPrefix(id, "local:iso/") {
			volumes = append(volumes, d.node+"/"+id)
		}
	}
	return volumes
}

// removeNamedLeftovers removes what a killed create made for a resource that the provider was never again asked to create,
// because it was renamed since, or its forced replacement was not repeated. Pulumi's warning of the pending create names it.
func (s *sequence) removeNamedLeftovers(guests, volumes []string) {
	for vmid := range s.lab.Guests() {
		guest := s.guest(strconv.Itoa(vmid))
		config := guest.Config()
		name := config["name"] + config["hostname"]
		if slices.Contains(guests, guest.ID) || !s.pendingCreates[name] {
			continue
		}
		s.count("left to Pulumi's warning")
		require.Contains(s.t, config["description"], "being created by Pulumi")
		guest.RemoveByHand()
		delete(s.pendingCreates, name)
		s.removedByHand = append(s.removedByHand, guest.ID)
	}
	for _, id := range s.lab.Volumes() {
		named := slices.ContainsFunc(s.removedByHand, func(vmid string) bool { return strings.Contains(id, "pulumi-cloudinit-"+vmid+"-") })
		for name := range s.pendingCreates {
			named = named || strings.Contains(id, "vm-999999999-"+name+"-")
		}
		if named && !slices.Contains(volumes, id) {
			s.deleteVolume(id)
		}
	}
}

// deleteVolume takes an id of the form node/storage:name.
func (s *sequence) deleteVolume(id string) {
	node, volumeID, _ := strings.Cut(id, "/")
	storage, _, _ := strings.Cut(volumeID, ":")
	s.lab.Do(s.t, http.MethodDelete, "/nodes/"+node+"/storage/"+storage+"/content/"+volumeID, nil)
}

// requireSettledAndDestroyed checks that a refresh and an up have nothing left to do, and that a destroy leaves nothing.
func (s *sequence) requireSettledAndDestroyed() {
	require.NoError(s.t, s.execute(command{refresh: true}))
	writes := s.lab.WritesDuring(func() { require.NoError(s.t, s.execute(command{up: true})) })
	require.Empty(s.t, writes, "up had more to do after a refresh")
	s.requireDataKept()
	s.messages = ""
	require.NoError(s.t, s.execute(command{destroy: true}))
	require.Empty(s.t, s.lab.Guests(), "left by destroy")
	require.False(s.t, s.hasGroup(), "the group is left by destroy")
	for _, id := range s.lab.Volumes() {
		_, volumeID, _ := strings.Cut(id, "/")
		require.Regexp(s.t, regexp.QuoteMeta(volumeID)+".* is left in place", s.messages, "left by destroy in silence")
	}
}
