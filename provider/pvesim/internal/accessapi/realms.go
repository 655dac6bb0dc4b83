package accessapi

import (
	"maps"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/sections"
)

// realmFile is domains.cfg.
type realmFile struct{ sections.File }

// realmsOf puts back the built-in realms, as each read of the file does.
func realmsOf(c *core.Cluster) sections.File {
	file := core.Extension[realmFile](c)
	if file.File == nil {
		file.File = sections.File{}
	}
	for id, comment := range map[string]string{"pam": "Linux PAM standard authentication", "pve": "Proxmox VE authentication server"} {
		if file.File[id] == nil {
			file.File[id] = params.Values{"type": id, "comment": comment}
		}
	}
	return file.File
}

var (
	realmID     = params.Format(params.Matching(namePattern, "value does not look like a valid realm")).MaxLen(32)
	syncOptions = params.Schema{
		"scope": params.Enum("users", "groups", "both"), "enable-new": params.Bool(),
		"remove-vanished": params.String().Pattern(`(?:(?:(?:acl|properties|entry);)*(?:acl|properties|entry))|none`),
	}
	directoryOptions = params.Each("base_dn bind_dn capath cert certkey filter group_classes group_dn group_filter group_name_attr "+
		"sync_attributes tfa user_attr user_classes", params.String()).
		With(params.Each("secure verify case-sensitive", params.Bool()), params.Schema{
			"server1": params.Format(params.Address).Required(), "server2": params.Format(params.Address), "port": params.Int().Range(1, 65535),
			"mode": params.Enum("ldap", "ldaps", "ldap+starttls"), "sslversion": params.Enum("tlsv1", "tlsv1_1", "tlsv1_2", "tlsv1_3"),
			"sync-defaults-options": params.Props(syncOptions),
		})
	realmTypes = map[string]params.Schema{
		"ldap": directoryOptions.With(params.Each("base_dn user_attr", params.String().Required())),
		"ad":   directoryOptions.With(params.Schema{"domain": params.String().Required()}),
		"openid": params.Each("issuer-url client-id", params.String().Required()).With(
			params.Each("client-key scopes prompt acr-values groups-claim", params.String()),
			params.Each("autocreate groups-autocreate groups-overwrite query-userinfo", params.Bool())),
		"pam": {"tfa": params.String()}, "pve": {"tfa": params.String()},
	}
)

func realmRoutes(r *api.Router) {
	sections.Endpoint{
		Path: "/access/domains", ID: "realm", IDSpec: realmID, File: realmsOf, Union: realmTypes, Hidden: []string{"password", "realm"},
		Options: params.Schema{
			"comment": params.String(), "default": params.Bool(), "password": params.String(), "check-connection": params.Bool(),
		},
		Fixed:     params.Schema{"type": params.Enum("ad", "ldap", "openid", "pam", "pve").Required(), "username-claim": params.String()},
		HasDigest: true, HasDelete: true, PublicList: true,
		MayRead: api.NeedsAny("/access/realm", "Realm.Allocate", "Sys.Audit"), MayWrite: api.Needs("/access/realm", "Realm.Allocate"),
		Messages: sections.Messages{
			Exists: "domain '%s' already exists", Missing: "domain '%s' does not exist",
			MissingOnUpdate: "cannot lookup undefined type!", MissingOnDelete: "authentication domain '%s' does not exist",
			CreateFailed: "add auth server failed: ", UpdateFailed: "update auth server failed: ", DeleteFailed: "delete auth server failed: ",
		},
		Check: dropUsernameClaim, Prepare: prepareRealm,
		Listed: func(_ *api.Request, id string, entry object) bool {
			maps.DeleteFunc(entry, func(key string, _ any) bool {
				return !slices.Contains([]string{"type", "comment", "default", "tfa"}, key)
			})
			entry["realm"] = id
			return true
		},
	}.AddTo(r)
}

// dropUsernameClaim lets an update delete the one fixed option, which it cannot set.
func dropUsernameClaim(r *api.Request, action string) error {
	deleted := r.Params.List("delete")
	if at := slices.Index(deleted, "username-claim"); at >= 0 && action == "update" {
		delete(realmsOf(r.Cluster)[r.Params["realm"]], "username-claim")
		r.Params["delete"] = strings.Join(slices.Delete(deleted, at, at+1), ",")
	}
	return nil
}

func prepareRealm(r *api.Request, id string, realm params.Values) error {
	realms, check := realmsOf(r.Cluster), realm.Take("check-connection") == "1"
	switch kind := realm["type"]; {
	case realms[id] == nil && (kind == "pam" || kind == "pve"):
		return core.Errorf("unable to create builtin type '%s'", kind)
	case check && !isDirectory(realm):
		return core.Errorf("'check-connection' parameter can only be set for realms of type 'ldap' or 'ad'")
	case check:
		if err := directoryOf(r.Cluster).bind(realm); err != nil {
			return err
		}
	}
	if text := realm["sync-defaults-options"]; text != "" {
		realm["sync-defaults-options"] = syncOptions.Print(params.Split(text, ""))
	}
	if r.Params.Bool("default") {
		for _, other := range realms {
			delete(other, "default")
		}
	}
	return nil
}

func isDirectory(realm params.Values) bool { return realm["type"] == "ldap" || realm["type"] == "ad" }
