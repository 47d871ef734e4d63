package productsql

import (
	"strconv"
	"strings"

	"example.com/shelflife/internal/product"
)

// searchReach is how many products a search looks at in the page's order, for each that it must return.
const searchReach = 50

// maxWords bounds the size of a search's statement.
const maxWords = 12

// searchWords splits a search at its spaces. Any words past the limit stay together, so a whole name still finds its product.
func searchWords(text string) []string {
	words := strings.Fields(product.TextKey(text))
	if len(words) > maxWords {
		return append(words[:maxWords-1], strings.Join(words[maxWords-1:], " "))
	}
	return words
}

// A search selects the first n products, by orderBy, that meet where and hold every word.
type search struct {
	words          []string // placeholders
	where, orderBy string
	n              int

	// order and past are the parts of orderBy and where that come from the sort and the cursor alone.
	order product.Order
	past  string
}

// There are two ways to the products: sort all the matches, or walk the order and test each product. The planner
// cannot choose, as it knows neither how many match nor where in the order they lie, and a walk that meets
// none reads the whole catalog at random. So the statement chooses as it runs: it walks only if matches
// are many, and only so far. Postgres computes a CTE just as far as it is read.
//
// The search table can itself sort the matches by name or by id. Then only the first of them need
// their products read, unless the filters leave too few of those. A row that was added by hand may have no title to sort by.
//
// strpos decides a match, and has no wildcards; the grams narrow it down through their index. They are behind
// a subquery, and strpos behind a cast, because a high estimate would have Postgres compile the statement.
// pg_backend_pid keeps out parallel workers, whose start takes fifty times as long as finding a rare word.
const searchSQL = `
	WITH matches AS MATERIALIZED (
		SELECT id, {title} AS name FROM product_search s WHERE pg_backend_pid() > 0 AND ({holds})::int = 1
			AND ({all short} OR search_grams(s.name || ' ' || s.sku) @> (SELECT {probes}))
	), walk AS MATERIALIZED (
		SELECT id FROM products WHERE {where} ORDER BY {order} LIMIT {reach}
	), met AS MATERIALIZED (
		SELECT id FROM walk WHERE (SELECT {holds} FROM product_search s WHERE s.id = walk.id) LIMIT {n}
	), firsts AS MATERIALIZED (
		SELECT id FROM matches WHERE name IS NOT NULL AND {past} ORDER BY {sort} LIMIT {reach} / 5
	), kept AS MATERIALIZED (
		SELECT id FROM firsts WHERE (SELECT {where} FROM products WHERE id = firsts.id) LIMIT {n}
	)
	SELECT ` + columns + `
	FROM unnest(CASE
		WHEN NOT EXISTS (SELECT FROM matches OFFSET {reach} / 4) THEN ARRAY(SELECT id FROM matches)
		WHEN (SELECT count(*) FROM met) = {n} OR (SELECT count(*) FROM walk) < {reach} THEN ARRAY(TABLE met)
		WHEN (SELECT count(*) FROM kept) = {n} THEN ARRAY(TABLE kept) || ARRAY(SELECT id FROM matches WHERE name IS NULL)
		ELSE ARRAY(SELECT id FROM matches) END) AS candidate,
		LATERAL (SELECT * FROM products WHERE id = candidate OFFSET 0) AS products
	WHERE {where} ORDER BY {order} LIMIT {n}`

func (s search) sql() string {
	each := func(sql, between string) string {
		parts := make([]string, len(s.words))
		for i, word := range s.words {
			parts[i] = strings.ReplaceAll(sql, "{word}", "search_fold("+word+")")
		}
		return strings.Join(parts, between)
	}
	title, past, sort := "s.title", s.past, orderSQL(s.order)
	if s.order.Field == product.ByID {
		title = "''::text"
	} else if s.order.Field != product.ByName {
		title, past, sort = "NULL::text", "false", product.ByID
	}
	return strings.NewReplacer(
		"{holds}", each(`(strpos(s.name, {word}) > 0 OR strpos(s.sku, {word}) > 0)`, " AND "),
		"{all short}", each(`length({word}) < 3`, " AND "), "{probes}", each(`search_probes({word})`, " || "),
		"{title}", title, "{past}", past, "{sort}", sort, "{where}", s.where, "{order}", s.orderBy,
		"{n}", strconv.Itoa(s.n), "{reach}", strconv.Itoa(s.n*searchReach),
	).Replace(searchSQL)
}
