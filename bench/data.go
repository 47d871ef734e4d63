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

const catalogSize = 10_000

// The price rises with the category, and the names sort by their first word. Both mislead a planner.
const insertProducts = `
	INSERT INTO products (sku, name, description, category, price_minor, currency, stock, attributes)
	SELECT 'SKU-' || n,
	       (ARRAY['Oak', 'Linen', 'Copper', 'Slate', 'White'])[n % 5 + 1] || ' ' ||
	           (ARRAY['mug', 'lamp', 'shelf', 'throw', 'tray', 'stool', 'hook'])[n % 7 + 1] || ' ' || left(md5(n::text), 8),
	       repeat(md5(n::text) || ' ', 10), 'aisle-' || n % 50, n % 50 * 2000 + n::bigint * 7919 % 2000, 'USD', 100, '{"color":"slate"}'
	FROM generate_series(1, `

// catalogOf returns a database of this many products, which is made when a part first needs it.
func (b *bench) catalogOf(ctx context.Context, products int) (database string, err error) {
	if b.catalogs[products] == "" {
		b.catalogs[products] = fmt.Sprint("catalog_", products)
		err = b.addCatalog(ctx, b.catalogs[products], products)
	}
	return b.catalogs[products], err
}

// addCatalog gives a new database products of about 600 bytes as JSON.
func (b *bench) addCatalog(ctx context.Context, database string, products int) error {
	if err := b.stack.Primary.CreateDatabase(ctx, database); err != nil {
		return err
	}
	progress(fmt.Sprintf("adding %d products", products))
	if err := migrations.Up(ctx, b.stack.Primary.URL(database)); err != nil {
		return err
	}
	err := b.stack.Primary.Session(ctx, database, func(conn *pgx.Conn) error {
		// Building the search index afterwards is several times quicker than keeping it up.
		var createIndex string
		if err := conn.QueryRow(ctx, "SELECT pg_get_indexdef('product_search_by_gram'::regclass)").Scan(&createIndex); err != nil {
			return err
		}
		return execute(ctx, conn, "DROP INDEX product_search_by_gram", fmt.Sprint(insertProducts, products, ") AS n"),
			"SET maintenance_work_mem = '512MB'", createIndex, "VACUUM ANALYZE", "CHECKPOINT")
	})
	if err != nil {
		return err
	}
	return b.stack.CatchUp(ctx)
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
