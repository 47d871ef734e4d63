package httpapi

import (
	"context"
	"net/http"

	"example.com/shelflife/internal/product"
)

func (s *server) getCategories(w http.ResponseWriter, r *http.Request) error {
	if err := noParameters(r); err != nil {
		return err
	}
	return s.cached(r, func(ctx context.Context, from product.Reader) error {
		menu, err := from.Categories(ctx)
		if err != nil {
			return err
		}
		return s.sendJSON(w, r, menu.Value, cacheStatus(menu), body{menu.Value}.etag())
	})
}

func (s *server) getCategoryPage(w http.ResponseWriter, r *http.Request) error {
	q, err := parseCategoryQuery(r)
	if err != nil {
		return err
	}
	return s.cached(r, func(ctx context.Context, from product.Reader) error {
		return s.budget.respondWithPage(w, r, s.budget.shelves, q.Limit, func() (body, error) {
			page, err := from.CategoryPage(ctx, q)
			if err != nil {
				return nil, err
			}
			return unlessHeld(w, r, cacheStatus(page), pageBody(page.Value)), nil
		})
	})
}

func parseCategoryQuery(r *http.Request) (product.CategoryQuery, error) {
	q := product.CategoryQuery{Category: pathText(r, "name")}
	var faults product.FieldErrors
	eachParameter(r.URL.RawQuery, &faults, func(name, value string) {
		switch name {
		case "sort":
			q.Sort = value
		case "cursor":
			q.Cursor = value
		case "in_stock":
			q.InStock = new(parseFlag(name, value, &faults))
		case "limit":
			q.Limit = parseInteger(name, value, "a whole number", &faults)
		default:
			faults.Unknown(name, parameter, "sort", "limit", "cursor", "in_stock")
		}
	})
	for _, fault := range q.Faults() {
		faults.Add(fault.Field, fault.Message)
	}
	return q, faults.Err(product.Malformed)
}
