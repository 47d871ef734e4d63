package shelflife

import (
	"context"
	"time"

	"example.com/shelflife/internal/cache"
)

// Tier says how a read was answered.
type Tier string

// The tiers, from the cheapest.
const (
	Near   Tier = "near"   // a hit in this process's memory
	Redis  Tier = "redis"  // a hit in Redis
	Miss   Tier = "miss"   // not cached when the read began
	Bypass Tier = "bypass" // a miss while Redis is failing, or a load whose value is not cached
)

// Item is a value, and how the read came by it.
type Item[V any] struct {
	Value V
	Found bool

	Tier Tier
	// Stored reports that this read put the value in the cache, and Collapsed that another read's load answered it.
	Stored, Collapsed bool
	// Source names the server that answered a load.
	Source string
	// Unverified reports that the primary could not be asked, so the value may be stale. See Options.StaleIfError.
	Unverified bool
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

// WithStaleIfError gives the reads in this context an Options.StaleIfError of their own, if it is longer.
func WithStaleIfError(ctx context.Context, stale time.Duration) context.Context {
	r := readerOf(ctx)
	r.staleIfError = stale
	return r.into(ctx)
}

// A reader is what a context says about the reads in it.
type reader struct {
	staleIfError time.Duration
	// mayHaveWritten is set by Middleware.
	mayHaveWritten bool
	// within is the load whose loader makes the read, or nil.
	within *caller
	// unverified is found out by the read itself.
	unverified bool
}

// A caller is a load in progress, as the reads that its loader makes see it.
type caller struct {
	hub    *Hub
	keys   []Key
	server cache.Server
	parent *caller
}

type readerKey struct{}

func readerOf(ctx context.Context) reader {
	r, _ := ctx.Value(readerKey{}).(reader)
	return r
}

func (r reader) into(ctx context.Context) context.Context {
	return context.WithValue(ctx, readerKey{}, r)
}

// failed returns a read's error. A loader may swallow it, and what it then returns must not be cached.
func failed(ctx context.Context, err error) error {
	if scope, ok := cache.ScopeOf(ctx); ok {
		scope.Missed()
	}
	return err
}

// handOut gives a caller its own copy of a value, and a loader the value's dependencies too.
func (c *Cache[K, V]) handOut(ctx context.Context, r reader, a answer[K, V]) Item[V] {
	if r.within != nil {
		if scope, _ := cache.ScopeOf(ctx); r.within.hub == c.hub {
			scope.Used(&a.Entry)
		} else {
			scope.Missed() // Another hub's dependencies may be in another log.
		}
	}
	c.ledger.count(a.tier)
	if observe := c.hub.opts.Observe; observe != nil {
		observe(Event{Cache: c.name, Step: StepRead, Outcome: OK, Tier: a.tier})
	}
	return Item[V]{
		Value: c.shape.Copy(a.value), Found: a.Found,
		Tier: a.tier, Stored: a.stored, Collapsed: a.collapsed, Source: a.loadedFrom(), Unverified: r.unverified,
	}
}
