package shelflife

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"example.com/shelflife/internal/cache"
)

// load fills in the missing answers from the database, keeps the new entries in memory, and returns them.
// It tries the replica first, whose entries are judged like any other. What that leaves comes from the primary.
func (c *Cache[K, V]) load(ctx context.Context, m *miss[K], answers []answer[K, V]) (loaded []*entry[K, V], err error) {
	judge := &c.hub.judge
	server, needed := c.firstServer(m)
	for ; slices.ContainsFunc(answers, answer[K, V].missing); server = cache.Primary {
		var keys []K
		var places []int
		for i, key := range m.keys {
			if answers[i].missing() {
				keys, places = append(keys, key), append(places, i)
			}
		}

		// The clock is noted before the load, so that a commit during the load outdates its entries.
		load := &cache.Load{Began: judge.View(), Server: server, Needed: needed}
		entries, found, err := c.loadEntries(ctx, m, load, keys)
		if err != nil && !c.mayBeFromLag(err, load, found) {
			return loaded, err
		}
		for n, e := range entries {
			if found.Replayed != 0 && (e.Uncached || !e.Reaches(load.Began.Version) && !judge.Good(&e.Entry)) {
				continue // The replica may be behind a write that this read must see.
			}
			a := answer[K, V]{entry: e, tier: Miss, stored: !e.Uncached}
			if e.Uncached || m.redisErr != nil {
				a.tier = Bypass
			}
			if !e.Uncached {
				c.keep(e)
			}
			answers[places[n]], loaded = a, append(loaded, e)
		}
	}
	return loaded, nil
}

// mayBeFromLag reports whether a loader failed on a replica that is behind. Its error may mean "no such row".
func (c *Cache[K, V]) mayBeFromLag(err error, load *cache.Load, found cache.Findings) bool {
	if load.Server != cache.ReplicaIfReplayed || found.Replayed == 0 || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return false
	}
	version, known := c.hub.judge.Replayed(load.Began, found.Replayed)
	return !known || !version.Reaches(load.Began.Version)
}

func (c *Cache[K, V]) firstServer(m *miss[K]) (server cache.Server, needed uint64) {
	if m.unverified {
		return cache.Unverified, 0
	}
	if e := c.inMemory(m.keys[0]); e != nil && m.outdated == nil {
		m.outdated = &e.Entry
	}
	if needed, ok := c.hub.judge.Needed(m.outdated); ok && !c.uncached.Load() {
		return cache.ReplicaIfReplayed, needed
	}
	return cache.Primary, 0
}

// loadEntries calls the loader once, and makes an entry for each key.
func (c *Cache[K, V]) loadEntries(ctx context.Context, m *miss[K], load *cache.Load, keys []K) (_ []*entry[K, V], found cache.Findings, err error) {
	defer recoverInto(&err, "a tag of "+c.name)
	self := &caller{hub: c.hub, keys: make([]Key, len(keys)), server: load.Server, parent: m.within}
	for i, key := range keys {
		self.keys[i] = c.Key(key)
		for outer := m.within; outer != nil; outer = outer.parent {
			if slices.Contains(outer.keys, self.keys[i]) {
				return nil, found, fmt.Errorf("shelflife: the load of %q reads that same key: a loader must not depend on its own value", self.keys[i])
			}
		}
	}
	values, found, err := c.callLoader(ctx, m, self, load, keys)
	if err != nil {
		return nil, found, err
	}
	if values, err = c.asAsked(keys, values); err != nil {
		return nil, found, err
	}

	version, known := load.Began.Version, true
	if found.Replayed != 0 {
		version, known = c.hub.judge.Replayed(load.Began, found.Replayed)
	}
	reads, entries := c.sortOut(found, keys), make([]*entry[K, V], len(keys))
	for i, key := range keys {
		e := &entry[K, V]{key: key, source: found.Source}
		e.value, e.Found = values[key]
		e.value, e.Version = c.shape.Copy(e.value), version // The loader may keep what it returned.
		c.setLife(e)
		if err := c.setDependencies(e, self.keys[i], reads, i); err != nil {
			return nil, found, err
		}
		c.uncached.Store(e.Uncached)
		e.Uncached = e.Uncached || !known || load.Server == cache.Unverified
		entries[i] = e
	}
	return entries, found, nil
}

func (c *Cache[K, V]) callLoader(ctx context.Context, m *miss[K], self *caller, load *cache.Load, keys []K) (values map[K]V, found cache.Findings, err error) {
	h := c.hub
	if err := h.enter(); err != nil {
		return nil, found, err
	}
	defer h.running.Done()

	borrowed := &borrowedValues{Context: h.life}
	borrowed.from.Store(&ctx)
	own, end := h.trace(borrowed, StepLoad, c.subject(m))
	defer end()
	borrowed.from.Store(nil)
	own, cancel := context.WithTimeoutCause(own, h.opts.LoadTimeout, errLoadTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()

	start, given := time.Now(), slices.Clone(keys)
	defer func() {
		found = load.Findings()
		h.observe(Event{Cache: c.name, Step: StepLoad, Source: found.Source, Waited: time.Since(start)}, err)
	}()
	defer recoverInto(&err, "the loader of "+c.name)
	c.ledger.loads.Add(1)
	load.FirstKey, load.Keys = &given[0], len(given)
	values, err = c.loader(cache.Scope{Load: load, Key: cache.AllKeys}.Into(reader{within: self}.into(own)), given)
	switch {
	case err == nil:
		return values, found, nil
	case h.life.Err() != nil:
		return nil, found, ErrClosed
	default:
		return nil, found, cmp.Or(ctx.Err(), withCause(own, err))
	}
}

// borrowedValues shows a caller's values to Options.Trace, which finds the parent span there, and then hides them.
// A loader that saw a caller's transaction or user would cache that one's rows for all.
type borrowedValues struct {
	context.Context
	from atomic.Pointer[context.Context]
}

func (b *borrowedValues) Value(key any) any {
	if from := b.from.Load(); from != nil {
		return (*from).Value(key)
	}
	return b.Context.Value(key)
}

// asAsked files a loader's values under the keys that it was given. It may have read them back from
// the database: a time then has another zone, and "042" has become 42, which is an error.
func (c *Cache[K, V]) asAsked(keys []K, values map[K]V) (map[K]V, error) {
	asked := make(map[K]V, len(keys))
	for _, key := range keys {
		if value, ok := values[key]; ok {
			asked[key] = value
		}
	}
	if len(asked) == len(keys) || len(asked) == len(values) {
		return asked, nil
	}

	byText, used := make(map[string]K, len(values)), map[K]bool{}
	for key := range values {
		byText[fmt.Sprintf("%q", c.texts(key)[0])] = key
	}
	for _, key := range keys {
		for _, text := range c.texts(key) {
			if same, ok := byText[fmt.Sprintf("%q", text)]; ok && (same == key || !has(asked, key) && !slices.Contains(keys, same)) {
				asked[key], used[same] = values[same], true
				break
			}
		}
	}
	for stray := range values {
		if i := slices.IndexFunc(keys, func(key K) bool { return !has(asked, key) }); i >= 0 && !used[stray] && !has(asked, stray) {
			return nil, fmt.Errorf("shelflife: asked for %q, the loader gave %q: a key must have one spelling, so give it the column's type, or normalise it first",
				c.spell(keys[i]), c.spell(stray))
		}
	}
	return asked, nil
}

func has[K comparable, V any](m map[K]V, key K) bool {
	_, ok := m[key]
	return ok
}

// setLife takes up to a tenth off the TTL, so that entries which were loaded together do not expire together.
func (c *Cache[K, V]) setLife(e *entry[K, V]) {
	ttl := c.spec.TTL
	if !e.Found {
		ttl = min(ttl, c.hub.opts.ShortTTL)
	}
	e.Expires = time.Now().Add(ttl - rand.N(ttl/10)).UnixNano()
	if e.RefreshAt = e.Expires; e.Found {
		e.RefreshAt -= int64(ttl / 10)
	}
}

// recoverInto turns a panic in a user's function into an error, as it may run on a goroutine of the hub's.
func recoverInto(err *error, what string) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("shelflife: %s panicked: %v\n%s", what, p, debug.Stack())
	}
}
