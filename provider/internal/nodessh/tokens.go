package nodessh

import (
	"cmp"
	"crypto/sha1"
	"fmt"
	"os"
	"os/user"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	tokenReference    = regexp.MustCompile(`%.?`)
	variableReference = regexp.MustCompile(`\$\{(\w+)\}`)
)

// tokens are those of ssh_config(5).
func (t *target) tokens() map[string]string {
	localHost, _ := os.Hostname()
	shortHost, _, _ := strings.Cut(localHost, ".")
	port := strconv.Itoa(t.port)
	tokens := map[string]string{
		"%%": "%", "%h": t.host, "%n": t.alias, "%k": cmp.Or(t.keyAlias(), t.alias), "%p": port, "%r": t.user,
		"%d": expandHome("~"), "%u": localUser(), "%i": strconv.Itoa(os.Getuid()), "%l": localHost, "%L": shortHost,
	}
	// With a jump host, the hash depends on the version of ssh.
	if t.config.proxy("proxyjump") == "" {
		tokens["%C"] = fmt.Sprintf("%x", sha1.Sum([]byte(localHost+t.host+port+t.user)))
	}
	return tokens
}

func (t *target) keyAlias() string { return strings.ToLower(t.config.first("hostkeyalias")) }

// checkTokens refuses what cannot be expanded: a file by the wrong name would hold no key, and so let any in.
func (t *target) checkTokens(d directive) error {
	text, isCommand := d.value, d.keyword == "exec" || d.keyword == "proxycommand"
	if !isCommand {
		text = strings.Join(splitWords(d.value), " ")
	}
	tokens := t.tokens()
	for _, token := range tokenReference.FindAllString(text, -1) {
		if _, known := tokens[token]; !known {
			return d.unsupported("the token " + token)
		}
	}
	for _, variable := range variableReference.FindAllStringSubmatch(text, -1) {
		if _, set := os.LookupEnv(variable[1]); !set && !isCommand {
			return fmt.Errorf("the ssh config uses the variable %s (%s), which is not set", variable[1], d.at)
		}
	}
	return nil
}

func (t *target) expandTokens(text string) string {
	tokens := t.tokens()
	return tokenReference.ReplaceAllStringFunc(text, func(token string) string { return cmp.Or(tokens[token], token) })
}

func (t *target) expandPath(path string) string {
	return variableReference.ReplaceAllStringFunc(t.expandTokens(expandHome(path)), os.ExpandEnv)
}

// paths expands every file that a keyword names, as ssh would for the target's address and for its alias.
func (t *target) paths(names []string) []string {
	named := *t
	named.host = t.namedHost
	var paths []string
	for _, name := range names {
		for _, path := range []string{t.expandPath(name), named.expandPath(name)} {
			if path != "" && name != "none" && !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

func localUser() string {
	account, err := user.Current()
	if err != nil {
		return "root"
	}
	// Windows puts the domain first.
	return account.Username[strings.LastIndex(account.Username, `\`)+1:]
}
