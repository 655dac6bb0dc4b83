package hostapi

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/pki"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/sections"
)

// The public CA has terms of service. Any other directory has none, and requires an external account.
const (
	publicDirectory = "https://acme-v02.api.letsencrypt.org/directory"
	publicTerms     = "https://letsencrypt.org/documents/terms.pdf"
)

func rootOnly(r *api.Request) error {
	if !r.IsRoot() {
		return core.Forbidden("user != root@pam")
	}
	return nil
}

func acmeRoutes(r *api.Router) {
	const accounts = "/cluster/acme/account"
	name := params.Schema{"name": params.Format(params.ConfigID)}
	r.Add("GET "+accounts, api.Route{Handle: listAccounts})
	r.Add("POST "+accounts, api.Route{
		Params: name.With(params.Each("directory tos_url eab-kid eab-hmac-key", text), params.Schema{"contact": text.Required()}),
		Allow:  rootOnly, Handle: registerAccount,
	})
	r.Add("GET "+accounts+"/{name}", api.Route{Params: name, Allow: rootOnly, Handle: withAccount(readAccount)})
	r.Add("PUT "+accounts+"/{name}", api.Route{
		Params: name.With(params.Schema{"contact": text}), Allow: rootOnly,
		Handle: accountTask("acmeupdate", func(r *api.Request, account params.Values) {
			account["contact"] = r.Params.Or("contact", account["contact"])
		}),
	})
	r.Add("DELETE "+accounts+"/{name}", api.Route{
		Params: name, Allow: rootOnly,
		Handle: accountTask("acmedeactivate", func(r *api.Request, _ params.Values) { delete(StateOf(r.Cluster).Accounts, r.Params["name"]) }),
	})
	r.Add("GET /cluster/acme/meta", api.Route{Params: params.Schema{"directory": text}, Handle: func(r *api.Request) (any, error) {
		if r.Params.Or("directory", publicDirectory) == publicDirectory {
			return object{"termsOfService": publicTerms}, nil
		}
		return object{"externalAccountRequired": true}, nil
	}})
	plugins.AddTo(r)
	r.Add("POST /nodes/{node}/certificates/acme/certificate", api.Route{
		Params: params.Schema{"force": params.Bool()}, Allow: modifyNode, Handle: orderCertificate,
	})
}

var plugins = sections.Endpoint{
	Path: "/cluster/acme/plugins", ID: "id", IDSpec: params.Format(params.ConfigID), Hidden: []string{"id"},
	File: func(c *core.Cluster) sections.File { return StateOf(c).Plugins },
	Options: params.Schema{
		"api": text, "data": text, "disable": params.Bool(), "nodes": params.ListOf(params.NodeName),
		"validation-delay": params.Int().Range(0, 172800),
	},
	Fixed:     params.Schema{"type": params.Enum("dns", "standalone").Required()},
	HasDigest: true, HasDelete: true, MayList: modifyAll, MayRead: modifyAll, MayWrite: modifyAll,
	Messages: sections.Messages{
		Exists: "ACME plugin ID '%s' already exists", Missing: "ACME plugin '%s' not defined",
		MissingOnUpdate: "ACME plugin ID '%s' does not exist",
	},
	// The data is sent as base64, and read back in clear.
	Prepare: func(r *api.Request, _ string, plugin params.Values) error {
		if !r.Params.Has("data") {
			return nil
		}
		data, err := base64.StdEncoding.DecodeString(r.Params["data"])
		plugin["data"] = string(data)
		return err
	},
	Item:   func(_ *api.Request, id string, entry object) { entry["plugin"] = id },
	Listed: func(_ *api.Request, id string, entry object) bool { entry["plugin"] = id; return true },
}

func listAccounts(r *api.Request) (any, error) {
	list := []object{}
	for _, name := range slices.Sorted(maps.Keys(StateOf(r.Cluster).Accounts)) {
		list = append(list, object{"name": name})
	}
	return list, nil
}

func registerAccount(r *api.Request) (any, error) {
	accounts, name := StateOf(r.Cluster).Accounts, r.Params.Or("name", "default")
	if accounts[name] != nil {
		return nil, core.BadParam("name", "ACME account config file '%s' already exists.", name)
	}
	r.Params["directory"] = r.Params.Or("directory", publicDirectory)
	return r.Fork("acmeregister", "", func(t *core.Task) error {
		switch err, public := t.Work(), r.Params["directory"] == publicDirectory; {
		case err != nil:
			return err
		case public && r.Params["tos_url"] != publicTerms:
			return errors.New("Registration failed: must agree to terms of service") //nolint:staticcheck // the server's words
		case !public && !r.Params.Has("eab-hmac-key"):
			return errors.New("Registration failed: externalAccountRequired") //nolint:staticcheck // the server's words
		}
		accounts[name] = r.Params
		return nil
	}), nil
}

func withAccount(handle func(*api.Request, params.Values) any) api.Handler {
	return func(r *api.Request) (any, error) {
		if account := StateOf(r.Cluster).Accounts[r.Params["name"]]; account != nil {
			return handle(r, account), nil
		}
		return nil, core.BadParam("name", "ACME account config file '%s' does not exist.", r.Params["name"])
	}
}

func readAccount(r *api.Request, account params.Values) any {
	var contacts []string
	for _, address := range account.List("contact") {
		contacts = append(contacts, "mailto:"+address)
	}
	answer := object{
		"account":   object{"contact": contacts, "status": "valid"},
		"directory": account["directory"], "location": account["directory"] + "/account/" + r.Params["name"], "tos": nil,
	}
	if account.Has("tos_url") {
		answer["tos"] = account["tos_url"]
	}
	return answer
}

func accountTask(taskType string, change func(*api.Request, params.Values)) api.Handler {
	return withAccount(func(r *api.Request, account params.Values) any {
		return r.Fork(taskType, "", func(t *core.Task) error {
			err := t.Work()
			if err == nil {
				change(r, account)
			}
			return err
		})
	})
}

// acmeDomains gives the plugin of each domain in a node's config.
func acmeDomains(c *core.Cluster, config params.Values) (map[string]string, error) {
	domains, keys := map[string]string{}, map[string]string{}
	for _, domain := range params.Split(config["acme"], "").List("domains") {
		domains[domain], keys[domain] = "standalone", "acme"
	}
	for i := range acmeDomainSlots {
		key := fmt.Sprint("acmedomain", i)
		entry := params.Split(config[key], "domain")
		switch domain, plugin := entry["domain"], entry.Or("plugin", "standalone"); {
		case domain == "":
		case keys[domain] != "":
			return nil, core.Errorf("duplicate domain '%s' in ACME config properties '%s' and '%s'", domain, key, keys[domain])
		case StateOf(c).Plugins[plugin] == nil:
			return nil, core.Errorf("plugin '%s' for domain '%s' not found!", plugin, domain)
		default:
			domains[domain], keys[domain] = plugin, key
		}
	}
	return domains, nil
}

// orderCertificate passes every challenge, but that of a DNS plugin without credentials.
func orderCertificate(r *api.Request) (any, error) {
	if r.Node.Custom != nil && !r.Params.Bool("force") {
		return nil, core.BadParam("force", "Custom certificate exists but 'force' is not set.")
	}
	state, config := StateOf(r.Cluster), hostOf(r).Config
	domains, err := acmeDomains(r.Cluster, config)
	if err != nil || len(domains) == 0 {
		return nil, cmp.Or(err, core.Errorf("ACME domain list in node configuration is missing!"))
	}
	return r.Fork("acmenewcert", "", func(t *core.Task) error {
		if account := params.Split(config["acme"], "").Or("account", "default"); state.Accounts[account] == nil {
			return core.Errorf("ACME account config file '%s' does not exist.", account)
		}
		if err := t.Work(); err != nil {
			return err
		}
		names := slices.Sorted(maps.Keys(domains))
		for _, name := range names {
			if plugin := state.Plugins[domains[name]]; plugin["type"] == "dns" && plugin["data"] == "" {
				t.Logf("The validation for %s is pending!\nYou didn't specify the API's key yet.\nError add txt for domain:_acme-challenge.%[1]s", name)
				return core.Errorf("command 'proxmox-acme setup %s %s' failed: exit code 1", plugin["api"], name)
			}
		}
		certificate, err := pki.Issue(names)
		if err == nil {
			t.Logf("Setting pveproxy certificate and key\nRestarting pveproxy")
			install(t.Node, certificate, true)
		}
		return err
	}), nil
}
