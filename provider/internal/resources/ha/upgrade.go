package ha

import (
	"context"
	"errors"
	"fmt"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/guestha"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/section"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

func rulesUnsupported(version pve.Version, _ string, _ bool) error {
	if guestha.UsesRules(version) {
		return nil
	}
	return errors.New("HA rules need Proxmox VE 9. On 8, use a HaGroup or each guest's ha.nodes; " +
		"to keep guests apart there, give them different nodes")
}

func groupsUnsupported(version pve.Version, name string, isNew bool) error {
	switch {
	case !guestha.UsesRules(version):
		return nil
	case isNew:
		return errors.New("there are no HA groups on Proxmox VE 9; use a HaRule with nodes, or each guest's ha.nodes")
	}
	return errConverted(name)
}

func errConverted(name string) error {
	return fmt.Errorf("there are no HA groups on Proxmox VE 9: the upgrade turned %q, if it had guests, into the rule %q, "+
		"which their ha.group still finds. Remove this HaGroup from the program, which leaves the rule alone, "+
		"and run `pulumi import proxmox:index:HaRule <name> %[2]s`", name, guestha.ConvertedPrefix+name)
}

// groupStore keeps a group that became a rule in the state. It never deletes that rule, since a HaRule may have imported it.
type groupStore struct{ section.Named }

func isConverted(err error) bool { return pve.Mentions(err, "migrated to rules") }

func (s groupStore) Read(ctx context.Context, o *section.Object) (settings.Config, error) {
	live, err := s.Named.Read(ctx, o)
	if isConverted(err) {
		return nil, fmt.Errorf("%w, as %w", section.ErrHidden, errConverted(o.ID()))
	}
	return live, err
}

func (s groupStore) Delete(ctx context.Context, o *section.Object) error {
	if err := s.Named.Delete(ctx, o); !isConverted(err) {
		return err
	}
	return nil
}
