package cloudinit

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/crypto/ssh"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/textfile"
)

var windowsLineEnd = regexp.MustCompile(`\r+\n`)

// Normalize undoes what Windows editors do: a byte order mark, UTF-16 and carriage returns, which hide "#cloud-config"
// from cloud-init and break scripts. All else, and anything that is not text, stays as it is.
func Normalize(text string) string {
	text = textfile.Decode(text)
	if !utf8.ValidString(text) {
		return text
	}
	return windowsLineEnd.ReplaceAllString(text, "\n")
}

var (
	privateKeyMark = regexp.MustCompile(`PRIVATE KEY-|PRIVATE KEY ----|PuTTY-User-Key-File|b3BlbnNzaC1rZXktdjE`)
	keyInComment   = regexp.MustCompile(`(^| )(ssh|ecdsa|sk)-[\w@.-]+ AAAA`)
)

// NormalizeSSHKeys returns one authorized_keys line per distinct key, in the order given. An entry may have several lines.
// Errors never quote an entry, which may be a secret pasted by mistake.
func NormalizeSSHKeys(entries []string) ([]string, error) {
	var keys []string
	for i, entry := range entries {
		found, err := parseKeys(entry)
		if err != nil {
			return nil, fmt.Errorf("entry %d %w", i, err)
		}
		for _, key := range found {
			if !slices.Contains(keys, key) {
				keys = append(keys, key)
			}
		}
	}
	return keys, nil
}

func parseKeys(entry string) ([]string, error) {
	if privateKeyMark.MatchString(entry) {
		return nil, errors.New("is a private key: give the public key, from the file ending in .pub")
	}
	var keys []string
	for _, line := range strings.FieldsFunc(Normalize(entry), func(r rune) bool { return r == '\n' || r == '\r' }) {
		line = strings.TrimSpace(line)
		if line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		key, err := parseKey(line)
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	return keys, nil
}

func parseKey(line string) (string, error) {
	public, comment, options, _, err := ssh.ParseAuthorizedKey([]byte(line))
	if err != nil {
		return "", errors.New(`is not an OpenSSH public key: give the text of a .pub file, such as "ssh-ed25519 AAAA... name", ` +
			"with each key on one line and plain spaces between its parts")
	}
	comment = strings.Join(strings.Fields(comment), " ")
	// sshd would take a second key for part of the comment, and its owner could not log in.
	if keyInComment.MatchString(comment) {
		return "", errors.New("has several keys on one line: give each key its own line or entry")
	}
	body := strings.TrimSpace(string(ssh.MarshalAuthorizedKey(public)))
	return strings.TrimSpace(strings.Join(options, ",") + " " + body + " " + comment), nil
}
