package entry

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// Value returns what p points to, or fallback.
func Value[T any](p *T, fallback T) T {
	if p == nil {
		return fallback
	}
	return *p
}

// Changes collects the parameters for the inputs that the program manages or has just dropped.
type Changes struct {
	Params  pve.Params
	request *lifecycle.Request
}

// NewChanges starts with no parameters.
func NewChanges(ctx context.Context) Changes {
	return Changes{Params: pve.Params{}, request: lifecycle.Current(ctx)}
}

// Set sends value as key if the input is managed or dropped. For a dropped input, value must be the default.
func (c Changes) Set(input, key string, value any) {
	if c.request.Manages(input) || c.request.Dropped(input) {
		c.Params[key] = value
	}
}

// With returns the parameters together with more.
func (c Changes) With(more pve.Params) pve.Params {
	all := pve.Params{}
	maps.Copy(all, c.Params)
	maps.Copy(all, more)
	return all
}

// Observed returns what Read reports for an input: the live value if the input is declared, or if everything
// is wanted and the value is not the default.
func Observed[T comparable](all bool, declared *T, live, fallback T) *T {
	if declared == nil && (!all || live == fallback) {
		return nil
	}
	return &live
}

// ObservedText is Observed for text whose surrounding blanks Proxmox may drop.
func ObservedText(all bool, declared *string, live string) *string {
	if declared != nil && strings.TrimSpace(*declared) == strings.TrimSpace(live) {
		return declared
	}
	return Observed(all, declared, live, "")
}

// ObservedSet returns the declared list if it has the same items as the live one, and else the live one.
func ObservedSet[T cmp.Ordered](declared, live []T) []T {
	set := func(items []T) []T { return append([]T{}, slices.Compact(slices.Sorted(slices.Values(items)))...) }
	if declared != nil && slices.Equal(set(declared), set(live)) {
		return declared
	}
	return set(live)
}

// Unread answers a Read that failed: a missing entry is gone, and one that the login may not see keeps its state.
func Unread[I, O any](ctx context.Context, req infer.ReadRequest[I, O], err error) (infer.ReadResponse[I, O], error) {
	switch {
	case IsMissing(err):
		return infer.ReadResponse[I, O]{}, nil
	case (pve.IsForbidden(err) || errors.Is(err, ErrHidden)) && !lifecycle.Current(ctx).Importing:
		pve.Report(ctx).Warn("not refreshed: " + err.Error())
		return infer.ReadResponse[I, O](req), nil
	}
	return infer.ReadResponse[I, O]{}, err
}

// Identify makes a change of the inputs that name the entry replace it. Any other replacement needs the name freed first.
func Identify(d *lifecycle.Diff, inputs ...string) {
	d.Replace(inputs...)
	d.DeleteFirst = !d.Changed(inputs...)
}

// Match fails the validation if a known text input does not match a pattern.
func Match(v *lifecycle.Validation, path string, pattern *regexp.Regexp, rule string) {
	if text, known := v.Inputs.Get(strings.Split(path, ".")...).(string); known && !pattern.MatchString(text) {
		v.Fail(path, "%q is not accepted: %s", text, rule)
	}
}
