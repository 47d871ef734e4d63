package product

import (
	"context"

	"example.com/shelflife"
	"example.com/shelflife/pg"
)

// Uncached has the reads of a Service, from the database alone. Nothing that it reads enters the cache.
type Uncached struct {
	store       *Store
	rows, lists pg.Route
}

func (s *Service) fresh() Uncached {
	return Uncached{s.store, s.store.db.Fresh, s.store.db.Lists.Fresh}
}

// Unverified reads the replica without asking how far behind it is, for callers
// who prefer an old answer to none while the primary is Unavailable.
func (s *Service) Unverified() Uncached {
	return Uncached{s.store, s.store.db.OnReplica, s.store.db.Lists.OnReplica}
}

// Get is like Service.Get.
func (u Uncached) Get(ctx context.Context, id int64) (Item, error) { return u.find(ctx, ref{id: id}) }

// GetBySKU is like Service.GetBySKU.
func (u Uncached) GetBySKU(ctx context.Context, sku string) (Item, error) {
	r, err := skuRef(sku)
	if err != nil {
		return Item{}, err
	}
	return u.find(ctx, r)
}

func (u Uncached) find(ctx context.Context, r ref) (Item, error) {
	sql, args := r.find()
	products, source, err := query(ctx, u.rows, sql, args)
	if err != nil {
		return Item{}, explain(err)
	}
	if len(products) == 0 {
		return bypassed(Rendered{}, false, source), notFound(r)
	}
	p, err := products[0].render()
	return bypassed(p, true, source), err
}

// GetMany is like Service.GetMany.
func (u Uncached) GetMany(ctx context.Context, ids []int64) ([]Item, error) {
	products, source, err := load(ctx, u.rows, loadProducts, ids)
	if err != nil {
		return nil, explain(err)
	}
	items := make([]Item, len(ids))
	for i, id := range ids {
		p, ok := products[id]
		items[i] = bypassed(p, ok, source)
	}
	return items, nil
}

// List is like Service.List.
func (u Uncached) List(ctx context.Context, q Query) (shelflife.Item[Page], error) {
	page, source, err := u.store.List(ctx, u.lists, q)
	return bypassed(page, true, source), explain(err)
}

// Categories is like Service.Categories.
func (u Uncached) Categories(ctx context.Context) (shelflife.Item[string], error) {
	menu, source, err := load(ctx, u.lists, loadMenu, struct{}{})
	return bypassed(menu, true, source), explain(err)
}

// CategoryPage is like Service.CategoryPage.
func (u Uncached) CategoryPage(ctx context.Context, q CategoryQuery) (shelflife.Item[Page], error) {
	if faults := q.Faults(); faults != nil {
		return shelflife.Item[Page]{}, faults.Err(Malformed)
	}
	return u.List(ctx, q.query())
}

func bypassed[V any](value V, found bool, source pg.Source) shelflife.Item[V] {
	return shelflife.Item[V]{Value: value, Found: found, Tier: shelflife.Bypass, Source: string(source), Unverified: source == pg.Unverified}
}
