package product

import (
	"cmp"
	"fmt"
)

// The size of a page.
const (
	DefaultLimit = 20
	MaxLimit     = 100
)

// Query selects a page of products. Its zero value is the first page of all of them, by id.
type Query struct {
	SKU      *string
	Category *string
	Active   *bool
	InStock  *bool // whether one unit can be bought
	MinPrice *int64
	MaxPrice *int64
	Search   string // words, each a substring of the name or the SKU, in any case

	Sort   string // id, name, price or updated_at; a leading - reverses
	Cursor string // the NextCursor of the page before
	Limit  *int64
}

// Page is one page of products.
type Page struct {
	Items      []string // the JSON of each
	NextCursor string   // empty on the last page
}

// Faults returns the rules that the query breaks, under the names of its HTTP parameters.
func (q Query) Faults() FieldErrors {
	var faults FieldErrors
	if q.SKU != nil {
		faults.checkText("sku", *q.SKU, MaxSKU)
	}
	if q.Category != nil {
		faults.checkText("category", *q.Category, MaxCategory)
	}
	if q.MinPrice != nil {
		faults.checkRange("min_price", *q.MinPrice, 0, MaxInteger)
	}
	if q.MaxPrice != nil {
		faults.checkRange("max_price", *q.MaxPrice, 0, MaxInteger)
	}
	if q.MinPrice != nil && q.MaxPrice != nil && *q.MinPrice > *q.MaxPrice {
		faults.Add("min_price", "is above max_price")
	}
	faults.checkText("q", q.Search, MaxName)
	if q.Limit != nil {
		faults.checkRange("limit", *q.Limit, 1, MaxLimit)
	}
	if order, ok := ParseOrder(q.Sort); !ok {
		faults.Add("sort", fmt.Sprintf("must be id, name, price or updated_at, with - in front to reverse, not %q", Excerpt(q.Sort)))
	} else if _, err := order.ParseCursor(q.Cursor); err != nil {
		faults.Add("cursor", err.Error())
	}
	return faults
}

// Size is the most products that the page may have.
func (q Query) Size() int { return int(*cmp.Or(q.Limit, new(int64(DefaultLimit)))) }
