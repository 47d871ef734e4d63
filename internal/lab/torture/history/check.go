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
	WithinLease    Check = "within the lease"
	Linearizable   Check = "linearizable"
	Recovery       Check = "recovery"
)

// A Violation is a broken promise, and the operations that show it.
type Violation struct {
	Check   Check
	ID      int64
	Summary string
	Witness []*Op
}

// A product is one product's share of a round.
type product struct {
	id int64
	// writes are those that committed, in the order of their versions.
	writes, refusals, reads []*Op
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
	products, views := j.byProduct()
	written := slices.DeleteFunc(slices.Clone(products), func(p *product) bool { return p.writes == nil })
	for _, read := range views {
		if read.Kind == Count {
			j.checkCount(read, written)
		} else {
			noteOmissions(read, written)
		}
	}
	for _, p := range products {
		slices.SortFunc(p.reads, byStart)
		if j.checkValues(p); p.writes == nil {
			continue
		}
		j.checkFresh(p)
		if r.Linearizable {
			j.checkLinearizable(p, porcupinePatience)
		}
	}
	for _, failure := range r.Unrecovered {
		j.violate(Recovery, 0, failure)
	}
	return j.violations
}

// byProduct returns the products in the order of their ids, and the reads that are of no one product.
func (j *judge) byProduct() (_ []*product, views []*Op) {
	products := map[int64]*product{}
	of := func(id int64) *product {
		if products[id] == nil {
			products[id] = &product{id: id}
		}
		return products[id]
	}
	var writes []*Op
	for i := range j.Ops {
		op := &j.Ops[i]
		if op.Flaw != "" {
			j.violate(GenuineValues, op.ID, op.Flaw, op)
		}
		switch {
		case op.View != nil:
			views = append(views, op)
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
		slices.SortFunc(p.writes, func(a, b *Op) int { return cmp.Compare(a.Version, b.Version) })
	}
	return slices.SortedFunc(maps.Values(products), func(a, b *product) int { return cmp.Compare(a.id, b.id) }), views
}

func (j *judge) violate(check Check, id int64, summary string, witness ...*Op) {
	if !slices.ContainsFunc(j.violations, func(v Violation) bool { return v.Check == check }) {
		j.violations = append(j.violations, Violation{Check: check, ID: id, Summary: summary, Witness: witness})
	}
}

func byStart(a, b *Op) int { return cmp.Compare(a.Start, b.Start) }

func state(version int64) string {
	if version == unborn || version == Absent {
		return "not found"
	}
	return fmt.Sprint("v", version)
}
