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
	source := func(answer *Op) int {
		return slices.IndexFunc(p.writes, func(w *Op) bool { return w.Version == answer.Version && w.Row == answer.Row && j.mayShow(answer, w) })
	}
	covered := j.coverage.of(GenuineValues)
	for _, read := range p.reads {
		covered[string(read.Kind)]++
		if read.Version == Absent {
			read.Version = j.newestMissing(p, read)
		} else if source(read) < 0 {
			j.violate(GenuineValues, p.id, fmt.Sprintf("Postgres did not have %s at price %d", state(read.Version), read.Price), read)
		}
	}
	for _, refusal := range p.refusals {
		refusal.Row, refusal.seen = Row{ID: p.id, Version: Absent}, refusal.End
		switch i := source(refusal); {
		case i >= 0:
			refusal.lost = p.writes[i].lost
		case len(p.writes) > 0 && p.writes[0].lost && refusal.End > j.Failover.Began: // Postgres has lost the create.
			refusal.Version = unborn
		default:
			j.violate(GenuineValues, p.id, "a write was answered 404, and nobody had deleted the product", refusal)
		}
	}
}

func (j *judge) newestMissing(p *product, read *Op) (version int64) {
	for _, write := range slices.Backward(p.writes) {
		if (write.Version == Absent || read.View != nil && !read.View.Holds(write.Row)) && j.mayShow(read, write) {
			return write.Version
		}
	}
	return unborn
}
