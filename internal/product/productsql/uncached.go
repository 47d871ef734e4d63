package productsql

import (
	"context"

	"example.com/shelflife"
	"example.com/shelflife/internal/product"
	"example.com/shelflife/pg"
)

// uncached reads from the database alone. Nothing that it reads enters a cache.
type uncached struct {
	store       *Store
	rows, lists pg.Route
}

// Fresh reads what is at least as new as each call.
func (s *Store) Fresh() product.Reader { return uncached{s, s.db.Fresh, s.db.Lists.Fresh} }

// Unverified reads the replica without asking how far behind it is, for callers
// who prefer an old answer to none while the primary cannot be reached.
func (s *Store) Unverified() product.Reader { return uncached{s, s.db.OnReplica, s.db.Lists.OnReplica} }

func (u uncached) Get(ctx context.Context, id int64) (product.Item, error) {
	return u.find(ctx, product.Ref{ID: id})
}

func (u uncached) GetBySKU(ctx context.Context, sku string) (product.Item, error) {
	r, err := product.SKURef(sku)
	if err != nil {
		return product.Item{}, err
	}
	return u.find(ctx, r)
}

func (u uncached) find(ctx context.Context, r product.Ref) (product.Item, error) {
	sql, args := findSQL(r)
	products, source, err := query(ctx, u.rows, sql, args)
	if err != nil {
		return product.Item{}, product.Explain(err)
	}
	if len(products) == 0 {
		return bypassed(product.Rendered{}, false, source), r.NotFound()
	}
	p, err := products[0].Render()
	return bypassed(p, true, source), err
}

func (u uncached) GetMany(ctx context.Context, ids []int64) ([]product.Item, error) {
	products, source, err := load(ctx, u.rows, loadProducts, ids)
	if err != nil {
		return nil, product.Explain(err)
	}
	items := make([]product.Item, len(ids))
	for i, id := range ids {
		p, ok := products[id]
		items[i] = bypassed(p, ok, source)
	}
	return items, nil
}

func (u uncached) List(ctx context.Context, q product.Query) (shelflife.Item[product.Page], error) {
	page, source, err := u.store.List(ctx, u.lists, q)
	return bypassed(page, true, source), product.Explain(err)
}

func (u uncached) Categories(ctx context.Context) (shelflife.Item[string], error) {
	menu, source, err := load(ctx, u.lists, loadMenu, struct{}{})
	return bypassed(menu, true, source), product.Explain(err)
}

func (u uncached) CategoryPage(ctx context.Context, q product.CategoryQuery) (shelflife.Item[product.Page], error) {
	if faults := q.Faults(); faults != nil {
		return shelflife.Item[product.Page]{}, faults.Err(product.Malformed)
	}
	return u.List(ctx, q.Query())
}

func bypassed[V any](value V, found bool, source pg.Source) shelflife.Item[V] {
	return shelflife.Item[V]{Value: value, Found: found, Tier: shelflife.Bypass, Source: string(source), Unverified: source == pg.Unverified}
}
