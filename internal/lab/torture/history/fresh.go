package history

import (
	"fmt"
	"slices"
)

const (
	rolledBack   = "Redis rolled back"
	beforeCreate = "create not yet acknowledged"
)

// checkReadAfterWrite holds every read to the newest write that had been
// acknowledged when it began. A refusal counts: it tells of the delete.
//
// An excuse covers one write, never the read, which must still be as new as all the others.
func (j *judge) checkReadAfterWrite(p *product) {
	tally := j.coverage.of(ReadAfterWrite)
	writes := slices.Concat(p.writes, p.refusals)
	for _, read := range p.reads {
		var owed, newest Op
		for _, write := range writes {
			if write.End >= read.Start {
				continue
			}
			if write.Version > newest.Version {
				newest = write
			}
			if write.Version > owed.Version && j.excuse(write, read) == "" {
				owed = write
			}
		}

		if read.Version < owed.Version {
			j.violate(ReadAfterWrite, p.id, fmt.Sprintf("a read returned %s, though it began %s ms after the answer to the %s (%s)",
				state(read.Version), ms(read.Start-owed.End), owed.Kind, state(owed.Version)), owed, read)
		}
		switch {
		case newest.Version == unborn:
			tally.Excused[beforeCreate]++
		case newest.Version > owed.Version:
			tally.Excused[j.excuse(newest, read)]++
			if read.Version < newest.Version {
				tally.Stale++
			}
		case read.Kind == Get && read.hit():
			tally.Covered[cacheHit]++
		default:
			tally.Covered[string(read.Kind)]++
		}
	}
}

// excuse says why a read may miss a write that ended before it began, or "" if it may not.
func (j *judge) excuse(write, read Op) string {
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

func (j *judge) afterRollback(read Op) bool {
	return j.Rollback != nil && read.End >= j.Rollback.Killed
}
