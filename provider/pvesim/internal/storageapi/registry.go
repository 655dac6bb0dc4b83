package storageapi

import (
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/api"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/core"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/pvesim/internal/params"
)

const (
	hostLabel     = `[a-zA-Z\d](?:[a-zA-Z\d-]*[a-zA-Z\d])?`
	pathComponent = `[a-z\d]+(?:(?:[._]|__|-+)[a-z\d]+)*`
	taggedImage   = `(?:` + hostLabel + `(?:\.` + hostLabel + `)*(?::\d+)?/)?` + pathComponent + `(?:/` + pathComponent + `)*:\w[\w.-]{0,127}`
)

func registryRoutes(r *api.Router) {
	r.Add("POST "+onNode+"/oci-registry-pull", api.Route{
		Params: params.Schema{"reference": params.String().Pattern(taggedImage).Required(), "filename": params.String().MinLen(1).MaxLen(255)},
		Allow:  api.All(api.Needs(storagePath, "Datastore.AllocateTemplate"), api.Needs("/nodes/{node}", "Sys.AccessNetwork")),
		Handle: pullImage,
	})
}

// pullImage contacts no registry: every reference names an image.
func pullImage(r *api.Request) (any, error) {
	s, err := downloadTarget(r, "vztmpl")
	if err != nil {
		return nil, err
	}
	reference := r.Params["reference"]
	fileName := normalize(r.Params.Or("filename", reference)) + ".tar"
	name := "vztmpl/" + fileName
	if s.Volume(r.Node.Name, name) != nil {
		return nil, core.Errorf("refusing to override existing file '%s'", fileName)
	}
	return r.Fork("ociregistrypull", fileName, func(t *core.Task) error {
		t.Logf("Getting image source signatures")
		if err := t.Work(); err != nil {
			return err
		}
		t.Logf("Writing manifest to image destination")
		v, err := simulatedFile(reference, name).Store(s, t.Node.Name, name)
		if err == nil {
			v.Meta["oci"] = reference
		}
		return err
	}), nil
}
