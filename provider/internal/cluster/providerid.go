package cluster

import (
	"context"

	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
)

type providerIDKey struct{}

// WithProviderID fills in [Cluster.ProviderID], which the engine sends and pulumi-go-provider does not pass on.
func WithProviderID(server rpc.ResourceProviderServer) rpc.ResourceProviderServer {
	return providerIDServer{server}
}

type providerIDServer struct{ rpc.ResourceProviderServer }

func (s providerIDServer) Configure(ctx context.Context, req *rpc.ConfigureRequest) (*rpc.ConfigureResponse, error) {
	return s.ResourceProviderServer.Configure(context.WithValue(ctx, providerIDKey{}, req.GetId()), req)
}
