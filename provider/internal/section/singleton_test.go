package section_test

import (
	"testing"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi-go-provider/infer"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim"
)

type Policies struct {
	section.Resource[PoliciesArgs, PoliciesArgs]
}

type PoliciesArgs struct {
	In  *string `pulumi:"in,optional"  pve:"policy_in"  default:"DROP"`
	Out *string `pulumi:"out,optional" pve:"policy_out" default:"ACCEPT"`
}

const policiesPath = "/cluster/firewall/options"

func (PoliciesArgs) Spec() section.Spec {
	return section.Spec{Noun: "set of policies", Path: policiesPath, File: "cluster.fw", Store: section.Singleton{}, ID: "cluster"}
}

func (*Policies) Annotate(a infer.Annotator) { a.SetToken("index", "Policies") }

func TestSingletonOwnsOnlyTheOptionsThatItDeclares(t *testing.T) {
	l := newLab(t)
	l.Stack.NewProvider = func() (p.Provider, error) {
		options := infer.Options{Config: infer.Config(&cluster.Config{}), Resources: []infer.InferredResource{section.Register(&Policies{})}}
		return cluster.Wrap(infer.Provider(options)), nil
	}
	policies := l.Resource("Policies", "it")
	_, err := policies.TryImport("cluster")
	require.ErrorContains(t, err, "does not exist")

	l.Do(t, "PUT", policiesPath, pvesim.Params{"policy_out": "REJECT"})
	_, err = policies.TryApply(props{"out": "DROP"})
	require.ErrorContains(t, err, "pulumi import proxmox:index:Policies <name> 'cluster'")

	l.Inject(pvesim.Fault{Kind: pvesim.ReplyLost, Method: "PUT"})
	policies.Up(props{"in": "ACCEPT"})
	policies.RequireSettled(props{"in": "ACCEPT"})
	assert.Equal(t, props{"in": "ACCEPT", "out": "REJECT"}, l.Resource("Policies", "other").Import("cluster"))

	policies.Destroy()
	live := l.Get(t, policiesPath, nil)
	assert.NotContains(t, live, "policy_in")
	assert.Equal(t, "REJECT", live["policy_out"])
}
