package product

import (
	"strconv"
	"strings"
)

// searchReach is how many products a search looks at in the page's order, for each that it must return.
const searchReach = 50

// maxWords bounds the size of a search's statement.
const maxWords = 12

// searchWords splits a search at its spaces. Any words past the limit stay together, so a whole name still finds its product.
func searchWords(text string) []string {
	words := strings.Fields(TextKey(text))
	if len(words) > maxWords {
		return append(words[:maxWords-1], strings.Join(words[maxWords-1:], " "))
	}
	return words
}

// searchSQL selects the first n products, by orderBy, that meet where and hold every word. The words are placeholders.
//
// There are two ways to them: sort all the matches, or walk the order and test each product. The planner
// cannot choose, as it knows neither how many match nor where in the order they lie, and a walk that meets
// none reads the whole catalog at random. So the statement chooses as it runs: it walks only if matches
// are many, and only so far. Postgres computes a CTE just as far as it is read.
//
// strpos decides a match, and has no wildcards; the grams narrow it down through their index. They are
// behind a subquery because the estimate for a common word would have Postgres compile the statement.
// pg_backend_pid keeps out parallel workers, whose start takes fifty times as long as finding a rare word.
func searchSQL(words []string, where, orderBy string, n int) string {
	each := func(sql, between string) string {
		parts := make([]string, len(words))
		for i, word := range words {
			parts[i] = strings.ReplaceAll(sql, "{word}", "search_fold("+word+")")
		}
		return strings.Join(parts, between)
	}
	holds := each(`(strpos(s.name, {word}) > 0 OR strpos(s.sku, {word}) > 0)`, " AND ")
	return strings.NewReplacer("{where}", where, "{order}", orderBy,
		"{n}", strconv.Itoa(n), "{reach}", strconv.Itoa(n*searchReach)).Replace(`
		WITH matches AS MATERIALIZED (
			SELECT id FROM product_search s WHERE pg_backend_pid() > 0 AND ` + holds + ` AND (` + each(`length({word}) < 3`, " AND ") + `
				OR search_grams(s.name || ' ' || s.sku) @> (SELECT ` + each(`search_probes({word})`, " || ") + `))
		), walk AS MATERIALIZED (
			SELECT id FROM products WHERE {where} ORDER BY {order} LIMIT {reach}
		), met AS MATERIALIZED (
			SELECT id FROM walk WHERE (SELECT ` + holds + ` FROM product_search s WHERE s.id = walk.id) LIMIT {n}
		)
		SELECT ` + columns + `
		FROM unnest(CASE
			WHEN EXISTS (SELECT FROM matches OFFSET {reach} / 4)
				AND ((SELECT count(*) FROM met) = {n} OR (SELECT count(*) FROM walk) < {reach})
			THEN ARRAY(TABLE met) ELSE ARRAY(TABLE matches) END) AS candidate,
			LATERAL (SELECT * FROM products WHERE id = candidate OFFSET 0) AS products
		WHERE {where} ORDER BY {order} LIMIT {n}`)
}
