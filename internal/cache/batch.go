package cache

import "context"

// ReadMany is Read for several keys, with one call of the Loader for all the
// misses. The results are in the order of the keys. It takes no locks, so
// concurrent batches may each load the same row.
func (c *Cache) ReadMany(ctx context.Context, keys []string) ([]Result, error) {
	results := make([]Result, len(keys))
	for i, key := range keys {
		if row := c.near.Get(key); row != nil {
			results[i] = Result{Row: *row, Tier: Near}
		}
	}
	answers, err := c.FetchMany(ctx, unanswered(keys, results))
	if err != nil {
		return nil, err
	}
	fetched := make([]Result, len(answers))
	for i, answer := range answers {
		fetched[i] = answer.Result
		c.near.Put(answer.Key, answer.Row, answer)
	}
	placeAnswers(results, fetched)
	return results, nil
}

// FetchMany is to ReadMany what Fetch is to Read.
func (c *Cache) FetchMany(ctx context.Context, keys []string) ([]Answer, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	found, usable, err := c.consult(ctx, keys)
	if err != nil {
		return nil, err
	}
	results := make([]Result, len(keys))
	for i, e := range found {
		results[i] = e.Result
	}
	if missed := unanswered(keys, results); len(missed) > 0 {
		loaded, err := c.missMany(ctx, missed, usable)
		if err != nil {
			return nil, err
		}
		placeAnswers(results, loaded)
	}
	answers := make([]Answer, len(keys))
	for i, result := range results {
		answers[i] = Answer{result, found[i].warrant}
	}
	return answers, nil
}

func (c *Cache) missMany(ctx context.Context, keys []string, usable bool) ([]Result, error) {
	leave, err := c.admit(ctx, c.missPlaces)
	if err != nil {
		return nil, err
	}
	defer leave()
	if !usable {
		return c.bypass(ctx, keys)
	}
	return c.screen(ctx, keys, func(keys []string) ([]Result, error) {
		return c.refill(ctx, c.begin(ctx, keys, c.kind.Format))
	})
}

// Between steps, the zero Result marks a key that has no answer yet.
func (r Result) answered() bool { return r.Tier != "" }

func unanswered(keys []string, results []Result) []string {
	var open []string
	for i, key := range keys {
		if !results[i].answered() {
			open = append(open, key)
		}
	}
	return open
}

// placeAnswers puts answers into the unanswered places of results, in order.
func placeAnswers(results, answers []Result) {
	for i := range results {
		if len(answers) > 0 && !results[i].answered() {
			results[i], answers = answers[0], answers[1:]
		}
	}
}
