package options

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

const maxDNSServers = 3

// NodeDNS is the NodeDns resource.
type NodeDNS struct {
	section.Resource[NodeDNSArgs, NodeDNSArgs]
}

// NodeDNSArgs are the inputs of a NodeDns.
type NodeDNSArgs struct {
	OnNode
	SearchDomain *string  `pulumi:"searchDomain,optional" pve:"search" as:"name"`
	Servers      []string `pulumi:"servers,optional" pve:"servers" as:"servers"`
}

// Spec implements section.Args.
func (NodeDNSArgs) Spec() section.Spec {
	return nodeSpec("DNS settings", "dns", "/nodes/{node}", dnsStore{})
}

// Annotate describes the resource.
func (n *NodeDNS) Annotate(a infer.Annotator) {
	a.SetToken("index", "NodeDns")
	a.Describe(n, "A node's resolver, which its guests inherit."+restoresNote)
}

// Annotate describes the inputs.
func (n *NodeDNSArgs) Annotate(a infer.Annotator) {
	a.Describe(&n.SearchDomain, "The search domain. Proxmox keeps one, so any change drops further ones that were added by hand.")
	a.Describe(&n.Servers, "The addresses of up to three servers, in order.")
}

// Validate implements section.Validator.
func (n NodeDNSArgs) Validate(v *lifecycle.Validation) {
	if len(n.Servers) > maxDNSServers {
		v.Fail("servers", "a node takes at most %d servers", maxDNSServers)
	}
}

// dnsStore sends everything each time, as Proxmox drops what is not sent.
type dnsStore struct{ section.Singleton }

func (s dnsStore) Read(ctx context.Context, o *section.Object) (settings.Config, error) {
	live, err := s.Singleton.Read(ctx, o)
	if live != nil {
		live["servers"] = strings.Join(strings.Fields(live["dns1"]+" "+live["dns2"]+" "+live["dns3"]), " ")
	}
	return live, err
}

func (dnsStore) Update(ctx context.Context, o *section.Object, live, writes settings.Config) error {
	// The search domain cannot be unset again.
	params := pve.Params{"search": cmp.Or(writes["search"], live["search"])}
	if params["search"] == "" {
		return errors.New("searchDomain: the node has none, and Proxmox sets no servers without one; declare it")
	}
	servers, changed := writes["servers"]
	if !changed {
		servers = live["servers"]
	}
	for i, server := range strings.Fields(servers) {
		params[fmt.Sprint("dns", i+1)] = server
	}
	return o.Send(ctx, "update", pve.Call{Method: http.MethodPut, Path: o.Path(), Params: params})
}
