// Package categories caches a join that fans out: each product carries its category's
// name. A tag makes a rename one invalidation, however many products are cached.
package categories

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/shelflife"
	"example.com/shelflife/pg"
)

// Product is a row of products, joined to its category. The tables are in schema.sql.
type Product struct {
	ID         int64
	Name       string
	CategoryID int64
	Category   string
}

// Shop is one instance's view of the products.
type Shop struct {
	Products *shelflife.Cache[int64, Product]

	hub      *shelflife.Hub
	pool     *pgxpool.Pool
	category *shelflife.Tag[int64]
}

// Open defines the tag and the cache, and has the relay carry raw SQL to both.
func Open(ctx context.Context, hub *shelflife.Hub, pool *pgxpool.Pool, db *pg.DB) (*Shop, error) {
	category := shelflife.DefineTag[int64](hub, "category")
	products := shelflife.Define(hub, "product", pg.Loader(db, loadProducts), shelflife.Spec[int64, Product]{
		ValueTags: func(p Product) []shelflife.Key { return []shelflife.Key{category.Key(p.CategoryID)} },
	})
	_, err := hub.Follow(ctx, pg.Slot(pool.Config().ConnString()), products.From("products", "id"), category.From("categories", "id"))
	return &Shop{products, hub, pool, category}, err
}

// Rename need not know which products the category has.
func (s *Shop) Rename(ctx context.Context, categoryID int64, name string) (deferred bool, err error) {
	return pg.Write(ctx, s.hub, s.pool, func(tx pg.Tx) error {
		tx.Touch(s.category.Key(categoryID))
		_, err := tx.Exec(ctx, `UPDATE categories SET name = $2 WHERE id = $1`, categoryID, name)
		return err
	})
}

func loadProducts(ctx context.Context, q pg.Querier, ids []int64) (map[int64]Product, error) {
	rows, _ := q.Query(ctx, `
		SELECT p.id, p.name, c.id, c.name
		FROM products p JOIN categories c ON c.id = p.category_id WHERE p.id = ANY ($1)`, ids)
	found, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Product])
	products := map[int64]Product{}
	for _, product := range found {
		products[product.ID] = product
	}
	return products, err
}
