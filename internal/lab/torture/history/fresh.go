package history

import (
	"fmt"
	"time"
)

// nothing stands for no write. It leaves a product unborn.
var nothing = &Op{}

// due returns the time after which every read that begins must show a write: its acknowledgement,
// or one lease after it was known to have committed, whichever is first.
func (j *judge) due(write *Op) time.Duration {
	switch write.Outcome {
	case Acknowledged:
		return min(write.End, write.seen+j.Lease)
	case RawSQL, Unconfirmed:
		return min(write.End, write.seen) + j.Lease
	default:
		return write.seen + j.Lease
	}
}

// mustShow reports whether a read is owed a write. One that Postgres lost is owed only while Postgres had it.
func (j *judge) mustShow(read, write *Op) bool {
	return j.due(write) < read.Start && (!write.lost || read.End < j.Failover.Began)
}

// mayShow reports whether a read can be explained by a write. The loss of one must show within a lease, like any change.
func (j *judge) mayShow(read, write *Op) bool {
	return write.Start <= read.End && (!write.lost || read.Start <= j.Failover.Killed+j.Lease)
}

// owed returns the newest write that a read must show. A refusal counts, as it tells of the delete.
func (j *judge) owed(p *product, read *Op) *Op {
	owed := nothing
	for _, writes := range [...][]*Op{p.writes, p.refusals} {
		for _, write := range writes {
			if write.Version > owed.Version && j.mustShow(read, write) {
				owed = write
			}
		}
	}
	return owed
}

// promise names the one by which a read is owed a write.
func promise(read, write *Op) Check {
	if write == nothing || write.Outcome == Acknowledged && write.End < read.Start {
		return ReadAfterWrite
	}
	return WithinLease
}

func (j *judge) checkFresh(p *product) {
	for _, read := range p.reads {
		owed := j.owed(p, read)
		if owed == nothing {
			continue // Any genuine answer is right.
		}
		check := promise(read, owed)
		j.coverage.of(check)[read.sort()]++
		if read.Version < owed.Version {
			j.violate(check, p.id, fmt.Sprintf("a read %s, though it began %s ms after the %s (%s) was due",
				read.gave(), ms(read.Start-j.due(owed)), owed.Kind, state(owed.Version)), owed, read)
		}
	}
}

func (o *Op) gave() string {
	if o.View != nil {
		return "left it out"
	}
	return "returned " + state(o.Version)
}
