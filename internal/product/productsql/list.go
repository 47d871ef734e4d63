package productsql

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/internal/product"
	"example.com/shelflife/pg"
)

// List reads a page on the server that route picks.
func (s *Store) List(ctx context.Context, route pg.Route, q product.Query) (product.Page, pg.Source, error) {
	if faults := q.Faults(); faults != nil {
		return product.Page{}, "", faults.Err(product.Malformed)
	}
	order, _ := product.ParseOrder(q.Sort)
	after, _ := order.ParseCursor(q.Cursor)
	limit := q.Size()

	where := &conditions{sql: "true"}
	if after != nil {
		where.after(order, after)
	}
	past := where.sql
	where.filter(q)
	orderBy := orderSQL(order)
	if q.Category != nil {
		orderBy = orderInCategorySQL(order)
	}
	// One row too many shows whether another page follows.
	sql := fmt.Sprintf("SELECT %s FROM products WHERE %s ORDER BY %s LIMIT %d", columns, where.sql, orderBy, limit+1)
	if words := searchWords(q.Search); len(words) > 0 {
		for i, word := range words {
			words[i] = where.param(word)
		}
		sql = search{words: words, where: where.sql, orderBy: orderBy, n: limit + 1, order: order, past: past}.sql()
	}
	// The best plan depends on the values, so Postgres must not settle on a generic one,
	// as it would for a prepared statement.
	products, source, err := query(ctx, route, sql, append(params{pgx.QueryExecModeCacheDescribe}, where.args...))
	if err != nil {
		return product.Page{}, source, fmt.Errorf("list products: %w", err)
	}

	var page product.Page
	if len(products) > limit {
		products = products[:limit]
		if page.NextCursor, err = order.CursorAt(products[limit-1]); err != nil {
			return product.Page{}, source, err
		}
	}
	for _, p := range products {
		rendered, err := p.Render()
		if err != nil {
			return product.Page{}, source, err
		}
		page.Items = append(page.Items, rendered.JSON)
	}
	return page, source, nil
}

const (
	categoryKey = "text_key(category)"
	// With a plain =, the planner could drop the category from the order, and walk all products
	// by price in the hope that this category's are spread evenly among them.
	inCategory = categoryKey + " = ANY (ARRAY[text_key(%s)])"
)

// filter gives each value its own type, as the owner of the table may have given a column one that cannot hold it.
func (where *conditions) filter(q product.Query) {
	if q.SKU != nil {
		where.and("id = (SELECT id FROM products"+firstWithSKU("%[1]s")+")", params{strings.TrimSpace(*q.SKU)})
	}
	if q.Category != nil {
		where.and(inCategory, params{strings.TrimSpace(*q.Category)})
	}
	if q.Active != nil {
		where.and("active::boolean = %s::boolean", params{*q.Active})
	}
	if q.InStock != nil {
		where.and(inStockSQL+" = %s::boolean", params{*q.InStock})
	}
	if q.MinPrice != nil {
		where.and("price_minor >= %s::bigint", params{*q.MinPrice})
	}
	if q.MaxPrice != nil {
		where.and("price_minor <= %s::bigint", params{*q.MaxPrice})
	}
}

// conditions is a WHERE clause whose values all travel as arguments.
type conditions struct {
	sql  string
	args params
}

// and adds a condition, with a placeholder for each value at the verbs of format.
func (where *conditions) and(format string, values params) {
	placeholders := make(params, len(values))
	for i, value := range values {
		placeholders[i] = where.param(value)
	}
	where.sql += " AND " + fmt.Sprintf(format, placeholders...)
}

// param adds an argument, and returns its placeholder.
func (where *conditions) param(value any) string {
	where.args = append(where.args, value)
	return fmt.Sprintf("$%d", len(where.args))
}

// inStockSQL is the condition that one unit of a product can be bought.
const inStockSQL = `(coalesce(stock, 0) > 0 OR coalesce(stock_policy::text, 'counted') <> 'counted')`
