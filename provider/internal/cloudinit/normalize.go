package cloudinit

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/crypto/ssh"
)

var windowsLineEnd = regexp.MustCompile(`\r+\n`)

// Normalize undoes what Windows editors add, a byte order mark and carriage returns, which hide "#cloud-config"
// from cloud-init and break scripts. All else, and anything that is not text, stays as it is.
func Normalize(text string) string {
	if !utf8.ValidString(text) {
		return text
	}
	return windowsLineEnd.ReplaceAllString(strings.TrimLeft(text, "\ufeff"), "\n")
}

var (
	privateKeyMark = regexp.MustCompile(`PRIVATE KEY-|PRIVATE KEY ----|PuTTY-User-Key-File|b3BlbnNzaC1rZXktdjE`)
	followingKey   = regexp.MustCompile(`(?:^| )((?:ssh|ecdsa|sk)-[\w@.-]+ AAAA.*)`)
)

// NormalizeSSHKeys returns one authorized_keys line per distinct key, in the order given. An entry may hold several keys.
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
	for _, line := range strings.FieldsFunc(entry, func(r rune) bool { return r == '\n' || r == '\r' || r == '\ufeff' }) {
		for line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "#"); {
			key, rest, err := cutKey(line)
			if err != nil {
				return nil, errors.New(`is not an OpenSSH public key: give the text of a .pub file, such as "ssh-ed25519 AAAA... name", with each key on one line`)
			}
			keys, line = append(keys, key), rest
		}
	}
	return keys, nil
}

// cutKey takes the first key off a line on which more may follow.
func cutKey(line string) (key, rest string, err error) {
	public, comment, options, _, err := ssh.ParseAuthorizedKey([]byte(strings.ReplaceAll(line, "\u00a0", " ")))
	if err != nil {
		return "", "", err
	}
	comment = strings.Join(strings.Fields(comment), " ")
	if at := followingKey.FindStringSubmatchIndex(comment); at != nil {
		comment, rest = comment[:at[0]], comment[at[2]:]
	}
	body := strings.TrimSpace(string(ssh.MarshalAuthorizedKey(public)))
	return strings.TrimSpace(strings.Join(options, ",") + " " + body + " " + comment), rest, nil
}
