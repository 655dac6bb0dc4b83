package api

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
)

// Ticket is a login session.
type Ticket struct {
	Text, CSRF, User string
	// NeedsTFA marks a ticket that is good only for answering the second factor.
	NeedsTFA bool
	issued   time.Time
}

type tickets struct{ byText map[string]*Ticket }

// IssueTicket starts a session.
func IssueTicket(c *core.Cluster, user string, needsTFA bool) *Ticket {
	now := c.Now()
	subject := user
	if needsTFA {
		subject = "!tfa!" + url.QueryEscape(`{"totp":true}`)
	}
	ticket := &Ticket{
		Text: fmt.Sprintf("PVE:%s:%08X::%s", subject, now.Unix(), rand.Text()),
		CSRF: fmt.Sprintf("%08X:%s", now.Unix(), rand.Text()),
		User: user, NeedsTFA: needsTFA, issued: now,
	}
	store := core.Extension[tickets](c)
	if store.byText == nil {
		store.byText = map[string]*Ticket{}
	}
	store.byText[ticket.Text] = ticket
	return ticket
}

// FindTicket returns the session with that ticket, or nil if there is none or it has expired.
func FindTicket(c *core.Cluster, text string) *Ticket {
	ticket := core.Extension[tickets](c).byText[text]
	if ticket == nil || c.Since(ticket.issued) > c.Timing.TicketLifetime {
		return nil
	}
	return ticket
}

// ExpireTickets ends every session.
func ExpireTickets(c *core.Cluster) { core.Extension[tickets](c).byText = nil }

// IsActive reports whether the user exists, is enabled and has not expired.
func IsActive(c *core.Cluster, userID string) bool {
	user := c.Access.Users[userID]
	return user != nil && user.Enabled && !expired(user.Expire)
}

func expired(epoch int64) bool { return epoch > 0 && epoch < time.Now().Unix() }

func unauthorized(reason string) error {
	return &core.Error{Status: http.StatusUnauthorized, Message: reason, Bare: true}
}

var errAuthentication = unauthorized("Authentication failed!")

// authenticate returns the caller. A cookie wins over a token.
func (s *Server) authenticate(r *http.Request, path string) (user string, err error) {
	c := s.Cluster
	route, _ := s.routes(c.Version).find(r.Method, path)
	token, hasToken := strings.CutPrefix(r.Header.Get("Authorization"), "PVEAPIToken=")
	cookie, cookieErr := r.Cookie("PVEAuthCookie")
	switch {
	case route != nil && route.Public && !hasToken:
		return "", nil
	case cookieErr == nil:
		return checkTicket(c, r, cookie.Value)
	case hasToken:
		return checkToken(c, token)
	}
	return "", unauthorized("No ticket")
}

func checkTicket(c *core.Cluster, r *http.Request, text string) (string, error) {
	if plain, err := url.PathUnescape(text); err == nil {
		text = plain
	}
	ticket := FindTicket(c, text)
	if ticket == nil || ticket.NeedsTFA || !IsActive(c, ticket.User) {
		return "", errAuthentication
	}
	if r.Method != http.MethodGet && !isMultipart(r) && !validCSRF(c, ticket, r.Header.Get("CSRFPreventionToken")) {
		return "", unauthorized("Permission denied - invalid csrf token")
	}
	return ticket.User, nil
}

// validCSRF accepts the token of any live session of the same user, since the server binds it only to the name.
func validCSRF(c *core.Cluster, ticket *Ticket, csrf string) bool {
	if ticket.CSRF == csrf {
		return true
	}
	for text, other := range core.Extension[tickets](c).byText {
		if other.CSRF == csrf && other.User == ticket.User {
			return FindTicket(c, text) != nil
		}
	}
	return false
}

func checkToken(c *core.Cluster, text string) (string, error) {
	split := strings.LastIndex(text, "=")
	if split < 0 {
		return "", errAuthentication
	}
	id, secret := text[:split], text[split+1:]
	user, _ := acl.SplitToken(id)
	token := c.Access.Token(id)
	if token == nil || token.Secret != secret || expired(token.Expire) || !IsActive(c, user) {
		return "", errAuthentication
	}
	return id, nil
}
