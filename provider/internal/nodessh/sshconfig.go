package nodessh

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const (
	systemConfigFile = "/etc/ssh/ssh_config"
	maxIncludeDepth  = 16
)

// hostConfig is what ssh_config(5) files say about one host: by lower-case keyword, each value in the order found.
//
// The files are read here because a node goes by two names (its own and its address), and because the Go libraries
// reject a whole file over one Match line that they do not know.
type hostConfig struct {
	names  []string
	values map[string][]string
}

func readHostConfig(file string, names ...string) (*hostConfig, error) {
	c := &hostConfig{names: names, values: map[string][]string{}}
	switch file {
	case "none":
		return c, nil
	case "":
		if err := c.read(expandHome("~/.ssh/config"), expandHome("~/.ssh"), 0); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if err := c.read(systemConfigFile, filepath.Dir(systemConfigFile), 0); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		return c, nil
	}
	return c, c.read(expandHome(file), expandHome("~/.ssh"), 0)
}

var configLine = regexp.MustCompile(`^([A-Za-z0-9]+)(?:\s*=\s*|\s+)(.*)$`)

func (c *hostConfig) read(file, includeDir string, depth int) error {
	if depth > maxIncludeDepth {
		return fmt.Errorf("the ssh config %s includes itself", file)
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return fmt.Errorf("cannot read the ssh config (set ssh.configFile to another file, or to \"none\"): %w", err)
	}
	applies := true
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\ufeff")) {
		parts := configLine.FindStringSubmatch(strings.TrimSpace(line))
		if parts == nil {
			continue
		}
		keyword, value := strings.ToLower(parts[1]), parts[2]
		switch {
		case keyword == "host":
			applies = matchesPatterns(splitWords(value), c.names)
		case keyword == "match":
			applies = c.matches(splitWords(value))
		case !applies:
		case keyword == "include":
			if err := c.include(splitWords(value), includeDir, depth); err != nil {
				return err
			}
		case (keyword == "proxyjump" && c.has("proxycommand")) || (keyword == "proxycommand" && c.has("proxyjump")):
			// Whichever of the two comes first wins.
		default:
			c.values[keyword] = append(c.values[keyword], value)
		}
	}
	return nil
}

func (c *hostConfig) include(patterns []string, dir string, depth int) error {
	for _, pattern := range patterns {
		pattern = expandHome(pattern)
		if !filepath.IsAbs(pattern) {
			pattern = filepath.Join(dir, pattern)
		}
		files, _ := filepath.Glob(pattern) // a malformed pattern names no file
		for _, file := range files {
			if info, err := os.Stat(file); err != nil || info.IsDir() {
				continue
			}
			if err := c.read(file, dir, depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}

// matches evaluates a Match line. A block with any criterion but all, final, host and originalhost is skipped.
func (c *hostConfig) matches(words []string) bool {
	for len(words) > 0 {
		criterion, negated := strings.CutPrefix(strings.ToLower(words[0]), "!")
		words = words[1:]
		holds := true
		switch {
		case criterion == "all" || criterion == "final":
		case (criterion == "host" || criterion == "originalhost") && len(words) > 0:
			names := c.names
			if name := c.first("hostname"); name != "" && criterion == "host" {
				names = []string{strings.ReplaceAll(name, "%h", names[0])}
			}
			holds, words = matchesPatterns(strings.Split(words[0], ","), names), words[1:]
		default:
			return false
		}
		if holds == negated {
			return false
		}
	}
	return true
}

func (c *hostConfig) has(keyword string) bool { return len(c.values[keyword]) > 0 }

// words returns the arguments of the keyword's first line, which is the one that counts.
func (c *hostConfig) words(keyword string) []string {
	if !c.has(keyword) {
		return nil
	}
	return splitWords(c.values[keyword][0])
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

var wildcards = strings.NewReplacer(`\*`, ".*", `\?`, ".")

func matchesPatterns(patterns, names []string) bool {
	matched := false
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		expression, err := regexp.Compile("(?i)^" + wildcards.Replace(regexp.QuoteMeta(pattern)) + "$")
		if err != nil || !slices.ContainsFunc(names, expression.MatchString) {
			continue
		}
		if negated {
			return false
		}
		matched = true
	}
	return matched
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
