package cluster

import (
	"context"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/blang/semver"
	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi-go-provider/infer"
	"github.com/pulumi/pulumi-go-provider/integration"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestMain keeps a developer's own cluster out of the tests.
func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "PROXMOX_VE_") || strings.HasPrefix(name, "PM_") {
			os.Unsetenv(name)
		}
	}
	m.Run()
}

type whoAmI struct{}

type identity struct {
	Name string `pulumi:"name"`
}

func (*whoAmI) Annotate(a infer.Annotator) { a.SetToken("index", "whoAmI") }

func (*whoAmI) Invoke(ctx context.Context, _ infer.FunctionRequest[struct{}]) (response infer.FunctionResponse[identity], err error) {
	c, err := From(ctx)
	if err == nil {
		response.Output.Name = c.API.Identity()
	}
	return response, err
}

func newServer(t *testing.T) integration.Server {
	built := infer.Provider(infer.Options{Config: infer.Config(&Config{}), Functions: []infer.InferredFunction{infer.Function(&whoAmI{})}})
	server, err := integration.NewServer(t.Context(), Namespace, semver.Version{Major: 1}, integration.WithProvider(Wrap(built)))
	require.NoError(t, err)
	return server
}

func fromJSON(value any) property.Value {
	return resource.FromResourcePropertyValue(resource.NewPropertyValue(value))
}

func settings(values map[string]any) property.Map { return fromJSON(values).AsMap() }

func check(t *testing.T, values map[string]any) p.CheckResponse {
	response, err := newServer(t).CheckConfig(p.CheckRequest{Inputs: settings(values)})
	require.NoError(t, err)
	return response
}

func identityOf(server integration.Server) (string, error) {
	response, err := server.Invoke(p.InvokeRequest{Token: Namespace + ":index:whoAmI"})
	if err != nil {
		return "", err
	}
	return response.Return.Get("name").AsString(), nil
}

func TestBadSettingIsReportedWithItsPathAndTheWayOut(t *testing.T) {
	for _, c := range []struct {
		key        string
		value      any
		path, want string
	}{
		{"endpiont", "hunter2", "endpiont", "did you mean endpoint?"},
		{"api_token", "hunter2", "api_token", "did you mean apiToken?"},
		{"pm_api_url", "hunter2", "pm_api_url", "did you mean endpoint?"},
		{"colour", "hunter2", "colour", "the settings are apiToken, "},
		{"ssh.username", "hunter2", "ssh.username", "--path"},
		{"ssh", `{"privatKey":"hunter2"}`, "ssh.privatKey", "did you mean ssh.privateKey?"},
		{"ssh", map[string]any{"port": 22.5}, "ssh.port", "whole number"},
		{"ssh", `{"nodes":["hunter2"]}`, "ssh.nodes", "must be an object"},
		{"ssh", `{"password":"hunter2"`, "ssh", "must be an object"},
		{"ssh", `{"port":65536}`, "ssh.port", "from 1 to 65535"},
		{"ssh", `{"password":12345678901234567890}`, "ssh.password", "must be a string"},
		{"insecure", "hunter2", "insecure", "true or false"},
		{"apiToken", "hunter2", "apiToken", "user@realm!name=secret"},
		{"endpoint", "hunter2 x", "endpoint", "accepted forms"},
		{"failoverEndpoints", `["pve2","ftp://hunter2"]`, "failoverEndpoints[1]", "https://"},
		{"headers", `{"Key: hunter2":"x"}`, "headers", "not a header name"},
	} {
		failures := check(t, map[string]any{c.key: c.value}).Failures
		require.Len(t, failures, 1, c.path)
		assert.Regexp(t, "^"+regexp.QuoteMeta(c.path)+": ", strings.TrimPrefix(failures[0].Property+": "+failures[0].Reason, ": "))
		assert.Contains(t, failures[0].Reason, c.want)
		assert.NotContains(t, failures[0].Reason, "hunter2")
	}
}

func TestTextFromStackConfigIsDecodedAndSecretsAreMarked(t *testing.T) {
	secret := func(value any) property.Value { return fromJSON(value).WithSecret(true) }
	response := check(t, map[string]any{
		"version": "1.0.0", "insecure": " Yes", "password": "123456", "username": "", "failoverEndpoints": "pve2, pve3",
		"headers": `{"Key":7}`,
		"ssh": `{"port":"2222","password":123456,"agentSocket":"04da6b54-80e4-46f7-96ec-b56ff0331ba9",
			"username":{"4dabf18193072939515e22adb298388d":"1b47061264138c4ac30d75fd1eb44270","value":"ops"}}`,
	})
	require.Empty(t, response.Failures)
	assert.Equal(t, map[string]property.Value{
		"version": property.New("1.0.0"), "insecure": property.New(true), "password": secret("123456"),
		"failoverEndpoints": fromJSON([]any{"pve2", "pve3"}), "headers": secret(map[string]any{"Key": "7"}),
		"ssh": property.New(map[string]property.Value{
			"port": property.New(2222.0), "password": secret("123456"), "username": secret("ops"), "agentSocket": property.New(property.Computed),
		}),
	}, response.Inputs.AsMap())
}

func TestProjectNamedProxmoxKeepsItsOwnKeys(t *testing.T) {
	response, err := newServer(t).CheckConfig(p.CheckRequest{
		Urn:    resource.URN("urn:pulumi:dev::proxmox::pulumi:providers:proxmox::default"),
		Inputs: settings(map[string]any{"endpoint": "pve", "vmCount": "3"}),
	})
	require.NoError(t, err)
	assert.Empty(t, response.Failures)
	assert.Equal(t, settings(map[string]any{"endpoint": "pve"}), response.Inputs)
}

func TestEnvironmentIsUsedButNeverStored(t *testing.T) {
	for name, value := range minimal {
		t.Setenv(name, value)
	}
	server := newServer(t)
	response, err := server.CheckConfig(p.CheckRequest{})
	require.NoError(t, err)
	assert.Zero(t, response.Inputs.Len())
	require.NoError(t, server.Configure(p.ConfigureRequest{Args: response.Inputs}))
	name, err := identityOf(server)
	require.NoError(t, err)
	assert.Equal(t, "ci@pve!a", name)
}

func TestMissingSettingsFailOnlyCallsThatNeedTheCluster(t *testing.T) {
	server := newServer(t)
	require.NoError(t, server.Configure(p.ConfigureRequest{}))
	_, err := identityOf(server)
	require.ErrorContains(t, err, "pulumi config set proxmox:endpoint")
	assert.ErrorContains(t, err, "PROXMOX_VE_API_TOKEN")
}

func TestTwoProvidersShareNothing(t *testing.T) {
	servers := map[string]integration.Server{"one@pve!a": newServer(t), "two@pve!b": newServer(t)}
	for id, server := range servers {
		require.NoError(t, server.Configure(p.ConfigureRequest{Args: settings(map[string]any{
			"endpoint": "127.0.0.1", "apiToken": id + "=secret", "ssh": `{"port":22}`, "fromALaterVersion": true,
		})}))
	}
	for id, server := range servers {
		name, err := identityOf(server)
		require.NoError(t, err)
		assert.Equal(t, id, name)
	}
}

func TestChangedSettingsAreAnUpdateAndNeverAReplacement(t *testing.T) {
	olds := settings(map[string]any{"endpoint": "192.0.2.1", "apiToken": "a@pve!a=old", "insecure": true, "__framework": "1"})
	news := settings(map[string]any{"endpoint": "192.0.2.2", "apiToken": "a@pve!a=new", "caCert": "ca.pem"})
	diff, err := newServer(t).DiffConfig(p.DiffRequest{OldInputs: olds, State: olds, Inputs: news})
	require.NoError(t, err)
	kinds := map[string]p.DiffKind{}
	for key, change := range diff.DetailedDiff {
		kinds[key] = change.Kind
	}
	assert.Equal(t, map[string]p.DiffKind{"endpoint": p.Update, "apiToken": p.Update, "insecure": p.Delete, "caCert": p.Add}, kinds)

	diff, err = newServer(t).DiffConfig(p.DiffRequest{State: olds, Inputs: olds.Set("__framework", property.New("2"))})
	require.NoError(t, err)
	assert.False(t, diff.HasChanges)
}

func TestStackConfigIsParsedForCommands(t *testing.T) {
	config, err := ParseConfig(map[string]string{
		"password": "secret", "insecure": "true", "ssh": `{"password":"other","nodes":{"pve1":"a:22"}}`,
	}, false)
	require.NoError(t, err)
	ssh := &SSH{Password: "other", Nodes: map[string]string{"pve1": "a:22"}}
	assert.Equal(t, Config{Password: "secret", Insecure: new(true), SSH: ssh}, config)

	_, err = ParseConfig(map[string]string{"endpont": "pve"}, false)
	assert.ErrorContains(t, err, "proxmox:endpont: is not a setting")
}
