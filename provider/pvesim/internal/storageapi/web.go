package storageapi

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"mime"
	"net/http"
	"path"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/fetch"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/payload"
)

const (
	simulatedFileSize = 512 << 20
	simulatedDiskSize = 2 << 30
)

// resource is what a URL leads to.
type resource struct {
	status          int
	file            *payload.File
	name, mediaType string
}

// resolve gets the request's URL if it is on loopback, and otherwise makes up a file that suits the volume name.
func resolve(p *core.Proc, method string, request params.Values, name string) (found resource, err error) {
	address := request["url"]
	if p.Cluster.Preset == core.PresetRecorded && strings.HasPrefix(address, presetServer) {
		name := fetch.BaseName(address)
		if file := presetFiles[name]; file != nil {
			return resource{status: http.StatusOK, file: file, name: name}, nil
		}
		return resource{status: http.StatusNotFound}, nil
	}
	p.Unlocked(func() { found, err = get(p, method, request) })
	if errors.Is(err, fetch.ErrNotLoopback) {
		return resource{status: http.StatusOK, file: simulatedFile(address, name), name: fetch.BaseName(address)}, nil
	}
	return found, err
}

func get(p *core.Proc, method string, request params.Values) (resource, error) {
	response, err := fetch.Do(p.Context(), method, request["url"], request.BoolOr("verify-certificates", true))
	if err != nil {
		return resource{}, err
	}
	defer response.Body.Close()
	_, disposition, _ := mime.ParseMediaType(response.Header.Get("Content-Disposition"))
	mediaType, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	found := resource{
		status: response.StatusCode, file: &payload.File{Size: response.ContentLength},
		name: cmp.Or(disposition["filename"], fetch.BaseName(request["url"])), mediaType: mediaType,
	}
	if method == http.MethodGet && found.status == http.StatusOK {
		found.file, err = payload.Read(response.Body, request["checksum-algorithm"])
	}
	return found, err
}

func simulatedFile(address, name string) *payload.File {
	origin := sha256.Sum256([]byte(address))
	file := &payload.File{
		Size: simulatedFileSize, Format: "raw", VirtualSize: simulatedDiskSize, Simulated: true,
		Sums: map[string]string{"origin": hex.EncodeToString(origin[:])},
	}
	if path.Dir(name) == "import" {
		file.Format = strings.TrimPrefix(path.Ext(name), ".")
	}
	return file
}
