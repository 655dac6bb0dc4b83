package pve

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/pquerna/otp/totp"
)

const (
	// A ticket lasts two hours, and renewing it while it is valid needs no second factor.
	renewAfter = time.Hour
	totpStep   = 30 * time.Second
	ticketPath = "/access/ticket"
)

type ticket struct {
	Value   string `json:"ticket"`
	CSRF    string `json:"CSRFPreventionToken"`
	User    string `json:"username"`
	NeedTFA Bool   `json:"NeedTFA"`
	issued  time.Time
}

// session is a password login.
type session struct {
	username, password, totpSecret, otp string

	logins Memo[*ticket]

	mu      sync.Mutex
	ticket  *ticket
	user    string // as the server spells it
	refused error  // kept, because repeating a wrong password or code locks the account
}

func newSession(o Options) (*session, error) {
	username := strings.TrimSpace(o.Username)
	if err := CheckUsername(username); err != nil {
		return nil, err
	}
	secret, err := ParseTOTPSecret(o.TOTPSecret)
	if err != nil {
		return nil, err
	}
	return &session{username: username, user: username, password: o.Password, totpSecret: secret, otp: strings.TrimSpace(o.OTP)}, nil
}

// CheckUsername says what is wrong with a login name.
func CheckUsername(username string) error {
	switch {
	case strings.Contains(username, "!"):
		return errors.New("username is a token id; set apiToken to user@realm!name=secret instead")
	case !strings.Contains(username, "@"):
		return errors.New("username needs its realm, as in root@pam or pulumi@pve")
	}
	return nil
}

// ParseTOTPSecret reads a base32 secret, which may be grouped with spaces or wrapped in an otpauth:// URL.
func ParseTOTPSecret(text string) (string, error) {
	secret := strings.Join(strings.Fields(text), "")
	if secret == "" {
		return "", nil
	}
	if u, err := url.Parse(secret); err == nil && u.Scheme == "otpauth" {
		secret = u.Query().Get("secret")
	}
	if _, err := totp.GenerateCode(secret, time.Now()); err != nil || len(secret) < 16 {
		return "", errors.New("totpSecret must be the base32 secret or otpauth:// URL shown when the factor was added; " +
			"a six-digit code goes in otp")
	}
	return secret, nil
}

func (s *session) identity() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.user
}

func (s *session) state() (*ticket, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ticket, s.refused
}

// expire forgets a ticket that the server refused, unless another caller has replaced it already.
func (s *session) expire(t *ticket) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ticket == t {
		s.ticket = nil
	}
}

func (t *ticket) fresh() bool {
	// Use the wall clock: the monotonic one stops while a laptop sleeps.
	return t != nil && time.Since(t.issued.Round(0)) < renewAfter
}

// ticket logs in or renews when it must, once for all callers.
func (c *Client) ticket(ctx context.Context) (*ticket, error) {
	s := c.session
	if t, err := s.state(); err != nil || t.fresh() {
		return t, err
	}
	return s.logins.Get(ctx, 0, func(ctx context.Context) (*ticket, error) {
		old, err := s.state()
		if err != nil || old.fresh() {
			return old, err
		}
		t, err := c.renewOrLogin(ctx, old)
		s.mu.Lock()
		defer s.mu.Unlock()
		if err == nil {
			s.ticket = t
			if t.User != "" {
				s.user = t.User
			}
		} else if IsUnauthorized(err) {
			s.refused = err
		}
		return t, err
	})
}

func (c *Client) renewOrLogin(ctx context.Context, old *ticket) (*ticket, error) {
	if old != nil {
		if t, err := c.requestTicket(ctx, Params{"password": old.Value}); !IsUnauthorized(err) {
			return t, err
		}
	}
	t, err := c.requestTicket(ctx, Params{"password": c.session.password})
	if err != nil || !t.NeedTFA {
		return t, err
	}
	return c.answerChallenge(ctx, t.Value)
}

func (c *Client) answerChallenge(ctx context.Context, challenge string) (*ticket, error) {
	codes, err := c.session.codes(c.clock.at(time.Now()))
	if err != nil {
		return nil, err
	}
	for _, code := range codes {
		t, err := c.requestTicket(ctx, Params{"password": "totp:" + code, "tfa-challenge": challenge})
		if !IsUnauthorized(err) {
			return t, err
		}
	}
	return nil, loginError("the second factor of "+c.Identity()+" was refused",
		"Check totpSecret. A code in otp works only once, and `pulumi up` logs in for the preview and again for the update. "+
			"After many failures Proxmox locks the factor until `pveum user tfa unlock`.")
}

// codes lists the second-factor answers to try. Proxmox takes each code once and allows one step of drift,
// so the next step's code serves when a preview has just used this one's.
func (s *session) codes(now time.Time) ([]string, error) {
	if s.totpSecret == "" {
		if s.otp == "" {
			return nil, loginError(s.username+" needs a second factor", "Set totpSecret or otp, or use apiToken, which needs none.")
		}
		return []string{s.otp}, nil
	}
	current, err := totp.GenerateCode(s.totpSecret, now)
	next, nextErr := totp.GenerateCode(s.totpSecret, now.Add(totpStep))
	return []string{current, next}, errors.Join(err, nextErr)
}

func loginError(reason, advice string) error {
	return &Error{Method: http.MethodPost, Path: ticketPath, Status: http.StatusUnauthorized, Reason: reason, Advice: advice}
}

func (c *Client) requestTicket(ctx context.Context, params Params) (*ticket, error) {
	params["username"] = c.session.username
	req := request{method: http.MethodPost, path: ticketPath, params: params, harmless: true}
	rep, err := c.sendAnywhere(ctx, req, nil)
	if err != nil {
		return nil, err
	}
	t := &ticket{issued: time.Now()}
	if err := rep.decode(req, t); err != nil {
		return nil, err
	}
	if t.Value == "" {
		return nil, &Error{Method: req.method, Path: req.path, Reason: "the reply holds no ticket", Advice: gatewayAdvice, fault: faultForeign}
	}
	c.Redact(t.Value, t.CSRF)
	return t, nil
}

// send authenticates one request. Proxmox checks the login before it does anything, so a refused request can be sent again.
func (c *Client) send(ctx context.Context, req request) (*reply, error) {
	for attempt := 0; ; attempt++ {
		var t *ticket
		if c.session != nil {
			var err error
			if t, err = c.ticket(ctx); err != nil {
				return nil, err
			}
		}
		rep, err := c.sendAnywhere(ctx, req, t)
		// Each refusal takes three seconds, so a token that has never worked is not tried twice.
		if !IsUnauthorized(err) || attempt > 0 || t == nil && !c.accepted.Load() {
			return rep, err
		}
		if t != nil {
			c.session.expire(t)
		}
	}
}

func (c *Client) authorize(header http.Header, t *ticket) {
	switch {
	case c.session == nil:
		header.Set("Authorization", "PVEAPIToken="+c.token.ID+"="+c.token.Secret)
	case t != nil:
		cookie := "PVEAuthCookie=" + url.PathEscape(t.Value)
		if gateway := header.Get("Cookie"); gateway != "" {
			cookie = gateway + "; " + cookie
		}
		header.Set("Cookie", cookie)
		header.Set("CSRFPreventionToken", t.CSRF)
	}
}
