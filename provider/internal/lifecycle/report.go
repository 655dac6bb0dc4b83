package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	p "github.com/pulumi/pulumi-go-provider"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// Severity says how a message is shown.
type Severity string

// The severities of pve.Reporter, and that of a partial failure.
const (
	Debug   Severity = "debug"
	Status  Severity = "status"
	Info    Severity = "info"
	Warning Severity = "warning"
	Failure Severity = "error"
)

// Log receives the messages of a call.
type Log func(severity Severity, message string)

type logKey struct{}

// WithLog sends messages to log, for callers that drive the provider without an engine.
func WithLog(ctx context.Context, log Log) context.Context {
	return context.WithValue(ctx, logKey{}, log)
}

// Functions gives a provider's functions the logging and panic recovery that resources have.
func Functions(provider p.Provider) p.Provider {
	invoke := provider.Invoke
	provider.Invoke = func(ctx context.Context, req p.InvokeRequest) (_ p.InvokeResponse, err error) {
		hidden := secretsIn(nil, req.Args)
		defer finish(hidden, &err)
		ctx, flush := withReporter(ctx, hidden)
		defer flush()
		return invoke(ctx, req)
	}
	return provider
}

type reporter struct {
	log     Log
	secrets *secrets
}

func (r reporter) Debug(message string)  { r.log(Debug, r.secrets.Scrub(message)) }
func (r reporter) Status(message string) { r.log(Status, r.secrets.Scrub(message)) }
func (r reporter) Info(message string)   { r.log(Info, r.secrets.Scrub(message)) }
func (r reporter) Warn(message string)   { r.log(Warning, r.secrets.Scrub(message)) }
func (r reporter) Error(message string)  { r.log(Failure, r.secrets.Scrub(message)) }

// withReporter also returns what the call must run as it ends.
func withReporter(ctx context.Context, hidden *secrets) (_ context.Context, flush func()) {
	flush = func() {}
	log, ok := ctx.Value(logKey{}).(Log)
	if !ok {
		// A cancelled call must still be able to report what it leaves behind.
		batched := &batch{log: engineLog(p.GetLogger(context.WithoutCancel(ctx)))}
		log, flush = batched.add, batched.close
	}
	return pve.WithReporter(ctx, reporter{log, hidden}), flush
}

func engineLog(logger p.Logger) Log {
	return func(severity Severity, message string) {
		switch severity {
		case Debug:
			logger.Debug(message)
		case Status:
			logger.InfoStatus(message)
		case Info:
			logger.Info(message)
		case Warning:
			logger.Warning(message)
		case Failure:
			logger.Error(message)
		}
	}
}

// finish is deferred by every call. It turns a panic into an error and scrubs the error.
func finish(hidden *secrets, err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("the provider failed on this resource, which is a bug worth reporting: %v\n%s", cause, debug.Stack())
	}
	if *err != nil {
		if scrubbed := hidden.Scrub((*err).Error()); scrubbed != (*err).Error() {
			*err = errors.New(scrubbed)
		}
	}
}
