package inguest

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/pulumi/pulumi-go-provider/infer"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cloudinit"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/cluster"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/guest"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/lifecycle"
	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/pve"
)

const maxFileSize = 1 << 20

var (
	fileMode    = regexp.MustCompile(`^0?[0-7]{3,4}$`)
	accountName = regexp.MustCompile(`^\w[\w.@-]*\$?$`)
)

// GuestFile is the resource.
type GuestFile struct{}

// Annotate describes the resource.
func (r *GuestFile) Annotate(a infer.Annotator) {
	a.Describe(r, "A text file in a Linux VM or container, written with no network path to it.\n\n"+
		"It is written whole or not at all, and again when the guest is rebuilt. A file that was there before is kept in "+
		"`/var/lib/pulumi-proxmox`, and deleting the resource puts it back. A refresh shows changes made by hand while the guest runs."+
		"\n\nImport it by VMID and path, as `100:/etc/motd`.")
}

// GuestFileArgs is a file's inputs.
type GuestFileArgs struct {
	VMID    int     `pulumi:"vmId"`
	Path    string  `pulumi:"path"`
	Content string  `pulumi:"content"`
	Mode    *string `pulumi:"mode,optional"`
	Owner   *string `pulumi:"owner,optional"`
	Group   *string `pulumi:"group,optional"`
}

// Annotate describes the inputs.
func (args *GuestFileArgs) Annotate(a infer.Annotator) {
	a.Describe(&args.VMID, vmIDDescription+" Changing it replaces the file.")
	a.Describe(&args.Path, "The file's absolute path. Missing directories are made, for root. A symbolic link is replaced, not followed. "+
		"Changing it replaces the file.")
	a.Describe(&args.Content, "The text, up to 1 MiB. It loses a byte order mark and Windows line ends.")
	a.Describe(&args.Mode, "The permissions in octal, such as `0640`. Default: those that the file has; "+
		"for a new one `0644`, or `0600` if the content is secret.")
	a.Describe(&args.Owner, "The owner's name or number. Default: the one that the file has, or root.")
	a.Describe(&args.Group, "The group's name or number. Default: the one that the file has, or root.")
}

func (args GuestFileArgs) id() string { return fmt.Sprintf("%d:%s", args.VMID, args.Path) }

// GuestFileState is a file's inputs and outputs.
type GuestFileState struct {
	GuestFileArgs
	SHA256 string `pulumi:"sha256"`
}

// Annotate describes the outputs.
func (s *GuestFileState) Annotate(a infer.Annotator) {
	a.Describe(&s.SHA256, "The content's SHA-256 in hex, for the `triggers` of a command that is to follow each change.")
}

func stateOf(ctx context.Context, args GuestFileArgs) GuestFileState {
	r := lifecycle.Current(ctx)
	if r.IsSecret("content") {
		r.MarkSecret("sha256")
	}
	if !r.Inputs.Known("content") {
		r.MarkUnknown("sha256")
	}
	return GuestFileState{args, hash(cloudinit.Normalize(args.Content))}
}

func isFilePath(text string) bool { return path.IsAbs(text) && text == path.Clean(text) && text != "/" }

// Validate checks the inputs.
func (*GuestFile) Validate(v *lifecycle.Validation, args GuestFileArgs) {
	validateVMID(v, args.VMID)
	if v.Inputs.Known("path") && !isFilePath(args.Path) {
		v.Fail("path", "%q is not a file's path; write it from the root, without . or .. or a last slash, as /etc/motd", args.Path)
	}
	validateOnlyWriter(v, args)
	if len(args.Content) > maxFileSize {
		v.Fail("content", "is %d bytes long, and at most %d are written; have a GuestCommand fetch a larger file", len(args.Content), maxFileSize)
	}
	if mode, known := v.Inputs.Get("mode").(string); known && !fileMode.MatchString(mode) {
		v.Fail("mode", `%q is not a mode; write octal digits in quotes, as "0640"`, mode)
	}
	for _, input := range []string{"owner", "group"} {
		if name, known := v.Inputs.Get(input).(string); known && !accountName.MatchString(name) {
			v.Fail(input, "%q is not one account's name or number", name)
		}
	}
}

// declaredFiles has the URN of each file that the program declares, by id.
type declaredFiles struct{ sync.Map }

// validateOnlyWriter refuses a second resource for one file, as each run would have the two undo each other.
func validateOnlyWriter(v *lifecycle.Validation, args GuestFileArgs) {
	c, err := cluster.From(v.Context)
	if err != nil || !v.Inputs.Known("vmId") || !v.Inputs.Known("path") {
		return
	}
	urn := lifecycle.Current(v.Context).URN
	if first, _ := cluster.Local[declaredFiles](c).LoadOrStore(args.id(), urn); first != urn {
		v.Fail("path", "the resource %q writes this file of guest %d too; keep one of the two", first.(resource.URN).Name(), args.VMID)
	}
}

func sameMode(a, b string) bool { return strings.TrimLeft(a, "0") == strings.TrimLeft(b, "0") }

// Compare refines the diff.
func (*GuestFile) Compare(d *lifecycle.Diff, state GuestFileState, args GuestFileArgs) {
	d.Replace("path")
	d.Same("content", func(old, now any) bool { return hash(cloudinit.Normalize(args.Content)) == state.SHA256 })
	d.Same("mode", func(old, now any) bool { return old != nil && now != nil && sameMode(old.(string), now.(string)) })
	if d.New.Known("content") && hash(cloudinit.Normalize(args.Content)) != state.SHA256 {
		d.Force("content")
	}
	compareGuest(d, state.VMID)
}

// Create writes the file.
func (*GuestFile) Create(ctx context.Context, req infer.CreateRequest[GuestFileArgs]) (infer.CreateResponse[GuestFileState], error) {
	return infer.CreateResponse[GuestFileState]{ID: req.Inputs.id(), Output: stateOf(ctx, req.Inputs)}, converge(ctx, req.Inputs, req.DryRun)
}

// Update writes the file again.
func (*GuestFile) Update(
	ctx context.Context, req infer.UpdateRequest[GuestFileArgs, GuestFileState],
) (infer.UpdateResponse[GuestFileState], error) {
	return infer.UpdateResponse[GuestFileState]{Output: stateOf(ctx, req.Inputs)}, converge(ctx, req.Inputs, req.DryRun)
}

func converge(ctx context.Context, args GuestFileArgs, previewing bool) error {
	if previewing {
		return preview(ctx, args.VMID)
	}
	s, err := find(ctx, args.VMID)
	switch {
	case err != nil:
		return err
	case s.isWindows():
		return fmt.Errorf("%s runs Windows, and a GuestFile needs Linux; use a GuestCommand with stdin", s)
	}
	if err := s.awaitReady(ctx); err != nil {
		return err
	}
	s.record(ctx)
	live, err := s.inspect(ctx, args.Path)
	if err != nil {
		return err
	}
	content := cloudinit.Normalize(args.Content)
	wanted := args.over(live, lifecycle.Current(ctx).IsSecret("content"))
	if lifecycle.Current(ctx).IsSecret("content") && args.Mode == nil && live != nil && live.isPublic() {
		pve.Report(ctx).Warn(fmt.Sprintf("%s keeps its mode %s, so every user of %s can read its secret; set mode", args.Path, wanted.mode, s))
	}
	if live != nil && live.sha256 == hash(content) && live.has(wanted) {
		return nil
	}
	return s.write(ctx, args.Path, content, wanted)
}

// over lays the declared permissions over those of the live file, which may be nil.
func (args GuestFileArgs) over(live *liveFile, secret bool) permissions {
	p := permissions{"0644", "0", "0"}
	if live != nil {
		p = live.numbers
	} else if secret {
		p.mode = "0600"
	}
	for field, declared := range map[*string]*string{&p.mode: args.Mode, &p.owner: args.Owner, &p.group: args.Group} {
		if declared != nil {
			*field = *declared
		}
	}
	return p
}

// Read refreshes or imports the file.
func (*GuestFile) Read(
	ctx context.Context, req infer.ReadRequest[GuestFileArgs, GuestFileState],
) (response infer.ReadResponse[GuestFileArgs, GuestFileState], err error) {
	r, state := lifecycle.Current(ctx), GuestFileState{req.Inputs, req.State.SHA256}
	var s system
	if r.Importing {
		s, err = findImported(ctx, req.ID, &state.GuestFileArgs)
	} else {
		s, err = findRecorded(ctx, state.VMID)
	}
	var live *liveFile
	if err == nil {
		live, err = s.observe(ctx, &state)
	}
	switch {
	case r.Importing && err != nil:
		return response, err
	case isGone(err), err == nil && live == nil:
		return response, nil
	case errors.Is(err, errStopped), guest.IsAgentUnavailable(err), s.Job != nil && s.IsNodeDown(ctx, err):
		pve.Report(ctx).Warn(fmt.Sprintf("%s keeps its recorded state, as it cannot be looked at now: %v", state.Path, err))
		r.MarkUnconfirmed()
	case err != nil:
		return response, err
	}
	if r.IsSecret("content") {
		r.MarkSecret("sha256")
	}
	return infer.ReadResponse[GuestFileArgs, GuestFileState]{ID: state.id(), Inputs: state.GuestFileArgs, State: state}, nil
}

func findImported(ctx context.Context, id string, args *GuestFileArgs) (s system, err error) {
	number, file, _ := strings.Cut(id, ":")
	if args.VMID, err = strconv.Atoi(number); err != nil || !isFilePath(file) {
		return s, fmt.Errorf(`%q does not name a file in a guest; the id is a VMID and a path, such as "100:/etc/motd"`, id)
	}
	args.Path = file
	if s, err = find(ctx, args.VMID); err == nil {
		s.record(ctx)
	}
	return s, err
}

// observe shows in the state what differs on the guest. It returns nil for a file that is missing.
func (s system) observe(ctx context.Context, state *GuestFileState) (*liveFile, error) {
	r := lifecycle.Current(ctx)
	if err := s.requireRunning(ctx); err != nil {
		return nil, err
	}
	live, err := s.inspect(ctx, state.Path)
	if live == nil {
		return nil, err
	}
	if live.sha256 != state.SHA256 {
		content, err := s.read(ctx, state.Path)
		if err != nil {
			return nil, err
		}
		isText := len(content) <= maxFileSize && utf8.ValidString(content) && !strings.Contains(content, "\x00")
		if !isText && r.Importing {
			return nil, fmt.Errorf("%s is not a text file of at most 1 MiB", state.Path)
		} else if !isText {
			content = ""
		}
		if state.Content, state.SHA256 = content, live.sha256; !live.isPublic() {
			r.MarkSecret("content")
		}
	}
	if r.Imported || r.Importing || state.Mode != nil && !sameMode(*state.Mode, live.names.mode) {
		state.Mode = &live.names.mode
	}
	if r.Imported || r.Importing || state.Owner != nil && !live.hasOwner(*state.Owner) {
		state.Owner = &live.names.owner
	}
	if r.Imported || r.Importing || state.Group != nil && !live.hasGroup(*state.Group) {
		state.Group = &live.names.group
	}
	return live, nil
}

// Delete puts back what was there before the first write.
func (*GuestFile) Delete(ctx context.Context, req infer.DeleteRequest[GuestFileState]) (response infer.DeleteResponse, err error) {
	if lifecycle.Current(ctx).Superseded {
		return response, nil
	}
	s, ready, err := readyToDelete(ctx, req.State.VMID)
	if ready {
		err = s.restore(ctx, req.State.Path)
	}
	return response, err
}
