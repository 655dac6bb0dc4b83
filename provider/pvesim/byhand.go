package pvesim

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
)

// Params are the parameters of a call: strings, numbers, booleans, or string slices for repeated keys.
type Params map[string]any

// Call makes an API call as root@pam, the way an administrator does by hand, and waits for its task.
// The path is without /api2/json. The answer's data is decoded into out, unless that is nil.
// Faults and latency do not apply, and the call stays out of the request log.
func (s *Sim) Call(method, path string, params Params, out any) error {
	if err := s.call(method, path, params, out); err != nil {
		return fmt.Errorf("%s %s: %w", method, path, err)
	}
	return nil
}

func (s *Sim) call(method, path string, params Params, out any) error {
	encoded, err := json.Marshal(params)
	if err != nil {
		return err
	}
	raw, err := api.DecodeJSON(encoded)
	if err != nil {
		return err
	}
	result, err := s.server.Direct(api.Call{
		Via: s.cluster.Nodes[0], User: acl.Root, Method: strings.ToUpper(method), Path: path, Params: raw,
	})
	if err != nil {
		return err
	}
	if task := result.Task; task != nil {
		<-task.Done()
		if !task.Succeeded() {
			return fmt.Errorf("task %s failed: %s", task.Type, task.ExitStatus)
		}
	}
	if out == nil {
		return nil
	}
	return json.Unmarshal(result.Body, &struct{ Data any }{out})
}

// Do is Call for tests: it fails the test on an error.
func (s *Sim) Do(t testing.TB, method, path string, params Params) {
	t.Helper()
	if err := s.Call(method, path, params, nil); err != nil {
		t.Fatal(err)
	}
}

// Get reads an object by hand, and fails the test on an error. Values that are not strings are given as JSON text.
func (s *Sim) Get(t testing.TB, path string, params Params) map[string]string {
	t.Helper()
	var object map[string]json.RawMessage
	if err := s.Call("GET", path, params, &object); err != nil {
		t.Fatal(err)
	}
	return flatten(object)
}

// List is Get for a list of objects.
func (s *Sim) List(t testing.TB, path string, params Params) []map[string]string {
	t.Helper()
	var objects []map[string]json.RawMessage
	if err := s.Call("GET", path, params, &objects); err != nil {
		t.Fatal(err)
	}
	list := make([]map[string]string, len(objects))
	for i, object := range objects {
		list[i] = flatten(object)
	}
	return list
}

func flatten(object map[string]json.RawMessage) map[string]string {
	flat := make(map[string]string, len(object))
	for key, value := range object {
		var text string
		if json.Unmarshal(value, &text) != nil {
			text = string(value)
		}
		flat[key] = text
	}
	return flat
}
