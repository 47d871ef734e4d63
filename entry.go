package shelflife

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"example.com/shelflife/internal/cache"
)

// entryOverhead is what an entry in memory takes beyond its value and its dependencies, in bytes.
const entryOverhead = 320

// An entry is a value, its dependencies and its version. Readers share it, and get copies of the value.
type entry[K comparable, V any] struct {
	cache.Entry
	key        K
	value      V
	source     string // the server that this instance got it from
	bytes      uint32
	refreshing atomic.Bool
}

func (e *entry[K, V]) Bytes() uint32 { return e.bytes }

// recall returns the entry in memory, if that is good.
func (c *Cache[K, V]) recall(key K, now int64) *entry[K, V] {
	e := c.inMemory(key)
	if e == nil || now >= e.Expires || !c.hub.judge.Good(&e.Entry) {
		return nil
	}
	if now >= e.RefreshAt {
		c.refresh(e)
	}
	return e
}

func (c *Cache[K, V]) inMemory(key K) *entry[K, V] {
	kept, _ := c.hub.memory.GetIfPresent(c.hash(key))
	if e, ok := kept.(*entry[K, V]); ok && c.same(e.key, key) {
		return e
	}
	return nil
}

func (c *Cache[K, V]) keep(e *entry[K, V]) {
	bytes := entryOverhead + len(c.spell(e.key)) + c.shape.Size(e.value) + 8*(len(e.Dependencies)+len(e.Open))
	e.bytes = uint32(min(bytes, math.MaxInt32))
	c.hub.memory.Set(c.hash(e.key), e)
}

// refresh replaces an entry that is read in the last tenth of its life, so that no reader of a busy key waits for a load.
func (c *Cache[K, V]) refresh(e *entry[K, V]) {
	h := c.hub
	if e.refreshing.Load() || h.contact.state().err != nil || e.refreshing.Swap(true) {
		return
	}
	h.spawn(func() {
		m := &miss[K]{keys: []K{e.key}, refreshing: true}
		_ = h.step(h.life, StepRefresh, c.subject(m), func(ctx context.Context) error {
			_, err := c.shareRebuild(ctx, m)
			return err
		})
	})
}

// lookUp fills in the answers for which Redis has a good entry, and keeps those in memory.
func (c *Cache[K, V]) lookUp(ctx context.Context, m *miss[K], answers []answer[K, V], tier Tier) error {
	if c.hub.redis == nil {
		return nil
	}
	return c.hub.step(ctx, StepLookup, c.subject(m), func(ctx context.Context) error {
		lookup := m.sentAhead
		if m.sentAhead = nil; lookup == nil {
			lookup = c.hub.redis.store.Send(ctx, c.newLookup(ctx, m.keys))
		}
		entries, err := c.entriesIn(lookup, m.keys)
		now := time.Now().UnixNano()
		for i, e := range entries {
			switch {
			case e == nil || now >= e.Expires || m.refreshing && now >= e.RefreshAt:
			case c.hub.judge.Good(&e.Entry):
				e.source = string(Redis)
				c.keep(e)
				answers[i] = answer[K, V]{entry: e, tier: tier, collapsed: tier == Miss}
				m.hits++
			default:
				m.outdated = &e.Entry
			}
		}
		return err
	})
}

func (c *Cache[K, V]) newLookup(ctx context.Context, keys []K) cache.Lookup {
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = c.hub.redisKey(c.spell(key), c.format)
	}
	return cache.NewLookup(ctx, names)
}

// entriesIn returns the entry that a lookup has found for each key, good or not, or nil.
func (c *Cache[K, V]) entriesIn(lookup cache.Lookup, keys []K) ([]*entry[K, V], error) {
	records, err := lookup.Records()
	entries := make([]*entry[K, V], len(keys))
	for i, record := range records {
		if record == nil {
			continue
		}
		e := &entry[K, V]{Entry: cache.Entry{Record: *record}, key: keys[i]}
		var damage error
		if e.Data = nil; e.Found {
			e.value, damage = c.decode(record.Data)
		}
		if damage == nil {
			entries[i] = e
		}
	}
	return entries, err
}

// store puts loaded entries in Redis and then unlocks. It works in the background: the reader has its answer already.
func (c *Cache[K, V]) store(ctx context.Context, m *miss[K], loaded []*entry[K, V], unlock func()) {
	h, about := c.hub, c.subject(m)
	if h.redis == nil || m.redisErr != nil {
		return // Nothing was locked either.
	}
	h.spawn(func() {
		defer unlock()
		records := map[string]cache.Record{}
		for _, e := range loaded {
			if record, ok := c.recordOf(e); ok {
				records[h.redisKey(c.spell(e.key), c.format)] = record
			}
		}
		if len(records) == 0 {
			return
		}
		_ = h.step(context.WithoutCancel(ctx), StepStore, about, func(ctx context.Context) error {
			refused, err := h.redis.store.Put(ctx, records)
			if err == nil && refused > 0 {
				return errRefused
			}
			return err
		})
	})
}

// recordOf reports false for an entry that must not go to Redis.
func (c *Cache[K, V]) recordOf(e *entry[K, V]) (record cache.Record, ok bool) {
	record = e.Record
	if e.Uncached {
		c.unshared.Store(true)
		return record, false
	}
	if !e.Found {
		c.unshared.Store(false)
		return record, c.absent.AllowN(time.Now(), 1+len(c.spell(e.key))/256)
	}
	var err error
	if record.Data, err = c.encode(e.value); err != nil {
		c.reportUnencodable(err)
	}
	c.unshared.Store(err != nil)
	return record, err == nil
}
