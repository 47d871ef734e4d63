package history

import (
	"fmt"
	"slices"
)

// A Filter picks products: the one with a SKU, or else the active ones of a category.
type Filter struct {
	SKU, Category string
	// After and Through are the keys between which a page lies. Zero is no bound.
	After, Through int64
	ByPrice        bool
}

// Key returns what orders a product on a page.
func (f *Filter) Key(row Row) int64 {
	if f.ByPrice {
		return row.Price
	}
	return row.ID
}

// Holds reports whether a product in this state belongs in the answer.
func (f *Filter) Holds(row Row) bool {
	if f.SKU != "" {
		return row.SKU == f.SKU
	}
	return row.Active && row.Category == f.Category && (f.After == 0 || f.Key(row) > f.After) && (f.Through == 0 || f.Key(row) <= f.Through)
}

// A View is an answer to a Filter.
type View struct {
	Filter
	Size int
	// Shown is the ids in the answer. A count has none.
	Shown []int64
}

func (v *View) String() string {
	if v.SKU != "" {
		return fmt.Sprintf("SKU %s has %v", v.SKU, v.Shown)
	}
	if len(v.Shown) < v.Size {
		return fmt.Sprintf("%s has %d products", v.Category, v.Size)
	}
	return fmt.Sprintf("%s has %v", v.Category, v.Shown)
}

// noteOmissions makes the view a read of each product that it leaves out, and that ever belonged in it.
// That is a 404 which more states than a delete can explain, and the checks of one product judge it.
func noteOmissions(read *Op, products []*product) {
	for _, p := range products {
		if !slices.Contains(read.View.Shown, p.id) && slices.ContainsFunc(p.writes, func(w *Op) bool { return read.View.Holds(w.Row) }) {
			omission := *read
			omission.Row = Row{ID: p.id, Version: Absent}
			p.reads = append(p.reads, &omission)
		}
	}
}

// checkCount holds a count between the products that it must include, and those that it may.
func (j *judge) checkCount(read *Op, products []*product) {
	must, may := 0, 0
	latest := nothing // of the writes that bind it
	for _, p := range products {
		owed := j.owed(p, read)
		if owed != nothing && (latest == nothing || j.due(owed) > j.due(latest)) {
			latest = owed
		}
		always, ever := read.View.Holds(owed.Row), read.View.Holds(owed.Row)
		for _, write := range p.writes {
			if write.Version > owed.Version && j.mayShow(read, write) {
				holds := read.View.Holds(write.Row)
				always, ever = always && holds, ever || holds
			}
		}
		if always {
			must++
		}
		if ever {
			may++
		}
	}

	check, witness := promise(read, latest), []*Op{latest, read}
	j.coverage.of(check)[read.sort()]++
	if size := read.View.Size; size < must || size > may {
		j.violate(check, 0, fmt.Sprintf("a count was %d, and the writes allow %d to %d", size, must, may),
			slices.DeleteFunc(witness, func(op *Op) bool { return op == nothing })...)
	}
}
