package product

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"example.com/shelflife/pg"
)

// idsBySKU gives the id of the product whose SKU has each TextKey, or twins.
func (s *Store) idsBySKU(ctx context.Context, route pg.Route, keys []string) (ids map[string]int64, source pg.Source, err error) {
	ids = map[string]int64{}
	for _, key := range keys {
		var owners []int64
		if owners, source, err = collect(ctx, route, pgx.RowTo[int64], `SELECT id::bigint FROM products WHERE `+skuIs("$1"), key); err != nil {
			return nil, source, fmt.Errorf("look up a SKU: %w", err)
		}
		if len(owners) == 1 {
			ids[key] = owners[0]
		} else if len(owners) > 1 {
			ids[key] = twins
		}
	}
	return ids, source, nil
}

// listings leaves out the empty ones. As "not found" they live briefly, and are stored at a bounded rate.
func (s *Store) listings(ctx context.Context, route pg.Route, keys []listingKey) (all map[listingKey]listing, source pg.Source, err error) {
	all = map[listingKey]listing{}
	for _, key := range keys {
		o, _ := parseOrder(key.Sort)
		sortedBy := map[string]string{byID: `''`, byName: byName, byPrice: `trim_scale(price_minor::numeric)::text`}[o.key]
		sql := fmt.Sprintf(`SELECT id::bigint, coalesce(%s, '') FROM products WHERE %s AND active::boolean ORDER BY %s LIMIT %d`,
			sortedBy, fmt.Sprintf(inCategory, "$1"), o.sqlWithin(categoryKey), key.Depth)
		var entries []listed
		if entries, source, err = collect(ctx, route, scanListed, sql, pgx.QueryExecModeCacheDescribe, key.Category); err != nil {
			return nil, source, fmt.Errorf("list a category: %w", err)
		}
		var packed []byte
		for _, entry := range entries {
			packed = append(packed, entry[:]...)
		}
		if packed != nil {
			all[key] = listing(packed)
		}
	}
	return all, source, nil
}

func scanListed(row pgx.CollectableRow) (listed, error) {
	var id int64
	var sortedBy string
	err := row.Scan(&id, &sortedBy)
	return listedAs(id, sortedBy), err
}

// menuSQL groups twice, so that text_key runs for each spelling and not for each product.
const menuSQL = `
	SELECT min(btrim(spelling)) COLLATE "und-x-icu" AS name, sum(products)::bigint
	FROM (SELECT category::text COLLATE "C" AS spelling, count(*) AS products FROM products WHERE active::boolean GROUP BY 1) AS spellings
	WHERE text_key(spelling) <> '' GROUP BY text_key(spelling) ORDER BY name`

func (s *Store) menu(ctx context.Context, route pg.Route) (string, pg.Source, error) {
	type category struct {
		Name     string `json:"name"`
		Products int64  `json:"products"`
	}
	items, source, err := collect(ctx, route, pgx.RowToStructByPos[category], menuSQL)
	if err != nil {
		return "", source, fmt.Errorf("count the categories: %w", err)
	}
	menu, err := json.Marshal(map[string][]category{"items": items})
	return string(menu), source, err
}

func (s *Store) menus(ctx context.Context, route pg.Route, _ []struct{}) (map[struct{}]string, pg.Source, error) {
	menu, source, err := s.menu(ctx, route)
	return map[struct{}]string{{}: menu}, source, err
}
