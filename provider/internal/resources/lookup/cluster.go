package lookup

import (
	"context"
	"slices"
	"strings"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// GetHaStatus is the function getHaStatus.
type GetHaStatus struct{}

// GetHaStatusResult is its result.
type GetHaStatusResult struct {
	Quorate bool          `pulumi:"quorate"`
	Manager string        `pulumi:"manager"`
	Guests  []HaGuestInfo `pulumi:"guests"`
}

// HaGuestInfo is an item of the result.
type HaGuestInfo struct {
	VMID  int    `pulumi:"vmId"`
	Node  string `pulumi:"node"`
	State string `pulumi:"state"`
}

// Annotate describes the function.
func (f *GetHaStatus) Annotate(a infer.Annotator) {
	a.Describe(f, "Reports the HA manager's view of the cluster. Needs `Sys.Audit` on `/`.")
}

// Annotate describes the result.
func (r *GetHaStatusResult) Annotate(a infer.Annotator) {
	a.Describe(&r.Quorate, "Whether the cluster has a quorum.")
	a.Describe(&r.Manager, "The node on which the manager is active. Empty if there is none.")
	a.Describe(&r.Guests, "The guests under HA, by id.")
}

// Annotate describes the fields.
func (i *HaGuestInfo) Annotate(a infer.Annotator) {
	a.Describe(i, "A guest under HA.")
	a.Describe(&i.VMID, "The guest's id.")
	a.Describe(&i.Node, "The node that it is on.")
	a.Describe(&i.State, "Its state, such as `started`, `migrate` or `error`.")
}

// Invoke implements the function.
func (*GetHaStatus) Invoke(ctx context.Context, _ infer.FunctionRequest[NoArgs]) (r infer.FunctionResponse[GetHaStatusResult], err error) {
	rows, err := readRows(ctx, "/cluster/ha/status/current", nil, "id")
	r.Output.Guests = []HaGuestInfo{}
	for _, row := range rows {
		switch row["type"] {
		case "quorum":
			r.Output.Quorate = propstr.Bool(row["quorate"])
		case "master":
			r.Output.Manager = row["node"]
		case "service":
			_, id, _ := strings.Cut(row["sid"], ":")
			r.Output.Guests = append(r.Output.Guests, HaGuestInfo{number(id), row["node"], row["state"]})
		}
	}
	slices.SortFunc(r.Output.Guests, func(a, b HaGuestInfo) int { return a.VMID - b.VMID })
	return r, err
}

// GetVnets is the function getVnets.
type GetVnets struct{}

// GetVnetsResult is its result.
type GetVnetsResult struct {
	Vnets []VnetInfo `pulumi:"vnets"`
}

// VnetInfo is an item of the result.
type VnetInfo struct {
	Name  string `pulumi:"name"`
	Zone  string `pulumi:"zone"`
	Tag   int    `pulumi:"tag"`
	Alias string `pulumi:"alias"`
}

// Annotate describes the function.
func (f *GetVnets) Annotate(a infer.Annotator) {
	a.Describe(f, "Lists the SDN vnets that have been applied, as far as the login may see them.")
}

// Annotate describes the result.
func (r *GetVnetsResult) Annotate(a infer.Annotator) {
	a.Describe(&r.Vnets, "The vnets, by name.")
}

// Annotate describes the fields.
func (i *VnetInfo) Annotate(a infer.Annotator) {
	a.Describe(i, "A vnet in a listing.")
	a.Describe(&i.Name, "Its name, which a NIC takes as its `bridge`.")
	a.Describe(&i.Zone, "Its zone.")
	a.Describe(&i.Tag, "Its VLAN or VXLAN id, or 0.")
	a.Describe(&i.Alias, "Its longer name.")
}

// Invoke implements the function.
func (*GetVnets) Invoke(ctx context.Context, _ infer.FunctionRequest[NoArgs]) (r infer.FunctionResponse[GetVnetsResult], err error) {
	r.Output.Vnets, err = list(ctx, "/cluster/sdn/vnets", pve.Params{"running": true}, "vnet", func(row pve.Values) VnetInfo {
		return VnetInfo{row["vnet"], row["zone"], number(row["tag"]), row["alias"]}
	})
	return r, err
}
