package api

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

const workersPerNode = 3

// Statuses with which a node reports that it could not relay a request.
const (
	StatusNotDelivered   = 595
	StatusOutcomeUnknown = 596
)

// Call is an authenticated request.
type Call struct {
	// Via is the node that received the request.
	Via          *core.Node
	User         string
	Method, Path string
	Params       params.Raw

	multipart *http.Request
	taskFault core.TaskFault
	// direct calls come from a shell on the node, so they need no API worker.
	direct bool
}

// Result is the answer to a call that succeeded.
type Result struct {
	// Body is the JSON envelope.
	Body []byte
	// Task is the task whose UPID the call returned, if any.
	Task *core.Task
}

// Direct runs a call as a command on the node would: without HTTP, faults, latency or a log entry.
// The caller must not hold the cluster's mutex.
func (s *Server) Direct(call Call) (Result, error) {
	call.direct = true
	return s.dispatch(call)
}

func (s *Server) dispatch(call Call) (result Result, err error) {
	s.Cluster.Do(func() {
		s.Cluster.RefreshStatsIfDue()
		result, err = s.handle(call)
	})
	return result, err
}

// handle follows the server's order: route, permissions, forwarding, validation, handler.
func (s *Server) handle(call Call) (Result, error) {
	route, inPath := s.routes(s.Cluster.Version).find(call.Method, call.Path)
	if route == nil {
		message := fmt.Sprintf("Method '%s %s' not implemented", call.Method, call.Path)
		return Result{}, &core.Error{Status: http.StatusNotImplemented, Message: message}
	}
	raw, err := mergeParams(call.Params, inPath)
	if err != nil {
		return Result{}, err
	}
	r := &Request{Proc: s.Cluster.NewProc(call.Via, call.User), Params: asSent(raw), Envelope: map[string]any{}}
	r.TaskFault = call.taskFault
	if err := authorize(r, route, call); err != nil {
		return Result{}, err
	}
	if call.multipart != nil && route.ReadMultipart != nil {
		r.Unlocked(func() { r.Upload, err = route.ReadMultipart(call.multipart, call.Params) })
		if err != nil {
			return Result{}, err
		}
		maps.Copy(raw, call.Params)
	}
	if name, named := inPath["node"]; named && !route.Local && strings.HasPrefix(route.template, "/nodes/") {
		if err := forward(r, name); err != nil {
			return Result{}, err
		}
	}
	if err := validate(r, route, raw); err != nil {
		return Result{}, err
	}
	if !call.direct {
		defer s.takeWorker(r)()
	}
	return run(r, route)
}

func mergeParams(sent params.Raw, inPath params.Values) (params.Raw, error) {
	raw := params.Raw{}
	maps.Copy(raw, sent)
	for name, value := range inPath {
		if other, both := raw[name]; both && other != value {
			return nil, core.BadParam(name, "duplicate parameter (already defined in URI) with conflicting values!")
		}
		raw[name] = value
	}
	return raw, nil
}

func asSent(raw params.Raw) params.Values {
	values := make(params.Values, len(raw))
	for name, value := range raw {
		switch v := value.(type) {
		case string:
			values[name] = v
		case []string:
			values[name] = strings.Join(v, "\x00")
		}
	}
	return values
}

func authorize(r *Request, route *Route, call Call) error {
	if route.NoToken && strings.Contains(call.User, "!") {
		return core.Forbidden("URI '" + call.Path + "' not available with API token, need proper ticket.\n")
	}
	if route.Allow == nil || r.IsRoot() {
		return nil
	}
	return route.Allow(r)
}

func forward(r *Request, name string) error {
	if name == "localhost" {
		return nil
	}
	node := r.Cluster.Node(name)
	if node == nil {
		return core.Errorf("hostname lookup '%[1]s' failed - failed to get address info for: %[1]s: "+
			"Temporary failure in name resolution", name)
	}
	if node.Down {
		return &core.Error{Status: StatusNotDelivered, Message: "No route to host", Bare: true}
	}
	r.Node = node
	return nil
}

func validate(r *Request, route *Route, raw params.Raw) error {
	schema := route.Params
	variant, isVariant := route.Variants[r.Params["type"]]
	if isVariant {
		schema = schema.With(variant)
	}
	if route.Extra != nil {
		if extra := route.Extra(r.Cluster); len(extra) > 0 {
			schema = schema.With(extra)
		}
	}
	values, problems := schema.Validate(raw)
	if isVariant {
		problems = inVariant(r.Params["type"], problems)
	}
	if len(problems) > 0 {
		return core.BadParams(problems)
	}
	r.Params = values
	for name, value := range raw {
		if value == nil {
			r.Nulls = append(r.Nulls, name)
		}
	}
	slices.Sort(r.Nulls)
	return nil
}

func inVariant(variant string, problems map[string]string) map[string]string {
	renamed := map[string]string{}
	for name, problem := range problems {
		renamed["oneOf["+variant+"]."+name] = problem
	}
	return renamed
}

// takeWorker waits for one of the node's API workers, which a handler keeps even while it sleeps.
func (s *Server) takeWorker(r *Request) (release func()) {
	if s.workers[r.Node] == nil {
		s.workers[r.Node] = make(chan struct{}, workersPerNode)
	}
	workers := s.workers[r.Node]
	select {
	case workers <- struct{}{}:
	default:
		r.Unlocked(func() { workers <- struct{}{} })
	}
	return func() { <-workers }
}

func run(r *Request, route *Route) (Result, error) {
	data, err := route.Handle(r)
	if err != nil {
		return Result{}, err
	}
	var result Result
	if upid, ok := data.(core.UPID); ok {
		result.Task = r.Cluster.Task(string(upid))
	}
	if r.Cluster.QuoteNumbers && !strings.Contains(route.template, "/agent/") {
		if data, err = quoteNumbers(data); err != nil {
			return Result{}, err
		}
	}
	r.Envelope["data"] = data
	result.Body, err = json.Marshal(r.Envelope)
	return result, err
}
