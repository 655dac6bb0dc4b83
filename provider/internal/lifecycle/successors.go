package lifecycle

import (
	"fmt"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
)

// successors is what one run has shown of the resources of a type that want an id. A rename without an alias gives
// two state entries for one object, and the engine deletes the old one after it has seen the whole program.
type successors struct {
	mu sync.Mutex
	// checked holds the resources that the program declares. A refresh calls Diff for the others too.
	checked map[resource.URN]bool
	// declared holds, by id, the program's resources that the state has. Two entries for one object differ in how they were imported.
	declared map[string]map[importedAs]resource.URN
	created  map[string]bool
	// refused holds the resources that could not be created because their id was taken.
	refused map[string]resource.URN
}

// importedAs is the URN under which an entry was imported, or empty. Unlike the entry's URN, it outlives an alias.
type importedAs string

func importedAsIn(state Tree) importedAs { return importedAs(state.Text(importedAsKey)) }

func (i importedAs) record(outputs property.Map) property.Map {
	if i == "" {
		return outputs
	}
	return outputs.Set(importedAsKey, property.New(string(i)))
}

func newSuccessors() *successors {
	return &successors{
		checked: map[resource.URN]bool{}, declared: map[string]map[importedAs]resource.URN{},
		created: map[string]bool{}, refused: map[string]resource.URN{},
	}
}

func (s *successors) noteCheck(urn resource.URN) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.checked[urn] = true
}

func (s *successors) noteDiff(urn resource.URN, id string, state Tree) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.checked[urn] {
		return
	}
	if s.declared[id] == nil {
		s.declared[id] = map[importedAs]resource.URN{}
	}
	s.declared[id][importedAsIn(state)] = urn
}

func (s *successors) noteCreate(r *Request, id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if id != "" {
		s.created[id] = true
	} else if r.taken != "" {
		s.refused[r.taken] = r.URN
	}
}

// beforeDelete tells the request of its successor, and fails if that one could not take the object's place.
func (s *successors) beforeDelete(r *Request, id string, state Tree) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for entry, urn := range s.declared[id] {
		if entry != importedAsIn(state) {
			r.Successor = urn
		}
	}
	r.Superseded = s.created[id] || r.Successor != ""
	if urn := s.refused[id]; urn != "" && urn != r.URN && !r.Superseded {
		return fmt.Errorf("not deleted: the program still declares this object, as %q, which could not be created. "+
			"If that is a rename, give it the aliases option. To start afresh, first run `pulumi destroy --target %s`", urn.Name(), r.URN.Quote())
	}
	return nil
}
