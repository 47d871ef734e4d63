package history

import (
	"fmt"
	"slices"
)

// committed pairs the requests with Postgres's commits. It returns the writes that
// took effect, each with its id and version, whether or not its client learned them.
func (j *judge) committed(requests []Op) []Op {
	tally := j.coverage.of(NoLostWrite)
	unclaimed := slices.Clone(j.Commits)
	var writes []Op
	for _, write := range requests {
		i := slices.IndexFunc(unclaimed, write.made)
		if write.Outcome != Unanswered {
			tally.Covered[string(write.Kind)]++
			if i < 0 || unclaimed[i] != write.Row {
				j.violate(NoLostWrite, write.ID, "Postgres has no commit that matches this answer", write)
			}
		}
		if i >= 0 {
			write.Row = unclaimed[i]
			writes = append(writes, write)
			unclaimed = slices.Delete(unclaimed, i, i+1)
		}
	}
	for _, commit := range unclaimed {
		j.violate(NoLostWrite, commit.ID, fmt.Sprintf(
			"Postgres committed %s at price %d for a request that was refused, already applied or never sent", state(commit.Version), commit.Price))
	}
	return writes
}

// made relies on the load sending one delete at most for each product.
func (o Op) made(commit Row) bool {
	if o.Kind == Delete {
		return commit.ID == o.ID && commit.Version == Absent
	}
	return commit.Price == o.Price && (o.ID == 0 || commit.ID == o.ID)
}

// checkTable requires the table to end with the product's last commit.
func (j *judge) checkTable(p *product) {
	if len(p.writes) == 0 {
		return
	}
	row := Row{ID: p.id, Version: Absent}
	if i := slices.IndexFunc(j.Rows, func(r Row) bool { return r.ID == p.id }); i >= 0 {
		row = j.Rows[i]
	}
	if last := p.writes[len(p.writes)-1]; row != last.Row {
		j.violate(NoLostWrite, p.id, fmt.Sprintf("the table ends with %s at price %d, not with the last write", state(row.Version), row.Price), last)
	}
}
