package adopt

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/urn"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"golang.org/x/sync/errgroup"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/rollout"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
)

// order lists the types so that each comes after those whose objects it may name. A word also stands for the types that end with it.
var order = strings.Fields(`ClusterOptions NodeOptions NodeDns NodeHostsEntry NodeTimeZone NodeAptRepository Realm RealmSyncJob
	Role Group User ApiToken Mapping Target NotificationMatcher MetricServer AcmeAccount AcmeDnsPlugin Certificate Bond Vlan Bridge
	Fabric FabricNode Controller Zone SdnVnet SdnSubnet FirewallAlias FirewallIpSet FirewallGroup Firewall ZfsPool CephPool Storage
	StorageContent File Download Volume Pool HaGroup VirtualMachine Container Snapshot HaRule BackupJob ReplicationJob Acl`)

// rank is -1 for a type that is not adopted.
func rank(kind string) int {
	if at := slices.Index(order, kind); at >= 0 {
		return at
	}
	return slices.IndexFunc(order, func(ending string) bool { return strings.HasSuffix(kind, ending) })
}

func (r resource) rank() int {
	if r.follows != "" {
		return 2*rank(r.follows) + 1
	}
	return 2 * rank(r.kind)
}

func adoptedTypes() (kinds []string) {
	for _, r := range resources.All() {
		token, _ := r.GetToken()
		// A layout stands for what other types stand for, and the rest are inside guests.
		if kind := string(token.Name()); !slices.Contains([]string{"NetworkLayout", "GuestFile", "GuestCommand"}, kind) {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

func checkTypes(kinds []string) error {
	known := slices.Sorted(slices.Values(adoptedTypes()))
	for _, kind := range kinds {
		if !slices.Contains(known, kind) {
			return fmt.Errorf("--type %q is not a type that can be adopted; those are: %s", kind, strings.Join(known, ", "))
		}
	}
	return nil
}

func (o options) wants(kinds ...string) bool {
	return len(o.types) == 0 || slices.ContainsFunc(kinds, func(kind string) bool { return slices.Contains(o.types, kind) })
}

// listingsAtOnce stays near the three workers that a node's API has.
const listingsAtOnce = 4

func wholeCluster(ctx context.Context, api *pve.Client, o options, nodes []pve.Node, guests []pve.Guest) (findings, error) {
	version, err := api.Version(ctx)
	if err != nil {
		return findings{}, err
	}
	types := sectionTypes()
	parts := make([]findings, len(types)+1)
	var group errgroup.Group
	group.SetLimit(listingsAtOnce)
	for i, t := range types {
		if unsupported := t.Spec().Unsupported; o.wants(t.Name()) && (unsupported == nil || unsupported(version, "", true) == nil) {
			group.Go(func() error { return parts[i].addObjects(ctx, api, t) })
		}
	}
	rest := &parts[len(types)]
	if o.wants(virtualMachine, container, "Snapshot") {
		rest.addGuests(ctx, api, o, nodes, guests)
	}
	rest.addBelongings(ctx, api, o, nodes, guests)
	err = group.Wait()

	var found findings
	for _, part := range parts {
		found.remarks = append(found.remarks, part.remarks...)
		found.resources = append(found.resources, slices.DeleteFunc(part.resources, func(r resource) bool { return !o.wants(r.kind) })...)
	}
	found.leaveToOwners()
	slices.SortStableFunc(found.resources, func(a, b resource) int { return a.rank() - b.rank() })
	return found, err
}

// ownID matches what the provider makes for a guest's ha and rollout inputs.
var ownID = regexp.MustCompile(`^pulumi-(vm|ct)-\d+$|^` + rollout.PoolPrefix + `|/pulumi-rollout$`)

// leaveToOwners keeps two resources from standing for one thing.
func (f *findings) leaveToOwners() {
	all := slices.Clone(f.resources)
	f.resources = slices.DeleteFunc(f.resources, func(r resource) bool {
		ordered := slices.ContainsFunc(all, func(other resource) bool { return other.kind == "AcmeCertificate" && other.id == r.id })
		return r.kind == "NodeCertificate" && ordered ||
			slices.Contains([]string{"HaRule", "HaGroup", "Pool", "Snapshot"}, r.kind) && ownID.MatchString(r.id)
	})
	for _, r := range f.resources {
		f.noteSecrets(r.kind, r.id)
	}
}

// addObjects tries the import of each object, as one that fails would stop `pulumi import` for all.
func (f *findings) addObjects(ctx context.Context, api *pve.Client, t section.Type) error {
	ids, err := t.Spec().IDs(ctx, api)
	if err != nil {
		f.skip("some or all of type "+t.Name(), err.Error())
	}
	name := urn.New("adopt", "adopt", "", tokens.Type(typePrefix+t.Name()), "object")
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		read, err := t.Read(ctx, p.ReadRequest{ID: id, Urn: name})
		switch {
		case errors.Is(err, section.ErrOtherType), err == nil && read.ID == "":
		case err != nil:
			f.skip(t.Name()+" "+id, err.Error())
		default:
			f.add(t.Name(), id)
		}
	}
	return ctx.Err()
}

func (f *findings) add(kind, id string) {
	f.resources = append(f.resources, resource{kind: kind, id: id, name: id, qualifier: strings.ToLower(kind)})
}

// unreadable names the secrets that Proxmox never gives back.
var unreadable = map[string]string{
	"User": "password", "ApiToken": "secret", "LdapRealm": "bindPassword", "ActiveDirectoryRealm": "bindPassword",
	"NodeCertificate": "privateKey", "AcmeAccount": "externalAccount", "InfluxDbMetricServer": "token",
	"NotificationSmtpTarget": "password", "NotificationGotifyTarget": "token", "NotificationWebhookTarget": "secrets",
	"CifsStorage": "password", "PbsStorage": "password and encryptionKey", "RbdStorage": "keyring", "CephFsStorage": "keyring",
}

// readableSecrets names those that it does.
var readableSecrets = map[string]string{
	"OpenIdRealm": "clientSecret", "AcmeDnsPlugin": "credentials", "OpenTelemetryMetricServer": "headers", "ClusterOptions": "httpProxy",
}

func (f *findings) noteSecrets(kind, id string) {
	if secret := readableSecrets[kind]; secret != "" {
		f.remarks = append(f.remarks, fmt.Sprintf("secret: `pulumi import` prints the %s of %s %s, if set, in clear; move it to secret config",
			secret, kind, id))
	}
	// Only users of the realm pve have a password here.
	if secret := unreadable[kind]; secret != "" && (kind != "User" || strings.HasSuffix(id, "@pve")) {
		f.remarks = append(f.remarks, fmt.Sprintf("secret: the %s of %s %s, if set, cannot be read back", secret, kind, id))
	}
}
