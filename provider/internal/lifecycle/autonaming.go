package lifecycle

import (
	"context"

	"github.com/pulumi/pulumi/sdk/v3/go/property"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
)

// Autonaming is what the stack's pulumi:autonaming config asks of a new resource.
type Autonaming struct {
	// Name is the proposed name, or empty.
	Name string
	// Enforced forbids a change of the name. Disabled requires the program to declare one.
	Enforced, Disabled bool
}

type autonamingKey struct{}

// WithAutonaming passes on the engine's proposed names, which pulumi-go-provider drops.
func WithAutonaming(server rpc.ResourceProviderServer) rpc.ResourceProviderServer {
	return autonamingServer{server}
}

type autonamingServer struct{ rpc.ResourceProviderServer }

func (s autonamingServer) Handshake(ctx context.Context, req *rpc.ProviderHandshakeRequest) (*rpc.ProviderHandshakeResponse, error) {
	response, err := s.ResourceProviderServer.Handshake(ctx, req)
	if response != nil {
		response.SupportsAutonamingConfiguration = true
	}
	return response, err
}

func (s autonamingServer) Configure(ctx context.Context, req *rpc.ConfigureRequest) (*rpc.ConfigureResponse, error) {
	response, err := s.ResourceProviderServer.Configure(ctx, req)
	if response != nil {
		response.SupportsAutonamingConfiguration = true
	}
	return response, err
}

func (s autonamingServer) Check(ctx context.Context, req *rpc.CheckRequest) (*rpc.CheckResponse, error) {
	options := req.GetAutonaming()
	// An existing resource keeps its name, whatever the config says today.
	if len(req.GetOlds().GetFields()) == 0 {
		ctx = context.WithValue(ctx, autonamingKey{}, Autonaming{
			Name:     options.GetProposedName(),
			Enforced: options.GetMode() == rpc.CheckRequest_AutonamingOptions_ENFORCE,
			Disabled: options.GetMode() == rpc.CheckRequest_AutonamingOptions_DISABLE,
		})
	}
	return s.ResourceProviderServer.Check(ctx, req)
}

// Autonaming is zero for a resource that exists, and in a stack without that config.
func (v *Validation) Autonaming() Autonaming {
	if v.Context == nil {
		return Autonaming{}
	}
	options, _ := v.Context.Value(autonamingKey{}).(Autonaming)
	return options
}

// SetAutoName records the name that later calls find in [Request.AutoName].
func (v *Validation) SetAutoName(name string) { v.autoName = name }

func autoNameIn(inputs property.Map) string {
	if value := inputs.Get(autoNameKey); value.IsString() {
		return value.AsString()
	}
	return ""
}

func withAutoName(inputs property.Map, name string) property.Map {
	if name == "" {
		return inputs
	}
	return inputs.Set(autoNameKey, property.New(name))
}
