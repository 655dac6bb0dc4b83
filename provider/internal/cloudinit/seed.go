// Package cloudinit builds the NoCloud seed that gives a VM its cloud-init data without SSH to the node. It does no I/O.
package cloudinit

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/argon2"
	"gopkg.in/yaml.v3"
)

// Seed is everything that a guest learns from cloud-init.
type Seed struct {
	// InstanceKey tells apart guests whose data is the same, and salts every hash. It must last as long as the guest.
	InstanceKey string
	// Hostname may be fully qualified.
	Hostname string
	User     string
	// Password is plain text or a crypt(3) hash. Only a hash is written.
	Password      string
	SSHKeys       []string
	DNSServers    []string
	SearchDomains []string
	// DefaultSearchDomains go into the network config if there are no SearchDomains. They are no part of the instance id.
	DefaultSearchDomains []string
	// Windows writes the network config as cloudbase-init reads it.
	Windows bool
	// Upgrade upgrades packages on first boot. As in Proxmox, nil means yes, unless UserData is given.
	Upgrade *bool
	NICs    []NIC

	// UserData, VendorData and NetworkData reach the guest as given, after Normalize.
	UserData    string
	VendorData  string
	NetworkData string
}

// NIC is a network device's configuration. One without an address is left to the guest.
type NIC struct {
	// Name is the slot: net1 becomes eth1 in the guest.
	Name string
	MAC  string
	// IPv4 is "dhcp" or an address with its prefix length.
	IPv4     string
	Gateway4 string
	// IPv6 is "dhcp", "auto" or an address with its prefix length.
	IPv6     string
	Gateway6 string
}

type (
	object = map[string]any
	file   struct{ name, content string }
)

// ID is the guest's instance id: 32 hex digits that change only when what the guest sees does.
// It shows in file names and logs, so it is a slow, salted hash: the data may hold secrets.
func (s Seed) ID() string {
	s.DefaultSearchDomains = nil
	files, _ := s.files() // ISO reports what is malformed
	content := sha256.New()
	for _, f := range append(files, s.metaData("")) {
		fmt.Fprintf(content, "%s %d %s", f.name, len(f.content), f.content)
	}
	const passes, kibibytes, threads, length = 2, 4096, 1, 16
	return hex.EncodeToString(argon2.IDKey(content.Sum(nil), []byte("instance-id "+s.InstanceKey), passes, kibibytes, threads, length))
}

// ISO returns the image, labelled cidata. Equal seeds give equal bytes.
func (s Seed) ISO() ([]byte, error) {
	files, err := s.files()
	if err != nil {
		return nil, err
	}
	return buildISO("cidata", append(files, s.metaData(s.ID()))), nil
}

// files returns all but meta-data.
func (s Seed) files() ([]file, error) {
	if _, err := NormalizeSSHKeys(s.SSHKeys); err != nil {
		return nil, fmt.Errorf("sshKeys: %w", err)
	}
	user, vendor, network := Normalize(s.UserData), Normalize(s.VendorData), Normalize(s.NetworkData)
	var err error
	switch {
	case user == "":
		user, err = s.fullConfig()
	case vendor == "":
		vendor, err = s.accountConfig()
	}
	if err == nil && network == "" {
		network, err = s.networkConfig()
	}
	files := []file{{"user-data", user}, {"vendor-data", vendor}, {"network-config", network}}
	return slices.DeleteFunc(files, func(f file) bool { return f.content == "" }), err
}

// metaData carries the hostname and keys, so that they hold whatever the user-data is.
func (s Seed) metaData(id string) file {
	meta := object{"instance-id": id}
	if s.Hostname != "" {
		meta["local-hostname"] = s.fqdn()
	}
	if keys := s.keys(); len(keys) > 0 {
		meta["public-keys"] = keys
	}
	return file{"meta-data", render(meta)}
}

// keys are sorted because their order means nothing, and must not make the guest a new instance.
func (s Seed) keys() []string {
	keys, _ := NormalizeSSHKeys(s.SSHKeys)
	slices.Sort(keys)
	return keys
}

func (s Seed) fqdn() string {
	if strings.Contains(s.Hostname, ".") || len(s.SearchDomains) == 0 {
		return s.Hostname
	}
	return s.Hostname + "." + s.SearchDomains[0]
}

// render writes YAML in which every text value is quoted: cloud-init reads YAML 1.1, where a bare 52:54:00:12:34:56 is a number.
func render(value object) string {
	var node yaml.Node
	if err := node.Encode(value); err != nil {
		panic(err) // maps, lists, strings and numbers always encode
	}
	quoteValues(&node)
	text, err := yaml.Marshal(&node)
	if err != nil {
		panic(err)
	}
	return string(text)
}

func quoteValues(node *yaml.Node) {
	if node.Kind == yaml.ScalarNode && node.ShortTag() == "!!str" {
		node.Style = yaml.DoubleQuotedStyle
	}
	for i, child := range node.Content {
		if isKey := node.Kind == yaml.MappingNode && i%2 == 0; !isKey {
			quoteValues(child)
		}
	}
}
