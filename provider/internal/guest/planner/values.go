package planner

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
)

const longestDescription = 8192

var (
	dnsNamePattern  = regexp.MustCompile(`^([a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?\.)*[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?$`)
	tagPattern      = regexp.MustCompile(`^[a-zA-Z0-9_][a-zA-Z0-9_+.-]*$`)
	storagePattern  = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9_.-]*[a-zA-Z0-9]$`)
	allocatePattern = regexp.MustCompile(`^[\d.]+$`)
)

// Proxmox stores a description as comment lines, which lose their trailing white space.
var descriptionCodec = Codec{
	Multiline: true,
	Encode: func(value any) (string, error) {
		text, _ := value.(string)
		if len(text) > longestDescription {
			return "", fmt.Errorf("is %d bytes long; Proxmox keeps at most %d", len(text), longestDescription)
		}
		return strings.TrimRight(text, " \t\r\n"), nil
	},
	Decode: func(stored string) any { return strings.TrimRight(stored, " \t\r\n") },
}

// Proxmox folds the case of tags unless the datacenter says otherwise.
var tagsCodec = func() Codec {
	codec := List(";", false, Text(func(tag string) (string, error) {
		if !tagPattern.MatchString(tag) {
			return "", fmt.Errorf("%q is not a tag; use letters, digits and _, and after the first character also - + and dots", tag)
		}
		return tag, nil
	}))
	folded := func(tags string) []string {
		return slices.Compact(slices.Sorted(slices.Values(propstr.List(strings.ToLower(tags)))))
	}
	codec.Accepts = func(declared, stored string) bool { return slices.Equal(folded(declared), folded(stored)) }
	return codec
}()

func dnsName(name string) (string, error) {
	if !dnsNamePattern.MatchString(name) || len(name) > 255 {
		return "", fmt.Errorf("%q is not a DNS name; use letters, digits, hyphens and dots (no underscores or spaces)", name)
	}
	return name, nil
}

func mac(text string) (string, error) {
	address, err := net.ParseMAC(text)
	switch {
	case err != nil || len(address) != 6:
		return "", fmt.Errorf(`%q is not a MAC address; write six pairs of hex digits, such as "BC:24:11:00:00:01"`, text)
	case address[0]&1 == 1:
		return "", fmt.Errorf("%q is a multicast address; the first byte of a NIC's MAC address must be even", text)
	}
	return strings.ToUpper(address.String()), nil
}

// StorageID checks the name of a storage.
func StorageID(text string) error {
	if !storagePattern.MatchString(text) {
		return fmt.Errorf(`%q is not a storage id; write a name such as "local-lvm"`, text)
	}
	return nil
}

func volumeID(text string) (string, error) {
	storage, name, _ := strings.Cut(text, ":")
	// "storage:8" would allocate a new disk.
	if StorageID(storage) != nil || name == "" || allocatePattern.MatchString(name) || !propstr.IsValue(text) {
		return "", fmt.Errorf(`%q is not a volume id; write storage:name, such as "local:iso/debian.iso", without a comma or '='`, text)
	}
	return text, nil
}

func hostPath(text string) (string, error) {
	if !strings.HasPrefix(text, "/") || !propstr.IsValue(text) {
		return "", errors.New("must be an absolute path on the node, without a comma, '=' or a line break")
	}
	return text, nil
}

func vlanRange(text string) (string, error) {
	for _, end := range strings.SplitN(text, "-", 2) {
		if id, err := strconv.Atoi(end); err != nil || id < 1 || id > 4094 {
			return "", fmt.Errorf(`%q is not a VLAN id from 1 to 4094, nor a range such as "10-20"`, text)
		}
	}
	return text, nil
}

func anyAddress(text string) (string, error) {
	address, err := netip.ParseAddr(text)
	if err != nil {
		return "", fmt.Errorf("%q is not an IP address", text)
	}
	return address.String(), nil
}

func ipv4(text string) (string, error) {
	return cidr(text, true, `"192.0.2.10/24"`, "dhcp", "manual")
}

func ipv6(text string) (string, error) {
	return cidr(text, false, `"2001:db8::10/64"`, "dhcp", "auto", "manual")
}

func cidr(text string, v4 bool, example string, words ...string) (string, error) {
	if word := strings.ToLower(text); slices.Contains(words, word) {
		return word, nil
	}
	prefix, err := netip.ParsePrefix(text)
	if err != nil || prefix.Addr().Is4() != v4 {
		return "", fmt.Errorf("%q is not accepted; write an address with its prefix length, such as %s, or one of: %s", text, example, strings.Join(words, ", "))
	}
	return prefix.String(), nil
}

func gateway4(text string) (string, error) { return gateway(text, true, "192.0.2.1") }
func gateway6(text string) (string, error) { return gateway(text, false, "2001:db8::1") }

func gateway(text string, v4 bool, example string) (string, error) {
	address, err := netip.ParseAddr(text)
	if err != nil || address.Is4() != v4 || address.Zone() != "" {
		return "", fmt.Errorf("%q is not accepted; write an address without a prefix length, such as %q", text, example)
	}
	return address.String(), nil
}
