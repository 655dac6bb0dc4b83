package storage

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/pulumi/pulumi-go-provider/infer"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/preflight"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/settings"
)

// StorageContent is a content type of a storage.
type StorageContent struct{}

// Annotate describes the resource.
func (c *StorageContent) Annotate(a infer.Annotator) {
	a.Describe(c, "Turns one content type on for an existing storage, and leaves its other types alone. "+
		"A fresh installation's `local` may lack `snippets` and `import`.\n\n"+
		"Pass its `storage` output to the files that need the type, so that they wait for it. "+
		"Deleting it turns the type off again, unless it was on before or the storage still holds such content.\n\n"+
		"Import with the id `storage/type`, such as `local/snippets`.")
}

// ContentType is anything that a storage can hold.
type ContentType string

var contentTypes = []ContentType{"images", "rootdir", "iso", "vztmpl", "import", "snippets", "backup"}

// Values lists the enum's members.
func (ContentType) Values() []infer.EnumValue[ContentType] { return lifecycle.Enum(contentTypes...) }

// StorageContentArgs are the inputs of StorageContent.
type StorageContentArgs struct {
	Storage     string      `pulumi:"storage"`
	ContentType ContentType `pulumi:"contentType"`
}

// Annotate describes the inputs.
func (args *StorageContentArgs) Annotate(a infer.Annotator) {
	a.Describe(&args.Storage, "The storage, such as `local`. Changing it replaces the resource.")
	a.Describe(&args.ContentType, "The type to turn on: `images` (VM disks), `rootdir` (container volumes), `iso`, "+
		"`vztmpl` (container templates), "+
		"`import` (disk images), `snippets` or `backup`. Changing it replaces the resource.")
}

func (args StorageContentArgs) id() string { return args.Storage + "/" + string(args.ContentType) }

// StorageContentState is the state of StorageContent.
type StorageContentState struct {
	StorageContentArgs
	Owned       bool   `pulumi:"owned"`
	Fingerprint string `pulumi:"fingerprint"`
}

// Annotate describes the outputs.
func (s *StorageContentState) Annotate(a infer.Annotator) {
	a.Describe(&s.Owned, "Whether this resource turned the type on, and so turns it off.")
	a.Describe(&s.Fingerprint, "A value that tells this resource from another for the same type.")
}

// holders locks the content type's records, which are on the cluster's first node, and reads them.
func (args StorageContentArgs) holders(ctx context.Context, c *cluster.Cluster, holder string) (h *holders, unlock func(), err error) {
	nodes, err := c.API.Nodes(ctx)
	if err != nil {
		return nil, nil, err
	}
	first := ""
	if len(nodes) > 0 && nodes[0].Online {
		first = nodes[0].Name
	}
	return lockHolders(ctx, c, first, args.id(), holder)
}

// Validate checks the inputs.
func (*StorageContent) Validate(v *lifecycle.Validation, args StorageContentArgs) {
	validatePlace(v, "", args.Storage)
}

// Compare replaces on any change.
func (*StorageContent) Compare(d *lifecycle.Diff, _ StorageContentState, _ StorageContentArgs) {
	d.Replace("storage", "contentType")
}

// Create turns the type on.
func (c *StorageContent) Create(
	ctx context.Context, req infer.CreateRequest[StorageContentArgs],
) (infer.CreateResponse[StorageContentState], error) {
	state := StorageContentState{StorageContentArgs: req.Inputs}
	err := enableContent(ctx, &state, req.DryRun)
	return infer.CreateResponse[StorageContentState]{ID: state.id(), Output: state}, err
}

// Update finishes a Create that failed.
func (c *StorageContent) Update(
	ctx context.Context, req infer.UpdateRequest[StorageContentArgs, StorageContentState],
) (infer.UpdateResponse[StorageContentState], error) {
	state := req.State
	state.StorageContentArgs = req.Inputs
	err := enableContent(ctx, &state, req.DryRun)
	return infer.UpdateResponse[StorageContentState]{Output: state}, err
}

func enableContent(ctx context.Context, state *StorageContentState, preview bool) error {
	cl, err := cluster.From(ctx)
	if err != nil {
		return err
	}
	if preview {
		return previewContent(ctx, cl, state.StorageContentArgs)
	}
	if state.Fingerprint != "" {
		return turnOn(ctx, cl.API, state)
	}
	h, unlock, err := state.holders(ctx, cl, newHolder(ctx))
	if err != nil {
		return err
	}
	defer unlock()
	content, err := contentOf(ctx, cl.API, state.Storage)
	if err != nil {
		return err
	}
	isOff := !slices.Contains(content, string(state.ContentType))
	if state.Fingerprint, err = h.join(ctx, isOff); err != nil {
		return err
	}
	state.Owned = !isOff && h.inherits()
	err = turnOn(ctx, cl.API, state)
	if err != nil && !errors.As(err, new(infer.ResourceInitFailedError)) {
		h.undoJoin(ctx, isOff)
	}
	return err
}

func turnOn(ctx context.Context, api *pve.Client, state *StorageContentState) error {
	name := string(state.ContentType)
	content, wrote, err := editContent(ctx, api, state.Storage, func(content []string) []string {
		if slices.Contains(content, name) {
			return content
		}
		return withContent(content, name)
	})
	state.Owned = state.Owned || wrote
	switch {
	case err != nil && wrote:
		return lifecycle.Partial(err)
	case err == nil && !slices.Contains(content, name):
		// Proxmox drops an unsupported type silently.
		return fmt.Errorf("storage %q cannot hold %s content; choose a storage of another type", state.Storage, name)
	}
	return err
}

func previewContent(ctx context.Context, c *cluster.Cluster, args StorageContentArgs) error {
	preflight.Expect(c, preflight.Content, args.id())
	check := preflight.New(ctx, c)
	check.Storage("", args.Storage, "")
	if !check.Enabled() || args.Storage == "" || args.ContentType == "" {
		return check.Err()
	}
	if s, err := definition(ctx, c.API, args.Storage); err == nil && !s.Holds(string(args.ContentType)) {
		check.Privilege("/storage", "Datastore.Allocate", "change a storage's content types")
		if _, isFile := standardDirs[FileType(args.ContentType)]; isFile && s.Path == "" {
			check.Fail("storage %q, of type %s, cannot hold %s content; choose a storage of another type", s.ID, s.Type, args.ContentType)
		}
	}
	return check.Err()
}

// editContent changes a storage's content types without losing anyone else's change, and returns the new list.
func editContent(
	ctx context.Context, api *pve.Client, id string, change func([]string) []string,
) (content []string, wrote bool, err error) {
	// One digest covers all storages.
	err = api.Edit(ctx, "storage.cfg", func() error {
		// Reading the digest needs a higher privilege, so look first whether there is anything to do.
		content, err = contentOf(ctx, api, id)
		if err != nil || slices.Equal(content, change(content)) {
			return err
		}
		var config pve.Values
		if err := api.Get(ctx, pve.Path("storage", id), nil, &config); err != nil {
			return err
		}
		content = pve.SplitList(config["content"])
		wanted := change(content)
		if slices.Equal(wanted, content) {
			return nil
		}
		sent, err := setContent(ctx, api, id, wanted, config["digest"])
		wrote = wrote || sent || err == nil
		if err == nil {
			content, err = contentOf(ctx, api, id)
		}
		return err
	})
	return content, wrote, err
}

func setContent(ctx context.Context, api *pve.Client, id string, content []string, digest string) (mayHaveWritten bool, err error) {
	err = api.Run(ctx, pve.Call{
		Method: http.MethodPut, Path: pve.Path("storage", id), What: "set the content types of storage " + id,
		Params: pve.Params{"content": strings.Join(content, ","), "digest": digest},
		Done: func(ctx context.Context) (bool, error) {
			mayHaveWritten = true
			now, err := contentOf(ctx, api, id)
			return slices.Equal(slices.Sorted(slices.Values(now)), slices.Sorted(slices.Values(content))), err
		},
	})
	return mayHaveWritten || pve.IsOutcomeUnknown(err), err
}

// contentOf prefers the list of storages, which needs a lesser privilege than reading one, but hides what may not be seen.
func contentOf(ctx context.Context, api *pve.Client, id string) ([]string, error) {
	storages, err := api.FreshStorages(ctx)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(storages, func(s pve.Storage) bool { return s.ID == id }); i >= 0 {
		return storages[i].Content, nil
	}
	var config pve.Values
	err = api.Get(ctx, pve.Path("storage", id), nil, &config)
	return pve.SplitList(config["content"]), err
}

// Read reports a type that was turned off as gone.
func (*StorageContent) Read(
	ctx context.Context, req infer.ReadRequest[StorageContentArgs, StorageContentState],
) (response infer.ReadResponse[StorageContentArgs, StorageContentState], err error) {
	state := req.State
	if lifecycle.Current(ctx).Importing {
		id, name, _ := strings.Cut(req.ID, "/")
		if !settings.StorageID.Match(id) || !slices.Contains(contentTypes, ContentType(name)) {
			return response, fmt.Errorf("%q is not the id of a content type; write storage/type, such as local/snippets", req.ID)
		}
		state = StorageContentState{StorageContentArgs: StorageContentArgs{id, ContentType(name)}, Owned: true}
	}
	c, err := cluster.From(ctx)
	if err != nil {
		return response, err
	}
	content, err := contentOf(ctx, c.API, state.Storage)
	if isStorageMissing(err, state.Storage) {
		return response, nil
	} else if err != nil || !slices.Contains(content, string(state.ContentType)) {
		return response, err
	}
	if lifecycle.Current(ctx).Importing {
		h, unlock, err := state.holders(ctx, c, newHolder(ctx))
		if err != nil {
			return response, err
		}
		defer unlock()
		if state.Fingerprint, err = h.joinImported(ctx, false); err != nil {
			return response, err
		}
	}
	return infer.ReadResponse[StorageContentArgs, StorageContentState]{ID: req.ID, Inputs: state.StorageContentArgs, State: state}, nil
}

// Delete turns the type off, unless the storage still holds such content.
func (c *StorageContent) Delete(
	ctx context.Context, req infer.DeleteRequest[StorageContentState],
) (response infer.DeleteResponse, err error) {
	state := req.State
	cl, err := cluster.From(ctx)
	if err != nil {
		return response, err
	}
	holder, generation := parseFingerprint(state.Fingerprint)
	h, unlock, err := state.holders(ctx, cl, holder)
	if err != nil {
		return response, err
	}
	defer unlock()
	if h.readOnly && h.generation == 0 && state.Owned {
		state.warnStaysOn(ctx, "another resource may need it, and knowing that takes Datastore.AllocateTemplate and "+
			"Datastore.Allocate on a storage for ISOs of the first node")
		return response, nil
	}
	_, err = h.leave(ctx, generation, state.Owned, func() error { return turnOff(ctx, cl.API, state.StorageContentArgs) })
	return response, err
}

func (args StorageContentArgs) warnStaysOn(ctx context.Context, reason string) {
	pve.Report(ctx).Warn(fmt.Sprintf("%s content stays on for storage %s: %s", args.ContentType, args.Storage, reason))
}

func turnOff(ctx context.Context, api *pve.Client, args StorageContentArgs) error {
	name := string(args.ContentType)
	reason, err := reasonToKeep(ctx, api, args.Storage, name)
	if reason != "" {
		args.warnStaysOn(ctx, reason)
		return nil
	}
	if err == nil {
		_, _, err = editContent(ctx, api, args.Storage, func(content []string) []string {
			return slices.DeleteFunc(slices.Clone(content), func(other string) bool { return other == name })
		})
	}
	if isStorageMissing(err, args.Storage) {
		return nil
	}
	return err
}

func reasonToKeep(ctx context.Context, api *pve.Client, id, contentType string) (string, error) {
	content, err := contentOf(ctx, api, id)
	if err != nil || !slices.Contains(content, contentType) {
		return "", err
	}
	if len(content) == 1 {
		return "it is the storage's only type", nil
	}
	s, err := definition(ctx, api, id)
	if err != nil || s.Disabled {
		return "", err
	}
	nodes, err := api.Nodes(ctx)
	if err != nil {
		return "", err
	}
	for _, node := range nodes {
		if !s.On(node.Name) || s.Shared && !node.Online {
			continue
		}
		if !node.Online {
			return "node " + node.Name + " is offline and may hold some", nil
		}
		entries, err := list(ctx, api, node.Name, id, pve.Params{"content": contentType})
		if len(entries) > 0 {
			return fmt.Sprintf("node %s still has %s", node.Name, entries[0].VolID), nil
		} else if err != nil || s.Shared {
			return "", err
		}
	}
	return "", nil
}
