package product

import (
	"context"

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
	turns turns
}

// NewService joins a store to a cache that loads from it.
func NewService(store *Store, c Cache) *Service {
	return &Service{store: store, cache: c}
}

// Get returns a product as its JSON. With NotFound, the result still says who answered.
func (s *Service) Get(ctx context.Context, id int64) (cache.Result, error) {
	result, err := s.cache.Read(ctx, Key(id))
	if err == nil && !result.Found() {
		return result, notFound(ref{id: id})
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
	page, err := s.store.List(ctx, s.store.db.Lists.Fresh, q)
	return page, explain(err)
}

func keys(ids []int64) []string {
	all := make([]string, len(ids))
	for i, id := range ids {
		all[i] = Key(id)
	}
	return all
}
