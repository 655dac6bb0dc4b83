package vm

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cloudinit"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest/planner"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/propstr"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

var table = planner.NewTable[Args](settings.Dialect{Codecs: codecs(), Formats: formats(), Holder: holder})

// driveBuses are the slot families that hold disks, CD drives and cloud-init drives.
var driveBuses = []string{"ide", "sata", "scsi", "virtio"}

var (
	slotPattern        = regexp.MustCompile(`^(ide|sata|scsi|virtio|net|hostpci|usb)\d+$`)
	cloudInitPattern   = regexp.MustCompile(`[:/](vm-\d+-)?cloudinit(\.\w+)?$`)
	pciAddressPattern  = regexp.MustCompile(`^([0-9a-f]{4,}:)?[0-9a-f]{2}:[0-9a-f]{2}(\.[0-9a-f])?$`)
	pinnedMachine      = regexp.MustCompile(`^(?:pc-(q35)|(pc)(?:-i440fx)?|(virt))-\d`)
	hotplugFeatures    = []string{"network", "disk", "usb", "cpu", "memory", "cloudinit"}
	smbiosTextOptions  = []string{"manufacturer", "product", "version", "serial", "sku", "family"}
	legacyLimitOptions = []string{"bps_rd", "bps_wr", "iops_rd", "iops_wr"}
)

func isDrive(key string) bool {
	return key != settings.Family(key) && slices.Contains(driveBuses, settings.Family(key))
}

func fileOf(value string) string { return propstr.Parse(value, "file")["file"] }

func holder(key, value string) (string, bool) {
	if !isDrive(key) {
		return "", false
	}
	switch drive := propstr.Parse(value, "file"); {
	case cloudInitPattern.MatchString(drive["file"]), seedPattern.MatchString(drive["file"]):
		return "cloudInit", true
	case drive["media"] == "cdrom":
		return "cdroms", true
	}
	return "disks", true
}

func formats() map[string]settings.Format {
	drive := settings.Format{DefaultKey: "file", Read: readDrive, Write: writeDrive}
	return map[string]settings.Format{
		"ide": drive, "sata": drive, "scsi": drive, "virtio": drive,
		"efidisk":   {DefaultKey: "file", Initial: propstr.Options{"efitype": "4m"}},
		"tpmstate":  {DefaultKey: "file", Initial: propstr.Options{"version": "v2.0"}},
		"net":       {DefaultKey: "model", Required: propstr.Options{"model": "virtio"}, Read: readNIC, Write: writeNIC},
		"cpu":       {DefaultKey: "cputype", Required: propstr.Options{"cputype": "kvm64"}},
		"agent":     {DefaultKey: "enabled", Required: propstr.Options{"enabled": "0"}, Read: readAgent},
		"smbios":    {Read: readSmbios, Write: writeSmbios},
		"boot":      {DefaultKey: "legacy", Write: writeBoot},
		"memory":    {DefaultKey: "current"},
		"machine":   {DefaultKey: "type"},
		"startup":   {Read: guest.ReadStartup},
		"vga":       {DefaultKey: "type"},
		"hostpci":   {DefaultKey: "host"},
		"usb":       {Read: readUSB},
		"serial":    {DefaultKey: "device", Required: propstr.Options{"device": "socket"}},
		"parallel":  {DefaultKey: "device"},
		"virtiofs":  {DefaultKey: "dirid"},
		"audio":     {Required: propstr.Options{"device": "ich9-intel-hda"}},
		"rng":       {DefaultKey: "source", Required: propstr.Options{"source": "/dev/urandom"}},
		"watchdog":  {DefaultKey: "model", Required: propstr.Options{"model": "i6300esb"}},
		"amd-sev":   {DefaultKey: "type"},
		"intel-tdx": {DefaultKey: "type", Required: propstr.Options{"type": "tdx"}},
	}
}

func rename(options propstr.Options, from, to string) {
	if value, set := options[from]; set {
		options[to] = value
		delete(options, from)
	}
}

func readDrive(options propstr.Options) {
	rename(options, "volume", "file")
	for _, limit := range legacyLimitOptions {
		rename(options, limit+"_length", limit+"_max_length")
	}
}

// writeDrive completes a CD drive. The planner gives every disk its volume, so a drive without one is an empty CD drive.
func writeDrive(options propstr.Options) {
	if file := options["file"]; file == "" || file == "none" || file == "cdrom" || strings.Contains(file, ":iso/") {
		options["file"], options["media"] = cmp.Or(file, "none"), "cdrom"
		delete(options, "size")
	}
}

// readNIC splits "virtio=MAC" into model and macaddr.
func readNIC(options propstr.Options) {
	for _, member := range NicModel("").Values() {
		if model := string(member.Value); options[model] != "" {
			rename(options, model, "macaddr")
			options["model"] = model
		}
	}
}

func writeNIC(options propstr.Options) {
	if options["macaddr"] != "" {
		rename(options, "macaddr", options["model"])
		delete(options, "model")
	}
}

// readAgent folds the newer names of an option into the one that every version accepts.
func readAgent(options propstr.Options) {
	rename(options, "freeze-fs", "freeze-fs-on-backup")
	rename(options, "guest-fsfreeze", "freeze-fs-on-backup")
}

func readUSB(options propstr.Options) { rename(options, "", "host") }

// readSmbios holds the texts in unpadded base64, in which any text is a valid option value.
func readSmbios(options propstr.Options) {
	for _, name := range smbiosTextOptions {
		if text := options[name]; text != "" && propstr.Bool(options["base64"]) {
			options[name] = strings.TrimRight(text, "=")
		} else if text != "" {
			options[name] = base64.RawStdEncoding.EncodeToString([]byte(text))
		}
	}
	delete(options, "base64")
}

func writeSmbios(options propstr.Options) {
	for _, name := range smbiosTextOptions {
		if text := options[name]; text != "" {
			options[name], options["base64"] = text+strings.Repeat("=", (4-len(text)%4)%4), "1"
		}
	}
}

func writeBoot(options propstr.Options) {
	if options["order"] != "" {
		delete(options, "legacy")
	}
}

func codecs() map[string]settings.Codec {
	machine := settings.Verbatim
	machine.Accepts = func(declared, stored string) bool {
		match := pinnedMachine.FindStringSubmatch(stored)
		return match != nil && declared == strings.Join(match[1:], "")
	}
	return map[string]settings.Codec{
		"machine": machine, "hotplug": hotplugCodec(), "sshKeys": sshKeysCodec, "base64": base64Codec,
		"discard": settings.Switch("on", "ignore"), "serial": escapedCodec(20), "model": escapedCodec(40),
		"bootOrder":    settings.List(";", true, matching(slotPattern, `a slot such as "scsi0" or "net0"`)),
		"pciAddresses": settings.List(";", true, matching(pciAddressPattern, `a PCI address such as "0000:01:00.0"`)),
		"uuid":         settings.Text(canonicalUUID), "medium": settings.Text(medium),
	}
}

func matching(pattern *regexp.Regexp, what string) settings.Codec {
	return settings.Text(func(text string) (string, error) {
		if !pattern.MatchString(strings.ToLower(text)) {
			return "", fmt.Errorf("%q is not %s", text, what)
		}
		return strings.ToLower(text), nil
	})
}

func canonicalUUID(text string) (string, error) {
	id, err := uuid.Parse(text)
	if err != nil {
		return "", fmt.Errorf("%q is not a UUID", text)
	}
	return id.String(), nil
}

func medium(text string) (string, error) {
	if text != "none" && text != "cdrom" && !strings.Contains(text, ":iso/") {
		return "", fmt.Errorf(`%q is not the volume id of an ISO, such as "local:iso/debian.iso", nor "none" or "cdrom"`, text)
	}
	return text, nil
}

func hotplugCodec() settings.Codec {
	feature := regexp.MustCompile("^(" + strings.Join(hotplugFeatures, "|") + ")$")
	list := settings.List(",", false, matching(feature, "one of "+strings.Join(hotplugFeatures, ", ")))
	return settings.Codec{
		Encode: func(value any) (string, error) {
			text, err := list.Encode(value)
			return cmp.Or(text, "0"), err
		},
		Decode: func(stored string) any { return lifecycle.List(hotplugged(stored)) },
	}
}

func hotplugged(stored string) []string {
	switch stored {
	case "0":
		return nil
	case "", "1":
		return hotplugFeatures[:3]
	}
	return propstr.List(stored)
}

// escape writes a space as %20, the only form that Proxmox takes.
func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

func escapedCodec(longest int) settings.Codec {
	codec := settings.Text(func(text string) (string, error) {
		if len(text) > longest {
			return "", fmt.Errorf("%q is longer than %d bytes", text, longest)
		}
		return escape(text), nil
	})
	codec.Decode = func(stored string) any { return unescape(stored) }
	return codec
}

var base64Codec = settings.Codec{
	Encode: func(value any) (string, error) {
		text, _ := value.(string)
		return base64.RawStdEncoding.EncodeToString([]byte(text)), nil
	},
	Decode: func(stored string) any {
		if text, err := base64.RawStdEncoding.DecodeString(stored); err == nil {
			return string(text)
		}
		return nil
	},
}

var sshKeysCodec = settings.Codec{
	Encode: func(value any) (string, error) {
		keys, err := cloudinit.NormalizeSSHKeys(lifecycle.Tree{"keys": value}.Texts("keys"))
		return escape(strings.Join(keys, "\n")), err
	},
	Decode: func(stored string) any { return lifecycle.List(storedKeys(stored)) },
	// Their order means nothing, and writing them again would make the guest a new instance.
	Accepts: func(declared, stored string) bool {
		return lifecycle.SameSet(lifecycle.List(storedKeys(declared)), lifecycle.List(storedKeys(stored)))
	},
}

func storedKeys(stored string) []string {
	var keys []string
	for line := range strings.Lines(unescape(stored)) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "#") {
			keys = append(keys, line)
		}
	}
	return keys
}
