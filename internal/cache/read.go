package cache

import (
	"context"
	"errors"

	"example.com/shelflife/internal/cache/link"
)

// Read returns the row for key, at least as new as any write that returned
// before Read began. "Not found" is a Result too: see Row.Found. A failing
// Redis is not an error; the row then comes from the Loader.
func (c *Cache) Read(ctx context.Context, key string) (Result, error) {
	if row := c.near.Get(key); row != nil {
		return Result{Row: *row, Tier: Near}, nil
	}
	answer, err := c.Fetch(ctx, key)
	c.near.Put(key, answer.Row, answer)
	return answer.Result, err
}

// Fetch is Read without the near cache, for a caller that keeps a Memory of its own.
func (c *Cache) Fetch(ctx context.Context, key string) (Answer, error) {
	keys := []string{key}
	found, usable, err := c.consult(ctx, keys)
	if err != nil || found[0].answered() {
		return found[0].Answer, err
	}

	leave, err := c.admit(ctx, c.missPlaces)
	if err != nil {
		return Answer{}, err
	}
	defer leave()

	results, shared, err := c.flights.Do(ctx, key, func(ctx context.Context) ([]Result, error) {
		leave, err := c.admit(ctx, c.flightPlaces) // A flight outlives a caller who hangs up.
		if err != nil {
			return nil, err
		}
		defer leave()
		if !usable {
			return c.bypass(ctx, keys)
		}
		return c.screen(ctx, keys, func([]string) ([]Result, error) {
			return c.refill(ctx, c.lockAndBegin(ctx, key, found[0].tombstone))
		})
	})
	if err != nil {
		return Answer{}, err
	}
	result := results[0]
	if shared {
		result.Stored, result.Collapsed = false, true
	}
	return Answer{Result: result}, nil
}

// consult looks the keys up, and reports whether Redis is usable for the misses.
func (c *Cache) consult(ctx context.Context, keys []string) (found []entry, usable bool, err error) {
	if c.kind.tagged() && c.opts.Upgrading() { // Older writers invalidate no tags.
		return make([]entry, len(keys)), false, nil
	}
	found, err = c.lookup(ctx, keys)
	if errors.Is(err, link.ErrOverloaded) { // The database has less to spare than Redis.
		return found, false, errors.Join(ErrOverloaded, err)
	}
	for _, e := range found {
		c.refreshIfDue(e)
	}
	return found, err == nil, nil
}

// refill runs load and fill, under the tickets that begin gave. They are taken
// before the load, for this schedule:
//
//	reader   takes the ticket, loads v1, and pauses
//	writer   commits v2, invalidates, and is acknowledged
//	Redis    evicts the tombstone, and the floor with it
//	reader   tries to store v1, and only its lost ticket stops it
//
// It returns only after the fill, accepted or not. Either way the floor has
// then reached the version returned, so no later read can go back behind it.
func (c *Cache) refill(ctx context.Context, claim *claim) ([]Result, error) {
	defer claim.unlock()
	if claim.err != nil {
		return c.bypass(ctx, claim.keys)
	}
	load := c.loadPlain
	if c.kind.tagged() {
		load = c.loadTagged
	}
	offers, err := load(ctx, claim)
	if err != nil {
		return nil, err
	}
	placeAnswers(claim.results, c.fill(ctx, claim, offers))
	return claim.results, nil
}
