package cache

import "context"

// An offer is a loaded row on its way to Redis.
type offer struct {
	Row
	tokens []token
	// withheld is the tier to report for a row that answers its reader but must not be stored.
	withheld Tier
}

// load returns one row for each key, in order.
func (c *Cache) load(ctx context.Context, keys []string) ([]Tagged, error) {
	if len(keys) == 0 { // The double check: another rebuild finished after our lookup.
		return nil, nil
	}
	ctx, end := c.opts.Trace(ctx, StepLoad)
	defer end()
	ctx, cancel := context.WithTimeout(ctx, c.opts.ShortTTL/2)
	defer cancel()
	loaded, err := c.kind.Load(ctx, keys)
	if err != nil {
		return nil, err
	}
	byKey := make(map[string]Tagged, len(loaded))
	for _, row := range loaded {
		byKey[row.Key] = row
	}
	rows := make([]Tagged, len(keys))
	for i, key := range keys {
		var ok bool
		if rows[i], ok = byKey[key]; !ok {
			rows[i].Row = Row{Key: key, Version: Absent}
		}
	}
	return rows, nil
}

func (c *Cache) loadPlain(ctx context.Context, claim *claim) ([]offer, error) {
	rows, err := c.load(ctx, unanswered(claim.keys, claim.results))
	offers := make([]offer, len(rows))
	for i, row := range rows {
		offers[i].Row = row.Row
	}
	return offers, err
}

// bypass answers from the database alone.
func (c *Cache) bypass(ctx context.Context, keys []string) ([]Result, error) {
	rows, err := c.load(ctx, keys)
	results := make([]Result, len(rows))
	for i, row := range rows {
		results[i] = Result{Row: row.Row, Tier: Bypass}
	}
	return results, err
}

// screen calls rebuild. During a flood of made-up keys it first asks the
// database which of them exist, so that the others leave nothing in Redis.
func (c *Cache) screen(ctx context.Context, keys []string, rebuild func(keys []string) ([]Result, error)) ([]Result, error) {
	if !c.floodedByAbsent() {
		return rebuild(keys)
	}
	rows, err := c.load(ctx, keys)
	if err != nil {
		return nil, err
	}
	results := make([]Result, len(keys))
	for i, row := range rows {
		if !row.Found() {
			results[i] = Result{Row: row.Row, Tier: Miss}
		}
	}
	if existing := unanswered(keys, results); len(existing) > 0 {
		var rebuilt []Result
		rebuilt, err = rebuild(existing)
		placeAnswers(results, rebuilt)
	}
	return results, err
}

// admit takes one of the places, or refuses at once.
func (c *core) admit(ctx context.Context, places chan struct{}) (leave func(), err error) {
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
