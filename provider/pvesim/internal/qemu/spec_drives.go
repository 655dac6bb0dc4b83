package qemu

import (
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

func checkVolumeOrPath(value string) error {
	if strings.HasPrefix(value, "/") {
		return nil
	}
	return isVolumeID(value)
}

func checkDriveFile(value string) error {
	if value == "none" || value == "cdrom" {
		return nil
	}
	return checkVolumeOrPath(value)
}

var volumeOptions = params.Schema{
	"file": params.Format(checkDriveFile).Required().DefaultKey(), "volume": params.Alias("file"),
	"import-from": params.Format(checkVolumeOrPath), "size": params.Format(params.DiskSize),
}

func driveSpecs(version core.Version) params.Schema {
	format := params.Schema{"format": enum("raw qcow qed qcow2 vmdk cloop")}
	disk := diskOptions(version).With(format)
	emulated := disk.With(params.Schema{"ssd": flag, "wwn": text.Pattern(`0x[0-9a-fA-F]{16}`)})
	ide := params.Props(emulated.With(params.Schema{"model": params.Format(params.URLEncoded).MaxLen(120)}))
	scsi := emulated.With(params.Each("iothread ro scsiblock", flag), params.Schema{
		"queues": integer.Min(2), "product": text.Pattern(`[A-Za-z0-9\-_\s]{0,16}`), "vendor": text.Pattern(`[A-Za-z0-9\-_\s]{0,8}`),
	})
	tpm := volumeOptions.With(params.Schema{"version": enum("v1.2 v2.0")})
	if version.AtLeast(9, 0) {
		tpm["format"] = imageFormat
	}
	return params.Schema{
		"cdrom": ide, "tpmstate0": params.Props(tpm),
		"efidisk0": params.Props(volumeOptions.With(format, params.Schema{
			"efitype": enum("2m 4m"), "ms-cert": enum("2011 2023 2023w 2023k"), "pre-enrolled-keys": flag,
		})),
	}.With(
		params.Slots("ide", 4, ide),
		params.Slots("sata", 6, params.Props(emulated)),
		params.Slots("scsi", 31, params.Props(scsi)),
		params.Slots("virtio", 16, params.Props(disk.With(params.Each("iothread ro", flag)))),
		params.Slots("unused", 256, params.Props(params.Schema{
			"file": volumeID.Required().DefaultKey(), "volume": params.Alias("file"),
		})))
}

// diskOptions are those that every bus has.
func diskOptions(version core.Version) params.Schema {
	options := volumeOptions.With(params.Each("backup detect_zeroes replicate shared snapshot", flag), params.Schema{
		"aio": enum("native threads io_uring"), "cache": enum("none writethrough writeback unsafe directsync"),
		"discard": enum("ignore on"), "media": enum("cdrom disk"), "serial": params.Format(params.URLEncoded).MaxLen(60),
		"rerror": enum("ignore report stop"), "werror": enum("enospc ignore report stop"),
	})
	for _, side := range []string{"", "_rd", "_wr"} {
		options["mbps"+side], options["mbps"+side+"_max"] = params.Number(), params.Number()
		options["bps"+side], options["iops"+side], options["iops"+side+"_max"] = integer, integer, integer
		for _, limit := range []string{"bps" + side, "iops" + side} {
			options[limit+"_max_length"] = integer.Min(1)
			if side != "" {
				options[limit+"_length"] = params.Alias(limit + "_max_length")
			}
		}
	}
	if version.AtLeast(9, 0) {
		return options
	}
	return options.With(params.Each("cyls heads secs", integer), params.Schema{"trans": enum("none lba auto")})
}
