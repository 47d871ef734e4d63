package history

import (
	"fmt"
	"slices"
)

// unborn is the version of a 404 that no write explains. It is below every other.
const unborn = 0

// checkValues requires every answer to be a state that the product had by then.
// For the checks that follow, it gives each 404 the newest version that can explain it.
func (j *judge) checkValues(p *product) {
	tally := j.coverage.of(GenuineValues)
	written := func(answer *Op) bool {
		return slices.ContainsFunc(p.writes, func(w *Op) bool { return w.Version == answer.Version && w.Row == answer.Row && w.Start <= answer.End })
	}
	for _, read := range p.reads {
		tally.Covered[string(read.Kind)]++
		if read.Version == Absent {
			read.Version = p.newestMissing(read)
		} else if !written(read) {
			j.violate(GenuineValues, p.id, fmt.Sprintf("nobody had written %s at price %d", state(read.Version), read.Price), read)
		}
	}
	for _, refusal := range p.refusals {
		if refusal.Row = (Row{ID: p.id, Version: Absent}); !written(refusal) {
			j.violate(GenuineValues, p.id, "a write was answered 404, and nobody had deleted the product", refusal)
		}
	}
}

func (p *product) newestMissing(read *Op) (version int64) {
	for _, write := range slices.Backward(p.writes) {
		if write.Start <= read.End && (write.Version == Absent || read.View != nil && !read.View.Holds(write.Row)) {
			return write.Version
		}
	}
	return unborn
}
