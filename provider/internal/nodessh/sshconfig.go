package nodessh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/proxmox-native/pulumi-proxmox-native/provider/internal/textfile"
)

const (
	systemConfigFile = "/etc/ssh/ssh_config"
	maxIncludeDepth  = 16
	// proxyKey holds both ProxyJump and ProxyCommand, of which the first wins.
	proxyKey = "proxy"

	otherConfigAdvice = `set ssh.configFile to another file, or to "none"`
)

// keywords are those that decide where a connection goes, whom it trusts and which keys it offers.
var keywords = strings.Fields(`hostname port user proxyjump proxycommand addressfamily
	identityfile certificatefile identitiesonly identityagent
	hostkeyalias stricthostkeychecking userknownhostsfile globalknownhostsfile revokedhostkeys
	canonicalizehostname canonicaldomains knownhostscommand proxyusefdpass bindaddress bindinterface`)

// destination is what would be given to ssh on its command line. Port and user may be left open.
type destination struct {
	name string
	port int
	user string
}

// directive is one line of a config file.
type directive struct {
	keyword, value string
	at             string // file and line
}

// hostConfig is what ssh_config(5) files say about one destination: by lower-case keyword, each line in the order found.
//
// The files are read here because the Go libraries reject a whole file over one Match line that they do not know,
// and because ssh may not be installed.
type hostConfig struct {
	destination
	values map[string][]directive
	// excluded has the lines of blocks that rule the destination out by a negation.
	excluded map[directive]bool

	finalPass, wantsFinalPass, dependsOnUser bool
}

// readHostConfig reads the config as ssh does. If nothing names a user, that is ssh defaultUser@name.
func (o Options) readHostConfig(ctx context.Context, to destination, defaultUser string) (*hostConfig, error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(o.DialTimeout, defaultDialTimeout))
	defer cancel()
	c := &hostConfig{destination: to, values: map[string][]directive{}, excluded: map[directive]bool{}}
	err := c.readFiles(ctx, o.ConfigFile)
	if err == nil && (c.wantsFinalPass || c.canonicalizes()) {
		c.finalPass = true
		err = c.readFiles(ctx, o.ConfigFile)
	}
	if to.user != "" {
		delete(c.values, "user")
	} else if err == nil && c.dependsOnUser && !c.has("user") {
		to.user = defaultUser
		return o.readHostConfig(ctx, to, defaultUser)
	}
	return c, err
}

func (c *hostConfig) readFiles(ctx context.Context, file string) error {
	switch file {
	case "none":
		return nil
	case "":
		for _, file := range []string{expandHome("~/.ssh/config"), systemConfigFile} {
			if err := c.read(ctx, file, filepath.Dir(file), 0); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		return nil
	}
	return c.read(ctx, expandHome(file), expandHome("~/.ssh"), 0)
}

var configLine = regexp.MustCompile(`^([A-Za-z0-9]+)(?:\s*=\s*|\s+)(.*)$`)

func (c *hostConfig) read(ctx context.Context, file, includeDir string, depth int) error {
	if depth > maxIncludeDepth {
		return fmt.Errorf("the ssh config %s includes itself", file)
	}
	text, err := textfile.Read(file)
	if err != nil {
		return fmt.Errorf("cannot read the ssh config (%s): %w", otherConfigAdvice, err)
	}
	current := block{applies: true}
	for i, line := range strings.Split(text, "\n") {
		parts := configLine.FindStringSubmatch(strings.TrimSpace(line))
		if parts == nil {
			continue
		}
		d := directive{keyword: strings.ToLower(parts[1]), value: parts[2], at: fmt.Sprintf("%s line %d", file, i+1)}
		switch {
		case d.keyword == "host":
			current = c.matchHost(splitWords(d.value))
		case d.keyword == "match":
			current, err = c.match(ctx, d)
		case d.keyword != "include" && !slices.Contains(keywords, d.keyword):
		case !current.applies:
			c.excluded[d] = c.excluded[d] || current.negated
		case current.unknownCriterion != "":
			err = d.unsupported("a block under Match " + current.unknownCriterion)
		case d.keyword == "include":
			err = c.include(ctx, d, includeDir, depth)
		case d.keyword == "hostname" && c.finalPass:
			// The first pass has settled it.
		case d.keyword == "proxyjump" || d.keyword == "proxycommand":
			c.values[proxyKey] = append(c.values[proxyKey], d)
		default:
			c.values[d.keyword] = append(c.values[d.keyword], d)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d directive) unsupported(what string) error {
	return fmt.Errorf("the ssh config has %s (%s), which the provider cannot follow as ssh would; keep it from applying to the nodes, or %s",
		what, d.at, otherConfigAdvice)
}

func (c *hostConfig) include(ctx context.Context, d directive, dir string, depth int) error {
	for _, pattern := range splitWords(d.value) {
		// Only newer versions of ssh expand these.
		if strings.Contains(pattern, "%") || variableReference.MatchString(pattern) {
			return d.unsupported("an Include with a token or variable")
		}
		pattern = expandHome(pattern)
		if !filepath.IsAbs(pattern) {
			pattern = filepath.Join(dir, pattern)
		}
		files, _ := filepath.Glob(pattern) // a malformed pattern names no file
		for _, file := range files {
			if info, err := os.Stat(file); err != nil || info.IsDir() {
				continue
			}
			if err := c.read(ctx, file, dir, depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}

// withAddress adds what the config says about the address that a node's name leads to. A block for the address
// counts before one that fits both, such as Host *, but never against one that singles out the name.
func (c *hostConfig) withAddress(address *hostConfig) *hostConfig {
	merged := &hostConfig{destination: address.destination, values: maps.Clone(c.values)}
	for key, lines := range address.values {
		lines = slices.DeleteFunc(slices.Clone(lines), func(d directive) bool { return c.excluded[d] })
		if named := c.values[key]; len(named) > 0 && !slices.Contains(lines, named[0]) {
			merged.values[key] = slices.Concat(named, lines)
		} else {
			merged.values[key] = slices.Concat(lines, named)
		}
	}
	// A HostName under the node's name must not undo an override.
	merged.values["hostname"] = address.values["hostname"]
	return merged
}

// host is the name or address to connect to.
func (c *hostConfig) host() string {
	host := strings.NewReplacer("%%", "%", "%h", c.name).Replace(cmp.Or(c.first("hostname"), "%h"))
	if isAddress(host) {
		return host
	}
	return strings.ToLower(host)
}

func isAddress(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil
}

// proxy returns the value of ProxyJump or ProxyCommand, if that is the one in force.
func (c *hostConfig) proxy(keyword string) string {
	lines := c.values[proxyKey]
	// "ProxyJump none" shuts out later jump hosts only, and "ProxyCommand none" everything.
	if len(lines) > 0 && lines[0].keyword == "proxyjump" && lines[0].isNone() {
		lines = slices.DeleteFunc(slices.Clone(lines), func(d directive) bool { return d.keyword == "proxyjump" })
	}
	if len(lines) == 0 || lines[0].keyword != keyword || lines[0].isNone() {
		return ""
	}
	return lines[0].value
}

func (d directive) isNone() bool {
	return strings.EqualFold(strings.Join(splitWords(d.value), " "), "none")
}

func (c *hostConfig) canonicalizes() bool { return c.isOn("canonicalizehostname") }

// isOn reports whether a keyword is set to anything but off.
func (c *hostConfig) isOn(keyword string) bool {
	return !slices.Contains([]string{"", "no", "false", "none"}, strings.ToLower(c.first(keyword)))
}

// all returns the arguments of all lines of a keyword that adds up.
func (c *hostConfig) all(keyword string) (words []string) {
	for _, d := range c.values[keyword] {
		words = append(words, splitWords(d.value)...)
	}
	return words
}

func (c *hostConfig) has(keyword string) bool { return len(c.values[keyword]) > 0 }

// words returns the arguments of the keyword's first line, which is the one that counts.
func (c *hostConfig) words(keyword string) []string {
	if !c.has(keyword) {
		return nil
	}
	return splitWords(c.values[keyword][0].value)
}

func (c *hostConfig) first(keyword string) string {
	if words := c.words(keyword); len(words) > 0 {
		return words[0]
	}
	return ""
}

func (c *hostConfig) isYes(keyword string) bool {
	return slices.Contains([]string{"yes", "true"}, strings.ToLower(c.first(keyword)))
}

var (
	configWord  = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|\\ |\S)+`)
	configQuote = regexp.MustCompile(`"([^"]*)"|'([^']*)'|\\( )`)
)

func splitWords(value string) []string {
	var words []string
	for _, word := range configWord.FindAllString(value, -1) {
		if strings.HasPrefix(word, "#") {
			break
		}
		words = append(words, configQuote.ReplaceAllString(word, "$1$2$3"))
	}
	return words
}

func expandHome(path string) string {
	if path != "~" && !strings.HasPrefix(path, "~/") && !strings.HasPrefix(path, `~\`) {
		return path
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(home, path[1:])
}
