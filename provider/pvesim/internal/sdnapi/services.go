package sdnapi

import (
	"net/url"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/sections"
)

const builtInIpam = "pve"

var fingerprint = text.Pattern(`(?:[A-Fa-f0-9]{2}:){31}[A-Fa-f0-9]{2}`)

func ipams() collection {
	remote := params.Schema{"url": text.Required(), "token": text.Required(), "fingerprint": fingerprint}
	ipams := service("ipam", "ipams", map[string]params.Schema{
		builtInIpam: {}, "netbox": remote, "phpipam": remote.With(params.Schema{"section": params.Int().Required()}),
	})
	ipams.immediate = func(c *core.Cluster) sections.File { return stateOf(c).ipams }
	ipams.builtIn = sections.File{builtInIpam: {"type": builtInIpam}}
	return ipams
}

func dnsServers() collection {
	required := params.Schema{"url": text.Required(), "key": text.Required()}
	servers := service("dns", "dns", map[string]params.Schema{
		"powerdns": required.With(params.Schema{"ttl": params.Int(), "reversemaskv6": params.Int(), "fingerprint": fingerprint}),
	})
	servers.immediate = func(c *core.Cluster) sections.File { return stateOf(c).dns }
	servers.createParams = required
	return servers
}

// service is a collection of outside servers. Deleting one does not look for zones that use it.
func service(noun, folder string, types map[string]params.Schema) collection {
	aclPath := "/sdn/" + folder
	mayWrite := api.Needs(aclPath, "SDN.Allocate")
	return collection{
		noun: noun, path: root + "/" + folder, idSpec: name, types: types,
		mayCreate: mayWrite, mayChange: mayWrite, mayRead: api.Needs(aclPath+"/{"+noun+"}", "SDN.Allocate"),
		listed:  func(r *api.Request, id string, _ params.Values) bool { return canSee(r, aclPath+"/"+id) },
		prepare: func(_ *api.Request, _ string, server, _ params.Values) error { return checkConnection(server) },
	}
}

var connectionFailures = map[string]string{
	"netbox": "Can't connect to netbox api", "phpipam": "Can't connect to phpipam api", "powerdns": "dns api error",
}

// checkConnection dials nothing. Every server counts as reachable, except on the discard port.
func checkConnection(server params.Values) error {
	const discardPort = "9"
	address, err := url.Parse(server["url"])
	if err != nil || address.Port() == discardPort {
		host := server["url"]
		if err == nil {
			host = address.Host
		}
		return core.Errorf("%s: Invalid response from server: 500 Can't connect to %s (Connection refused)",
			connectionFailures[server["type"]], host)
	}
	return nil
}
