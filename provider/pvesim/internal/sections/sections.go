// Package sections serves configuration files of named sections: list, create, read, update and delete.
// A plain endpoint is one Endpoint value.
package sections

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

// File holds the sections of one configuration file by id.
type File = map[string]params.Values

// Entry is a section as the API answers it.
type Entry = map[string]any

// Endpoint describes a collection and its items.
type Endpoint struct {
	// Path is that of the collection. An item is at Path/{ID}.
	Path, ID string
	IDSpec   params.Spec
	File     func(*core.Cluster) File

	// Options can be set and changed. A required one is required on create, and cannot be deleted.
	Options params.Schema
	// Fixed options are set on create only. Listing the id here makes it optional, for Check to fill in.
	Fixed params.Schema
	// Types holds further options by the value of the type parameter, which an update then needs too.
	Types map[string]params.Schema
	// Union is like Types for an API that takes the options of all types, and refuses another type's in its handler.
	Union map[string]params.Schema
	// Hidden options are stored and never answered. An update must repeat those in Repeated.
	Hidden, Repeated []string
	// PostToItem creates at the item's path.
	PostToItem bool
	// Filters are the list's parameters, and DeleteParams those of a deletion.
	Filters, DeleteParams params.Schema
	// HasDigest and HasDelete say whether an update takes the parameters digest and delete.
	HasDigest, HasDelete bool

	// A nil permission allows every login, except that MayUpdate and MayDelete default to MayWrite.
	MayList, MayRead, MayWrite, MayUpdate, MayDelete api.Permission
	// PublicList serves the list without a login.
	PublicList bool
	Messages

	// Check runs first, and its error is answered as it is. The action is index, create, read, update or delete.
	Check func(r *api.Request, action string) error
	// Prepare may change or refuse a section that is about to be stored.
	Prepare func(r *api.Request, id string, section params.Values) error
	// Remove, if set, carries out a deletion in place of dropping the section.
	Remove func(r *api.Request, id string) error
	// Changed runs after each write.
	Changed func(*core.Cluster)
	// Item may change the answer to a read. Listed may change an entry of the list, and says whether it is shown.
	Item   func(r *api.Request, id string, entry Entry)
	Listed func(r *api.Request, id string, entry Entry) bool
	// Order sorts the list. Without it, the list is by id.
	Order func(a, b params.Values) int
}

// Messages are an endpoint's error texts. A %s stands for the id.
type Messages struct {
	Exists, Missing string
	// MissingOnUpdate defaults to Missing. Without MissingOnDelete, deleting what is not there succeeds.
	MissingOnUpdate, MissingOnDelete string
	// These come before the text of any failure of that write.
	CreateFailed, UpdateFailed, DeleteFailed string
}

// AddTo registers the five routes.
func (e Endpoint) AddTo(r *api.Router) {
	item, id := e.Path+"/{"+e.ID+"}", params.Schema{e.ID: e.IDSpec.Required()}
	create := api.Route{Params: id.With(e.Options, e.Fixed), Variants: e.Types, Allow: e.MayWrite}
	update := api.Route{Params: id.With(e.Options.Optional()), Allow: e.MayWrite}
	if e.Types != nil {
		update.Params["type"], update.Variants = e.Fixed["type"], map[string]params.Schema{}
		for name, options := range e.Types {
			update.Variants[name] = options.Optional()
		}
	}
	for _, options := range e.Union {
		create.Params, update.Params = create.Params.With(options.Optional()), update.Params.With(options.Optional())
	}
	for _, key := range e.Repeated {
		update.Params[key] = update.Params[key].Required()
	}
	if e.MayUpdate != nil {
		update.Allow = e.MayUpdate
	}
	if e.HasDigest {
		update.Params["digest"] = params.Digest
	}
	if e.HasDelete {
		update.Params["delete"] = params.ListOf(params.ConfigID).MaxLen(4096)
	}
	create.Handle = e.writing("create", e.CreateFailed, e.create)
	update.Handle = e.writing("update", e.UpdateFailed, e.update)
	r.Add("GET "+e.Path, api.Route{Params: e.Filters, Allow: e.MayList, Public: e.PublicList, Handle: e.checked("index", e.list)})
	if e.PostToItem {
		r.Add("POST "+item, create)
	} else {
		r.Add("POST "+e.Path, create)
	}
	r.Add("GET "+item, api.Route{Params: id, Allow: e.MayRead, Handle: e.checked("read", e.read)})
	r.Add("PUT "+item, update)
	remove := api.Route{Params: id.With(e.DeleteParams), Allow: e.MayWrite, Handle: e.writing("delete", e.DeleteFailed, e.remove)}
	if e.MayDelete != nil {
		remove.Allow = e.MayDelete
	}
	r.Add("DELETE "+item, remove)
}

func (e Endpoint) checked(action string, handle api.Handler) api.Handler {
	if e.Check == nil {
		return handle
	}
	return func(r *api.Request) (any, error) {
		if err := e.Check(r, action); err != nil {
			return nil, err
		}
		return handle(r)
	}
}

func (e Endpoint) writing(action, failed string, write func(*api.Request, File, string) error) api.Handler {
	return e.checked(action, func(r *api.Request) (any, error) {
		if err := write(r, e.File(r.Cluster), r.Params[e.ID]); err != nil {
			return nil, core.Errorf("%s%v", failed, err)
		}
		if e.Changed != nil {
			e.Changed(r.Cluster)
		}
		return nil, nil
	})
}

func failure(message, id string) error {
	return core.Errorf("%s", strings.ReplaceAll(message, "%s", id))
}

func (e Endpoint) optionsOf(section params.Values) params.Schema {
	return e.Options.With(e.Types[section["type"]], e.Union[section["type"]])
}

func (e Endpoint) entry(id string, section params.Values, digest string) Entry {
	entry := Describe(section, e.optionsOf(section).With(e.Fixed), Entry{e.ID: id})
	if e.HasDigest {
		entry["digest"] = digest
	}
	for _, key := range e.Hidden {
		delete(entry, key)
	}
	return entry
}

func (e Endpoint) list(r *api.Request) (any, error) {
	file := e.File(r.Cluster)
	ids, digest, list := slices.Sorted(maps.Keys(file)), core.Digest(file), []Entry{}
	if e.Order != nil {
		slices.SortStableFunc(ids, func(a, b string) int { return e.Order(file[a], file[b]) })
	}
	for _, id := range ids {
		if entry := e.entry(id, file[id], digest); e.Listed == nil || e.Listed(r, id, entry) {
			list = append(list, entry)
		}
	}
	return list, nil
}

func (e Endpoint) read(r *api.Request) (any, error) {
	file, id := e.File(r.Cluster), r.Params[e.ID]
	if file[id] == nil {
		return nil, failure(e.Missing, id)
	}
	entry := e.entry(id, file[id], core.Digest(file))
	if e.Item != nil {
		e.Item(r, id, entry)
	}
	return entry, nil
}

func (e Endpoint) create(r *api.Request, file File, id string) error {
	if file[id] != nil {
		return failure(e.Exists, id)
	}
	section := params.Values{}
	for key := range e.Fixed {
		if r.Params.Has(key) {
			section[key] = r.Params[key]
		}
	}
	return e.store(r, file, id, section)
}

func (e Endpoint) update(r *api.Request, file File, id string) error {
	if file[id] == nil {
		return failure(cmp.Or(e.MissingOnUpdate, e.Missing), id)
	}
	return e.store(r, file, id, file[id])
}

func (e Endpoint) store(r *api.Request, file File, id string, old params.Values) error {
	section, err := Edit(r.Params, file, old, e.optionsOf(old))
	if err == nil && e.Union != nil {
		err = e.checkType(r.Params, section)
	}
	if err == nil && e.Prepare != nil {
		err = e.Prepare(r, id, section)
	}
	if err == nil {
		file[id] = section
	}
	return err
}

func (e Endpoint) checkType(request, section params.Values) error {
	own := e.optionsOf(section)
	for _, options := range e.Union {
		for key := range options {
			if _, known := own[key]; !known && request.Has(key) {
				return core.Errorf("unexpected property '%s'", key)
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(own)) {
		if own[key].IsRequired() && !section.Has(key) {
			return core.Errorf("missing value for required option '%s'", key)
		}
	}
	return nil
}

func (e Endpoint) remove(r *api.Request, file File, id string) error {
	switch {
	case file[id] == nil && e.MissingOnDelete != "":
		return failure(e.MissingOnDelete, id)
	case e.Remove != nil:
		return e.Remove(r, id)
	}
	delete(file, id)
	return nil
}

// Edit returns a copy of a section with a request's options set and its deletions made. A digest covers the whole file.
func Edit(request params.Values, file File, section params.Values, options params.Schema) (params.Values, error) {
	if sent := request["digest"]; sent != "" && sent != core.Digest(file) {
		return nil, core.Errorf("detected modified configuration - file changed by other user? Try again.")
	}
	result := params.Values{}
	maps.Copy(result, section)
	for key := range options {
		if request.Has(key) {
			result[key] = request[key]
		}
	}
	for _, key := range request.List("delete") {
		spec, known := options[key]
		if !known {
			return nil, core.Errorf("no such option '%s'", key)
		}
		if spec.IsRequired() {
			return nil, core.Errorf("unable to delete required option '%s'", key)
		}
		delete(result, key)
	}
	return result, nil
}

// Describe adds a section's values to an entry, typed as the API answers them.
func Describe(section params.Values, options params.Schema, entry Entry) Entry {
	for key, value := range section {
		entry[key] = options[key].Typed(params.ReadBack(value))
	}
	return entry
}
