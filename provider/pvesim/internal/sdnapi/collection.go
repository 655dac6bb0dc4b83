package sdnapi

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/sections"
)

// collection is a file of typed sections behind the SDN lock. It differs from a sections.Endpoint in that lock, in its
// three views, and in that a request may carry the options of any type, which only the handler then refuses.
type collection struct {
	// noun is the name of the id, and what messages call a section.
	noun, path string
	idSpec     params.Spec
	// pathParams are further parameters in the path.
	pathParams params.Schema
	// types holds the options of each type. onlyType names the type if there is no choice.
	types    map[string]params.Schema
	onlyType string
	// createParams take the place of the usual parameters of a create.
	createParams params.Schema
	// A collection has either staged, or immediate if its writes need no apply.
	staged    func(core.SDNConfig) sections.File
	immediate func(*core.Cluster) sections.File
	// builtIn sections are there whatever the file holds.
	builtIn sections.File

	mayCreate, mayRead, mayChange api.Permission
	// check runs first, and its error is answered as it is. The action is index, create, read, update or delete.
	check func(r *api.Request, action string) error
	// listed says whether the caller sees a section in the list.
	listed func(r *api.Request, id string, section params.Values) bool
	// newID, if set, turns the id of a create into the stored one.
	newID func(r *api.Request) string
	// prepare may change or refuse a section that is about to be stored. On create, old is nil.
	prepare func(r *api.Request, id string, section, old params.Values) error
	// release, if set, may refuse a deletion. It is called for a missing section too if deletesMissing is set.
	release        func(r *api.Request, id string) error
	deletesMissing bool
	// describe, if set, completes an answer.
	describe func(id string, entry sections.Entry)
}

func (c collection) addTo(r *api.Router) {
	id := c.pathParams.With(params.Schema{c.noun: c.idSpec.Required()})
	typeSpec := params.Enum(slices.Sorted(maps.Keys(c.types))...)
	options := params.Schema{}.With(slices.Collect(maps.Values(c.types))...).Optional()
	views, filters := viewParams, params.Schema{}
	if c.staged == nil {
		views = nil
	}
	if c.onlyType == "" {
		filters["type"] = typeSpec
	}
	token, item := tokenParam(r.Version), c.path+"/{"+c.noun+"}"
	create := options.With(id, token, params.Schema{"type": typeSpec.Required()}, c.createParams)
	update := options.With(id, token, params.Schema{"digest": params.Digest, "delete": params.ListOf(params.ConfigID).MaxLen(4096)})

	r.Add("GET "+c.path, api.Route{Params: filters.With(views, c.pathParams), Handle: c.checked("index", c.list)})
	r.Add("POST "+c.path, api.Route{Params: create, Allow: c.mayCreate, Handle: c.checked("create", c.create)})
	r.Add("GET "+item, api.Route{Params: id.With(views), Allow: c.mayRead, Handle: c.checked("read", c.read)})
	r.Add("PUT "+item, api.Route{
		Params: update, Allow: c.mayChange, Handle: c.checked("update", locked(c.failed("update"), c.update)),
	})
	r.Add("DELETE "+item, api.Route{
		Params: id.With(token), Allow: c.mayChange, Handle: c.checked("delete", locked(c.failed("delete"), c.remove)),
	})
}

func (c collection) checked(action string, handle api.Handler) api.Handler {
	return func(r *api.Request) (any, error) {
		if c.check != nil {
			if err := c.check(r, action); err != nil {
				return nil, err
			}
		}
		return handle(r)
	}
}

func (c collection) failed(action string) string { return action + " sdn " + c.noun + " object failed" }

func (c collection) missing(id string) error {
	if c.onlyType != "" {
		return core.Errorf("sdn %s '%s' does not exist", c.noun, id)
	}
	return core.Errorf("sdn '%s' does not exist", id)
}

func (c collection) file(cluster *core.Cluster) sections.File {
	if c.staged == nil {
		return c.immediate(cluster)
	}
	return c.staged(cluster.SDN.Staged)
}

// view returns the sections that the request asks for. Only the staged ones come with a digest.
func (c collection) view(r *api.Request) (view, any) {
	staged := c.file(r.Cluster)
	if r.Params.Bool("pending") || r.Params.Bool("running") {
		return viewOf(r, staged, c.staged(r.Cluster.SDN.Running)), nil
	}
	shown := viewOf(r, staged, nil)
	for id, section := range c.builtIn {
		shown[id] = versions{current: section}
	}
	return shown, core.Digest(staged)
}

func (c collection) entry(id string, section versions, digest any) sections.Entry {
	entry := section.describe(c.types[section.either()["type"]])
	entry[c.noun], entry["digest"] = id, digest
	if c.describe != nil {
		c.describe(id, entry)
	}
	return entry
}

func (c collection) list(r *api.Request) (any, error) {
	shown, digest := c.view(r)
	list := []sections.Entry{}
	for _, id := range slices.Sorted(maps.Keys(shown)) {
		section := shown[id].either()
		if r.Params.Or("type", section["type"]) == section["type"] && c.listed(r, id, section) {
			list = append(list, c.entry(id, shown[id], digest))
		}
	}
	return list, nil
}

func (c collection) read(r *api.Request) (any, error) {
	id := r.Params[c.noun]
	shown, digest := c.view(r)
	section, found := shown[id]
	if !found {
		return nil, c.missing(id)
	}
	for key := range c.pathParams {
		if section.either()[key] != r.Params[key] {
			return nil, core.BadParam(key, "wrong %s", key)
		}
	}
	return c.entry(id, section, digest), nil
}

func (c collection) create(r *api.Request) (any, error) {
	id, kind := r.Params[c.noun], cmp.Or(c.onlyType, r.Params["type"])
	if c.newID != nil {
		id = c.newID(r)
	}
	if err := c.checkOptions(r.Params, kind); err != nil {
		return nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(c.types[kind])) {
		if c.types[kind][key].IsRequired() && !r.Params.Has(key) {
			return nil, core.Errorf("missing value for required option '%s'", key)
		}
	}
	return locked(c.failed("create"), func(r *api.Request) error {
		if c.find(r, id) != nil {
			return core.Errorf("sdn %s object ID '%s' already defined", c.noun, id)
		}
		return c.store(r, id, kind, nil)
	})(r)
}

func (c collection) find(r *api.Request, id string) params.Values {
	if section := c.builtIn[id]; section != nil {
		return section
	}
	return c.file(r.Cluster)[id]
}

func (c collection) update(r *api.Request) error {
	id := r.Params[c.noun]
	old := c.find(r, id)
	if old == nil {
		return c.missing(id)
	}
	if err := c.checkOptions(r.Params, old["type"]); err != nil {
		return err
	}
	for _, key := range r.Params.List("delete") {
		if _, known := c.types[old["type"]][key]; known && r.Params.Has(key) {
			return core.Errorf("cannot set and delete property '%s' at the same time!", key)
		}
	}
	return c.store(r, id, old["type"], old)
}

// checkOptions refuses the options of other types, and values that the file cannot hold.
func (c collection) checkOptions(request params.Values, kind string) error {
	for _, key := range slices.Sorted(maps.Keys(request)) {
		_, isOption := c.types[kind][key]
		if !isOption && !slices.Contains([]string{c.noun, "type", "lock-token", "digest", "delete"}, key) {
			return core.Errorf("unexpected property '%s'", key)
		}
		if isOption && strings.ContainsAny(request[key], "\n\r") {
			return core.Errorf("property '%s' contains a line feed", key)
		}
	}
	return nil
}

func (c collection) store(r *api.Request, id, kind string, old params.Values) error {
	file := c.file(r.Cluster)
	section, err := sections.Edit(r.Params, file, old, c.types[kind])
	if err != nil {
		return err
	}
	section["type"] = kind
	// The file keeps no blanks around a value, and no empty value.
	for key, value := range section {
		section[key] = strings.TrimSpace(value)
	}
	maps.DeleteFunc(section, func(_, value string) bool { return value == "" })
	if err := c.prepare(r, id, section, old); err != nil {
		return err
	}
	file[id] = section
	return nil
}

func (c collection) remove(r *api.Request) error {
	id := r.Params[c.noun]
	if c.find(r, id) == nil && !c.deletesMissing {
		return c.missing(id)
	}
	if c.release != nil {
		if err := c.release(r, id); err != nil {
			return err
		}
	}
	delete(c.file(r.Cluster), id)
	return nil
}
