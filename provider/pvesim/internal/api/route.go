// Package api is the simulator's HTTP layer: authentication, routing, validation, faults and the request log.
package api

import (
	"net/http"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

// Module is one area of the API.
type Module struct {
	// Routes adds the area's routes for r.Version. The table is shared by all simulators, so it holds no state.
	Routes func(r *Router)
	// Setup, if set, seeds a new cluster for c.Preset. It holds the cluster's mutex.
	Setup func(c *core.Cluster) error
	// Upgrade, if set, runs after c.Version has changed.
	Upgrade func(c *core.Cluster)
}

// Handler answers a request with its data: a core.UPID for a task. It holds the cluster's mutex.
// The data is encoded before the mutex is released.
type Handler func(r *Request) (any, error)

// Permission is the check declared on a route. It runs before validation, on the parameters as sent.
type Permission func(r *Request) error

// Route is one method on one path.
type Route struct {
	// Params lists the parameters. Those in the path are added, with the usual formats, unless listed.
	Params params.Schema
	// Variants holds further parameters for each value of the type parameter.
	Variants map[string]params.Schema
	// Extra, if set, returns specs that one cluster adds to Params or puts in their place.
	Extra func(c *core.Cluster) params.Schema
	// Allow is nil if any authenticated caller may call.
	Allow  Permission
	Handle Handler
	// Public routes need no authentication, and NoToken routes refuse API tokens.
	Public, NoToken bool
	// Local routes run on the node that received the request, whichever node the path names.
	Local bool
	// ReadMultipart, if set, reads a multipart body after the permission check, without the cluster's mutex.
	// It adds form fields to raw; its result becomes Request.Upload.
	ReadMultipart func(r *http.Request, raw params.Raw) (any, error)

	template string
}

// Request is a call being handled. Its Node is the one in the path, or else the one that received it.
type Request struct {
	*core.Proc
	// Params holds the path's parameters too. The handler may change it.
	Params params.Values
	// Nulls lists the parameters that a JSON body set to null.
	Nulls  []string
	Upload any
	// Envelope holds siblings of data, such as total and changes.
	Envelope map[string]any
}

// VMID returns the vmid parameter.
func (r *Request) VMID() int { return r.Params.Int("vmid") }

// Expand replaces each {name} in an ACL path with that parameter.
func (r *Request) Expand(path string) string {
	parts := strings.Split(path, "/")
	for i, part := range parts {
		if name, ok := placeholder(part); ok {
			parts[i] = r.Params[name]
		}
	}
	return acl.NormalizePath(strings.Join(parts, "/"))
}

// Needs allows callers who hold all the privileges on a path such as /vms/{vmid}.
func Needs(path string, privileges ...string) Permission {
	return func(r *Request) error { return r.Require(r.Expand(path), privileges...) }
}

// NeedsAny allows callers who hold one of the privileges on the path.
func NeedsAny(path string, privileges ...string) Permission {
	return func(r *Request) error { return r.RequireAny(r.Expand(path), privileges...) }
}

// All allows callers who pass every check.
func All(checks ...Permission) Permission {
	return func(r *Request) error {
		for _, check := range checks {
			if err := check(r); err != nil {
				return err
			}
		}
		return nil
	}
}

// Either allows callers who pass one check. Like the server, it does not say what was missing.
func Either(checks ...Permission) Permission {
	return func(r *Request) error {
		for _, check := range checks {
			if check(r) == nil {
				return nil
			}
		}
		return core.Forbidden("")
	}
}

// Router is the route table of one version.
type Router struct {
	Version core.Version
	root    branch
}

type branch struct {
	fixed    map[string]*branch
	variable *branch
	methods  map[string]*Route
}

// NewRouter builds the table of a version.
func NewRouter(version core.Version, modules []Module) *Router {
	router := &Router{Version: version}
	for _, module := range modules {
		if module.Routes != nil {
			module.Routes(router)
		}
	}
	return router
}

var pathSpecs = params.Schema{
	"node":    params.Format(params.NodeName),
	"vmid":    params.Int().Check(params.VMID),
	"storage": params.Format(params.StorageID),
}

// Add registers a route such as "GET /nodes/{node}/qemu/{vmid}/config".
// A last segment written {name...} takes the rest of the path, slashes included.
func (r *Router) Add(pattern string, route Route) {
	method, template, _ := strings.Cut(pattern, " ")
	route.template, route.Params = template, route.Params.With()
	at := &r.root
	for _, segment := range segments(template) {
		name, isVariable := placeholder(segment)
		if _, listed := route.Params[name]; isVariable && !listed {
			spec, ok := pathSpecs[name]
			if !ok {
				spec = params.String()
			}
			route.Params[name] = spec
		}
		at = at.child(segment, isVariable)
	}
	if at.methods[method] != nil {
		panic("duplicate route " + pattern)
	}
	at.methods[method] = &route
}

func (b *branch) child(segment string, isVariable bool) *branch {
	fresh := &branch{methods: map[string]*Route{}}
	if isVariable {
		if b.variable == nil {
			b.variable = fresh
		}
		return b.variable
	}
	if b.fixed == nil {
		b.fixed = map[string]*branch{}
	}
	if b.fixed[segment] == nil {
		b.fixed[segment] = fresh
	}
	return b.fixed[segment]
}

// find returns the route for a decoded path, and the parameters in that path.
func (r *Router) find(method, path string) (*Route, params.Values) {
	parts := segments(path)
	at := &r.root
	for _, part := range parts {
		if route := at.methods[method]; route != nil && strings.HasSuffix(route.template, "...}") {
			break
		}
		if next := at.fixed[part]; next != nil {
			at = next
		} else if at = at.variable; at == nil {
			return nil, nil
		}
	}
	route := at.methods[method]
	if route == nil {
		return nil, nil
	}
	values := params.Values{}
	for i, segment := range segments(route.template) {
		if name, ok := placeholder(segment); ok && strings.HasSuffix(segment, "...}") {
			values[name] = strings.Join(parts[i:], "/")
		} else if ok {
			values[name] = parts[i]
		}
	}
	return route, values
}

func segments(path string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
}

func placeholder(segment string) (name string, ok bool) {
	if !strings.HasPrefix(segment, "{") {
		return "", false
	}
	return strings.Trim(segment, "{.}"), true
}
