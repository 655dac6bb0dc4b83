package inguest

import (
	"context"
	"crypto/rand"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/resources/vm"
)

// These scripts need only what both coreutils and BusyBox have.
const (
	inspectScript = `[ -e "$1" ] || exit 44; stat -L -c '%a %U %G %u %g' "$1" && sha256sum < "$1"`
	missingStatus = 44

	// appendScript takes the directory and the staged file.
	appendScript = `set -e; umask 022; mkdir -p -- "$1"; umask 077; cat >> "$2"
`
	// commitScript goes on with the hash, the owners, the mode, the file, the state directory and the name of what is kept there.
	commitScript = appendScript + `if ! sha256sum < "$2" | grep -qF -- "$3"; then echo "the content arrived damaged" >&2; exit 1; fi
chown -- "$4" "$2"; chmod -- "$5" "$2"; mkdir -p -- "$7"
if [ ! -e "$8.absent" ] && [ ! -e "$8.original" ] && [ ! -L "$8.original" ]; then
  if [ -e "$6" ] || [ -L "$6" ]; then cp -pP -- "$6" "$8.part"; mv -fT -- "$8.part" "$8.original"; else : > "$8.absent"; fi
fi
mv -fT -- "$2" "$6"`

	// restoreScript takes the file, the name of what is kept, a staged file and the directory.
	restoreScript = `set -e
if [ -e "$2.original" ] || [ -L "$2.original" ]; then
  umask 022; mkdir -p -- "$4"; cp -pP -- "$2.original" "$3"; mv -fT -- "$3" "$1"; rm -f -- "$2.original"
elif [ -e "$2.absent" ]; then rm -f -- "$1" "$2.absent"
fi`
)

type permissions struct{ mode, owner, group string }

// liveFile is a file in a guest. Its owners are known by name and by number.
type liveFile struct {
	names, numbers permissions
	sha256         string
}

func (f *liveFile) hasOwner(owner string) bool {
	return owner == f.names.owner || owner == f.numbers.owner
}

func (f *liveFile) hasGroup(group string) bool {
	return group == f.names.group || group == f.numbers.group
}

func (f *liveFile) has(p permissions) bool {
	return sameMode(p.mode, f.names.mode) && f.hasOwner(p.owner) && f.hasGroup(p.group)
}

// isPublic reports whether every user of the guest may read the file.
func (f *liveFile) isPublic() bool {
	mode, _ := strconv.ParseUint(f.names.mode, 8, 12)
	return mode&0o004 != 0
}

// inspect returns nil for a file that is missing.
func (s system) inspect(ctx context.Context, file string) (*liveFile, error) {
	output, err := s.script(ctx, inspectScript, file)
	fields := strings.Fields(output)
	switch {
	case exitedWith(err, missingStatus):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("looking at %s in %s: %w", file, s, err)
	case len(fields) < 7:
		return nil, fmt.Errorf("looking at %s in %s: stat and sha256sum printed %q", file, s, output)
	}
	// A name can have spaces, so the fields are counted from the end.
	mode, last := fmt.Sprintf("%04s", fields[0]), fields[len(fields)-4:]
	live := &liveFile{permissions{mode, fields[1], fields[2]}, permissions{mode, last[0], last[1]}, last[2]}
	if len(fields) > 7 || slices.Contains(fields, "UNKNOWN") {
		live.names = live.numbers
	}
	return live, nil
}

// read returns the file, or a start of it that is longer than maxFileSize.
func (s system) read(ctx context.Context, file string) (string, error) {
	return s.script(ctx, `head -c "$2" < "$1"`, file, strconv.Itoa(maxFileSize+1))
}

func stagedBeside(file string) string {
	return path.Join(path.Dir(file), ".pulumi-"+rand.Text()+".tmp")
}

func (s system) write(ctx context.Context, file, content string, p permissions) error {
	// An append cannot be repeated, so a lost answer begins the whole file anew.
	err := untilKnown(ctx, func() error {
		staged := stagedBeside(file)
		err := s.stageAndCommit(ctx, file, staged, content, p)
		if err != nil {
			_, _ = s.script(ctx, `rm -f -- "$1"`, staged)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("writing %s in %s: %w", file, s, err)
	}
	return nil
}

func (s system) stageAndCommit(ctx context.Context, file, staged, content string, p permissions) error {
	// A byte may grow to six on the way, and Proxmox takes requests of 512 KiB, or before 8.4 of 64 KiB.
	rest, chunkSize := content, vm.MaxStdin
	if version, err := s.API.Version(ctx); err == nil && !version.AtLeast(8, 4) {
		chunkSize /= 8
	}
	for ; len(rest) > chunkSize; rest = rest[chunkSize:] {
		if _, err := s.scriptOnce(ctx, appendScript, rest[:chunkSize], path.Dir(file), staged); err != nil {
			return err
		}
	}
	_, err := s.scriptOnce(ctx, commitScript, rest,
		path.Dir(file), staged, hash(content), p.owner+":"+p.group, p.mode, file, stateDir, s.statePath("file", file))
	return err
}

func (s system) restore(ctx context.Context, file string) error {
	if _, err := s.script(ctx, restoreScript, file, s.statePath("file", file), stagedBeside(file), path.Dir(file)); err != nil {
		return fmt.Errorf("removing %s from %s: %w", file, s, err)
	}
	return nil
}
