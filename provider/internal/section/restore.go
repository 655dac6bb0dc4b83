package section

import (
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

func (o *Object) restores() bool { return o.Restores && (o.isSingleton() || o.isPermanent()) }

// plan is the table's plan. For an object that is restored, it also keeps the earlier values in the request's memory.
func (o *Object) plan(r *lifecycle.Request, in settings.Input) *settings.Plan {
	if !o.restores() {
		return o.Table.Plan(in)
	}
	in.Restore = settings.Config{}
	for _, at := range o.Table.Settings() {
		earlier, changed := r.Memory[at.Name()].(string)
		if !changed {
			earlier = o.Table.Stored(in.Live, at)
		}
		in.Restore[at.Name()] = earlier
	}
	plan := o.Table.Plan(in)
	after := plan.Result(in.Live)
	for _, at := range o.Table.Settings() {
		if in.Now.Has(at.Path...) && !at.Same(o.Table.Stored(in.Live, at), o.Table.Stored(after, at)) {
			r.Memory[at.Name()] = in.Restore[at.Name()]
		}
	}
	return plan
}

// forgetDropped follows a write that has put back the settings which are no longer declared.
func (o *Object) forgetDropped(r *lifecycle.Request) {
	for _, at := range o.Table.Settings() {
		if r.Dropped(at.Path...) {
			delete(r.Memory, at.Name())
		}
	}
}
