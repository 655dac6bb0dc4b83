package networkapi

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/netconf"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

var errNoInterface = core.BadParam("iface", "interface does not exist")

// editing turns an edit of the parsed file into a handler that stages the result.
func editing(edit func(file *netconf.File, name string, request params.Values) error) api.Handler {
	return func(r *api.Request) (any, error) {
		unlock, err := r.Flock("/etc/network/.pve-interfaces.lock", core.Exclusive, core.StandardLockWait)
		if err != nil {
			return nil, err
		}
		defer unlock()
		host := hostFor(r)
		file := host.shown()
		r.Params.Take("node")
		if err := edit(file, r.Params.Take("iface"), r.Params); err != nil {
			return nil, err
		}
		text, err := file.Write()
		if err == nil {
			host.staged = &text
		}
		return nil, err
	}
}

func create(file *netconf.File, name string, request params.Values) error {
	if file.Interfaces[name] != nil {
		return core.BadParam("iface", "interface already exists")
	}
	if request["bridge_vids"] != "" {
		request["bridge_vids"] = strings.Join(request.List("bridge_vids"), " ")
	}
	file.Interfaces[name] = netconf.NewInterface()
	if err := merge(file, name, request); err != nil {
		return err
	}
	if strings.HasPrefix(request["type"], "OVS") {
		return core.Errorf("Open VSwitch is not installed (need package 'openvswitch-switch')")
	}
	return nil
}

func update(file *netconf.File, name string, request params.Values) error {
	iface := file.Interfaces[name]
	if iface == nil {
		return errNoInterface
	}
	for _, key := range params.SplitList(request.Take("delete")) {
		delete(iface.Settings, key)
		if suffix, isCIDR := strings.CutPrefix(key, "cidr"); isCIDR {
			delete(iface.Settings, "address"+suffix)
			delete(iface.Settings, "netmask"+suffix)
		}
	}
	return merge(file, name, request)
}

func remove(file *netconf.File, name string, _ params.Values) error {
	if file.Interfaces[name] == nil {
		return errNoInterface
	}
	delete(file.Interfaces, name)
	return nil
}

// merge lays a request over an interface. Its methods and families come from the request alone.
func merge(file *netconf.File, name string, request params.Values) error {
	if err := checkUnique(file, name, request); err != nil {
		return err
	}
	iface := file.Interfaces[name]
	iface.Families = nil
	for _, suffix := range []string{"", "6"} {
		if err := splitCIDR(request, suffix); err != nil {
			return err
		}
		request["method"+suffix] = "manual"
		if request["address"+suffix] != "" {
			request["method"+suffix] = "static"
			iface.Families = append(iface.Families, "inet"+suffix)
		}
	}
	if iface.Families == nil {
		iface.Families = []string{"inet"}
	}
	maps.Copy(iface.Settings, request)
	return checkHostIPv6(request["address6"])
}

func checkUnique(file *netconf.File, name string, request params.Values) error {
	for _, other := range file.Names() {
		iface := file.Interfaces[other]
		if other == name {
			continue
		}
		for key, label := range map[string]string{"gateway": "Default gateway", "gateway6": "Default ipv6 gateway"} {
			if request[key] != "" && iface.On(key) {
				return core.BadParam(key, "%s already exists on interface '%s'.", label, other)
			}
		}
		for _, key := range []string{"bridge_ports", "slaves"} {
			for _, port := range request.List(key) {
				if slices.Contains(iface.Ports(), port) {
					return core.BadParam(key, "%s is already used on interface '%s'.", port, other)
				}
			}
		}
	}
	return nil
}

func splitCIDR(request params.Values, suffix string) error {
	cidr := request.Take("cidr" + suffix)
	if cidr == "" {
		return nil
	}
	if request["address"+suffix] != "" {
		return core.BadParam("address"+suffix, "address%s conflicts with cidr%s", suffix, suffix)
	}
	request["address"+suffix], request["netmask"+suffix], _ = strings.Cut(cidr, "/")
	return nil
}

// ipv6Ranges names the kinds of address, most specific first. Those without a name are fit for a host.
var ipv6Ranges = []struct{ prefix, name string }{
	{"::/128", "UNSPECIFIED"}, {"::1/128", "LOOPBACK"}, {"::ffff:0:0/96", "IPV4MAP"}, {"2001:db8::/32", "DOCUMENTATION"},
	{"2001::/32", "TEREDO"}, {"2002::/16", "6TO4"}, {"ff00::/8", "MULTICAST"},
	{"2000::/3", ""}, {"fc00::/7", ""}, {"fe80::/10", ""}, {"::/0", "RESERVED"},
}

func checkHostIPv6(text string) error {
	address, _ := netip.ParseAddr(text)
	for _, kind := range ipv6Ranges {
		if !netip.MustParsePrefix(kind.prefix).Contains(address) {
			continue
		}
		if kind.name == "" {
			break
		}
		return core.BadParam("address", "%s with type '%s', cannot be used as host IPv6 address.", text, kind.name)
	}
	return nil
}
