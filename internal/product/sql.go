package product

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/internal/postgres"
	"example.com/shelflife/pg"
)

// Store keeps products in Postgres.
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

func scanProduct(row pgx.CollectableRow) (Product, error) {
	var p Product
	err := row.Scan(&p.ID, &p.SKU, &p.Name, &p.Description, &p.Category, &p.PriceMinor, &p.Currency,
		&p.Stock, &p.Active, &p.Images, (*[]byte)(&p.Attributes), &p.CompareAtMinor, (*string)(&p.StockPolicy),
		&p.Version, &p.CreatedAt, &p.UpdatedAt)
	if bad, ok := errors.AsType[pgx.ScanArgError](err); ok {
		column := strings.Split(`id, `+fieldColumns+`, version, created_at, updated_at`, ", ")[bad.ColumnIndex]
		return p, unfit(fmt.Sprintf("the %s of product %d is NULL or no value of its type", column, p.ID), err)
	}
	if err == nil && (p.Version < 1 || p.Version >= MaxInteger) {
		return p, unfit(fmt.Sprintf("the version of product %d is out of range", p.ID), nil)
	}
	p.CreatedAt, p.UpdatedAt = p.CreatedAt.UTC(), p.UpdatedAt.UTC()
	return p, err
}

// find is the statement that reads the product that r names.
func (r ref) find() (string, params) {
	if r.sku != "" {
		return `SELECT ` + columns + ` FROM products` + bySKU, params{r.sku}
	}
	return selectByID, params{r.id}
}

// loadProducts reads the products that exist of these, in one query.
func loadProducts(ctx context.Context, q pg.Querier, ids []int64) (map[int64]Rendered, error) {
	// Postgres keeps a plan for the single id, but plans an array anew on each call.
	sql, args := selectByIDs, params{ids}
	if len(ids) == 1 {
		sql, args = selectByID, params{ids[0]}
	}
	products, err := collect(ctx, q, scanProduct, sql, args...)
	if err != nil {
		return nil, fmt.Errorf("load products: %w", err)
	}
	found := make(map[int64]Rendered, len(products))
	for _, p := range products {
		if found[p.ID], err = p.render(); err != nil {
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

func query(ctx context.Context, route pg.Route, sql string, args params) ([]Product, pg.Source, error) {
	return load(ctx, route, func(ctx context.Context, q pg.Querier, args params) ([]Product, error) {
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
