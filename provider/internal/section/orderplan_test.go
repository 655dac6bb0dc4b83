package section

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func applyStep(list, want []string, step listStep) []string {
	list = slices.Clone(list)
	switch {
	case step.from == nowhere:
		return slices.Insert(list, step.to, want[step.wanted])
	case step.to == nowhere:
		return slices.Delete(list, step.from, step.from+1)
	}
	item := list[step.from]
	list[step.from] = ""
	return slices.DeleteFunc(slices.Insert(list, step.to, item), func(key string) bool { return key == "" })
}

// A rule is a letter, and a packet is any set of the rules that match it, so the test holds for whatever rules can say.
func TestEveryPacketMeetsItsOldOrItsNewRuleAtEveryStep(t *testing.T) {
	t.Parallel()
	const letters = "abcdef"
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // seeded on purpose
	someList := func() (list []string) {
		for range random.IntN(8) {
			list = append(list, string(letters[random.IntN(len(letters))]))
		}
		return list
	}
	firstMatch := func(list []string, packet int) string {
		if i := slices.IndexFunc(list, func(rule string) bool { return packet>>(rule[0]-'a')&1 == 1 }); i >= 0 {
			return list[i]
		}
		return "policy"
	}
	for range 3000 {
		old, want := someList(), someList()
		list := old
		// Each round but the last is interrupted, and the next is planned from what it left.
		for round := 2; round >= 0; round-- {
			steps := slices.Concat(planOrder(list, want))
			if round > 0 {
				steps = steps[:random.IntN(len(steps)+1)]
			}
			for _, step := range steps {
				list = applyStep(list, want, step)
				for packet := range 1 << len(letters) {
					if got := firstMatch(list, packet); got != firstMatch(old, packet) && got != firstMatch(want, packet) {
						t.Fatalf("from %v to %v: in %v, packet %06b meets %s", old, want, list, packet, got)
					}
				}
			}
		}
		require.Equal(t, strings.Join(want, ""), strings.Join(list, ""), "from %v", old)
	}
}

func TestRuleThatStaysIsAtMostMoved(t *testing.T) {
	t.Parallel()
	for want, steps := range map[string][]listStep{
		"abcd":  nil,
		"abxcd": {{from: nowhere, to: 2, wanted: 2}},
		"acd":   {{from: 1, to: nowhere}},
		"dabc":  {{from: 3, to: 0}},
		"bcda":  {{from: 0, to: 4}},
	} {
		assert.Equal(t, steps, slices.Concat(planOrder(strings.Split("abcd", ""), strings.Split(want, ""))), want)
	}
}
