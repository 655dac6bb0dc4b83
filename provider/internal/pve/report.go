package pve

import "context"

// Reporter receives what the user should see of an operation.
type Reporter interface {
	Status(message string) // passing progress
	Info(message string)
	Warn(message string)
	Debug(message string)
}

type reporterKey struct{}

// WithReporter sends the reports of everything done under the returned context to r.
func WithReporter(ctx context.Context, r Reporter) context.Context {
	return context.WithValue(ctx, reporterKey{}, r)
}

// Report returns the context's reporter, or one that discards everything.
func Report(ctx context.Context) Reporter {
	if r, ok := ctx.Value(reporterKey{}).(Reporter); ok {
		return r
	}
	return silence{}
}

type silence struct{}

func (silence) Status(string) {}
func (silence) Info(string)   {}
func (silence) Warn(string)   {}
func (silence) Debug(string)  {}
