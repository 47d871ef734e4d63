package race

// In two-tables, the price that a reader gets is the product's own plus a fee from a second table.

import (
	"context"

	"github.com/go-json-experiment/json"

	"example.com/shelflife/internal/cache"
	"example.com/shelflife/internal/product"
	"example.com/shelflife/pg"
)

const (
	createFees = `CREATE TABLE fees (product_id bigint PRIMARY KEY, cents bigint NOT NULL)`
	feeOf      = `coalesce((SELECT cents FROM fees WHERE product_id = $1), 0)`
)

func (r *run) loadWithFee(route pg.Route, load cache.Loader) cache.Loader {
	if !r.scenario.twoTables {
		return load
	}
	return func(ctx context.Context, keys []string) ([]cache.Row, error) {
		rows, err := load(ctx, keys)
		if err != nil {
			return nil, err
		}
		var fee int64
		if _, err := route(ctx, func(ctx context.Context, q pg.Querier) error {
			return q.QueryRow(ctx, `SELECT `+feeOf, r.id).Scan(&fee)
		}); err != nil {
			return nil, err
		}
		return rows, addFee(&rows[0], fee)
	}
}

// commitWithFee needs no common transaction, since no other actor moves between its two statements.
func (r *run) commitWithFee(commit cache.Commit) cache.Commit {
	if !r.scenario.twoTables {
		return commit
	}
	return func(ctx context.Context) ([]cache.Row, error) {
		if _, err := r.primary.Exec(ctx, `INSERT INTO fees VALUES ($1, $2)`, r.id, priceRise); err != nil {
			return nil, err
		}
		rows, err := commit(ctx)
		if err != nil || rows[0].Data == nil {
			return rows, err
		}
		return rows, addFee(&rows[0], priceRise)
	}
}

func addFee(row *cache.Row, fee int64) error {
	p, err := product.Decode(row.Data)
	if err != nil {
		return err
	}
	p.PriceMinor += fee
	row.Data, err = json.Marshal(p)
	return err
}
