package product

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/pg"
)

// The size of a page.
const (
	DefaultLimit = 20
	MaxLimit     = 100
)

// Query selects a page of products. Its zero value is the first page of all of them, by id.
type Query struct {
	SKU      *string
	Category *string
	Active   *bool
	InStock  *bool // whether one unit can be bought
	MinPrice *int64
	MaxPrice *int64
	Search   string // words, each a substring of the name or the SKU, in any case

	Sort   string // id, name, price or updated_at; a leading - reverses
	Cursor string // the NextCursor of the page before
	Limit  *int64
}

// Page is one page of products.
type Page struct {
	Items      []string // the JSON of each
	NextCursor string   // empty on the last page
}

// Faults returns the rules that the query breaks, under the names of its HTTP parameters.
func (q Query) Faults() FieldErrors {
	var faults FieldErrors
	if q.SKU != nil {
		faults.checkText("sku", *q.SKU, MaxSKU)
	}
	if q.Category != nil {
		faults.checkText("category", *q.Category, MaxCategory)
	}
	if q.MinPrice != nil {
		faults.checkRange("min_price", *q.MinPrice, 0, MaxInteger)
	}
	if q.MaxPrice != nil {
		faults.checkRange("max_price", *q.MaxPrice, 0, MaxInteger)
	}
	if q.MinPrice != nil && q.MaxPrice != nil && *q.MinPrice > *q.MaxPrice {
		faults.Add("min_price", "is above max_price")
	}
	faults.checkText("q", q.Search, MaxName)
	if q.Limit != nil {
		faults.checkRange("limit", *q.Limit, 1, MaxLimit)
	}
	if order, ok := parseOrder(q.Sort); !ok {
		faults.Add("sort", fmt.Sprintf("must be id, name, price or updated_at, with - in front to reverse, not %q", excerpt(q.Sort)))
	} else if _, err := order.parseCursor(q.Cursor); err != nil {
		faults.Add("cursor", err.Error())
	}
	return faults
}

// List reads a page on the server that route picks.
func (s *Store) List(ctx context.Context, route pg.Route, q Query) (Page, pg.Source, error) {
	if faults := q.Faults(); faults != nil {
		return Page{}, "", faults.Err(Malformed)
	}
	order, _ := parseOrder(q.Sort)
	after, _ := order.parseCursor(q.Cursor)
	limit := q.limit()

	where := &conditions{sql: "true"}
	if after != nil {
		order.after(where, after)
	}
	past := where.sql
	q.filter(where)
	orderBy := order.sql()
	if q.Category != nil {
		orderBy = order.sqlWithin(categoryKey)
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
		return Page{}, source, fmt.Errorf("list products: %w", err)
	}

	var page Page
	if len(products) > limit {
		products = products[:limit]
		if page.NextCursor, err = order.cursorAt(products[limit-1]); err != nil {
			return Page{}, source, err
		}
	}
	for _, p := range products {
		rendered, err := p.render()
		if err != nil {
			return Page{}, source, err
		}
		page.Items = append(page.Items, rendered.JSON)
	}
	return page, source, nil
}

func (q Query) limit() int { return int(*cmp.Or(q.Limit, new(int64(DefaultLimit)))) }

const (
	categoryKey = "text_key(category)"
	// With a plain =, the planner could drop the category from the order, and walk all products
	// by price in the hope that this category's are spread evenly among them.
	inCategory = categoryKey + " = ANY (ARRAY[text_key(%s)])"
)

// filter gives each value its own type, as the owner of the table may have given a column one that cannot hold it.
func (q Query) filter(where *conditions) {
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
func (c *conditions) and(format string, values params) {
	placeholders := make(params, len(values))
	for i, value := range values {
		placeholders[i] = c.param(value)
	}
	c.sql += " AND " + fmt.Sprintf(format, placeholders...)
}

// param adds an argument, and returns its placeholder.
func (c *conditions) param(value any) string {
	c.args = append(c.args, value)
	return fmt.Sprintf("$%d", len(c.args))
}
