package history

import (
	"fmt"
	"slices"
)

// committed pairs the requests with Postgres's commits. It returns the writes that
// took effect, each with the state that it left, whether or not its client learned that.
func (j *judge) committed(requests []*Op) (writes []*Op) {
	covered := j.coverage.of(NoLostWrite)
	unclaimed := slices.Clone(j.Commits)
	baskets := map[int64]bool{} // whether each committed, by mark
	for _, write := range requests {
		i := slices.IndexFunc(unclaimed, write.made)
		if write.Outcome != Unanswered {
			covered[string(write.Kind)]++
			if i < 0 || write.Version != 0 && unclaimed[i].Row != write.Row {
				j.violate(NoLostWrite, write.ID, "Postgres has no commit that matches this answer", write)
			}
		}
		if write.Kind == Basket {
			if others, seen := baskets[write.Mark]; seen && others != (i >= 0) {
				j.violate(NoLostWrite, write.ID, "only a part of a basket was committed", write)
			}
			baskets[write.Mark] = i >= 0
		}
		if i >= 0 {
			write.Row, write.seen, write.lost = unclaimed[i].Row, unclaimed[i].Seen, unclaimed[i].Lost
			if write.lost && j.Failover == nil {
				write.lost = false
				j.violate(NoLostWrite, write.ID, "a commit vanished without a failover", write)
			}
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
func (o *Op) made(commit Commit) bool {
	if o.Kind == Delete {
		return commit.ID == o.ID && commit.Version == Absent
	}
	return commit.Mark == o.Mark && (o.ID == 0 || commit.ID == o.ID)
}
