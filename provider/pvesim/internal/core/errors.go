package core

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
)

// Error is a failure with its own HTTP status. Any other error is answered with 500.
type Error struct {
	Status  int
	Message string
	Params  map[string]string
	// Bare marks an error of the HTTP layer, whose body is Body instead of a JSON envelope.
	Bare bool
	Body string
}

// Error returns the text as a task's log would show it.
func (e *Error) Error() string {
	if len(e.Params) == 0 {
		return e.Message
	}
	text := fmt.Sprintf("%d %s", e.Status, e.Message)
	for _, name := range slices.Sorted(maps.Keys(e.Params)) {
		text += "\n" + name + ": " + e.Params[name]
	}
	return text
}

// Errorf returns a failure with status 500, in the server's own wording.
func Errorf(format string, args ...any) error {
	return &Error{Status: http.StatusInternalServerError, Message: fmt.Sprintf(format, args...)}
}

// BadParams returns status 400 with a message for each parameter.
func BadParams(problems map[string]string) error {
	return &Error{Status: http.StatusBadRequest, Message: "Parameter verification failed.", Params: problems}
}

// BadParam returns status 400 with a message for one parameter.
func BadParam(name, format string, args ...any) error {
	return BadParams(map[string]string{name: fmt.Sprintf(format, args...)})
}

// Forbidden returns status 403. The detail, if any, is shown in brackets.
func Forbidden(detail string) error {
	message := "Permission check failed"
	if detail != "" {
		message += " (" + detail + ")"
	}
	return &Error{Status: http.StatusForbidden, Message: message}
}

// HTTPError returns a failure of the HTTP layer, which has a plain-text body.
func HTTPError(status int, reason string) error {
	return &Error{Status: status, Message: reason, Bare: true, Body: reason}
}
