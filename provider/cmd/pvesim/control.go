package main

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

const (
	maxBody    = 1 << 20
	maxAdvance = 366 * 24 * time.Hour
)

// control offers the simulator's controls over HTTP, for tests in other languages.
type control struct {
	sim *pvesim.Sim

	mu     sync.Mutex
	faults []*pvesim.Injection
}

func serveControl(sim *pvesim.Sim) (server *http.Server, url string, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, "", err
	}
	c, routes, prefix := &control{sim: sim}, http.NewServeMux(), "/"+rand.Text()
	routes.HandleFunc("POST /nodes/{node}/down", c.setNodeDown(true))
	routes.HandleFunc("POST /nodes/{node}/up", c.setNodeDown(false))
	routes.HandleFunc("POST /faults", c.inject)
	routes.HandleFunc("GET /faults/{id}", c.onFault(func(*pvesim.Injection) {}))
	routes.HandleFunc("DELETE /faults/{id}", c.onFault((*pvesim.Injection).Remove))
	routes.HandleFunc("POST /time", c.advance)
	server = &http.Server{Handler: http.MaxBytesHandler(http.StripPrefix(prefix, routes), maxBody), ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	return server, "http://" + listener.Addr().String() + prefix, nil
}

func (c *control) setNodeDown(down bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		node := r.PathValue("node")
		if !slices.Contains(c.sim.Nodes(), node) {
			http.Error(w, fmt.Sprintf("there is no node %q; use one of %s", node, strings.Join(c.sim.Nodes(), ", ")), http.StatusNotFound)
			return
		}
		c.sim.SetNodeDown(node, down)
		answer(w, struct{}{})
	}
}

func (c *control) inject(w http.ResponseWriter, r *http.Request) {
	var fault pvesim.Fault
	if !decode(w, r, &fault) {
		return
	}
	switch {
	case !slices.Contains(pvesim.FaultKinds(), fault.Kind):
		http.Error(w, fmt.Sprintf("there is no kind %q; use one of %q", fault.Kind, pvesim.FaultKinds()), http.StatusBadRequest)
	case fault.Status != 0 && (fault.Status < 200 || fault.Status > 599):
		http.Error(w, "status must be from 200 to 599", http.StatusBadRequest)
	case fault.Skip < 0 || fault.Count < pvesim.Always:
		http.Error(w, "skip and count cannot be negative, but for a count of -1, which hits every request", http.StatusBadRequest)
	default:
		c.mu.Lock()
		defer c.mu.Unlock()
		c.faults = append(c.faults, c.sim.Inject(fault))
		answer(w, map[string]int{"id": len(c.faults)})
	}
}

func (c *control) onFault(act func(*pvesim.Injection)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		c.mu.Lock()
		defer c.mu.Unlock()
		id, _ := strconv.Atoi(r.PathValue("id"))
		if id < 1 || id > len(c.faults) {
			http.Error(w, fmt.Sprintf("there is no fault %q; POST /faults answers the id", r.PathValue("id")), http.StatusNotFound)
			return
		}
		act(c.faults[id-1])
		answer(w, map[string]int{"hits": c.faults[id-1].Hits()})
	}
}

func (c *control) advance(w http.ResponseWriter, r *http.Request) {
	var body struct{ Seconds float64 }
	if !decode(w, r, &body) {
		return
	}
	if body.Seconds <= 0 || body.Seconds > maxAdvance.Seconds() {
		http.Error(w, `seconds must be more than 0 and at most a year, as in {"seconds": 60}`, http.StatusBadRequest)
		return
	}
	c.sim.Advance(time.Duration(body.Seconds * float64(time.Second)))
	answer(w, struct{}{})
}

func decode(w http.ResponseWriter, r *http.Request, into any) bool {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if err != nil {
		http.Error(w, "the body must be a JSON object with the documented keys: "+err.Error(), http.StatusBadRequest)
	}
	return err == nil
}

func answer(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value)
}
