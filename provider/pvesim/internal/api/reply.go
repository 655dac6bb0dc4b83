package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
)

const jsonType = "application/json;charset=UTF-8"

// reply is an answer on the wire. Status 0 closes the connection without one.
type reply struct {
	status              int
	reason, contentType string
	body                []byte
}

// AsError gives any handler error its status.
func AsError(err error) *core.Error {
	// Only an error that was passed on untouched keeps its status: adding a prefix makes it plain text.
	if failure := new(core.Error); errors.As(err, &failure) && failure.Error() == err.Error() {
		return failure
	}
	return &core.Error{Status: http.StatusInternalServerError, Message: err.Error()}
}

func errorReply(err error) reply {
	failure := AsError(err)
	reason, _, _ := strings.Cut(failure.Message, "\n")
	if failure.Bare {
		return reply{status: failure.Status, reason: reason, body: []byte(failure.Body)}
	}
	envelope := map[string]any{"data": nil, "message": strings.TrimSuffix(failure.Message, "\n") + "\n"}
	if len(failure.Params) > 0 {
		envelope["errors"] = failure.Params
	}
	body, _ := json.Marshal(envelope) //nolint:errchkjson // Strings always encode.
	return reply{status: failure.Status, reason: reason, contentType: jsonType, body: body}
}

// send writes the reply. The error text travels in the status line, which net/http cannot set,
// so failures are written to the raw connection; the real server closes it after a failure too.
func (a reply) send(w http.ResponseWriter) {
	if a.status == http.StatusOK {
		w.Header().Set("Content-Type", a.contentType)
		w.Header().Set("Content-Length", strconv.Itoa(len(a.body)))
		_, _ = w.Write(a.body)
		return
	}
	conn, out, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer func() { _ = conn.Close() }()
	if a.status == 0 {
		return
	}
	head := fmt.Sprintf("HTTP/1.1 %d %s\r\nConnection: close\r\nServer: pve-api-daemon/3.0\r\nContent-Length: %d\r\n",
		a.status, strings.ReplaceAll(a.reason, "\r", " "), len(a.body))
	if a.contentType != "" {
		head += "Content-Type: " + a.contentType + "\r\n"
	}
	_, _ = out.WriteString(head + "\r\n")
	_, _ = out.Write(a.body)
	_ = out.Flush()
}
