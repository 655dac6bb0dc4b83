package firewallapi

import (
	"slices"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

// trialSeconds is how long the cluster's firewall stays on after enable=2, unless enable=1 follows.
const trialSeconds = 60

var (
	logLevel      = params.Enum("emerg", "alert", "crit", "err", "warning", "notice", "info", "debug", "nolog")
	policy        = params.Enum("ACCEPT", "REJECT", "DROP")
	forwardPolicy = params.Enum("ACCEPT", "DROP")
	editing       = params.Schema{"delete": params.ListOf(params.ConfigID), "digest": params.Digest}
)

var clusterOptions = params.Schema{
	"enable": params.Int().Min(0), "ebtables": params.Bool(), "policy_in": policy, "policy_out": policy, "policy_forward": forwardPolicy,
	"log_ratelimit": params.Props(params.Schema{
		"enable": params.Bool().DefaultKey().Required(),
		"rate":   params.String().Pattern(`[1-9][0-9]*/(second|minute|hour|day)`),
		"burst":  params.Int().Min(0),
	}),
}

var nodeOptions = params.Schema{
	"enable": params.Bool(), "nosmurfs": params.Bool(), "tcpflags": params.Bool(), "ndp": params.Bool(), "nftables": params.Bool(),
	"log_level_in": logLevel, "log_level_out": logLevel, "log_level_forward": logLevel,
	"tcp_flags_log_level": logLevel, "smurf_log_level": logLevel, "log_nf_conntrack": params.Bool(),
	"protection_synflood": params.Bool(), "protection_synflood_rate": params.Int(), "protection_synflood_burst": params.Int(),

	"nf_conntrack_allow_invalid":           params.Bool(),
	"nf_conntrack_helpers":                 params.Format(checkHelpers),
	"nf_conntrack_max":                     params.Int().Min(32768),
	"nf_conntrack_tcp_timeout_established": params.Int().Min(7875),
	"nf_conntrack_tcp_timeout_syn_recv":    params.Int().Range(30, 60),
}

var guestOptions = params.Schema{
	"enable": params.Bool(), "macfilter": params.Bool(), "ipfilter": params.Bool(), "dhcp": params.Bool(), "ndp": params.Bool(),
	"radv": params.Bool(), "policy_in": policy, "policy_out": policy, "log_level_in": logLevel, "log_level_out": logLevel,
}

var vnetOptions = params.Schema{"enable": params.Bool(), "policy_forward": forwardPolicy, "log_level_forward": logLevel}

var conntrackHelpers = strings.Fields("amanda ftp irc netbios-ns pptp sane sip snmp tftp")

func checkHelpers(text string) error {
	helpers, err := splitCommas(text)
	for _, helper := range helpers {
		if !slices.Contains(conntrackHelpers, helper) {
			return core.Errorf("unknown helper %s at /usr/share/perl5/PVE/Firewall.pm line 1167.", helper)
		}
	}
	return err
}

func (s scope) addOptions(options params.Schema) {
	s.add("GET /options", nil, func(_ *api.Request, f *file) (any, error) {
		described := object{"digest": core.Digest(f.Options)}
		for key, value := range f.Options {
			described[key] = options[key].Typed(value)
		}
		return described, nil
	})
	s.add("PUT /options", options.With(editing), func(r *api.Request, f *file) (any, error) { return nil, setOptions(r, f, options) })
}

// setOptions deletes first, so an option that is both deleted and sent is set.
func setOptions(r *api.Request, f *file, options params.Schema) error {
	if err := checkDigest(r, f.Options); err != nil {
		return err
	}
	for _, key := range r.Params.List("delete") {
		if _, known := options[key]; !known {
			return core.BadParam("delete", "no such option '%s'", key)
		}
		delete(f.Options, key)
	}
	if r.Params.Int("enable") > 1 {
		r.Params["enable"] = strconv.FormatInt(r.Cluster.Now().Unix(), 10)
	}
	for key := range options {
		value, sent := r.Params[key]
		switch {
		case !sent:
		case value == "" || value[0] == '-' || strings.Contains(value, " "):
			// Proxmox writes such a value, but cannot read it back.
			delete(f.Options, key)
		default:
			f.Options[key] = value
		}
	}
	return nil
}

// ExpireTrial turns the cluster's firewall off if it is on trial.
func ExpireTrial(c *core.Cluster) {
	f := load(c, inCluster, "")
	if f.Options.Int("enable") > 1 {
		f.Options["enable"] = "0"
		f.save()
	}
}
