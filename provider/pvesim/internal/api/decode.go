package api

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

const maxBody = 512 << 10

var methods = []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete}

// checkFraming refuses what the server's HTTP parser refuses.
func checkFraming(r *http.Request) error {
	switch {
	case !slices.Contains(methods, r.Method):
		message := fmt.Sprintf("method '%s' not available", r.Method)
		return &core.Error{Status: http.StatusNotImplemented, Message: message, Bare: true}
	case len(r.TransferEncoding) > 0:
		return core.HTTPError(http.StatusNotImplemented, "chunked transfer encoding not supported")
	case r.ContentLength > 0 && (r.Method == http.MethodGet || r.Method == http.MethodDelete):
		return core.HTTPError(http.StatusNotImplemented, fmt.Sprintf("Unexpected content for method '%s'", r.Method))
	case r.ContentLength > maxBody && !isMultipart(r):
		return core.HTTPError(http.StatusNotImplemented, "for data too large")
	}
	return nil
}

func mediaType(r *http.Request) string {
	name, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	return name
}

func isMultipart(r *http.Request) bool {
	return r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/upload") &&
		strings.HasPrefix(r.Header.Get("Content-Type"), "multipart/form-data")
}

// readParams reads the body, unless it is an upload, and the query, which overrides it.
func readParams(r *http.Request) (params.Raw, error) {
	raw := params.Raw{}
	if r.ContentLength > 0 && !isMultipart(r) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return nil, core.HTTPError(http.StatusBadRequest, "incomplete request body")
		}
		switch kind := mediaType(r); kind {
		case "", "application/x-www-form-urlencoded":
			raw = decodeForm(string(body))
		case "application/json":
			if raw, err = DecodeJSON(body); err != nil {
				return nil, err
			}
		default:
			return nil, core.HTTPError(http.StatusVariantAlsoNegotiates, "upload 'Content-Type '"+kind+"' not implemented")
		}
	}
	maps.Copy(raw, decodeForm(r.URL.RawQuery))
	return raw, nil
}

func decodeForm(text string) params.Raw {
	raw := params.Raw{}
	for pair := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '&' || r == ';' }) {
		name, value, _ := strings.Cut(pair, "=")
		name, value = unescape(name), unescape(value)
		switch earlier := raw[name].(type) {
		case string:
			raw[name] = []string{earlier, value}
		case []string:
			raw[name] = append(earlier, value)
		default:
			raw[name] = value
		}
	}
	return raw
}

func unescape(text string) string {
	if plain, err := url.QueryUnescape(text); err == nil {
		return plain
	}
	return text
}

// DecodeJSON reads parameters from a JSON object.
func DecodeJSON(body []byte) (params.Raw, error) {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	var object map[string]any
	if err := decoder.Decode(&object); err != nil {
		return nil, core.HTTPError(http.StatusInternalServerError, "malformed JSON string")
	}
	raw := make(params.Raw, len(object))
	for name, value := range object {
		switch v := value.(type) {
		case json.Number:
			raw[name] = v.String()
		case []any:
			items := make([]string, len(v))
			for i, item := range v {
				items[i] = fmt.Sprint(item)
			}
			raw[name] = items
		default:
			raw[name] = value
		}
	}
	return raw, nil
}
