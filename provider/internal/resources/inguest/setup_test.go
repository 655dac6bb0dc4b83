package inguest_test

import (
	"testing"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/testing/providertest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

type props = providertest.Props

const (
	vmid       = 200
	osTemplate = "local:vztmpl/debian-13.tar.zst"
)

var with = providertest.With

// lab has one running guest.
type lab struct {
	*providertest.Lab
	guest   providertest.Guest
	program props
}

func inVM(t *testing.T, test func(*testing.T, *lab)) {
	t.Parallel()
	providertest.OnFakeClock(t, pvesim.Options{BootDelay: 20 * time.Second}, func(base *providertest.Lab) {
		l := &lab{base, base.VM("web"), props{"vmId": vmid, "clone": props{"vmId": providertest.TemplateID}, "agent": props{"enabled": true}}}
		l.guest.Apply(l.program)
		test(base.T, l)
	})
}

func inBothKinds(t *testing.T, test func(*testing.T, *lab)) {
	t.Parallel()
	t.Run("VM", func(t *testing.T) { inVM(t, test) })
	t.Run("container", func(t *testing.T) {
		t.Parallel()
		base := providertest.NewLab(t, pvesim.Options{}).WithSSH()
		base.StoreFixture(osTemplate, make([]byte, 4096))
		l := &lab{base, base.Container("web"), props{"vmId": vmid, "osTemplate": osTemplate, "rootfs": props{"storage": "ceph", "size": "2G"}}}
		l.guest.Apply(l.program)
		test(t, l)
	})
}

func (l *lab) run(script string) string { return l.RunInGuest(l.T, vmid, script) }

// rebuild replaces the guest under its id, in one run with a resource that belongs to it.
func (l *lab) rebuild(dependent *providertest.Resource, program props) {
	l.Stack.Run(func() {
		l.guest.ForceReplace, l.guest.DeleteBeforeReplace = true, true
		l.guest.Apply(l.program)
		l.guest.ForceReplace = false
		dependent.Apply(program)
	})
}
