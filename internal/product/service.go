package product

import (
	"context"
	"slices"

	"example.com/shelflife"
)

// Item is a product's JSON, and how the read came by it.
type Item = shelflife.Item[Rendered]

// Service is the catalog: every write, and every read but a list, goes through its caches.
// Refusals are of type *Error.
type Service struct {
	store    Store
	products productCache
	caches   *Caches // nil under a classic strategy, which keeps only products
	turns    turns
}

// A productCache keeps products by id, and hears of every write.
type productCache interface {
	read(ctx context.Context, id int64) (Item, error)
	readMany(ctx context.Context, ids []int64) ([]Item, error)
	// write runs commit under the write locks of these products, and returns once reads will see it.
	write(ctx context.Context, lock []Ref, commit Commit) error
}

// A Commit runs a transaction, and returns the products that it has written, or may have.
// A deleted one has only its ID.
type Commit func(context.Context) ([]Product, error)

// Get returns a product. With NotFound, the item still says who answered.
func (s *Service) Get(ctx context.Context, id int64) (Item, error) {
	item, err := s.products.read(ctx, id)
	if err != nil {
		return item, Explain(err)
	}
	return found(item, Ref{ID: id})
}

// GetMany returns one item for each id, in order, whether Found or not.
func (s *Service) GetMany(ctx context.Context, ids []int64) ([]Item, error) {
	items, err := s.products.readMany(ctx, ids)
	return items, Explain(err)
}

// List returns a page that is at least as new as the call.
func (s *Service) List(ctx context.Context, q Query) (shelflife.Item[Page], error) {
	return s.store.Fresh().List(ctx, q)
}

func found(item Item, r Ref) (Item, error) {
	if !item.Found {
		return item, r.NotFound()
	}
	return item, nil
}

// Costliest returns the read that went furthest for its answer. It speaks for all, so it is unverified if any is.
func Costliest(reads ...Item) Item {
	tiers := []shelflife.Tier{shelflife.Near, shelflife.Redis, shelflife.Miss, shelflife.Bypass}
	costliest := slices.MaxFunc(reads, func(a, b Item) int {
		return slices.Index(tiers, a.Tier) - slices.Index(tiers, b.Tier)
	})
	costliest.Unverified = slices.ContainsFunc(reads, func(read Item) bool { return read.Unverified })
	return costliest
}

// answer returns value as if it had come the way that another did.
func answer[V, W any](value V, as shelflife.Item[W]) shelflife.Item[V] {
	return shelflife.Item[V]{Value: value, Found: as.Found, Tier: as.Tier, Stored: as.Stored, Collapsed: as.Collapsed, Source: as.Source, Unverified: as.Unverified}
}
