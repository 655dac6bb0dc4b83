package api

import (
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

// Prefix is where the API is served.
const Prefix = "/api2/json"

// Exchange is a finished request. Status is 0 if it got no answer.
type Exchange struct {
	Call
	Version core.Version
	Status  int
	Task    *core.Task
	// Complete is set if Params holds all that was sent. The body of a refused request may not have been read.
	Complete bool
}

// Server answers for all nodes of a cluster.
type Server struct {
	Cluster *core.Cluster

	routes  func(core.Version) *Router
	observe func(Exchange)
	// workers is guarded by the cluster's mutex.
	workers map[*core.Node]chan struct{}

	mutex sync.Mutex
	rules []*Rule
}

// NewServer returns a server that calls observe for each HTTP request, just before answering it.
func NewServer(c *core.Cluster, routes func(core.Version) *Router, observe func(Exchange)) *Server {
	return &Server{Cluster: c, routes: routes, observe: observe, workers: map[*core.Node]chan struct{}{}}
}

// Handler returns the API as one node serves it.
func (s *Server) Handler(node *core.Node) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		path, isAPI := strings.CutPrefix(r.URL.Path, Prefix)
		exchange := Exchange{Call: Call{Via: node, Method: r.Method, Path: path}}
		var timing core.Timing
		var down bool
		s.Cluster.Do(func() { timing, down, exchange.Version = s.Cluster.Timing, node.Down, s.Cluster.Version })
		if down {
			reply{}.send(w)
			return
		}
		s.pause(timing.Latency / 2)
		effect, answer := Effect{}, errorReply(core.HTTPError(http.StatusInternalServerError, "no such file '"+path+"'"))
		if isAPI {
			effect = s.effectOn(r, path)
			answer = s.answer(r, &exchange, effect)
		}
		exchange.Status = answer.status
		s.observe(exchange)
		// Closing a connection with unread data resets it, which could cost the client the answer.
		_, _ = io.Copy(io.Discard, r.Body)
		if effect.Hang {
			select {
			case <-r.Context().Done():
			case <-s.Cluster.Closed():
			}
		}
		if answer.status == http.StatusUnauthorized {
			s.pause(timing.AuthFailureDelay)
		}
		s.pause(timing.Latency / 2)
		answer.send(w)
	})
}

func (s *Server) answer(r *http.Request, exchange *Exchange, effect Effect) reply {
	result, err := s.execute(r, exchange, effect)
	exchange.Task = result.Task
	switch {
	case effect.Drop:
		return reply{}
	case effect.Fail != nil:
		return errorReply(effect.Fail(exchange.Path))
	case err != nil:
		return errorReply(err)
	}
	return reply{status: http.StatusOK, contentType: jsonType, body: result.Body}
}

func (s *Server) execute(r *http.Request, exchange *Exchange, effect Effect) (_ Result, err error) {
	exchange.Params = params.Raw{}
	if err := checkFraming(r); err != nil {
		return Result{}, err
	}
	raw, err := readParams(r)
	if err != nil {
		return Result{}, err
	}
	exchange.Params, exchange.taskFault, exchange.Complete = raw, effect.Task, !isMultipart(r)
	s.Cluster.Do(func() {
		if effect.ExpireTickets {
			ExpireTickets(s.Cluster)
		}
		exchange.User, err = s.authenticate(r, exchange.Path)
	})
	if err != nil || !effect.Execute {
		return Result{}, err
	}
	if isMultipart(r) {
		exchange.multipart = r
	}
	result, err := s.dispatch(exchange.Call)
	exchange.Complete = exchange.Complete || err == nil
	return result, err
}

func (s *Server) pause(d time.Duration) {
	if d <= 0 {
		return
	}
	select {
	case <-time.After(d):
	case <-s.Cluster.Closed():
	}
}
