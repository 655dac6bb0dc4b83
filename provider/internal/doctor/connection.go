package doctor

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// checkConnection makes one request, whose failure tells how far it got.
func (e *exam) checkConnection(ctx context.Context) (pve.Version, bool) {
	api := e.cluster.API
	configured := api.Endpoint().String()
	version, err := api.Version(ctx)
	if err != nil && !pve.IsUntrusted(err) && !pve.IsUnauthorized(err) {
		e.fail("endpoint", "%v", err)
		return version, false
	}
	if inUse := api.Endpoint().String(); inUse != configured {
		e.fail("endpoint", "%s does not answer, but the failover endpoint %s does. Check that the node is up.", configured, inUse)
	} else {
		e.pass("endpoint", "%s answers", configured)
	}
	if pve.IsUntrusted(err) {
		e.fail("tls", "%v", err)
		return version, false
	}
	e.describeTLS()
	if err != nil {
		e.fail("login", "%v", err)
		return version, false
	}
	e.pass("login", "%s", api.Identity())
	if version.AtLeast(8, 0) {
		e.pass("version", "Proxmox VE %s", version)
	} else {
		e.fail("version", "Proxmox VE %s is too old; upgrade to 8 or 9", version)
	}
	return version, true
}

func (e *exam) describeTLS() {
	switch cert := e.cluster.API.Certificate(); {
	case cert == nil:
		e.warn("tls", "the connection is not encrypted; use https://")
	case e.config.TLSFingerprint != "":
		e.pass("tls", "the certificate matches tlsFingerprint")
	case e.config.CACert != "":
		e.pass("tls", "verified with caCert, valid until %s", cert.NotAfter.Format(time.DateOnly))
	case e.config.Insecure != nil && *e.config.Insecure:
		e.warn("tls", "not verified, because insecure is set. If `pvenode cert info` on the node shows this fingerprint, pin it:\n"+
			"  pulumi config set proxmox:tlsFingerprint %s", pve.Fingerprint(cert))
	default:
		e.pass("tls", "verified with the system's authorities, valid until %s", cert.NotAfter.Format(time.DateOnly))
	}
}

// checkIdentity returns "" if the cluster cannot be identified.
func (e *exam) checkIdentity(ctx context.Context) string {
	id, err := e.cluster.API.ClusterID(ctx)
	if err != nil {
		e.fail("cluster", "%v", err)
		return ""
	}
	e.pass("cluster", "its root CA is %s", id)
	if e.config.ClusterChange != "" {
		e.warn("cluster", "clusterChange is set; remove it once a refresh has recorded the new root CA")
	}
	return id
}

func (e *exam) checkFailover(ctx context.Context, clusterID string) {
	if len(e.config.FailoverEndpoints) > 0 && e.config.APIToken == "" && e.config.TOTPSecret+e.config.OTP != "" {
		e.note("failover", "not checked, as each login would use up a TOTP code")
		return
	}
	for _, endpoint := range e.config.FailoverEndpoints {
		alone := e.config
		alone.Endpoint, alone.FailoverEndpoints = endpoint, []string{}
		other, err := cluster.Open(alone, e.getenv)
		var id string
		if err == nil {
			id, err = other.API.ClusterID(ctx)
			other.Close()
		}
		switch {
		case err != nil:
			e.fail("failover", "%v", err)
		case clusterID != "" && id != clusterID:
			e.fail("failover", "%s belongs to another cluster, with the root CA %s; take it out of failoverEndpoints", other.API.Endpoint(), id)
		default:
			e.pass("failover", "%s accepts the login", other.API.Endpoint())
		}
	}
}

// checkNodes returns those that are online.
func (e *exam) checkNodes(ctx context.Context) (online []string) {
	nodes, err := e.cluster.API.Nodes(ctx)
	if err != nil {
		e.fail("nodes", "%v", err)
		return nil
	}
	for _, node := range nodes {
		if node.Online {
			online = append(online, node.Name)
		} else {
			e.warn("nodes", "%s is offline; its guests cannot be refreshed or changed until it is back", node.Name)
		}
	}
	e.pass("nodes", "online: %s", strings.Join(online, ", "))
	return online
}

func (e *exam) checkSSH(ctx context.Context, nodes []string, force bool) {
	if !force && !e.cluster.HasSSH() {
		e.note("ssh", "not configured. Only snippets, and root-only settings under a token, need it; add --ssh to try your ssh config.")
		return
	}
	errs := make([]error, len(nodes))
	var trying sync.WaitGroup
	for i, node := range nodes {
		trying.Go(func() { _, errs[i] = e.cluster.SSH.Run(ctx, node, nil, "true") })
	}
	trying.Wait()
	for i, node := range nodes {
		if errs[i] != nil {
			e.fail("ssh", "%s: %s", node, e.cluster.API.Scrub(errs[i].Error()))
		} else {
			e.pass("ssh", "%s runs commands as root", node)
		}
	}
}
