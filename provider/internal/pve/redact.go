package pve

import (
	"cmp"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const (
	// Hidden stands for a secret in a message.
	Hidden = "[secret]"
	// Hiding shorter values would garble every message and protect nothing.
	minSecretLength = 4
)

var (
	urlCredentials = regexp.MustCompile(`(://)[^\s/]+@`)
	urlQuery       = regexp.MustCompile(`(://[^\s?]+\?)[^\s'"]+`)
)

// Scrubber removes secrets from text. The zero value is ready, and safe for concurrent use.
type Scrubber struct {
	mu       sync.Mutex
	forms    map[string]bool
	replacer *strings.Replacer // nil when forms has changed
}

// Add registers secrets, as they are and as quoting or a URL would escape them.
func (s *Scrubber) Add(values ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, value := range values {
		value = strings.TrimSpace(value)
		if len(value) < minSecretLength || s.forms[value] {
			continue
		}
		if s.forms == nil {
			s.forms = map[string]bool{}
		}
		quoted, query, path := strconv.Quote(value), url.QueryEscape(value), url.URL{Path: value}
		for _, form := range []string{
			value, quoted[1 : len(quoted)-1], query, strings.ReplaceAll(query, "+", "%20"), url.PathEscape(value), path.EscapedPath(),
		} {
			s.forms[form] = true
		}
		s.replacer = nil
	}
}

// Scrub replaces each secret in text with [Hidden].
func (s *Scrubber) Scrub(text string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.forms) == 0 {
		return text
	}
	if s.replacer == nil {
		// Longest first, so that a secret which starts with another is hidden whole.
		forms := slices.SortedFunc(maps.Keys(s.forms), func(a, b string) int { return cmp.Compare(len(b), len(a)) })
		pairs := []string{Hidden, Hidden}
		for _, form := range forms {
			pairs = append(pairs, form, Hidden)
		}
		s.replacer = strings.NewReplacer(pairs...)
	}
	return s.replacer.Replace(text)
}

// Finds reports whether text holds a secret.
func (s *Scrubber) Finds(text string) bool { return s.Scrub(text) != text }

// IsPartOfSecret reports whether a secret holds text, in either case.
func (s *Scrubber) IsPartOfSecret(text string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for form := range s.forms {
		if strings.Contains(strings.ToLower(form), strings.ToLower(text)) {
			return true
		}
	}
	return false
}

// Redact registers values that must not appear in errors, progress or the debug log.
// The credentials, and the passwords and URL secrets in any write's parameters, are registered already.
func (c *Client) Redact(values ...string) { c.secrets.Add(values...) }

// Scrub removes registered values from text, and the credentials and query of any URL in it.
func (c *Client) Scrub(text string) string {
	text = c.secrets.Scrub(text)
	if strings.Contains(text, "://") {
		text = urlCredentials.ReplaceAllString(text, "${1}"+Hidden+"@")
		text = urlQuery.ReplaceAllString(text, "${1}"+Hidden)
	}
	return text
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
