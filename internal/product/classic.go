package product

import (
	"context"
	"unsafe"

	"example.com/shelflife"
	"example.com/shelflife/internal/pattern"
)

// NewService returns the catalog on a classic strategy. That has no tags, so reads
// by SKU and of categories go to the database. Caches.Service is the default.
func NewService(store Store, c pattern.Cache) *Service {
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
func (c classic) write(ctx context.Context, lock []Ref, commit Commit) error {
	key := ""
	if len(lock) == 1 && lock[0].SKU == "" {
		key = Key(lock[0].ID)
	}
	return c.Write(ctx, key, func(ctx context.Context) ([]pattern.Row, error) {
		wrote, err := commit(ctx)
		rows := make([]pattern.Row, len(wrote))
		for i, p := range wrote {
			rows[i] = pattern.Row{Key: Key(p.ID), Version: pattern.Absent}
			if p.Exists() {
				rows[i].Version = p.Version
				rows[i].Data, _ = p.Encode() // A product that JSON cannot hold fails its write.
			}
		}
		return rows, err
	})
}
