// Package productsql is the catalog's SQL: its Store, and the loaders and triggers of its caches.
// caches.go joins those to a hub, as any service would.
package productsql

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/internal/pattern"
	"example.com/shelflife/internal/postgres"
	"example.com/shelflife/internal/product"
	"example.com/shelflife/pg"
)

// Store keeps products in Postgres. It is a product.Store.
type Store struct {
	// OnLoad, if set, hears which server answered each load of a classic strategy.
	OnLoad func(pg.Source)

	db *postgres.DB
}

// NewStore returns the store of a migrated database.
func NewStore(db *postgres.DB) *Store {
	return &Store{db: db}
}

const (
	fieldColumns = `sku, name, description, category, price_minor, currency, stock, active, images, attributes, compare_at_minor, stock_policy`

	// columns have the same types whatever the owner of the table has made of them, or every plan that
	// a connection or a pooler has cached would fail. A cast to numeric, unlike one to bigint, rounds
	// nothing. An optional field that is NULL reads as empty.
	columns = `id::bigint, sku::text COLLATE "C", name::text COLLATE "C" AS title,
		coalesce(description::text, '') COLLATE "C", coalesce(category::text, '') COLLATE "C",
		price_minor::numeric AS price, currency::text COLLATE "C", coalesce(stock::numeric, 0), coalesce(active::boolean, false),
		coalesce(array_remove(images::text[], NULL), '{}') COLLATE "C", coalesce(attributes::json, '{}'),
		coalesce(compare_at_minor::numeric, 0), coalesce(nullif(stock_policy::text, 'counted'), '') COLLATE "C",
		version::bigint, created_at::timestamptz, updated_at::timestamptz`

	selectByID  = `SELECT ` + columns + ` FROM products WHERE id = $1::bigint`
	selectByIDs = `SELECT ` + columns + ` FROM products WHERE id = ANY($1::bigint[])`
)

func scanProduct(row pgx.CollectableRow) (product.Product, error) {
	var p product.Product
	err := row.Scan(&p.ID, &p.SKU, &p.Name, &p.Description, &p.Category, &p.PriceMinor, &p.Currency,
		&p.Stock, &p.Active, &p.Images, (*[]byte)(&p.Attributes), &p.CompareAtMinor, (*string)(&p.StockPolicy),
		&p.Version, &p.CreatedAt, &p.UpdatedAt)
	if bad, ok := errors.AsType[pgx.ScanArgError](err); ok {
		column := strings.Split(`id, `+fieldColumns+`, version, created_at, updated_at`, ", ")[bad.ColumnIndex]
		return p, product.Unfit(fmt.Sprintf("the %s of product %d is NULL or no value of its type", column, p.ID), err)
	}
	if err == nil && (p.Version < 1 || p.Version >= product.MaxInteger) {
		return p, product.Unfit(fmt.Sprintf("the version of product %d is out of range", p.ID), nil)
	}
	p.CreatedAt, p.UpdatedAt = p.CreatedAt.UTC(), p.UpdatedAt.UTC()
	return p, err
}

// findSQL is the statement that reads the product that r names.
func findSQL(r product.Ref) (string, params) {
	if r.SKU != "" {
		return `SELECT ` + columns + ` FROM products` + bySKU, params{r.SKU}
	}
	return selectByID, params{r.ID}
}

// loadProducts reads the products that exist of these, in one query.
func loadProducts(ctx context.Context, q pg.Querier, ids []int64) (map[int64]product.Rendered, error) {
	// Postgres keeps a plan for the single id, but plans an array anew on each call.
	sql, args := selectByIDs, params{ids}
	if len(ids) == 1 {
		sql, args = selectByID, params{ids[0]}
	}
	products, err := collect(ctx, q, scanProduct, sql, args...)
	if err != nil {
		return nil, fmt.Errorf("load products: %w", err)
	}
	found := make(map[int64]product.Rendered, len(products))
	for _, p := range products {
		if found[p.ID], err = p.Render(); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// load runs a loader on the server that route picks.
func load[K, V any](ctx context.Context, route pg.Route, loader func(context.Context, pg.Querier, K) (V, error), key K) (value V, source pg.Source, err error) {
	source, err = route(ctx, func(ctx context.Context, q pg.Querier) (err error) {
		value, err = loader(ctx, q, key)
		return err
	})
	return value, source, err
}

// params are the arguments of a statement, as pgx takes them.
type params = []any

func query(ctx context.Context, route pg.Route, sql string, args params) ([]product.Product, pg.Source, error) {
	return load(ctx, route, func(ctx context.Context, q pg.Querier, args params) ([]product.Product, error) {
		return collect(ctx, q, scanProduct, sql, args...)
	}, args)
}

func collect[T any](ctx context.Context, q pg.Querier, scan pgx.RowToFunc[T], sql string, args ...any) ([]T, error) {
	rows, err := q.Query(ctx, sql, args...)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, scan)
}

// skuIs is the SQL condition that a product's SKU looks like the text in param. Each half has an index.
func skuIs(param string) string {
	return `(sku = text_key(` + param + `) OR octet_length(sku) <> length(sku) AND text_key(sku) = text_key(` + param + `))`
}

// bySKU ends a query of the product that the SKU in $1 names. Among twins, the very spelling wins, and then the oldest.
var bySKU = firstWithSKU("$1")

func firstWithSKU(param string) string {
	return ` WHERE ` + skuIs(param) + ` ORDER BY products.sku <> ` + param + `, products.id LIMIT 1`
}

// Loader returns a loader for a classic strategy. It reads all its keys in one query, on the
// server that route picks, and gives one row for each key, in order.
func (s *Store) Loader(route pg.Route) pattern.Loader {
	return func(ctx context.Context, keys []string) ([]pattern.Row, error) {
		ids := make([]int64, len(keys))
		for i, key := range keys {
			ids[i], _ = strconv.ParseInt(key, 10, 64) // a key that is no id finds nothing
		}
		products, source, err := load(ctx, route, loadProducts, ids)
		if err != nil {
			return nil, err
		}
		if s.OnLoad != nil {
			s.OnLoad(source)
		}
		rows := make([]pattern.Row, len(keys))
		for i, key := range keys {
			rows[i] = pattern.Row{Key: key, Version: pattern.Absent, Source: string(source)}
			if p, ok := products[ids[i]]; ok {
				rows[i].Version, rows[i].Data = p.Version, []byte(p.JSON)
			}
		}
		return rows, nil
	}
}
