package torture

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"

	"example.com/shelflife/internal/lab/torture/history"
	"example.com/shelflife/internal/testkit/rig"
)

// An answer is a response, to be turned into the operations that it shows.
type answer struct{ rig.Response }

// An item is as much of a product as the checks need.
type item struct {
	ID      int64  `json:"id"`
	Version int64  `json:"version"`
	Price   int64  `json:"price_minor"`
	Name    string `json:"name"`
}

// nameAt ties a product's name to its price, so that a body made of two writes shows.
func nameAt(price int64) string { return "Priced at " + strconv.FormatInt(price, 10) }

// seenBy returns op as a sighting of the item.
func (it item) seenBy(op history.Op) history.Op {
	op.Row = history.Row{ID: it.ID, Version: it.Version, Price: it.Price}
	if it.Name != nameAt(it.Price) {
		op.Flaw = fmt.Sprintf("the name %q was not written with the price %d", it.Name, it.Price)
	}
	return op
}

func missed(op history.Op, id int64) history.Op {
	op.Row = history.Row{ID: id, Version: history.Absent}
	return op
}

func (a answer) flawed(op history.Op) history.Op {
	op.Flaw = fmt.Sprintf("the answer does not fit the request: status %d, ETag %s, %.300s", a.Status, a.Header.Get("Etag"), a.Body)
	return op
}

// product reads an answer that should be op's product, with its version as the ETag.
func (a answer) product(op history.Op) history.Op {
	var it item
	if a.Status >= http.StatusMultipleChoices || json.Unmarshal([]byte(a.Body), &it) != nil ||
		op.ID != 0 && it.ID != op.ID || a.Version() != it.Version {
		return a.flawed(op)
	}
	return it.seenBy(op)
}

type page struct {
	Items      []item  `json:"items"`
	Missing    []int64 `json:"missing"`
	NextCursor string  `json:"next_cursor"`
}

// batch reads an answer that should account for each of the sorted ids, and no others.
func (a answer) batch(op history.Op, ids []int64) []history.Op {
	var p page
	err := json.Unmarshal([]byte(a.Body), &p)
	var ops []history.Op
	for _, id := range p.Missing {
		ops = append(ops, missed(op, id))
	}
	answered := p.Missing
	for _, it := range p.Items {
		ops, answered = append(ops, it.seenBy(op)), append(answered, it.ID)
	}
	if slices.Sort(answered); err != nil || !slices.Equal(answered, ids) {
		return []history.Op{a.flawed(op)}
	}
	return ops
}

// list reads a page of the newest products. One that is known, and belongs on
// the page but is not there, has been seen as absent.
func (a answer) list(op history.Op, known []int64) []history.Op {
	var p page
	if a.Status != http.StatusOK || json.Unmarshal([]byte(a.Body), &p) != nil {
		return []history.Op{a.flawed(op)}
	}
	var ops []history.Op
	var lowest int64
	for _, it := range p.Items {
		if ops = append(ops, it.seenBy(op)); p.NextCursor != "" {
			lowest = it.ID
		}
	}
	for _, id := range known {
		if id > lowest && !slices.ContainsFunc(p.Items, func(it item) bool { return it.ID == id }) {
			ops = append(ops, missed(op, id))
		}
	}
	return ops
}
