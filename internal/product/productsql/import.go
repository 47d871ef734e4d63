package productsql

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"example.com/shelflife/internal/product"
	"example.com/shelflife/pg"
)

// numbered is a row of a query whose last column is its place among the arguments.
type numbered struct {
	pgx.CollectableRow

	n *int
}

func (r numbered) Scan(into ...any) error { return r.CollectableRow.Scan(append(into, r.n)...) }

// EachBySKU visits the product of each SKU that has one. It reads the primary, as writes will follow.
func (s *Store) EachBySKU(ctx context.Context, skus []string, visit func(i int, p product.Product)) error {
	sql := `SELECT found.*, n - 1 FROM unnest($1::text[]) WITH ORDINALITY AS asked(text, n),
		LATERAL (SELECT ` + columns + ` FROM products` + firstWithSKU("asked.text") + `) AS found WHERE asked.text <> ''`
	_, err := s.db.OnPrimary(ctx, func(ctx context.Context, q pg.Querier) error {
		// A plan kept from when the table was empty would scan it for every SKU. And the planner expects
		// so many twins that it would compile the query, which takes far longer than running it.
		var batch pgx.Batch
		batch.Queue(`SELECT set_config('plan_cache_mode', 'force_custom_plan', true), set_config('jit', 'off', true)`)
		batch.Queue(sql, skus).Query(func(rows pgx.Rows) error {
			for rows.Next() {
				var i int
				p, err := scanProduct(numbered{rows, &i})
				if err != nil {
					return err
				}
				visit(i, p)
			}
			return rows.Err()
		})
		return q.SendBatch(ctx, &batch).Close()
	})
	return err
}

// Identities returns the id, the SKU and the time of creation of the products that exist of these.
func (s *Store) Identities(ctx context.Context, ids []int64) (map[int64]*product.Product, error) {
	products, _, err := load(ctx, s.db.OnPrimary, func(ctx context.Context, q pg.Querier, ids []int64) ([]*product.Product, error) {
		return collect(ctx, q, func(row pgx.CollectableRow) (*product.Product, error) {
			var p product.Product
			return &p, row.Scan(&p.ID, &p.SKU, &p.CreatedAt)
		}, `SELECT id::bigint, sku::text, created_at::timestamptz FROM products WHERE id = ANY($1::bigint[])`, pgx.QueryExecModeCacheDescribe, ids)
	}, ids)
	byID := make(map[int64]*product.Product, len(products))
	for _, p := range products {
		byID[p.ID] = p
	}
	return byID, err
}

// A batch travels as JSON, since the images of many products make no rectangular array. Its
// columns have names of their own, so that RETURNING can name those of products.
const (
	batchTable = `json_to_recordset($1::text::json) AS batch(i bigint, s text, n text, d text, c text,
		p bigint, u text, k bigint, a boolean, m text[], t text, r bigint, o text)`
	batchFields  = `s, n, d, c, p, u, k, a, m, t::json, nullif(r, 0), o`
	insertAllSQL = `INSERT INTO products (` + fieldColumns + `) SELECT ` + batchFields + ` FROM ` + batchTable + `
		ON CONFLICT DO NOTHING RETURNING ` + columns
	lockFreeSQL  = selectByIDs + ` FOR NO KEY UPDATE SKIP LOCKED`
	updateAllSQL = `UPDATE products SET (` + fieldColumns + `) = (` + batchFields + `), ` + nextVersion + `
		FROM ` + batchTable + ` WHERE id = batch.i AND id = ANY($2::bigint[]) RETURNING ` + columns
)

type batchRow struct {
	ID          int64    `json:"i"`
	SKU         string   `json:"s"`
	Name        string   `json:"n"`
	Description string   `json:"d"`
	Category    string   `json:"c"`
	PriceMinor  int64    `json:"p"`
	Currency    string   `json:"u"`
	Stock       int64    `json:"k"`
	Active      bool     `json:"a"`
	Images      []string `json:"m"`
	Attributes  string   `json:"t"`
	CompareAt   int64    `json:"r"`
	StockPolicy string   `json:"o"`
}

func batchRowOf(id int64, f product.Fields) batchRow {
	return batchRow{id, f.SKU, f.Name, f.Description, f.Category, f.PriceMinor, f.Currency, f.Stock, f.Active, f.Images,
		string(f.Attributes), f.CompareAtMinor, f.StockPolicy.String()}
}

func (t *tx) all(ctx context.Context, sql string, args ...any) (products []product.Product, err error) {
	t.queued.Queue(sql, args...).Query(func(rows pgx.Rows) (err error) {
		products, err = pgx.CollectRows(rows, scanProduct)
		return err
	})
	err = t.flush(ctx)
	return products, err
}

func (t *tx) writeAll(ctx context.Context, sql string, batch []batchRow, args ...any) error {
	data, err := json.Marshal(batch)
	if err != nil {
		return fmt.Errorf("encode a batch: %w", err)
	}
	t.wrote, err = t.all(ctx, sql, append(params{string(data)}, args...)...)
	return err
}

// InsertAll adds products in one transaction, and returns them. It leaves out those whose SKU is taken.
func (s *Store) InsertAll(ctx context.Context, products []product.Fields) ([]product.Product, error) {
	batch := make([]batchRow, len(products))
	for i, f := range products {
		batch[i] = batchRowOf(0, f)
	}
	return s.transact(ctx, func(ctx context.Context, t *tx) error { return t.writeAll(ctx, insertAllSQL, batch) })
}

// UpdateAll gives products the fields that change makes of them, in one transaction, and returns them.
// It leaves out those that are locked or gone, and those for which change reports false.
func (s *Store) UpdateAll(ctx context.Context, ids []int64, change func(product.Product) (product.Fields, bool)) ([]product.Product, error) {
	return s.transact(ctx, func(ctx context.Context, t *tx) error {
		// An import changes the table's size as it runs, which a plan that is kept would miss.
		t.queued.Queue(`SET LOCAL plan_cache_mode = force_custom_plan`)
		locked, err := t.all(ctx, lockFreeSQL, ids)
		if err != nil {
			return err
		}
		var batch []batchRow
		for _, p := range locked {
			if f, changed := change(p); changed {
				batch = append(batch, batchRowOf(p.ID, f))
			}
		}
		return t.writeAll(ctx, updateAllSQL, batch, ids)
	})
}
