package shelflife

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/cache"
	"example.com/shelflife/internal/cache/link"
	"example.com/shelflife/internal/lock"
)

// Read is Get for a caller that wants to know who answered. "Not found" is not an error.
func (c *Cache[K, V]) Read(ctx context.Context, key K) (Item[V], error) {
	r, now, err := c.hub.holdLease(ctx)
	if err != nil {
		return Item[V]{}, failed(ctx, err)
	}
	if e := c.recall(key, now); e != nil {
		return c.handOut(ctx, r, answer[K, V]{entry: e, tier: Near}), nil
	}
	answers, err := c.fetch(ctx, &miss[K]{reader: r, keys: []K{key}})
	if err != nil {
		return Item[V]{}, failed(ctx, err)
	}
	return c.handOut(ctx, r, answers[0]), nil
}

// holdLease is the first step of a read. Once it has returned, the Judge knows of every write that was
// acknowledged before the read began: Sync has either told this instance, or waited for its lease to end.
func (h *Hub) holdLease(ctx context.Context) (r reader, now int64, err error) {
	r, began := readerOf(ctx), time.Now()
	if !h.lease.Load().holds(began) || r.mayHaveWritten {
		r.unverified, err = h.awaitPoll(ctx, r.accepts(h.opts.StaleIfError))
	}
	return r, began.UnixNano(), err
}

// fetch answers what memory could not: from Redis, or else from the database.
func (c *Cache[K, V]) fetch(ctx context.Context, m *miss[K]) ([]answer[K, V], error) {
	answers := make([]answer[K, V], len(m.keys))
	if m.redisErr = c.lookUp(ctx, m, answers, Redis); errors.Is(m.redisErr, link.ErrOverloaded) {
		return nil, errors.Join(ErrOverloaded, m.redisErr) // The database has less to spare than Redis.
	}
	if !slices.ContainsFunc(answers, answer[K, V].missing) {
		return answers, nil
	}

	leave, err := c.admit(c.hub.waiting)
	if err != nil {
		return nil, err
	}
	defer leave()
	// A batch takes no locks. Nor does a loader's own read, which could otherwise wait for the load that made it.
	if len(m.keys) > 1 || m.within != nil || m.unverified {
		loaded, err := c.load(ctx, m, answers)
		c.store(ctx, m, loaded, func() {})
		return answers, err
	}
	return c.shareRebuild(ctx, m)
}

// rebuild loads one key under the mutex, so that a stampede on all instances costs one load.
// If Redis fails or a wait runs out, it goes on without the lock, which costs only more loads.
func (c *Cache[K, V]) rebuild(ctx context.Context, m *miss[K]) ([]answer[K, V], error) {
	answers := make([]answer[K, V], 1)
	appeared := func() bool { return c.lookUp(ctx, m, answers, Miss) == nil && !answers[0].missing() }

	unlock := func() {}
	if c.hub.redis != nil && m.redisErr == nil && !c.unshared.Load() {
		unlock = c.lockToRebuild(ctx, m, appeared)
		// Look again. Another instance may have loaded the key and unlocked between our miss and our lock.
		if !answers[0].missing() || appeared() {
			c.hub.spawn(unlock)
			return answers, nil
		}
	}

	loaded, err := c.load(ctx, m, answers)
	c.store(ctx, m, loaded, unlock)
	return answers, err
}

// lockToRebuild takes the mutex and then the read lock, which waits for a write in progress.
// It stops waiting for the mutex if the holder's entry appears.
func (c *Cache[K, V]) lockToRebuild(ctx context.Context, m *miss[K], appeared func() bool) (unlock func()) {
	h, key := c.hub, c.spell(m.keys[0])
	take := func(step Step, bound time.Duration, try func(context.Context) (lock.Unlock, error)) (unlock lock.Unlock, err error) {
		err = h.step(ctx, step, c.subject(m), func(ctx context.Context) (err error) {
			ctx, cancel := context.WithTimeout(ctx, bound)
			defer cancel()
			unlock, err = try(ctx)
			return err
		})
		if err != nil {
			unlock = func() {}
		}
		return unlock, err
	}
	// The locks are nearly always free, so the read lock and the second look share the mutex's round trip.
	readLock := h.redis.rwMutex.Reader(h.redisKey(key, "rw"))
	together := func(mutex, holder string) []redis.Cmder {
		m.sentAhead = c.newLookup(ctx, m.keys)
		return []redis.Cmder{readLock.FirstTry(ctx, mutex, holder), m.sentAhead[0]}
	}
	unlockMutex, err := take(StepMutex, h.opts.RebuildWait, func(ctx context.Context) (lock.Unlock, error) {
		needless := func() bool { return h.life.Err() != nil || appeared() }
		return h.redis.mutex.LockUnless(link.WithFollowers(ctx, together), h.redisKey(key, c.format+":mutex"), needless)
	})
	if err != nil {
		return unlockMutex
	}
	unlockRead, _ := take(StepReadLock, h.opts.LockWait, readLock.Lock)
	return func() { unlockRead(); unlockMutex() }
}

// shareRebuild lets the concurrent misses of this instance share one rebuild. They share
// only one that starts after they arrived: a running one may be older than a write that they must see.
func (c *Cache[K, V]) shareRebuild(ctx context.Context, m *miss[K]) ([]answer[K, V], error) {
	waiting, cancel := c.boundWait(ctx)
	defer cancel()
	answers, shared, err := c.flights.Do(waiting, c.spell(m.keys[0]), func(ctx context.Context) ([]answer[K, V], error) {
		if e := c.recall(m.keys[0], time.Now().UnixNano()); e != nil && !m.refreshing {
			return []answer[K, V]{{entry: e, tier: Miss, collapsed: true}}, nil
		}
		leave, err := c.admit(c.hub.loading)
		if err != nil {
			return nil, err
		}
		defer leave()
		return c.rebuild(ctx, m)
	})
	if err == nil && shared {
		answers = slices.Clone(answers)
		answers[0].stored, answers[0].collapsed = false, true
	}
	return answers, withCause(waiting, err)
}

// ReadMany is GetMany with an Item for each key, in order.
func (c *Cache[K, V]) ReadMany(ctx context.Context, keys []K) ([]Item[V], error) {
	r, now, err := c.hub.holdLease(ctx)
	if err != nil {
		return nil, failed(ctx, err)
	}
	items, m := make([]Item[V], len(keys)), &miss[K]{reader: r}
	var places map[K][]int // A key may be asked for twice.
	for i, key := range keys {
		if e := c.recall(key, now); e != nil {
			items[i] = c.handOut(ctx, r, answer[K, V]{entry: e, tier: Near})
			m.hits++
			continue
		}
		if places == nil {
			places = map[K][]int{}
		}
		if places[key] = append(places[key], i); len(places[key]) == 1 {
			m.keys = append(m.keys, key)
		}
	}
	if len(m.keys) == 0 {
		return items, nil
	}
	answers, err := c.fetch(ctx, m)
	if err != nil {
		return nil, failed(ctx, err)
	}
	for n, key := range m.keys {
		for _, i := range places[key] {
			items[i] = c.handOut(ctx, r, answers[n])
		}
	}
	return items, nil
}

// A miss is the part of a read that memory could not answer.
type miss[K comparable] struct {
	reader
	keys []K
	hits int // among the call's other keys

	// refreshing says that a good entry is there, and is to be replaced before it expires.
	refreshing bool
	// outdated is an entry that was found and refused, if there was one.
	outdated *cache.Entry
	// sentAhead is the next lookup, if that has travelled with the mutex.
	sentAhead cache.Lookup
	redisErr  error
}

// An answer is an entry, and how a read came by it.
type answer[K comparable, V any] struct {
	*entry[K, V]
	tier              Tier
	stored, collapsed bool
}

// loadedFrom names the server behind an answer that was no hit.
func (a answer[K, V]) loadedFrom() string {
	if a.tier == Near || a.tier == Redis {
		return ""
	}
	return a.source
}

func (a answer[K, V]) missing() bool { return a.entry == nil }

func (c *Cache[K, V]) subject(m *miss[K]) subject { return subject{c.name, m.hits} }

// accepts returns how stale an answer may be. What a loader reads is as good as its load has to be.
func (r reader) accepts(byDefault time.Duration) time.Duration {
	switch {
	case r.within == nil:
		return min(max(r.staleIfError, byDefault), math.MaxInt64/2)
	case r.within.server == cache.Unverified:
		return math.MaxInt64 / 2
	default:
		return 0
	}
}

// admit takes one of the places, or refuses at once.
func (c *Cache[K, V]) admit(places chan struct{}) (leave func(), err error) {
	select {
	case places <- struct{}{}:
		return func() { <-places }, nil
	default:
		c.hub.report(c.name, StepLoad, 0, ErrOverloaded)
		return nil, ErrOverloaded
	}
}
