package pve

import "context"

type guardKey struct{}

// WithWriteGuard makes every write under the returned context wait for allow, and fail with its error.
func WithWriteGuard(ctx context.Context, allow func() error) context.Context {
	return context.WithValue(ctx, guardKey{}, allow)
}

// AllowWrite must be called before a change to the cluster that does not go through [Client.Run].
func AllowWrite(ctx context.Context) error {
	if allow, guarded := ctx.Value(guardKey{}).(func() error); guarded {
		return allow()
	}
	return nil
}
