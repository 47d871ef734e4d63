package product

import (
	"context"
	"fmt"
	"strings"

	"example.com/shelflife"
)

// Categories returns the menu as JSON: each category that has active products, with their number.
func (s *Service) Categories(ctx context.Context) (shelflife.Item[string], error) {
	if s.caches == nil {
		return s.store.Fresh().Categories(ctx)
	}
	menu, err := s.caches.Menu.Read(ctx, struct{}{})
	return menu, Explain(err)
}

// CategoryQuery selects a page of one category's active products. Its fields are those of Query.
type CategoryQuery struct {
	Category     string
	Sort, Cursor string
	Limit        *int64
	InStock      *bool // is left to the database, since a sale would outdate a listing that knew of it
}

// Query is the list that gives the same page.
func (q CategoryQuery) Query() Query {
	return Query{Category: &q.Category, Active: new(true), InStock: q.InStock, Sort: q.Sort, Cursor: q.Cursor, Limit: q.Limit}
}

// Faults returns the rules that the query breaks, under the names of its HTTP parameters.
func (q CategoryQuery) Faults() FieldErrors {
	var faults FieldErrors
	if q.key() == "" {
		faults.Add("category", "must not be empty; /products?category= lists the products that have none")
	}
	if o, ok := ParseOrder(q.Sort); !ok || o.Field == ByUpdatedAt { // Each sale would reorder that.
		faults.Add("sort", fmt.Sprintf("must be id, name or price, with - in front to reverse, not %q", Excerpt(q.Sort)))
	}
	for _, fault := range q.Query().Faults() {
		faults.Add(fault.Field, fault.Message)
	}
	return faults
}

func (q CategoryQuery) key() string { return TextKey(strings.TrimSpace(q.Category)) }

// CategoryPage returns what List would. It takes the ids from a listing, and the products from their own entries.
func (s *Service) CategoryPage(ctx context.Context, q CategoryQuery) (shelflife.Item[Page], error) {
	if faults := q.Faults(); faults != nil {
		return shelflife.Item[Page]{}, faults.Err(Malformed)
	}
	if s.caches != nil && q.InStock == nil {
		if page, err := s.cachedPage(ctx, q); err != nil || page.Found {
			return page, err
		}
	}
	return s.List(ctx, q.Query())
}

// cachedPage finds nothing if no listing has the page, or the products are not as the listing says.
func (s *Service) cachedPage(ctx context.Context, q CategoryQuery) (none shelflife.Item[Page], err error) {
	o, _ := ParseOrder(q.Sort)
	after, _ := o.ParseCursor(q.Cursor)
	category := q.key()
	for _, depth := range [...]int{shallowListing, deepListing} {
		whole, err := s.caches.Listings.Read(ctx, ListingKey{category, o.Sort, depth})
		if err != nil {
			return none, Explain(err)
		}
		complete := whole.Value.len() < depth
		rest, placed := whole.Value.after(o, after)
		if limit := q.Query().Size(); placed && (complete || rest.len() > limit) {
			return s.fill(ctx, category, o, answer(rest, whole), limit)
		}
		if complete {
			break
		}
	}
	return none, nil
}

// fill makes a page of the first products of a listing.
func (s *Service) fill(ctx context.Context, category string, o Order, from shelflife.Item[Listing], limit int) (none shelflife.Item[Page], err error) {
	ids := make([]int64, min(limit, from.Value.len()))
	for i := range ids {
		ids[i] = from.Value.id(i)
	}
	items, err := s.GetMany(ctx, ids)
	if err != nil {
		return none, err
	}

	page := Page{Items: make([]string, len(items))}
	var p State
	for i, item := range items {
		// A writer may have moved the product since the listing was read.
		if p = item.Value.state(); TextKey(p.shelf()) != category || from.Value.entry(i) != o.entry(p.ID, p.Name, p.PriceMinor) {
			return none, nil
		}
		page.Items[i] = item.Value.JSON
	}
	if from.Value.len() > limit {
		page.NextCursor, err = o.CursorAt(Product{ID: p.ID, Fields: Fields{Name: p.Name, PriceMinor: p.PriceMinor}})
	}
	filled := answer(page, Costliest(append(items, answer(Rendered{}, from))...))
	filled.Found = true
	return filled, err
}
