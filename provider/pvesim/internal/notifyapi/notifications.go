package notifyapi

import (
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/sections"
)

const matcher = "matcher"

var (
	mail  = params.Each("mailto mailto-user", params.Array()).With(params.Each("author from-address", text))
	kinds = map[string]params.Schema{
		"sendmail": mail,
		"smtp": mail.With(params.Each("server from-address", text.Required()), params.Each("username password", text),
			params.Schema{"port": params.Int(), "mode": params.Enum("insecure", "starttls", "tls")}),
		"gotify": params.Each("server token", text.Required()),
		"webhook": params.Each("header secret", params.Array()).With(
			params.Schema{"url": text.Required(), "method": params.Enum("post", "put", "get").Required(), "body": text}),
		matcher: params.Each("match-calendar match-field match-severity target", params.Array()).With(
			params.Schema{"mode": params.Enum("all", "any"), "invert-match": params.Bool()}),
	}
	builtIn = sections.File{
		"mail-to-root":    {"type": "sendmail", "comment": "Send mails to root@pam's email address", "mailto-user": "root@pam"},
		"default-matcher": {"type": matcher, "comment": "Route all notifications to mail-to-root", "mode": "all", "target": "mail-to-root"},
	}
)

// Notifications returns the file that targets and matchers share, secrets included. A built-in entry that is missing comes back.
func Notifications(c *core.Cluster) sections.File {
	file := core.Extension[files](c).notifications
	for name, section := range builtIn {
		if file[name] == nil {
			file[name] = maps.Clone(section)
		}
	}
	return file
}

// collection serves one kind of entry. Unlike the rest of the API, these answer 400 and 404.
type collection struct {
	kind    string
	options params.Schema
}

func notificationRoutes(r *api.Router) {
	const aclPath = "/mapping/notifications"
	mayRead, mayWrite := api.NeedsAny(aclPath, "Mapping.Modify", "Mapping.Audit"), api.Needs(aclPath, "Mapping.Modify")
	name := params.Schema{"name": params.Format(params.ConfigID).Required()}
	for kind, options := range kinds {
		c := collection{kind, options.With(params.Schema{"comment": text, "disable": params.Bool()})}
		path, mayEdit := "/cluster/notifications/matchers", mayWrite
		if kind != matcher {
			path = "/cluster/notifications/endpoints/" + kind
			mayEdit = api.All(mayWrite, api.Either(api.Needs("/", "Sys.Audit", "Sys.Modify"), api.Needs("/", "Sys.AccessNetwork")))
		}
		editing := name.With(c.options.Optional(), params.Schema{"digest": params.Digest, "delete": params.Array()})
		r.Add("GET "+path, api.Route{Allow: mayRead, Handle: c.list})
		r.Add("POST "+path, api.Route{Params: name.With(c.options), Allow: mayEdit, Handle: c.create})
		r.Add("GET "+path+"/{name}", api.Route{Params: name, Allow: mayRead, Handle: c.existing(c.read)})
		r.Add("PUT "+path+"/{name}", api.Route{Params: editing, Allow: mayEdit, Handle: c.existing(c.store)})
		r.Add("DELETE "+path+"/{name}", api.Route{Params: name, Allow: mayWrite, Handle: c.existing(remove)})
	}
}

func refusal(status int, format string, args ...any) error {
	return &core.Error{Status: status, Message: fmt.Sprintf(format, args...)}
}

func (c collection) existing(handle func(*api.Request, params.Values) (any, error)) api.Handler {
	return func(r *api.Request) (any, error) {
		if section := Notifications(r.Cluster)[r.Params["name"]]; section["type"] == c.kind {
			return handle(r, section)
		}
		if c.kind == matcher {
			return nil, refusal(http.StatusNotFound, "matcher '%s' not found", r.Params["name"])
		}
		return nil, refusal(http.StatusNotFound, "endpoint '%s' not found", r.Params["name"])
	}
}

func (c collection) describe(name string, section params.Values) sections.Entry {
	entry := sections.Describe(section, c.options, sections.Entry{"name": name, "origin": "user-created"})
	if original := builtIn[name]; maps.Equal(original, section) {
		entry["origin"] = "builtin"
	} else if original != nil {
		entry["origin"] = "modified-builtin"
	}
	for _, key := range []string{"type", "password", "token"} {
		delete(entry, key)
	}
	if secrets, has := entry["secret"].([]string); has {
		for i, secret := range secrets {
			secrets[i] = "name=" + params.Split(secret, "")["name"]
		}
	}
	return entry
}

func (c collection) list(r *api.Request) (any, error) {
	file, list := Notifications(r.Cluster), []sections.Entry{}
	for _, name := range slices.Sorted(maps.Keys(file)) {
		if file[name]["type"] == c.kind {
			list = append(list, c.describe(name, file[name]))
		}
	}
	return list, nil
}

func (c collection) read(r *api.Request, section params.Values) (any, error) {
	entry := c.describe(r.Params["name"], section)
	entry["digest"] = core.Digest(Notifications(r.Cluster))
	return entry, nil
}

func (c collection) create(r *api.Request) (any, error) {
	if name := r.Params["name"]; Notifications(r.Cluster)[name] != nil {
		return nil, refusal(http.StatusBadRequest, "Cannot create '%s', an entity with the same name already exists", name)
	}
	return c.store(r, params.Values{"type": c.kind})
}

func (c collection) store(r *api.Request, old params.Values) (any, error) {
	file := Notifications(r.Cluster)
	if strings.Contains(r.Params["delete"], ",") {
		return nil, core.BadParam("delete[0]", "invalid format - invalid configuration ID '%s'", r.Params["delete"])
	}
	section, err := sections.Edit(r.Params, file, old, c.options)
	if err != nil {
		return nil, refusal(http.StatusBadRequest, "%v", err)
	}
	if _, sendsMail := c.options["mailto"]; sendsMail && !section.Has("mailto") && !section.Has("mailto-user") {
		return nil, refusal(http.StatusBadRequest, "must at least provide one recipient, either in mailto or in mailto-user")
	}
	for _, target := range section.Array("target") {
		if file[target] == nil || file[target]["type"] == matcher {
			return nil, refusal(http.StatusNotFound, "endpoint '%s' does not exist", target)
		}
	}
	for _, key := range []string{"header", "secret"} {
		for _, item := range r.Params.Array(key) {
			pair := params.Split(item, "")
			if _, err := base64.StdEncoding.DecodeString(pair["value"]); err != nil {
				return nil, refusal(http.StatusBadRequest, "%s '%s' does not have valid base64 encoded data", key, pair["name"])
			}
		}
	}
	file[r.Params["name"]] = section
	return nil, nil
}

func remove(r *api.Request, _ params.Values) (any, error) {
	file, name := Notifications(r.Cluster), r.Params["name"]
	for _, other := range slices.Sorted(maps.Keys(file)) {
		if slices.Contains(file[other].Array("target"), name) && builtIn[name] == nil {
			return nil, refusal(http.StatusBadRequest, "cannot delete '%s', referenced by: %s", name, other)
		}
	}
	delete(file, name)
	return nil, nil
}
