package settings

import (
	"fmt"
	"net"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

// Pattern is a kind of name, with the rule that a message gives for it.
type Pattern struct {
	pattern      *regexp.Regexp
	what, advice string
}

// NewPattern takes an expression that the whole text must match. what completes "... is not".
func NewPattern(expression, what, advice string) Pattern {
	return Pattern{regexp.MustCompile("^(?:" + expression + ")$"), what, advice}
}

// Match reports whether text is such a name.
func (p Pattern) Match(text string) bool { return p.pattern.MatchString(text) }

// Check says what is wrong with text, if anything.
func (p Pattern) Check(text string) error {
	if !p.Match(text) {
		return fmt.Errorf("%q is not %s; %s", text, p.what, p.advice)
	}
	return nil
}

// Codec accepts only such names.
func (p Pattern) Codec() Codec {
	return Text(func(text string) (string, error) { return text, p.Check(text) })
}

// The names that several resources take.
var (
	NodeName  = NewPattern(`[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?`, "a node name", "use the name that the web interface shows, such as pve1")
	StorageID = NewPattern(`[a-zA-Z][\w.-]*[a-zA-Z0-9]`, "a storage id", `write a name such as "local-lvm"`)
	PoolName  = NewPattern(`[\w.-]+(/[\w.-]+){0,2}`, "a pool's name", "use letters, digits, dots, - and _, with / between up to three levels")
	Tag       = NewPattern(`\w[\w+.-]*`, "a tag", "use letters, digits and _, and after the first character also - + and dots")

	schedule  = NewPattern(`\S(.{0,126}\S)?`, "a schedule", `write a calendar event such as "02:00"`)
	configID  = NewPattern(`[a-zA-Z][\w-]+`, "a valid name", "use a letter followed by at least one more letter, digit, - or _")
	plainName = NewPattern(`[\w.-]+`, "a valid name", "use letters, digits, dots, - and _")

	dnsNamePattern = regexp.MustCompile(`^([a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?\.)*[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?$`)
)

// The bounds of a VMID.
const (
	LowestVMID  = 100
	HighestVMID = 999_999_999
)

// CheckVMID says what is wrong with a VMID, if anything.
func CheckVMID(id int) error {
	if id < LowestVMID || id > HighestVMID {
		return fmt.Errorf("%d is not a VMID; they run from %d to %d", id, LowestVMID, HighestVMID)
	}
	return nil
}

// vmidCodec also reads an HA resource's id, such as vm:100.
var vmidCodec = Codec{
	Encode: func(value any) (string, error) {
		id, _ := value.(float64)
		return strconv.Itoa(int(id)), CheckVMID(int(id))
	},
	Decode: func(stored string) any { return numberCodec.Decode(stored[strings.Index(stored, ":")+1:]) },
}

// timeCodec stores seconds since 1970, where 0 means never.
var timeCodec = Codec{
	Encode: func(value any) (string, error) {
		text, _ := value.(string)
		moment, err := time.Parse(time.RFC3339, text)
		if err != nil || moment.Unix() <= 0 {
			return "", fmt.Errorf("%q is not accepted; use an RFC 3339 time after 1970, such as 2030-01-31T00:00:00Z", text)
		}
		return strconv.FormatInt(moment.Unix(), 10), nil
	},
	Decode: func(stored string) any {
		seconds, _ := strconv.ParseInt(stored, 10, 64)
		if seconds <= 0 {
			return nil
		}
		return time.Unix(seconds, 0).UTC().Format(time.RFC3339)
	},
}

// storedComment is what Proxmox keeps of a comment. Perl takes "0" for false, so that is no comment at all.
func storedComment(text string) (string, error) {
	text = strings.TrimSpace(text)
	if text == "0" {
		return "", nil
	}
	return text, nil
}

// commentCodec is for text that Proxmox escapes, so that it may have several lines.
var commentCodec = Codec{Encode: Text(storedComment).Encode, Decode: Verbatim.Decode, Multiline: true}

// lineCodec is for text that Proxmox stores as it comes, and reads back as Latin-1.
var lineCodec = Codec{Encode: Text(storedComment).Encode, Decode: func(stored string) any { return pve.AsWritten(stored) }}

func dnsName(name string) (string, error) {
	if !dnsNamePattern.MatchString(name) || len(name) > 255 {
		return "", fmt.Errorf("%q is not a DNS name; use letters, digits, hyphens and dots (no underscores or spaces)", name)
	}
	return name, nil
}

func host(text string) (string, error) {
	if _, err := netip.ParseAddr(text); err != nil && !dnsNamePattern.MatchString(text) {
		return "", fmt.Errorf("%q is not a host name or an IP address; leave out any scheme and port", text)
	}
	return text, nil
}

func absolutePath(text string) (string, error) {
	if !strings.HasPrefix(text, "/") || strings.ContainsAny(text, ";()") {
		return "", fmt.Errorf("%q is not accepted; write a path that starts with /, without semicolons or parentheses", text)
	}
	return path.Clean(text), nil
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
		return "", fmt.Errorf("%q is not accepted; write an address with its prefix length, such as %s, or one of: %s",
			text, example, strings.Join(words, ", "))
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
