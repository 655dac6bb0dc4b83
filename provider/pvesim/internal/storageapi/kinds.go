package storageapi

import (
	"maps"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

const volumeChain = "snapshot-as-volume-chain"

// kind is what a type of storage needs and can do.
type kind struct {
	// Neither required nor fixed options can change. Secrets are stored apart from the entry.
	required, fixed, optional, secrets []string
	content, defaultContent            []string
	shared                             bool
}

var (
	diskContent = []string{"images", "rootdir"}
	fileContent = []string{"vztmpl", "iso", "backup", "snippets", "import"}
	anyContent  = slices.Concat(diskContent, fileContent)

	words = strings.Fields

	commonKeys = "content nodes disable "
	backupKeys = "prune-backups max-protected-backups maxfiles "
	fileKeys   = commonKeys + backupKeys + "bwlimit content-dirs create-base-path create-subdirs mkdir format "

	kinds = map[string]kind{
		core.Dir: {
			required: words("path"), fixed: words(volumeChain), optional: words(fileKeys + "preallocation shared is_mountpoint"),
			content: append(words("none"), anyContent...), defaultContent: diskContent,
		},
		core.NFS: {
			required: words("path server export"), fixed: words(volumeChain), optional: words(fileKeys + "preallocation options"),
			content: anyContent, defaultContent: words("images"), shared: true,
		},
		core.CIFS: {
			required: words("path server share"), fixed: words(volumeChain), secrets: words("password"),
			optional: words(fileKeys + "preallocation options username domain smbversion subdir"),
			content:  anyContent, defaultContent: words("images"), shared: true,
		},
		core.CephFS: {
			required: words("path"), optional: words(fileKeys + "monhost username subdir options fuse fs-name"), secrets: words("keyring"),
			content: fileContent, defaultContent: words("backup"), shared: true,
		},
		core.LVM: {
			required: words("vgname"), fixed: words("base"),
			optional: words(commonKeys + "bwlimit shared saferemove saferemove-stepsize saferemove_throughput tagged_only " + volumeChain),
			content:  diskContent, defaultContent: words("images"),
		},
		core.LVMThin: {
			required: words("vgname thinpool"), optional: words(commonKeys + "bwlimit"), content: diskContent, defaultContent: diskContent,
		},
		core.ZFS: {
			required: words("pool"), optional: words(commonKeys + "bwlimit blocksize sparse mountpoint"),
			content: diskContent, defaultContent: diskContent,
		},
		core.RBD: {
			optional: words(commonKeys + "bwlimit pool data-pool namespace monhost username krbd"), secrets: words("keyring"),
			content: diskContent, defaultContent: words("images"), shared: true,
		},
		core.ISCSI: {
			required: words("portal target"), optional: words(commonKeys + "bwlimit"),
			content: words("images none"), defaultContent: words("images"), shared: true,
		},
		core.PBS: {
			required: words("server datastore"), optional: words(commonKeys + backupKeys + "namespace port username fingerprint"),
			secrets: words("password encryption-key master-pubkey"),
			content: words("backup none"), defaultContent: words("backup"), shared: true,
		},
		core.LINSTOR: {optional: words(commonKeys + "bwlimit resourcegroup"), content: diskContent, defaultContent: diskContent, shared: true},
	}
	storageTypes = params.Enum(words("btrfs cephfs cifs dir esxi iscsi iscsidirect lvm lvmthin nfs pbs rbd zfs zfspool")...)

	absolutePath = params.Format(params.Matching(`/[^;()]+`, "value does not look like a valid absolute path"))
	lvmName      = params.Format(params.Matching(`(?i)[a-z0-9+_.][a-z0-9+_.-]*`, "lvm name '%s' contains illegal characters"))
	portal       = params.Matching(`(?:[a-zA-Z0-9.-]+|\[[0-9a-fA-F:.]+\])(?::\d+)?`, "value does not look like a valid portal address")
	zfsBlockSize = params.Matching(`(?i)512|(?:1|2|4|8|16|32|64|128|256|512|1024|2048|4096|8192|16384)k|(?:1|2|4|8|16)m|`+
		`1024|2048|4096|8192|16384|32768|65536|131072|262144|524288|1048576|2097152|4194304|8388608|16777216`,
		"value '%s' is not a valid ZFS blocksize. Must be a power of 2 between 512B and 16MiB (e.g., 4k, 8k, 16k, 64k, 1m).")

	// createKeys are those that no type can change, so an update does not know them.
	createKeys = params.Each("datastore share target", params.String()).With(params.Schema{
		"path": absolutePath, "export": absolutePath, "vgname": lvmName, "thinpool": lvmName, "portal": params.Format(portal),
		"base": params.Format(params.Matching(`(?i)[a-z][a-z0-9\-_.]*[a-z0-9]:.+`, "unable to parse volume ID '%s'")),
	})
	changeableKeys = params.Schema{
		"content": params.ListOf(contentType), "nodes": params.ListOf(params.NodeName), "monhost": params.ListOf(portal),
		"content-dirs": params.ListOf(params.Matching(`[a-z]+=[^.]*(?:\.?[^.]+)+`, "invalid override '%s'")),
		"bwlimit":      params.Props(params.Each("clone default migration move restore", params.Number().Min(0))),
		"format":       params.Enum("raw", "qcow2", "subvol", "vmdk"), "preallocation": params.Enum("off", "metadata", "falloc", "full"),
		"smbversion":    params.Enum("default", "2.0", "2.1", "3", "3.0", "3.11"),
		"fingerprint":   params.String().Pattern(`([A-Fa-f0-9]{2}:){31}[A-Fa-f0-9]{2}`),
		"prune-backups": core.Retention, "max-protected-backups": params.Int().Min(-1), "maxfiles": params.Int().Min(0),
		"server": params.Format(params.Address), "port": params.Int().Range(1, 65535), "fs-name": params.Format(params.ConfigID),
		"mountpoint": absolutePath, "subdir": absolutePath, "blocksize": params.Format(zfsBlockSize),
		"saferemove-stepsize": params.Int().Check(params.Matching(`1|2|4|8|16|32`, "value '%s' is not one of 1, 2, 4, 8, 16, 32")),
	}.With(
		params.Each("data-pool is_mountpoint namespace options pool saferemove_throughput username", params.String()),
		params.Each("encryption-key keyring master-pubkey", params.String()),
		params.Each("domain password", params.String().MaxLen(256)),
		params.Each("create-base-path create-subdirs disable fuse krbd mkdir saferemove shared sparse tagged_only "+volumeChain, params.Bool()),
	)
)

// keysMissingIn lists the options that a release does not have.
func keysMissingIn(version core.Version) []string {
	if version.AtLeast(9, 0) {
		return words("maxfiles")
	}
	return words("saferemove-stepsize " + volumeChain)
}

func (k kind) isFixed(key string) bool {
	return slices.Contains(k.required, key) || slices.Contains(k.fixed, key)
}

func (k kind) knows(version core.Version, key string) bool {
	known := k.isFixed(key) || slices.Contains(k.optional, key) || slices.Contains(k.secrets, key)
	return known && !slices.Contains(keysMissingIn(version), key)
}

// check refuses what the type does not take, and leaves the content types that it can hold.
func (k kind) check(version core.Version, values params.Values, creating bool) error {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		switch {
		case !k.knows(version, key):
			return core.Errorf("unexpected property '%s'", key)
		case k.isFixed(key) && !creating:
			return core.Errorf("can't change value of fixed parameter '%s'", key)
		}
	}
	for _, key := range k.required {
		if creating && values[key] == "" {
			return core.Errorf("missing value for required option '%s'", key)
		}
	}
	if !values.Has("content") {
		return nil
	}
	content, err := k.supported(values.List("content"))
	values["content"] = strings.Join(content, ",")
	return err
}

// supported drops, as the server does without telling the client, the content types that the storage cannot hold.
func (k kind) supported(wanted []string) ([]string, error) {
	content := slices.DeleteFunc(slices.Clone(k.content), func(name string) bool { return !slices.Contains(wanted, name) })
	switch {
	case len(content) > 1 && slices.Contains(content, "none"):
		return nil, core.Errorf("unable to combine 'none' with other content types")
	case len(content) > 0:
		return content, nil
	case !slices.Contains(k.content, "none"):
		return nil, core.Errorf("storage does not support content type 'none'")
	}
	return []string{"none"}, nil
}
