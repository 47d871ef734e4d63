package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/internal/postgres"
	"example.com/shelflife/migrations"
)

const catalogSize = 10_000

// fill migrates a database and gives it products of about 600 bytes as JSON.
func (b *bench) fill(ctx context.Context, database string, products int) error {
	progress(fmt.Sprintf("adding %d products", products))
	url := b.stack.Primary.URL(database)
	if err := postgres.Migrate(ctx, url, migrations.FS); err != nil {
		return err
	}
	err := execute(ctx, url, fmt.Sprintf(`
		INSERT INTO products (sku, name, description, category, price_minor, currency, stock, attributes)
		SELECT 'SKU-' || n,
		       (ARRAY['Oak', 'Linen', 'Copper', 'Slate', 'Wool'])[n %% 5 + 1] || ' ' ||
		           (ARRAY['mug', 'lamp', 'shelf', 'throw', 'tray', 'stool', 'hook'])[n %% 7 + 1] || ' ' || left(md5(n::text), 8),
		       repeat(md5(n::text) || ' ', 10), 'aisle-' || n %% 50, n::bigint * 7919 %% 100000, 'USD', 100, '{"color":"slate"}'
		FROM generate_series(1, %d) AS n`, products), "VACUUM ANALYZE", "CHECKPOINT")
	if err != nil {
		return err
	}
	return b.stack.CatchUp(ctx)
}

func execute(ctx context.Context, url string, statements ...string) error {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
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
