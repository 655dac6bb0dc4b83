package cloudinit

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/GehirnInc/crypt/sha512_crypt"
	"gopkg.in/yaml.v3"
)

const cloudConfigHeader = "#cloud-config"

var (
	// cloud-init's password key recognizes only the first kind, and would take the second for plain text.
	classicHash = regexp.MustCompile(`^\$(1|2a|2y|5|6)(\$[^\s:]+){2}$`)
	modernHash  = regexp.MustCompile(`^\$(y|gy|7|2b)(\$[^\s:]+){2}$`)
)

// fullConfig is the user-data of a guest that is given none, with the effect of Proxmox's.
func (s Seed) fullConfig() (string, error) {
	config, err := s.accountSettings()
	if err != nil {
		return "", err
	}
	config["manage_etc_hosts"] = true
	config["package_upgrade"] = s.Upgrade == nil || *s.Upgrade
	if s.Hostname != "" {
		config["hostname"], _, _ = strings.Cut(s.Hostname, ".")
		if strings.Contains(s.fqdn(), ".") {
			config["fqdn"] = s.fqdn()
		}
	}
	if keys := s.keys(); len(keys) > 0 {
		config["ssh_authorized_keys"] = keys
	}
	if s.User != "root" {
		config["users"] = []string{"default"}
	}
	return cloudConfigHeader + "\n" + render(config), nil
}

// accountConfig is vendor-data, which cloud-init merges beneath the user's own user-data.
func (s Seed) accountConfig() (string, error) {
	config, err := s.accountSettings()
	if err != nil || len(config) == 0 {
		return "", err
	}
	return cloudConfigHeader + "\n" + render(config), nil
}

func (s Seed) accountSettings() (object, error) {
	config, user := object{}, object{}
	if s.User != "" {
		user["name"] = s.User
	}
	if s.User == "root" {
		config["disable_root"] = false
	}
	if s.Upgrade != nil {
		config["package_upgrade"] = *s.Upgrade
	}
	switch {
	case s.Password == "":
	case modernHash.MatchString(s.Password):
		user["hashed_passwd"], user["lock_passwd"] = s.Password, false
	default:
		hash, err := s.passwordHash()
		if err != nil {
			return nil, err
		}
		config["password"], config["chpasswd"] = hash, object{"expire": false}
	}
	// Proxmox gives user as a bare name, which is deprecated and makes cloud-init report itself degraded.
	if len(user) > 0 {
		config["user"] = user
	}
	return config, nil
}

// passwordHash takes its salt from the instance key: a random one would make a new instance of the guest at every run.
func (s Seed) passwordHash() (string, error) {
	if classicHash.MatchString(s.Password) {
		return s.Password, nil
	}
	salt := sha256.Sum256([]byte("password " + s.InstanceKey))
	hash, err := sha512_crypt.New().Generate([]byte(s.Password), []byte("$6$"+hex.EncodeToString(salt[:8])))
	if err != nil {
		return "", fmt.Errorf("hashing the password: %w", err)
	}
	return hash, nil
}

// PasswordNeedsUser reports whether the password can be given only beside a user's name.
func (s Seed) PasswordNeedsUser() bool { return modernHash.MatchString(s.Password) }

// CheckConfig fails for a cloud-config that cloud-init would discard. Any other text passes, such as a script or a template.
func CheckConfig(text string) error {
	text = Normalize(text)
	header, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	if strings.TrimSpace(header) != cloudConfigHeader {
		return nil
	}
	// A node allows repeated keys, as cloud-init does.
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		return fmt.Errorf("this cloud-config is not valid YAML, so cloud-init would ignore all of it: %s",
			strings.TrimPrefix(err.Error(), "yaml: "))
	}
	if len(document.Content) > 0 && document.Content[0].Kind != yaml.MappingNode && document.Content[0].ShortTag() != "!!null" {
		return errors.New("this cloud-config is not a YAML mapping of keys to values, so cloud-init would ignore all of it")
	}
	return nil
}

// Conflicts says, in a sentence each, which fields will have no effect because of the text given beside them.
func (s Seed) Conflicts() []string {
	conflicts := s.accountConflicts()
	if Normalize(s.NetworkData) == "" {
		return conflicts
	}
	if slices.ContainsFunc(s.NICs, NIC.hasAddress) {
		conflicts = append(conflicts, "the addresses under networks are not given to the guest, because networkData replaces them")
	}
	if len(s.DNSServers)+len(s.SearchDomains) > 0 {
		conflicts = append(conflicts, "the DNS settings are not given to the guest, because networkData replaces them: set them there")
	}
	return conflicts
}

func (s Seed) accountConflicts() (conflicts []string) {
	text := Normalize(s.UserData)
	if text == "" {
		return nil
	}
	var own object
	if strings.Contains(text, cloudConfigHeader) {
		_ = yaml.Unmarshal([]byte(text), &own) // invalid YAML sets no key
	}
	obstacle := ""
	if vendor, _ := own["vendor_data"].(object); vendor["enabled"] == false {
		obstacle = "userData turns vendor data off"
	} else if Normalize(s.VendorData) != "" {
		obstacle = "both userData and vendorData are given"
	}
	fields := []struct {
		name, key string
		given     bool
	}{
		{"user", "user", s.User != ""},
		{"password", "password", s.Password != ""},
		{"the upgrade setting", "package_upgrade", s.Upgrade != nil},
	}
	for _, field := range fields {
		_, overridden := own[field.key]
		switch {
		case field.given && overridden:
			conflicts = append(conflicts, fmt.Sprintf("%s is ignored, because userData sets %q itself", field.name, field.key))
		case field.given && obstacle != "":
			conflicts = append(conflicts, fmt.Sprintf("%s is ignored, because %s: set %q in userData", field.name, obstacle, field.key))
		}
	}
	if dropsDefaultUser(own) && (s.User == "" || obstacle != "") && (len(s.SSHKeys) > 0 || s.Password != "") {
		conflicts = append(conflicts, `sshKeys and password are for the default user, which userData leaves out: add "default" to its "users"`)
	}
	return conflicts
}

func dropsDefaultUser(config object) bool {
	users, listed := config["users"].([]any)
	return listed && config["user"] == nil && !slices.ContainsFunc(users, func(user any) bool {
		named, _ := user.(object)
		return user == "default" || named["name"] == "default"
	})
}
