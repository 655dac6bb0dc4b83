package pve

import (
	"cmp"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const (
	hidden = "[secret]"
	// Hiding shorter values would garble every message and protect nothing.
	minSecretLength = 4
)

var (
	urlCredentials = regexp.MustCompile(`(://)[^\s/]+@`)
	urlQuery       = regexp.MustCompile(`(://[^\s?]+\?)[^\s'"]+`)
)

type secrets struct {
	mu       sync.Mutex
	values   map[string]bool
	replacer *strings.Replacer // nil when values has changed
}

// Redact registers values that must not appear in errors, progress or the debug log.
// The credentials, and the passwords and URL secrets in any write's parameters, are registered already.
func (c *Client) Redact(values ...string) {
	s := &c.secrets
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.values == nil {
		s.values = map[string]bool{}
	}
	for _, value := range values {
		if value = strings.TrimSpace(value); len(value) < minSecretLength || s.values[value] {
			continue
		}
		escaped := url.QueryEscape(value)
		for _, form := range []string{value, escaped, url.PathEscape(value), strings.ReplaceAll(escaped, "+", "%20")} {
			s.values[form] = true
		}
		s.replacer = nil
	}
}

// Scrub removes registered values from text, and the credentials and query of any URL in it.
func (c *Client) Scrub(text string) string {
	text = c.secrets.current().Replace(text)
	if strings.Contains(text, "://") {
		text = urlCredentials.ReplaceAllString(text, "${1}"+hidden+"@")
		text = urlQuery.ReplaceAllString(text, "${1}"+hidden)
	}
	return text
}

func (s *secrets) current() *strings.Replacer {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.replacer == nil {
		// Longest first, so that a secret which starts with another is hidden whole.
		values := slices.SortedFunc(maps.Keys(s.values), func(a, b string) int { return cmp.Compare(len(b), len(a)) })
		pairs := []string{hidden, hidden}
		for _, value := range values {
			pairs = append(pairs, value, hidden)
		}
		s.replacer = strings.NewReplacer(pairs...)
	}
	return s.replacer
}

// redactParams registers what the server may echo in an error or a task's log.
func (c *Client) redactParams(params Params) {
	for key, value := range params {
		text, _ := value.(string)
		if strings.HasSuffix(key, "password") {
			c.Redact(text)
		}
		if key != "url" {
			continue
		}
		if u, err := url.Parse(text); err == nil {
			password, _ := u.User.Password()
			c.Redact(password, u.RawQuery)
		}
	}
}
