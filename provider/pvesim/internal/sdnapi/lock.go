package sdnapi

import (
	"github.com/google/uuid"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

var mayApply = api.Needs("/sdn", "SDN.Allocate")

func hasLock(version core.Version) bool { return version.AtLeast(9, 0) }

func tokenParam(version core.Version) params.Schema {
	if !hasLock(version) {
		return nil
	}
	return params.Schema{"lock-token": text}
}

func lockRoutes(r *api.Router) {
	token := tokenParam(r.Version)
	r.Add("POST "+root+"/lock", api.Route{Params: params.Schema{"allow-pending": flag}, Allow: mayApply, Handle: acquire})
	r.Add("DELETE "+root+"/lock", api.Route{Params: token.With(params.Schema{"force": flag}), Allow: mayApply, Handle: unlock})
	r.Add("POST "+root+"/rollback", api.Route{
		Params: token.With(params.Schema{"release-lock": flag}), Allow: mayApply,
		Handle: locked("could not rollback SDN configuration", func(r *api.Request) error {
			r.Cluster.SDN.Staged = copyOf(r.Cluster.SDN.Running)
			releaseIfAsked(r)
			return nil
		}),
	})
}

// locked runs a write if nobody holds the lock or the request has its token. Any failure is plain text after a prefix.
func locked(failed string, write func(*api.Request) error) api.Handler {
	return func(r *api.Request) (any, error) {
		if held := stateOf(r.Cluster).lockToken; held != "" && held != r.Params["lock-token"] {
			return nil, diedAt("Network/SDN", 291, "%s: invalid lock token provided!", failed)
		}
		if err := write(r); err != nil {
			return nil, core.Errorf("%s: %v", failed, err)
		}
		return nil, nil
	}
}

func acquire(r *api.Request) (any, error) {
	token := uuid.NewString()
	_, err := locked("could not acquire lock for SDN config", func(r *api.Request) error {
		if !r.Params.Bool("allow-pending") && hasPending(r.Cluster.SDN.Staged, r.Cluster.SDN.Running) {
			return diedAt("API2/Network/SDN", 150, "configuration has pending changes")
		}
		stateOf(r.Cluster).lockToken = token
		return nil
	})(r)
	return token, err
}

func unlock(r *api.Request) (any, error) {
	release := func(r *api.Request) error {
		stateOf(r.Cluster).lockToken = ""
		return nil
	}
	if r.Params.Bool("force") {
		return nil, release(r)
	}
	return locked("could not release lock", release)(r)
}

// releaseIfAsked ignores the default of release-lock that the schema gives, as Proxmox does.
func releaseIfAsked(r *api.Request) {
	if r.Params.Bool("release-lock") {
		stateOf(r.Cluster).lockToken = ""
	}
}

// Locked reports whether somebody holds the lock.
func Locked(c *core.Cluster) bool { return stateOf(c).lockToken != "" }

// HasStaged reports whether any edit waits for an apply.
func HasStaged(c *core.Cluster) bool {
	staged, running := c.SDN.Staged, c.SDN.Running
	return hasPending(staged, running) || differ(staged.Fabrics, running.Fabrics) || differ(staged.FabricNodes, running.FabricNodes)
}
