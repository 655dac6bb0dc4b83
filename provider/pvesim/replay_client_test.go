package pvesim

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
)

// inMemoryClient serves the simulator without a socket, which would stop the fake clock.
func inMemoryClient(sim *Sim) *http.Client {
	sim.listenInMemory()
	return &http.Client{Transport: sim.Transport()}
}

type replayClient struct {
	t       *testing.T
	sim     *Sim
	http    *http.Client
	varying *varyingValues
	tickets map[string]*api.Ticket
}

func newReplayClient(t *testing.T, sim *Sim, varying *varyingValues) *replayClient {
	return &replayClient{t: t, sim: sim, http: inMemoryClient(sim), varying: varying, tickets: map[string]*api.Ticket{}}
}

func (c *replayClient) send(request *http.Request) answer {
	response, err := c.http.Do(request)
	if err != nil {
		return answer{}
	}
	defer func() { _ = response.Body.Close() }()
	_, reason, _ := strings.Cut(response.Status, " ")
	got := answer{Status: response.StatusCode, Reason: reason}
	// A body that is not JSON is recorded as null.
	_ = json.NewDecoder(response.Body).Decode(&got.Body)
	return got
}

func (c *replayClient) request(s *step) *http.Request {
	path, err := url.PathUnescape(s.Path)
	require.NoError(c.t, err)
	target := url.URL{Scheme: "https", Host: strings.TrimPrefix(c.sim.Endpoint(), "https://"), Path: api.Prefix + c.varying.substitute(path)}
	object := c.varying.substitute(cmp.Or(strings.TrimPrefix(string(s.Params), "null"), "{}"))
	if strings.Contains(object, "<") {
		object = strings.NewReplacer("<root password>", RootPassword, "<current ticket>", c.ticket(acl.Root).Text).Replace(object)
	}
	fields := c.orderedFields(object)

	body, contentType := encodeForm(fields), "application/x-www-form-urlencoded"
	switch {
	case s.File != nil:
		body, contentType = c.encodeMultipart(fields, s.File)
	case s.Encoding == "json":
		body, contentType = object, "application/json"
	case s.Encoding == "" && (s.Method == http.MethodGet || s.Method == http.MethodDelete):
		target.RawQuery, body = body, ""
	}
	request, err := http.NewRequestWithContext(c.t.Context(), s.Method, target.String(), strings.NewReader(body))
	require.NoError(c.t, err)
	request.Header.Set("Content-Type", contentType)
	if s.Encoding == "chunked" {
		request.ContentLength = -1
	}
	c.authenticate(request, s)
	return request
}

type field struct{ name, value string }

// orderedFields keeps the recorded order, which matters in an upload.
func (c *replayClient) orderedFields(object string) (fields []field) {
	decoder := json.NewDecoder(strings.NewReader(object))
	decoder.UseNumber()
	_, err := decoder.Token()
	require.NoError(c.t, err)
	for decoder.More() {
		name, err := decoder.Token()
		require.NoError(c.t, err)
		var value any
		require.NoError(c.t, decoder.Decode(&value))
		items, repeated := value.([]any)
		if !repeated {
			items = []any{value}
		}
		for _, item := range items {
			fields = append(fields, field{fmt.Sprint(name), fmt.Sprint(item)})
		}
	}
	return fields
}

func encodeForm(fields []field) string {
	pairs := make([]string, len(fields))
	for i, f := range fields {
		pairs[i] = url.QueryEscape(f.name) + "=" + url.QueryEscape(f.value)
	}
	return strings.Join(pairs, "&")
}

func (c *replayClient) encodeMultipart(fields []field, file *recordedFile) (body, contentType string) {
	var buffer bytes.Buffer
	form := multipart.NewWriter(&buffer)
	writeFile := func() {
		part, err := form.CreateFormFile(cmp.Or(file.Field, "filename"), file.Name)
		require.NoError(c.t, err)
		_, err = io.Copy(part, bytes.NewReader(fixture(file.Fixture, file.Size)))
		require.NoError(c.t, err)
	}
	if file.FileFirst {
		writeFile()
	}
	for _, f := range fields {
		require.NoError(c.t, form.WriteField(f.name, f.value))
	}
	if !file.FileFirst {
		writeFile()
	}
	require.NoError(c.t, form.Close())
	return buffer.String(), form.FormDataContentType()
}

func (c *replayClient) ticket(user string) *api.Ticket {
	if c.tickets[user] == nil {
		c.sim.cluster.Do(func() { c.tickets[user] = api.IssueTicket(c.sim.cluster, user, false) })
	}
	return c.tickets[user]
}

func (c *replayClient) authenticate(request *http.Request, s *step) {
	if id, isToken := strings.CutPrefix(s.As, "token:"); isToken {
		request.Header.Set("Authorization", c.tokenHeader(id, s.Auth))
		return
	}
	if s.As == "none" {
		return
	}
	ticket := *c.ticket(s.As)
	switch s.Auth {
	case "wrong-ticket":
		ticket.Text += "x"
	case "wrong-csrf":
		ticket.CSRF += "x"
	case "no-csrf":
		ticket.CSRF = ""
	}
	request.Header.Set("Cookie", "PVEAuthCookie="+ticket.Text)
	request.Header.Set("CSRFPreventionToken", ticket.CSRF)
}

func (c *replayClient) tokenHeader(id, flaw string) string {
	secret := uuid.NewString()
	c.sim.cluster.Do(func() {
		if token := c.sim.cluster.Access.Token(id); token != nil && flaw != "wrong-secret" {
			secret = token.Secret
		}
	})
	switch flaw {
	case "no-secret":
		return "PVEAPIToken=" + id
	case "bearer-prefix":
		return "Bearer " + id + "=" + secret
	}
	return "PVEAPIToken=" + id + "=" + secret
}
