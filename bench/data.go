package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/migrations"
)

// The price rises with the category, and the names sort by their first word. Both mislead a planner.
const insertProducts = `
	INSERT INTO products (sku, name, description, category, price_minor, currency, stock, attributes)
	SELECT 'SKU-' || n,
	       (ARRAY['Oak', 'Linen', 'Copper', 'Slate', 'White'])[n % 5 + 1] || ' ' ||
	           (ARRAY['mug', 'lamp', 'shelf', 'throw', 'tray', 'stool', 'hook'])[n % 7 + 1] || ' ' || left(md5(n::text), 8),
	       repeat(md5(n::text) || ' ', 10), 'aisle-' || n % 50, n % 50 * 2000 + n::bigint * 7919 % 2000, 'USD', 100, '{"color":"slate"}'
	FROM generate_series(1, `

// catalog returns a database of this many products, each about 600 bytes as JSON. It is made when
// a part first needs it. The peers' is not watched, so that their writes pay for no log.
func (b *bench) catalog(ctx context.Context, products int, watched bool) (database string, err error) {
	if database = fmt.Sprint("catalog_", products); !watched {
		database += "_unwatched"
	}
	if b.databases[database] {
		return database, nil
	}
	progress("filling " + database)
	if err := b.stack.Primary.CreateDatabase(ctx, database); err != nil {
		return "", err
	}
	if err := migrations.Up(ctx, b.stack.Primary.URL(database)); err != nil {
		return "", err
	}
	err = b.stack.Primary.Session(ctx, database, func(conn *pgx.Conn) error {
		// Building the indexes afterwards is several times quicker than keeping them up.
		var drop, create []string
		if err := conn.QueryRow(ctx, `
			SELECT array_agg('DROP INDEX ' || indexrelid::regclass), array_agg(pg_get_indexdef(indexrelid)) FROM pg_index
			WHERE indrelid IN ('products'::regclass, 'product_search'::regclass) AND NOT indisunique`).Scan(&drop, &create); err != nil {
			return err
		}
		fill := []string{fmt.Sprint(insertProducts, products, ") AS n"), "DELETE FROM shelflife_log", "SET maintenance_work_mem = '512MB'"}
		if !watched {
			fill = append(fill, "SELECT shelflife_unwatch('products')")
		}
		return execute(ctx, conn, slices.Concat(drop, fill, create, []string{"VACUUM ANALYZE", "CHECKPOINT"})...)
	})
	if err != nil {
		return "", err
	}
	b.databases[database] = true
	return database, b.stack.CatchUp(ctx)
}

func execute(ctx context.Context, conn *pgx.Conn, statements ...string) error {
	for _, statement := range statements {
		if _, err := conn.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// zipf draws ids from 1 to n, each in proportion to 1/id^s. math/rand's needs an s above 1.
func zipf(n int, s float64) func(*rand.Rand) int {
	cumulative := make([]float64, n)
	var total float64
	for i := range cumulative {
		total += math.Pow(float64(i+1), -s)
		cumulative[i] = total
	}
	return func(random *rand.Rand) int {
		i, _ := slices.BinarySearch(cumulative, random.Float64()*total)
		return i + 1
	}
}
