package qemu

import (
	"bytes"
	"cmp"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/kdomanski/iso9660"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/acl"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/networkapi"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/qemuconf"
)

const snippetLimit = 1 << 20

// Seed is the data that cloud-init reads.
type Seed struct{ UserData, NetworkData, MetaData, VendorData string }

func cloudInitRoutes(r *api.Router) {
	r.Add("GET "+vmPath+"/cloudinit", api.Route{Allow: onVM("VM.Audit"), Handle: withVM(listCloudInitChanges)})
	r.Add("PUT "+vmPath+"/cloudinit", api.Route{Allow: onVM("VM.Config.Cloudinit"), Handle: regenerateCloudInit})
	r.Add("GET "+vmPath+"/cloudinit/dump", api.Route{
		Params: params.Schema{"type": enum("user network meta").Required()}, Allow: onVM("VM.Audit"), Handle: withVM(dumpCloudInit),
	})
}

// noteCloudInitChange remembers what the cloud-init drive says about a key that is about to take a value, or none.
func (v vm) noteCloudInitChange(key string, value *string) {
	if _, hasDrive := v.current().CloudInitDrive(); !hasDrive || !qemuconf.AffectsCloudInit(key) {
		return
	}
	onDrive, known := v.outdated[key]
	if old, set := v.Config[key]; !known && set {
		onDrive = &old
	}
	if onDrive == nil && value == nil || onDrive != nil && value != nil && *onDrive == *value {
		delete(v.outdated, key)
	} else {
		v.outdated[key] = onDrive
	}
}

func listCloudInitChanges(_ *api.Request, v vm) (any, error) {
	entries := []object{}
	shown := func(key, value string) any {
		if key == "cipassword" {
			return maskedPassword
		}
		if key == "ciupgrade" {
			return flag.Typed(value)
		}
		return value
	}
	for _, key := range v.current().Keys() {
		value, onDrive := v.Config[key], v.outdated[key]
		// The server leaves out changed addresses and cards, and settings that are off.
		listed := qemuconf.IsCloudInitKey(key) && qemuconf.Family(key) == "" && value != "0"
		switch _, changed := v.outdated[key]; {
		case changed && onDrive == nil:
			entries = append(entries, object{"key": key, "pending": shown(key, value)})
		case listed && changed:
			entries = append(entries, object{"key": key, "value": shown(key, *onDrive), "pending": shown(key, value)})
		case listed:
			entries = append(entries, object{"key": key, "value": shown(key, value)})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(v.outdated)) {
		if !v.Config.Has(key) {
			entries = append(entries, object{"key": key, "delete": 1})
		}
	}
	return entries, nil
}

func regenerateCloudInit(r *api.Request) (any, error) {
	a := inRequest(r)
	return nil, a.exclusively(r.VMID(), func() error {
		v, err := a.unlocked(r.VMID())
		if err != nil {
			return err
		}
		return a.generateCloudInit(v)
	})
}

func dumpCloudInit(r *api.Request, v vm) (any, error) {
	config := maps.Clone(v.current())
	switch r.Params["type"] {
	case "network":
		return inRequest(r).networkData(v), nil
	case "meta":
		return config.MetaData(config.UserData(v.VMID), inRequest(r).networkData(v)), nil
	}
	if config.Has("cipassword") && !r.Can(acl.GuestPath(v.VMID), "VM.Config.Cloudinit") {
		config["cipassword"] = maskedPassword
	}
	return config.UserData(v.VMID), nil
}

// networkData generates a VM's network configuration. DNS settings that the VM lacks are the node's.
func (a actor) networkData(v vm) string {
	config := qemuconf.Config{}
	config["nameserver"], config["searchdomain"] = networkapi.HostOf(a.Cluster, a.Node.Name).DNS()
	maps.Copy(config, v.Config)
	return config.NetworkData()
}

// generateCloudInit writes the cloud-init drive, if there is one, and makes its volume anew if that is gone.
func (a actor) generateCloudInit(v vm) error {
	config := v.current()
	drive, has := config.CloudInitDrive()
	if !has {
		return nil
	}
	seed := Seed{UserData: config.UserData(v.VMID), NetworkData: a.networkData(v)}
	parts := map[string]*string{"user": &seed.UserData, "network": &seed.NetworkData, "meta": &seed.MetaData, "vendor": &seed.VendorData}
	err := eachKey(qemuconf.Config(qemuconf.Split(config["cicustom"], "")), func(part, id string) (err error) {
		if into := parts[part]; into != nil {
			*into, err = a.readSnippet(id)
		}
		return err
	})
	if err != nil {
		return err
	}
	if _, missing := a.volume(drive.File); missing != nil {
		name, err := a.parseVolume(drive.File)
		if err == nil {
			_, err = (&diskMaker{actor: a}).allocate(drive.Storage(), cloudInitImage(v.VMID, name.Format))
		}
		if err != nil {
			return err
		}
	}
	a.logf("generating cloud-init ISO")
	seed.MetaData = cmp.Or(seed.MetaData, config.MetaData(seed.UserData, seed.NetworkData))
	v.generated = &seed
	clear(v.outdated)
	return nil
}

func (a actor) readSnippet(id string) (string, error) {
	if name, err := a.parseVolume(id); err != nil || name.Content != "snippets" {
		return "", cmp.Or(err, core.Errorf("%s is not in the snippets directory", id))
	}
	volume, err := a.volume(id)
	if err != nil {
		return "", err
	}
	if volume.Size > snippetLimit {
		return "", core.Errorf("file '%s' too long - aborting", volume.Path())
	}
	return string(volume.Data), nil
}

// findSeed returns what cloud-init would read: of several seeds, the one in the last drive.
func (a actor) findSeed(v vm) (seed *Seed) {
	for _, drive := range v.current().Drives() {
		if drive.IsCloudInit() {
			seed = v.generated
		} else if volume, _ := a.volume(drive.File); volume != nil && volume.Content == "iso" {
			seed = cmp.Or(readNoCloud(volume.Data), seed)
		}
	}
	return seed
}

// readNoCloud returns the seed in an ISO image, or nil if cloud-init would not take it for one.
func readNoCloud(data []byte) *Seed {
	image, err := iso9660.OpenImage(bytes.NewReader(data))
	if err != nil {
		return nil
	}
	label, _ := image.Label()
	root, err := image.RootDir()
	if err != nil || !strings.EqualFold(strings.TrimSpace(label), "cidata") {
		return nil
	}
	entries, _ := root.GetChildren()
	files := params.Values{}
	for _, entry := range slices.DeleteFunc(entries, (*iso9660.File).IsDir) {
		if content, err := io.ReadAll(entry.Reader()); err == nil {
			files[strings.ToLower(entry.Name())] = string(content)
		}
	}
	if !files.Has("user-data") || !files.Has("meta-data") {
		return nil
	}
	return &Seed{files["user-data"], files["network-config"], files["meta-data"], files["vendor-data"]}
}
