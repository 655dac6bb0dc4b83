package pvesim

import (
	"fmt"
	"net/url"
	"slices"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
)

// Request is an entry of the request log.
type Request struct {
	Method string
	// Path is decoded, and without /api2/json or the query.
	Path string
	// Params holds the query and the body.
	Params url.Values
	// Status is 0 if the request got no answer.
	Status int
	// Node received the request.
	Node string
	// User is the user or token that sent it, if it was authenticated.
	User string
	// Task is the UPID of the task that it started, if any.
	Task string
}

// String returns the method, path and status.
func (r Request) String() string { return fmt.Sprintf("%s %s %d", r.Method, r.Path, r.Status) }

// Requests returns the HTTP requests since the start or ClearRequests, in the order in which they were answered.
func (s *Sim) Requests() []Request {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.requests)
}

// ClearRequests empties the request log.
func (s *Sim) ClearRequests() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.requests = nil
}

func (s *Sim) record(exchange api.Exchange) {
	request := Request{
		Method: exchange.Method, Path: exchange.Path, Params: url.Values{},
		Status: exchange.Status, Node: exchange.Via.Name, User: exchange.User,
	}
	if exchange.Task != nil {
		request.Task = string(exchange.Task.UPID)
	}
	for name, value := range exchange.Params {
		if items, repeated := value.([]string); repeated {
			request.Params[name] = items
		} else {
			request.Params.Set(name, fmt.Sprint(value))
		}
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.requests = append(s.requests, request)
	if s.log != nil {
		_, _ = fmt.Fprintln(s.log, request)
	}
	if s.inspect != nil {
		s.inspect(exchange)
	}
}
