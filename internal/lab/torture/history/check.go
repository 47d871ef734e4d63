package history

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// Check names a promise.
type Check string

// The checks.
const (
	NoLostWrite    Check = "no lost write"
	GenuineValues  Check = "genuine values"
	ReadAfterWrite Check = "read-after-write"
	Linearizable   Check = "linearizable"
	Convergence    Check = "convergence"
)

// A Violation is a broken promise, and the operations that show it.
type Violation struct {
	Check   Check
	ID      int64
	Summary string
	Witness []Op
}

// A product is one product's share of a round.
type product struct {
	id int64
	// writes are those that committed, in the order of their versions.
	writes   []Op
	refusals []Op
	reads    []Op
}

type judge struct {
	*Round

	coverage   Coverage
	violations []Violation
}

// Judge runs every check that applies to the round, and adds what each saw to
// coverage. It returns the first violation of each check.
func (r *Round) Judge(coverage Coverage) []Violation {
	j := &judge{Round: r, coverage: coverage}
	products := j.byProduct()
	for _, id := range slices.Sorted(maps.Keys(products)) {
		p := products[id]
		j.checkTable(p)
		j.checkValues(p)
		j.checkReadAfterWrite(p)
		if r.Linearizable {
			j.checkLinearizable(p, porcupinePatience)
		}
		j.checkConvergence(p)
	}
	return j.violations
}

func (j *judge) byProduct() map[int64]*product {
	products := map[int64]*product{}
	of := func(id int64) *product {
		if products[id] == nil {
			products[id] = &product{id: id}
		}
		return products[id]
	}
	var writes []Op
	for _, op := range j.Ops {
		if op.Flaw != "" {
			j.violate(GenuineValues, op.ID, op.Flaw, op)
		}
		switch {
		case op.isRead():
			of(op.ID).reads = append(of(op.ID).reads, op)
		case op.Refused:
			of(op.ID).refusals = append(of(op.ID).refusals, op)
		default:
			writes = append(writes, op)
		}
	}
	for _, write := range j.committed(writes) {
		of(write.ID).writes = append(of(write.ID).writes, write)
	}
	for _, p := range products {
		slices.SortFunc(p.writes, func(a, b Op) int { return cmp.Compare(a.Version, b.Version) })
		slices.SortFunc(p.reads, byStart)
	}
	return products
}

func (j *judge) violate(check Check, id int64, summary string, witness ...Op) {
	if !slices.ContainsFunc(j.violations, func(v Violation) bool { return v.Check == check }) {
		j.violations = append(j.violations, Violation{Check: check, ID: id, Summary: summary, Witness: witness})
	}
}

func byStart(a, b Op) int { return cmp.Compare(a.Start, b.Start) }

func state(version int64) string {
	if version == unborn || version == Absent {
		return "not found"
	}
	return fmt.Sprint("v", version)
}
