package cache

import (
	"context"
	"errors"

	"example.com/shelflife/internal/lock"
)

// Read returns the row for key, at least as new as any write that returned
// before Read began. "Not found" is a Result too: see Row.Found. A failing
// Redis is not an error; the row then comes from the Loader.
func (c *Cache) Read(ctx context.Context, key string) (Result, error) {
	if hit, ok := c.near.get(key); ok {
		return hit, nil
	}

	keys, fetch := []string{key}, c.rebuild
	if hits, err := c.lookup(ctx, keys); err != nil {
		fetch = c.bypass
	} else if hits[0].answered() {
		return hits[0], nil
	}

	leave, err := c.admit(ctx, c.waiting)
	if err != nil {
		return Result{}, err
	}
	defer leave()

	results, shared, err := c.flights.Do(ctx, key, func(ctx context.Context) ([]Result, error) {
		leave, err := c.admit(ctx, c.flying) // A flight outlives a caller who hangs up.
		if err != nil {
			return nil, err
		}
		defer leave()
		return fetch(ctx, keys)
	})
	if err != nil {
		return Result{}, err
	}
	result := results[0]
	if shared {
		result.Stored, result.Collapsed = false, true
	}
	return result, nil
}

// rebuild refills one key under the locks, so that all instances together load it once.
func (c *Cache) rebuild(ctx context.Context, keys []string) ([]Result, error) {
	var hits []Result
	unlock, err := c.lockForRebuild(ctx, keys[0], func() (appeared bool) {
		hits, _ = c.lookup(ctx, keys)
		return hits != nil && hits[0].answered()
	})
	if errors.Is(err, lock.ErrNeedless) {
		return []Result{collapsed(hits[0].Row)}, nil
	}
	defer func() { go unlock() }() // The reader need not wait for these round trips.
	return c.refill(ctx, keys)
}

// refill runs begin, load and fill. The ticket is taken before the load, for this schedule:
//
//	reader   takes the ticket, loads v1, and pauses
//	writer   commits v2, invalidates, and is acknowledged
//	Redis    evicts the tombstone, and the floor with it
//	reader   tries to store v1, and only its lost ticket stops it
//
// It returns only after the fill, accepted or not. Either way the floor has
// then reached the version returned, so no later read can go back behind it.
func (c *Cache) refill(ctx context.Context, keys []string) ([]Result, error) {
	results, tickets, err := c.begin(ctx, keys)
	if err != nil {
		return c.bypass(ctx, keys)
	}
	if len(tickets) == 0 { // The double check: another rebuild finished after our lookup.
		return results, nil
	}
	rows, err := c.load(ctx, unanswered(keys, results))
	if err != nil {
		return nil, err
	}
	settle(results, c.fill(ctx, rows, tickets))
	return results, nil
}

// bypass answers from the database alone.
func (c *Cache) bypass(ctx context.Context, keys []string) ([]Result, error) {
	rows, err := c.load(ctx, keys)
	results := make([]Result, len(rows))
	for i, row := range rows {
		results[i] = Result{Row: row, Tier: Bypass}
	}
	return results, err
}

// load returns one row for each key, in order.
func (c *Cache) load(ctx context.Context, keys []string) ([]Row, error) {
	ctx, cancel := context.WithTimeout(ctx, c.opts.ShortTTL/2)
	defer cancel()
	loaded, err := c.loader(ctx, keys)
	if err != nil {
		return nil, err
	}
	byKey := make(map[string]Row, len(loaded))
	for _, row := range loaded {
		byKey[row.Key] = row
	}
	rows := make([]Row, len(keys))
	for i, key := range keys {
		var ok bool
		if rows[i], ok = byKey[key]; !ok {
			rows[i] = Row{Key: key, Version: Absent}
		}
	}
	return rows, nil
}

// admit takes one of the places, or refuses at once.
func (c *Cache) admit(ctx context.Context, places chan struct{}) (leave func(), err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	select {
	case places <- struct{}{}:
		return func() { <-places }, nil
	default:
		c.report(StepLoad, Overloaded)
		return nil, ErrOverloaded
	}
}

// collapsed is the result of a miss whose row someone else has stored meanwhile.
func collapsed(row Row) Result {
	row.Source = string(Redis)
	return Result{Row: row, Tier: Miss, Collapsed: true}
}
