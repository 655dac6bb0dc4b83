package section

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// OnEachNode makes a [Spec.List] of a function that lists one node's objects. Nodes that are offline are passed over.
func OnEachNode(list func(ctx context.Context, api *pve.Client, node string) ([]string, error)) Lister {
	return func(ctx context.Context, api *pve.Client) (ids []string, err error) {
		nodes, err := api.Nodes(ctx)
		for _, node := range nodes {
			if node.Online {
				found, listErr := list(ctx, api, node.Name)
				ids, err = append(ids, found...), cmp.Or(err, listErr)
			}
		}
		return ids, err
	}
}

// Lister gives the ids of objects.
type Lister func(ctx context.Context, api *pve.Client) ([]string, error)

// FromRows makes a [Spec.List] of one listing. id returns "" for a row to leave out.
func FromRows(path string, id func(row pve.Values) string) Lister {
	return func(ctx context.Context, api *pve.Client) (ids []string, err error) {
		rows, err := Rows(ctx, api, path)
		for _, row := range rows {
			ids = append(ids, id(row))
		}
		return slices.DeleteFunc(ids, func(id string) bool { return id == "" }), err
	}
}

// listingAge lets the resources of one refresh share a listing.
const listingAge = 10 * time.Second

// Rows is a shared read of a listing. The caller must not change the rows.
func Rows(ctx context.Context, api *pve.Client, path string) ([]pve.Values, error) {
	return api.RowsQuery(path, nil, listingAge).Get(ctx, api)
}

// Listing is [Rows] in a refresh. Otherwise it is shared only among callers that ask at the same time.
func (o *Object) Listing(ctx context.Context, path string, params pve.Params) ([]pve.Values, error) {
	query := o.API.RowsQuery(path, params, listingAge)
	if o.Refreshing {
		return query.Get(ctx, o.API)
	}
	return query.Fresh(ctx, o.API)
}

// IDs lists the objects that may be of the spec's type.
func (s Spec) IDs(ctx context.Context, api *pve.Client) ([]string, error) {
	if s.List != nil {
		return s.List(ctx, api)
	}
	return s.idsBelow(ctx, api, settings.Config{})
}

// idsBelow fills in the next name of the path from the listing in front of it.
func (s Spec) idsBelow(ctx context.Context, api *pve.Client, names settings.Config) (ids []string, err error) {
	for _, match := range placeholder.FindAllStringSubmatchIndex(s.Path, -1) {
		key := s.Path[match[2]:match[3]]
		if names[key] != "" {
			continue
		}
		rows, err := Rows(ctx, api, fill(s.Path[:match[0]-1], names, escape))
		for _, row := range rows {
			builtIn := row["origin"] == "builtin" || !s.Restores && slices.Contains(s.Permanent, row[key])
			if row[key] == "" || row["status"] == "offline" || builtIn {
				continue
			}
			next := maps.Clone(names)
			next[key] = row[key]
			found, listErr := s.idsBelow(ctx, api, next)
			ids, err = append(ids, found...), cmp.Or(err, listErr)
		}
		return ids, err
	}
	return []string{fill(s.idTemplate(), names, verbatim)}, nil
}
