package httpapi

import (
	"bytes"
	"context"
	"net/http"

	"example.com/shelflife/internal/cache"
	"example.com/shelflife/internal/product"
)

// reader is the service, or its unverified side.
type reader interface {
	Get(ctx context.Context, id int64) (cache.Result, error)
	GetMany(ctx context.Context, ids []int64) ([]cache.Result, error)
}

func (s *server) getProduct(w http.ResponseWriter, r *http.Request) error {
	id, err := pathID(r)
	if err != nil {
		return err
	}
	if err := noParameters(r); err != nil {
		return err
	}
	err = s.sendProduct(w, r, s.Service, id)
	if acceptsStale(r, err) {
		return s.admit(func() error { return s.sendProduct(w, r, s.Service.Unverified(), id) })
	}
	return err
}

func (s *server) getProducts(w http.ResponseWriter, r *http.Request) error {
	query, ids, err := parseListing(r.URL.RawQuery)
	if err != nil {
		return err
	}
	if ids != nil {
		err := s.sendBatch(w, r, s.Service, ids)
		if acceptsStale(r, err) {
			return s.admit(func() error { return s.sendBatch(w, r, s.Service.Unverified(), ids) })
		}
		return err
	}
	return s.sendPage(w, r, query)
}

// sendProduct sends the cached bytes as they are.
func (s *server) sendProduct(w http.ResponseWriter, r *http.Request, from reader, id int64) error {
	result, err := from.Get(r.Context(), id)
	if err != nil {
		if product.CodeOf(err) == product.NotFound {
			w.Header().Set("Cache-Status", cacheStatus(result))
		}
		return err
	}
	values := []string{cacheStatus(result), etag(result.Version)}
	header := w.Header()
	header["Cache-Status"], header["Etag"] = values[0:1:1], values[1:2:2]
	if notModified(r, values[1]) {
		w.WriteHeader(http.StatusNotModified)
		return nil
	}
	return s.budget.send(w, r, result.Data)
}

func (s *server) sendBatch(w http.ResponseWriter, r *http.Request, from reader, ids []int64) error {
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
		results, err := from.GetMany(r.Context(), ids)
		if err != nil {
			return nil, err
		}
		var items, missing [][]byte
		for i, result := range results {
			sizes.set(uint64(ids[i]), int64(len(result.Data)+len(",")))
			if result.Found() {
				items = append(items, result.Data)
			} else {
				missing = append(missing, []byte(product.Key(ids[i])))
			}
		}
		w.Header().Set("Cache-Status", cacheStatus(costliest(results)))
		return itemsBody(items, `"missing":[`+string(bytes.Join(missing, []byte(",")))+`]`), nil
	})
}

func (s *server) sendPage(w http.ResponseWriter, r *http.Request, query product.Query) error {
	return s.budget.respondWithPage(w, r, query.Limit, func() (body, error) {
		var page product.Page
		// Only the load is admitted, so that a slow client holds no place that a write needs.
		err := s.admit(func() (err error) {
			if page, err = s.Service.List(r.Context(), query); acceptsStale(r, err) {
				page, err = s.Service.Unverified().List(r.Context(), query)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		next := "null"
		if page.NextCursor != "" {
			next = `"` + page.NextCursor + `"` // base64url needs no escapes
		}
		w.Header().Set("Cache-Status", cacheStatus(cache.Result{Tier: cache.Bypass, Row: cache.Row{Source: string(page.Source)}}))
		return itemsBody(page.Items, `"next_cursor":`+next), nil
	})
}
