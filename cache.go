package shelflife

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"example.com/shelflife/internal/cache"
)

var (
	// ErrNotFound is what Get returns for a key that the Loader left out.
	ErrNotFound = errors.New("not found")
	// ErrOverloaded reports a read that was shed, as too many were waiting. Answer it with 503.
	ErrOverloaded = cache.ErrOverloaded
)

// Tier says how a read was answered.
type Tier = cache.Tier

// The tiers, from the cheapest.
const (
	Near   = cache.Near   // a hit in this process's memory
	Redis  = cache.Redis  // a hit in Redis
	Miss   = cache.Miss   // not cached when the read began
	Bypass = cache.Bypass // loaded without Redis, which is failing
)

// Item is a value, and how the read came by it.
type Item[V any] struct {
	Value V
	Found bool

	Tier Tier
	// Stored reports that this read put the value in Redis, and Collapsed that another read's load answered it.
	Stored, Collapsed bool
	// Source is what the Loader passed to NoteSource.
	Source string
}

// Cache holds one kind of value. Each read gives the caller a value of its
// own, at least as new as any write that returned before the read began. A
// failing Redis is not an error: the value then comes from the Loader.
type Cache[K comparable, V any] struct {
	keyspace[K]
	loader Loader[K, V]
	spec   Spec[K, V]

	rows *cache.Cache
	near cache.Memory[K, nearValue[V]]
	// detach makes a shallow copy deep, and is nil if V refers to nothing that can change.
	detach   func(reflect.Value)
	copyable bool
}

// nearValue is kept decoded, unless decoding is the only way to copy a V.
type nearValue[V any] struct {
	value V
	data  []byte
	found bool
}

// Get returns the value for key, or ErrNotFound.
func (c *Cache[K, V]) Get(ctx context.Context, key K) (V, error) {
	item, err := c.Read(ctx, key)
	if err == nil && !item.Found {
		err = ErrNotFound
	}
	return item.Value, err
}

// GetMany returns the values that exist, with one call of the Loader for all
// the misses. It is not a snapshot: each value keeps the promise separately.
func (c *Cache[K, V]) GetMany(ctx context.Context, keys []K) (map[K]V, error) {
	items, err := c.ReadMany(ctx, keys)
	values := make(map[K]V, len(items))
	for i, item := range items {
		if item.Found {
			values[keys[i]] = item.Value
		}
	}
	return values, err
}

// Read is Get for a caller that wants to know who answered. "Not found" is not an error.
func (c *Cache[K, V]) Read(ctx context.Context, key K) (Item[V], error) {
	if kept := c.near.Get(key); kept != nil {
		return c.handOut(kept)
	}
	answer, err := c.rows.Fetch(ctx, c.spell(key))
	if err != nil {
		return Item[V]{}, err
	}
	return c.receive(ctx, key, answer)
}

// ReadMany is GetMany with an Item for each key, in order.
func (c *Cache[K, V]) ReadMany(ctx context.Context, keys []K) (items []Item[V], err error) {
	items = make([]Item[V], len(keys))
	var far []int
	var spellings []string
	for i, key := range keys {
		if kept := c.near.Get(key); kept == nil {
			far, spellings = append(far, i), append(spellings, c.spell(key))
		} else if items[i], err = c.handOut(kept); err != nil {
			return nil, err
		}
	}
	if len(far) == 1 && len(keys) > 1 { // As when one row of a busy page has changed: its readers share one load.
		if items[far[0]], err = c.Read(ctx, keys[far[0]]); err != nil {
			return nil, err
		}
		return items, nil
	}
	answers, err := c.rows.FetchMany(ctx, spellings)
	if err != nil {
		return nil, err
	}
	for n, i := range far {
		if items[i], err = c.receive(ctx, keys[i], answers[n]); err != nil {
			return nil, err
		}
	}
	return items, nil
}

// handOut gives a caller its own copy of what the near cache keeps.
func (c *Cache[K, V]) handOut(kept *nearValue[V]) (item Item[V], err error) {
	item.Value, item.Found, item.Tier = kept.value, kept.found, Near
	switch {
	case !kept.found:
	case !c.copyable:
		item.Value, err = c.spec.Codec.Decode(kept.data)
	case c.detach != nil:
		item.Value = c.deepCopy(kept.value)
	}
	return item, err
}

func (c *Cache[K, V]) deepCopy(value V) V {
	c.detach(reflect.ValueOf(&value).Elem())
	return value
}

// receive decodes an answer, and keeps it near if it may. A load is decoded
// too, so that a miss and a hit give the same value.
func (c *Cache[K, V]) receive(ctx context.Context, key K, answer cache.Answer) (Item[V], error) {
	kept, err := c.decode(answer.Row)
	if err != nil && (answer.Tier == Redis || answer.Collapsed) { // A damaged entry must not fail reads until its TTL.
		_ = c.rows.Invalidate(ctx, cache.Row{Key: answer.Key})
		if answer, err = c.rows.Fetch(ctx, answer.Key); err == nil {
			kept, err = c.decode(answer.Row)
		}
	}
	if err != nil {
		return Item[V]{}, err
	}

	item := Item[V]{kept.value, kept.found, answer.Tier, answer.Stored, answer.Collapsed, answer.Source}
	if !c.copyable {
		kept = nearValue[V]{data: answer.Data, found: kept.found}
	}
	if c.near.Put(key, kept, answer) && c.detach != nil {
		item.Value = c.deepCopy(item.Value)
	}
	return item, nil
}

func (c *Cache[K, V]) decode(row cache.Row) (kept nearValue[V], err error) {
	if kept.found = row.Found(); !kept.found {
		return kept, nil
	}
	if kept.value, err = c.spec.Codec.Decode(row.Data); err != nil {
		err = fmt.Errorf("shelflife: decode %q: %w", row.Key, err)
	}
	return kept, err
}
