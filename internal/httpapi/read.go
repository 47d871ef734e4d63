package httpapi

import (
	"bytes"
	"context"
	"net/http"
	"slices"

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
	err = sendProduct(w, r, s.Service, id)
	if acceptsStale(r, err) {
		return s.admit(func() error { return sendProduct(w, r, s.Service.Unverified(), id) })
	}
	return err
}

func (s *server) getProducts(w http.ResponseWriter, r *http.Request) error {
	query, ids, err := parseListing(r.URL.RawQuery)
	if err != nil {
		return err
	}
	if ids != nil {
		err := sendBatch(w, r, s.Service, ids)
		if acceptsStale(r, err) {
			return s.admit(func() error { return sendBatch(w, r, s.Service.Unverified(), ids) })
		}
		return err
	}
	var page product.Page
	err = s.admit(func() (err error) {
		if page, err = s.Service.List(r.Context(), query); acceptsStale(r, err) {
			page, err = s.Service.Unverified().List(r.Context(), query)
		}
		return err
	})
	if err == nil {
		sendPage(w, page) // after admit, so that a slow client holds no place that a write needs
	}
	return err
}

// sendProduct sends the cached bytes as they are.
func sendProduct(w http.ResponseWriter, r *http.Request, from reader, id int64) error {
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
	if notModified(r, result.Version) {
		w.WriteHeader(http.StatusNotModified)
	} else {
		send(w, http.StatusOK, jsonType, result.Data)
	}
	return nil
}

func sendBatch(w http.ResponseWriter, r *http.Request, from reader, ids []int64) error {
	results, err := from.GetMany(r.Context(), ids)
	if err != nil {
		return err
	}
	var items, missing [][]byte
	for i, result := range results {
		if result.Found() {
			items = append(items, result.Data)
		} else {
			missing = append(missing, []byte(product.Key(ids[i])))
		}
	}
	w.Header().Set("Cache-Status", cacheStatus(costliest(results)))
	sendItems(w, items, `"missing":[`+string(bytes.Join(missing, []byte(",")))+`]`)
	return nil
}

func sendPage(w http.ResponseWriter, page product.Page) {
	next := "null"
	if page.NextCursor != "" {
		next = `"` + page.NextCursor + `"` // base64url needs no escapes
	}
	w.Header().Set("Cache-Status", cacheStatus(cache.Result{Tier: cache.Bypass, Row: cache.Row{Source: string(page.Source)}}))
	sendItems(w, page.Items, `"next_cursor":`+next)
}

// sendItems sends an object of items, which are JSON already, and one more member.
func sendItems(w http.ResponseWriter, items [][]byte, member string) {
	body := slices.Concat([]byte(`{"items":[`), bytes.Join(items, []byte(",")), []byte("],"+member+"}"))
	send(w, http.StatusOK, jsonType, body)
}
