package section

import "slices"

// listStep is one change of an ordered list. An insertion has no from, and a deletion no to.
type listStep struct {
	from int
	// to is the position of the item that this one goes before, counted before the step.
	to int
	// wanted is an inserted item's position in the wanted list.
	wanted int
}

const nowhere = -1

// slot is a place in a list that holds both the live and the wanted items, each in their own order.
type slot struct {
	key string
	// wanted is nowhere for a place that ends up empty.
	wanted int
	filled bool
}

// planOrder takes a first-match list from live to want, which are given as the items' keys.
//
// Additions go from the top down and then removals from the bottom up. So above any item there is always all that
// precedes it in the old list, or all that precedes it in the new one, and the first match is the old or the new one.
// Moving an item up counts as an addition and moving it down as a removal, since the lower of two copies never matches.
func planOrder(live, want []string) (additions, removals []listStep) {
	slots := merge(live, want)
	position := func(index int) (filled int) {
		for _, s := range slots[:index] {
			if s.filled {
				filled++
			}
		}
		return filled
	}
	move := func(from, to int) listStep {
		step := listStep{from: position(from), to: position(to)}
		slots[from].filled, slots[to].filled = false, true
		return step
	}
	spare := map[string][]int{}
	for i, s := range slots {
		if s.wanted == nowhere {
			spare[s.key] = append(spare[s.key], i)
		}
	}
	movesDown := map[int]int{}
	for i, s := range slots {
		if s.wanted == nowhere || s.filled {
			continue
		}
		if len(spare[s.key]) == 0 {
			additions = append(additions, listStep{from: nowhere, to: position(i), wanted: s.wanted})
			slots[i].filled = true
			continue
		}
		from := spare[s.key][0]
		spare[s.key] = spare[s.key][1:]
		if from > i {
			additions = append(additions, move(from, i))
		} else {
			movesDown[from] = i
		}
	}
	for i, s := range slices.Backward(slots) {
		if to, moves := movesDown[i]; moves {
			removals = append(removals, move(i, to))
		} else if s.wanted == nowhere && s.filled {
			removals = append(removals, listStep{from: position(i), to: nowhere})
			slots[i].filled = false
		}
	}
	return additions, removals
}

// merge lines two lists up along their longest common subsequence.
func merge(live, want []string) []slot {
	common := make([][]int32, len(live)+1)
	common[len(live)] = make([]int32, len(want)+1)
	for i := len(live) - 1; i >= 0; i-- {
		common[i] = make([]int32, len(want)+1)
		for j := len(want) - 1; j >= 0; j-- {
			common[i][j] = max(common[i+1][j], common[i][j+1])
			if live[i] == want[j] {
				common[i][j] = common[i+1][j+1] + 1
			}
		}
	}
	var slots []slot
	for i, j := 0, 0; i < len(live) || j < len(want); {
		switch {
		case i < len(live) && j < len(want) && live[i] == want[j]:
			slots = append(slots, slot{key: want[j], wanted: j, filled: true})
			i, j = i+1, j+1
		case i == len(live) || j < len(want) && common[i][j+1] >= common[i+1][j]:
			slots = append(slots, slot{key: want[j], wanted: j})
			j++
		default:
			slots = append(slots, slot{key: live[i], wanted: nowhere, filled: true})
			i++
		}
	}
	return slots
}
