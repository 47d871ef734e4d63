package history

import "fmt"

// A Table is the products that Postgres holds, by id.
type Table map[int64]Row

func (t Table) row(id int64) Row {
	if row, ok := t[id]; ok {
		return row
	}
	return Row{ID: id, Version: Absent}
}

// Agrees reports whether a read gave what the table holds. Of a view it compares only the
// size, as each product in that has an Op of its own.
func (t Table) Agrees(read *Op) bool {
	if read.View == nil {
		return read.Row == t.row(read.ID)
	}
	size := 0
	for _, row := range t {
		if read.View.Holds(row) {
			size++
		}
	}
	return size == read.View.Size
}

// checkConvergence ends all excuses: once the round has settled, every read gives the last commit.
func (j *judge) checkConvergence(p *product) {
	last := p.writes[len(p.writes)-1]
	for _, read := range p.reads {
		if read.Start < j.Settled || read.Kind == List {
			continue
		}
		if read.Version != last.Version {
			j.violate(Convergence, p.id, fmt.Sprintf("a read still %s, %s ms after the last write (%s)",
				read.gave(), ms(read.Start-last.End), state(last.Version)), last, read)
		}
		j.countSettled(read)
	}
}

func (j *judge) countSettled(read *Op) {
	if tally := j.coverage.of(Convergence); read.Bypassed() { // It says nothing of what Redis holds.
		tally.Excused[withoutRedis]++
	} else {
		tally.Covered[string(read.Kind)]++
	}
}
