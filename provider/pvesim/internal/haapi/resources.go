package haapi

import (
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/sections"
)

var checkSID = params.Matching(`(?:[a-z]+:)?\d+|[a-z]+:\S+`, "value does not look like a valid ha resource id")

func resourceOptions(version core.Version) params.Schema {
	options := params.Schema{
		"state": params.Enum("started", "stopped", "enabled", "disabled", "ignored"), "group": params.Format(params.ConfigID),
		"max_restart": params.Int().Min(0), "max_relocate": params.Int().Min(0), "comment": commentSpec,
	}
	if version.AtLeast(9, 0) {
		options["failback"] = params.Bool()
	}
	return options
}

func resourceRoutes(r *api.Router) {
	const path = "/cluster/ha/resources"
	sid := params.Schema{"sid": params.Format(checkSID).Required()}
	kind := params.Schema{"type": params.Enum("ct", "vm")}
	options, removal := resourceOptions(r.Version), sid
	if r.Version.AtLeast(9, 0) {
		removal = sid.With(params.Schema{"purge": params.Bool()})
	}
	r.Add("GET "+path, api.Route{Params: kind, Allow: mayRead, Handle: listResources})
	r.Add("POST "+path, api.Route{Params: sid.With(kind, options), Allow: mayWrite, Handle: writing(createResource)})
	r.Add("GET "+path+"/{sid}", api.Route{Params: sid, Allow: mayRead, Handle: readResource})
	r.Add("PUT "+path+"/{sid}", api.Route{Params: sid.With(options, editParams), Allow: mayWrite, Handle: writing(updateResource)})
	r.Add("DELETE "+path+"/{sid}", api.Route{Params: removal, Allow: mayWrite, Handle: writing(deleteResource)})
	move := sid.With(params.Schema{"node": params.Format(params.NodeName).Required()})
	for _, action := range []string{"migrate", "relocate"} {
		r.Add("POST "+path+"/{sid}/"+action, api.Route{Params: move, Allow: mayWrite, Handle: writing(moveResource)})
	}
}

// sidOf completes a bare VMID with the guest's kind.
func sidOf(r *api.Request) (string, error) {
	vmid, err := strconv.Atoi(r.Params["sid"])
	if err != nil {
		return r.Params["sid"], nil
	}
	if g := r.Cluster.Guests[vmid]; g != nil {
		return g.SID(), nil
	}
	return "", core.Errorf("unable to detect SID from VMID - VM/CT %d does not exist", vmid)
}

func findResource(r *api.Request, missing string) (string, *core.HAResource, error) {
	sid, err := sidOf(r)
	resource := r.Cluster.HA.Resources[sid]
	if err == nil && resource == nil {
		err = core.Errorf(missing, sid)
	}
	return sid, resource, err
}

func resourcesFile(c *core.Cluster) sections.File {
	file := map[string]params.Values{}
	for sid, resource := range c.HA.Resources {
		file[sid] = resource.Config
	}
	return file
}

func describeResource(c *core.Cluster, sid string, options params.Schema, digest string) object {
	kind, _, _ := strings.Cut(sid, ":")
	return sections.Describe(c.HA.Resources[sid].Config, options, object{"sid": sid, "type": kind, "digest": digest})
}

func listResources(r *api.Request) (any, error) {
	c, list := r.Cluster, []object{}
	options, digest := resourceOptions(c.Version), core.Digest(resourcesFile(c))
	for _, sid := range sortedKeys(c.HA.Resources) {
		if strings.HasPrefix(sid, r.Params["type"]) {
			list = append(list, describeResource(c, sid, options, digest))
		}
	}
	return list, nil
}

func readResource(r *api.Request) (any, error) {
	sid, _, err := findResource(r, "no such resource '%s'")
	if err != nil {
		return nil, err
	}
	return describeResource(r.Cluster, sid, resourceOptions(r.Cluster.Version), core.Digest(resourcesFile(r.Cluster))), nil
}

func checkGroupParam(r *api.Request) error {
	if r.Params.Has("group") && r.Cluster.Version.AtLeast(9, 0) {
		return core.Errorf("invalid parameter 'group': %s", groupsMigrated)
	}
	return nil
}

func createResource(r *api.Request) error {
	c := r.Cluster
	sid, err := sidOf(r)
	if err != nil {
		return err
	}
	kind, id, _ := strings.Cut(sid, ":")
	if r.Params.Or("type", kind) != kind {
		return core.Errorf("types does not match")
	}
	if err := checkGroupParam(r); err != nil {
		return err
	}
	switch vmid, _ := strconv.Atoi(id); {
	case c.Guests[vmid] == nil:
		return core.Errorf("resource '%s' does not exist in cluster", sid)
	case guestOf(c, sid) == nil:
		noun := map[string]string{"vm": "VM", "ct": "container"}[kind]
		return core.Errorf("resource '%s' - guest with ID %d is not a %s", sid, vmid, noun)
	case c.HA.Resources[sid] != nil:
		return core.Errorf("create resource failed: resource ID '%s' already defined", sid)
	}
	config, err := sections.Edit(r.Params, nil, nil, resourceOptions(c.Version))
	if err == nil {
		normalize(config)
		c.HA.Resources[sid] = &core.HAResource{Config: config}
	}
	return err
}

func checkErrorState(sid string, resource *core.HAResource, requested string) error {
	if resource.State == stateError && requested != stateDisabled {
		return core.Errorf("service '%s' in error state, must be disabled and fixed first", sid)
	}
	return nil
}

func updateResource(r *api.Request) error {
	const failed = "update resources config failed: "
	c := r.Cluster
	if err := checkGroupParam(r); err != nil {
		return err
	}
	if group := r.Params["group"]; group != "" && c.HA.Groups[group] == nil {
		return core.Errorf("HA group '%s' does not exist", group)
	}
	sid, resource, err := findResource(r, failed+"no such resource '%s'")
	if err != nil {
		return err
	}
	if err := checkErrorState(sid, resource, r.Params["state"]); err != nil {
		return err
	}
	config, err := sections.Edit(r.Params, resourcesFile(c), resource.Config, resourceOptions(c.Version))
	if err != nil {
		return core.Errorf(failed+"%v", err)
	}
	normalize(config)
	resource.Config = config
	return nil
}

func deleteResource(r *api.Request) error {
	sid, _, err := findResource(r, "cannot delete service '%s', not HA managed!")
	if err != nil {
		return err
	}
	delete(r.Cluster.HA.Resources, sid)
	if r.Params.BoolOr("purge", true) {
		r.Cluster.PurgeFromHA(sid)
	}
	return nil
}

func moveResource(r *api.Request) error {
	sid, resource, err := findResource(r, "resource '%s' is not HA managed")
	if err != nil {
		return err
	}
	if err := checkErrorState(sid, resource, ""); err != nil {
		return err
	}
	resource.MoveTo = r.Params["node"]
	return nil
}
