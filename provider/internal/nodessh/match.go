package nodessh

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
)

// block says whether the lines under a Host or Match line count.
type block struct {
	applies bool
	// negated is true if it is a negation that keeps them from applying.
	negated bool
	// unknownCriterion, if set, may yet keep them from applying.
	unknownCriterion string
}

func (c *hostConfig) matchHost(patterns []string) block {
	if c.finalPass {
		return matchPatterns(patterns, c.host())
	}
	return matchPatterns(patterns, c.name)
}

// match evaluates a Match line. As in ssh, no command is run once a criterion has failed.
func (c *hostConfig) match(ctx context.Context, d directive) (block, error) {
	result := block{applies: true}
	for words := splitWords(d.value); len(words) > 0; {
		criterion, argument, hasArgument := strings.Cut(words[0], "=")
		criterion, negated := strings.CutPrefix(strings.ToLower(criterion), "!")
		words = words[1:]
		if !hasArgument && criterion != "all" && criterion != "final" && criterion != "canonical" {
			if len(words) == 0 {
				return block{}, fmt.Errorf("the ssh config has Match %s without an argument (%s)", criterion, d.at)
			}
			argument, words = words[0], words[1:]
		}
		c.wantsFinalPass = c.wantsFinalPass || criterion == "final"
		if !result.applies {
			continue
		}
		met, err := c.meets(ctx, directive{keyword: criterion, value: argument, at: d.at})
		switch {
		case err != nil:
			return block{}, err
		case met.unknownCriterion != "":
			result.unknownCriterion = met.unknownCriterion
		case met.applies == negated:
			result = block{negated: negated || met.negated}
		}
	}
	return result, nil
}

func (c *hostConfig) meets(ctx context.Context, criterion directive) (block, error) {
	sofar, err := newTarget(c.destination, c, localUser())
	if err != nil {
		return block{}, err
	}
	users, hosts := strings.Split(criterion.value, ","), strings.Split(strings.ToLower(criterion.value), ",")
	switch criterion.keyword {
	case "all":
		return block{applies: true}, nil
	case "final", "canonical":
		return block{applies: c.finalPass}, nil
	case "host":
		return matchPatterns(hosts, strings.ToLower(sofar.host)), nil
	case "originalhost":
		return matchPatterns(hosts, strings.ToLower(c.name)), nil
	case "localuser":
		return matchPatterns(users, localUser()), nil
	case "user":
		c.dependsOnUser = true
		return matchPatterns(users, sofar.user), nil
	case "exec":
		c.dependsOnUser = c.dependsOnUser || strings.Contains(criterion.value, "%r")
		return sofar.succeeds(ctx, criterion)
	}
	return block{unknownCriterion: criterion.keyword}, nil
}

func (t *target) succeeds(ctx context.Context, command directive) (block, error) {
	if err := t.checkTokens(command); err != nil {
		return block{}, err
	}
	err := shellCommand(ctx, t.expandTokens(command.value)).Run()
	if exit, ran := errors.AsType[*exec.ExitError](err); err == nil || ran && exit.Exited() {
		return block{applies: err == nil}, nil
	}
	return block{}, fmt.Errorf("the command of Match exec in the ssh config (%s) did not finish: %w", command.at, err)
}

var wildcards = strings.NewReplacer(`\*`, ".*", `\?`, ".")

func matchPatterns(patterns []string, name string) (result block) {
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if matched, _ := regexp.MatchString("^"+wildcards.Replace(regexp.QuoteMeta(pattern))+"$", name); !matched {
			continue
		}
		if negated {
			return block{negated: true}
		}
		result.applies = true
	}
	return result
}
