package adopt

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/textfile"
)

const typePrefix = "proxmox:index:"

// The resource types, without the prefix.
const (
	virtualMachine = "VirtualMachine"
	container      = "Container"
)

type resource struct {
	kind, id string
	name     string
	// qualifier is added to the name when another resource has the same.
	qualifier string
	// follows, if set, is the type that it must come after, against the usual order.
	follows string
}

type importSpec struct {
	Type string `json:"type"`
	// Name is the variable in the generated program, and LogicalName the resource's name in the stack.
	Name        string `json:"name"`
	LogicalName string `json:"logicalName,omitempty"`
	ID          string `json:"id"`
}

type importList struct {
	Resources []importSpec `json:"resources"`
}

func importFile(resources []resource) ([]byte, error) {
	var list importList
	for i, name := range uniqueNames(resources) {
		spec := importSpec{Type: typePrefix + resources[i].kind, Name: identifier(name), ID: resources[i].id}
		if spec.Name != name {
			spec.LogicalName = name
		}
		list.Resources = append(list.Resources, spec)
	}
	content, err := json.MarshalIndent(list, "", "  ")
	return append(content, '\n'), err
}

var separators = regexp.MustCompile(`[^\pL\pN_]+`)

func readable(name string) string {
	return strings.Trim(separators.ReplaceAllString(norm.NFC.String(name), "-"), "-")
}

// identifier makes a variable name that every language accepts.
func identifier(name string) string {
	ascii := strings.Map(func(r rune) rune {
		switch {
		case unicode.IsMark(r):
			return -1
		case r > unicode.MaxASCII || r == '-':
			return '_'
		}
		return r
	}, norm.NFD.String(name))
	// Generated programs use these names themselves.
	reserved := []string{"pulumi", "proxmox", "ctx", "err", "main"}
	if ascii == "" || !unicode.IsLetter(rune(ascii[0])) || slices.Contains(reserved, strings.ToLower(ascii)) {
		return "r_" + ascii
	}
	return ascii
}

// uniqueNames keeps names apart even after a code generator has changed their case and separators.
func uniqueNames(resources []resource) []string {
	fold := func(name string) string { return strings.ToLower(strings.ReplaceAll(identifier(name), "_", "")) }
	uses := map[string]int{}
	for _, r := range resources {
		uses[fold(readable(r.name))]++
	}
	names, taken := make([]string, len(resources)), map[string]bool{}
	for i, r := range resources {
		base := readable(r.name)
		if uses[fold(base)] > 1 || base == "" {
			base = readable(base + "-" + r.qualifier)
		}
		names[i] = base
		for n := 2; taken[fold(names[i])] || names[i] != readable(r.name) && uses[fold(names[i])] > 0; n++ {
			names[i] = base + "-" + strconv.Itoa(n)
		}
		taken[fold(names[i])] = true
	}
	return names
}

// save replaces only an earlier import file, so that a slip of the hand cannot destroy a state.
func save(path string, content []byte) error {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
		existing, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		decoder := json.NewDecoder(strings.NewReader(textfile.Decode(string(existing))))
		decoder.DisallowUnknownFields()
		if decoder.Decode(new(importList)) != nil {
			return fmt.Errorf("%s exists and was not written by this command; remove it or choose another --out", path)
		}
	}
	return os.WriteFile(path, content, 0o644)
}
