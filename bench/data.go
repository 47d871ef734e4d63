package main

import (
	"context"
	"errors"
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
	return b.fill(ctx, database, products, func(conn *pgx.Conn) ([]string, error) {
		// Building the indexes afterwards is several times quicker than keeping them up.
		return setAside(ctx, conn, plainIndexes)
	})
}

// addBareCatalog is quick, but its products can only be read and written by id: they are in no other index.
func (b *bench) addBareCatalog(ctx context.Context, database string, products int) error {
	return b.fill(ctx, database, products, func(conn *pgx.Conn) ([]string, error) {
		if _, err := setAside(ctx, conn, plainIndexes); err != nil {
			return nil, err
		}
		return setAside(ctx, conn, triggers)
	})
}

// Each gives pairs of statements: one that takes something away, and one that brings it back.
const (
	plainIndexes = `
		SELECT 'DROP INDEX ' || indexrelid::regclass, pg_get_indexdef(indexrelid) FROM pg_index
		WHERE indrelid IN ('products'::regclass, 'product_search'::regclass) AND NOT indisunique`
	triggers = `
		SELECT format('ALTER TABLE products DISABLE TRIGGER %I', tgname),
		       format('ALTER TABLE products ENABLE %s TRIGGER %I', CASE tgenabled WHEN 'A' THEN 'ALWAYS' WHEN 'R' THEN 'REPLICA' END, tgname)
		FROM pg_trigger WHERE tgrelid = 'products'::regclass AND NOT tgisinternal`
)

func setAside(ctx context.Context, conn *pgx.Conn, pairs string) (restore []string, err error) {
	var remove []string
	var away, back string
	rows, _ := conn.Query(ctx, pairs)
	_, err = pgx.ForEachRow(rows, []any{&away, &back}, func() error {
		remove, restore = append(remove, away), append(restore, back)
		return nil
	})
	return restore, errors.Join(err, execute(ctx, conn, remove...))
}

// fill runs prepare on the empty catalog, and the statements that it returns on the full one.
func (b *bench) fill(ctx context.Context, database string, products int, prepare func(*pgx.Conn) ([]string, error)) error {
	progress(fmt.Sprintf("adding %d products", products))
	if err := b.stack.Primary.CreateDatabase(ctx, database); err != nil {
		return err
	}
	if err := migrations.Up(ctx, b.stack.Primary.URL(database)); err != nil {
		return err
	}
	err := b.stack.Primary.Session(ctx, database, func(conn *pgx.Conn) error {
		restore, err := prepare(conn)
		if err != nil {
			return err
		}
		insert := []string{fmt.Sprint(insertProducts, products, ") AS n"), "SET maintenance_work_mem = '512MB'"}
		return execute(ctx, conn, slices.Concat(insert, restore, []string{"VACUUM ANALYZE", "CHECKPOINT"})...)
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
