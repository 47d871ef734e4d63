package product

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json"

	"example.com/shelflife/internal/cache"
)

// Cache is a strategy for keeping products in Redis. Keys come from Key.
type Cache interface {
	// Read returns the row with this key. One that does not exist is not an error.
	Read(ctx context.Context, key string) (cache.Result, error)
	// ReadMany returns one result for each key, in order.
	ReadMany(ctx context.Context, keys []string) ([]cache.Result, error)
	// Write runs commit and sees to the rows that it returns, also when it fails. key names the
	// row to lock, and is empty for a create. deferred says that Redis has not heard of it yet.
	Write(ctx context.Context, key string, commit cache.Commit) (deferred bool, err error)
}

// Service is the catalog: every read by id and every write goes through its cache.
// Refusals are of type *Error.
type Service struct {
	store *Store
	cache Cache
}

// NewService joins a store to a cache that loads from it.
func NewService(store *Store, c Cache) *Service {
	return &Service{store: store, cache: c}
}

// Get returns a product as its JSON. With NotFound, the result still says who answered.
func (s *Service) Get(ctx context.Context, id int64) (cache.Result, error) {
	result, err := s.cache.Read(ctx, Key(id))
	if err == nil && !result.Found() {
		return result, notFound(id)
	}
	return result, explain(err)
}

// GetMany returns one result for each id, in order, whether Found or not.
func (s *Service) GetMany(ctx context.Context, ids []int64) ([]cache.Result, error) {
	results, err := s.cache.ReadMany(ctx, keys(ids))
	return results, explain(err)
}

// List returns a page that is at least as new as the call.
func (s *Service) List(ctx context.Context, q Query) (Page, error) {
	page, err := s.store.List(ctx, s.store.db.Fresh, q)
	return page, explain(err)
}

func keys(ids []int64) []string {
	all := make([]string, len(ids))
	for i, id := range ids {
		all[i] = Key(id)
	}
	return all
}

// Written is the outcome of a write.
type Written struct {
	ID      int64
	Version int64
	Data    []byte // the product's JSON; nil after a delete

	Replayed bool // the idempotency key was known, and this is the first request's answer
	Deferred bool // Redis has not heard of the write yet; can be set with an error too
}

// Create adds a product. idempotencyKey may be empty.
func (s *Service) Create(ctx context.Context, in Input, idempotencyKey string) (Written, error) {
	if err := in.checkNew(); err != nil {
		return Written{}, err
	}
	fields := in.over(defaults())
	request, err := json.Marshal(fields)
	if err != nil {
		return Written{}, fmt.Errorf("encode the request: %w", err)
	}
	return s.write(ctx, "", once(idempotencyKey, request, func(ctx context.Context, t *tx) (Written, error) {
		return t.insert(ctx, fields)
	}))
}

// Replace sets every field of a product, to its default if in leaves it out.
func (s *Service) Replace(ctx context.Context, id int64, in Input, match Match) (Written, error) {
	if err := in.checkChange(id, true); err != nil {
		return Written{}, err
	}
	return s.write(ctx, Key(id), func(ctx context.Context, t *tx) (Written, error) {
		return t.update(ctx, id, match.and(in.Version), func(Fields) (Fields, error) {
			return in.over(defaults()), nil
		})
	})
}

// Patch sets the fields that in gives, and merges its attributes into the product's.
func (s *Service) Patch(ctx context.Context, id int64, in Input, match Match) (Written, error) {
	if err := in.checkChange(id, false); err != nil {
		return Written{}, err
	}
	return s.write(ctx, Key(id), func(ctx context.Context, t *tx) (Written, error) {
		return t.update(ctx, id, match.and(in.Version), in.patch)
	})
}

// Delete removes a product for good. Its id is never used again.
func (s *Service) Delete(ctx context.Context, id int64, match Match) (Written, error) {
	return s.write(ctx, Key(id), func(ctx context.Context, t *tx) (Written, error) {
		return t.delete(ctx, id, match)
	})
}

// AdjustStock adds delta to the stock, unless that would take it below zero.
// idempotencyKey may be empty.
func (s *Service) AdjustStock(ctx context.Context, id, delta int64, match Match, idempotencyKey string) (Written, error) {
	var faults FieldErrors
	if faults.checkRange("delta", delta, -MaxInteger, MaxInteger); faults != nil {
		return Written{}, faults.Err(Invalid)
	}
	request := fmt.Appendf(nil, "adjust %d by %d", id, delta)
	return s.write(ctx, Key(id), once(idempotencyKey, request, func(ctx context.Context, t *tx) (Written, error) {
		return t.adjust(ctx, id, delta, match)
	}))
}

// write runs one transaction inside the cache's write protocol.
func (s *Service) write(ctx context.Context, key string, work step) (Written, error) {
	var written Written
	deferred, err := s.cache.Write(ctx, key, func(ctx context.Context) ([]cache.Row, error) {
		return s.store.transact(ctx, func(ctx context.Context, t *tx) (err error) {
			written, err = work(ctx, t)
			return err
		})
	})
	if err != nil {
		// A strategy may return while its commit still runs, so written is not ours to read.
		return Written{Deferred: deferred}, explain(err)
	}
	written.Deferred = deferred
	return written, nil
}
