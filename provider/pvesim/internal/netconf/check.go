package netconf

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	defaultMTU = 1500
	maxVlanID  = 4094
)

// MTU is the interface's configured MTU, or the kernel's default.
func (i *Interface) MTU() int { return cmp.Or(i.number("mtu"), defaultMTU) }

func (i *Interface) number(key string) int {
	number, _ := strconv.Atoi(i.Settings[key])
	return number
}

func (f *File) check() error {
	users := map[string]string{}
	for _, name := range f.Names() {
		for _, port := range f.Interfaces[name].Ports() {
			if user := users[port]; user != "" && user != name {
				return fmt.Errorf("port '%s' is already used on interface '%s'", port, user)
			}
			users[port] = name
		}
	}
	checks := map[string]func(string) error{"bond": f.checkBond, "vlan": f.checkVlan, "bridge": f.checkBridge}
	for _, kind := range []string{"bond", "vlan", "bridge"} {
		for _, name := range f.Names() {
			if f.Interfaces[name].Type() != kind {
				continue
			}
			if err := checks[kind](name); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkBond also makes the members start at boot, which they keep doing after the bond is gone.
func (f *File) checkBond(name string) error {
	bond := f.Interfaces[name]
	for _, port := range bond.Ports() {
		member := cmp.Or(f.Interfaces[port], NewInterface())
		member.Settings["autostart"] = "1"
		if member.Type() != "eth" && member.Type() != "bond" {
			return fmt.Errorf("bond '%s' - wrong interface type on slave '%s' ('%s' != 'eth or bond')", name, port, member.Type())
		}
		if err := checkMTU(name, bond, port, member); err != nil {
			return err
		}
	}
	if len(bond.Ports()) > 0 && bond.On("bond-primary") && !slices.Contains(bond.Ports(), bond.Settings["bond-primary"]) {
		return fmt.Errorf("bond '%s' - bond-primary interface is not a slave", name)
	}
	return nil
}

func (f *File) checkVlan(name string) error {
	vlan := f.Interfaces[name]
	parentName, id := vlan.Settings["vlan-raw-device"], vlan.Settings["vlan-id"]
	if parts := dottedVlan.FindStringSubmatch(name); parts != nil {
		parentName, id = parts[1], parts[2]
	} else if parts := numberedVlan.FindStringSubmatch(name); parts != nil {
		id = parts[1]
	}
	parent := f.Interfaces[parentName]
	switch number, _ := strconv.Atoi(id); {
	case parentName == "":
		return errors.New("missing vlan-raw-device option")
	case id == "":
		return errors.New("missing vlan-id option")
	case number > maxVlanID:
		return fmt.Errorf("vlan '%s' - vlan-id %s should be <= %d", name, id, maxVlanID)
	case parent == nil:
		return fmt.Errorf("vlan '%s' - unable to find parent '%s'", name, parentName)
	case !slices.Contains([]string{"eth", "bond", "bridge", "vlan"}, parent.Type()):
		return fmt.Errorf("vlan '%s' - wrong interface type on parent '%s' ('%s' != 'eth|bond|bridge|vlan' )", name, parentName, parent.Type())
	}
	return checkMTU(parentName, parent, name, vlan)
}

func (f *File) checkBridge(name string) error {
	bridge := f.Interfaces[name]
	// Only white space separates ports here, although the parameter's format takes commas too.
	for _, portName := range strings.Fields(bridge.Settings["bridge_ports"]) {
		port := f.Interfaces[portName]
		if parts := dottedVlan.FindStringSubmatch(portName); port == nil && parts != nil {
			// A port such as eno1.40 needs no stanza of its own.
			port = NewInterface()
			port.Settings["mtu"] = cmp.Or(f.Interfaces[parts[1]], port).Settings["mtu"]
		}
		if port == nil {
			return fmt.Errorf("bridge '%s' - unable to find bridge port '%s'", name, portName)
		}
		if port.Settings["method"] == "static" || port.Settings["method6"] == "static" {
			return fmt.Errorf("iface %s - ip address can't be set on interface if bridged in %s", portName, name)
		}
		if err := checkMTU(portName, port, name, bridge); err != nil {
			return err
		}
	}
	return nil
}

// checkMTU refuses a child whose MTU exceeds its parent's. A bond without an MTU takes any.
func checkMTU(parentName string, parent *Interface, childName string, child *Interface) error {
	if child.number("mtu") <= parent.MTU() || parent.Type() == "bond" && !parent.On("mtu") {
		return nil
	}
	return fmt.Errorf("interface '%s' - mtu %d is lower than '%s' - mtu %d", parentName, parent.MTU(), childName, child.MTU())
}
