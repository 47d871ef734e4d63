package cache

import "context"

// ReadMany is Read for several keys, with one call of the Loader for all the
// misses. The results are in the order of the keys. It takes no locks, so
// concurrent batches may each load the same row.
func (c *Cache) ReadMany(ctx context.Context, keys []string) ([]Result, error) {
	results := make([]Result, len(keys))
	for i, key := range keys {
		results[i], _ = c.near.get(key)
	}

	fetch := c.refill
	if far := unanswered(keys, results); len(far) > 0 {
		hits, err := c.lookup(ctx, far)
		if err != nil {
			fetch = c.bypass
		}
		settle(results, hits)
	}

	missed := unanswered(keys, results)
	if len(missed) == 0 {
		return results, nil
	}
	leave, err := c.admit(ctx, c.waiting)
	if err != nil {
		return nil, err
	}
	defer leave()
	fetched, err := fetch(ctx, missed)
	if err != nil {
		return nil, err
	}
	settle(results, fetched)
	return results, nil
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

// settle puts answers into the unanswered places of results, in order.
func settle(results, answers []Result) {
	for i := range results {
		if len(answers) > 0 && !results[i].answered() {
			results[i], answers = answers[0], answers[1:]
		}
	}
}
