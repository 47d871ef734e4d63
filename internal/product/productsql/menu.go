package productsql

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"example.com/shelflife/pg"
)

// The menu is the sum of cached counts, one for each block of 8,192 ids, so a change has only its
// own block counted again. Unlike a table of counts, these cost a writer no lock and cannot drift.
const (
	blockBits = "13"
	blockSQL  = `(id::bigint >> ` + blockBits + `)`
	// mostBlocks is reached by 16 million products, or by far fewer that were loaded with scattered ids.
	mostBlocks = 2000
	// blocksPerLoad lets a count that runs out of time keep most of its work for the next try.
	blocksPerLoad = 16
)

type categoryCount struct {
	Name     string `json:"name"`
	Products int64  `json:"products"`
}

const (
	// blocksSQL finds the blocks that hold a product, with one step down the primary key for each.
	blocksSQL = `
		WITH RECURSIVE firsts (id) AS (
			SELECT min(id) FROM products
			UNION ALL
			SELECT (SELECT min(id) FROM products WHERE id > (firsts.id::bigint | ((1 << ` + blockBits + `) - 1))) FROM firsts WHERE id IS NOT NULL)
		SELECT ` + blockSQL + ` FROM firsts WHERE id IS NOT NULL LIMIT $1::int`

	spellingsSQL = `SELECT coalesce(category::text, '') COLLATE "C", count(*) FROM products WHERE active::boolean %s GROUP BY 1`
	inBlock      = `AND id >= ($1::bigint << ` + blockBits + `) AND id <= (($1::bigint << ` + blockBits + `) | ((1 << ` + blockBits + `) - 1))`

	// menuSQL takes counts by spelling, so that text_key runs for each of those and not for each product.
	menuSQL = `
		SELECT min(btrim(spelling)) COLLATE "und-x-icu" AS name, sum(products)::bigint FROM (%s) AS spellings (spelling, products)
		WHERE text_key(spelling) <> '' GROUP BY text_key(spelling) ORDER BY name`
	givenSpellingsSQL = `SELECT spelling COLLATE "C", products FROM unnest($1::text[], $2::bigint[]) AS given (spelling, products)`
)

// loadBlock counts a block's active products, for each spelling of a category.
func loadBlock(ctx context.Context, q pg.Querier, block int64) ([]categoryCount, error) {
	return countCategories(ctx, q, fmt.Sprintf(spellingsSQL, inBlock), block)
}

// loadMenu counts the whole catalog in one pass.
func loadMenu(ctx context.Context, q pg.Querier, _ struct{}) (string, error) {
	return renderMenu(ctx, q, fmt.Sprintf(spellingsSQL, ""))
}

// menuOfBlocks returns a loader that gives what loadMenu would, from the counts that get has.
func menuOfBlocks(get func(context.Context, []int64) (map[int64][]categoryCount, error)) func(context.Context, pg.Querier, struct{}) (string, error) {
	return func(ctx context.Context, q pg.Querier, all struct{}) (string, error) {
		blocks, err := collect(ctx, q, pgx.RowTo[int64], blocksSQL, mostBlocks+1)
		if err != nil {
			return "", fmt.Errorf("count the categories: %w", err)
		}
		if len(blocks) <= 1 || len(blocks) > mostBlocks {
			return loadMenu(ctx, q, all)
		}

		sums := map[string]int64{}
		for some := range slices.Chunk(blocks, blocksPerLoad) {
			counted, err := get(ctx, some)
			if err != nil {
				return "", err
			}
			for _, counts := range counted {
				for _, count := range counts {
					sums[count.Name] += count.Products
				}
			}
		}
		spellings := slices.Collect(maps.Keys(sums))
		products := make([]int64, len(spellings))
		for i, spelling := range spellings {
			products[i] = sums[spelling]
		}
		return renderMenu(ctx, q, givenSpellingsSQL, spellings, products)
	}
}

// renderMenu leaves it to Postgres to join the spellings and order the names, as it has the collation.
func renderMenu(ctx context.Context, q pg.Querier, spellings string, args ...any) (string, error) {
	items, err := countCategories(ctx, q, fmt.Sprintf(menuSQL, spellings), args...)
	if err != nil {
		return "", err
	}
	menu, err := json.Marshal(map[string][]categoryCount{"items": items})
	return string(menu), err
}

func countCategories(ctx context.Context, q pg.Querier, sql string, args ...any) ([]categoryCount, error) {
	counts, err := collect(ctx, q, pgx.RowToStructByPos[categoryCount], sql, args...)
	if err != nil {
		return nil, fmt.Errorf("count the categories: %w", err)
	}
	return counts, nil
}
