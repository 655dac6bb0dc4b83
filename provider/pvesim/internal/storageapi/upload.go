package storageapi

import (
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/google/uuid"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/formdata"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/payload"
)

var errHangUp = &core.Error{Message: "not a multipart upload", Bare: true}

func uploadRoutes(r *api.Router) {
	r.Add("POST "+onNode+"/upload", api.Route{
		Params: fileParams.With(params.Schema{"tmpfilename": params.String().Pattern(`/var/tmp/pveupload-[0-9a-f]+`)}),
		Allow:  allowUpload, Local: true, ReadMultipart: readUpload, Handle: upload,
	})
}

// allowUpload answers as the authentication stage does, without a body.
func allowUpload(r *api.Request) error {
	if err := r.Require(r.Expand(storagePath), "Datastore.AllocateTemplate"); err != nil {
		return &core.Error{Status: http.StatusForbidden, Message: err.Error(), Bare: true}
	}
	return nil
}

func readUpload(r *http.Request, raw params.Raw) (any, error) {
	fields, content, err := formdata.Open(r.Header.Get("Content-Type"), r.Body)
	var file *payload.File
	if err == nil {
		for name, value := range fields {
			raw[name] = value
		}
		algorithm, _ := raw["checksum-algorithm"].(string)
		file, err = payload.Read(content, algorithm)
	}
	// Closing a connection with unread data resets it, and the client would never see the answer.
	_, _ = io.Copy(io.Discard, r.Body)
	switch {
	case err == nil:
		return file, nil
	case errors.Is(err, formdata.ErrNotMultipart):
		return nil, errHangUp
	case errors.Is(err, formdata.ErrDisorder):
		return nil, &core.Error{Status: http.StatusBadRequest, Message: "Bad Request", Bare: true}
	}
	message := err.Error() + " at /usr/share/perl5/PVE/APIServer/AnyEvent.pm line 1325."
	return nil, &core.Error{Status: http.StatusInternalServerError, Message: message, Bare: true, Body: message + "\n"}
}

// upload runs its task on the node that received the file, whichever node it is for.
func upload(r *api.Request) (any, error) {
	file, received := r.Upload.(*payload.File)
	if !received {
		return nil, errHangUp
	}
	node, content := r.Params["node"], r.Params["content"]
	if node == "localhost" {
		node = r.Node.Name
	}
	s, err := r.Cluster.StorageOn(node, r.Params["storage"])
	if err != nil {
		return nil, err
	}
	if !s.IsFileBased() {
		return nil, core.Errorf("can't upload to storage type '%s'", s.Type)
	}
	name, err := volumeName(r.Cluster.Version, content, r.Params["filename"])
	switch target := r.Cluster.Node(node); {
	case err != nil:
		return nil, err
	case !s.Holds(content):
		return nil, core.Errorf("storage '%s' does not support '%s' content", s.ID, content)
	case target == nil:
		return nil, core.Errorf("hostname lookup '%[1]s' failed - failed to get address info for: %[1]s: Temporary failure in name resolution",
			node)
	case target.Down:
		return nil, core.Errorf("can't activate storage '%s' on node '%s': ssh: connect to host %s port 22: No route to host",
			s.ID, node, target.Address)
	}
	return r.Fork("imgcopy", "", func(t *core.Task) error { return copyIn(t, file, s, node, name, r.Params) }), nil
}

func copyIn(t *core.Task, file *payload.File, s *core.Storage, node, name string, request params.Values) error {
	temporary, target := "/var/tmp/pveupload-"+strings.ReplaceAll(uuid.NewString(), "-", ""), s.PathOf(name)
	t.Logf("starting file import from: %s", temporary)
	if err := verifyChecksum(t, file, request); err != nil {
		return err
	}
	if err := verifyImage(t, file, name, temporary); err != nil {
		return err
	}
	command := "cp -- " + temporary + " " + target
	if node != t.Node.Name {
		command = "/usr/bin/scp -p -- " + temporary + " [" + t.Cluster.Node(node).Address + "]:" + target
	}
	t.Logf("target node: %s\ntarget file: %s\nfile size is: %d\ncommand: %s", node, target, file.Size, command)
	if err := t.Work(); err != nil {
		// The copy goes straight over any older file, so a failure takes that away too.
		if older := s.Volume(node, name); older != nil {
			older.Remove()
		}
		return err
	}
	if _, err := file.Store(s, node, name); err != nil {
		return err
	}
	t.Logf("finished file import successfully")
	return nil
}
