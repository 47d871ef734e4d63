package product

import (
	"context"
	"strconv"
	"unsafe"

	"example.com/shelflife"
	"example.com/shelflife/internal/pattern"
	"example.com/shelflife/pg"
)

// NewService returns the catalog on a classic strategy. That has no tags, so reads
// by SKU and of categories go to the database. Caches.Service is the default.
func NewService(store *Store, c pattern.Cache) *Service {
	return &Service{store: store, products: classic{c}}
}

type classic struct{ pattern.Cache }

func (c classic) read(ctx context.Context, id int64) (Item, error) {
	result, err := c.Read(ctx, Key(id))
	return itemOf(result), err
}

func (c classic) readMany(ctx context.Context, ids []int64) ([]Item, error) {
	keys := make([]string, len(ids))
	for i, id := range ids {
		keys[i] = Key(id)
	}
	results, err := c.ReadMany(ctx, keys)
	if err != nil {
		return nil, err
	}
	items := make([]Item, len(results))
	for i, result := range results {
		items[i] = itemOf(result)
	}
	return items, nil
}

// itemOf shares the row's bytes, which nobody may modify. A copy on each hit would handicap these strategies against the default.
func itemOf(r pattern.Result) Item {
	return Item{
		Value: Rendered{Version: r.Version, JSON: unsafe.String(unsafe.SliceData(r.Data), len(r.Data))}, Found: r.Found(),
		Tier: shelflife.Tier(r.Tier), Stored: r.Stored, Collapsed: r.Collapsed, Source: r.Source,
	}
}

// write locks only a product that is named by its id, and hands the strategy the rows that were written.
func (c classic) write(ctx context.Context, lock []ref, commit commit) error {
	key := ""
	if len(lock) == 1 && lock[0].sku == "" {
		key = Key(lock[0].id)
	}
	return c.Write(ctx, key, func(ctx context.Context) ([]pattern.Row, error) {
		wrote, err := commit(ctx)
		rows := make([]pattern.Row, len(wrote))
		for i, p := range wrote {
			rows[i] = pattern.Row{Key: Key(p.ID), Version: pattern.Absent}
			if p.exists() {
				rows[i].Version = p.Version
				rows[i].Data, _ = p.Encode() // A product that JSON cannot hold fails its write.
			}
		}
		return rows, err
	})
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
