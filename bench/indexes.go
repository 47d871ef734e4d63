package main

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/jackc/pgx/v5"
)

// indexes shows what the indexes for categories and look-alike SKUs cost a stock update.
func (b *bench) indexes(ctx context.Context) error {
	var field []setup
	var sessions []*pgx.Conn
	for _, database := range []string{"without_indexes", "with_indexes"} {
		if err := b.addCatalog(ctx, database, catalogSize); err != nil {
			return err
		}
		session, err := pgx.Connect(ctx, b.stack.Primary.URL(database)+"&synchronous_commit=off")
		if err != nil {
			return err
		}
		defer session.Close(ctx)
		field, sessions = append(field, setup{contender: guarded, database: database}), append(sessions, session)
	}
	err := execute(ctx, sessions[0], `DROP INDEX products_by_sku_key, products_in_category_by_id,
		products_in_category_by_price, products_in_category_by_name, products_in_category_by_updated_at`)
	if err != nil {
		return err
	}

	random := rand.New(rand.NewPCG(1, 0))
	inSQL, err := b.interleave(len(sessions), func(i int) (turn, error) {
		const updates = 1000
		start := time.Now()
		for range updates {
			if _, err := sessions[i].Exec(ctx, `UPDATE products SET stock = stock + 1 WHERE id = $1`, 1+random.IntN(catalogSize)); err != nil {
				return turn{}, err
			}
		}
		return turn{p50: time.Since(start) / updates}, nil
	})
	if err != nil {
		return err
	}
	return b.with(ctx, field, func(instances []instance) error {
		turns, err := b.interleave(len(instances), func(i int) (turn, error) {
			return load{clients: 1, length: b.Turn, request: func(c *conn, _ int) error {
				_, err := c.do("POST", productPath(1+c.random.IntN(catalogSize))+"/stock-adjustments", `{"delta":1}`)
				return err
			}}.on(ctx, instances[i])
		})
		if err != nil {
			return err
		}
		b.table("A stock update, without and with the five indexes for categories and SKUs", "", "Without", "With", "Ratio")
		row("In SQL, not waiting for the disk, mean", ms(inSQL[0].p50), ms(inSQL[1].p50), ratio(inSQL[1].p50, inSQL[0].p50))
		row("Through the API, p50", ms(turns[0].p50), ms(turns[1].p50), ratio(turns[1].p50, turns[0].p50))
		return nil
	})
}
