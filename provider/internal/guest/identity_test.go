package guest_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

var notStarted = props{"started": false}

// declaredIdentity pins what Proxmox would otherwise choose anew for each guest.
func (s *subject) declaredIdentity() props {
	return byKind(s, props{"smbios": props{"uuid": "11111111-2222-3333-4444-555555555555"}},
		props{"networks": props{"net0": props{"bridge": "vmbr0", "macAddress": "BC:24:11:00:00:01"}}})
}

// otherOrigin changes an input that is used at creation only.
func (s *subject) otherOrigin() props {
	return byKind(s, props{"clone": props{"vmId": providertest.TemplateID}, "disks": nil}, props{"password": "another one"})
}

// upKilledAtTheEnd leaves the guest finished and still marked. The kill comes after the engine's record, or just before it.
func (s *subject) upKilledAtTheEnd(program props, recorded bool) {
	before := *s.Resource
	s.Lab.Stack.SkipShutdown = true
	s.Apply(program)
	s.Lab.Stack.SkipShutdown = false
	if !recorded {
		*s.Resource = before
	}
}

func TestOldEntryNeverDestroysTheSuccessorThatGotItsID(t *testing.T) {
	for name, declared := range map[string]bool{"generated": false, "declared": true} {
		t.Run(name, func(t *testing.T) {
			onBothKinds(t, func(t *testing.T, s *subject) {
				program := s.program(notStarted)
				if declared {
					program = s.program(notStarted, s.declaredIdentity())
				}
				s.Up(program)
				old := *s.Resource
				s.RemoveByHand()
				s.ForceReplace = true
				s.Apply(program)
				s.ForceReplace = false
				require.Equal(t, old.ID, s.ID)

				// The engine repeats a delete that a failed run left, after it has compared the successor.
				s.Lab.Stack.Run(func() {
					s.Apply(program)
					pending := old
					pending.Destroy()
				})
				// Another process either knows the successor or stops.
				_, err := old.TryDestroy()
				assert.Equal(t, declared, err == nil, "%v", err)
				require.Len(t, s.Lab.Guests(), 1)
				s.RequireSettled(program)
				s.requireDestroyed()
			})
		})
	}
}

func TestGuestWithADeclaredIdentityIsDestroyedOnlyWithItsID(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		s.Up(s.program(notStarted, s.declaredIdentity(), props{"description": "one"}))
		program := s.program(notStarted, s.declaredIdentity())
		s.Up(program)
		id := strings.TrimSpace(s.Config()["description"])
		require.Regexp(t, `^<!--.*-->$`, id)

		s.Set(pvesim.Params{"description": "by hand"})
		assert.Contains(t, s.Refresh().Warnings, id)
		s.Up(providertest.With(program, props{"memory": 1024}))
		_, err := s.TryDestroy()
		require.ErrorContains(t, err, id)
		s.Set(pvesim.Params{"description": id + "\nby hand"})
		s.requireDestroyed()
	})
}

func TestGuestThatWasFinishedButNotRecordedIsPickedUp(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		s.upKilledAtTheEnd(s.program(), false)
		other := s.Lab.NewStack("other").Resource(s.kind, "db")
		other.Apply(s.program())
		other.Destroy()

		twin := s.Lab.NewStack("test")
		twin.ProviderID = "of another backend"
		_, err := twin.Resource(s.kind, "db").TryApply(s.program())
		require.ErrorContains(t, err, "another stack of the same name")

		moved := s.program(props{"node": "pve2", byKind(s, "name", "hostname"): "renamed"})
		s.Up(moved)
		assert.Equal(t, map[int]string{100: "pve2"}, s.Lab.Guests())
		s.RequireSettled(moved)

		data := s.Data(s.mainSlot())
		s.ForceReplace = true
		s.Up(moved)
		assert.NotEqual(t, data, s.Data(s.mainSlot()))
		assert.Len(t, s.Lab.Guests(), 1)
		assert.Empty(t, s.Config()["description"])
	})
}

func TestLeftoverOfOtherInputsStopsTheRun(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		s.upKilledAtTheEnd(s.program(), false)
		for _, change := range []props{s.otherOrigin(), {"vmId": 300}, byKind(s, s.otherOrigin(), props{"unprivileged": false})} {
			assert.Empty(t, s.Lab.WritesDuring(func() {
				_, err := s.TryApply(s.program(change))
				require.ErrorContains(t, err, "100 on pve1 for this resource")
			}))
		}
		s.Up(s.program())
		assert.Len(t, s.Lab.Guests(), 1)
	})
}

func TestRecordedGuestThatIsStillMarked(t *testing.T) {
	t.Run("is unmarked by a refresh", func(t *testing.T) {
		onBothKinds(t, func(t *testing.T, s *subject) {
			s.upKilledAtTheEnd(s.program(), true)
			s.RequireSettled(s.program())
			assert.Empty(t, s.Config()["description"])
		})
	})
	t.Run("is unmarked by the run that picks up another", func(t *testing.T) {
		onBothKinds(t, func(t *testing.T, s *subject) {
			second := &subject{Guest: providertest.Guest{Resource: s.Lab.Resource(s.kind, "second"), Lab: s.Lab}, kind: s.kind}
			s.upKilledAtTheEnd(s.program(), true)
			second.upKilledAtTheEnd(s.program(), false)
			s.Lab.Stack.Run(func() {
				second.Apply(s.program())
				s.Apply(s.program())
			})
			assert.Empty(t, s.Config()["description"])
		})
	})
	t.Run("is replaced for a change", func(t *testing.T) {
		onBothKinds(t, func(t *testing.T, s *subject) {
			s.upKilledAtTheEnd(s.program(), true)
			s.ReplaceOnChanges = []string{"clone", "password"}
			s.Up(s.program(s.otherOrigin()))
			assert.Equal(t, map[int]string{101: "pve1"}, s.Lab.Guests())
		})
	})
	t.Run("survives a forced replacement, which says so and works when repeated", func(t *testing.T) {
		onBothKinds(t, func(t *testing.T, s *subject) {
			s.upKilledAtTheEnd(s.program(), true)
			old, data := *s.Resource, s.Data(s.mainSlot())
			s.ForceReplace = true
			_, err := s.TryApply(s.program())
			require.ErrorContains(t, err, "neither rebuilt nor destroyed")
			old.Destroy()
			s.Lab.RequireKept(data)

			s.Apply(s.program())
			assert.Equal(t, map[int]string{101: "pve1"}, s.Lab.Guests())
		})
	})
}

func TestNotesThatLeaveNoRoomForTheMarksAreStoredWhole(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		notes := strings.Repeat("x", 8190)
		program := s.program(s.declaredIdentity(), props{"description": notes})
		assert.Empty(t, s.Up(program).Warnings)
		assert.Equal(t, notes, strings.TrimSpace(s.Config()["description"]))
		s.RequireSettled(program)
		s.requireDestroyed()
	})
}

func TestRestoredGuestIsRecognisedOrStopsTheRun(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		program := s.program(notStarted)
		s.Up(program)
		s.Lab.Do(t, "POST", "/nodes/pve1/vzdump", pvesim.Params{"vmid": s.ID, "storage": "local"})
		archive := s.Lab.List(t, "/nodes/pve1/storage/local/content", pvesim.Params{"content": "backup"})[0]["volid"]
		restore := func(unique int) {
			params := byKind(s, pvesim.Params{"archive": archive}, pvesim.Params{"ostemplate": archive, "restore": 1})
			params["vmid"], params["force"], params["unique"], params["storage"] = s.ID, 1, unique, "ceph"
			s.Lab.Do(t, "POST", "/nodes/pve1/"+byKind(s, "qemu", "lxc"), params)
		}
		restore(0)
		s.RequireSettled(program)

		restore(1)
		for _, verb := range []func() (*providertest.Result, error){s.TryRefresh, s.TryDestroy} {
			_, err := verb()
			require.ErrorContains(t, err, "pulumi import proxmox:index:"+s.kind+" db 100")
		}
		s.Import("100")
		s.RequireSettled(program)
	})
}

func TestRestoredDiskIsNotSwappedForTheVolume(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		volume := s.Lab.Resource("Volume", "data")
		volume.Up(props{"node": "pve1", "storage": "ceph", "size": "1G"})
		slot := byKind(s, "scsi1", "mp0")
		program := func(disk props, notes string) props {
			return s.program(notStarted, props{"description": notes},
				byKind(s, props{"disks": props{slot: disk}}, props{"mounts": props{slot: providertest.With(disk, props{"path": "/data"})}}))
		}
		attached := props{"volumeId": volume.Outputs.Text("volumeId")}
		s.Up(program(attached, "one"))
		s.Set(pvesim.Params{slot: byKind(s, "ceph:1", "ceph:1,mp=/data")})
		restored := s.Config()[slot]

		s.RequireRefused(program(attached, "two"), "as after a restore")
		s.Refresh()
		s.RequireRefused(program(attached, "one"), "as after a restore")
		s.Up(program(props{"storage": "ceph", "size": "1G"}, "two"))
		assert.Equal(t, restored, s.Config()[slot])
	})
}

func TestCreationOnlyChangeStaysVisibleUntilItIsUndoneOrApplied(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		input := byKind(s, "clone", "password")
		first := s.program(notStarted, byKind(s, s.otherOrigin(), props{"password": "the first"}))
		changed := providertest.With(first, byKind(s, props{"clone": props{"name": "ubuntu-template"}}, s.otherOrigin()))
		s.Up(first)
		assert.Contains(t, s.Up(changed).Warnings, "pulumi up --replace")
		s.RequireSettled(changed)
		s.Up(providertest.With(changed, props{"memory": 1024}))
		assert.Equal(t, byKind(s, `{"vmId":9000}`, "the first"), s.Outputs.Text("unappliedChanges."+input))
		assert.Equal(t, s.IsContainer(), s.Outputs.IsSecret("unappliedChanges."+input))

		assert.NotContains(t, s.Up(first).Warnings, "creation only")
		assert.Nil(t, s.Outputs.Get("unappliedChanges"))
		s.Up(changed)
		s.ForceReplace = true
		s.Up(changed)
		assert.Nil(t, s.Outputs.Get("unappliedChanges"))
	})
}

func TestGuestThatWasImportedUnderANewNameOutlivesItsOldEntry(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		program := s.program(notStarted)
		s.Up(program)
		renamed := s.Lab.Resource(s.kind, "renamed")
		imported := renamed.Import(s.ID)
		// After an update, the two entries have the same inputs and outputs but for the record of the import.
		imported = providertest.With(imported, props{"memory": 1024})
		renamed.Up(imported)

		s.Lab.Stack.Run(func() {
			renamed.Apply(imported)
			assert.Contains(t, s.Destroy().Messages, `the resource "renamed" manages it now`)
		})
		require.Len(t, s.Lab.Guests(), 1)
		renamed.RequireSettled(imported)
		renamed.Destroy()
		require.Empty(t, s.Lab.Guests())
	})
}

func TestDestroyWithARefreshRemovesAGuestThatTwoEntriesHave(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		s.Up(s.program(notStarted))
		second := s.Lab.Resource(s.kind, "second")
		second.Import(s.ID)
		s.Lab.Stack.Run(func() {
			s.Refresh()
			second.Refresh()
			s.Destroy()
			second.Destroy()
		})
		require.Empty(t, s.Lab.Guests())
	})
}

func TestRenameWithoutAnAliasThatFailsKeepsTheGuest(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		program := s.program(notStarted, props{"vmId": 150})
		s.Up(program)
		// With --continue-on-error the engine deletes the old entry although the new one failed.
		s.Lab.Stack.Run(func() {
			_, err := s.Lab.Resource(s.kind, "renamed").TryApply(program)
			require.ErrorContains(t, err, "aliases")
			_, err = s.TryDestroy()
			require.ErrorContains(t, err, `still declares this object, as "renamed"`)
		})
		s.RequireSettled(program)
		s.requireDestroyed()
	})
}

func TestRefreshNamesTheGuestOfAKilledReplacement(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *subject) {
		program := s.program(notStarted)
		s.Up(program)
		assert.Empty(t, s.Refresh().Warnings)
		s.Lab.Stack.SkipShutdown = true
		unrecorded := s.Lab.Resource(s.kind, "db")
		unrecorded.Apply(program)
		s.Lab.Stack.SkipShutdown = false
		assert.Regexp(t, "an interrupted run began .* "+unrecorded.ID+" as a replacement", s.Refresh().Warnings)

		s.ForceReplace = true
		s.Apply(program)
		s.ForceReplace = false
		assert.Equal(t, unrecorded.ID, s.ID)
		assert.Len(t, s.Lab.Guests(), 1)
	})
}
