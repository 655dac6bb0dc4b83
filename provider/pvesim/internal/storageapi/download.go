package storageapi

import (
	"bytes"
	"compress/bzip2"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/payload"
)

func downloadRoutes(r *api.Router) {
	urlParams := params.Schema{"url": params.String().Pattern(`https?://.*`).Required(), "verify-certificates": params.Bool()}
	canReachOut := api.Either(api.Needs("/", "Sys.Audit", "Sys.Modify"), api.Needs("/nodes/{node}", "Sys.AccessNetwork"))
	r.Add("POST "+onNode+"/download-url", api.Route{
		Params: fileParams.With(urlParams, params.Schema{"compression": params.Enum("gz", "lzo", "zst", "bz2")}),
		Allow:  api.All(api.Needs(storagePath, "Datastore.AllocateTemplate"), canReachOut), Handle: downloadURL,
	})
	r.Add("GET /nodes/{node}/query-url-metadata", api.Route{Params: urlParams, Allow: canReachOut, Handle: queryURL})
}

// downloadTarget returns the storage if it can take a download of the content type.
func downloadTarget(r *api.Request, content string) (*core.Storage, error) {
	s, err := r.Cluster.StorageOn(r.Node.Name, r.Params["storage"])
	switch {
	case err != nil:
		return nil, err
	case !s.IsFileBased():
		return nil, core.Errorf("can't upload to storage type '%s', not a file based storage!", s.Type)
	case !s.Holds(content):
		return nil, core.Errorf("storage '%s' is not configured for content-type '%s'", s.ID, content)
	}
	return s, nil
}

func downloadURL(r *api.Request) (any, error) {
	s, err := downloadTarget(r, r.Params["content"])
	if err != nil {
		return nil, err
	}
	name, err := volumeName(r.Cluster.Version, r.Params["content"], r.Params["filename"])
	if err != nil {
		return nil, err
	}
	return r.Fork("download", path.Base(name), func(t *core.Task) error { return download(t, s, name, r.Params) }), nil
}

func download(t *core.Task, s *core.Storage, name string, request params.Values) error {
	if request.Has("compression") && request["content"] != "iso" {
		return core.Errorf("decompression not supported for %s", request["content"])
	}
	target := s.PathOf(name)
	t.Logf("downloading %s to %s", request["url"], target)
	if existing := s.Volume(t.Node.Name, name); existing != nil {
		return keepExisting(t, existing, request)
	}
	temporary := fmt.Sprintf("%s.tmp_dwnl.%d", target, t.PID)
	file, err := wget(t, request, name, temporary)
	if err != nil {
		return err
	}
	if err := verifyChecksum(t, file, request); err != nil {
		return err
	}
	if request.Has("compression") {
		t.Logf("decompressing %s to %s.tmp_dcom.%d", temporary, target, t.PID)
		t.Unlocked(func() { file, err = decompress(file, request["compression"]) })
		if err != nil {
			return core.Errorf("decompression failed: %v", err)
		}
	}
	if err := verifyImage(t, file, name, temporary); err != nil {
		return core.Errorf("failed to verify file: %v", err)
	}
	if _, err := file.Store(s, t.Node.Name, name); err != nil {
		return err
	}
	t.Logf("download of '%s' to '%s' finished", request["url"], target)
	return nil
}

func keepExisting(t *core.Task, existing *core.Volume, request params.Values) error {
	if !request.Has("checksum") {
		return core.Errorf("refusing to override existing file '%s'", existing.Path())
	}
	if err := compareChecksum(payload.OfVolume(existing), request); err != nil {
		t.Logf("calculating checksum of existing file...")
		return core.Errorf("%v, aborting", err)
	}
	t.Logf("calculating checksum of existing file...OK, got correct file already, no need to download")
	return nil
}

func wget(t *core.Task, request params.Values, name, temporary string) (*payload.File, error) {
	t.Logf("--%s--  %s", time.Now().Format(time.DateTime), request["url"])
	found, err := resolve(t.Proc, http.MethodGet, request, name)
	if t.Context().Err() != nil {
		return nil, core.ErrInterrupted
	} else if err != nil {
		t.Logf("failed: %v.", err)
		return nil, core.Errorf("download failed: exit code %d", wgetExitCode(err))
	}
	t.Logf("HTTP request sent, awaiting response... %d %s", found.status, http.StatusText(found.status))
	if found.status != http.StatusOK {
		t.Logf("%s ERROR %d: %s.", time.Now().Format(time.DateTime), found.status, http.StatusText(found.status))
		if found.status == http.StatusUnauthorized {
			return nil, core.Errorf("download failed: exit code 6")
		}
		return nil, core.Errorf("download failed: exit code 8")
	}
	size := found.file.Size
	t.Logf("Length: %d (%s)\nSaving to: '%s'", size, params.FormatSize(size), temporary)
	const steps = 4
	for step := range int64(steps) {
		if err := t.WorkPart(1.0 / steps); err != nil {
			return nil, err
		}
		t.Logf("%6dK ........ ........ ........ ........ %3d%%", size*step/steps>>10, 100*(step+1)/steps)
	}
	t.Logf("%s - '%s' saved [%d/%d]", time.Now().Format(time.DateTime), temporary, size, size)
	return found.file.Claiming(request["checksum-algorithm"], request["checksum"]), nil
}

func wgetExitCode(err error) int {
	if strings.Contains(err.Error(), "certificate") {
		return 5
	}
	return 4
}

func decompress(file *payload.File, compression string) (*payload.File, error) {
	if file.Bytes == nil {
		return &payload.File{Size: 2 * file.Size, Format: "raw", Simulated: true}, nil
	}
	packed := bytes.NewReader(file.Bytes)
	var plain io.Reader
	switch compression {
	case "gz":
		reader, err := gzip.NewReader(packed)
		if err != nil {
			return nil, err
		}
		plain = reader
	case "zst":
		reader, err := zstd.NewReader(packed, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		defer reader.Close()
		plain = reader
	case "bz2":
		plain = bzip2.NewReader(packed)
	default:
		return nil, fmt.Errorf("%s is not simulated", compression)
	}
	return payload.Read(plain, "")
}

func queryURL(r *api.Request) (any, error) {
	found, err := resolve(r.Proc, http.MethodHead, r.Params, "")
	if err != nil {
		return nil, core.Errorf("invalid server response: '500 %v'", err)
	}
	if found.status != http.StatusOK {
		return nil, core.Errorf("invalid server response: '%d %s'", found.status, http.StatusText(found.status))
	}
	metadata := map[string]any{}
	if found.name != "" {
		metadata["filename"] = found.name
	}
	if found.file.Size > 0 {
		metadata["size"] = found.file.Size
	}
	if found.mediaType != "" {
		metadata["mimetype"] = found.mediaType
	}
	return metadata, nil
}
