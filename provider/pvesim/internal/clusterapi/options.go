package clusterapi

import (
	"maps"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

const tag = `(?i:[a-z0-9_][a-z0-9_\-+.]*)`

var (
	bandwidth = params.Number().Min(0)
	tagList   = params.String().Pattern(`(?:` + tag + `;)*` + tag)
	tagColor  = tag + `:[0-9a-fA-F]{6}(?::[0-9a-fA-F]{6})?`
	transport = params.Props(params.Schema{"type": params.Enum("secure", "insecure").DefaultKey().Required(), "network": params.String()})
)

func words(list string) params.Spec { return params.Enum(strings.Fields(list)...) }

var options = params.Schema{
	"next-id": params.Props(params.Schema{
		"lower": params.Int().Range(100, 999999999), "upper": params.Int().Range(100, 1000000000),
	}),
	"tag-style": params.Props(params.Schema{
		"case-sensitive": params.Bool(), "ordering": words("config alphabetical"),
		"shape": words("full circle dense none"), "color-map": params.String().Pattern(tagColor + `(?:;` + tagColor + `)*`),
	}),
	"user-tag-access": params.Props(params.Schema{"user-allow": words("none list existing free"), "user-allow-list": tagList}),
	"bwlimit":         params.Props(params.Each("default clone migration move restore", bandwidth)),
	"ha":              params.Props(params.Schema{"shutdown_policy": words("freeze failover conditional migrate").Required()}),
	"crs":             params.Props(params.Schema{"ha": words("basic static dynamic"), "ha-rebalance-on-start": params.Bool()}),
	"webauthn":        params.Props(params.Each("id origin rp", params.String()).With(params.Schema{"allow-subdomains": params.Bool()})),
	"keyboard":        words("de de-ch da en-gb en-us es fi fr fr-be fr-ca fr-ch hu is it ja lt mk nl no pl pt pt-br sv sl tr"),
	"language":        words("ar ca da de en es eu fa fr hr he it ja ka kr nb nl nn pl pt_BR ru sl sv tr ukr zh_CN zh_TW"),
	"mac_prefix": params.Format(params.Matching(`(?i)[a-f0-9][02468ace](?::[a-f0-9]{2}){0,2}:?`,
		"value is not a valid unicast MAC address prefix")),
	"console": words("applet vv html5 xtermjs"), "fencing": words("watchdog hardware both"),
	"migration": transport, "replication": transport, "migration_unsecure": params.Bool(),
	"description": params.String(), "email_from": params.String(), "consent-text": params.String(), "registered-tags": tagList,
	"http_proxy": params.String().Pattern("http://.*"), "max_workers": params.Int().Min(1),
}

func optionsIn(version core.Version) params.Schema {
	known := options.With()
	if !version.AtLeast(9, 0) {
		delete(known, "replication")
	}
	return known
}

func readOptions(r *api.Request) (any, error) {
	answer := object{"allowed-tags": allowedTags(r)}
	stored := maps.Clone(r.Cluster.Options)
	// The older key stands in while the newer one is not set.
	if stored.Bool("migration_unsecure") && !stored.Has("migration") {
		stored["migration"] = "insecure"
		delete(stored, "migration_unsecure")
	}
	stored["mac_prefix"], stored["description"] = stored.Or("mac_prefix", core.DefaultMACPrefix), stored.Or("description", "")
	for key, value := range stored {
		if key == "tag-style" || r.Can("/", "Sys.Audit") {
			answer[key] = describeOption(key, value)
		}
	}
	return answer, nil
}

func describeOption(key, value string) any {
	switch {
	case key == "registered-tags":
		return params.SplitList(value)
	case key == "description" && value != "":
		return strings.TrimRight(value, "\n") + "\n"
	case key == "bwlimit" || options[key].Keys() == nil:
		return options[key].Typed(value)
	}
	described := object{}
	for name, option := range params.Split(value, "type") {
		described[name] = option
		if name == "user-allow-list" {
			described[name] = params.SplitList(option)
		}
	}
	return described
}

// allowedTags lists the tags that the caller may give to a guest.
func allowedTags(r *api.Request) []string {
	access, registered := params.Split(r.Cluster.Options["user-tag-access"], ""), r.Cluster.Options.List("registered-tags")
	tags := append([]string{}, access.List("user-allow-list")...)
	for _, g := range r.Cluster.Guests {
		if r.Can(acl.GuestPath(g.VMID), "VM.Audit") && access["user-allow"] != "list" && access["user-allow"] != "none" {
			tags = append(tags, g.Config.List("tags")...)
		}
	}
	if r.Can("/", "Sys.Modify") {
		tags = append(tags, registered...)
	} else {
		tags = slices.DeleteFunc(tags, func(tag string) bool { return slices.Contains(registered, tag) })
	}
	slices.Sort(tags)
	return slices.Compact(tags)
}

func updateOptions(r *api.Request) (any, error) {
	bounds := params.Split(r.Params["next-id"], "")
	if lower, upper := bounds.IntOr("lower", 100), bounds.IntOr("upper", 1000000); lower > upper {
		return nil, core.Errorf("lower (%d) <= upper (%d) boundary rule broken", lower, upper)
	}
	deleted := params.SplitList(r.Params.Take("delete"))
	maps.Copy(r.Cluster.Options, r.Params)
	for _, key := range deleted {
		delete(r.Cluster.Options, key)
	}
	return nil, nil
}
