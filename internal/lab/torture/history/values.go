package history

import (
	"fmt"
	"slices"
)

// unborn is the version of a 404 that no delete explains. It is below every other.
const unborn = 0

// checkValues requires every answer to be a state that the product had by
// then. It tells the two kinds of 404 apart, for the checks that follow.
func (j *judge) checkValues(p *product) {
	tally := j.coverage.of(GenuineValues)
	written := func(answer Op) bool {
		return slices.ContainsFunc(p.writes, func(w Op) bool { return w.Row == answer.Row && w.Start <= answer.End })
	}
	for i, read := range p.reads {
		tally.Covered[string(read.Kind)]++
		switch {
		case written(read):
		case read.Version == Absent:
			p.reads[i].Version = unborn
		default:
			j.violate(GenuineValues, p.id, fmt.Sprintf("nobody had written %s at price %d", state(read.Version), read.Price), read)
		}
	}
	for i := range p.refusals {
		p.refusals[i].Row = Row{ID: p.id, Version: Absent}
		if !written(p.refusals[i]) {
			j.violate(GenuineValues, p.id, "a write was answered 404, and nobody had deleted the product", p.refusals[i])
		}
	}
}
