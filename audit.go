package shelflife

import (
	"context"

	"example.com/shelflife/internal/cache"
)

// Entry is a value as it is stored, for audits.
type Entry struct {
	Key Key
	// Cached is false if Redis holds nothing that a read would be given.
	Cached, Found bool
	Version       int64 // as stored; 1 without Spec.Version
	Data          []byte
}

// Scan passes the keys that have an entry in Redis to visit, a page at a time.
// A key may come twice, and on a Cluster visit runs concurrently.
func (c *Cache[K, V]) Scan(ctx context.Context, visit func(keys []K) error) error {
	return c.rows.Keys(ctx, func(spellings []string) error {
		var keys []K
		for _, spelling := range spellings {
			if key, ours := c.unspell(spelling); ours {
				keys = append(keys, key)
			}
		}
		return visit(keys)
	})
}

// Peek returns what Redis holds for each key, and changes nothing.
func (c *Cache[K, V]) Peek(ctx context.Context, keys []K) ([]Entry, error) {
	results, err := c.rows.Peek(ctx, c.spellAll(keys))
	entries := make([]Entry, len(results))
	for i, result := range results {
		if entries[i].Key = c.Key(keys[i]); result.Tier != "" {
			entries[i] = entryOf(entries[i].Key, result.Row)
		}
	}
	return entries, err
}

// Expect returns what a load would store for each key now, and changes nothing.
// An Entry from Peek that differs for longer than a write takes is stale.
func (c *Cache[K, V]) Expect(ctx context.Context, keys []K) ([]Entry, error) {
	spellings := c.spellAll(keys)
	rows, err := c.load(ctx, spellings)
	if err != nil {
		return nil, err
	}
	byKey := make(map[string]cache.Row, len(rows))
	for _, row := range rows {
		byKey[row.Key] = row.Row
	}
	entries := make([]Entry, len(keys))
	for i, key := range keys {
		entries[i] = entryOf(c.Key(key), byKey[spellings[i]])
	}
	return entries, nil
}

func (c *Cache[K, V]) spellAll(keys []K) []string {
	spellings := make([]string, len(keys))
	for i, key := range keys {
		spellings[i] = c.spell(key)
	}
	return spellings
}

func entryOf(key Key, row cache.Row) Entry {
	return Entry{Key: key, Cached: true, Found: row.Found(), Version: row.Version, Data: row.Data}
}
