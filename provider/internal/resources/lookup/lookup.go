// Package lookup has the functions that list what a cluster has, whoever made it.
package lookup

import (
	"context"
	"slices"
	"strconv"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// Functions lists the package's functions.
func Functions() []infer.InferredFunction {
	return []infer.InferredFunction{
		infer.Function(&GetPools{}), infer.Function(&GetUsers{}), infer.Function(&GetGroups{}), infer.Function(&GetRoles{}),
		infer.Function(&GetHaStatus{}), infer.Function(&GetVnets{}),
	}
}

// NoArgs are the arguments of a function that takes none.
type NoArgs struct{}

// list converts the rows of a listing, sorted by one of their keys. The result is never nil.
func list[T any](ctx context.Context, path string, params pve.Params, sortKey string, convert func(pve.Values) T) ([]T, error) {
	rows, err := readRows(ctx, path, params, sortKey)
	items := make([]T, len(rows))
	for i, row := range rows {
		items[i] = convert(row)
	}
	return items, err
}

func readRows(ctx context.Context, path string, params pve.Params, sortKey string) (rows []pve.Values, err error) {
	c, err := cluster.From(ctx)
	if err == nil {
		err = c.API.Get(ctx, path, params, &rows)
	}
	slices.SortFunc(rows, func(a, b pve.Values) int { return settings.CompareSlots(a[sortKey], b[sortKey]) })
	return rows, err
}

// sorted splits one of Proxmox's lists. The result is never nil.
func sorted(text string) []string {
	return append([]string{}, slices.Sorted(slices.Values(propstr.List(text)))...)
}

func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}
