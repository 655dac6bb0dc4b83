package providertest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc/status"
)

// step is one pass of the engine over one resource.
type step struct {
	*Resource
	ctx     context.Context
	server  rpc.ResourceProviderServer
	urn     string
	preview bool
	result  *Result
}

func (r *Resource) perform(verb func(*step) error) (*Result, error) {
	result := &Result{Action: Same, onMessage: r.stack.OnMessage}
	server, err := r.stack.provider()
	if err != nil {
		return result, err
	}
	err = verb(&step{
		Resource: r, ctx: result.listen(r.stack.Context), server: server,
		urn: r.stack.urn(token(r.typeName), r.name), result: result,
	})
	result.finish()
	result.Outputs = r.Outputs
	if r.stack.shared == nil {
		r.stack.shutDown(server)
	}
	return result, err
}

func (s *step) deploy(declared Values) error {
	inputs, err := s.check(s.withIgnored(declared), s.Inputs)
	switch {
	case err != nil:
		return err
	case s.ID == "":
		s.result.Action = Create
		return s.create(inputs)
	case s.ForceReplace:
		return s.replace(declared)
	}
	diff, err := s.diff(s.Inputs, inputs)
	switch {
	case err != nil:
		return err
	case len(diff.GetReplaces()) > 0 || s.optionReplaces():
		s.result.DeleteFirst = diff.GetDeleteBeforeReplace()
		return s.replace(declared)
	case diff.GetChanges() == rpc.DiffResponse_DIFF_SOME || s.Failed:
		return s.update(inputs)
	}
	s.Inputs = inputs
	return nil
}

func (s *step) withIgnored(declared Values) Values {
	if s.ID == "" {
		return declared
	}
	inputs := unmarshal(declared.marshal())
	for _, text := range s.IgnoreChanges {
		if path, err := resource.ParsePropertyPath(text); err == nil {
			path.Reset(resource.PropertyMap(s.Inputs), resource.PropertyMap(inputs))
		}
	}
	return inputs
}

func (s *step) optionReplaces() bool {
	for _, text := range s.ReplaceOnChanges {
		pattern, _ := resource.ParsePropertyPath(text)
		for _, change := range s.result.Changes {
			if path, _ := resource.ParsePropertyPath(change); pattern.Contains(path) {
				return true
			}
		}
	}
	return false
}

func (s *step) check(declared, old Values) (Values, error) {
	response, err := s.server.Check(s.ctx, &rpc.CheckRequest{Urn: s.urn, Olds: old.marshal(), News: declared.marshal()})
	return unmarshal(response.GetInputs()), errors.Join(err, checkError(response.GetFailures()))
}

func (s *step) diff(old, now Values) (*rpc.DiffResponse, error) {
	response, err := s.server.Diff(s.ctx, &rpc.DiffRequest{
		Id: s.ID, Urn: s.urn, Olds: s.Outputs.marshal(), OldInputs: old.marshal(), News: now.marshal(), IgnoreChanges: s.IgnoreChanges,
	})
	s.result.Changes = slices.Sorted(maps.Keys(response.GetDetailedDiff()))
	return response, err
}

func (s *step) create(inputs Values) error {
	response, err := s.server.Create(s.ctx, &rpc.CreateRequest{
		Urn: s.urn, Properties: inputs.marshal(), Preview: s.preview, Timeout: s.Timeout.Seconds(),
	})
	if err == nil {
		s.ID, s.Inputs, s.Outputs, s.Failed = response.GetId(), inputs, unmarshal(response.GetProperties()), false
	}
	return s.keepPartial(err, inputs)
}

func (s *step) update(inputs Values) error {
	s.result.Action = Update
	response, err := s.server.Update(s.ctx, &rpc.UpdateRequest{
		Id: s.ID, Urn: s.urn, Olds: s.Outputs.marshal(), OldInputs: s.Inputs.marshal(), News: inputs.marshal(),
		IgnoreChanges: s.IgnoreChanges, Preview: s.preview, Timeout: s.Timeout.Seconds(),
	})
	if err == nil {
		s.Inputs, s.Outputs, s.Failed = inputs, unmarshal(response.GetProperties()), false
	}
	return s.keepPartial(err, inputs)
}

func (s *step) keepPartial(err error, inputs Values) error {
	failure, _ := status.FromError(err)
	for _, detail := range failure.Details() {
		if partial, ok := detail.(*rpc.ErrorResourceInitFailed); ok {
			s.ID, s.Inputs, s.Outputs, s.Failed = partial.GetId(), inputs, unmarshal(partial.GetProperties()), true
		}
	}
	return err
}

func (s *step) replace(declared Values) error {
	s.result.Action = Replace
	s.result.DeleteFirst = s.result.DeleteFirst || s.DeleteBeforeReplace
	inputs, err := s.check(declared, nil)
	if err != nil {
		return err
	}
	old := *s.Resource
	if s.result.DeleteFirst {
		if err := s.remove(&old); err != nil {
			return err
		}
		s.forget()
		return s.create(inputs)
	}
	if err := s.create(inputs); err != nil {
		return err
	}
	return s.remove(&old)
}

func (s *step) remove(old *Resource) error {
	if s.preview {
		return nil
	}
	_, err := s.server.Delete(s.ctx, &rpc.DeleteRequest{
		Id: old.ID, Urn: s.urn, Properties: old.Outputs.marshal(), OldInputs: old.Inputs.marshal(), Timeout: s.Timeout.Seconds(),
	})
	return err
}

func (s *step) forget() { s.ID, s.Inputs, s.Outputs, s.Failed = "", nil, nil, false }

func (s *step) destroy() error {
	if s.ID == "" {
		return nil
	}
	s.result.Action = Delete
	if err := s.remove(s.Resource); err != nil {
		return err
	}
	s.forget()
	return nil
}

func (s *step) read(id string) error {
	response, err := s.server.Read(s.ctx, &rpc.ReadRequest{Id: id, Urn: s.urn, Properties: s.Outputs.marshal(), Inputs: s.Inputs.marshal()})
	if err != nil {
		return err
	}
	if s.forget(); response.GetId() != "" {
		s.ID, s.Inputs, s.Outputs = response.GetId(), unmarshal(response.GetInputs()), unmarshal(response.GetProperties())
	}
	return nil
}

func (s *step) refresh() error {
	if s.ID == "" {
		return nil
	}
	recorded := s.Inputs
	if err := s.read(s.ID); err != nil {
		return err
	}
	if s.ID == "" {
		s.result.Action = Delete
		return nil
	}
	// The engine asks what it would take to get from the reading back to the recorded inputs.
	diff, err := s.diff(s.Inputs, recorded)
	if diff.GetChanges() == rpc.DiffResponse_DIFF_SOME {
		s.result.Action = Update
	}
	return err
}

func (s *step) adopt(id string) error {
	s.forget()
	if err := s.read(id); err != nil {
		return err
	}
	if s.ID == "" {
		return fmt.Errorf("resource '%s' does not exist", id)
	}
	_, err := s.check(s.Inputs, s.Inputs)
	return err
}
