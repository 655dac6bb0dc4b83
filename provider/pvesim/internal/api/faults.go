package api

import (
	"net/http"
	"regexp"
	"slices"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
)

// Effect is what a fault does to a request.
type Effect struct {
	// Execute carries the request out, whatever is answered.
	Execute bool
	// Drop closes the connection without an answer; with Hang, only when the client gives up.
	Drop, Hang bool
	// Fail, if set, gives the answer.
	Fail func(path string) error
	// ExpireTickets ends all sessions first.
	ExpireTickets bool
	Task          core.TaskFault
}

// Rule applies an effect to some of the requests that match.
type Rule struct {
	// Method is empty for any.
	Method string
	Path   *regexp.Regexp
	// Skip matching requests pass first. Then Count are hit, or all if it is negative.
	Skip, Count int
	Effect      Effect

	seen, hits int
}

// AddRule puts a rule after the existing ones.
func (s *Server) AddRule(rule *Rule) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.rules = append(s.rules, rule)
}

// RemoveRules drops the rules that match.
func (s *Server) RemoveRules(match func(*Rule) bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.rules = slices.DeleteFunc(s.rules, match)
}

// Hits returns how many requests a rule has hit.
func (s *Server) Hits(rule *Rule) int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return rule.hits
}

// effectOn counts the request against every rule that matches, and returns the effect of the first that is due.
func (s *Server) effectOn(r *http.Request, path string) Effect {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var due *Rule
	for _, rule := range s.rules {
		if (rule.Method != "" && rule.Method != r.Method) || !rule.Path.MatchString(path) {
			continue
		}
		// A read starts no task.
		if r.Method == http.MethodGet && rule.Method == "" && rule.Effect.Task != (core.TaskFault{}) {
			continue
		}
		rule.seen++
		if due == nil && rule.seen > rule.Skip && (rule.Count < 0 || rule.hits < rule.Count) {
			due = rule
		}
	}
	if due == nil {
		return Effect{Execute: true}
	}
	due.hits++
	return due.Effect
}
