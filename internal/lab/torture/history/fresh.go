package history

import "fmt"

const (
	rolledBack   = "Redis rolled back"
	beforeCreate = "create not yet acknowledged"
)

// nothing stands for no write. It leaves a product unborn.
var nothing = &Op{}

// checkReadAfterWrite holds every read to the newest write that had been acknowledged when it began.
//
// An excuse covers one write, never the read, which must still be as new as all the others.
func (j *judge) checkReadAfterWrite(p *product) {
	for _, read := range p.reads {
		owed, newest := j.debts(p, read)
		if read.Version < owed.Version {
			j.violate(ReadAfterWrite, p.id, fmt.Sprintf("a read %s, though it began %s ms after the answer to the %s (%s)",
				read.gave(), ms(read.Start-owed.End), owed.Kind, state(owed.Version)), owed, read)
		}
		switch {
		case newest == nothing && read.View != nil: // The product had yet to come into the view.
		case newest == nothing:
			j.countFresh(read, beforeCreate)
		case newest.Version > owed.Version:
			j.countFresh(read, j.excuse(newest, read))
			if read.Version < newest.Version {
				j.coverage.of(ReadAfterWrite).Stale++
			}
		default:
			j.countFresh(read, "")
		}
	}
}

// debts returns the newest write that was answered before the read began, and the newest such that has no excuse.
//
// A refusal counts: it tells of the delete. Who is in a cached view is owed only to the writes that
// bring a product in or take it out, since the others, such as a sale, leave that list alone.
func (j *judge) debts(p *product, read *Op) (owed, newest *Op) {
	owed, newest = nothing, nothing
	consider := func(write *Op) {
		if write.End >= read.Start {
			return
		}
		if write.Version > newest.Version {
			newest = write
		}
		if write.Version > owed.Version && j.excuse(write, read) == "" {
			owed = write
		}
	}
	if read.View != nil && read.Kind != List {
		held := false
		for _, write := range p.writes {
			if read.View.Holds(write.Row) != held {
				held = !held
				consider(write)
			}
		}
		return owed, newest
	}
	for _, write := range p.writes {
		consider(write)
	}
	for _, refusal := range p.refusals {
		consider(refusal)
	}
	return owed, newest
}

// excuse says why a read may miss a write that ended before it began, or "" if it may not.
func (j *judge) excuse(write, read *Op) string {
	switch {
	case write.Outcome == Unanswered:
		return string(Unanswered)
	case read.Kind == List: // The other excuses are the cache's, and lists do not use it.
		return ""
	case write.Outcome != Acknowledged:
		return string(write.Outcome)
	case j.afterRollback(read) && write.End >= j.Rollback.Saved && write.Start <= j.Rollback.Killed:
		return rolledBack
	default:
		return ""
	}
}

func (j *judge) afterRollback(read *Op) bool {
	return j.Rollback != nil && read.End >= j.Rollback.Killed
}

func (j *judge) countFresh(read *Op, excuse string) {
	switch tally := j.coverage.of(ReadAfterWrite); {
	case excuse != "":
		tally.Excused[excuse]++
	case read.hit():
		tally.Covered[read.Kind.Hits()]++
	default:
		tally.Covered[string(read.Kind)]++
	}
}

func (o *Op) gave() string {
	if o.View != nil {
		return "left it out"
	}
	return "returned " + state(o.Version)
}
