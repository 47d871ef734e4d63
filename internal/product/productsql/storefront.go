package productsql

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/internal/product"
	"example.com/shelflife/pg"
)

// loadSKUOwners gives the id of the product whose SKU has each TextKey, or twins.
func loadSKUOwners(ctx context.Context, q pg.Querier, keys []string) (map[string]int64, error) {
	ids := map[string]int64{}
	var batch pgx.Batch
	for _, key := range keys {
		batch.Queue(`SELECT id::bigint FROM products WHERE `+skuIs("$1"), key).Query(func(rows pgx.Rows) error {
			owners, err := pgx.CollectRows(rows, pgx.RowTo[int64])
			if len(owners) == 1 {
				ids[key] = owners[0]
			} else if len(owners) > 1 {
				ids[key] = product.Twins
			}
			return err
		})
	}
	if err := q.SendBatch(ctx, &batch).Close(); err != nil {
		return nil, fmt.Errorf("look up a SKU: %w", err)
	}
	return ids, nil
}

// loadListing does not find an empty one. As "not found" it lives briefly, so made-up categories cannot fill Redis.
func loadListing(ctx context.Context, q pg.Querier, key product.ListingKey) (product.Listing, error) {
	o, _ := product.ParseOrder(key.Sort)
	sortedBy := map[string]string{product.ByID: `''`, product.ByName: sortKeys[product.ByName], product.ByPrice: `trim_scale(price_minor::numeric)::text`}[o.Field]
	sql := fmt.Sprintf(`SELECT id::bigint, coalesce(%s, '') FROM products WHERE %s AND active::boolean ORDER BY %s LIMIT %d`,
		sortedBy, fmt.Sprintf(inCategory, "$1"), orderInCategorySQL(o), key.Depth)
	entries, err := collect(ctx, q, scanListed, sql, pgx.QueryExecModeCacheDescribe, key.Category)
	if err != nil {
		return "", fmt.Errorf("list a category: %w", err)
	}
	if len(entries) == 0 {
		return "", pgx.ErrNoRows
	}
	var packed []byte
	for _, entry := range entries {
		packed = append(packed, entry[:]...)
	}
	return product.Listing(packed), nil
}

func scanListed(row pgx.CollectableRow) (product.Listed, error) {
	var id int64
	var sortedBy string
	err := row.Scan(&id, &sortedBy)
	return product.ListedAs(id, sortedBy), err
}
