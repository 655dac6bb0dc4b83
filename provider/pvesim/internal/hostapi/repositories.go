package hostapi

import (
	"cmp"
	"maps"
	"path"
	"slices"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

// Repository is an entry of an apt source file.
type Repository struct {
	// File is the path of the file that has it.
	File                  string
	URI, Suite, Component string
	Enabled               bool
}

const sourcesDir = "/etc/apt/sources.list.d/"

// standardRepositories gives, by handle, the entry that adding a standard repository writes.
func standardRepositories(version core.Version) map[string]Repository {
	suite, ending, plain, test, releases := "trixie", ".sources", sourcesDir+"proxmox.sources", "pve-test", []string{"squid"}
	if !version.AtLeast(9, 0) {
		suite, ending, plain, test, releases = "bookworm", ".list", "/etc/apt/sources.list", "pvetest", []string{"quincy", "reef", "squid"}
	}
	const paid, free = "https://enterprise.proxmox.com/debian/", "http://download.proxmox.com/debian/"
	standard := map[string]Repository{
		"enterprise":      {sourcesDir + "pve-enterprise" + ending, paid + "pve", suite, "pve-enterprise", true},
		"no-subscription": {plain, free + "pve", suite, "pve-no-subscription", true},
		"test":            {plain, free + "pve", suite, test, true},
	}
	for _, release := range releases {
		for channel, site := range map[string]string{"enterprise": paid, "no-subscription": free, "test": free} {
			standard["ceph-"+release+"-"+channel] = Repository{sourcesDir + "ceph" + ending, site + "ceph-" + release, suite, channel, true}
		}
	}
	return standard
}

func freshRepositories(version core.Version) []Repository {
	standard := standardRepositories(version)
	debian := Repository{"/etc/apt/sources.list", "http://deb.debian.org/debian", standard["test"].Suite, "main", true}
	return []Repository{debian, standard["enterprise"], cmp.Or(standard["ceph-quincy-enterprise"], standard["ceph-squid-enterprise"])}
}

func (e Repository) is(other Repository) bool {
	return e.URI == other.URI && e.Suite == other.Suite && e.Component == other.Component
}

func repositoryRoutes(r *api.Router) {
	const route = "/nodes/{node}/apt/repositories"
	r.Add("GET "+route, api.Route{Allow: auditNode, Handle: listRepositories})
	r.Add("PUT "+route, api.Route{
		Params: params.Schema{"handle": text.Required(), "digest": text.MaxLen(80)}, Allow: modifyNode, Handle: addRepository,
	})
	r.Add("POST "+route, api.Route{
		Params: params.Schema{"path": text.Required(), "index": params.Int().Required(), "enabled": params.Bool(), "digest": text.MaxLen(80)},
		Allow:  modifyNode, Handle: switchRepository,
	})
}

func listRepositories(r *api.Request) (any, error) {
	entries, byFile := hostOf(r).Repositories, map[string][]object{}
	for _, e := range entries {
		byFile[e.File] = append(byFile[e.File], object{
			"Types": []string{"deb"}, "URIs": []string{e.URI}, "Suites": []string{e.Suite}, "Components": []string{e.Component},
			"Enabled": params.Flag(e.Enabled), "FileType": path.Ext(e.File)[1:],
		})
	}
	files, offered := []object{}, []object{}
	for _, file := range slices.Sorted(maps.Keys(byFile)) {
		files = append(files, object{"path": file, "file-type": path.Ext(file)[1:], "repositories": byFile[file]})
	}
	standard := standardRepositories(r.Cluster.Version)
	for _, handle := range slices.Sorted(maps.Keys(standard)) {
		row := object{"handle": handle, "name": handle}
		if at := slices.IndexFunc(entries, standard[handle].is); at >= 0 {
			row["status"] = params.Flag(entries[at].Enabled)
		}
		offered = append(offered, row)
	}
	return object{"digest": core.Digest(entries), "files": files, "standard-repos": offered, "errors": []object{}, "infos": []object{}}, nil
}

func addRepository(r *api.Request) (any, error) {
	host := hostOf(r)
	entry, known := standardRepositories(r.Cluster.Version)[r.Params["handle"]]
	if !known {
		return nil, core.Errorf("no standard repository for handle '%s'", r.Params["handle"])
	}
	if err := checkDigest(r, host.Repositories); err != nil {
		return nil, err
	}
	if at := slices.IndexFunc(host.Repositories, entry.is); at >= 0 {
		host.Repositories[at].Enabled = true
	} else {
		host.Repositories = append(host.Repositories, entry)
	}
	return nil, nil
}

func switchRepository(r *api.Request) (any, error) {
	entries, skip := hostOf(r).Repositories, r.Params.Int("index")
	if err := checkDigest(r, entries); err != nil {
		return nil, err
	}
	for i, entry := range entries {
		if entry.File != r.Params["path"] {
			continue
		}
		if skip == 0 {
			entries[i].Enabled = r.Params.BoolOr("enabled", entry.Enabled)
			return nil, nil
		}
		skip--
	}
	return nil, core.Errorf("invalid index - %s", r.Params["index"])
}
