package torture

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"

	"example.com/shelflife/internal/lab/torture/history"
	"example.com/shelflife/internal/testkit/rig"
)

// An item is as much of a product as the checks need.
type item struct {
	ID       int64  `json:"id"`
	Version  int64  `json:"version"`
	Price    int64  `json:"price_minor"`
	Stock    int64  `json:"stock"`
	Name     string `json:"name"`
	SKU      string `json:"sku"`
	Category string `json:"category"`
	Active   bool   `json:"active"`
	// Products is the count, where the item is a category.
	Products int `json:"products"`
}

// nameAt ties a product's name to its price, so that a body made of two writes shows.
func nameAt(price int64) string { return fmt.Sprintf("Priced at %06d", price) }

func (it *item) row() history.Row {
	return history.Row{ID: it.ID, Version: it.Version, Price: it.Price, Stock: it.Stock, SKU: it.SKU, Category: it.Category, Active: it.Active}
}

// A body is any that the routes give: one item, or several.
type body struct {
	item
	Items      []item  `json:"items"`
	Missing    []int64 `json:"missing"`
	NextCursor string  `json:"next_cursor"`

	sound bool
}

// A reader parses each distinct body once. Most answers repeat an earlier one, and parsing would cost more than serving.
type reader struct {
	bodies map[string]*body
	// byETag is the body that each path and ETag stood for.
	byETag map[[2]string]*body
}

func newReader() reader { return reader{map[string]*body{}, map[[2]string]*body{}} }

// An answer is a response, to be turned into the operations that it shows.
type answer struct {
	rig.Response
	*body
	reader
}

func (r reader) parse(got rig.Response) answer {
	if got.Status >= http.StatusMultipleChoices { // A problem has the request's id, so it never repeats.
		return answer{got, &body{}, r}
	}
	b := r.bodies[got.Body]
	if b == nil {
		b = &body{}
		b.sound = json.Unmarshal([]byte(got.Body), b) == nil && !slices.ContainsFunc(append(b.Items, b.item), func(it item) bool {
			return it.ID != 0 && it.Name != nameAt(it.Price)
		})
		r.bodies[got.Body] = b
	}
	return answer{got, b, r}
}

func (a answer) flawed(op history.Op, path string) history.Op {
	op.Flaw = fmt.Sprintf("the answer does not fit %s: status %d, ETag %s, %.2000s", path, a.Status, a.Header.Get("Etag"), a.Body)
	return op
}

// shows appends what the answer to q says of each product. op has the request's kind and times.
func (a answer) shows(ops []history.Op, op history.Op, q question, categories []string) []history.Op {
	if !a.fits(q) {
		return append(ops, a.flawed(op, q.path))
	}
	note := func(row history.Row, view *history.View) {
		op.Row, op.View = row, view
		ops = append(ops, op)
	}
	if q.kind == history.Count {
		for _, category := range categories {
			view := &history.View{Filter: history.Filter{Category: category}}
			if i := slices.IndexFunc(a.Items, func(it item) bool { return it.Name == category }); i >= 0 {
				view.Size = a.Items[i].Products
			}
			note(history.Row{}, view)
		}
		return ops
	}

	items, missing := a.Items, a.Missing
	if a.ID != 0 {
		items = []item{a.item}
	} else if a.Status == http.StatusNotFound {
		missing = q.ids
	}
	for _, id := range missing {
		note(history.Row{ID: id, Version: history.Absent}, nil)
	}
	for i := range items {
		note(items[i].row(), nil)
	}
	if q.ids == nil {
		view := &history.View{Filter: q.filter, Size: len(items), Shown: idsOf(items)}
		if a.NextCursor != "" {
			view.Through = view.Key(items[len(items)-1].row())
		}
		note(history.Row{}, view)
	}
	return ops
}

// fits reports whether the answer agrees with itself and with the question, whatever has been written.
func (a answer) fits(q question) bool {
	if a.Status == http.StatusNotFound {
		return q.kind == history.Get || q.kind == history.Profile || q.kind == history.BySKU
	}
	if !a.sound {
		return false
	}
	switch q.kind {
	case history.Get:
		return a.ID == q.ids[0] && a.Version() == a.item.Version
	case history.Profile:
		return a.ID == q.ids[0]
	case history.Batch:
		return slices.Equal(slices.Sorted(slices.Values(append(idsOf(a.Items), a.Missing...))), q.ids)
	case history.BySKU:
		return q.filter.Holds(a.row()) && a.keepsETag(q.path)
	case history.Page:
		return a.inOrder(q.filter) && a.keepsETag(q.path)
	case history.List, history.Club:
		return a.inOrder(q.filter)
	default:
		return a.keepsETag(q.path)
	}
}

func (a answer) inOrder(filter history.Filter) bool {
	for i := range a.Items {
		row := a.Items[i].row()
		if !filter.Holds(row) {
			return false
		}
		filter.After = filter.Key(row)
	}
	return a.NextCursor == "" || len(a.Items) > 0
}

// keepsETag reports false if there is no ETag, or it has stood for another body.
func (a answer) keepsETag(path string) bool {
	key := [2]string{path, a.Header.Get("Etag")}
	if a.byETag[key] == nil {
		a.byETag[key] = a.body
	}
	return key[1] != "" && a.byETag[key] == a.body
}

func idsOf(items []item) []int64 {
	ids := make([]int64, len(items))
	for i := range items {
		ids[i] = items[i].ID
	}
	return ids
}
