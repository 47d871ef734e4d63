package race

// In two-tables, the price that a reader gets is the product's own plus a fee from a second table.

import (
	"context"

	"example.com/shelflife"
	"example.com/shelflife/internal/pattern"
	"example.com/shelflife/internal/product"
	"example.com/shelflife/internal/product/productsql"
	"example.com/shelflife/pg"
)

const (
	createFees = `CREATE TABLE fees (product_id bigint PRIMARY KEY, cents bigint NOT NULL)`
	feeOf      = `coalesce((SELECT cents FROM fees WHERE product_id = $1), 0)`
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
	return addFee(ctx, server, r.id, row)
}

func addFee(ctx context.Context, server pg.Querier, id int64, row *pattern.Row) error {
	var fee int64
	if err := server.QueryRow(ctx, `SELECT `+feeOf, id).Scan(&fee); err != nil {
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

// defineWithFee does what a user of the library would for such a value: it reads both tables in one loader.
func defineWithFee(hub *shelflife.Hub, db *pg.DB, store *productsql.Store) *shelflife.Cache[int64, product.Rendered] {
	return shelflife.Define(hub, "with-fee", pg.One(db, func(ctx context.Context, q pg.Querier, id int64) (product.Rendered, error) {
		throughQ := func(ctx context.Context, read func(context.Context, pg.Querier) error) (pg.Source, error) {
			return "", read(ctx, q)
		}
		rows, err := store.Loader(throughQ)(ctx, []string{product.Key(id)})
		if err != nil {
			return product.Rendered{}, err
		}
		err = addFee(ctx, q, id, &rows[0])
		return product.Rendered{Version: rows[0].Version, JSON: string(rows[0].Data)}, err
	}))
}
