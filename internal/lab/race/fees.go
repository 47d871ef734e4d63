package race

// In two-tables, the price that a reader gets is the product's own plus a fee from a second table.

import (
	"context"

	"example.com/shelflife"
	"example.com/shelflife/internal/pattern"
	"example.com/shelflife/internal/product"
	"example.com/shelflife/pg"
)

const (
	createFees = `CREATE TABLE fees (product_id bigint PRIMARY KEY, cents bigint NOT NULL)`
	feeOf      = `coalesce((SELECT cents FROM fees WHERE product_id = $1), 0)`
	// withFee names guarded's cache of such prices.
	withFee = "with-fee"
)

// chargeFee needs no place in the writer's transaction, since no other actor moves between the two.
func (r *run) chargeFee(ctx context.Context) error {
	if !r.scenario.twoTables {
		return nil
	}
	_, err := r.primary.Exec(ctx, `INSERT INTO fees VALUES ($1, $2)`, r.id, priceRise)
	return err
}

func (r *run) addFee(ctx context.Context, row *pattern.Row, from pg.Source) error {
	if !r.scenario.twoTables {
		return nil
	}
	server := r.primary
	if from == pg.Replica {
		server = r.replica
	}
	var fee int64
	if err := server.QueryRow(ctx, `SELECT `+feeOf, r.id).Scan(&fee); err != nil {
		return err
	}
	p, err := product.Decode(row.Data)
	if err != nil {
		return err
	}
	p.PriceMinor += fee
	row.Data, err = p.Encode()
	return err
}

func (r *run) loadWithFee(load pattern.Loader) pattern.Loader {
	return func(ctx context.Context, keys []string) ([]pattern.Row, error) {
		rows, err := load(ctx, keys)
		if err != nil {
			return nil, err
		}
		return rows, r.addFee(ctx, &rows[0], pg.Source(rows[0].Source))
	}
}

// defineWithFee does what a user of the library would for such a value: it gives it a loader of its own.
func (r *run) defineWithFee(hub *shelflife.Hub, load pattern.Loader) *shelflife.Cache[int64, product.Rendered] {
	return shelflife.Define(hub, withFee, func(ctx context.Context, ids []int64) (map[int64]product.Rendered, error) {
		rows, err := r.loadWithFee(load)(ctx, []string{product.Key(ids[0])})
		if err != nil {
			return nil, err
		}
		return map[int64]product.Rendered{ids[0]: {Version: rows[0].Version, JSON: string(rows[0].Data)}}, nil
	}, product.Spec(format))
}
