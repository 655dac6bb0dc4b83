package section

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// Store reads and writes one shape of endpoint.
type Store interface {
	// Read returns nil, and no error, only on Proxmox's word that the object does not exist.
	Read(ctx context.Context, o *Object) (settings.Config, error)
	// Create gets the object's names among the values, and makes it through [Object.SendCreate].
	Create(ctx context.Context, o *Object, values settings.Config) error
	// Update gets the keys that change, with "" for one to remove.
	Update(ctx context.Context, o *Object, live, writes settings.Config) error
	Delete(ctx context.Context, o *Object) error
}

// Named is Proxmox's usual shape: POST to the collection, and GET, PUT and DELETE on the item.
// PUT merges, removes the keys in its delete parameter, and takes the digest that GET gave.
type Named struct {
	// Fixed is sent on creation only. An object of another type than the one in it counts as missing.
	Fixed settings.Config
	// PostToItem is for an endpoint that creates at the item's path.
	PostToItem bool
	// NoDelete is for a PUT without a delete parameter. A removed key is then sent as its default, or empty.
	NoDelete bool
	// DeleteIsArray is for a delete parameter that is repeated for each key.
	DeleteIsArray bool
	// Repeat lists the keys that every PUT must have.
	Repeat []string
	// Listed says that the collection's listing has all of an item's values, so that a refresh reads it once for all items.
	Listed bool
	// ListParams are sent for that listing, and ListKey names its rows if the path's last placeholder does not.
	ListParams pve.Params
	ListKey    string
}

// Read implements [Store].
func (n Named) Read(ctx context.Context, o *Object) (settings.Config, error) {
	if row := n.listed(ctx, o); row != nil {
		return n.ifOwnType(ctx, o, row)
	}
	live := pve.Values{}
	err := o.API.Get(ctx, o.Path(), nil, &live)
	switch {
	case err == nil:
		return n.ifOwnType(ctx, o, live)
	case o.IsMissing(err):
		return nil, nil
	}
	return nil, err
}

// listed returns nil for whatever reason, as only the item's own path tells whether it is missing or hidden.
func (n Named) listed(ctx context.Context, o *Object) settings.Config {
	if !n.Listed || !o.Refreshing {
		return nil
	}
	name := strings.Trim(path.Base(o.Spec.Path), "{}")
	rows, _ := o.Listing(ctx, path.Dir(o.Path()), n.ListParams)
	for _, row := range rows {
		if row[cmp.Or(n.ListKey, name)] == o.Names[name] {
			return maps.Clone(row)
		}
	}
	return nil
}

func (n Named) ifOwnType(ctx context.Context, o *Object, live settings.Config) (settings.Config, error) {
	own := n.Fixed["type"]
	if own == "" || live["type"] == own {
		return live, nil
	}
	if r := lifecycle.Current(ctx); r.Importing || r.IsNew() && o.Writing {
		return nil, fmt.Errorf("%s exists, and %w %s, not %s; import it as that type's resource", o, ErrOtherType, live["type"], own)
	}
	// Ours is gone, and another has its name.
	return nil, nil
}

// Create implements [Store].
func (n Named) Create(ctx context.Context, o *Object, values settings.Config) error {
	return o.SendCreate(ctx, n.CreateCall(o, values))
}

// CreateCall is the request that Create sends.
func (n Named) CreateCall(o *Object, values settings.Config) pve.Call {
	call := pve.Call{Method: http.MethodPost, Path: o.Path(), Params: Params(o, values)}
	maps.Copy(call.Params, Params(o, n.Fixed))
	inPath := o.Spec.Path
	if !n.PostToItem {
		call.Path, inPath = call.Path[:strings.LastIndex(call.Path, "/")], o.collection()
	}
	maps.DeleteFunc(call.Params, func(key string, _ any) bool { return strings.Contains(inPath, "{"+key+"}") })
	return call
}

// Update implements [Store].
func (n Named) Update(ctx context.Context, o *Object, live, writes settings.Config) error {
	return o.Send(ctx, "update", n.UpdateCall(o, live, writes))
}

// UpdateCall is the request that Update sends.
func (n Named) UpdateCall(o *Object, live, writes settings.Config) pve.Call {
	values := settings.Config{}
	for _, key := range slices.Concat(n.Repeat, []string{"digest"}) {
		if live[key] != "" {
			values[key] = live[key]
		}
	}
	var removed []string
	for _, key := range slices.Sorted(maps.Keys(writes)) {
		switch {
		case n.NoDelete:
			values[key] = cmp.Or(writes[key], o.Table.Default(key))
		case writes[key] == "":
			removed = append(removed, key)
			delete(values, key)
		default:
			values[key] = writes[key]
		}
	}
	params := Params(o, values)
	if len(removed) > 0 && n.DeleteIsArray {
		params["delete"] = removed
	} else if len(removed) > 0 {
		params["delete"] = strings.Join(removed, ",")
	}
	return pve.Call{Method: http.MethodPut, Path: o.Path(), Params: params}
}

// Delete implements [Store].
func (n Named) Delete(ctx context.Context, o *Object) error {
	// The path would also delete an object of another type that has taken the name.
	if n.Fixed["type"] != "" {
		if live, err := o.Read(ctx); live == nil {
			return err
		}
	}
	return o.Send(ctx, "delete", pve.Call{Method: http.MethodDelete, Path: o.Path()})
}

// Params turns values into a request's parameters, with a repeated one for each array.
func Params(o *Object, values settings.Config) pve.Params {
	params := pve.Params{}
	for key, value := range values {
		params[key] = value
		if o.Table.IsArray(key) {
			params[key] = strings.Split(value, "\n")
		}
	}
	return params
}
