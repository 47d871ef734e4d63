package product

import (
	"context"

	"example.com/shelflife/internal/cache"
)

// Unverified reads the replica without asking how far behind it is, for callers who prefer an old
// answer to none while the primary is Unavailable. Nothing that it reads enters the cache.
type Unverified struct {
	store *Store
}

// Unverified returns the reads of the service that need no primary.
func (s *Service) Unverified() Unverified {
	return Unverified{store: s.store}
}

// Get is like Service.Get.
func (u Unverified) Get(ctx context.Context, id int64) (cache.Result, error) {
	results, err := u.GetMany(ctx, []int64{id})
	if err != nil {
		return cache.Result{}, err
	}
	if !results[0].Found() {
		return results[0], notFound(ref{id: id})
	}
	return results[0], nil
}

// GetMany is like Service.GetMany.
func (u Unverified) GetMany(ctx context.Context, ids []int64) ([]cache.Result, error) {
	rows, err := u.store.Loader(u.store.db.OnReplica)(ctx, keys(ids))
	if err != nil {
		return nil, explain(err)
	}
	results := make([]cache.Result, len(rows))
	for i, row := range rows {
		results[i] = cache.Result{Row: row, Tier: cache.Bypass}
	}
	return results, nil
}

// List is like Service.List.
func (u Unverified) List(ctx context.Context, q Query) (Page, error) {
	page, err := u.store.List(ctx, u.store.db.Lists.OnReplica, q)
	return page, explain(err)
}
