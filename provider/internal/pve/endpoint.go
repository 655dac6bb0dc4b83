package pve

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"

	"golang.org/x/net/http/httpguts"
)

const (
	apiRoot       = "/api2/json"
	defaultPort   = "8006"
	endpointForms = "accepted forms are pve.example.com, pve.example.com:8006, [2001:db8::1]:8006, " +
		"https://pve.example.com:8006/ and https://proxy.example.com/path"
	tokenForm = "the accepted form is user@realm!name=secret"
)

var (
	hostName = regexp.MustCompile(`^[A-Za-z0-9_]([A-Za-z0-9_.-]*[A-Za-z0-9_.])?$`)
	zoneName = regexp.MustCompile(`^[A-Za-z0-9_.-]*$`)
	tokenID  = regexp.MustCompile(`^[^\s:/\x00-\x1f\x7f]+@[A-Za-z][\w.-]*![A-Za-z][\w.-]*$`)
	tokenKey = regexp.MustCompile(`^[!-~]+$`)
)

type endpoint struct {
	base        *url.URL
	answered    atomic.Bool
	certificate atomic.Pointer[x509.Certificate]
	identity    Memo[*reply]
}

// ParseEndpoint turns an address as people type it into the URL under which /api2/json lies.
// Without a scheme the port defaults to 8006; a URL means what it says, so https://host is port 443.
// Errors never quote the text, which may be a secret pasted into the wrong setting.
func ParseEndpoint(text string) (*url.URL, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return nil, errors.New("endpoint is empty; " + endpointForms)
	}
	hasScheme := strings.Contains(text, "://")
	if address, err := netip.ParseAddr(text); err == nil && address.Is6() {
		text = "[" + strings.Replace(text, "%", "%25", 1) + "]"
	}
	if !hasScheme {
		text = "https://" + text
	}
	// An address copied from the browser ends in the web interface's "#v1:0:...".
	text, _, _ = strings.Cut(text, "#")
	u, err := url.Parse(text)
	if err != nil || !validHost(u) {
		return nil, errors.New("endpoint is not a host name, an address or a URL; " + endpointForms)
	}
	if err := checkEndpoint(u); err != nil {
		return nil, err
	}
	host := strings.TrimSuffix(u.Host, ":")
	if u.Port() == "" && !hasScheme {
		host = net.JoinHostPort(u.Hostname(), defaultPort)
	}
	path, _, _ := strings.Cut(u.Path+"/", "/api2/")
	return &url.URL{Scheme: u.Scheme, Host: host, Path: strings.TrimRight(path, "/")}, nil
}

func validHost(u *url.URL) bool {
	if strings.HasPrefix(u.Host, "[") {
		address, err := netip.ParseAddr(u.Hostname())
		return err == nil && address.Is6() && zoneName.MatchString(address.Zone())
	}
	return hostName.MatchString(u.Hostname())
}

func checkEndpoint(u *url.URL) error {
	if port, err := strconv.Atoi(u.Port()); u.Port() != "" && (err != nil || port < 1 || port > 65535) {
		return errors.New("endpoint has a port outside 1-65535; Proxmox listens on 8006")
	}
	switch {
	case u.User != nil:
		return errors.New("endpoint must not contain credentials; use apiToken, or username and password, or headers for a gateway")
	case u.RawQuery != "":
		return errors.New("endpoint must not contain a query; " + endpointForms)
	case u.Scheme == "http" && !isLoopback(u.Hostname()):
		return errors.New("endpoint uses http://, which would send credentials unencrypted; Proxmox serves https:// on port 8006")
	case u.Scheme != "https" && u.Scheme != "http":
		return errors.New("endpoint must use https://; " + endpointForms)
	}
	return nil
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}

// Token is an API token.
type Token struct {
	ID     string // user@realm!name
	Secret string
}

// ParseToken reads user@realm!name=secret, forgiving whitespace, quotes and the header's prefix.
// Errors never quote the text.
func ParseToken(text string) (Token, error) {
	text = strings.TrimSpace(strings.Trim(strings.TrimSpace(text), `"'`))
	for _, prefix := range []string{"Authorization:", "PVEAPIToken=", "PVEAPIToken "} {
		if len(text) >= len(prefix) && strings.EqualFold(text[:len(prefix)], prefix) {
			text = strings.TrimSpace(text[len(prefix):])
		}
	}
	bang := strings.LastIndex(text, "!")
	if bang < 0 {
		return Token{}, errors.New("apiToken has no token id before its secret; " + tokenForm +
			" (in a shell, put it in single quotes because of the !)")
	}
	name, secret, _ := strings.Cut(text[bang+1:], "=")
	// Double quotes in bash leave the backslash of \! in place.
	user := strings.TrimSuffix(text[:bang], `\`)
	token := Token{ID: user + "!" + strings.TrimSpace(name), Secret: strings.TrimSpace(secret)}
	switch {
	case token.Secret == "":
		return Token{}, errors.New("apiToken has no secret after its id; " + tokenForm)
	case !tokenID.MatchString(token.ID):
		return Token{}, errors.New("apiToken does not start with a valid token id; " + tokenForm)
	case !tokenKey.MatchString(token.Secret):
		return Token{}, errors.New("apiToken has spaces or other stray characters in its secret; " + tokenForm)
	}
	return token, nil
}

// ParseHeaders checks the extra headers that are sent with every request.
func ParseHeaders(headers map[string]string) (http.Header, error) {
	parsed := http.Header{}
	for name, value := range headers {
		name, value = http.CanonicalHeaderKey(strings.TrimSpace(name)), strings.TrimSpace(value)
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			return nil, errors.New("headers has a key that is not a header name; " +
				"give the name as the key, without a colon, and its value as the value")
		case !httpguts.ValidHeaderFieldValue(value):
			return nil, fmt.Errorf("headers: the value of %s contains a line break or control character", name)
		case name == "Content-Length" || name == "Content-Type" || name == "Transfer-Encoding" || name == "Accept-Encoding":
			return nil, fmt.Errorf("headers: %s is set by the provider and cannot be overridden", name)
		}
		parsed.Set(name, value)
	}
	return parsed, nil
}
