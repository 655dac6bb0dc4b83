package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// Binding keeps the resources of one provider on their cluster, which each records as [pve.Client.ClusterID].
// A resource that has no record, because it is new or older than the record, is held to those of the others in the run.
type Binding struct {
	API *pve.Client
	// Accepted maps a cluster's former id to its present one.
	Accepted map[string]string
	// PreviewChecks is false if a preview must stay offline.
	PreviewChecks bool

	mu sync.Mutex
	// recorded has one resource for each cluster that the state has named so far.
	recorded map[string]resource.URN
	// assumed is the cluster that resources without a record have been let onto.
	assumed string
}

type bindingKey struct{}

// WithBinding says how resources find their provider's binding. find returns nil if no cluster is configured.
func WithBinding(ctx context.Context, find func(context.Context) *Binding) context.Context {
	return context.WithValue(ctx, bindingKey{}, find)
}

func bindingFrom(ctx context.Context) *Binding {
	find, ok := ctx.Value(bindingKey{}).(func(context.Context) *Binding)
	if !ok {
		return nil
	}
	return find(ctx)
}

// ParseClusterChange reads the setting clusterChange. It names both clusters, so that one left in place accepts no other.
func ParseClusterChange(text string) (map[string]string, error) {
	accepted := map[string]string{}
	for _, pair := range pve.SplitList(strings.TrimSpace(text)) {
		ids, err := pve.ParseFingerprints(strings.ReplaceAll(pair, "=", ","))
		if err != nil || len(ids) != 2 {
			return nil, errors.New("clusterChange must be OLD=NEW, the SHA-256 fingerprints of the cluster's former and present root CA; " +
				"copy it from the error that refused the cluster")
		}
		accepted[ids[0]] = ids[1]
	}
	return accepted, nil
}

// access is what a call does on the cluster.
type access int

const (
	reading access = iota
	previewing
	writing
	// readingThenWriting is writing by a call that is a [ReadsFirst] resource's.
	readingThenWriting
)

// ReadsFirst marks a resource whose Create and Delete may begin while the cluster is still being checked, which saves
// a round trip. All their writes must then be made under the call's own context, where they wait for the check.
type ReadsFirst interface{ ReadsFirst() }

func accessOf(dryRun bool, otherwise access) access {
	if dryRun {
		return previewing
	}
	return otherwise
}

// clusterRecord is what a call has learned about its resource's cluster. An id that is not known is empty.
type clusterRecord struct {
	recorded, reached string
	// written is true if the cluster was written to during the call.
	written bool
}

// record puts the cluster into the outputs. A resource without a record gets one only if it was found there.
func (c clusterRecord) record(outputs property.Map, found bool) property.Map {
	id := cmp.Or(c.reached, c.recorded)
	if id == "" || c.recorded == "" && !found {
		return outputs
	}
	return outputs.Set(clusterKey, property.New(id))
}

// onCluster runs a call of the resource that has the given state, and fails if the provider reaches another cluster.
func onCluster(ctx context.Context, state property.Map, mode access, call func(context.Context) error) (clusterRecord, error) {
	c := clusterRecord{recorded: recordedCluster(state)}
	b := bindingFrom(ctx)
	if b == nil || mode == previewing && !b.PreviewChecks {
		return c, call(ctx)
	}
	b.note(Current(ctx).URN, c.recorded)
	var err error
	if mode == writing {
		if c.reached, err = b.API.ClusterID(ctx); err != nil {
			return c, err
		}
		if err := b.admit(c); err != nil {
			return c, err
		}
		writes := b.API.Writes()
		err = call(ctx)
		c.written = b.API.Writes() != writes
		return c, err
	}

	// Reads run beside the check. What the call says about the wrong cluster is thrown away.
	awaitID := b.API.BeginClusterID(ctx)
	warnings := &heldWarnings{Reporter: pve.Report(ctx)}
	var refusal error
	check := sync.OnceValue(func() (err error) {
		if c.reached, err = awaitID(); err == nil {
			refusal = b.admit(c)
		}
		if refusal == nil {
			warnings.release()
		}
		return cmp.Or(refusal, err)
	})
	callErr := call(pve.WithWriteGuard(pve.WithReporter(ctx, warnings), check))
	err = check()
	return c, cmp.Or(refusal, callErr, err)
}

func recordedCluster(state property.Map) string {
	if value := state.Get(clusterKey); value.IsString() {
		return value.AsString()
	}
	return ""
}

// noteCluster lets Diff, the only call that an unchanged resource gets, speak for the stack. It makes no request, and
// fails only if a new resource came first, so that a preview stops whichever of the two the program declares first.
func noteCluster(ctx context.Context, urn resource.URN, state property.Map) error {
	b, recorded := bindingFrom(ctx), recordedCluster(state)
	if b == nil || recorded == "" {
		return nil
	}
	if assumed := b.note(urn, recorded); assumed != "" {
		return b.admit(clusterRecord{recorded: recorded, reached: assumed})
	}
	return nil
}

func (b *Binding) note(urn resource.URN, recorded string) (assumed string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.recorded == nil {
		b.recorded = map[string]resource.URN{}
	}
	if recorded != "" {
		b.recorded[recorded] = urn
	}
	return b.assumed
}

func (b *Binding) admit(c clusterRecord) error {
	if c.recorded != "" {
		return b.compare("this resource", c.recorded, c.reached)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for recorded, urn := range b.recorded {
		if err := b.compare(fmt.Sprintf("the resource %q of this stack", urn.Name()), recorded, c.reached); err != nil {
			return err
		}
	}
	b.assumed = c.reached
	return nil
}

func (b *Binding) compare(subject, recorded, reached string) error {
	if recorded == reached || b.Accepted[recorded] == reached {
		return nil
	}
	return fmt.Errorf("%[1]s belongs to another cluster than the one at %[2]s\n"+
		"  root CA of its cluster:  %[3]s\n"+
		"  root CA at that address: %[4]s\n"+
		"Check endpoint and failoverEndpoints, in the stack's config and in PROXMOX_VE_* variables. "+
		"Only if this is the same cluster, reinstalled or joined to another, accept it with:\n"+
		"  PROXMOX_VE_CLUSTER_CHANGE=%[3]s=%[4]s pulumi refresh", subject, b.API.Endpoint().Host, recorded, reached)
}

// heldWarnings keeps warnings back until release.
type heldWarnings struct {
	pve.Reporter

	mu       sync.Mutex
	held     []string
	released bool
}

func (h *heldWarnings) Warn(message string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.released {
		h.Reporter.Warn(message)
	} else {
		h.held = append(h.held, message)
	}
}

func (h *heldWarnings) release() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.released = true
	for _, message := range h.held {
		h.Reporter.Warn(message)
	}
}
