package httpapi

import (
	"context"
	"net/http"
	"strings"
	"time"

	"example.com/shelflife"
	"example.com/shelflife/internal/product"
)

// cached runs a read on the service. Without the primary, the cache gives unverified answers to
// those who accept them. What the cache does not hold, such as a deep page, is then read from the replica.
func (s *server) cached(r *http.Request, read func(ctx context.Context, from product.Reader) error) error {
	ctx := r.Context()
	if limit := staleIfError(r, s.StaleIfError); limit > 0 {
		ctx = shelflife.WithStaleIfError(ctx, limit)
	}
	err := read(ctx, s.Service)
	if s.acceptsStale(r, err) {
		return s.admit(func() error { return read(ctx, s.Store.Unverified()) })
	}
	return err
}

// acceptsStale reports whether the client, or else the operator, prefers an unverified answer to err.
func (s *server) acceptsStale(r *http.Request, err error) bool {
	return err != nil && product.CodeOf(err) == product.Unavailable && time.Since(s.Polled()) < staleIfError(r, s.StaleIfError)
}

func (s *server) getProduct(w http.ResponseWriter, r *http.Request) error {
	id, err := pathID(r)
	if err != nil {
		return err
	}
	if err := noParameters(r); err != nil {
		return err
	}
	return s.cached(r, func(ctx context.Context, from product.Reader) error {
		item, err := from.Get(ctx, id)
		if err != nil {
			return unfound(w, item, err)
		}
		return s.sendJSON(w, r, item.Value.JSON, cacheStatus(item), etag(item.Value.Version))
	})
}

func (s *server) getBySKU(w http.ResponseWriter, r *http.Request) error {
	if err := noParameters(r); err != nil {
		return err
	}
	return s.cached(r, func(ctx context.Context, from product.Reader) error {
		item, err := from.GetBySKU(ctx, pathText(r, "sku"))
		if err != nil {
			return unfound(w, item, err)
		}
		return s.sendJSON(w, r, item.Value.JSON, cacheStatus(item), skuETag(item.Value.ID(), item.Value.Version))
	})
}

// unfound returns err. If that is "not found", it says who answered so.
func unfound(w http.ResponseWriter, item product.Item, err error) error {
	if product.CodeOf(err) == product.NotFound {
		w.Header().Set("Cache-Status", cacheStatus(item))
	}
	return err
}

// sendJSON sends cached text as it is.
func (s *server) sendJSON(w http.ResponseWriter, r *http.Request, text, status, tag string) error {
	if clientHas(w, r, status, tag) {
		return nil
	}
	return s.budget.send(w, r, text)
}

// clientHas sets the headers of a cached read, and answers 304 if the client has the body with that tag.
func clientHas(w http.ResponseWriter, r *http.Request, status, tag string) bool {
	header, values := w.Header(), []string{status, tag}
	header["Cache-Status"], header["Etag"] = values[0:1:1], values[1:2:2]
	has := notModified(r, tag)
	if has {
		w.WriteHeader(http.StatusNotModified)
	}
	return has
}

func (s *server) getProducts(w http.ResponseWriter, r *http.Request) error {
	query, ids, err := parseListing(r.URL.RawQuery)
	if err != nil {
		return err
	}
	if ids != nil {
		return s.cached(r, func(ctx context.Context, from product.Reader) error { return s.sendBatch(ctx, w, r, from, ids) })
	}
	return s.sendPage(w, r, query)
}

func (s *server) sendBatch(ctx context.Context, w http.ResponseWriter, r *http.Request, from product.Reader, ids []int64) error {
	sizes := s.budget.batches.sizes
	expect := func() (known, unseen int64) {
		for _, id := range ids {
			if size, seen := sizes.get(uint64(id)); seen {
				known += size
			} else {
				unseen++
			}
		}
		return known, unseen
	}
	return s.budget.respond(w, r, s.budget.batches, expect, func() (body, error) {
		items, err := from.GetMany(ctx, ids)
		if err != nil {
			return nil, err
		}
		var found, missing []string
		for i, item := range items {
			sizes.set(uint64(ids[i]), int64(len(item.Value.JSON)+len(",")))
			if item.Found {
				found = append(found, item.Value.JSON)
			} else {
				missing = append(missing, product.Key(ids[i]))
			}
		}
		return unlessHeld(w, r, cacheStatus(product.Costliest(items...)), itemsBody(found, `"missing":[`+strings.Join(missing, ",")+`]`)), nil
	})
}

// unlessHeld returns the body of a cached read, or nil once it has answered 304.
func unlessHeld(w http.ResponseWriter, r *http.Request, status string, b body) body {
	if clientHas(w, r, status, b.etag()) {
		return nil
	}
	return b
}

func (s *server) sendPage(w http.ResponseWriter, r *http.Request, query product.Query) error {
	return s.budget.respondWithPage(w, r, s.budget.lists, query.Limit, func() (body, error) {
		var page shelflife.Item[product.Page]
		// Only the load is admitted, so that a slow client holds no place that a write needs.
		err := s.admit(func() (err error) {
			if page, err = s.Service.List(r.Context(), query); s.acceptsStale(r, err) {
				page, err = s.Store.Unverified().List(r.Context(), query)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		w.Header().Set("Cache-Status", cacheStatus(page))
		return pageBody(page.Value), nil
	})
}

func pageBody(page product.Page) body {
	next := "null"
	if page.NextCursor != "" {
		next = `"` + page.NextCursor + `"` // base64url needs no escapes
	}
	return itemsBody(page.Items, `"next_cursor":`+next)
}
